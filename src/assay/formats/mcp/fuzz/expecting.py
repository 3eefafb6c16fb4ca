"""The `expect` of a step, made from the replies that one call got in several runs. What varies is left open."""

import contextlib
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from assay import Secrets
from assay.compare.matcher import matches
from assay.compare.rules import Rules
from assay.files.variables import escape
from assay.formats.mcp.expectations import EXACT
from assay.formats.mcp.fuzz.references import written_key
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.record.changing import ChangingValues
from assay.formats.mcp.record.generalising import quoted
from assay.protocols.mcp.client import without_era_fields

ANY_ANSWER = {"answered": True}

_PATTERNS = {str: "<string>", int: "<number>", float: "<number>", bool: "<boolean>", list: "<array>", dict: "<object>"}
_IN_ANY_ORDER = Rules(patterns=None, unordered=True)
_WORD_OR_SIGN = re.compile(r"[\w.+-]*\w|\W")
_ANY_WORD = r"[\w.+-]+"
# Stands for a part of a text that changes.
_GAP = "\ue000"


class Expecter:
    """`saved` has, for each run, the ids that its calls were given."""

    def __init__(self, saved: Sequence[Mapping[str, Any]], changing: ChangingValues, secrets: Secrets) -> None:
        self._saved = saved
        self._changing = changing
        self._secrets = secrets
        self._is_shuffled = False
        self.variables: list[str] = []
        """Those of the ids that the steps so far have saved."""

    def expectation(self, outcomes: Sequence[StepOutcome], looseness: Mapping[str, Any]) -> dict[str, Any]:
        """`looseness` is how the suite's own tests compare this tool's results."""
        if all(outcome.failed for outcome in outcomes):
            return self._of_errors(outcomes)
        if any(outcome.failed for outcome in outcomes):
            return dict(ANY_ANSWER)
        self._is_shuffled = False
        views = [_views(outcome) for outcome in outcomes]
        expect: dict[str, Any] = {}
        for key in views[0]:
            values = [view[key] for view in views if key in view]
            if len(values) < len(views):
                continue
            if key == "text":
                expect |= self._of_texts(values)
            elif (value := self._of_values(values)) != "<object>" or key != "result":
                expect[key] = value
        if not expect.keys().isdisjoint(("json", "structured", "result")):
            expect |= looseness
            if self._is_shuffled:
                expect["unordered"] = True
            # A result has other fields in each revision.
            if "result" in expect:
                expect["subset"] = True
            if expect.get("subset"):
                expect = {key: "<object>" if value == {} else value for key, value in expect.items()}
        return expect

    def _of_errors(self, outcomes: Sequence[StepOutcome]) -> dict[str, Any]:
        codes = {outcome.error and outcome.error.get("code") for outcome in outcomes}
        expect: dict[str, Any] = {"error": True}
        if len(codes) == 1:
            (code,) = codes
            expect = {"tool_error": True} if code is None else {"rpc_error": code}
        messages = [outcome.message for outcome in outcomes]
        if all(messages) and (regex := self._regex(messages)):
            expect["errorPattern"] = regex
        return expect

    def _of_texts(self, texts: Sequence[str]) -> dict[str, Any]:
        value = self._of_values(texts)
        regex = self._regex(texts) if value == "<string>" else None
        return {"matches": regex} if regex else {"text": value}

    def _regex(self, texts: Sequence[str]) -> str | None:
        """For these texts, with any word where they differ. None if they differ in more than words."""
        if any(map(self._has_secret, texts)):
            return None
        regexes = [span.regex for span in self._changing.spans(texts[0])]
        words = [_WORD_OR_SIGN.findall(self._with_gaps(text)) for text in texts]
        if len({len(each) for each in words}) > 1:
            return None
        gaps = itertools.chain(regexes, itertools.repeat(_GAP))
        pieces = []
        for first, *others in zip(*words, strict=True):
            if any(other != first for other in others):
                pieces.append(_ANY_WORD)
            else:
                pieces.append(f"(?:{next(gaps)})" if first == _GAP else quoted(first))
        regex = rf"\A{''.join(pieces)}\Z"
        return regex if all(re.search(regex, text) for text in texts) else None

    def _with_gaps(self, text: str) -> str:
        for span in reversed(list(self._changing.spans(text))):
            text = text[: span.start] + _GAP + text[span.end :]
        return text

    def _has_secret(self, text: str) -> bool:
        return self._secrets.hide_whole(text) != text

    def _of_values(self, values: Sequence[Any], key: str = "") -> Any:
        first = values[0]
        patterns = {_PATTERNS.get(type(value)) for value in values}
        if len(patterns) > 1:
            return "<any>"
        (pattern,) = patterns
        if isinstance(first, dict):
            if any(value.keys() != first.keys() for value in values) or any(map(self._changes, first)):
                return pattern
            return {written_key(name): self._of_values([value[name] for value in values], name) for name in first}
        if isinstance(first, list):
            return self._of_lists(values, key)
        if any(value != first for value in values):
            return self._variable_for(values) or pattern
        if isinstance(first, str) and self._changes(first):
            return pattern
        if pattern in ("<string>", "<number>") and self._changing.holds(key, first):
            return pattern
        return EXACT.escaped(escape(first)) if isinstance(first, str) else first

    def _of_lists(self, lists: Sequence[list[Any]], key: str) -> Any:
        first = lists[0]
        if any(len(items) != len(first) for items in lists):
            return "<array>"
        if any(items != first for items in lists) and all(matches(first, items, _IN_ANY_ORDER) for items in lists):
            self._is_shuffled = True
            lists = [first] * len(lists)
        return [self._of_values(items, key) for items in zip(*lists, strict=True)]

    def _changes(self, text: str) -> bool:
        """Two quick runs may agree on the time, and a secret must not be written."""
        return any(self._changing.spans(text)) or self._has_secret(text)

    def _variable_for(self, values: Sequence[Any]) -> str | None:
        """An id that differs from run to run may still have to be the one that was asked for."""
        for name in self.variables:
            if [saved.get(name) for saved in self._saved] == list(values):
                return f"${{{name}}}"
        return None


def _views(outcome: StepOutcome) -> dict[str, Any]:
    """The plainest keys of `expect` that together hold all of a result."""
    blocks = outcome.blocks()
    if len(blocks) != 1 or blocks[0].get("type") != "text":
        result = without_era_fields(outcome.result)
        return {"result": {key: value for key, value in result.items() if key not in ("_meta", "isError")}}
    views: dict[str, Any] = {"text": outcome.text()}
    with contextlib.suppress(ExpectationFailed):
        if isinstance(outcome.json(), (dict, list)):
            views = {"json": json.loads(outcome.text())}
    if outcome.result.get("structuredContent") is not None:
        views["structured"] = outcome.structured()
    return views
