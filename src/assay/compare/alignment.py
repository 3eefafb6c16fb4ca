"""Which item of a changed array each old item has become, so that an update leaves its patterns with it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from assay.compare.judge import Judge, unpaired
from assay.compare.rules import Rules

# The keys that lead to a plain value, its type, and the value.
_Leaf = tuple[tuple[str, ...], type, Hashable]


def align(old: list[Any], new: list[Any], judge: Judge) -> dict[int, int]:
    """From old index to new index. An item that is left out was removed, or added."""
    rules = judge.rules
    if not (rules.subset or rules.is_tolerant or any(rules.pattern(value) for _, _, value in _leaves(old))):
        # The old items hold nothing that the new ones do not say as well.
        return judge.counterparts(old, new)
    pairs: dict[int, int] = {}
    if rules.unordered:
        pairs = judge.pair(old, new)
    elif len(old) == len(new):
        pairs = {index: index for index, item in enumerate(old) if judge.matches(item, new[index])}
    _pair_by_telling_values(pairs, old, new, rules)
    left_old, left_new = unpaired(pairs, old, new)
    if left_old != left_new:
        matching = judge.pair([old[index] for index in left_old], [new[index] for index in left_new])
        pairs.update((left_old[first], left_new[second]) for first, second in matching.items())
    if rules.unordered:
        pairs.update(zip(*unpaired(pairs, old, new), strict=False))
    else:
        _pair_by_place(pairs, old, new)
    return pairs


def _pair_by_telling_values(pairs: dict[int, int], old: list[Any], new: list[Any], rules: Rules) -> None:
    """A literal that only one item has on each side, such as a name, tells that the two are the same item."""
    left_old, left_new = unpaired(pairs, old, new)
    owners = _sole_owners(new, left_new)
    votes: Counter[tuple[int, int]] = Counter()
    for leaf, index in _sole_owners(old, left_old).items():
        if leaf in owners and not rules.pattern(leaf[2]):
            # A number may be only the item's rank, which passes to its neighbour.
            votes[index, owners[leaf]] += 2 if leaf[1] is str else 1
    taken = set()
    for (index, counterpart), _ in votes.most_common():
        if index not in pairs and counterpart not in taken:
            pairs[index] = counterpart
            taken.add(counterpart)


def _sole_owners(items: list[Any], indexes: list[int]) -> dict[_Leaf, int]:
    owners: dict[_Leaf, int] = {}
    shared = set()
    for index in indexes:
        for leaf in _leaves(items[index]):
            if owners.setdefault(leaf, index) != index:
                shared.add(leaf)
    return {leaf: index for leaf, index in owners.items() if leaf not in shared}


def _leaves(value: Any) -> Iterator[_Leaf]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), value)]
    while pending:
        keys, value = pending.pop()
        if type(value) is dict:
            pending += [((*keys, key), child) for key, child in value.items()]
        elif type(value) is list:
            pending += [(keys, child) for child in value]
        else:
            yield keys, type(value), value


def _pair_by_place(pairs: dict[int, int], old: list[Any], new: list[Any]) -> None:
    """Items that are left over go together, in order, where they follow the same item."""
    old_after: defaultdict[int, list[int]] = defaultdict(list)
    new_after: defaultdict[int, list[int]] = defaultdict(list)
    previous = -1
    for index in range(len(old)):
        if index in pairs:
            previous = pairs[index]
        else:
            old_after[previous].append(index)
    taken, previous = set(pairs.values()), -1
    for index in range(len(new)):
        if index in taken:
            previous = index
        else:
            new_after[previous].append(index)
    for previous, indexes in old_after.items():
        pairs.update(zip(indexes, new_after[previous], strict=False))
