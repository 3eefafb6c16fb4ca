"""Recording replies as the responses of a suite."""

import io
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from assay import Secrets
from assay.files.text import decode
from assay.files.writing import SavedMeanwhile, record
from assay.formats.docdb.case import Case, check_keys
from assay.formats.docdb.comparing import Strictness, cleaned, compare_replies, counterparts, holds
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import canonical_order, case_json, cases_in, refuse_unwritable, unrecordable
from assay.formats.docdb.json_source import Comment, JsonSource, Path
from assay.formats.docdb.layout import around_cases, case_laid_out
from assay.formats.docdb.paths import Steps
from assay.formats.docdb.patterns import RULES
from assay.formats.docdb.saved import expecting, is_reference
from assay.formats.docdb.templates import MARK, marked, unmarked
from assay.formats.docdb.variation import Varying


@dataclass(frozen=True, slots=True)
class Findings:
    """What is known of a reply beyond its content."""

    follow: bool = False
    unordered: tuple[str, ...] = ()
    varying: Mapping[Steps, Varying] = field(default_factory=dict)
    saved: Mapping[str, Any] = field(default_factory=dict)


class SuiteRecorder:
    """Each case records on its own, so the file is parsed again only when someone else has changed it."""

    def __init__(self, path: str, shown: str, database: str, options: Strictness) -> None:
        self._path = path
        self._shown = shown
        self._database = database
        self._options = options
        self._data: bytes | None = None
        self._cases: dict[str, Case] = {}
        self._comments: dict[Path, list[Comment]] = {}
        self._texts: dict[str, str] = {}
        self._findings = Findings()

    def record(self, sent: Case, reply: dict[str, Any], secrets: Secrets, findings: Findings | None = None) -> Case:
        """Make `reply` the response of the case, which was read as `sent`. The rest stays as it now is on disk."""
        self._findings = findings or Findings()

        def edit(present: bytes | None) -> bytes:
            if present is None:
                raise SavedMeanwhile
            if present != self._data:
                self._load(present)
            case = self._cases.get(sent.name)
            if case is None or not self._is_same(case.request, sent.request):
                raise SavedMeanwhile
            if not self._is_same(case.response, sent.response):
                if compare_replies(self._expected(case.response), reply, self._options, case).total:
                    raise SavedMeanwhile
                return present
            self._cases[sent.name] = replace(
                case,
                response=self._merged(case.response, cleaned(reply, self._options), (), case),
                follow=case.follow or self._findings.follow,
                unordered=tuple(dict.fromkeys(case.unordered + self._findings.unordered)),
            )
            check_keys(self._cases[sent.name], self._shown)
            self._texts[sent.name] = self._text_of(sent.name)
            before, after = around_cases(self._comments[()])
            self._data = (before + "\n".join(self._texts.values()) + after).encode()
            return self._data

        record(self._path, edit, secrets)
        case = self._cases[sent.name]
        response = unmarked(case.response, self._database)
        return replace(sent, response=response, follow=case.follow, unordered=case.unordered)

    def _load(self, data: bytes) -> None:
        text = io.StringIO(decode(data, self._shown), newline=None).read()
        source = JsonSource(text, self._shown, MARK)
        cases = sorted(cases_in(source), key=canonical_order)
        self._cases = {unmarked(case.name, self._database): case for case in cases}
        self._comments = defaultdict(list)
        for comment in source.comments():
            self._comments[comment.path[:1]].append(comment)
        self._texts = {name: self._text_of(name) for name in self._cases}
        self._data = data

    def _text_of(self, name: str) -> str:
        case = self._cases[name]
        is_last = name == next(reversed(self._cases))
        return case_laid_out(case.name, case_json(case), self._comments[(case.name,)], is_last=is_last)

    def _is_same(self, written: dict[str, Any], seen: dict[str, Any]) -> bool:
        return compact_text(unmarked(written, self._database)) == compact_text(seen)

    def _expected(self, written: Any) -> Any:
        return expecting(unmarked(written, self._database), self._findings.saved)

    def _merged(self, old: Any, new: Any, path: Path, case: Case) -> Any:
        """`new`, but for the parts of `old` that still hold, which keep their patterns and templates."""
        database = self._database
        varying = self._findings.varying.get(path)
        if is_reference(old) and holds(self._expected(old), new, self._options):
            return old
        values = varying.values if varying else [new]
        if RULES.pattern(old) and all(holds(self._expected(old), value, self._options) for value in values):
            return old
        if varying:
            return varying.written
        if is_reference(new):
            raise unrecordable("a field's name would be read as a saved value", path, case, self._shown)
        if type(new) is dict and "" not in new:
            return self._merged_fields(old if type(old) is dict else {}, new, path, case)
        if type(new) is list:
            return self._merged_items(old if type(old) is list else [], new, path, case)
        if type(new) is not dict and holds(self._expected(old), new, self._options):
            return old
        refuse_unwritable(new, case, self._shown, path)
        if type(new) is str:
            new = RULES.escaped(new)
        name = next((step for step in reversed(path) if isinstance(step, str)), "")
        return marked({name: new}, database)[marked(name, database)]

    def _merged_fields(self, old: dict[str, Any], new: dict[str, Any], path: Path, case: Case) -> dict[str, Any]:
        names = {unmarked(name, self._database): name for name in old}
        merged = {}
        for name, child in new.items():
            written = names.get(name) or marked(name, self._database)
            merged[written] = self._merged(old.get(written, ...), child, (*path, name), case)
        return merged

    def _merged_items(self, old: list[Any], new: list[Any], path: Path, case: Case) -> list[Any]:
        pairs = counterparts(self._expected(old), new, self._options)
        earlier = {new_index: old[old_index] for old_index, new_index in pairs.items()}
        return [self._merged(earlier.get(index, ...), item, (*path, index), case) for index, item in enumerate(new)]
