"""What the PATH and NAME arguments point at, and which of the collected cases they mean."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from assay.files.paths import CASE_SEPARATOR, absolute, address, name_in_suite, within
from assay.model.problems import AssayError, Problem
from assay.model.request import Request, Selection
from assay.model.specs import Suite, TestSpec


class Place(NamedTuple):
    argument: str
    """Empty when the user gave none."""
    path: str
    """Absolute, and it exists. For a name, the nearest folder that does."""
    base: str
    """What names are relative to: the project root, or the path's own folder if that lies outside."""
    name: str | None = None
    """The absolute form of an argument that is no path."""
    files: Container[str] | None = None
    """If given, the only files and folders that may be suites."""
    ids: Container[str] | None = None
    """If given, the only cases that are meant."""
    case: str | None = None
    """Of `SUITE::CASE`: the name or id of the one case that is meant, in the suite at `path`."""

    def admits(self, path: str) -> bool:
        return self.files is None or path in self.files

    def holds_suite(self, root: str, suite: Suite) -> bool:
        if self.ids is not None or self.case is not None or not self.admits(absolute(suite.path, root)):
            return False
        if self.name is None:
            return within(absolute(suite.path, root), self.path)
        return within(address(root, suite, suite.name), self.name)

    def touches_suite(self, root: str, suite: Suite) -> bool:
        """Whether some of the suite's cases may be meant."""
        if self.case is not None:
            return absolute(suite.path, root) == self.path
        if self.files is not None:
            return self.admits(absolute(suite.path, root))
        if self.holds_suite(root, suite):
            return True
        own = address(root, suite, suite.name)
        if self.name is None:
            return within(self.path, absolute(suite.path, root)) or within(self.path, own)
        return within(self.name, own) or self.name.startswith(own + ".")

    def holds(self, root: str, suite: Suite, spec: TestSpec) -> bool:
        if self.ids is not None:
            return spec.id in self.ids
        if self.case is not None:
            return self.touches_suite(root, suite) and self.case in (spec.id, name_in_suite(root, suite, spec.name))
        if not self.admits(absolute(suite.path, root)):
            return False
        if within(address(root, suite, spec.name), self.name or self.path):
            return True
        own = absolute(spec.path, root)
        return self.name is None and (
            within(own, self.path) or within(self.path, own) or self.path in (absolute(p, root) for p in spec.inputs)
        )


def find_places(request: Request) -> list[Place]:
    """The places to search."""
    root = request.root
    places = [place for selection in request.selections for place in _selected(selection, root)]
    if_alone = os.getcwd()
    for argument in request.paths:
        meaning = request.meanings.get(argument)
        if meaning is None or any(map(os.path.exists, _candidates(argument, request))):
            places += _places_of(argument, request)
        elif meaning.only_if_alone:
            if_alone = meaning.folder
        else:
            places.append(_place(argument, _locate(meaning.folder, root, root), root)._replace(files=meaning.files))
    if not places:
        places.append(_place("", if_alone, root))
    for more in request.elsewhere:
        if isinstance(more, str):
            places.append(_place(more, more, root))
        else:
            places += _selected(more, root)
    return places


def _start_folders(argument: str, request: Request) -> list[str]:
    """A relative argument is tried from the current folder, from formats' folders in it, and from the project root.

    One that begins with `./` or `../` is tried from the current folder alone.
    """
    here = os.getcwd()
    if argument.startswith(("./", "../")):
        return [here]
    return [here, *(os.path.join(here, folder) for folder in request.search_folders), request.root]


def _candidates(argument: str, request: Request) -> list[str]:
    return list(dict.fromkeys(_locate(argument, folder, request.root) for folder in _start_folders(argument, request)))


def _places_of(argument: str, request: Request) -> list[Place]:
    if not argument:
        raise AssayError("an argument is empty", help="give a path or a case's name, or leave it out")
    root = request.root
    # Before paths, since a case's name may hold `..`, which must not be taken for a step in one.
    exact = list(_exact_places(argument, _start_folders(argument, request), root))
    if exact and not os.path.exists(argument):
        return exact
    candidates = _candidates(argument, request)
    if path := next(filter(os.path.exists, candidates), None):
        return [_place(argument, path, root)]
    return [_place(argument, _nearest_folder(name), root, name) for name in candidates]


def _exact_places(argument: str, folders: Sequence[str], root: str) -> Iterator[Place]:
    """Each way to read the argument as `SUITE::CASE`. Both parts may hold the separator."""
    for match in re.finditer(f"(?={CASE_SEPARATOR})", argument):
        suite, case = argument[: match.start()], argument[match.start() + len(CASE_SEPARATOR) :]
        paths = (_locate(suite, folder, root) for folder in folders)
        if suite and (path := next(filter(os.path.exists, paths), None)):
            yield _place(argument, path, root)._replace(case=case)


def _selected(selection: Selection, root: str) -> Iterator[Place]:
    for base in dict.fromkeys(case.base for case in selection.cases.values()):
        files = {absolute(case.suite, root) for case in selection.cases.values() if case.base == base}
        existing = filter(os.path.exists, files)
        folders = [path if os.path.isdir(path) else os.path.dirname(path) for path in existing]
        top = os.path.commonpath(folders) if folders else min(files)
        yield Place(selection.argument, top, base or root, files=files, ids=selection.cases)


def vanished(selections: Sequence[Selection], specs: Iterable[TestSpec]) -> list[Problem]:
    if not selections:
        return []
    ids = {spec.id for spec in specs}
    remedy = "restore it, or select again"
    return [
        Problem(f"{case.name}, which {selection.argument} stands for, no longer exists in {case.suite}", help=remedy)
        for selection in selections
        for identity, case in selection.cases.items()
        if identity not in ids
    ]


def _locate(argument: str, folder: str, root: str) -> str:
    path = os.path.normpath(os.path.join(folder, argument))
    if not within(path, root) and within(real := os.path.realpath(path), root):
        return real
    return path


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _place(argument: str, path: str, root: str, name: str | None = None) -> Place:
    return Place(argument, path, root if within(path, root) else _nearest_folder(path), name)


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
            if place.ids is None and place.name is None:
                for folder in _upwards(place.path):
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
