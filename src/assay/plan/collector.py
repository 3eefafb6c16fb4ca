"""Walking the tree, and offering each folder to every format."""

import contextlib
import os
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import attrgetter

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

_WORKSPACE_FOLDERS = ("runs", "live")


def _is_environment(names: Container[str]) -> bool:
    return any(mark in names for mark in ENVIRONMENT_MARKS)


def _lies_in_a_workspace(path: str) -> bool:
    while path != "/":
        path, name = os.path.split(path)
        if name in _WORKSPACE_FOLDERS and os.path.exists(os.path.join(path, WORKSPACE_MARK)):
            return True
    return False


class Collector:
    """What the two collection hooks are given."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.sources: list[Source] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.projects: set[str] = set()
        """The folders on the way that have an assay.toml."""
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
        found: dict[tuple[str, str], Source] = {}
        linked: list[Source] = []
        for place in places:
            direct, behind_links = self._search(place)
            direct = [source for source in direct if place.admits(source.file)]
            behind_links = [source for source in behind_links if place.admits(source.file)]
            if place.name or behind_links or not all(source.doubtful for source in direct):
                direct = [source for source in direct if not source.doubtful]
            for source in direct:
                found.setdefault((source.format, source.file), source)
            linked += behind_links
        self.sources = list(found.values())
        # A test that can be reached in several ways runs once, under its own path if the search came by that.
        seen = {(source.format, os.path.realpath(source.file)) for source in self.sources} if linked else set()
        for source in linked:
            key = source.format, os.path.realpath(source.file)
            if key not in seen:
                seen.add(key)
                self.sources.append(source)
        self.errors = list(dict.fromkeys(self.errors))

    def _search(self, place: Place) -> tuple[list[Source], list[Source]]:
        """The sources in a place, and those that only a symbolic link to a folder leads to."""
        direct = self._enclosing(place) if place.argument else []
        if not os.path.isdir(place.path):
            return direct, []
        searched: set[str] = set()
        links: deque[str] = deque()
        direct += self._search_tree(place.path, place, searched, links)
        behind_links = []
        while links:
            link = links.popleft()
            if self._is_followed(link):
                behind_links += self._search_tree(link, place, searched, links)
        return direct, behind_links

    def _search_tree(self, top: str, place: Place, searched: set[str], links: deque[str]) -> list[Source]:
        """Adds each folder's real path to `searched`, and leaves the links that it meets in `links`."""
        sources = []
        pending = [(top, os.path.realpath(top))]
        while pending:
            path, real = pending.pop()
            if real in searched:
                continue
            searched.add(real)
            # A link may lead to a system's folders, where what the user cannot read is not the user's.
            if top not in (place.path, path) and not within(real, place.base) and not os.access(path, os.R_OK):
                continue
            first = path == place.path
            folder = self._read(path, place.base, named=first and bool(place.argument))
            if folder is None or (not first and _is_environment(folder.entries)):
                continue
            here = self._offer(folder)
            sources += here
            alone = folder.named and not self.request.recursive and any(source.owns_folder for source in here)
            if place.name or alone:
                continue
            below = self._below(folder)
            links.extend(entry.path for entry in below if entry.is_symlink())
            pending += [(e.path, os.path.join(real, e.name)) for e in reversed(below) if not e.is_symlink()]
        return sources

    def _below(self, folder: Folder) -> list[os.DirEntry[str]]:
        """Its folders, and its links to folders, that are not skipped by name."""
        workspace = _WORKSPACE_FOLDERS if WORKSPACE_MARK in folder.entries else ()
        folders = [
            entry
            for entry in folder.entries.values()
            if (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir())
            and not (self._is_skipped(entry.name) or entry.name in workspace)
        ]
        return sorted(folders, key=attrgetter("name"))

    def _is_skipped(self, name: str) -> bool:
        return name in self._skipped or name.startswith(self._skipped_starts)

    def _is_followed(self, link: str) -> bool:
        """Not if it leads in a circle, or to the copies of tests that a run has left."""
        target, folder = os.path.realpath(link), os.path.realpath(os.path.dirname(link))
        if within(folder, target) or _lies_in_a_workspace(target):
            return False
        steps = os.path.relpath(target, folder).split("/")
        # An installed package's tests are linked on purpose.
        return not any(self._is_skipped(step) for step in steps if step != "node_modules")

    @contextlib.contextmanager
    def _unheard(self) -> Iterator[None]:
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
        for _ in range(path.count("/") if inside else _OUTSIDE_LEVELS):
            if path in (root, "/"):
                break
            path = os.path.dirname(path)
            key = path, root if inside else path
            if key not in self._above:
                with self._unheard():
                    self._above[key] = self._offer(folder) if (folder := self._read(*key, named=True)) else []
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
        return Folder(path, entries, self.request.root, base, named, self.warnings.append, self.errors.append)

    def _offer(self, folder: Folder) -> list[Source]:
        if CONFIG_NAME in folder.entries and not folder.named:
            self.projects.add(folder.path)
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
