"""Finding tasks that wait at one worker while another has room for them.

Dask steals only from a worker that has more tasks than threads, so it leaves one that waits for a gpu, or for
several cpus, where it first put it.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from assay.cluster.stations import Station, amounts
from assay.cluster.trips import Trip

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
