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
from dataclasses import dataclass
from typing import Any, Self

from assay.files.terminal import Styler, in_brief, plural
from assay.model.report import Report
from assay.model.specs import Plan
from assay.process.interrupts import STOP_SIGNALS
from assay.process.launch import describe_exit
from assay.project.project import Project
from assay.watch.affected import Watched


@dataclass
class WatchIteration:
    paths: Sequence[str]
    given: Mapping[str, Any]
    moved: bool
    watched: Watched
    saved: set[str] | None
    """None: run the whole selection."""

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

    def narrow(self, project: Project, plan: Plan) -> Plan:
        return self.watched.narrow(project, plan, self.saved)

    def standing(self, report: Report, styler: Styler) -> list[str]:
        """What the round's own summary does not say of the selection."""
        still_bad, never_ran = self.watched.record(report)
        lines = []
        if still_bad:
            count = f"{plural(len(still_bad), 'other case')} {'is' if len(still_bad) == 1 else 'are'}"
            lines.append(
                styler(f"{count} still bad: {in_brief([result.label for result in still_bad])}", "red", "bold")
            )
        if never_ran:
            lines.append(styler(f"{plural(never_ran, 'other case')} not run since watching began", "yellow"))
        return lines
