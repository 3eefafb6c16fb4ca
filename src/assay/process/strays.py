"""Finding a test's processes where we cannot adopt orphans, as on macOS: by their session, or by a variable."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from assay.process import tree

if TYPE_CHECKING:
    import psutil

# Tells whose a daemon is after it has left both its parent and its session.
OWNER_VARIABLE = "ASSAY_PROCESS_OWNER"

# The same in the warden and its workers. Without it, a process id that is used again would claim a stranger's daemon.
_RUN_TOKEN = os.urandom(6).hex()
_numbers = itertools.count(1)
# Systems round the time at which a process started.
_CLOCK_SLACK_S = 2.0


def new_mark() -> str:
    """A value for OWNER_VARIABLE."""
    return f"{_RUN_TOKEN}.{os.getpid()}.{next(_numbers)}"


def find(session: int | None, mark: str | None, age_s: float, known: Iterable[psutil.Process]) -> list[psutil.Process]:
    """The live processes that are in the session, have the mark or are `known`, and their descendants."""
    oldest = time.time() - age_s - _CLOCK_SLACK_S
    known = set(known)

    def belongs(process: psutil.Process) -> bool:
        if process in known or (session is not None and tree.session_of(process.pid) == session):
            return True
        # Reading variables is slow, so older processes are left out.
        return bool(mark) and process.create_time() >= oldest and tree.variable_of(process, OWNER_VARIABLE) == mark

    return _with_descendants(belongs)


def kill_left_by(worker: int) -> None:
    """Kill what a worker that has died had started."""
    prefix = f"{_RUN_TOKEN}.{worker}."

    def belongs(process: psutil.Process) -> bool:
        return (tree.variable_of(process, OWNER_VARIABLE) or "").startswith(prefix)

    tree.send(_with_descendants(belongs), signal.SIGKILL)


def _with_descendants(belongs: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    import psutil

    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process not in found and belongs(process):
                found.add(process)
                found.update(process.children(recursive=True))
    return [process for process in found if tree.is_running(process.pid)]
