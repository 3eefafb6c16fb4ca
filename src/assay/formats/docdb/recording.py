"""Recording replies as the responses of a suite."""

import io
from collections import defaultdict
from dataclasses import replace
from typing import Any

from assay import Secrets
from assay.files.text import decode
from assay.files.writing import SavedMeanwhile, record
from assay.formats.docdb.comparing import Strictness, cleaned, compare_replies, counterparts, holds
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import Case, canonical_order, case_json, cases_in, refuse_unwritable
from assay.formats.docdb.json_source import Comment, JsonSource, Path
from assay.formats.docdb.layout import around_cases, case_laid_out
from assay.formats.docdb.patterns import RULES
from assay.formats.docdb.templates import MARK, marked, unmarked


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

    def record(self, sent: Case, reply: dict[str, Any], secrets: Secrets) -> None:
        """Make `reply` the response of the case, which was read as `sent`. The rest stays as it now is on disk."""

        def edit(present: bytes | None) -> bytes:
            if present is None:
                raise SavedMeanwhile
            if present != self._data:
                self._load(present)
            case = self._cases.get(sent.name)
            if case is None or not self._is_same(case.request, sent.request):
                raise SavedMeanwhile
            if not compare_replies(unmarked(case.response, self._database), reply, self._options).total:
                return present
            if not self._is_same(case.response, sent.response):
                raise SavedMeanwhile
            response = self._merged(case.response, cleaned(reply, self._options), (), case)
            self._cases[sent.name] = replace(case, response=response)
            self._texts[sent.name] = self._text_of(sent.name)
            before, after = around_cases(self._comments[()])
            self._data = (before + "\n".join(self._texts.values()) + after).encode()
            return self._data

        record(self._path, edit, secrets)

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

    def _merged(self, old: Any, new: Any, path: Path, case: Case) -> Any:
        """`new`, but for the parts of `old` that still hold, which keep their patterns and templates."""
        database = self._database
        if RULES.pattern(old) and holds(unmarked(old, database), new, self._options):
            return old
        if type(new) is dict and "" not in new:
            return self._merged_fields(old if type(old) is dict else {}, new, path, case)
        if type(new) is list:
            return self._merged_items(old if type(old) is list else [], new, path, case)
        if type(new) is not dict and holds(unmarked(old, database), new, self._options):
            return old
        refuse_unwritable(new, case, self._shown, path)
        if type(new) is str:
            new = RULES.escaped(new)
        field = next((step for step in reversed(path) if isinstance(step, str)), "")
        return marked({field: new}, database)[marked(field, database)]

    def _merged_fields(self, old: dict[str, Any], new: dict[str, Any], path: Path, case: Case) -> dict[str, Any]:
        names = {unmarked(name, self._database): name for name in old}
        merged = {}
        for name, child in new.items():
            written = names.get(name) or marked(name, self._database)
            merged[written] = self._merged(old.get(written, ...), child, (*path, name), case)
        return merged

    def _merged_items(self, old: list[Any], new: list[Any], path: Path, case: Case) -> list[Any]:
        pairs = counterparts(unmarked(old, self._database), new, self._options)
        earlier = {new_index: old[old_index] for old_index, new_index in pairs.items()}
        return [self._merged(earlier.get(index, ...), item, (*path, index), case) for index, item in enumerate(new)]
