"""The assertions of a step. Each one is counted, and the first that does not hold raises ExpectationFailed."""

import dataclasses
import os
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from assay import REGEX_ERRORS, AssayError, Difference
from assay.compare.excerpts import excerpt
from assay.compare.line_diff import diff_of, embedded_document
from assay.compare.matcher import compare, matches
from assay.compare.rules import Rules
from assay.files.json_text import dump_json
from assay.files.terminal import plural
from assay.files.variables import mapped
from assay.formats.mcp.grammar import expects_http_refusal
from assay.formats.mcp.outcomes import (
    ExpectationFailed,
    StepOutcome,
    UnexpectedError,
    describe_image,
    first_image,
    require_same_bytes,
)
from assay.formats.mcp.variables import CaseVariables

EXACT = Rules()
SUBSET = Rules(subset=True)
_ERROR_KEYS = ("error", "tool_error", "rpc_error", "errorPattern", "error_context")
# The step itself takes a snapshot, the time and the HTTP response; the others only say how to compare.
_NOT_CHECKED_HERE = ("snapshot", "within", "http", "subset", "unordered", "tolerance")
# A refusal meets these as well as a success does.
_SILENT_ON_SUCCESS = {"not_contains", "within", "http"}


def one_or_more(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def expects_error(expect: Mapping[str, Any]) -> bool:
    return not expect.keys().isdisjoint(_ERROR_KEYS) or expects_http_refusal(expect)


def rules_of(expect: Mapping[str, Any]) -> Rules:
    if expect.keys().isdisjoint(_NOT_CHECKED_HERE):
        return EXACT
    subset, unordered = expect.get("subset", False), expect.get("unordered", False)
    return Rules(tolerance=float(expect.get("tolerance", 0)), subset=subset, unordered=unordered)


def require_same(what: str, expected: Any, actual: Any, rules: Rules) -> None:
    if matches(expected, actual, rules):
        return
    comparison = compare(expected, actual, rules)
    inner = compare(mapped(expected, embedded_document), mapped(actual, embedded_document), rules).differences
    inner_paths = [_below(what, found.path) for found in inner]
    differences = []
    for found in comparison.differences:
        path = _below(what, found.path)
        differences.append(dataclasses.replace(found, path=path, kind=_kind_in_json(path, inner_paths) or found.kind))
    raise ExpectationFailed(f"{what} differs in {plural(comparison.total, 'place')}", differences)


def _kind_in_json(path: str, inner_paths: list[str]) -> str:
    """For a text that holds JSON, where in it the differences are."""
    below = [inner.removeprefix(path) for inner in inner_paths if inner.startswith((f"{path}.", f"{path}["))]
    places = {re.sub(r"\[\d+\]", "[]", inner).removeprefix(".") for inner in below}
    if not places:
        return ""
    return f"differs in its JSON at {', '.join(sorted(places))}"


def _search_failure(
    what: str, complaint: str, sought: str, text: str, *, kind: str, note: str = ""
) -> ExpectationFailed:
    """A search that went wrong. A text of several lines, or a document, is shown as such."""
    difference = Difference(what, excerpt(sought), excerpt(text), note, kind, diff_of(sought, text))
    message = f"{what} {complaint}"
    # These hold all that a server has to say, so only what was sought tells two failures apart.
    symptom = message if what in ("stderr", "instructions") else ""
    return ExpectationFailed(message, [difference], symptom=symptom)


def _below(root: str, path: str) -> str:
    if path == "$":
        return root
    if path.startswith("["):
        return root + path
    return f"{root}.{path}"


def _searchable(result: Any) -> str:
    """Its JSON, then the strings that JSON spells with escapes, which would else hide from a search."""
    strings: list[str] = []
    mapped(result, strings.append)
    escaped = [text for text in strings if dump_json(text) != f'"{text}"']
    return "\n".join([dump_json(result), *escaped])


class Assertions:
    """The assertions of one test. Expected values are given as the file has them."""

    def __init__(self, variables: CaseVariables, folder: str) -> None:
        self.count = 0
        self._variables = variables
        self._folder = folder

    def that(self, holds: object, otherwise: str, *, symptom: str = "") -> None:
        self.count += 1
        if not holds:
            raise ExpectationFailed(otherwise, symptom=symptom)

    def same(self, what: str, written: Any, actual: Any, rules: Rules = EXACT) -> None:
        self.count += 1
        require_same(what, self._variables.expected(written), actual, rules)

    def contains(self, what: str, written: Any, text: str, *, wanted: bool = True) -> None:
        for part in one_or_more(written):
            self.count += 1
            needle = self._require_text(what, self._variables.text(str(part)), part)
            if wanted and needle not in text:
                complaint = f"does not contain {excerpt(needle)}"
                raise _search_failure(what, complaint, needle, text, kind="lacks what it must contain")
            if not wanted and needle in text:
                complaint, kind = f"must not contain {excerpt(needle)}", "has what it must not contain"
                raise _search_failure(what, complaint, needle, text, kind=kind, note="must not be there")

    def search(self, what: str, written: str, text: str) -> None:
        self.fits(what, self._require_text(what, self._variables.regex(written), written), text)

    def fits(self, what: str, pattern: str, text: str) -> None:
        self.count += 1
        try:
            found = re.search(pattern, text)
        except REGEX_ERRORS as error:
            raise AssayError(f"{pattern!r} is not a valid regular expression: {error}") from None
        if not found:
            raise _search_failure(what, f"does not match /{pattern}/", pattern, text, kind="does not match its pattern")

    def check(self, expect: Mapping[str, Any], outcome: StepOutcome) -> None:
        must_fail = expects_error(expect)
        if outcome.failed != must_fail and "answered" not in expect:
            self.count += 1
            if must_fail:
                message = f"expected an error, but got {outcome.describe()}"
                if outcome.admits_failure:
                    message += "; the server should set isError, and until it does, expect its `json` or `text`"
                raise ExpectationFailed(message, symptom="succeeds where it should fail")
            raise UnexpectedError(f"expected success, but got {outcome.describe()}", symptom=outcome.gist())
        if expect.keys() <= _SILENT_ON_SUCCESS and not must_fail and outcome.admits_failure:
            self.count += 1
            complaint = "expected success, but the result says that the call failed"
            shown = excerpt(outcome.message or outcome.result)
            remedy = "if that is intended, expect its `json` or `text`, or `answered: true`"
            raise UnexpectedError(f"{complaint}: {shown}; {remedy}", symptom=complaint)
        counted, rules = self.count, rules_of(expect)
        for key, written in expect.items():
            if key not in _NOT_CHECKED_HERE:
                self._check_one(key, written, outcome, rules)
        # A step that expects nothing else has still been checked for success.
        if self.count == counted and not expect.get("snapshot"):
            self.count += 1

    def _check_one(self, key: str, written: Any, outcome: StepOutcome, rules: Rules) -> None:
        match key:
            case "text":
                self.count += 1
                expected, actual = self._variables.expected_text(written), outcome.text()
                # The commonest check of all needs no matcher.
                if expected != actual or EXACT.pattern(expected):
                    require_same(key, expected, actual, EXACT)
            case "json":
                self.same(key, written, outcome.json(), rules)
            case "structured":
                self.same(key, written, outcome.structured(), rules)
            case "result":
                self.same(key, written, outcome.whole(), rules)
            case "answered":
                self.count += 1
            case "contains":
                self.contains("text", written, outcome.text())
            case "not_contains":
                self.contains("text", written, outcome.message or _searchable(outcome.result), wanted=False)
            case "matches":
                self.search("text", written, outcome.text())
            case "keys":
                self._has_keys(written, outcome)
            case "names":
                self.same(key, written, outcome.names(), Rules(unordered=True))
            case "includes":
                names = outcome.names()
                for name in self._variables.value(one_or_more(written)):
                    symptom = f"{excerpt(name)} is missing"
                    self.that(name in names, f"{excerpt(name)} is not among {excerpt(names)}", symptom=symptom)
            case "count":
                self.same(key, written, len(outcome.listed()))
            case "image":
                self._has_image(written, outcome)
            case "error" | "tool_error" | "rpc_error":
                self._has_error(key, written, outcome)
            case "progress":
                assert outcome.call
                if not outcome.call.has_all_progress:
                    raise ExpectationFailed(
                        f"there are more than {len(outcome.call.progress):,} progress notifications"
                    )
                self._has_progress(written, outcome.call.progress)
            case "task":
                assert outcome.call
                self.that(outcome.call.task_state, "the call did not run as a task")
                self.same(key, written, outcome.call.task_state, SUBSET)
            case "errorPattern":
                self.search("error", written, outcome.message)
            case "error_context":
                self.contains("error", list(written.values()), outcome.message)
            case _:
                raise AssayError(f"`{key}` cannot be expected of this step")

    def _has_error(self, key: str, written: Any, outcome: StepOutcome) -> None:
        kind, present = {
            "error": ("error", outcome.failed),
            "tool_error": ("tool error (isError)", outcome.is_tool_error),
            "rpc_error": ("JSON-RPC error", outcome.error is not None),
        }[key]
        if written is True or not present:
            complaint = f"expected a {kind}, but got"
            self.that(present, f"{complaint} {outcome.describe()}", symptom=f"{complaint} a {outcome.gist()}")
        elif isinstance(written, str):
            self.contains(key, written, outcome.message)
        else:
            fields = dict(written) if isinstance(written, dict) else {"code": written}
            if "message" in fields and not EXACT.pattern(fields["message"]):
                self.contains(f"{key}.message", fields.pop("message"), outcome.message)
            self.same(key, fields, outcome.error, SUBSET)

    def _has_progress(self, written: Any, reports: list[dict[str, Any]]) -> None:
        amounts: list[Any] = [report.get("progress") for report in reports]
        if written is True:
            self.that(reports, "the server sent no progress before its reply")
            are_numbers = all(matches("<number>", amount, EXACT) for amount in amounts)
            rises = are_numbers and all(first < second for first, second in pairwise(amounts))
            complaint = "the progress does not rise"
            self.that(rises, f"{complaint}: {excerpt(amounts)}", symptom=complaint)
            return
        complaint = f"expected {plural(len(written), 'progress notification')} before the reply"
        self.that(len(reports) == len(written), f"{complaint}, but got {excerpt(amounts)}", symptom=complaint)
        wanted = [report if isinstance(report, dict) else {"progress": report} for report in written]
        self.same("progress", wanted, reports, SUBSET)

    def _has_keys(self, written: Any, outcome: StepOutcome) -> None:
        try:
            value = outcome.json()
        except ExpectationFailed:
            value = None
        if not isinstance(value, dict):
            value = outcome.result.get("structuredContent")
        if not isinstance(value, dict):
            complaint = "neither the text nor structuredContent is a JSON object"
            raise ExpectationFailed(f"{complaint}: got {outcome.describe()}", symptom=complaint)
        for name in map(self._variables.text, one_or_more(written)):
            key = f"the key {excerpt(name)}"
            self.that(name in value, f"{key} is not among {excerpt(list(value))}", symptom=f"{key} is missing")

    def _has_image(self, written: Any, outcome: StepOutcome) -> None:
        image = first_image(outcome)
        self.that(image, "the result has no image")
        if image and isinstance(written, dict):
            facts = {key: value for key, value in written.items() if key != "file"}
            require_same("image", self._variables.expected(facts), describe_image(image), SUBSET)
            if "file" in written:
                shown = self._variables.text(written["file"])
                require_same_bytes(image, os.path.join(self._folder, shown), shown)

    @staticmethod
    def _require_text(what: str, text: str, written: object) -> str:
        if not text:
            raise AssayError(f"{written!r} is empty, and any {what} holds that", help="give the text to look for")
        return text
