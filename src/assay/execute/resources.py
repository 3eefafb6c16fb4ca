"""The resource pool: who holds what, and whether a demand can be met now or ever."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from assay.model.resources import NODES, Node, Share
from assay.model.specs import Need, Quota, TestSpec

# Packing shares of unequal sizes is a search. Past this many steps it gives up.
_MAX_PACKING_STEPS = 10_000
# So is choosing among unequal nodes.
_MAX_NODE_CHOICES = 1_000

_Slots = dict[str, dict[str, int]]


class Demand(NamedTuple):
    """What a unit must hold while it runs."""

    needs: tuple[Need, ...]
    locks: tuple[str, ...]
    exclusive: bool
    later_needs: tuple[tuple[Need, ...], ...] = ()
    """Those of a group's other cases, which use the same allocation in their turn."""
    quotas: tuple[Quota, ...] = ()
    """The scheduler counts these, and not the pool."""


class Allocation(NamedTuple):
    """A demand that has been met."""

    demand: Demand
    shares: tuple[Share, ...]
    """On one node, in the order of the needs. On several, everything that those nodes have."""


class Pool(Protocol):
    """What the scheduler needs of a pool."""

    def acquire(self, demand: Demand) -> Allocation | None: ...

    def release(self, allocation: Allocation) -> None: ...


class LockPool:
    """Locks and exclusiveness alone, for a cluster: there each machine hands out its own resources."""

    def __init__(self) -> None:
        self._pool = ResourcePool([Node("cluster", {})])

    def acquire(self, demand: Demand) -> Allocation | None:
        if self._pool.acquire(Demand((), demand.locks, demand.exclusive)) is None:
            return None
        return Allocation(demand, ())

    def release(self, allocation: Allocation) -> None:
        self._pool.release(allocation)


class ResourcePool:
    """The slots of each node's resources, and the locks, with what is free of them."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._total = {node.id: {kind: dict(slots) for kind, slots in node.resources.items()} for node in nodes}
        self._free = {node.id: {kind: dict(slots) for kind, slots in node.resources.items()} for node in nodes}
        self._locks: set[str] = set()
        self._holders = 0
        self._exclusive = False
        self._spans: dict[tuple[Need, ...], int | None] = {}

    def refusal(self, spec: TestSpec) -> str | None:
        """Why the case could not run even on an idle pool."""
        return self.refusal_of(spec.needs)

    def refusal_of(self, needs: tuple[Need, ...]) -> str | None:
        if self._span(needs) is not None:
            return None
        for kind in dict.fromkeys(need.type for need in needs):
            wanted = sum(need.count * need.slots for need in needs if need.type == kind)
            if kind == NODES:
                have = len(self._total)
            else:
                have = sum(sum(node.get(kind, {}).values()) for node in self._total.values())
            if wanted > have:
                return f"needs {wanted} {kind} and the pool has {have}; raise it with -r {kind}={wanted}"
        described = ", ".join(map(_describe_need, needs))
        return f"needs {described}, which the pool's nodes and instances are too small to hold"

    def _span(self, needs: tuple[Need, ...]) -> int | None:
        """How many nodes it takes: as many as it asks for, else the fewest that hold it."""
        span = self._spans.get(needs)
        if span is None and needs not in self._spans:
            span = self._spans[needs] = self._least_span(needs)
        return span

    def _least_span(self, needs: tuple[Need, ...]) -> int | None:
        asked = sum(need.count for need in needs if need.type == NODES)
        for span in range(1, len(self._total) + 1):
            if asked in (0, span) and self._place(needs, span, self._total) is not None:
                return span
        return None

    def _place(self, needs: Sequence[Need], span: int, free: Mapping[str, _Slots]) -> tuple[Share, ...] | None:
        needs = [need for need in needs if need.type != NODES]
        if span == 1:
            for node, slots in free.items():
                fitted = _fit(needs, slots, node)
                if fitted is not None:
                    return fitted
            return None
        idle = {node: free[node] for node in free if free[node] == self._total[node]}
        for nodes in _node_choices(needs, span, idle):
            shares = tuple(
                Share(kind, identity, slots, node)
                for node in nodes
                for kind, instances in idle[node].items()
                for identity, slots in instances.items()
            )
            together: _Slots = {}
            for share in shares:
                together.setdefault(share.type, {})[f"{share.node}/{share.id}"] = share.slots
            if _fit(needs, together, "") is not None:
                return shares
        return None

    def _find(self, needs: tuple[Need, ...]) -> tuple[Share, ...] | None:
        span = self._span(needs)
        return self._place(needs, span, self._free) if span else None

    def _find_for_each(self, turns: Sequence[tuple[Need, ...]]) -> tuple[Share, ...] | None:
        """Of each instance, the most that any one turn takes. So if every turn fits an idle pool, this does."""
        most: dict[tuple[str, str, str], int] = {}
        for needs in turns:
            shares = self._find(needs)
            if shares is None:
                return None
            taken: Counter[tuple[str, str, str]] = Counter()
            for share in shares:
                taken[share.type, share.id, share.node] += share.slots
            most |= {key: max(slots, most.get(key, 0)) for key, slots in taken.items()}
        return tuple(Share(kind, identity, slots, node) for (kind, identity, node), slots in most.items())

    def acquire(self, demand: Demand) -> Allocation | None:
        if self._exclusive or (demand.exclusive and self._holders) or not self._locks.isdisjoint(demand.locks):
            return None
        if demand.later_needs:
            shares = self._find_for_each((demand.needs, *demand.later_needs))
        else:
            shares = self._find(demand.needs)
        if shares is None:
            return None
        for share in shares:
            self._free[share.node][share.type][share.id] -= share.slots
        self._locks.update(demand.locks)
        self._holders += 1
        self._exclusive = demand.exclusive
        return Allocation(demand, shares)

    def release(self, allocation: Allocation) -> None:
        for share in allocation.shares:
            self._free[share.node][share.type][share.id] += share.slots
        self._locks.difference_update(allocation.demand.locks)
        self._holders -= 1
        self._exclusive = False


def _describe_need(need: Need) -> str:
    if need.slots > 1:
        return f"{need.count} {need.type} of {need.slots} slots"
    return f"{need.count} {need.type}"


def _node_choices(needs: Sequence[Need], span: int, idle: Mapping[str, _Slots]) -> Iterator[Sequence[str]]:
    """Sets of `span` nodes whose totals are enough, those with most of the last-named type first."""
    wanted: Counter[str] = Counter()
    for need in reversed(needs):
        wanted[need.type] += need.count * need.slots
    totals = {node: [sum(idle[node].get(kind, {}).values()) for kind in wanted] for node in idle}
    order = sorted(idle, key=totals.__getitem__, reverse=True)

    def enough(nodes: Sequence[str]) -> bool:
        for index, slots in enumerate(wanted.values()):
            sizes = sorted((totals[node][index] for node in nodes), reverse=True)
            if sum(sizes[:span]) < slots:
                return False
        return True

    if enough(order):
        alike = all(idle[node] == idle[order[0]] for node in order)
        choices = itertools.islice(itertools.combinations(order, span), 1 if alike else _MAX_NODE_CHOICES)
        yield from filter(enough, choices)


def _fit(needs: Sequence[Need], free: _Slots, node: str) -> tuple[Share, ...] | None:
    chosen: dict[str, list[str]] = {}
    for kind in {need.type for need in needs}:
        instances = free.get(kind, {})
        own = [need for need in needs if need.type == kind]
        if sum(need.count * need.slots for need in own) > sum(instances.values()):
            return None
        ids = _pack([need.slots for need in own for _ in range(need.count)], dict(instances))
        if ids is None:
            return None
        chosen[kind] = ids[::-1]
    return tuple(Share(n.type, chosen[n.type].pop(), n.slots, node) for n in needs for _ in range(n.count))


def _pack(sizes: Sequence[int], free: dict[str, int]) -> list[str] | None:
    """An instance for each size: the emptiest one, so that two GPUs are two different ones where they can be."""
    if all(size == 1 for size in sizes):
        ids: list[str] = []
        order = sorted(free, key=lambda identity: -free[identity])
        for layer in range(len(sizes)):
            ids += [identity for identity in order if free[identity] > layer]
            if len(ids) >= len(sizes):
                break
        return ids[: len(sizes)]
    largest_first = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    placed: list[str] = []
    untried: list[list[str]] = []
    for _ in range(_MAX_PACKING_STEPS + len(sizes)):
        if len(placed) == len(sizes):
            return [identity for _, identity in sorted(zip(largest_first, placed, strict=True))]
        size = sizes[largest_first[len(placed)]]
        if len(untried) == len(placed):
            # Instances with equal room are interchangeable, so one of each is enough.
            by_room = {room: identity for identity, room in reversed(free.items()) if room >= size}
            untried.append([by_room[room] for room in sorted(by_room)])
        if untried[-1]:
            placed.append(untried[-1].pop())
            free[placed[-1]] -= size
        elif placed:
            untried.pop()
            free[placed[-1]] += sizes[largest_first[len(placed) - 1]]
            placed.pop()
        else:
            break
    return None
