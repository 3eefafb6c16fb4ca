"""The process that listens to the system calls of one worker, and of all that the worker starts.

It is the worker's parent, because under Yama only an ancestor may read a process's memory. It is not a thread of the
worker, because a call that is made while Python's lock is held, as by dlopen, would then wait for ever.

The worker gives its orders as system calls too, so each takes effect in its exact place among the others.
"""

import contextlib
import errno
import mmap
import os
import pickle
import signal
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from assay.model.observations import Input
from assay.observe.calls import CallReader, Interference, signed
from assay.observe.seccomp import Call, Listener
from assay.observe.states import States
from assay.observe.trace import Familiar, Trace
from assay.process.interrupts import OVERRUN_SIGNAL, STOP_SIGNALS
from assay.process.isolated import anonymous_file

# An order is `faccessat` with this as its folder, and its words as the path.
ORDER = -0xA55A
NO_TRACE = 0
# Places in `Link.alarms`.
INTERFERED, INTERRUPTED = 0, 1
# The caller has gone, or has made a call that will fail by itself.
_HARMLESS = (errno.ESRCH, errno.ENOENT, errno.EFAULT)


class Setup(NamedTuple):
    root: str
    own_files: Sequence[str]
    ignored: Sequence[str]
    began: float
    """When the run did."""


class Findings(NamedTuple):
    inputs: list[Input]
    of_worker: list[Input]
    """Those that only the worker's own code used."""
    created: list[str]
    new: dict[str, str]
    listens: list[str]
    connects: dict[str, bool]
    obstacle: str


class Link:
    """What the worker and its observer share."""

    def __init__(self) -> None:
        self.alarms = mmap.mmap(-1, 2)
        self.answered, self.answering = os.pipe()
        # Not a pipe, which would make the observer wait for a worker that may be waiting for it.
        self._box = anonymous_file("assay-observer")

    def put(self, value: object) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        os.pwrite(self._box, len(data).to_bytes(8) + data, 0)

    def get(self) -> Any:
        return pickle.loads(os.pread(self._box, int.from_bytes(os.pread(self._box, 8, 0)), 8))


def stand_in_for(worker: int) -> None:
    """Others take this process for the worker. So signals are passed on, and it ends as the worker does."""

    def end_if_it_has(*_: object) -> None:
        with contextlib.suppress(ChildProcessError):
            pid, status = os.waitpid(worker, os.WNOHANG)
            if pid:
                os._exit(os.waitstatus_to_exitcode(status) & 0xFF)

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, number)

    # A handler may cut into `end_if_it_has` after that has reaped the worker. It then finds no such process.
    for number in (*STOP_SIGNALS, OVERRUN_SIGNAL):
        signal.signal(number, pass_on)
    signal.signal(signal.SIGCHLD, end_if_it_has)
    # A signal that comes just before a wait begins is not noticed until the next one.
    signal.signal(signal.SIGALRM, end_if_it_has)
    signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


class Observer:
    def __init__(self, listener: Listener, link: Link, worker: int) -> None:
        self._listener = listener
        self._reader = CallReader(listener)
        self._link = link
        self._worker = worker
        self._workers_session = os.getsid(worker)
        self._traces: dict[int, Trace] = {}
        self._familiar = Familiar()
        self._current = NO_TRACE
        """What the worker's own calls, and the sessions that it starts, belong to."""
        self._forker = 0
        """A session whose new sessions belong to the current trace too."""
        self._sessions: dict[int, int] = {}
        self._sessions_of: dict[int, list[int]] = {}

    def serve(self) -> NoReturn:
        listener, alarms = self._listener, self._link.alarms
        expected_id = None
        while True:
            call = listener.receive()
            if call is None:
                continue
            # A signal can interrupt a call that waits for us, and its program may not be ready for that.
            if expected_id not in (None, call.id):
                alarms[INTERRUPTED] = True
            expected_id = call.id + 1
            if call.pid == self._worker and call.arguments[0] & 0xFFFFFFFF == ORDER & 0xFFFFFFFF:
                self._obey(call)
                continue
            self._note(call)
            if not listener.answer(call):
                alarms[INTERRUPTED] = True

    def _note(self, call: Call) -> None:
        try:
            session = os.getsid(call.pid)
        except ProcessLookupError:
            return
        by_worker = session == self._workers_session
        number = self._current if by_worker else self._sessions.get(session)
        if call.name == "setsid":
            self._begin_session(call.pid, self._current if session == self._forker else number)
        elif number is None:
            for each in self._traces.values():
                each.give_up("a process ran that could not be traced to its case")
        elif trace := self._traces.get(number):
            trace.pid, trace.by_worker = call.pid, by_worker
            trace.pids.add(call.pid)
            if call.name not in ("kill", "pidfd_open"):
                self._read(call, trace)
            elif not (by_worker or self._is_ours(abs(signed(call.arguments[0])), trace)):
                trace.give_up("it signalled or looked for a process that assay did not start for it")

    def _is_ours(self, pid: int, trace: Trace) -> bool:
        """Of a process, or of a group by its leader. That may have ended."""
        try:
            return os.getsid(pid or trace.pid) in self._sessions
        except ProcessLookupError:
            return pid in trace.pids

    def _begin_session(self, session: int, number: int | None) -> None:
        if number is not None:
            self._sessions[session] = number
            self._sessions_of.setdefault(number, []).append(session)

    def _read(self, call: Call, trace: Trace) -> None:
        obstacle = trace.obstacle
        try:
            self._reader.read(call, trace)
        except Interference as interference:
            self._link.alarms[INTERFERED] = True
            trace.obstacle = str(interference)
        except Exception as error:
            if getattr(error, "errno", None) not in _HARMLESS:
                trace.give_up(f"a call of {call.name} could not be followed: {error}")
        else:
            # The worker looks through /proc for what its cases have left running.
            if call.pid == self._worker and "/proc" in trace.obstacle:
                trace.obstacle = obstacle

    def _obey(self, call: Call) -> None:
        try:
            order, *words = self._listener.read_text(call.pid, call.arguments[1]).split()
        except OSError:
            # It is denied to us here. The order then fails, as any call with such a folder does.
            self._listener.answer(call)
            return
        if not self._listener.answer(call, perform=False):
            return
        numbers = list(map(int, words))
        if order == "setup":
            self._set_up(self._link.get())
            os.write(self._link.answering, b".")
        elif order == "enter":
            self._current, self._forker = numbers
            if self._current != NO_TRACE and self._current not in self._traces:
                self._traces[self._current] = Trace(self._states, self._ignored, self._temporary, self._familiar)
        elif order == "finish":
            self._link.put(self._finish(*numbers))
            os.write(self._link.answering, b".")

    def _set_up(self, setup: Setup) -> None:
        self._states = States(setup.root, setup.own_files)
        self._began_ns = int(setup.began * 1e9)
        self._ignored = [os.path.realpath(folder) + "/" for folder in setup.ignored]
        self._temporary = ["/tmp/", "/var/tmp/", "/dev/shm/"]
        with contextlib.suppress(OSError):
            self._temporary.append(os.path.realpath(tempfile.gettempdir()) + "/")

    def _finish(self, number: int) -> Findings:
        trace = self._traces.pop(number, None) or Trace(self._states, (), (), self._familiar)
        for session in self._sessions_of.pop(number, ()):
            if self._sessions.get(session) == number:
                del self._sessions[session]
        if self._current == number:
            self._current = NO_TRACE
        inputs: list[Input] = []
        of_worker: list[Input] = []
        for some, by_worker in trace.inputs():
            (of_worker if by_worker else inputs).extend(some)
        created = [self._states.relative(path) for path in trace.created]
        new = trace.new_since(self._began_ns)
        return Findings(inputs, of_worker, created, new, list(trace.listens), trace.connects, trace.obstacle)
