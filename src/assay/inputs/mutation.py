"""New values from examples: they keep the examples' shape, and mix their parts with edge values."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

from assay.inputs.edges import STRINGS, edges_like
from assay.inputs.strings import StringEditor
from assay.inputs.trees import Path, kind_of, parts, replaced, without

# A path in which one item of an array stands for all.
Place = tuple[str | None, ...]
# Items that are added to an array are changed too, which must come to an end.
_DEEPEST = 6


def place_of(path: Path) -> Place:
    return tuple(step if isinstance(step, str) else None for step in path)


class Shape:
    """What the examples have at each place."""

    def __init__(self, examples: Sequence[Any]) -> None:
        self._seen: defaultdict[Place, list[Any]] = defaultdict(list)
        for example in examples:
            for path, part in parts(example):
                self._seen[place_of(path)].append(part)
        self._editors: dict[Place, StringEditor] = {}
        self._required: dict[Place, set[str]] = {}

    def required_keys(self, path: Path) -> set[str]:
        """Those that every object at this place has."""
        place = place_of(path)
        if place not in self._required:
            objects = [set(seen) for seen in self._seen.get(place, ()) if isinstance(seen, dict)]
            self._required[place] = set.intersection(*objects) if objects else set()
        return self._required[place]

    def variation(self, value: Any, random: Random) -> Any:
        for _ in range(random.choice((1, 1, 1, 2, 2, 3, 5))):
            value = self._changed_somewhere(value, (), random)
        return value

    def _changed_somewhere(self, value: Any, above: Path, random: Random) -> Any:
        path, part = self._choose_part(value, random)
        if len(above) > _DEEPEST:
            return value
        return replaced(value, path, self._changed(part, (*above, *path), random))

    def _choose_part(self, value: Any, random: Random) -> tuple[Path, Any]:
        """By walking down, so that a short query is changed as often as the large document beside it."""
        path: Path = ()
        while isinstance(value, dict | list) and value and random.random() < (0.7 if path else 0.9):
            step = random.choice(list(value)) if isinstance(value, dict) else random.randrange(len(value))
            path, value = (*path, step), value[step]
        return path, value

    def _changed(self, value: Any, path: Path, random: Random) -> Any:
        place = place_of(path)
        chance = random.random()
        if chance < 0.15 and path and place in self._seen:
            return random.choice(self._seen[place])
        if isinstance(value, dict):
            return self._changed_object(value, path, random)
        if chance < (0.3 if isinstance(value, str | list) else 0.55):
            return random.choice(edges_like(value))
        if isinstance(value, list):
            return self._changed_array(value, path, random)
        if isinstance(value, str):
            return self._editor(place).edited(value, random)
        if kind_of(value) == "integer":
            near = (0, value + 1, value - 1, -value, value * 2)
            return random.choice((*near, random.randint(-20, 20), _any_size(random)))
        if kind_of(value) == "number" and abs(value) < 1e300:
            return random.choice((-value, value / 3, value * 10, round(random.uniform(-100, 100), 2)))
        return random.choice(self._seen.get(place) or edges_like(value))

    def _changed_array(self, items: list[Any], path: Path, random: Random) -> list[Any]:
        known = self._seen.get((*place_of(path), None)) or items or [0]
        at = random.randint(0, len(items))
        chance = random.random()
        if chance < 0.2:
            return items[:at] + items[at + 1 :]
        if chance < 0.35:
            return random.sample(items, len(items))
        added = random.choices(known, k=random.choice((1, 1, 1, 2, 3, 12)))
        added = [self._changed_somewhere(item, (*path, 0), random) if chance < 0.8 else item for item in added]
        return items[:at] + added + items[at:]

    def _changed_object(self, members: dict[str, Any], path: Path, random: Random) -> dict[str, Any]:
        required = self.required_keys(path)
        optional = [key for key in members if key not in required]
        chance = random.random()
        if optional and chance < 0.3:
            return dict(without(members, random.choice(optional)))
        # Where no key is always there, the keys are data too.
        if optional and not required and chance < 0.5:
            return {**members, random.choice(STRINGS): members[random.choice(optional)]}
        other = random.choice(self._seen.get(place_of(path)) or [members])
        if not (isinstance(other, dict) and other):
            return members
        key = random.choice(list(other))
        return {**members, key: other[key]}

    def _editor(self, place: Place) -> StringEditor:
        if place not in self._editors:
            self._editors[place] = StringEditor(seen for seen in self._seen.get(place, ()) if isinstance(seen, str))
        return self._editors[place]


def _any_size(random: Random) -> int:
    return random.getrandbits(random.randint(1, 40))
