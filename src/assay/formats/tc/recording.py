"""Writing tc's own files as a run goes."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Sequence

from assay import CaseFinished, Event, Problem, Result, RunEnding, RunStarted, Session, Status, TestSpec, Tick, iso_time
from assay.files.paths import absolute
from assay.formats.tc.result_files import IN_DOUBT, SETUP, format_line, withdraw_passes, word_for, write_lines
from assay.formats.tc.scenario import scenario_name, settings_of

_GOOD_RESULTS_WAIT_S = 1.0


def record_results(session: Session) -> None:
    session.subscribe(ResultRecorder(session.plan.root, session.warn))


class _SuiteRun:
    """One suite on one target."""

    def __init__(self, name: str, target: str | None) -> None:
        self.name = name
        self.target = target
        self.written = 0
        self.due = self.resting_until = 0.0
        self.specs: dict[str, TestSpec] = {}
        self.results: list[Result] = []
        self.failed_setup: Result | None = None


class ResultRecorder:
    """Writes a suite's result file when its last scenario ends, and along the way in case assay is killed."""

    def __init__(self, root: str, warn: Callable[[Problem], None]) -> None:
        self._root = root
        self._warn = warn
        self._runs: dict[tuple[str, str | None], _SuiteRun] = {}
        self._unwritten: dict[str, dict[str, None]] = {}
        self._waiting: set[_SuiteRun] = set()
        self._log = log_file()
        self._started = 0.0
        self._doubts: list[Result] = []
        self._first_specs: dict[str, TestSpec] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            if IN_DOUBT in event.result.details:
                self._doubts.append(event.result)
            if event.final and (run := self._runs.get((event.result.suite, event.result.target))):
                self._add(run, event.result)
        elif isinstance(event, Tick):
            now = time.monotonic()
            for waiting in [run for run in self._waiting if now >= max(run.due, run.resting_until)]:
                self._write(waiting)
        elif isinstance(event, RunStarted):
            self._started = event.report.started
            names = {suite.path: suite.name for suite in event.plan.suites if suite.format == "tc"}
            for spec, target in event.jobs:
                if spec.suite in names:
                    self._first_specs.setdefault(spec.suite, spec)
                    if (spec.suite, target) not in self._runs:
                        folder_name = os.path.basename(absolute(spec.suite, self._root))
                        self._runs[spec.suite, target] = _SuiteRun(
                            folder_name if names[spec.suite] == "." else names[spec.suite], target
                        )
                    self._runs[spec.suite, target].specs[spec.id] = spec
            for run in self._runs.values():
                # The write at the suite's end will meet the same error, and report it.
                with contextlib.suppress(OSError):
                    withdraw_passes([*run.specs.values()], self._root, run.target)
        elif isinstance(event, RunEnding):
            for failure in self._doubts:
                spec, names_in_doubt = self._first_specs[failure.suite], set(failure.details[IN_DOUBT])
                # A file that cannot be written has been reported already.
                with contextlib.suppress(OSError):
                    write_lines(spec, self._root, failure.target, {}, self._started, names_in_doubt)
            for cause, (first, *others) in self._unwritten.items():
                more = f" (nor those of {len(others)} more)" if others else ""
                self._warn(Problem(f"its results could not be written{more}: {cause}", first))

    def _add(self, run: _SuiteRun, result: Result) -> None:
        if result.id in run.specs:
            run.results.append(result)
        elif os.path.basename(result.name) == SETUP:
            run.failed_setup = result
        if len(run.results) == len(run.specs):
            del self._runs[result.suite, result.target]
            self._write(run)
        elif not run.due or result.bad:
            run.due = time.monotonic() + (0 if result.bad else _GOOD_RESULTS_WAIT_S)
            self._waiting.add(run)

    def _write(self, run: _SuiteRun) -> None:
        self._waiting.discard(run)
        began = time.monotonic()
        fresh, run.written, run.due = run.results[run.written :], len(run.results), 0.0
        try:
            self._write_results(run, fresh)
        except OSError as error:
            self._unwritten.setdefault(str(error.strerror), {})[next(iter(run.specs.values())).suite] = None
        # Each write rewrites the whole file, so a huge suite must wait longer between two.
        run.resting_until = began + (time.monotonic() - began) * 20

    def _write_results(self, run: _SuiteRun, results: Sequence[Result]) -> None:
        any_spec = next(iter(run.specs.values()))
        mode = settings_of(any_spec.settings).comparison
        ended: dict[str, Result | None] = {}
        for result in results:
            name = scenario_name(run.specs[result.id])
            if result.status is not Status.CANCELLED:
                # tc counts a failed set-up as one error, in place of the scenarios.
                ended[name] = None if run.failed_setup or result.status is Status.SKIP else result
        if run.failed_setup:
            ended[SETUP] = run.failed_setup
        lines = {
            name: format_line(run.name, name, mode, result, self._started) if result else None
            for name, result in ended.items()
        }
        write_lines(any_spec, self._root, run.target, lines, self._started)
        if self._log:
            suite_path = absolute(any_spec.suite, self._root)
            os.makedirs(os.path.dirname(self._log), exist_ok=True)
            with open(self._log, "ab", buffering=0) as log:
                log.write("".join(_log_line(suite_path, name, r) for name, r in ended.items() if r).encode())


def log_file() -> str | None:
    """tc's running log. Written only for those who show that they want it."""
    folder, name = os.environ.get("TC_REPORT_DIR"), os.environ.get("TC_LOG_FILE")
    path = os.path.abspath(os.path.join(folder or "tc/tmp", name or "report.jsonl"))
    return path if folder or name or os.path.isdir(os.path.dirname(path)) else None


def _log_line(suite_path: str, scenario: str, result: Result) -> str:
    word = word_for(result)
    record = {
        "timestamp": iso_time(result.started),
        "suite_path": suite_path,
        "test_name": scenario,
        "status": "error" if word == "timeout" else word,
        "duration_ms": round(result.duration_ms),
    }
    return json.dumps(record if word == "pass" else {**record, "error": result.reason}) + "\n"
