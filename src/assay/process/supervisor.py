"""The one place where test processes are started, watched and ended.

A worker has one supervisor. Whenever anything in the worker waits, it waits here, so every pipe is drained
and no process blocks on its output. Cases and fixtures reach it through `Processes`.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import resource
import select
import signal
import sys
import termios
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from assay.process import tree
from assay.process.capture import Log
from assay.process.interrupts import Interrupts

if TYPE_CHECKING:
    import psutil

GRACE_S = 2.0
TICK_S = 0.05
_QUICK_EXIT_MS = 10
# Where an exit cannot be waited for on a descriptor, it is asked after this often.
_EXIT_POLL_S = 0.002
_YOUNG_S = 1.0
_READ_BYTES = 1 << 16

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Child:
    """A process that we started, standing for the whole tree that grows from it."""

    def __init__(self, pid: int, stdout: Log, stderr: Log, mark: str | None) -> None:
        self.pid = pid
        self.stdout = stdout
        self.stderr = stderr
        self.mark = mark
        self.started = time.monotonic()
        self.stdin: int | None = None
        self.exit_code: int | None = None
        """Negative for a signal. None while it runs."""
        self.timed_out = False
        self.cpu_s = 0.0
        self.peak_memory_bytes = 0
        self.output_size: int | None = None
        """Where its own output ends, if processes that it left behind went on printing."""
        self.left_behind: list[str] = []
        self.descriptors: list[int] = []
        self.orphans: set[int] = set()
        self.last_seen: list[psutil.Process] = []
        """Its tree at the last look, where orphans are not adopted."""

    def count(self, usage: resource.struct_rusage) -> None:
        self.cpu_s += usage.ru_utime + usage.ru_stime
        self.peak_memory_bytes = max(self.peak_memory_bytes, usage.ru_maxrss * RSS_UNIT)


class Supervisor:
    """Drains the pipes of a worker's children, notes their exits, and finds and ends their trees."""

    def __init__(self, interrupts: Interrupts, on_tick: Callable[[], None] = lambda: None) -> None:
        self.interrupts = interrupts
        self._on_tick = on_tick
        self._children: list[Child] = []
        self._pipes: dict[int, Log] = {}
        self._exits: dict[int, Child] = {}
        self._polled: list[Child] = []
        self._poll = select.poll()
        self._poll.register(interrupts.wakeup, select.POLLIN)
        self.adopts_orphans = tree.adopt_orphans()

    def watch(self, child: Child, pipes: dict[int, Log]) -> None:
        self._children.append(child)
        self._pipes.update(pipes)
        child.descriptors.extend(pipes)
        try:
            exit_descriptor = os.pidfd_open(child.pid)
        except (AttributeError, OSError):
            self._polled.append(child)
        else:
            self._exits[exit_descriptor] = child
            self._poll.register(exit_descriptor, select.POLLIN)
        for descriptor in pipes:
            self._poll.register(descriptor, select.POLLIN)

    def wait(self, done: Callable[[], object], deadline: float, *, cancellable: bool = True) -> bool:
        """Serve every process until `done()`. False if the deadline, on the monotonic clock, came first."""
        with self.interrupts.shield:
            next_tick = time.monotonic() + TICK_S
            while not done():
                if cancellable:
                    self.interrupts.check()
                now = time.monotonic()
                if now >= deadline:
                    # We may have been the slow one: what is ready by now counts.
                    self.serve(0)
                    return bool(done())
                if now >= next_tick:
                    next_tick = now + TICK_S
                    self._reap_orphans()
                    self._on_tick()
                self.serve(min(deadline, next_tick) - now)
            return True

    def tick(self) -> None:
        with self.interrupts.shield:
            self._on_tick()

    def _reap_orphans(self) -> None:
        # Until it is reaped, a fixture's server looks alive to the test that stopped it and waits for it to go.
        orphans = {pid for child in self._children for pid in child.orphans}
        for pid in orphans.difference(child.pid for child in self._children):
            tree.reap(pid)

    def await_quick_exit(self, child: Child) -> None:
        """Sleep for a moment on the exit alone. A short case then costs one wake-up, not one for each pipe."""
        for descriptor, other in self._exits.items():
            if other is child:
                probe = select.poll()
                probe.register(descriptor, select.POLLIN)
                probe.poll(_QUICK_EXIT_MS)

    def wait_for(
        self, descriptor: int, event: int, deadline: float, *, cancellable: bool = True, also: Sequence[int] = ()
    ) -> bool:
        """Serve every process until `descriptor`, or one of `also`, is ready for `event` (POLLIN or POLLOUT)."""
        probe = select.poll()
        for each in (descriptor, *also):
            probe.register(each, event)
            self._poll.register(each, event)
        try:
            return self.wait(lambda: probe.poll(0), deadline, cancellable=cancellable)
        finally:
            for each in (descriptor, *also):
                self._poll.unregister(each)

    def serve(self, seconds: float) -> None:
        """Read what has been printed and note who has exited, waiting at most `seconds` for either."""
        exited = []
        if self._polled:
            seconds = min(seconds, _EXIT_POLL_S)
        for descriptor, events in self._poll.poll(seconds * 1000):
            if descriptor in self._pipes:
                # Once its writers have gone, it is read to its end.
                while self._read(descriptor) and events & select.POLLHUP:
                    pass
            elif descriptor in self._exits:
                exited.append(self._exits.pop(descriptor))
                self._poll.unregister(descriptor)
                os.close(descriptor)
            elif descriptor == self.interrupts.wakeup:
                os.read(descriptor, 512)
        for child in exited:
            self._collect(child)
        if self._polled:
            self._polled = [child for child in self._polled if not self._collect(child)]

    def _read(self, descriptor: int) -> int:
        try:
            chunk = os.read(descriptor, _READ_BYTES)
        except BlockingIOError:
            return 0
        if chunk:
            self._pipes[descriptor].write(chunk)
        else:
            self._close(descriptor)
        return len(chunk)

    def _drain(self, child: Child) -> None:
        """Read what its pipes hold now, however many reads that takes. A background writer cannot keep us here."""
        for descriptor in self.open_pipes(child):
            left = _bytes_waiting(descriptor)
            while left >= 0:
                size = self._read(descriptor)
                if not size:
                    break
                left -= size

    def _close(self, descriptor: int) -> None:
        del self._pipes[descriptor]
        self._poll.unregister(descriptor)
        os.close(descriptor)

    def open_pipes(self, child: Child) -> list[int]:
        if not self._pipes:
            return []
        # A closed descriptor's number may since have gone to another child.
        logs = (child.stdout, child.stderr)
        return [number for number in child.descriptors if self._pipes.get(number) in logs]

    def _collect(self, child: Child) -> bool:
        pid, status, usage = os.wait4(child.pid, os.WNOHANG)
        if not pid:
            return False
        child.exit_code = os.waitstatus_to_exitcode(status)
        child.count(usage)
        self._drain(child)
        return True

    def members(self, child: Child) -> list[psutil.Process]:
        """The live processes of a child's tree. An orphan that nobody else can claim becomes its own."""
        if not self.adopts_orphans:
            return _search_for(child)
        if self._is_plainly_gone(child):
            return []
        for looks_left in range(10, -1, -1):
            if not tree.has_children():
                break
            running = {other.pid: other for other in self._children if other.exit_code is None}
            if child.exit_code is not None and tree.has_no_child_but(running):
                break
            families = tree.families()
            any_reaped = _reap_for(child, [pid for pid in families if pid not in running])
            # An orphan that has exited hands its own children to us, so the picture is out of date.
            if any_reaped and looks_left:
                continue
            found = []
            for pid, family in families.items():
                owner = running.get(pid) or self._owner_of(family[0]) or child
                if pid != owner.pid:
                    owner.orphans.add(pid)
                if owner is child:
                    found.extend(family)
            return found
        return []

    def _is_plainly_gone(self, child: Child) -> bool:
        """Whether it can be shown, without a scan of the process table, that nothing of its tree is left."""
        if child.exit_code is None:
            return False
        # With no other process of ours alive, one system call settles it.
        if len(self._children) == 1 and not tree.has_children():
            return True
        # Process ids are used again in time, so only a young child's tree is sure to have higher ones than its own.
        is_young = time.monotonic() - child.started < _YOUNG_S
        return is_young and not child.orphans and tree.has_no_child_since(child.pid)

    def _owner_of(self, orphan: psutil.Process) -> Child | None:
        session = tree.session_of(orphan.pid)
        for child in self._children:
            if orphan.pid in child.orphans or session == child.pid or session in child.orphans:
                return child
        mark = tree.variable_of(orphan, tree.OWNER_VARIABLE)
        return next((child for child in self._children if mark and child.mark == mark), None)

    def end(self, child: Child, grace_s: float = GRACE_S) -> None:
        """End a child's whole tree: SIGTERM, time to comply, SIGKILL. Then forget it."""
        if child not in self._children:
            return
        with self.interrupts.shield:
            self._signal_until_gone(child, signal.SIGTERM, grace_s)
            self._signal_until_gone(child, signal.SIGKILL, 5.0)
            self.release(child)

    def _signal_until_gone(self, child: Child, number: signal.Signals, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        pause = 0.002
        signalled = False
        while True:
            members = self.members(child)
            if not members and child.exit_code is not None:
                return
            # SIGTERM goes out once: what a process starts in order to clean up is left to do its work.
            if not signalled or number == signal.SIGKILL:
                tree.signal_group(child.pid, number)
                tree.send([member for member in members if not _in_group(member.pid, child.pid)], number)
                tree.signal_group(child.pid, signal.SIGCONT)
                signalled = True
            if time.monotonic() >= deadline:
                return
            self.wait(lambda: False, min(deadline, time.monotonic() + pause), cancellable=False)
            self._on_tick()
            pause = min(pause * 2, TICK_S)

    def release(self, child: Child) -> None:
        """Forget a child whose tree is gone."""
        self._drain(child)
        for descriptor in self.open_pipes(child):
            self._close(descriptor)
        close_stdin(child)
        self._children.remove(child)


def _reap_for(child: Child, pids: Sequence[int]) -> bool:
    """Collect those that have exited, and count what they used as the child's. True if there was one."""
    any_reaped = False
    for pid in pids:
        if usage := tree.reap(pid):
            child.count(usage)
            any_reaped = True
    return any_reaped


def _search_for(child: Child) -> list[psutil.Process]:
    # A child that has been reaped gives up its id once its session is empty, and a stranger may then take it.
    is_taken = child.exit_code is not None and tree.session_of(child.pid) is not None
    session = None if is_taken else child.pid
    child.last_seen = tree.find(session, child.mark, time.monotonic() - child.started, child.last_seen)
    return child.last_seen


def close_stdin(child: Child) -> None:
    if child.stdin is not None:
        os.close(child.stdin)
        child.stdin = None


def _bytes_waiting(descriptor: int) -> int:
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


def _in_group(pid: int, group: int) -> bool:
    with contextlib.suppress(OSError):
        return os.getpgid(pid) == group
    return False
