"""The processes of one case or fixture. Whoever starts a process here also ends it."""

import contextlib
import functools
import math
import os
import select
import sys
import time
from collections.abc import Callable, Mapping, Sequence

from assay.model.problems import AssayError, BrokenTest
from assay.process import tree
from assay.process.capture import Lines, Log, Whole
from assay.process.interrupts import OVERRUN_ALLOWANCE_S
from assay.process.launch import launch
from assay.process.supervisor import GRACE_S, Child, Supervisor, close_stdin

# A helper that is about to finish, such as `tee` behind `exec > >(...)`, is no leak.
SETTLE_S = 0.1

# Where processes are observed: calls what makes one, given the id of the process that forks it, if that is not ours.
Starter = Callable[[Callable[[], int], int], int]


def _launcher(
    argv: Sequence[str], env: Mapping[str, str], cwd: str | None, mark: str | None
) -> Callable[[tuple[int, int, int]], int]:
    if mark:
        env = {**env, tree.OWNER_VARIABLE: mark}
    return functools.partial(launch, argv, env, cwd)


def _has_overflowed(child: Child) -> bool:
    return bool(child.stdout.problem or child.stderr.problem)


class Processes:
    """Starts processes for one owner, and ends all that is left of them on `close`."""

    def __init__(self, supervisor: Supervisor, starter: Starter | None = None) -> None:
        self._supervisor = supervisor
        self._starter = starter
        self._live: list[Child] = []
        self._started: list[Child] = []
        self.deadline = math.inf
        """On the monotonic clock: the limit of every wait that brings none of its own."""
        self.expired = False
        """Whether a wait has run into `deadline`."""
        self.cleanup_s = 0.0
        """Time spent looking for leaks and ending processes, which is not the test's."""

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | None = None,
        stdin: str = os.devnull,
        stdout: Log | None = None,
        stderr: Log | None = None,
        merge_stderr: bool = False,
        timeout_s: float | None = None,
        may_leave_processes: bool = False,
    ) -> Child:
        """Run a program to its exit. At the time limit, end its whole tree and set `timed_out`.

        `stdin` is a file's path. What the program leaves running lives until `close`, and is listed in
        `left_behind` unless `may_leave_processes`.
        """
        mark = self.new_mark(long_lived=may_leave_processes)
        child = self.adopt(_launcher(argv, env, cwd, mark), stdin, stdout or Log(), merge_stderr, mark, stderr=stderr)
        return self.finish(child, timeout_s, may_leave_processes=may_leave_processes)

    def communicate(
        self, argv: Sequence[str], data: bytes, *, env: Mapping[str, str], limit: int, cwd: str | None = None
    ) -> tuple[Child, bytes]:
        """Run a program as `run` does, with `data` on a pipe to its stdin. Gives all its stdout and stderr, as one.

        Raises AssayError if that is more than `limit` bytes.
        """
        output = Whole(limit)
        mark = self.new_mark(long_lived=False)
        child = self.adopt(_launcher(argv, env, cwd, mark), None, output, merge_stderr=True, mark=mark)
        self.write(child, data)
        close_stdin(child)
        self.finish(child)
        if output.problem:
            raise AssayError(f"{argv[0]} {output.problem}, and was ended")
        return child, output.data(child.output_size)

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | None = None,
        stdout: Log | None = None,
    ) -> Child:
        """Start a program that goes on running, with a pipe to its stdin."""
        mark = self.new_mark(long_lived=True)
        return self.adopt(_launcher(argv, env, cwd, mark), None, stdout or Log(), mark=mark)

    def new_mark(self, *, long_lived: bool) -> str | None:
        """The value of OWNER_VARIABLE for a new child. None if any orphan that nobody else claims must be its own."""
        if long_lived or not self._supervisor.adopts_orphans:
            return tree.new_mark()
        return None

    def adopt(
        self,
        create: Callable[[tuple[int, int, int]], int],
        stdin: str | None,
        stdout: Log,
        merge_stderr: bool = False,
        mark: str | None = None,
        forked_by: Child | None = None,
        stderr: Log | None = None,
    ) -> Child:
        """Supervise the process that `create` makes, given the descriptors for its three streams."""
        self._supervisor.interrupts.check()
        theirs: list[int] = []
        ours: list[int] = []
        with self._supervisor.interrupts.shield:
            try:
                if stdin is None:
                    read_end, write_end = os.pipe()
                    theirs.append(read_end)
                    ours.append(write_end)
                else:
                    theirs.append(_open_input(stdin))
                logs = (stdout,) if merge_stderr else (stdout, stderr or Log())
                for _ in logs:
                    read_end, write_end = os.pipe()
                    ours.append(read_end)
                    theirs.append(write_end)
                for descriptor in ours:
                    os.set_blocking(descriptor, False)
                start = functools.partial(create, (theirs[0], theirs[1], theirs[-1]))
                pid = self._starter(start, forked_by.pid if forked_by else 0) if self._starter else start()
                child = Child(pid, stdout, logs[-1], mark)
                if stdin is None:
                    child.stdin = ours.pop(0)
                self._supervisor.watch(child, dict(zip(ours, logs, strict=True)))
                ours.clear()
                self._live.append(child)
                self._started.append(child)
                return child
            finally:
                for descriptor in theirs + ours:
                    os.close(descriptor)

    def finish(self, child: Child, timeout_s: float | None = None, *, may_leave_processes: bool = False) -> Child:
        """Wait for a child's exit as `run` does."""
        supervisor = self._supervisor
        try:
            supervisor.await_quick_exit(child)
            child.timed_out = not self.wait(lambda: child.exit_code is not None or _has_overflowed(child), timeout_s)
        except BaseException:
            self.end(child)
            raise
        if child.timed_out or _has_overflowed(child):
            self.end(child)
            return child
        with supervisor.interrupts.shield:
            exited = time.monotonic()
            self._check_for_leaks(child, may_leave_processes=may_leave_processes)
            self.cleanup_s += time.monotonic() - exited
        return child

    def _check_for_leaks(self, child: Child, *, may_leave_processes: bool) -> None:
        """Note what a child that has exited left running, or forget the child if there is nothing."""
        supervisor = self._supervisor
        output_size = child.stdout.size
        members = supervisor.members(child)
        if members and not may_leave_processes:
            settled_by = time.monotonic() + SETTLE_S
            while members and time.monotonic() < settled_by:
                supervisor.wait(lambda: False, time.monotonic() + SETTLE_S / 10, cancellable=False)
                members = supervisor.members(child)
            if members:
                child.output_size = output_size
                child.left_behind = [tree.describe(member) for member in members]
        if not members:
            supervisor.release(child)
            self._live.remove(child)

    def wait(self, done: Callable[[], object], timeout_s: float | None = None) -> bool:
        """Keep every process served until `done()` is true. False if time ran out."""
        # A worker that keeps waiting looks alive to the coordinator, so an endless polling loop must end here.
        overrun_at = self.deadline + OVERRUN_ALLOWANCE_S
        if not self.expired:
            overrun_at += self.cleanup_s
        if time.monotonic() > overrun_at:
            self._supervisor.interrupts.overrun()
        if timeout_s is not None:
            return self._supervisor.wait(done, time.monotonic() + timeout_s)
        in_time = self._supervisor.wait(done, self.deadline)
        self.expired = self.expired or not in_time
        return in_time

    def write(self, child: Child, data: bytes, timeout_s: float | None = None) -> bool:
        """Send to a child's stdin. False if it has closed that, or did not take the data in time."""
        deadline = self.deadline if timeout_s is None else time.monotonic() + timeout_s
        rest = memoryview(data)
        while rest and child.stdin is not None:
            try:
                written = os.write(child.stdin, rest)
                rest = rest[written:]
            except BrokenPipeError:
                return False
            except BlockingIOError:
                if not self._supervisor.wait_for(child.stdin, select.POLLOUT, deadline):
                    return False
        return not rest

    def read_line(self, child: Child, timeout_s: float | None = None) -> bytes | None:
        """The next line from a child started with `stdout=Lines(...)`. None if it exited or time ran out."""
        lines = child.stdout
        assert isinstance(lines, Lines)
        self.wait(lambda: lines.has_line or lines.problem or child.exit_code is not None, timeout_s)
        return lines.pop() if lines.has_line and not lines.problem else None

    def refresh(self) -> None:
        """Take in what has been printed, and who has exited, without waiting."""
        with self._supervisor.interrupts.shield:
            self._supervisor.serve(0)

    def show_life(self) -> None:
        """During a wait of your own that has a limit. A worker that is silent for too long is taken to be stuck."""
        self._supervisor.tick()

    def uninterrupted(self) -> contextlib.AbstractContextManager[None]:
        """For code that cannot take an exception at just any point. Waits still raise, as does `stop_if_cancelled`."""
        return self._supervisor.interrupts.shield

    def stop_if_cancelled(self) -> None:
        self._supervisor.interrupts.check()

    def output_has_ended(self, child: Child) -> bool:
        return not self._supervisor.open_pipes(child)

    def has_survivors(self, child: Child) -> bool:
        """Whether anything of a child's tree still runs."""
        with self._supervisor.interrupts.shield:
            return bool(self._supervisor.members(child))

    def close_stdin(self, child: Child) -> None:
        close_stdin(child)

    def end(self, child: Child, grace_s: float = GRACE_S) -> None:
        """End a child's whole tree: SIGTERM, `grace_s` seconds, SIGKILL."""
        began = time.monotonic()
        self._supervisor.end(child, grace_s)
        self.cleanup_s += time.monotonic() - began
        if child in self._live:
            self._live.remove(child)

    def close(self) -> None:
        while self._live:
            self.end(self._live[-1])

    def leaks(self) -> list[str]:
        return [name for child in self._started for name in child.left_behind]

    def usage(self) -> tuple[float, int]:
        """CPU seconds and peak memory of the processes that have exited."""
        cpu_s, peak = 0.0, 0
        for child in self._started:
            cpu_s += child.cpu_s
            peak = max(peak, child.peak_memory_bytes)
        return cpu_s, peak


def _open_input(path: str) -> int:
    try:
        return os.open(path, os.O_RDONLY)
    except OSError as error:
        raise BrokenTest(f"cannot be read as the program's input: {error.strerror}", path) from None


def cpu_so_far(child: Child) -> float:
    """The CPU seconds of a child that may still be running. Zero where the system will not say."""
    if child.exit_code is not None or sys.platform != "linux":
        return child.cpu_s
    try:
        # What clock_getcpuclockid(3) gives; Python has no binding for it.
        return time.clock_gettime((~child.pid << 3) | 2)
    except OSError:
        return 0.0


def peak_memory_so_far(child: Child) -> int:
    if child.exit_code is not None or sys.platform != "linux":
        return child.peak_memory_bytes
    try:
        with open(f"/proc/{child.pid}/status", "rb", buffering=0) as status:
            _, _, rest = status.read(4096).partition(b"VmHWM:")
        kibibytes = rest.split(maxsplit=1)[0]
        return int(kibibytes) * 1024
    except (OSError, IndexError):
        return 0
