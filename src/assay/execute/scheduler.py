"""Which cases may start now. No processes and no clocks: only the graph, the pool and an order."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Hashable, Iterable, Sequence

from assay.execute.resources import Allocation, Demand, Pool
from assay.model.results import Key
from assay.model.specs import TARGET_SERVICE, FixtureSpec, Job, Scope, TestSpec
from assay.plan.select import group_key

# Below this a case counts as short. Short cases keep their order, and go out several at a time.
SHORT_MS = 20.0
_SHARED = (Scope.RUN, Scope.TARGET)

# A run- or target-scoped fixture, and the target that this instance serves.
SharedFixture = tuple[FixtureSpec, str | None]


def shared_fixtures(spec: TestSpec, target: str | None, served: Container[str]) -> list[SharedFixture]:
    shared: list[SharedFixture] = [(TARGET_SERVICE, target)] if target in served else []
    for fixture in spec.fixtures:
        if fixture.scope in _SHARED:
            shared.append((fixture, target if fixture.scope is Scope.TARGET else None))
    return shared


class Unit:
    """What is scheduled as a whole: one case, a group, or the set-up of a shared fixture."""

    __slots__ = ("alone", "attempt", "cost_ms", "dependents", "fixture", "order", "specs", "target", "waiting")

    def __init__(self, order: int, target: str | None, fixture: FixtureSpec | None = None) -> None:
        self.order = order
        self.target = target
        self.fixture = fixture
        self.specs: list[TestSpec] = []
        """For a fixture, the first case that needs it."""
        self.attempt = 1
        self.alone = False
        self.cost_ms = 0.0
        self.waiting = 0
        self.dependents: Sequence[Unit] = ()

    def follow(self, other: Unit) -> None:
        if not isinstance(other.dependents, list):
            other.dependents = []
        other.dependents.append(self)
        self.waiting += 1

    def defer(self, size: int) -> None:
        """Move the last `size` cases into a unit that follows this one, and that its dependents wait for."""
        rest = Unit(self.order, self.target)
        rest.attempt, rest.cost_ms, rest.alone = self.attempt, self.cost_ms, self.alone
        self.specs, rest.specs = self.specs[:-size], self.specs[-size:]
        self.dependents, rest.dependents = (), self.dependents
        rest.follow(self)

    @property
    def demand(self) -> Demand:
        first = self.specs[0]
        if len(self.specs) == 1:
            return Demand(first.needs, first.locks, first.exclusive or self.alone)
        needs, *later_needs = dict.fromkeys(spec.needs for spec in self.specs)
        return Demand(
            needs,
            tuple(sorted({lock for spec in self.specs for lock in spec.locks})),
            self.alone or any(spec.exclusive for spec in self.specs),
            tuple(later_needs),
        )

    @property
    def may_share_a_batch(self) -> bool:
        return self.cost_ms == 0 and self.attempt == 1 and self.specs[0].group is None


def build_units(
    jobs: Iterable[Job], duration_ms: Callable[[Key], float], served: Container[str] = (), short_ms: float = SHORT_MS
) -> list[Unit]:
    """Units with their edges. A dependency that is not among the jobs has its result already."""
    units: list[Unit] = []
    groups: dict[Hashable, Unit] = {}
    by_key: dict[Key, Unit] = {}
    for spec, target in jobs:
        group = spec.group and (group_key(spec), target)
        if (unit := groups.get(group)) is None:
            units.append(unit := Unit(len(units), target))
            if group:
                groups[group] = unit
        unit.specs.append(spec)
        unit.cost_ms += duration_ms((spec.id, target))
        by_key[spec.id, target] = unit
    fixtures: dict[SharedFixture, Unit] = {}
    for unit in units:
        if unit.cost_ms < short_ms:
            unit.cost_ms = 0.0
        for spec in unit.specs:
            for link in spec.dependencies:
                if upstream := by_key.get((link.id, unit.target)):
                    unit.follow(upstream)
            earlier = None
            for shared in shared_fixtures(spec, unit.target, served) if spec.fixtures or served else ():
                if shared not in fixtures:
                    fixtures[shared] = host = Unit(-1, shared[1], shared[0])
                    host.specs.append(spec)
                    if earlier and earlier.target in (None, host.target):
                        host.follow(earlier)
                earlier = fixtures[shared]
                unit.follow(earlier)
    return [*fixtures.values(), *units]


_Kind = tuple[Demand, str | None]
_Entry = tuple[bool, float, int, int, Unit]


def _batch(queue: list[_Entry], most: int) -> list[Unit]:
    units = [heapq.heappop(queue)[-1]]
    most = most if units[0].may_share_a_batch else 1
    while len(units) < most and queue[0][-1].may_share_a_batch:
        units.append(heapq.heappop(queue)[-1])
    return units


class Scheduler:
    """Ready units wait in one queue for each kind of demand, so that one that must wait holds up no other."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queues: dict[_Kind, list[_Entry]] = {}
        # Each queue's first entry, and stale ones that have since been overtaken or taken.
        self._heads: list[tuple[_Entry, _Kind]] = []
        self._added = 0

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, unit: Unit) -> None:
        """Queue a unit that is ready. Retries go first, then the longest."""
        kind = (unit.demand, unit.target)
        self._added += 1
        entry = (unit.attempt == 1, -unit.cost_ms, unit.order, self._added, unit)
        heapq.heappush(queue := self._queues.setdefault(kind, []), entry)
        if queue[0] is entry:
            heapq.heappush(self._heads, (entry, kind))

    def take(self, most: int, workers: int, least: int = 0) -> tuple[list[Unit], Allocation] | None:
        """The best unit that fits, with up to `most` short ones to run after it on the same allocation."""
        waiting: dict[_Kind, _Entry] = {}
        taken = None
        while self._heads and not taken:
            entry, kind = heapq.heappop(self._heads)
            queue = self._queues.get(kind)
            if not queue or queue[0] is not entry or kind in waiting:
                continue
            if allocation := self._pool.acquire(kind[0]):
                # Leave the other workers their part of what remains.
                taken = _batch(queue, min(most, len(queue), max(least, len(queue) // (2 * workers)))), allocation
            if queue:
                waiting[kind] = queue[0]
            else:
                del self._queues[kind]
        for kind, entry in waiting.items():
            heapq.heappush(self._heads, (entry, kind))
        return taken

    def release(self, allocation: Allocation) -> None:
        self._pool.release(allocation)

    @staticmethod
    def complete(unit: Unit) -> list[Unit]:
        """The units that were waiting for this one alone."""
        ready = []
        for dependent in unit.dependents:
            dependent.waiting -= 1
            if not dependent.waiting:
                ready.append(dependent)
        return ready
