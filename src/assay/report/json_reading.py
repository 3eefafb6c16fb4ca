"""Reading a JSON report back. It comes from another machine, so every value is checked."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn, TypeVar, cast, get_args

from assay.files.json_text import parse_json
from assay.files.text import decode, read_bytes
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.results import Difference, Evidence, Result
from assay.model.specs import Masked, Mode, Suite, TestSpec
from assay.model.status import ExitStatus, Status
from assay.report.json_report import SCHEMA

T = TypeVar("T")

MAX_REPORT_BYTES = 1 << 30
_LARGEST_NUMBER = 10**15
_REMEDY = "give the whole, unedited file that `assay run --report json=FILE` wrote"
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]*={0,2}")
_IMAGES_IN = {"text": 0, "json": 0, "image": 1, "pair": 2}
_STATUSES = {status.value: status for status in Status}


class _Entry:
    """A JSON object that knows where it stands. An absent key and a null are the same."""

    def __init__(self, data: object, place: str, file: str) -> None:
        self._place, self._file = place, file
        if not isinstance(data, dict):
            self.refuse("", "should be an object")
        self.data: dict[str, Any] = data

    def refuse(self, key: str, fault: str) -> NoReturn:
        raise AssayError(f"{self._at(key)} {fault}", self._file, help=_REMEDY)

    def _at(self, key: str) -> str:
        return ".".join(filter(None, (self._place, key)))

    def _typed(self, key: str, kind: type[T], what: str) -> T | None:
        value = self.data.get(key)
        return value if value is None or type(value) is kind else self.refuse(key, f"should be {what}")

    def maybe_text(self, key: str) -> str | None:
        return self._typed(key, str, "text")

    def text(self, key: str) -> str:
        return self.maybe_text(key) or ""

    def required(self, key: str) -> str:
        return self.text(key) or self.refuse(key, "is missing")

    def flag(self, key: str) -> bool | None:
        return self._typed(key, bool, "true or false")

    def number(self, key: str, largest: float = _LARGEST_NUMBER) -> float:
        value = self.data.get(key)
        if value is not None and not (type(value) in (int, float) and abs(value) <= largest):
            self.refuse(key, "should be a number of ordinary size")
        return value or 0

    def whole(self, key: str) -> int | None:
        if (value := self.number(key)) != int(value):
            self.refuse(key, "should be a whole number")
        return None if self.data.get(key) is None else int(value)

    def time(self, key: str) -> float:
        return self.number(key, 1e11) if self.number(key) >= 0 else self.refuse(key, "should not be negative")

    def items(self, key: str) -> list[Any]:
        return self._typed(key, list, "a list") or []

    def texts(self, key: str) -> tuple[str, ...]:
        items = self.items(key)
        return tuple(items) if all(type(item) is str for item in items) else self.refuse(key, "should hold only text")

    def entry(self, key: str) -> "_Entry":
        return _Entry({} if self.data.get(key) is None else self.data[key], self._at(key), self._file)

    def entries(self, key: str) -> Iterator["_Entry"]:
        return (_Entry(item, f"{self._at(key)}[{index}]", self._file) for index, item in enumerate(self.items(key)))


def read_report(path: str, root: str) -> Report:
    """Only the contract's keys are needed. The verdict comes from the cases, and is never better than the file's."""
    top = _Entry(_document(path), "", path)
    run = top.entry("run")
    mode = cast(Mode, run.text("mode")) if run.text("mode") in get_args(Mode) else "all"
    report = Report(
        run.text("run_id") or path,
        root,
        run.time("started"),
        mode,
        run.whole("parallelism") or 1,
        suites=(),
        retried=[_result(entry) for entry in top.entries("retried")],
        masked=[_masked(entry) for entry in top.entries("masked")],
        errors=[_problem(entry) for entry in top.entries("errors")],
        warnings=[_problem(entry) for entry in top.entries("warnings")],
        duration_ms=run.time("duration_ms"),
        signal=run.whole("signal"),
        shard=_shard(run),
        notes=list(run.texts("notes")),
    )
    if report.signal is not None and not 0 < report.signal < 128:
        run.refuse("signal", "should be a signal's number")
    for entry in top.entries("cases"):
        report.results.append(result := _result(entry))
        if place := entry.text("path"):
            report.places[result.id] = place, entry.whole("line")
        if history := entry.text("history"):
            report.history[result.key] = history
    if run.whole("total_scenarios") not in (None, len(report.results)):
        top.refuse("cases", f"holds {len(report.results)} of the run's {run.whole('total_scenarios')} cases")
    suites = {suite.path: suite for suite in map(_suite, top.entries("suites"))}
    for result in report.results:
        if result.suite and result.suite not in suites:
            suites[result.suite] = Suite(result.suite, result.suite, result.format)
    report.suites = list(suites.values())
    report.targets = list(dict.fromkeys([*run.texts("targets"), *filter(None, (r.target for r in report.results))]))
    sanitize = (None, ExitStatus.GOOD, ExitStatus.NOTHING_RAN)
    if report.exit_code in sanitize and (code := run.whole("exit_code")) not in sanitize:
        report.errors.append(Problem(f"its run ended with exit status {code}, which its cases do not explain", path))
    return report


def _document(path: str) -> dict[str, Any]:
    try:
        text = decode(read_bytes(path, path, MAX_REPORT_BYTES), path)
        try:
            # Not the strict reader: a measurement may be NaN.
            document = json.loads(text, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            parse_json(text, path)
            raise AssayError("this is not one JSON document", path) from None
    except AssayError as error:
        problem = error.problem
        raise AssayError(problem.message, path, problem.line, problem.column, _REMEDY) from None
    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) in (int, float) and schema > SCHEMA:  # type: ignore[operator]
        raise AssayError(f"the report has schema {schema}, and this assay reads {SCHEMA}", path, help="upgrade assay")
    if schema != SCHEMA or schema is True or not isinstance(document.get("cases"), list):
        raise AssayError(f'this is no report of assay\'s, which has "schema": {SCHEMA} and "cases"', path, help=_REMEDY)
    return cast(dict[str, Any], document)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `status` or `cases` would hide the first."""
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise AssayError(f"the key {key[:50]!r} stands twice in one object")
            seen.add(key)
    return found


def _shard(run: _Entry) -> tuple[int, int] | None:
    match run.items("shard"):
        case [int(index), int(count)] if 1 <= index <= count:
            return index, count
        case [_, *_]:
            run.refuse("shard", "should be [I, N]")
    return None


def _status(entry: _Entry, key: str) -> Status:
    # `assay status --json` has cases that were not run.
    word = "cancelled" if entry.text(key) == "not_run" else entry.required(key)
    return _STATUSES.get(word) or entry.refuse(key, f"is {word[:50]!r}, which is no status")


def _result(entry: _Entry) -> Result:
    name, form, status = entry.required("name"), entry.text("format"), _status(entry, "status")
    suite = entry.maybe_text("suite")
    return Result(
        entry.text("id") or f"{form}:{name}",
        name,
        form,
        name.rpartition("/")[0] or name if suite is None else suite,
        entry.text("target") or None,
        status,
        entry.text("reason"),
        attempt=entry.whole("attempt") or 1,
        started=entry.time("started"),
        duration_ms=entry.number("duration_ms"),
        cpu_ms=entry.number("cpu_ms"),
        peak_memory_bytes=entry.whole("peak_memory_bytes") or 0,
        exit_code=entry.whole("exit_code"),
        differences=tuple(
            Difference(d.text("path"), d.maybe_text("expected"), d.maybe_text("actual"), d.text("note"))
            for d in entry.entries("differences")
        ),
        stdout=entry.text("stdout"),
        stderr=entry.text("stderr"),
        warnings=entry.texts("warnings"),
        measurements=entry.entry("measurements").data,
        details={"rerun_options": entry.texts("rerun_options")},
        directory=entry.maybe_text("directory"),
        worker=entry.whole("worker"),
        excused=status is Status.BLOCKED and entry.flag("bad") is False,
        is_fixture=bool(entry.flag("is_fixture")),
        flaky=bool(entry.flag("flaky")),
        unlisted_status=_status(entry, "unlisted_status") if entry.text("unlisted_status") else None,
        evidence=tuple(map(_evidence, entry.entries("evidence"))),
        name_is_shared=bool(entry.flag("name_is_shared")),
    )


def _evidence(entry: _Entry) -> Evidence:
    kind: Any = entry.required("kind")
    if kind not in _IMAGES_IN:
        return Evidence(entry.text("title"), "text", entry.text("text") or "Showing this needs a newer assay.")
    images = entry.texts("images")
    # A path would draw a file of this machine into the report.
    if len(images) != _IMAGES_IN[kind] or not all(map(_IMAGE.fullmatch, images)):
        entry.refuse("images", f"should be {_IMAGES_IN[kind]} data: URIs of PNG, JPEG, GIF or WebP images")
    return Evidence(entry.text("title"), kind, entry.text("text"), images)


def _masked(entry: _Entry) -> Masked:
    name, form, suite = entry.required("name"), entry.text("format"), entry.text("suite")
    spec = TestSpec(entry.text("id") or f"{form}:{name}", name, form, suite, suite)
    return Masked(spec, entry.text("reason"), bool(entry.flag("filtered")))


def _suite(entry: _Entry) -> Suite:
    return Suite(
        entry.text("name") or entry.required("path"),
        entry.required("path"),
        entry.text("format"),
        entry.text("base"),
        entry.texts("tags"),
        entry.text("summary"),
        entry.text("description"),
        error=entry.maybe_text("error"),
    )


def _problem(entry: _Entry) -> Problem:
    path, remedy = entry.maybe_text("path"), entry.maybe_text("help")
    return Problem(entry.text("message"), path, entry.whole("line"), entry.whole("column"), remedy)
