"""What a choice of specs brings along, and how it divides into shards."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from assay.model.specs import Link, TestSpec


def group_key(spec: TestSpec) -> Hashable:
    return spec.suite, spec.group


def with_prerequisites(
    specs: Sequence[TestSpec], chosen: Iterable[str], done: Callable[[str], bool] = lambda spec_id: False
) -> set[str]:
    """The chosen ids, with what they need (unless `done`), their clean-ups, and a stateful group's earlier cases."""
    complete = set(chosen)
    if len(complete) == len(specs):
        return complete
    needs: dict[str, list[str]] = {}
    previous: dict[Hashable, str] = {}
    for spec in specs:
        for dependency in spec.dependencies:
            if dependency.link is Link.CLEANUP:
                needs.setdefault(dependency.id, []).append(spec.id)
            elif dependency.link is Link.SETUP or (dependency.link is Link.NEEDS and not done(dependency.id)):
                needs.setdefault(spec.id, []).append(dependency.id)
        if spec.group and spec.group.stateful:
            if earlier := previous.get(group_key(spec)):
                needs.setdefault(spec.id, []).append(earlier)
            previous[group_key(spec)] = spec.id
    pending = [spec_id for spec_id in needs if spec_id in complete]
    for spec_id in pending:
        for needed in needs.get(spec_id, ()):
            if needed not in complete:
                complete.add(needed)
                pending.append(needed)
    return complete


def with_dependents(specs: Sequence[TestSpec], chosen: Iterable[str], *, in_groups: bool = False) -> dict[str, str]:
    """Each id that needs a chosen one, however indirectly, with the id that it directly depends on.

    With `in_groups`, a case also needs the one before it in a stateful group.
    """
    dependents: defaultdict[str, list[str]] = defaultdict(list)
    previous: dict[Hashable, str] = {}
    for spec in specs:
        for dependency in spec.dependencies:
            if dependency.link.is_needed:
                dependents[dependency.id].append(spec.id)
        if in_groups and spec.group and spec.group.stateful:
            if earlier := previous.get(group_key(spec)):
                dependents[earlier].append(spec.id)
            previous[group_key(spec)] = spec.id
    found: dict[str, str] = {}
    pending = list(chosen) if dependents else []
    for spec_id in pending:
        for dependent in dependents.get(spec_id, ()):
            if dependent not in found:
                found[dependent] = spec_id
                pending.append(dependent)
    return found


def shard(specs: Sequence[TestSpec], index: int, count: int) -> set[str]:
    """The ids of shard `index` (from 1) of `count`. It depends on names alone, so every machine agrees."""
    leader: dict[Hashable, Hashable] = {}

    def find(node: Hashable) -> Hashable:
        while (parent := leader.get(node, node)) != node:
            leader[node] = node = leader.get(parent, parent)
        return node

    for spec in specs:
        for link in spec.dependencies:
            leader[find(spec.id)] = find(link.id)
        if spec.group:
            leader[find(spec.id)] = find(group_key(spec))
    clusters: defaultdict[Hashable, list[TestSpec]] = defaultdict(list)
    for spec in specs:
        clusters[find(spec.id)].append(spec)
    loads = [(0, number) for number in range(1, min(count, len(clusters)) + 1)]
    ours: set[str] = set()
    for cluster in sorted(clusters.values(), key=lambda members: (-len(members), min(m.name for m in members))):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + len(cluster), number))
        if number == index:
            ours.update(member.id for member in cluster)
    return ours
