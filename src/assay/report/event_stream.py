"""A run as JSON Lines, written as it goes."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

from assay.model.events import CaseFinished, Event, Notice, RunFinished, Running, RunStarted, Tick
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.results import Key, Result
from assay.model.specs import Job
from assay.model.status import Status
from assay.report.json_report import encode, problem_entry, result_entry
from assay.report.result_text import job_label

SCHEMA = 1


class EventStream:
    """The listener that writes each event as it happens: to a file, or without a path to stdout."""

    def __init__(self, path: str | None, fail: Callable[[Problem], None], written: Callable[[str, str], None]) -> None:
        self._path = path
        self._fail = fail
        self._written = written
        self._stream: TextIO | None = None
        self._early_lines: list[str] = []
        self._broken = False
        self._waiting: dict[str, Job] = {}
        self._announced: set[Key] = set()
        self._attempts: dict[Key, int] = {}

    def __call__(self, event: Event) -> None:
        if self._broken:
            return
        try:
            self._write(event)
        except OSError as error:
            self._broken = True
            if not isinstance(error, BrokenPipeError):
                self._fail(Problem(f"the events report could not be written: {error.strerror}", self._path))
        is_over = self._broken or isinstance(event, RunFinished)
        if is_over and self._stream and self._path:
            with contextlib.suppress(OSError):
                self._stream.close()
            if self._broken:
                _empty(self._path)

    def _write(self, event: Event) -> None:
        lines = list(self._lines(event))
        if isinstance(event, RunStarted):
            self._stream = self._open()
            lines += self._early_lines
            if self._path:
                self._written("events", self._path)
        if not self._stream:
            self._early_lines += lines
        elif lines:
            self._stream.writelines(lines)
            self._stream.flush()

    def _open(self) -> TextIO:
        if self._path is None:
            return sys.stdout
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        # The earlier report is gone by now, and /dev/stdout may lead to a log that must stay.
        return open(self._path, "a", encoding="utf-8")

    def _lines(self, event: Event) -> Iterator[str]:
        if isinstance(event, CaseFinished):
            yield from self._finished_lines(event.result, final=event.final)
        elif isinstance(event, Tick):
            yield from self._started_lines(event.running)
        elif isinstance(event, RunStarted):
            self._waiting = {job_label(spec, target): (spec, target) for spec, target in event.jobs}
            yield _run_started(event.report, len(event.jobs))
        elif isinstance(event, Notice):
            yield _line("error" if event.is_error else "warning", **problem_entry(event.problem))
        elif isinstance(event, RunFinished):
            yield _line("run_finished", **event.report.summary())

    def _started_lines(self, running: Sequence[Running]) -> Iterator[str]:
        for label, seconds in running:
            if label not in self._waiting:
                continue
            spec, target = self._waiting[label]
            key = spec.id, target
            if key not in self._announced:
                self._announced.add(key)
                attempt = self._attempts.get(key, 0) + 1
                yield _case_started(key, spec.name, attempt, started=time.time() - seconds)

    def _finished_lines(self, result: Result, *, final: bool) -> Iterator[str]:
        if result.key not in self._announced:
            yield from _start_of(result)
        if final:
            # A second final result, which replaces the first, has no start of its own.
            self._announced.add(result.key)
            self._waiting.pop(result.label, None)
        else:
            self._announced.discard(result.key)
            self._attempts[result.key] = result.attempt
        yield _line("case_finished", final=final, **result_entry(result))


def _empty(path: str) -> None:
    """It may hold a pass that the run takes back later. A link such as /dev/stdout may lead to a log that must stay."""
    if os.path.isfile(path) and not os.path.islink(path):
        with contextlib.suppress(OSError):
            os.truncate(path, 0)


def render_events(report: Report) -> Iterator[str]:
    """A run that is over, told again."""
    yield _run_started(report, sum(not result.is_fixture for result in report.results))
    for kind, problems in (("warning", report.warnings), ("error", report.errors)):
        yield from (_line(kind, **problem_entry(problem)) for problem in problems)
    for final, results in ((False, report.retried), (True, report.results)):
        for result in results:
            yield from _start_of(result)
            yield _line("case_finished", final=final, **result_entry(result))
    yield _line("run_finished", **report.summary())


def _line(event: str, **fields: Any) -> str:
    return encode({"schema": SCHEMA, "event": event, "time": round(time.time(), 3), **fields}) + "\n"


def _run_started(report: Report, cases: int) -> str:
    return _line("run_started", run_id=report.run_id, cases=cases, targets=report.targets, shard=report.shard)


def _case_started(key: Key, name: str, attempt: int, started: float) -> str:
    return _line("case_started", id=key[0], name=name, target=key[1], attempt=attempt, started=started)


def _start_of(result: Result) -> Iterator[str]:
    never_began = result.status in (Status.BLOCKED, Status.CANCELLED, Status.SKIP) and not result.duration_ms
    if not (never_began or result.is_fixture):
        yield _case_started(result.key, result.name, result.attempt, result.started)
