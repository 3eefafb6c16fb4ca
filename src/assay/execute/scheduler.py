"""Which cases may start now. No processes and no clocks: only the graph, the pool and an order."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable
from typing import NamedTuple

from assay.execute.resources import Allocation, Demand, Pool
from assay.model.results import Key
from assay.model.specs import TARGET_SERVICE, FixtureSpec, Job, Scope, TestSpec
from assay.plan.select import group_key

# Below this a case counts as short. Short cases keep their order, and go out several at a time.
SHORT_MS = 20.0
SHARED_SCOPES = (Scope.RUN, Scope.TARGET)

# A run- or target-scoped fixture, and the target that this instance serves.
SharedFixture = tuple[FixtureSpec, str | None]


def shared_fixtures(spec: TestSpec, target: str | None, served: Container[str]) -> list[SharedFixture]:
    shared: list[SharedFixture] = [(TARGET_SERVICE, target)] if target in served else []
    for fixture in spec.fixtures:
        if fixture.scope in SHARED_SCOPES:
            shared.append((fixture, target if fixture.scope is Scope.TARGET else None))
    return shared


class Unit:
    """What is scheduled as a whole: one case, a group, or the set-up of a shared fixture."""

    __slots__ = (
        "alone",
        "attempt",
        "cost_ms",
        "dependents",
        "fixture",
        "order",
        "specs",
        "target",
        "unobserved",
        "waiting",
    )

    def __init__(self, order: int, target: str | None, fixture: FixtureSpec | None = None) -> None:
        self.order = order
        self.target = target
        self.fixture = fixture
        self.specs: list[TestSpec] = []
        """For a fixture, the first case that needs it."""
        self.attempt = 1
        self.alone = False
        self.unobserved = False
        self.cost_ms = 0.0
        self.waiting = 0
        """How many units it still waits for."""
        self.dependents: list[Unit] = []

    def follow(self, other: Unit) -> None:
        other.dependents.append(self)
        self.waiting += 1

    def defer(self, size: int) -> None:
        """Move the last `size` cases into a unit that follows this one, and that its dependents wait for."""
        rest = Unit(self.order, self.target)
        rest.attempt = self.attempt
        rest.cost_ms = self.cost_ms
        rest.alone = self.alone
        rest.unobserved = self.unobserved
        rest.specs = self.specs[-size:]
        rest.dependents = self.dependents
        self.specs = self.specs[:-size]
        self.dependents = []
        rest.follow(self)

    @property
    def demand(self) -> Demand:
        first = self.specs[0]
        if len(self.specs) == 1:
            quotas = (first.quota,) if first.quota else ()
            return Demand(first.needs, first.locks, first.exclusive or self.alone, quotas=quotas)
        needs, *later_needs = dict.fromkeys(spec.needs for spec in self.specs)
        return Demand(
            needs=needs,
            locks=tuple(sorted({lock for spec in self.specs for lock in spec.locks})),
            exclusive=self.alone or any(spec.exclusive for spec in self.specs),
            later_needs=tuple(later_needs),
            quotas=tuple(dict.fromkeys(spec.quota for spec in self.specs if spec.quota)),
        )

    @property
    def may_share_a_batch(self) -> bool:
        return self.cost_ms == 0 and self.attempt == 1 and self.specs[0].group is None


def build_units(
    jobs: Iterable[Job],
    duration_ms: Callable[[Key], float],
    served: Container[str] = (),
    short_ms: float = SHORT_MS,
    against: str | None = None,
) -> list[Unit]:
    """Units with their edges. A dependency that is not among the jobs has its result already."""
    units: list[Unit] = []
    groups: dict[Hashable, Unit] = {}
    by_key: dict[Key, Unit] = {}
    for spec, target in jobs:
        group = (group_key(spec), target) if spec.group else None
        unit = groups.get(group)
        if unit is None:
            unit = Unit(len(units), target)
            units.append(unit)
            if group:
                groups[group] = unit
        unit.specs.append(spec)
        if spec.cost_s is None:
            unit.cost_ms += duration_ms((spec.id, target))
        else:
            unit.cost_ms += spec.cost_s * 1000
        by_key[spec.id, target] = unit

    fixtures: dict[SharedFixture, Unit] = {}
    for unit in units:
        if unit.cost_ms < short_ms and unit.specs[0].cost_s is None:
            unit.cost_ms = 0.0
        for spec in unit.specs:
            for link in spec.dependencies:
                if upstream := by_key.get((link.id, unit.target)):
                    unit.follow(upstream)
            _follow_shared_fixtures(unit, spec, shared_fixtures(spec, unit.target, served), fixtures)
            if against:
                _follow_shared_fixtures(unit, spec, shared_fixtures(spec, against, served), fixtures)
    return [*fixtures.values(), *units]


def _follow_shared_fixtures(
    unit: Unit, spec: TestSpec, needed: Iterable[SharedFixture], fixtures: dict[SharedFixture, Unit]
) -> None:
    """Make a case wait for its shared fixtures. Those not yet in `fixtures` are added, to start in the case's order."""
    previous = None
    for fixture, target in needed:
        setup = fixtures.get((fixture, target))
        if setup is None:
            setup = Unit(order=-1, target=target, fixture=fixture)
            setup.specs.append(spec)
            fixtures[fixture, target] = setup
            if previous and previous.target in (None, target):
                setup.follow(previous)
        unit.follow(setup)
        previous = setup


_Kind = tuple[Demand, str | None]


class _Entry(NamedTuple):
    """A unit in a queue. The least entry goes first."""

    is_first_attempt: bool
    negative_cost_ms: float
    order: int
    serial: int
    unit: Unit


def _pop_batch(queue: list[_Entry], most: int) -> list[Unit]:
    units = [heapq.heappop(queue).unit]
    if units[0].may_share_a_batch:
        while len(units) < most and queue[0].unit.may_share_a_batch:
            units.append(heapq.heappop(queue).unit)
    return units


class Scheduler:
    """Ready units wait in one queue for each kind of demand, so that one that must wait holds up no other."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queues: dict[_Kind, list[_Entry]] = {}
        # Each queue's first entry, and stale ones that have since been overtaken or taken.
        self._heads: list[tuple[_Entry, _Kind]] = []
        self._added = 0
        self._quotas_used: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, unit: Unit) -> None:
        """Queue a unit that is ready. Retries go first, then the longest."""
        kind = (unit.demand, unit.target)
        self._added += 1
        entry = _Entry(unit.attempt == 1, -unit.cost_ms, unit.order, self._added, unit)
        queue = self._queues.setdefault(kind, [])
        heapq.heappush(queue, entry)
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
            demand, _ = kind
            if allocation := self._acquire(demand):
                # Leave the other workers their part of what remains.
                fair_share = max(least, len(queue) // (2 * workers))
                taken = _pop_batch(queue, min(most, len(queue), fair_share)), allocation
            if queue:
                waiting[kind] = queue[0]
            else:
                del self._queues[kind]
        for kind, entry in waiting.items():
            heapq.heappush(self._heads, (entry, kind))
        return taken

    def _acquire(self, demand: Demand) -> Allocation | None:
        for quota in demand.quotas:
            used = self._quotas_used[quota.name]
            # A share that is larger than the whole runs alone.
            if used and used + quota.share > quota.size:
                return None
        allocation = self._pool.acquire(demand)
        if allocation:
            for quota in demand.quotas:
                self._quotas_used[quota.name] += quota.share
        return allocation

    def release(self, allocation: Allocation) -> None:
        self._pool.release(allocation)
        for quota in allocation.demand.quotas:
            self._quotas_used[quota.name] -= quota.share

    @staticmethod
    def complete(unit: Unit) -> list[Unit]:
        """The units that were waiting for this one alone."""
        ready = []
        for dependent in unit.dependents:
            dependent.waiting -= 1
            if not dependent.waiting:
                ready.append(dependent)
        return ready
