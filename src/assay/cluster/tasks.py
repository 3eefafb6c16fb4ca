"""One task's progress, however often Dask runs it: what has been answered, and which case is under suspicion."""

from __future__ import annotations

import itertools
import pickle
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from assay.cluster.link import Link
from assay.cluster.workers import Station, amounts, dask_resources
from assay.execute.backend import Handle
from assay.execute.messages import Batch, Host, Task
from assay.execute.resources import Demand
from assay.execute.scheduler import SharedFixture
from assay.model.specs import FixtureSpec, Scope

# After one loss a batch runs in step, after two with its worker to itself, and the third is put down to the case.
MAX_LOSSES = 3


class Trip:
    def __init__(self, handle: Handle, task: Task, demand: Demand | None) -> None:
        self.handle = handle
        self.task = task
        self.demand = demand
        self.ticket: str | None = None
        """None while it is not with Dask."""
        self.future: Any = None
        self.station: Station | None = None
        """Where it is running."""
        self.submitted = 0.0
        self.moved_to: Station | None = None
        """The one worker that Dask may give it to, after it waited at another."""
        self.void = False
        """Its shared fixtures have gone, so it is being stopped, to be run again."""
        self.answered = 0
        self.end = len(task.specs) if isinstance(task, Batch) else 0
        self.losses = 0
        """Of workers, since a case was last answered."""
        self._culprit_unknown = False
        """The one loss came before it ran in step, so any case that is still to come may have caused it."""
        self.again = False
        self.began = False
        self._position = 0

    def key_of(self, fixture: FixtureSpec) -> SharedFixture:
        return fixture, self.task.target if fixture.scope is Scope.TARGET else None

    @property
    def hosted(self) -> SharedFixture:
        assert isinstance(self.task, Host)
        return self.key_of(self.task.fixture)

    def start(self, station: Station) -> int:
        """Gives the first case to run. A group's last is replayed if need be, for the sake of its teardown."""
        self.station = station
        # A batch that is not in step may lose its worker before it has been heard to begin.
        self.began = not self.losses
        group = self.task.specs[0].group if isinstance(self.task, Batch) else None
        self._position = 0 if group and group.stateful else max(min(self.answered, self.end - 1), 0)
        return self._position

    def interrupt(self, *, lost: bool) -> None:
        if lost and self.began:
            self._culprit_unknown = not self.losses
            self.losses += 1
        self.station, self.again, self.void, self.handle.queued = None, True, False, True

    def is_news(self) -> bool:
        """Count a result. False for a case that was answered before, and has only been replayed."""
        self._position += 1
        if self._position <= self.answered:
            return False
        self.answered, self.losses = self._position, int(self._culprit_unknown)
        return True

    def give_back(self, size: int) -> int:
        size = min(size, self.end - self.answered)
        self.end -= size
        return size

    @property
    def has_nothing_left(self) -> bool:
        return isinstance(self.task, Batch) and self.answered == self.end and self.task.specs[0].group is None


class Tickets:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._valid: dict[str, Trip] = {}
        self._numbers = itertools.count(1)

    def holder(self, ticket: str) -> Trip | None:
        return self._valid.get(ticket)

    def issue(self, trip: Trip) -> str:
        trip.ticket = str(next(self._numbers))
        self._valid[trip.ticket] = trip
        return trip.ticket

    def hand_to_dask(self, trip: Trip, among: Sequence[Station] | None) -> None:
        resources = dask_resources(self._link.run, trip.demand)
        addresses = [station.address for station in among] if among else None
        trip.future = self._link.submit(self.issue(trip), pickle.dumps(trip.task), resources, addresses)
        trip.submitted = time.monotonic()

    def withdraw(self, trip: Trip) -> None:
        """Dask forgets the task; and should it start it all the same, its ticket is refused."""
        self._valid.pop(trip.ticket or "", None)
        if trip.future is not None:
            trip.future.release()
        trip.ticket = trip.future = trip.moved_to = None

    def withdraw_all(self) -> None:
        for trip in list(self._valid.values()):
            self.withdraw(trip)


# Finding tasks that wait at one worker while another has room for them.
#
# Dask steals only from a worker that has more tasks than threads, so it leaves one that waits for a gpu, or for
# several cpus, where it first put it.
PATIENCE_S = 0.5


def misplaced(
    trips: Collection[Trip], stations: Sequence[Station], may_use: Callable[[Trip, Station], bool]
) -> Iterator[tuple[Trip, Station]]:
    """Each with a worker where it could start now."""
    since = time.monotonic() - PATIENCE_S
    waiting = [trip for trip in trips if trip.ticket and not trip.station and trip.submitted < since]
    if not waiting:
        return
    room = {station: Counter({kind: station.amount(kind) for kind in station.node.resources}) for station in stations}
    for trip in trips:
        if (place := trip.station or (trip.moved_to if trip.submitted >= since else None)) and place in room:
            room[place].subtract(amounts(trip.demand))
    spare = [station for station in stations if room[station]["cpus"] > 0]
    for trip in waiting:
        needed = amounts(trip.demand)
        if station := next((s for s in spare if needed <= room[s] and may_use(trip, s)), None):
            room[station].subtract(needed)
            # If it waits there already, another run has that worker, and it must keep its place in the queue.
            if station is not trip.moved_to:
                yield trip, station
