"""Walking the tree, and offering each folder to every format."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from assay.files.exceptions import as_error
from assay.files.paths import (
    CONFIG_NAME,
    ENVIRONMENT_MARKS,
    SKIPPED_FOLDERS,
    WORKSPACE_MARK,
    from_here,
    relative,
    within,
)
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.plan.places import Place
from assay.plan.sources import Folder, Source

# How far above a path outside the project its suite may lie.
_OUTSIDE_LEVELS = 4

# How far to look for tests behind a link that leaves the project. It may lead to a whole disk.
_MOST_FOLDERS_BEHIND_A_LINK = 1000

_WORKSPACE_FOLDERS = ("runs", "live")


def _is_environment(names: Container[str]) -> bool:
    return any(mark in names for mark in ENVIRONMENT_MARKS)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # `is_dir` raises for a link that leads to itself.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _identity(source: Source) -> tuple[str, str]:
    return source.format, os.path.realpath(source.file)


def _lies_in_a_workspace(path: str) -> bool:
    while path != "/":
        path, name = os.path.split(path)
        if name in _WORKSPACE_FOLDERS and os.path.exists(os.path.join(path, WORKSPACE_MARK)):
            return True
    return False


class Collector:
    """One search for tests. The collection hooks, and a format's `before_search` and `after_search`, are given it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.sources: list[Source] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.projects: set[str] = set()
        """The folders on the way that have an assay.toml."""
        self.named_paths: list[str] = []
        """The files and folders that the user gave. Absolute."""
        self.state: dict[str, Any] = {}
        """For what a format keeps during the search, under its name. `Source.find` has it as `folder.state`."""
        self._links_out: list[tuple[str, Place]] = []
        self.skipped_paths: Container[str] = ()
        """Folders that are known to hold no source."""
        self._formats: list[type[Source]] = []
        self._skipped = set(SKIPPED_FOLDERS)
        self._skipped_starts: tuple[str, ...] = ()
        # By folder and base: a shell's glob may give thousands of paths in the same few folders.
        self._above: dict[tuple[str, str], list[Source]] = {}

    def add_format(self, source_class: type[Source]) -> None:
        if not (isinstance(source_class, type) and issubclass(source_class, Source)):
            raise TypeError(f"add_format takes a subclass of assay.Source, not {source_class!r}")
        if not isinstance(getattr(source_class, "format", None), str):
            raise TypeError(f"{source_class.__name__} must name its format")
        self._formats.append(source_class)

    def add_skip_dirs(self, names: Iterable[str]) -> None:
        """Each is a folder's name, or the start of one followed by `*`."""
        for name in names:
            if name.endswith("*"):
                self._skipped_starts += (name[:-1],)
            else:
                self._skipped.add(name)

    def find(self, path: str, base: str) -> list[Source]:
        """The sources at an absolute path, named from the folder `base`. They are not added to `sources`."""
        known = self.sources
        self.walk([Place(path, path, base)])
        found, self.sources = self.sources, known
        return found

    def walk(self, places: Sequence[Place]) -> None:
        """Set `sources` to those in the places."""
        self.named_paths += [place.path for place in places if place.argument and place.name is None]
        self._links_out = []
        found: dict[tuple[str, str], Source] = {}
        linked: list[Source] = []
        for place in places:
            direct, behind_links = self._search(place)
            for source in direct:
                if place.admits(source.file):
                    found.setdefault((source.format, source.file), source)
            linked += [source for source in behind_links if place.admits(source.file)]
        self.sources = list(found.values())
        if linked or self._links_out:
            self._add_linked(linked)
        self.errors = list(dict.fromkeys(self.errors))

    def _add_linked(self, linked: Iterable[Source]) -> None:
        """A test that can be reached in several ways runs once, under its own path if the search came by that."""
        seen = set(map(_identity, self.sources))
        for source in linked:
            if _identity(source) not in seen:
                seen.add(_identity(source))
                self.sources.append(source)
        for link, place in self._links_out:
            self._refuse_tests_behind(link, place, seen)

    def _search(self, place: Place) -> tuple[list[Source], list[Source]]:
        """The sources in a place, and those that only a symbolic link to a folder leads to."""
        direct = self._enclosing(place) if place.argument else []
        if not os.path.isdir(place.path):
            return direct, []
        searched: set[str] = set()
        links: deque[str] = deque()
        direct += self._search_tree(place.path, place, searched, links)
        bounds = [os.path.realpath(path) for path in (self.request.root, place.path)]
        behind_links = []
        while links:
            link = links.popleft()
            if not self._may_hold_tests(link):
                continue
            if any(within(os.path.realpath(link), bound) for bound in bounds):
                behind_links += self._search_tree(link, place, searched, links)
            else:
                self._links_out.append((link, place))
        return direct, behind_links

    def _search_tree(self, top: str, place: Place, searched: set[str], links: deque[str]) -> list[Source]:
        """The sources below `top`. Adds each folder's real path to `searched`, and the links it meets to `links`."""
        sources = []
        owned: set[str] = set()
        pending = [(top, os.path.realpath(top))]
        while pending:
            path, real = pending.pop()
            if real in searched:
                continue
            searched.add(real)
            is_start = path == place.path
            folder = self._read(path, place.base, named=is_start and bool(place.argument))
            if folder is None or (not is_start and _is_environment(folder.entries)):
                continue
            if CONFIG_NAME in folder.entries and not folder.named:
                self.projects.add(folder.path)
            here = self._sources_in(folder)
            sources += here
            if place.name or not all(source.search_below(self.request) for source in here):
                continue
            # To answer, a source would list the very folders that are to be skipped.
            if here and not any(entry.path in self.skipped_paths for entry in folder.entries.values()):
                for source in here:
                    owned.update(source.own_folders())
            below = [entry for entry in self._below(folder) if entry.path not in owned]
            links.extend(entry.path for entry in below if entry.is_symlink())
            for entry in reversed(below):
                if not entry.is_symlink():
                    pending.append((entry.path, f"{real}/{entry.name}"))
        return sources

    def _refuse_tests_behind(self, link: str, place: Place, seen: Container[tuple[str, str]]) -> None:
        """What lies outside the project is neither run nor rewritten unasked, and is not lost in silence either."""
        with self._ignoring_problems():
            behind = (source for source in self._glance_behind(link, place.base) if place.admits(source.file))
            lost = next((source for source in behind if _identity(source) not in seen), None)
        if lost:
            message = f"is a symbolic link out of the project, and holds tests, such as {from_here(lost.file)}"
            remedy = "to run them, name the link as an argument, or in `paths` in assay.toml; else name what to search"
            self.errors.append(Problem(message, from_here(link), help=remedy))

    def _glance_behind(self, link: str, base: str) -> Iterator[Source]:
        paths = [link]
        for path in itertools.islice(paths, _MOST_FOLDERS_BEHIND_A_LINK):
            folder = self._read(path, base, named=False)
            if folder and not _is_environment(folder.entries):
                yield from self._sources_in(folder)
                paths += [entry.path for entry in self._below(folder) if not entry.is_symlink()]

    def _below(self, folder: Folder) -> list[os.DirEntry[str]]:
        """Its folders, and its links to folders, that are not skipped by name."""
        folders = [entry for entry in folder.entries.values() if _is_folder(entry) and not self._is_skipped(entry.name)]
        if WORKSPACE_MARK in folder.entries:
            folders = [entry for entry in folders if entry.name not in _WORKSPACE_FOLDERS]
        folders = [entry for entry in folders if entry.path not in self.skipped_paths]
        return sorted(folders, key=attrgetter("name"))

    def _is_skipped(self, name: str) -> bool:
        return name in self._skipped or name.startswith(self._skipped_starts)

    def _may_hold_tests(self, link: str) -> bool:
        """Whether a link leads neither in a circle, nor to the copies of tests that a run has left."""
        target = os.path.realpath(link)
        folder = os.path.realpath(os.path.dirname(link))
        if within(folder, target) or _lies_in_a_workspace(target):
            return False
        steps = os.path.relpath(target, folder).split("/")
        # An installed package's tests are linked on purpose.
        return not any(self._is_skipped(step) for step in steps if step != "node_modules")

    @contextlib.contextmanager
    def _ignoring_problems(self) -> Iterator[None]:
        """For folders that were not asked about, whatever is wrong with them."""
        warnings, errors = len(self.warnings), len(self.errors)
        yield
        del self.warnings[warnings:], self.errors[errors:]

    def _enclosing(self, place: Place) -> list[Source]:
        """The sources above a path that it is a part of."""
        root = self.request.root
        inside = within(place.path, root)
        path = place.path
        sources = []
        levels = path.count("/") if inside else _OUTSIDE_LEVELS
        for _ in range(levels):
            if path in (root, "/"):
                break
            path = os.path.dirname(path)
            base = root if inside else path
            key = path, base
            if key not in self._above:
                with self._ignoring_problems():
                    folder = self._read(path, base, named=True)
                    self._above[key] = self._sources_in(folder) if folder else []
            sources += [source for source in self._above[key] if source.covers(place.path)]
        return sources

    def _read(self, path: str, base: str, *, named: bool) -> Folder | None:
        try:
            with os.scandir(path) as listing:
                entries = {entry.name: entry for entry in listing}
        except FileNotFoundError:
            return None
        except OSError as error:
            message = f"cannot be searched for tests: {error.strerror}"
            self.errors.append(
                Problem(message, from_here(path), help="make it readable, or name the folders to search")
            )
            return None
        return Folder(
            path=path,
            entries=entries,
            root=self.request.root,
            base=base,
            named=named,
            warn=self.warnings.append,
            refuse=self.errors.append,
            state=self.state,
        )

    def _sources_in(self, folder: Folder) -> list[Source]:
        """What each format finds there. A format that fails costs only its own sources."""
        sources: list[Source] = []
        for source_class in self._formats:
            try:
                sources += source_class.find(folder)
            except AssayError as error:
                self.errors.append(error.problem)
            except Exception as error:
                where = relative(folder.path, folder.root)
                self.errors.append(as_error(error, f"the {source_class.format} format failed in {where}").problem)
        return sources
