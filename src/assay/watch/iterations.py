"""One round of `--watch`, in a process of its own.

A run forks, which is not safe beside the watcher's thread, and only a new interpreter loads plugins afresh.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from assay.api.run import run_request
from assay.files.terminal import Styler, in_brief, plural
from assay.model.events import Listener
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.request import Request
from assay.model.results import Key, Result
from assay.model.specs import Plan
from assay.process.interrupts import STOP_SIGNALS
from assay.process.launch import describe_exit
from assay.project.project import Project
from assay.watch.known_paths import KnownPaths, known_paths
from assay.workspace.database import workspace_errors
from assay.workspace.records import read_records
from assay.workspace.store import reading


@dataclass
class Watched:
    """What one round hands on to the next."""

    paths: KnownPaths = field(default_factory=KnownPaths)
    warnings: Sequence[Problem] = ()
    """Those of the plan, which have been shown."""
    bad_fixtures: list[Result] = field(default_factory=list)
    """The workspace has the latest result of every case, but not these."""


class _NothingToRun(Exception):
    pass


@dataclass
class WatchIteration:
    paths: Sequence[str]
    given: Mapping[str, Any]
    moved: bool
    watched: Watched

    def run_in_subprocess(self, signals: Sequence[int]) -> Watched | None:
        """Passes on each signal as it arrives. Gives None if the run did not reach its end."""
        with tempfile.TemporaryFile() as exchange:
            pickle.dump(self, exchange)
            exchange.seek(0)
            command = [sys.executable, "-P", "-m", "assay", "run", "--watch-iteration", str(exchange.fileno())]
            # A signal waits until the round has its handlers.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            try:
                # Out of the terminal's reach, or one Ctrl-C would arrive twice, and skip teardown.
                child = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, pass_fds=[exchange.fileno()], start_new_session=True
                )
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            passed_on = 0
            while child.returncode is None:
                if passed_on < len(signals):
                    child.send_signal(signals[passed_on])
                    passed_on += 1
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(0.05)
            if child.returncode < 0:
                if not signals:
                    print(f"error: the run {describe_exit(child.returncode)}", file=sys.stderr)
                return None
            exchange.seek(0)
            answer = pickle.load(exchange)
        return answer if isinstance(answer, Watched) else None

    @classmethod
    @contextlib.contextmanager
    def received(cls, descriptor: int) -> Iterator[Self]:
        """In the round's own process. What it has learnt goes back only if nothing is raised."""
        os.set_inheritable(descriptor, False)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        with open(descriptor, "r+b") as exchange:
            received = pickle.load(exchange)
            yield received
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            exchange.seek(0)
            pickle.dump(received.watched, exchange)

    def run(self, project: Project, request: Request, listeners: Sequence[Listener]) -> Report | None:
        """Gives None, with the reports and the latest run untouched, if there is nothing to run or to say."""

        def before_running(plan: Plan, unchanged: Mapping[Key, Result]) -> None:
            self._plan = plan
            self._selected = {(spec.id, target) for spec in plan.specs for target in request.target_names}
            self._unchanged = unchanged
            has_errors = plan.errors or any(target.problem for target in request.targets)
            has_new_warnings = any(warning not in self.watched.warnings for warning in plan.warnings)
            if unchanged and self._selected <= unchanged.keys() and not (has_errors or has_new_warnings):
                raise _NothingToRun

        report = None
        with contextlib.suppress(_NothingToRun):
            report = run_request(project, request, listeners, before_running)
        records = {}
        # The run has warned of a workspace that cannot be used.
        with contextlib.suppress(AssayError), reading(project.workspace) as store, workspace_errors(project.workspace):
            if store:
                records = read_records(store.connection)
        selected = [record for key, record in records.items() if key in self._selected]
        self.watched.paths = known_paths(project, request, self._plan, selected)
        self.watched.warnings = self._plan.warnings
        return report

    def standing(self, results: Sequence[Result], styler: Styler) -> list[str]:
        """What the round's own results do not say of the selection."""
        fresh = {result.key for result in results}
        fixtures = self._fixtures_still_bad(results, all_ran=self._selected <= fresh)
        self.watched.bad_fixtures = fixtures + [result for result in results if result.is_fixture and result.bad]
        still_bad = [result for result in self._unchanged.values() if result.bad] + fixtures
        never_ran = len(self._selected - fresh - self._unchanged.keys())
        lines = []
        if still_bad:
            count = plural(len(still_bad), "other case")
            verb = "is" if len(still_bad) == 1 else "are"
            names = in_brief([result.label for result in still_bad])
            lines.append(styler(f"{count} {verb} still bad: {names}", "red", "bold"))
        if never_ran:
            lines.append(styler(f"{plural(never_ran, 'other case')} not run since watching began", "yellow"))
        return lines

    def _fixtures_still_bad(self, results: Sequence[Result], *, all_ran: bool) -> list[Result]:
        """A fixture has a result only when it fails, so a run of its cases is what replaces one."""
        if all_ran:
            return []
        set_up = {(suite, target) for r in results for suite in (r.suite, "") for target in (r.target, None)}
        return [result for result in self.watched.bad_fixtures if (result.suite, result.target) not in set_up]
