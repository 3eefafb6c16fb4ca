"""Reading a JSON report back. It comes from another machine, so every value is checked."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from assay.files.json_text import parse_json, refuse_repeated_keys
from assay.files.text import decode, read_bytes
from assay.files.validation import (
    FLAG,
    MAPPING,
    NULL,
    NUMBERS,
    SOME_TEXT,
    TEXT,
    Choice,
    Either,
    Limited,
    ListOf,
    Record,
    Shape,
    validate,
)
from assay.model.measurements import Bounds, MeasurementHistory, is_number
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.results import Difference, Evidence, Result
from assay.model.specs import Masked, Mode, Suite, TestSpec
from assay.model.status import ExitStatus, Status
from assay.report.json_report import SCHEMA

MAX_REPORT_BYTES = 1 << 30
_LAST_TIME = 1e11
_REMEDY = "give the whole, unedited file that `assay run --report json=FILE` wrote"
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]*={0,2}")
_IMAGES_IN = {"text": 0, "json": 0, "image": 1, "pair": 2}
# `assay status --json` has cases that were not run.
_STATUSES = {status.value: status for status in Status} | {"not_run": Status.CANCELLED}

# A JSON object that has its shape.
Entry = Mapping[str, Any]


def _record(title: str, required: Mapping[str, Shape] = {}, /, **optional: Shape) -> Record:
    """Later releases add keys. An absent key and a null are the same."""
    fields = {**required, **{key: Either(shape, NULL) for key, shape in optional.items()}}
    return Record(title, fields, required=list(required), other_keys=True, may_be_empty=True)


def _list_of(item: Shape) -> ListOf:
    return ListOf(item, may_be_empty=True)


_TEXTS = _list_of(TEXT)
_NUMBER = Limited("a number of ordinary size", NUMBERS, lambda number: abs(number) <= 10**15)
_WHOLE = Limited("a whole number", NUMBERS, lambda number: abs(number) <= 10**15 and number == int(number))
_TIME = Limited("a time from 0 up", NUMBERS, lambda number: 0 <= number <= _LAST_TIME)
_SIGNAL = Limited("a signal's number", NUMBERS, lambda number: number in range(1, 128))
_STATUS = Choice(*_STATUSES)

_CASE = _record(
    "a case",
    {"name": SOME_TEXT, "status": _STATUS},
    **dict.fromkeys(("id", "format", "suite", "target", "reason", "stdout", "stderr"), TEXT),
    **dict.fromkeys(("directory", "path", "history", "stopped_by", "target_version"), TEXT),
    **dict.fromkeys(("attempt", "peak_memory_bytes", "exit_code", "worker", "line"), _WHOLE),
    **dict.fromkeys(("bad", "is_fixture", "flaky", "name_is_shared", "reused", "untried"), FLAG),
    started=_TIME,
    duration_ms=_NUMBER,
    cpu_ms=_NUMBER,
    unlisted_status=_STATUS,
    warnings=_TEXTS,
    rerun_options=_TEXTS,
    measurements=MAPPING,
    bounds=MAPPING,
    measurement_history=MAPPING,
    tags=_TEXTS,
    parameters=MAPPING,
    features=MAPPING,
    symptom=_record("a symptom", subject=TEXT, message=TEXT),
    input=_record("an input", title=TEXT, text=TEXT),
    differences=_list_of(
        _record("a difference", path=TEXT, expected=TEXT, actual=TEXT, note=TEXT, kind=TEXT, diff=TEXT)
    ),
    evidence=_list_of(_record("evidence", {"kind": SOME_TEXT}, title=TEXT, text=TEXT, images=_TEXTS)),
)
_RUN = _record(
    "the run",
    **dict.fromkeys(("parallelism", "total_scenarios", "exit_code"), _WHOLE),
    run_id=TEXT,
    mode=TEXT,
    started=_TIME,
    duration_ms=_TIME,
    signal=_SIGNAL,
    shard=_list_of(_WHOLE),
    targets=_TEXTS,
    notes=_TEXTS,
)
_SUITE = _record(
    "a suite",
    {"path": SOME_TEXT},
    **dict.fromkeys(("name", "format", "base", "summary", "description", "error"), TEXT),
    tags=_TEXTS,
)
_MASKED = _record("a masked case", {"name": SOME_TEXT}, id=TEXT, format=TEXT, suite=TEXT, reason=TEXT, filtered=FLAG)
_PROBLEM = _record("a problem", message=TEXT, path=TEXT, help=TEXT, line=_WHOLE, column=_WHOLE)
_REPORT = _record(
    "a report",
    {"cases": _list_of(_CASE)},
    run=_RUN,
    retried=_list_of(_CASE),
    masked=_list_of(_MASKED),
    suites=_list_of(_SUITE),
    errors=_list_of(_PROBLEM),
    warnings=_list_of(_PROBLEM),
)


def read_report(path: str, root: str) -> Report:
    """The report in a file. Its verdict comes from the cases, and is never better than the file's own."""
    document = _read_document(path)
    validate(document, _REPORT, path, remedy=_REMEDY)
    run = document.get("run") or {}
    cases = document["cases"]
    total = _whole(run, "total_scenarios")
    if total not in (None, len(cases)):
        raise AssayError(f"`cases` holds {len(cases)} of the run's {total} cases", path, help=_REMEDY)

    results = [_result(case, path) for case in cases]
    places, history, measured = {}, {}, {}
    for result, case in zip(results, cases, strict=True):
        if case.get("path"):
            places[result.id] = case["path"], _whole(case, "line")
        if case.get("history"):
            history[result.key] = case["history"]
        if case.get("measurement_history"):
            measured[result.key] = _measurement_history(case, path)
    targets = [*_items(run, "targets"), *(result.target for result in results if result.target)]
    report = Report(
        run_id=_text(run, "run_id") or path,
        root=root,
        started=run.get("started") or 0,
        mode=run["mode"] if run.get("mode") in get_args(Mode) else "all",
        parallelism=_whole(run, "parallelism") or 1,
        suites=_suites(_items(document, "suites"), results),
        targets=list(dict.fromkeys(targets)),
        results=results,
        retried=[_result(case, path) for case in _items(document, "retried")],
        masked=[_masked(entry) for entry in _items(document, "masked")],
        errors=[_problem(entry) for entry in _items(document, "errors")],
        warnings=[_problem(entry) for entry in _items(document, "warnings")],
        duration_ms=run.get("duration_ms") or 0,
        signal=_whole(run, "signal"),
        shard=_shard(run, path),
        places=places,
        history=history,
        measurement_history=measured,
        notes=list(_items(run, "notes")),
        sources=[path],
    )
    not_red = (None, ExitStatus.GOOD, ExitStatus.NOTHING_RAN)
    code = _whole(run, "exit_code")
    if report.exit_code in not_red and code not in not_red:
        report.errors.append(Problem(f"its run ended with exit status {code}, which its cases do not explain", path))
    return report


def _read_document(path: str) -> Entry:
    try:
        document = _parse(decode(read_bytes(path, path, MAX_REPORT_BYTES), path), path)
    except AssayError as error:
        problem = error.problem
        raise AssayError(problem.message, path, problem.line, problem.column, _REMEDY) from None
    match document:
        case {"schema": bool()}:
            pass
        case {"schema": int() | float() as schema} if schema > SCHEMA:
            message = f"the report has schema {schema}, and this assay reads {SCHEMA}"
            raise AssayError(message, path, help="upgrade assay")
        case {"schema": schema, "cases": list()} if schema == SCHEMA:
            return dict(document)
    raise AssayError(f'this is no report of assay\'s, which has "schema": {SCHEMA} and "cases"', path, help=_REMEDY)


def _parse(text: str, path: str) -> Any:
    try:
        # Not the strict reader: a measurement may be NaN. But a second `status` must not hide the first.
        return json.loads(text, object_pairs_hook=refuse_repeated_keys)
    except (ValueError, RecursionError):
        # That one says where the fault is.
        parse_json(text, path)
        raise AssayError("this is not one JSON document", path) from None


def _text(entry: Entry, key: str) -> str:
    return entry.get(key) or ""


def _whole(entry: Entry, key: str) -> int | None:
    number = entry.get(key)
    return None if number is None else int(number)


def _items(entry: Entry, key: str) -> tuple[Any, ...]:
    return tuple(entry.get(key) or ())


def _shard(run: Entry, path: str) -> tuple[int, int] | None:
    match _items(run, "shard"):
        case []:
            return None
        case [int(index), int(count)] if 1 <= index <= count:
            return index, count
    raise AssayError("`run.shard` must be [I, N]", path, help=_REMEDY)


def _case_id(case: Entry) -> str:
    return _text(case, "id") or f"{_text(case, 'format')}:{case['name']}"


def _result(case: Entry, path: str) -> Result:
    name, status = case["name"], _STATUSES[case["status"]]
    suite = case.get("suite")
    if suite is None:
        suite = name.rpartition("/")[0] or name
    return Result(
        id=_case_id(case),
        name=name,
        format=_text(case, "format"),
        suite=suite,
        target=case.get("target") or None,
        status=status,
        reason=_text(case, "reason"),
        attempt=_whole(case, "attempt") or 1,
        started=case.get("started") or 0,
        duration_ms=case.get("duration_ms") or 0,
        cpu_ms=case.get("cpu_ms") or 0,
        peak_memory_bytes=_whole(case, "peak_memory_bytes") or 0,
        exit_code=_whole(case, "exit_code"),
        differences=tuple(map(_difference, _items(case, "differences"))),
        stdout=_text(case, "stdout"),
        stderr=_text(case, "stderr"),
        warnings=_items(case, "warnings"),
        measurements=case.get("measurements") or {},
        details={
            "rerun_options": _items(case, "rerun_options"),
            "bounds": _bounds(case, path),
            "symptom": case.get("symptom"),
            "target_version": case.get("target_version"),
        },
        directory=case.get("directory"),
        worker=_whole(case, "worker"),
        excused=status is Status.BLOCKED and case.get("bad") is False,
        is_fixture=bool(case.get("is_fixture")),
        flaky=bool(case.get("flaky")),
        untried=bool(case.get("untried")),
        reused=bool(case.get("reused")),
        unlisted_status=_STATUSES.get(_text(case, "unlisted_status")),
        evidence=tuple(_evidence(entry, name, path) for entry in _items(case, "evidence")),
        name_is_shared=bool(case.get("name_is_shared")),
        tags=_items(case, "tags"),
        parameters=case.get("parameters") or {},
        features=_features(case, path),
        input_title=_text(case.get("input") or {}, "title"),
        input=_text(case.get("input") or {}, "text"),
        stopped_by=_text(case, "stopped_by"),
    )


def _features(case: Entry, path: str) -> Mapping[str, Sequence[str]]:
    features = case.get("features") or {}
    for names in features.values():
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise AssayError(f"the `features` of {case['name'][:100]!r} must have lists of texts", path, help=_REMEDY)
    return features


def _bounds(case: Entry, path: str) -> dict[str, Bounds]:
    found = {}
    for name, pair in (case.get("bounds") or {}).items():
        match pair:
            case [least, most] if all(bound is None or is_number(bound) for bound in pair):
                found[name] = least, most
            case _:
                raise AssayError(f"the `bounds` of {case['name'][:100]!r} must be [MIN, MAX]", path, help=_REMEDY)
    return found


def _measurement_history(case: Entry, path: str) -> MeasurementHistory:
    found = {}
    for name, points in case["measurement_history"].items():
        if not (isinstance(points, list) and len(points) > 1 and all(map(_is_point, points))):
            message = f"the `measurement_history` of {case['name'][:100]!r} must have lists of [RUN, TIME, VALUE]"
            raise AssayError(message, path, help=_REMEDY)
        found[name] = [(run_id, float(started), float(value)) for run_id, started, value in points]
    return found


def _is_point(point: Any) -> bool:
    match point:
        case [str(), started, value]:
            return is_number(started) and 0 <= started <= _LAST_TIME and is_number(value)
    return False


def _difference(entry: Entry) -> Difference:
    texts = {key: _text(entry, key) for key in ("path", "note", "kind", "diff")}
    return Difference(expected=entry.get("expected"), actual=entry.get("actual"), **texts)


def _evidence(entry: Entry, case_name: str, path: str) -> Evidence:
    title, kind, text = _text(entry, "title"), entry["kind"], _text(entry, "text")
    failed = entry.get("failed") is True
    if kind not in _IMAGES_IN:
        return Evidence(title, "text", text or "Showing this needs a newer assay.", failed=failed)
    images = _items(entry, "images")
    # A path would draw a file of this machine into the report.
    if len(images) != _IMAGES_IN[kind] or not all(map(_IMAGE.fullmatch, images)):
        wanted = f"{_IMAGES_IN[kind]} data: URIs of PNG, JPEG, GIF or WebP images"
        raise AssayError(f"the `images` in the evidence of {case_name[:100]!r} must be {wanted}", path, help=_REMEDY)
    return Evidence(title, kind, text, images, failed=failed)


def _masked(entry: Entry) -> Masked:
    suite = _text(entry, "suite")
    spec = TestSpec(_case_id(entry), entry["name"], _text(entry, "format"), suite, path=suite)
    return Masked(spec, _text(entry, "reason"), filtered=bool(entry.get("filtered")))


def _suites(entries: Sequence[Entry], results: Sequence[Result]) -> list[Suite]:
    """Those that the file describes, and those that only its cases name."""
    suites = {}
    for entry in entries:
        suites[entry["path"]] = Suite(
            name=_text(entry, "name") or entry["path"],
            path=entry["path"],
            format=_text(entry, "format"),
            base=_text(entry, "base"),
            tags=_items(entry, "tags"),
            summary=_text(entry, "summary"),
            description=_text(entry, "description"),
            error=entry.get("error"),
        )
    for result in results:
        if result.suite and result.suite not in suites:
            suites[result.suite] = Suite(name=result.suite, path=result.suite, format=result.format)
    return list(suites.values())


def _problem(entry: Entry) -> Problem:
    return Problem(
        message=_text(entry, "message"),
        path=entry.get("path"),
        line=_whole(entry, "line"),
        column=_whole(entry, "column"),
        help=entry.get("help"),
    )
