"""Walking the tree, and offering each folder to every format."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from assay.model.paths import from_here, relative, within
from assay.model.problems import AssayError, Problem
from assay.model.requests import Request
from assay.plan.places import Place
from assay.plan.sources import Folder, Source
from assay.plugins.manager import as_error

SKIPPED_FOLDERS = (".git", ".hg", ".svn", ".assay", "__pycache__", "node_modules", "TestResults", "lost+found")

# A folder with one of these in it is a Python or conda environment.
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

# How far above a path outside the project its suite may lie.
_OUTSIDE_LEVELS = 4

# A link may lead to a whole disk.
MOST_FOLDERS_BEHIND_A_LINK = 1000


def _is_environment(folder: Folder) -> bool:
    return not folder.entries.keys().isdisjoint(ENVIRONMENT_MARKS)


def _is_a_folder_without_folders(entry: os.DirEntry[str]) -> bool:
    """Most filesystems count each subfolder as a link, which spares us the listing. The others say 1."""
    try:
        return entry.is_dir(follow_symlinks=False) and entry.stat(follow_symlinks=False).st_nlink == 2
    except OSError:
        return False


class Collector:
    """What the two collection hooks are given."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.sources: list[Source] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self._formats: list[type[Source]] = []
        self._skipped = set(SKIPPED_FOLDERS)
        self._skipped_starts: tuple[str, ...] = ()
        self._links: list[tuple[str, Place]] = []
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

    def walk(self, places: Sequence[Place]) -> None:
        found: dict[tuple[str, str], Source] = {}
        for place in places:
            sources = [source for source in self._search(place) if place.admits(source.file)]
            if not all(source.doubtful for source in sources) or place.name:
                sources = [source for source in sources if not source.doubtful]
            for source in sources:
                found.setdefault((source.format, source.file), source)
        self.sources = list(found.values())
        self._warn_of_linked_tests()

    def _search(self, place: Place) -> list[Source]:
        sources = self._enclosing(place) if place.argument else []
        if not os.path.isdir(place.path):
            return sources
        pending = [place.path]
        data_folders: set[str | None] = set()
        while pending:
            path = pending.pop()
            first = path == place.path
            folder = self._read(path, place.base, named=first and bool(place.argument))
            if folder is None or (not first and _is_environment(folder)):
                continue
            if path in data_folders:
                if not (rest := [*itertools.filterfalse(_is_a_folder_without_folders, folder.entries.values())]):
                    continue
                below = self._below(rest)
            elif not (below := self._below(folder.entries.values())) and path.rpartition("/")[0] in data_folders:
                continue
            here = self._offer(folder)
            sources += here
            data_folders.update(source.data_folder for source in here)
            alone = folder.named and not self.request.recursive and any(s.owns_folder for s in here)
            if not (place.name or alone):
                for entry in reversed(below):
                    if entry.is_symlink():
                        self._links.append((entry.path, place))
                    else:
                        pending.append(entry.path)
        return sources

    def _below(self, entries: Iterable[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
        """The folders among them, and the links to folders, that are not skipped by name."""
        folders = [
            entry
            for entry in entries
            if (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir())
            and not (entry.name in self._skipped or entry.name.startswith(self._skipped_starts))
        ]
        return sorted(folders, key=attrgetter("name"))

    def _warn_of_linked_tests(self) -> None:
        """Links are not followed, since tests would run twice, or in a circle. But none may be lost in silence."""
        seen = {os.path.realpath(source.file) for source in self.sources} if self._links else set()
        targets = set()
        for link, place in self._links:
            if (target := os.path.realpath(link)) in targets or within(os.path.realpath(os.path.dirname(link)), target):
                continue
            targets.add(target)
            with self._unheard():
                behind = (s for s in self._behind(link, place.base) if place.admits(s.file) and not s.doubtful)
                lost = next((source for source in behind if os.path.realpath(source.file) not in seen), None)
            if lost:
                message = (
                    f"is a symbolic link, which a search skips, but it holds tests, such as {from_here(lost.file)}"
                )
                remedy = "to run them, name the link as an argument, or in `paths` in assay.toml"
                self.warnings.append(Problem(message, from_here(link), help=remedy))

    def _behind(self, link: str, base: str) -> Iterator[Source]:
        paths = [link]
        for path in itertools.islice(paths, MOST_FOLDERS_BEHIND_A_LINK):
            if (folder := self._read(path, base, named=False)) and not _is_environment(folder):
                yield from self._offer(folder)
                paths += [entry.path for entry in self._below(folder.entries.values()) if not entry.is_symlink()]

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
        return Folder(path, entries, self.request.root, base, named, self.warnings.append)

    def _offer(self, folder: Folder) -> list[Source]:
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
