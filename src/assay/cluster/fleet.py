"""The workers that a run has at each moment: they join late, and may be lost at any time."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from assay.cluster import opening
from assay.cluster.link import Roster, Unreachable
from assay.cluster.stations import NotOpened, Opened, Opener, Station, Surveyed
from assay.execute.messages import Halt
from assay.execute.resources import Demand
from assay.files.durations import show_duration
from assay.model.events import Running
from assay.model.problems import AssayError, Problem

# A wait longer than this is also said in words, for logs that have no progress display.
_QUIET_WAIT_S = 10.0
_OPENING_TRIES = 3
_NO_USE = "a worker could not be used"


class Fleet:
    def __init__(
        self,
        opener: Opener,
        cluster: opening.Opened,
        wait_s: float,
        announce: Callable[[Problem | Halt], None],
        on_loss: Callable[[Station], None],
    ) -> None:
        self.open: list[Station] = []
        self._opener = opener
        self._expected = cluster.expected
        self._check = cluster.check
        self._wait_s = wait_s
        self._announce = announce
        self._on_loss = on_loss
        self._listed: frozenset[str] = frozenset()
        self._known: dict[str, Station | None] = {}
        """By address. None until its survey is in."""
        self._lost: list[Station] = []
        self._failures: Counter[str] = Counter()
        self._starved_since: float | None = None
        self._said_so = False

    @property
    def slots(self) -> int:
        return max(sum(station.amount("cpus") for station in self.open), self._expected, len(self._listed), 1)

    @property
    def addresses(self) -> list[str]:
        return [address for address, station in self._known.items() if station]

    def best(self) -> Station | None:
        """The home for shared fixtures: their cases can run only beside it."""
        return max(self.open, key=lambda s: (s.amount("gpus"), s.amount("cpus"), s.survey.sees_our_files), default=None)

    def shares_our_files(self) -> bool:
        """Whether any worker does, or did."""
        return any(station.survey.sees_our_files for station in (*self.open, *self._lost))

    def lost_guards(self, near: Station) -> list[int]:
        return [station.guard_pid for station in self._lost[-16:] if station.survey.machine == near.survey.machine]

    def sender(self, address: str, guard_pid: int) -> Station | None:
        """None for an outpost that was given up. Its first letter may overtake the news that it is open."""
        if any((lost.address, lost.guard_pid) == (address, guard_pid) for lost in self._lost):
            return None
        if (station := self._known.get(address)) and station not in self.open:
            station.guard_pid = guard_pid
            self.open.append(station)
        return station

    def will_never_fit(self, demand: Demand, home: Station | None) -> bool:
        """Every worker there is has been looked at, and neither these nor any that was lost could meet it."""
        seen = [s for s in (*self.open, *self._lost) if not home or s.shares_fixtures_with(home)]
        # Of the workers that we start, one was promised to fit, though perhaps not beside the fixtures.
        all_here = len(self.open) >= max(len(self._known), self._expected, 1)
        return all_here and not any(station.fits(demand) for station in seen)

    def hear(self, event: Any) -> None:
        match event:
            case Roster(addresses):
                self._call_the_roll(addresses)
            case Surveyed(address, survey) if address in self._known:
                try:
                    self._known[address] = self._opener.open(address, survey, filter(None, self._known.values()))
                except AssayError as error:
                    self._announce(Halt(error.problem, _NO_USE))
            case Opened(station) if self._known.get(station.address) is station and station not in self.open:
                self.open.append(station)
            case NotOpened(address, problem, certain):
                self._failures[address] += 1
                if certain or self._failures[address] >= _OPENING_TRIES:
                    self._announce(Halt(problem, _NO_USE))
                else:
                    self._known.pop(address, None)
            case Unreachable(address) if known := self._known.get(address):
                self.lose(known)

    def _call_the_roll(self, addresses: frozenset[str]) -> None:
        self._listed = addresses
        for address in self._known.keys() - addresses:
            if station := self._known.pop(address):
                self.lose(station)
        for station in self.open:
            station.roll_calls += 1
        for address in addresses - self._known.keys():
            self._known[address] = None
            self._opener.survey(address)

    def lose(self, station: Station) -> None:
        """If its Dask worker lives on, the next roll call gives that a new outpost."""
        if station in self.open:
            self.open.remove(station)
            self._lost.append(station)
            self._known.pop(station.address, None)
            self._announce(Problem(f"the worker at {station.address} was lost; its unfinished cases run again"))
            self._on_loss(station)

    def watch(self, *, starved: bool) -> Sequence[Running]:
        """`starved` is whether there is work that no present worker can take."""
        if not starved:
            self._starved_since, self._said_so = None, False
            return ()
        try:
            self._check()
        except AssayError as error:
            self._announce(Halt(error.problem, "no worker came"))
        self._starved_since = self._starved_since or time.monotonic()
        waited_s = time.monotonic() - self._starved_since
        limit = show_duration(self._wait_s)
        # One that is being set up has left the queue.
        if waited_s > self._wait_s and len(self._known) == len(self.open):
            remedy = "look at the cluster's queue; `wait` in [cluster] sets the limit"
            self._announce(Halt(Problem(f"no worker came within {limit}", help=remedy), "no worker came"))
        elif waited_s > min(_QUIET_WAIT_S, self._wait_s / 2) and not (self._said_so or self._known):
            self._said_so = True
            self._announce(Problem(f"waiting for a worker of the cluster, for at most {limit}"))
        return [Running(f"waiting for a worker, for at most {limit}", waited_s)]
