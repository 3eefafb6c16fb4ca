"""Submissions of tasks. Each has a ticket of its own, so what is heard of an earlier one is known to be stale."""

import itertools
import pickle
import time
from collections.abc import Sequence

from assay.cluster.link import Link
from assay.cluster.stations import Station, dask_resources
from assay.cluster.trips import Trip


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
