"""Which of the collected cases the arguments mean, in a time that grows with their sum and not their product."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from assay.files.paths import absolute, address
from assay.model.specs import Suite, TestSpec
from assay.plan.places import Place


class Matched(NamedTuple):
    specs: list[TestSpec]
    suites: set[str]
    """The paths of those specs' suites, and of suites that were meant but have no specs."""
    arguments: set[str]
    """Those that meant any of them."""


def match_places(places: Sequence[Place], root: str, suites: Mapping[str, Suite], specs: Sequence[TestSpec]) -> Matched:
    index = _Index(places, root)
    filled = {spec.suite for spec in specs}
    whole: set[str] = set()
    arguments: set[str] = set()
    for path, suite in suites.items():
        if path in filled:
            meaning = [place for place in index.near_suite(suite) if place.holds_suite(root, suite)]
        else:
            meaning = [place for place in places if place.touches_suite(root, suite)]
        if meaning:
            whole.add(path)
            arguments.update(place.argument for place in meaning)
    all_answered = all(place.argument in arguments for place in places)
    chosen = []
    for spec in specs:
        is_meant = spec.suite in whole
        if not (is_meant and all_answered):
            suite = suites[spec.suite]
            for place in index.near(suite, spec):
                if not (is_meant and place.argument in arguments) and place.holds(root, suite, spec):
                    is_meant = True
                    arguments.add(place.argument)
        if is_meant:
            chosen.append(spec)
    return Matched(chosen, whole.union(spec.suite for spec in chosen), arguments)


def _upwards(path: str) -> Iterator[str]:
    """The path and each folder above it, with no slash at the end: the topmost is empty."""
    while path := path.rstrip("/"):
        yield path
        path = path.rpartition("/")[0]
    yield ""


class _Index:
    """Only rules places out. Whether one of the others holds a case is for that place to say."""

    def __init__(self, places: Sequence[Place], root: str) -> None:
        self._root = root
        self._of_ids = [place for place in places if place.ids is not None]
        self._at: defaultdict[str, list[Place]] = defaultdict(list)
        self._at_or_below: defaultdict[str, list[Place]] = defaultdict(list)
        for place in places:
            if place.ids is None:
                self._at[(place.name or place.path).rstrip("/")].append(place)
                for folder in _upwards(place.path) if place.name is None else ():
                    self._at_or_below[folder].append(place)

    def near_suite(self, suite: Suite) -> list[Place]:
        return self._at_any(*_upwards(absolute(suite.path, self._root)), *self._names(suite, suite.name))

    def near(self, suite: Suite, spec: TestSpec) -> list[Place]:
        own = absolute(spec.path, self._root)
        inputs = [absolute(path, self._root).rstrip("/") for path in spec.inputs]
        around = self._at_any(absolute(suite.path, self._root), *_upwards(own), *self._names(suite, spec.name), *inputs)
        return [*self._of_ids, *self._at_or_below.get(own.rstrip("/"), ()), *around]

    def _names(self, suite: Suite, name: str) -> Iterator[str]:
        return _upwards(address(self._root, suite, name))

    def _at_any(self, *paths: str) -> list[Place]:
        return [place for path in self._at.keys() & paths for place in self._at[path]]
