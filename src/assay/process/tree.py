"""Finding and signalling the processes below this one, wherever they have moved.

On Linux we adopt orphans. Elsewhere, as on macOS, a test's processes are found by their session or by a variable.
psutil is imported only once a process has been left behind, which most runs never see.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import resource
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from typing import TYPE_CHECKING

from assay.process import tree

if TYPE_CHECKING:
    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_MOST_PROBES = 256

# Tells whose a daemon is after it has left both its parent and its session.
OWNER_VARIABLE = "ASSAY_PROCESS_OWNER"
# The same in the fork server and its workers. Without it, a reused process id would claim a stranger's daemon.
_RUN_TOKEN = os.urandom(6).hex()
_numbers = itertools.count(1)
# Systems round the time at which a process started.
_CLOCK_SLACK_S = 2.0


def adopt_orphans() -> bool:
    """Become the parent of any descendant whose own parent exits, so that setsid cannot hide it.

    False where that cannot be done: on any system but Linux, and under some emulators.
    """
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def has_children() -> bool:
    """Whether this process has a child. One system call, which spares most cases the scan of the process table."""
    return not hasattr(os, "waitid") or _is_child(os.P_ALL, 0)


def _is_child(kind: int, which: int) -> bool:
    try:
        os.waitid(kind, which, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def has_no_child_since(pid: int) -> bool:
    """Whether no child of ours is newer than `pid`. False unless that is cheap to prove.

    It serves where a fixture's process makes `has_children` true for every case.
    """
    try:
        with open("/proc/loadavg", "rb", buffering=0) as file:
            newest = int(file.read(128).split()[-1])
    except (OSError, ValueError, IndexError):
        return False
    if not 0 <= newest - pid <= _MOST_PROBES:
        return False
    return not any(_is_child(os.P_PID, other) for other in range(pid + 1, newest + 1))


def has_no_child_but(known: Container[int]) -> bool:
    """Whether all our children are known. Cheaper than `families`, but always False without /proc."""
    if sys.platform != "linux":
        return False
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except OSError:
        return False
    others = [pid for pid in pids if pid not in known]
    # Without our own id, this is another namespace's list.
    return os.getpid() in others and not any(_is_child(os.P_PID, pid) for pid in others)


def children_of(pid: int) -> set[int]:
    """Those that its main thread started. It costs one read, and gives none where the kernel does not list them."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
            return set(map(int, file.read(1 << 16).split()))
    except OSError:
        return set()


def families() -> dict[int, list[psutil.Process]]:
    """For each child of this process: that child, then its descendants."""
    import psutil

    below: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            below[process.ppid()].append(process)
    found = {}
    for child in below[os.getpid()]:
        family = [child]
        for member in family:
            family.extend(below.get(member.pid, ()))
        found[child.pid] = family
    return found


def reap(pid: int) -> resource.struct_rusage | None:
    """Collect a child if it has exited, and give what it used."""
    with contextlib.suppress(ChildProcessError):
        reaped, _, usage = os.wait4(pid, os.WNOHANG)
        return usage if reaped else None
    return None


def send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    import psutil

    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
            if number == signal.SIGTERM:
                # A stopped process handles nothing until it is continued.
                process.send_signal(signal.SIGCONT)


def signal_group(group: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def is_running(pid: int) -> bool:
    """False for a process that has exited, even if it is yet to be reaped."""
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False


def session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def variable_of(process: psutil.Process, name: str) -> str | None:
    import psutil

    try:
        return process.environ().get(name)
    except (psutil.Error, OSError, SystemError):
        # On macOS, psutil lets the last two through for a process that may not be read.
        return None


def describe(process: psutil.Process) -> str:
    """Its name and id. Arguments stay out, because they may hold secrets."""
    import psutil

    try:
        return f"{process.name()} (pid {process.pid})"
    except psutil.Error:
        return f"pid {process.pid}"


def kill_descendants(sparing: Collection[int] = ()) -> None:
    """Kill everything below this process, but for the families of `sparing`."""
    # Bounded, because a process stuck in the kernel cannot be killed.
    give_up = time.monotonic() + 5
    while has_children() and time.monotonic() < give_up:
        doomed = [family for pid, family in families().items() if pid not in sparing]
        if not doomed:
            return
        for family in doomed:
            send(family, signal.SIGKILL)
        time.sleep(0.005)
        for family in doomed:
            reap(family[0].pid)


if TYPE_CHECKING:
    import psutil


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
