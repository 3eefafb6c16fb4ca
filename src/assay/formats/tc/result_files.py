"""tc's own files: `.tc-result`, with one line for each scenario, and the running log.

Runs keep them up to date, and `.tc-result` is read when there is no workspace.
"""

import contextlib
import dataclasses
import errno
import itertools
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

from assay import (
    AssayError,
    CaseFinished,
    Difference,
    Event,
    Problem,
    Result,
    RunEnding,
    RunStarted,
    Status,
    TestSpec,
    Tick,
    fixture_id,
    iso_time,
)
from assay.files.json_text import MAX_DEPTH, dump_json, parse_json
from assay.files.paths import absolute
from assay.files.text import MAX_FILE_BYTES, read_text
from assay.files.writing import locked, write_atomically
from assay.formats.tc.options import log_file
from assay.formats.tc.scenario import ROW, ROW_NAME, scenario_name
from assay.formats.tc.settings import RESULT_FILE, settings_of

SETUP = "setup"
# A record holds values, in an array if there are several.
_MAX_RECORD_DEPTH = MAX_DEPTH + 2
_GOOD_RESULTS_WAIT_S = 1.0

_WORDS = {Status.PASS: "pass", Status.FAIL: "fail", Status.DIFF: "fail", Status.TIMEOUT: "timeout"}
_WORDS |= {Status.XFAIL: "fail", Status.XDIFF: "fail"}
_RECORD_START = re.compile(rb'\s*(\Z|\{\s*"(suite|scenario)"\s*:)')
_timestamp = lru_cache(maxsize=16)(iso_time)


def word_for(result: Result) -> str:
    # tc has no word for an expected failure. It is a failure all the same.
    if result.unlisted_status and result.good:
        return _WORDS.get(result.unlisted_status, "error")
    return _WORDS.get(result.status, "error")


def _paths(spec: TestSpec, root: str, target: str | None) -> list[str]:
    """The suite's result file, then the others that it may have."""
    names = dict.fromkeys((settings_of(spec.settings).result_file, RESULT_FILE, "tc-result"))
    suffix = "" if target is None else f".{target}"
    return [f"{absolute(spec.suite, root)}/{name}{suffix}" for name in names]


def _may_replace(path: str) -> bool:
    """A user's file may have the name, or lie behind a link. Only `.tc-result` itself is ours whatever it holds."""
    if not os.path.lexists(path) or (os.path.basename(path).startswith(RESULT_FILE) and not os.path.islink(path)):
        return True
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return _RECORD_START.match(file.read(4096)) is not None


def format_line(suite: str, scenario: str, mode: str, result: Result, run_started: float) -> str:
    word = word_for(result)
    line = (
        f'{{"suite":{_quote(suite)},"scenario":{_quote(scenario)},"status":"{word}",'
        f'"duration_ms":{round(result.duration_ms)},"timestamp":"{_timestamp(int(result.started))}","comparison_mode":"{mode}"'
    )
    if word != "pass":
        # These are JSON texts already, whose numbers must not pass through a float.
        line += "".join(
            f',"{side}":{result.details[side]}' for side in ("expected", "actual") if side in result.details
        )
    if word == "fail":
        line += f',"diff":{{{",".join(map(_format_difference, result.differences))}}}'
    if word in ("error", "timeout") or (word == "fail" and not result.differences):
        line += f',"error":{json.dumps(result.reason)}'
    if "fuzzy_score" in result.measurements:
        line += f',"fuzzy_score":{json.dumps(result.measurements["fuzzy_score"])}'
    return line + f',"run_started":{run_started!r}}}'


def _format_difference(difference: Difference) -> str:
    sides = {"expected": difference.expected, "actual": difference.actual}
    members = ",".join(f'"{side}":{text}' for side, text in sides.items() if text is not None)
    return f"{json.dumps(difference.path)}:{{{members}}}"


def withdraw_passes(specs: Sequence[TestSpec], root: str, target: str | None, rows: Collection[str]) -> None:
    """Before these scenarios of one suite run, so that a run which dies leaves none of them looking good.

    An earlier failure stays, since it is still to be mended.
    """
    if specs and any(map(os.path.isfile, _paths(specs[0], root, target))):
        write_lines(specs[0], root, target, {}, time.time(), rows=rows, withdrawn_passes=set(map(scenario_name, specs)))


def write_lines(
    spec: TestSpec,
    root: str,
    target: str | None,
    lines: Mapping[str, str | None],
    run_started: float,
    *,
    rows: Collection[str],
    withdrawn_passes: Collection[str] = (),
) -> None:
    """Replace these scenarios' lines (None removes one), except where a run that started later has written.

    The lines of scenarios that are gone are dropped, and so are the passes that are withdrawn. `rows` are the names
    of those that are no folders.
    """
    folder = absolute(spec.suite, root)
    main, *others = _paths(spec, root, target)
    # Two runs at once must not lose each other's lines.
    with locked(folder):
        if not _may_replace(main):
            raise OSError(errno.EEXIST, f"{os.path.basename(main)} holds something other than results")
        paths = [main, *(path for path in others if os.path.isfile(path) and _may_replace(path))]
        records = _records(paths)
        newer = {name for name, record in records.items() if _is_newer(record, run_started)}
        if SETUP in newer and SETUP not in rows and not os.path.isdir(f"{folder}/data/{SETUP}"):
            return
        merged = {name: line for name, line in lines.items() if name not in newer}
        for name, record in records.items():
            withdrawn = name in withdrawn_passes and record["status"] == "pass"
            if name in merged or withdrawn:
                continue
            if name in rows or os.path.lexists(f"{folder}/data/{name}"):
                merged[name] = dump_json(record)
        if merged or any(map(os.path.exists, paths)):
            data = "".join(f"{line}\n" for _, line in sorted(merged.items()) if line).encode()
            for path in paths:
                _save(path, data)


def _is_newer(record: Mapping[str, Any], run_started: float) -> bool:
    """A time in the future is from another machine's clock, and must not keep its line for ever."""
    theirs = record.get("run_started")
    return isinstance(theirs, float) and run_started < theirs <= time.time()


def _save(path: str, data: bytes) -> None:
    try:
        write_atomically(path, data, durable=False)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or len(data) > _size(path):
            raise
        # A full disk has no room for a second copy, and the old one may hold passes that are no longer true.
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else -1


def _records(paths: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Of the first file that exists, by scenario. tc spreads records over lines, and adds junk ones."""
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        return {}
    values = []
    text = ""
    try:
        text = read_text(path, path, MAX_FILE_BYTES)
        values = parse_json(text, "", _MAX_RECORD_DEPTH) if text else []
    except AssayError:
        for line in text.split("\n"):
            with contextlib.suppress(AssayError):
                values += parse_json(line, "", _MAX_RECORD_DEPTH)
    return {
        record["scenario"]: record
        for record in values
        if isinstance(record, dict)
        and isinstance(record.get("scenario"), str)
        and record.get("status") in ("pass", "fail", "error", "timeout")
    }


def stored_results(root: str, specs: Sequence[TestSpec], target: str | None) -> list[Result]:
    suites = itertools.groupby(specs, lambda spec: spec.suite)
    return [result for _, own in suites for result in read_results(list(own), root, target)]


def read_results(specs: Sequence[TestSpec], root: str, target: str | None) -> Iterator[Result]:
    """`specs` belong to one suite."""
    records = _records(_paths(specs[0], root, target))
    is_a_scenario = os.path.isdir(f"{absolute(specs[0].suite, root)}/data/{SETUP}")
    is_a_scenario = is_a_scenario or any(spec.settings.get(ROW_NAME) == SETUP for spec in specs)
    failed_setup = None if is_a_scenario else records.get(SETUP)
    if failed_setup:
        name = os.path.join(os.path.dirname(specs[0].name), SETUP)
        yield dataclasses.replace(
            _result(specs[0], target, failed_setup), id=fixture_id(name), name=name, is_fixture=True
        )
    for spec in specs:
        if record := records.get(scenario_name(spec)):
            yield _result(spec, target, record)
        elif failed_setup:
            reason = f"not run: {failed_setup.get('error', 'setup failed')}"
            yield Result.of(spec, target, Status.BLOCKED, reason, started=_started(failed_setup))


def _result(spec: TestSpec, target: str | None, record: Mapping[str, Any]) -> Result:
    diff = record.get("diff")
    duration = record.get("duration_ms")
    if not (isinstance(duration, (int, float)) and 0 <= duration < 1e15):
        duration = 0.0
    reason = str(record.get("error") or "")
    if not reason and record["status"] == "fail":
        reason = "the output is not the expected one"
    return Result.of(
        spec,
        target,
        Status(record["status"]),
        reason,
        started=_started(record),
        duration_ms=float(duration),
        differences=_differences(diff) if isinstance(diff, dict) else (),
    )


def _differences(diff: Mapping[str, Any]) -> tuple[Difference, ...]:
    return tuple(
        Difference(path, _side(sides, "expected"), _side(sides, "actual"))
        for path, sides in diff.items()
        if isinstance(sides, dict)
    )


def _side(sides: Mapping[str, Any], name: str) -> str | None:
    return dump_json(sides[name]) if name in sides else None


def _started(record: Mapping[str, Any]) -> float:
    return _seconds(str(record.get("timestamp"))[:19])


@lru_cache(maxsize=64)
def _seconds(timestamp: str) -> float:
    try:
        return datetime.strptime(timestamp, "%Y-%m-%dT%H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return 0.0


class _SuiteRun:
    """One suite on one target."""

    def __init__(self, name: str, target: str | None) -> None:
        self.name = name
        self.target = target
        self.due = 0.0
        self.resting_until = 0.0
        self.specs: dict[str, TestSpec] = {}
        self.ended: set[str] = set()
        self.unwritten: list[Result] = []
        self.failed_setup: Result | None = None

    @property
    def any_spec(self) -> TestSpec:
        return next(iter(self.specs.values()))


class ResultRecorder:
    """Writes a suite's result file when its last scenario ends, and along the way in case assay is killed."""

    def __init__(self, root: str, warn: Callable[[Problem], None], *, reuses_passes: bool) -> None:
        self._root = root
        self._warn = warn
        self._reuses_passes = reuses_passes
        self._runs: dict[tuple[str, str | None], _SuiteRun] = {}
        self._unwritten: dict[str, dict[str, None]] = {}
        self._waiting: set[_SuiteRun] = set()
        self._rows: defaultdict[str, set[str]] = defaultdict(set)
        """For each suite, the names of all its tables' cases, selected or not."""
        self._log = log_file()
        self._started = 0.0

    def __call__(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            if event.final:
                self._case_finished(event.result)
        elif isinstance(event, Tick):
            self._write_what_is_due()
        elif isinstance(event, RunStarted):
            self._run_started(event)
        elif isinstance(event, RunEnding):
            for run in list(self._waiting):
                self._write(run)
            self._warn_of_unwritten()

    def _run_started(self, event: RunStarted) -> None:
        self._started = event.report.started
        suites = {suite.path: suite for suite in event.plan.suites if suite.format == "tc"}
        for spec in event.plan.collected:
            if spec.suite in suites and ROW in spec.settings:
                self._rows[spec.suite].add(scenario_name(spec))
        for spec, target in event.jobs:
            if spec.suite not in suites:
                continue
            if (spec.suite, target) not in self._runs:
                name = suites[spec.suite].name
                if name == ".":
                    name = os.path.basename(absolute(spec.suite, self._root))
                self._runs[spec.suite, target] = _SuiteRun(name, target)
            self._runs[spec.suite, target].specs[spec.id] = spec
        for run in self._runs.values():
            specs = list(run.specs.values())
            if self._reuses_passes:
                specs = [spec for spec in specs if (spec.id, run.target) in event.report.reasons_to_run]
            # The write at the suite's end will meet the same error, and report it.
            with contextlib.suppress(OSError):
                withdraw_passes(specs, self._root, run.target, self._rows[run.any_spec.suite])

    def _case_finished(self, result: Result) -> None:
        """A pass that is voided comes a second time, as an error."""
        run = self._runs.get((result.suite, result.target))
        if run is None:
            return
        if result.id in run.specs:
            run.unwritten.append(result)
            was_last = result.id not in run.ended and len(run.ended) + 1 == len(run.specs)
            run.ended.add(result.id)
            if was_last:
                self._write(run)
                return
        elif os.path.basename(result.name) == SETUP:
            run.failed_setup = result
        else:
            return
        if result.bad:
            run.due = time.monotonic()
        elif run not in self._waiting:
            run.due = time.monotonic() + _GOOD_RESULTS_WAIT_S
        self._waiting.add(run)

    def _write_what_is_due(self) -> None:
        now = time.monotonic()
        for run in list(self._waiting):
            if now >= max(run.due, run.resting_until):
                self._write(run)

    def _warn_of_unwritten(self) -> None:
        for cause, (first, *others) in self._unwritten.items():
            more = f" (nor those of {len(others)} more)" if others else ""
            self._warn(Problem(f"its results could not be written{more}: {cause}", first))

    def _write(self, run: _SuiteRun) -> None:
        self._waiting.discard(run)
        began = time.monotonic()
        fresh = run.unwritten
        run.unwritten = []
        try:
            self._write_results(run, fresh)
        except OSError as error:
            suites = self._unwritten.setdefault(str(error.strerror), {})
            suites[run.any_spec.suite] = None
            # A full disk has no room for the longer line of a pass that was voided, but the pass can still go.
            bad = [run.specs[result.id] for result in fresh if result.bad]
            with contextlib.suppress(OSError):
                withdraw_passes(bad, self._root, run.target, self._rows[run.any_spec.suite])
        # Each write rewrites the whole file, so a huge suite must wait longer between two.
        run.resting_until = began + (time.monotonic() - began) * 20

    def _write_results(self, run: _SuiteRun, results: Sequence[Result]) -> None:
        any_spec = run.any_spec
        mode = settings_of(any_spec.settings).comparison
        ended: dict[str, Result | None] = {}
        for result in results:
            name = scenario_name(run.specs[result.id])
            if result.status is not Status.CANCELLED:
                # tc counts a failed set-up as one error, in place of the scenarios.
                ended[name] = None if run.failed_setup or result.status is Status.SKIP else result
        if run.failed_setup:
            ended[SETUP] = run.failed_setup
        tried = {name: result for name, result in ended.items() if result}
        lines: dict[str, str | None] = dict.fromkeys(ended)
        for name, result in tried.items():
            lines[name] = format_line(run.name, name, mode, result, self._started)
        write_lines(any_spec, self._root, run.target, lines, self._started, rows=self._rows[any_spec.suite])
        if self._log:
            suite_path = absolute(any_spec.suite, self._root)
            os.makedirs(os.path.dirname(self._log), exist_ok=True)
            with open(self._log, "ab", buffering=0) as log:
                log.write("".join(_log_line(suite_path, name, result) for name, result in tried.items()).encode())


def _log_line(suite_path: str, scenario: str, result: Result) -> str:
    word = word_for(result)
    record = {
        "timestamp": iso_time(result.started),
        "suite_path": suite_path,
        "test_name": scenario,
        "status": "error" if word == "timeout" else word,
        "duration_ms": round(result.duration_ms),
    }
    if word != "pass":
        record["error"] = result.reason
    return json.dumps(record) + "\n"
