"""A worker's side of being observed: saying whose turn it is, and sending on what was seen."""

import contextlib
import functools
import itertools
import math
import os
import re
import select
import signal
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from assay.model.observations import Input, Observation
from assay.model.request import Request
from assay.observe import seccomp
from assay.observe.observer import (
    INTERFERED,
    INTERRUPTED,
    NO_TRACE,
    ORDER,
    Findings,
    Link,
    Observer,
    Setup,
    stand_in_for,
)
from assay.process.supervisor import Supervisor

T = TypeVar("T")
# An order that a signal interrupts is given again.
_ATTEMPTS = 20
_NAMES_AN_INTERRUPTION = re.compile(r"interrupted (?:system|function) call|\bEINTR\b", re.IGNORECASE)


def fork_observer() -> "Observed":
    """Split this process in two. The parent becomes the observer, and only the child returns, as the worker."""
    if obstacle := seccomp.why_unavailable():
        return Observed(None, None, obstacle)
    link = Link()
    observers_end, workers_end = socket.socketpair()
    parent = os.getpid()
    if worker := os.fork():
        workers_end.close()
        stand_in_for(worker)
        for descriptor in socket.recv_fds(observers_end, 1, 1)[1]:
            Observer(seccomp.Listener(descriptor), link, worker).serve()
        while True:
            signal.pause()
    observers_end.close()
    seccomp.die_with_parent(signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    # A filter binds only the thread that sets it, so this one can still start programs as they would be without.
    plain = ThreadPoolExecutor(1)
    plain.submit(signal.pthread_sigmask, signal.SIG_BLOCK, signal.valid_signals()).result()
    with workers_end:
        try:
            listener = seccomp.install_filter()
        except OSError as error:
            return Observed(None, plain, f"a seccomp filter cannot be set here ({error.strerror})")
        plain.submit(socket.send_fds, workers_end, [b"."], [listener]).result()
    os.close(listener)
    return Observed(link, plain, "")


class Observed:
    """Each case, stateful group and fixture has a trace, which is known by its number until it is finished."""

    def __init__(self, link: Link | None, plain: ThreadPoolExecutor | None, obstacle: str) -> None:
        self.is_aside = False
        """Programs are started without the filter, since it was in their way."""
        self._link = link
        self._plain = plain
        self._obstacle = obstacle
        self._token = os.urandom(4).hex()
        self._numbers = itertools.count(NO_TRACE + 1)
        self._current = NO_TRACE
        self._unseen: dict[int, str] = {}
        self._kept = defaultdict[str, set[Input]](set)
        self._why_aside = "it was run again without being observed"

    def set_up(
        self,
        request: Request,
        run_directory: str,
        supervisor: Supervisor,
        send: Callable[[Observation], None],
        *,
        began: float,
        has_shared_data: bool,
    ) -> None:
        self.has_plugins = bool(request.plugin_files)
        self._is_told_more = self.has_plugins and has_shared_data
        self._request = request
        self._supervisor = supervisor
        self._send = send
        if self._link:
            # What dependencies left in earlier runs' directories counts by their own inputs.
            runs = os.path.dirname(run_directory)
            ignored = runs if os.path.basename(runs) == "runs" else run_directory
            self._link.put(Setup(request.root, request.own_files, [ignored], began))
            self._ask("setup")

    def _order(self, words: str) -> bool:
        if self._link and not any(os.access(words, os.F_OK, dir_fd=ORDER) for _ in range(_ATTEMPTS)):
            self._link, self._obstacle = None, "the memory of a process cannot be read here"
        return self._link is not None

    def _ask(self, words: str) -> bool:
        """Give an order, and wait until it has been carried out."""
        with self._supervisor.interrupts.shield:
            if not (self._order(words) and self._link):
                return False
            self._supervisor.wait_for(self._link.answered, select.POLLIN, math.inf, cancellable=False)
            os.read(self._link.answered, 1)
        return True

    def new_trace(self) -> int:
        return next(self._numbers)

    def id_of(self, name: int | str) -> str:
        """Of a trace's observation, or of that of the worker's own code for one format and target."""
        return f"{self._token}.{name}"

    @contextlib.contextmanager
    def within(self, trace: int, forker: int = 0) -> Iterator[None]:
        """What the worker does and starts meanwhile belongs to this trace."""
        outer, self._current = self._current, trace
        try:
            self._order(f"enter {trace} {forker}")
            yield
        finally:
            self._current = outer
            self._order(f"enter {outer} 0")

    def starter(self, trace: int) -> Callable[[Callable[[], int], int], int]:
        return functools.partial(self._start, trace)

    def _start(self, trace: int, create: Callable[[], int], forker: int) -> int:
        if self._plain and (self.is_aside or not self._link):
            self._unseen.setdefault(trace, self._why_aside)
            return self._plain.submit(_with_signals, signal.pthread_sigmask(signal.SIG_BLOCK, ()), create).result()
        if trace == self._current and not forker:
            return create()
        with self.within(trace, forker):
            return create()

    def was_in_the_way(self, complaint: str) -> bool:
        """Whether the filter changed how things went since this was last asked. `complaint` is what a failure said."""
        if not self._link:
            return False
        alarms = self._link.alarms
        # Most interruptions are harmless, and a retry after each would hide a program's own intermittent failures.
        is_to_blame = alarms[INTERRUPTED] and _NAMES_AN_INTERRUPTION.search(complaint)
        answer = bool(alarms[INTERFERED] or is_to_blame)
        alarms[:] = bytes(len(alarms))
        return answer and not self.is_aside

    def finish(self, trace: int, name: str, kept_as: str, own_paths: Sequence[str] | None, obstacle: str) -> None:
        """Send what a trace holds, as the observation `name`.

        The worker's own code may keep what it reads, so that also counts, as `kept_as`, for later cases. Only what it
        reads at `own_paths` does not, and None stands for all.
        """
        if self._ask(f"finish {trace}") and self._link:
            found: Findings = self._link.get()
        else:
            found = Findings([], [], [], {}, [], {}, self._obstacle)
        unseen = self._unseen.pop(trace, "")
        own = ("",) if own_paths is None else tuple(f"{path}/" for path in own_paths)
        inputs = found.inputs
        kept: list[Input] = []
        for input in found.of_worker:
            (inputs if f"{input[1]}/".startswith(own) else kept).append(input)
        self._send_kept(kept_as, kept, [place for place, by_worker in found.connects.items() if by_worker])
        obstacle = found.obstacle or unseen or obstacle
        if self._is_told_more:
            obstacle = obstacle or "a plugin shares data with it, which may come from anywhere"
        connects = list(found.connects)
        self._send_hidden(
            Observation(name, inputs, found.created, found.listens, connects, obstacle=obstacle, new=found.new)
        )

    def _send_kept(self, name: str, inputs: Sequence[Input], connects: Sequence[str]) -> None:
        is_first = name not in self._kept
        new = [input for input in inputs if input not in self._kept[name]]
        self._kept[name].update(new)
        if is_first or new or connects:
            self._send_hidden(Observation(name, new, connects=connects, is_of_a_worker=True))

    def _send_hidden(self, observation: Observation) -> None:
        secrets = self._request.secrets
        if secrets:
            observation = observation._replace(obstacle=secrets.hide(observation.obstacle))
            places = "\n".join([*(path for _, path, _ in observation.inputs), *observation.connects])
            if secrets.found_in(places):
                observation = Observation(observation.id, obstacle="it used a path that holds a secret")
        self._send(observation)


def _with_signals(blocked: set[int | signal.Signals], function: Callable[[], T]) -> T:
    """A program inherits the mask of the thread that starts it."""
    all_blocked = signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    try:
        return function()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, all_blocked)
