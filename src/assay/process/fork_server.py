"""The process that forks workers, and cleans up after any that dies.

It is forked before planning, so workers stay small whenever they are started: a child's reported peak memory
is never below its parent's. It adopts what a killed worker leaves, so the caller's own process need not adopt
orphans nor tell them from its other children. And it outlives a killed coordinator to end the workers.
"""

import contextlib
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Collection, Iterable
from typing import Any, NoReturn

from assay.model.problems import AssayError
from assay.process import tree
from assay.process.channel import Channel, hang_up
from assay.process.interrupts import STOP_SIGNALS
from assay.process.limits import more_open_files

# A worker's main function: given its channel, and the object that the fork server was created with.
WorkerMain = Callable[[Channel, Any], None]

# How long workers may take over teardown once the coordinator has gone.
TEARDOWN_LIMIT_S = 60.0

# The exit code of a worker that has left no process. Not 0, which any plugin's `os._exit` might give.
_CLEAN_EXIT = 113
_PID_BYTES = 8
_MAX_REQUEST_BYTES = 4096


class ForkServer:
    """The coordinator's handle on the fork server process."""

    def __init__(self, inherited: object) -> None:
        self._inherited = inherited
        self._pid: int | None = None
        self._awaits_receipt = False
        self._held = contextlib.ExitStack()

    def __enter__(self) -> "ForkServer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self) -> None:
        if self._pid is not None:
            return
        self._connection, theirs = socket.socketpair()
        self._awaits_receipt = False
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        # Until the child has handlers of its own, it must not run ours.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._pid = os.fork()
            if self._pid == 0:
                self._connection.close()
                exit_after(lambda: _ForkServerProcess(theirs, self._inherited).serve())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        # After the fork, so that workers and their tests keep the user's limit.
        self._held.enter_context(more_open_files())

    def spawn(self, main: WorkerMain) -> tuple[int, Channel]:
        """Fork a worker that runs `main`, a module-level function. Gives its pid and its channel."""
        self.start()
        stream, their_stream = socket.socketpair()
        bell, their_bell = socket.socketpair()
        ours = Channel(stream, bell)
        try:
            with their_stream, their_bell:
                self._await_receipt()
                socket.send_fds(self._connection, [pickle.dumps(main)], [their_stream.fileno(), their_bell.fileno()])
                # macOS may drop a socket that is closed here while it is still on its way.
                pid = int.from_bytes(self._connection.recv(_PID_BYTES))
        except OSError:
            pid = 0
        if not pid:
            ours.close()
            raise AssayError("cannot start a worker process", help="check memory and the process limit")
        return pid, ours

    def preload(self, modules: Iterable[str]) -> None:
        """Have a fork server that is running import these meanwhile, so that no worker need."""
        names = sorted(modules)
        if self._pid is None or not names:
            return
        with contextlib.suppress(OSError):
            self._await_receipt()
            self._connection.sendall(pickle.dumps(names))
            self._awaits_receipt = True

    def _await_receipt(self) -> None:
        """Wait until the last request has been read, or the next one would run into it."""
        if self._awaits_receipt:
            self._awaits_receipt = False
            self._connection.recv(_PID_BYTES)

    def close(self) -> None:
        """Return once every worker, and everything that any of them started, is gone."""
        if self._pid is not None:
            hang_up(self._connection)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._pid, 0)
            self._pid = None
            self._held.close()


def exit_after(function: Callable[[], None], code_if_done: int = 0) -> NoReturn:
    """The whole life of a forked process, which must never return into its parent's code."""
    code = 1
    try:
        function()
        code = code_if_done
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(BaseException):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


def _import(modules: Iterable[str]) -> None:
    for name in modules:
        # The worker that needs it will meet the same error, and report it.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    gc.freeze()


class _ForkServerProcess:
    """The fork server process itself."""

    def __init__(self, connection: socket.socket, inherited: object) -> None:
        self._connection = connection
        self._inherited = inherited
        self._workers: set[int] = set()
        # Out of the terminal's reach: the coordinator decides what Ctrl-C means.
        os.setsid()
        self._adopts_orphans = tree.adopt_orphans()
        # Collecting what we inherited would copy its pages, and could close the caller's files.
        gc.freeze()
        gc.enable()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._wakeup, self._wakeup_writer = os.pipe()
        os.set_blocking(self._wakeup_writer, False)
        signal.set_wakeup_fd(self._wakeup_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        # Workers inherit this, so a signal that comes before they have their handlers waits for them.
        signal.pthread_sigmask(signal.SIG_SETMASK, STOP_SIGNALS)

    def serve(self) -> None:
        poll = select.poll()
        poll.register(self._wakeup, select.POLLIN)
        poll.register(self._connection, select.POLLIN)
        while self._step(poll, None):
            pass
        poll.unregister(self._connection)
        for pid in self._workers:
            os.kill(pid, signal.SIGTERM)
        give_up = time.monotonic() + TEARDOWN_LIMIT_S
        while self._workers and time.monotonic() < give_up:
            self._step(poll, 1000)
        self._kill_leftovers(self._workers, sparing=())

    def _step(self, poll: "select.poll", timeout_ms: int | None) -> bool:
        """Handle what is ready. False once the coordinator has gone."""
        for descriptor, _ in poll.poll(timeout_ms):
            if descriptor == self._wakeup:
                os.read(descriptor, 512)
                self._reap_workers()
                continue
            try:
                request, descriptors, _, _ = socket.recv_fds(self._connection, _MAX_REQUEST_BYTES, maxfds=2)
                if not request:
                    return False
                self._answer(pickle.loads(request), descriptors)
            except ConnectionError:
                return False
        return True

    def _answer(self, request: list[str] | WorkerMain, descriptors: list[int]) -> None:
        """Import the modules that are named, or fork a worker."""
        if isinstance(request, list):
            self._connection.sendall(bytes(_PID_BYTES))
            _import(request)
        else:
            pid = self._fork(request, descriptors)
            self._connection.sendall(pid.to_bytes(_PID_BYTES))

    def _reap_workers(self) -> None:
        ended_badly = []
        for pid in list(self._workers):
            reaped, status = os.waitpid(pid, os.WNOHANG)
            if reaped:
                self._workers.remove(pid)
                if os.waitstatus_to_exitcode(status) != _CLEAN_EXIT:
                    ended_badly.append(pid)
        if ended_badly:
            self._kill_leftovers(ended_badly, sparing=self._workers)

    def _kill_leftovers(self, workers: Iterable[int], sparing: Collection[int]) -> None:
        tree.kill_descendants(sparing)
        if not self._adopts_orphans:
            for pid in workers:
                tree.kill_left_by(pid)

    def _fork(self, main: WorkerMain, descriptors: list[int]) -> int:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        try:
            pid = os.fork()
        except OSError:
            pid = 0
        else:
            if pid == 0:
                exit_after(lambda: self._become_worker(main, descriptors), _CLEAN_EXIT)
            self._workers.add(pid)
        for descriptor in descriptors:
            os.close(descriptor)
        return pid

    def _become_worker(self, main: WorkerMain, descriptors: list[int]) -> None:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        self._connection.close()
        os.close(self._wakeup)
        os.close(self._wakeup_writer)
        # Deeply nested test data is compared recursively.
        sys.setrecursionlimit(5000)
        stream, bell = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        main(Channel(stream, bell), self._inherited)
        tree.kill_descendants()
