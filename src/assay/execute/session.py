"""One run of one plan. The session alone puts events in order and writes the report; everyone else listens."""

from __future__ import annotations

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay.execute.backend import Backend
from assay.execute.dispatcher import Dispatcher
from assay.execute.ledger import Ledger
from assay.execute.messages import Configure
from assay.execute.resources import Pool
from assay.execute.scheduler import Scheduler, build_units
from assay.execute.turns import turns_at
from assay.files.exceptions import as_error
from assay.files.paths import absolute
from assay.files.terminal import plural
from assay.model.events import Event, Listener, Notice, RunEnding, RunFinished, RunStarted
from assay.model.measurements import MeasurementHistory
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.request import EVERY_FORMAT, Request
from assay.model.results import Key, Latest, Result
from assay.model.specs import Job, Masked, Plan
from assay.model.status import Status
from assay.plan.only import choose_jobs


class Session:
    """One run of a plan, as the coordinator and its hooks see it."""

    def __init__(self, plan: Plan, request: Request, latest: Mapping[Key, Latest], started: float) -> None:
        self.plan = plan
        self.request = request
        self._latest = latest
        self._jobs, self._brought_along = choose_jobs(plan, request, latest)
        self._reused: Mapping[Key, Result] = {}
        self._listeners: list[Listener] = []
        self._shared: dict[str, Any] = {}
        self._turns: dict[str, Problem] = {}
        self._events: deque[Event] = deque()
        running = {spec.suite for spec, _ in self._jobs}
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(started))
        self.report = Report(
            run_id=f"{stamp}-{os.urandom(3).hex()}",
            root=plan.root,
            started=started,
            mode=plan.mode,
            parallelism=request.jobs,
            suites=[suite for suite in plan.suites if suite.error or suite.path in running],
            targets=[target.name for target in request.targets],
            masked=[*plan.masked, *_left_out(plan, self._jobs, request)],
            shard=request.shard,
            rerun_options=request.rerun_options.get(EVERY_FORMAT, ()),
        )

    @property
    def fitting_jobs(self) -> list[Job]:
        """Those that are to run, and that the pool can hold."""
        return [(spec, target) for spec, target in self._jobs_to_run() if spec.id not in self.plan.oversized]

    def set_aside(self, unchanged: Mapping[Key, Result], reasons_to_run: Mapping[Key, str]) -> None:
        """These cases do not run. They keep their results or, under `--watch`, are left out."""
        self.report.reasons_to_run = reasons_to_run
        if not self.request.watching:
            self._reused = unchanged
            return
        self._jobs = [(spec, target) for spec, target in self._jobs if (spec.id, target) not in unchanged]
        running = {spec.suite for spec, _ in self._jobs}
        self.report.suites = [suite for suite in self.report.suites if suite.error or suite.path in running]
        self.report.masked += _left_out(self.plan, self._jobs, self.request)

    def _jobs_to_run(self) -> list[Job]:
        if not self._reused:
            return self._jobs
        return [(spec, target) for spec, target in self._jobs if (spec.id, target) not in self._reused]

    def subscribe(self, listener: Listener) -> None:
        """A listener that raises is dropped, and that is an error of the run."""
        self._listeners.append(listener)

    def warn(self, problem: Problem) -> None:
        self._emit(Notice(problem))

    def note(self, text: str) -> None:
        """Something worth knowing of the whole run, for its summary."""
        self.report.notes.append(self.request.secrets.hide(text))

    def share(self, name: str, value: Any) -> None:
        """Give every case plain data, as `case.shared[name]`. The last moment for it is the event RunStarted."""
        self._shared[name] = value

    def take_turn_at(self, path: str, warning: Problem) -> None:
        """Start no case while another run has its turn at this file. The last moment for it is the event RunStarted.

        The user gets the warning if the run has to wait.
        """
        self._turns[os.path.realpath(path)] = warning

    def limit_parallelism(self, slots: int) -> None:
        """Report no more parallelism than this. A cluster's size is known only once it is reached."""
        self.report.parallelism = min(self.request.jobs, max(slots, 1))

    def add_report_file(self, kind: str, path: str) -> None:
        """A report of this run was written there."""
        self.report.files.append((kind, path))

    def set_history(self, history: Mapping[Key, str]) -> None:
        """The recent verdicts of flaky cases. The report keeps those of its own."""
        self.report.history = {r.key: history[r.key] for r in self.report.results if r.key in history}

    def set_measurement_history(self, history: dict[Key, MeasurementHistory]) -> None:
        self.report.measurement_history = history

    def error(self, problem: Problem) -> None:
        """Something that the user asked for could not be done. The run goes on, and exits 2."""
        self._emit(Notice(problem, is_error=True))

    def _emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            event = event._replace(problem=self.request.secrets.hide_in_problem(event.problem))
        self._events.append(event)
        if len(self._events) > 1:
            # A listener is speaking: its event follows the one that is going round.
            return
        while self._events:
            event = self._events[0]
            if isinstance(event, Notice):
                problems = self.report.errors if event.is_error else self.report.warnings
                problems.append(event.problem)
            for listener in tuple(self._listeners):
                try:
                    listener(event)
                except Exception as error:
                    self._listeners.remove(listener)
                    self._events.append(Notice(as_error(error, "a listener failed").problem, is_error=True))
            self._events.popleft()

    def run(
        self,
        run_directory: str,
        backend_for: Callable[[Configure], Backend[Any]],
        pool: Pool,
        earlier_result: Callable[[Key], Result],
        signals: Sequence[int],
    ) -> Report:
        """Run every job, and finish the report. `signals` grows as they arrive."""
        self._note_stale_passes()
        self._emit(RunStarted(self.report, self.plan, self._jobs))
        self._announce_known_problems()
        reused = {key: earlier_result(key) for key in self._reused_dependencies()}
        ledger = Ledger(self.request, self.plan, reused, self._emit)
        for result in self._reused.values():
            ledger.record(result)
        backend = backend_for(
            Configure(self.request, run_directory, worker=0, shared=self._shared, began=self.report.started)
        )
        dispatcher = Dispatcher(
            self.request,
            specs={spec.id: spec for spec in self.plan.specs},
            scheduler=Scheduler(pool),
            backend=backend,
            ledger=ledger,
            earlier_directories=self._earlier_directories(),
            brought_along=self._brought_along,
            signals=signals,
            emit=self._emit,
        )
        with contextlib.closing(backend), turns_at(self._turns, self.warn, signals):
            for turn in _turns(self._refuse_oversized(ledger)):
                short_ms = backend.batch_policy.short_ms
                served, against = self.request.served_targets, self.request.against
                dispatcher.run(build_units(turn, self._known_duration, served, short_ms, against))
        self._finish_report(ledger, dispatcher.stop_reason, signals)
        self._emit(RunEnding(self.report))
        self._emit(RunFinished(self.report))
        return self.report

    def _announce_known_problems(self) -> None:
        for problem in self.plan.warnings:
            self.warn(problem)
        for problem in self.plan.errors:
            self.error(problem)
        for target in self.request.targets:
            if target.problem:
                self.error(target.problem)

    def _note_stale_passes(self) -> None:
        """Otherwise it would be a surprise that `--only failed` runs a case that had passed."""
        if self.request.only in ("all", "changed"):
            return
        keys = {(spec.id, target) for spec, target in self._jobs} - self._brought_along
        if count := sum(self._latest[key].good for key in keys & self._latest.keys()):
            message = "some earlier passes no longer count, since their files, settings or fixtures have changed"
            self.note(f"{message}: running {plural(count, 'case')} again")

    def _reused_dependencies(self) -> set[Key]:
        """The cases that a job needs, and that do not run now."""
        needed = set()
        for spec, target in self._jobs:
            for link in spec.dependencies:
                if link.link.is_needed:
                    needed.add((link.id, target))
        return needed - {(spec.id, target) for spec, target in self._jobs}

    def _finish_report(self, ledger: Ledger, stop_reason: str | None, signals: Sequence[int]) -> None:
        report = self.report
        if stop_reason:
            report.results = ledger.close(self._jobs, Status.CANCELLED, f"not run: {stop_reason}")
        else:
            report.results = ledger.close(self._jobs, Status.ERROR, "not run: its group needs more than the pool has")
        report.retried = ledger.retried
        bad_lines = {result.id: result.details.get("line") for result in report.results if result.bad}
        for spec, _ in self._jobs:
            if spec.id in bad_lines:
                report.places[spec.id] = spec.path, bad_lines[spec.id] or spec.line
        report.signal = signals[0] if signals else None
        report.duration_ms = (time.time() - report.started) * 1000

    def _refuse_oversized(self, ledger: Ledger) -> list[Job]:
        """Give each job that the pool can never hold its result. Gives the other jobs."""
        status = Status.SKIP if self.request.skip_oversized else Status.BLOCKED
        fitting = []
        for spec, target in self._jobs_to_run():
            if reason := self.plan.oversized.get(spec.id):
                ledger.record(Result.of(spec, target, status, f"not run: {reason}", started=time.time()))
            else:
                fitting.append((spec, target))
        return fitting

    def _earlier_directories(self) -> dict[Key, str]:
        if not self.request.reuse_directories:
            return {}
        root = self.plan.root
        directories = {key: absolute(last.directory, root) for key, last in self._latest.items() if last.directory}
        return {key: directory for key, directory in directories.items() if os.path.isdir(directory)}

    def _known_duration(self, key: Key) -> float:
        last = self._latest.get(key)
        return last.duration_ms if last else 0.0


def _left_out(plan: Plan, jobs: Sequence[Job], request: Request) -> list[Masked]:
    if len(jobs) == len(plan.specs) * len(request.target_names):
        return []
    running = {spec.id for spec, _ in jobs}
    reason = "its earlier result is reused" if request.only == "all" else f"left out by --only {request.only}"
    return [Masked(spec, reason, filtered=True) for spec in plan.specs if spec.id not in running]


def _turns(jobs: Sequence[Job]) -> list[Sequence[Job]]:
    """All the jobs at once, or each target's after the last one's fixtures are torn down."""
    if not any(fixture.takes_turns for spec, _ in jobs for fixture in spec.fixtures):
        return [jobs]
    targets = dict.fromkeys(target for _, target in jobs)
    return [[job for job in jobs if job[1] == target] for target in targets]
