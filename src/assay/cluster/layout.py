"""What of the coordinator's files a worker needs, and whether it sees them already."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

from assay.cluster.archives import Archive, Edit, remove, walk
from assay.files.paths import absolute, relative, within
from assay.model.request import Request
from assay.model.specs import Plan, TestSpec
from assay.workspace.layout import VIEW_NAME, place_in_run

_NEVER_SENT = frozenset({".git", ".hg", ".svn", ".assay", "__pycache__", VIEW_NAME, "lost+found"})

Stamp = tuple[int, int, int, int]


class Probe(NamedTuple):
    """Shows whether a worker sees the coordinator's own files, and not just others of the same names."""

    token: str | None
    """A file with a random name in the run's folder."""
    inodes: Mapping[str, int]
    """Of the folders of tests that the token does not lie in. We may have no right to put one there."""
    files: str = "auto"


def sees_our_files(probe: Probe) -> bool:
    if probe.files != "auto":
        return probe.files == "shared"
    with contextlib.suppress(OSError):
        same = all(os.stat(path).st_ino == inode for path, inode in probe.inodes.items())
        return same and probe.token is not None and os.access(probe.token, os.W_OK)
    return False


class Layout(NamedTuple):
    """Paths as the coordinator has them. It travels with the tree."""

    root: str
    cwd: str
    run_directory: str
    sources: Sequence[str]
    """The files and folders that make up the tree."""
    outputs: Sequence[str]
    """Empty folders that a format has made for this run's evidence."""
    nested: Sequence[str]
    """The places, within a run, of case directories that lie in another case's."""
    depended_on: Sequence[str]
    updating: bool

    @classmethod
    def of(cls, request: Request, plan: Plan, run_directory: str, shared: Mapping[str, Any]) -> Layout:
        root = request.root
        running = {spec.suite for spec in plan.specs}
        named = [suite.base for suite in plan.suites if suite.base and suite.path in running]
        named += [path if os.path.isdir(path) else os.path.dirname(path) for path in running if path.startswith("/")]
        # What a command names outside the project is taken to be installed, as /usr/bin/python3 is.
        named += {p for spec in plan.specs for p in spec.inputs if p.startswith("/") and p not in spec.command}
        named += [os.path.abspath(home) for name in request.plugins for home in _plugin_files(name)]
        empty = [path for path in set(_texts([request.extra, shared])) if _is_empty_folder(path)]
        places = {place_of(spec, target) for spec in plan.specs if spec.directory for target in request.target_names}
        return cls(
            root,
            os.getcwd(),
            run_directory,
            outermost([root, *filter(os.path.exists, named)]),
            outermost(empty),
            [place for place in places if any(parent in places for parent in parents(place))],
            list({link.id for spec in plan.specs for link in spec.dependencies}),
            request.update,
        )

    @property
    def runs(self) -> str:
        """The folder of every case directory, those of earlier runs included."""
        return os.path.dirname(self.run_directory) if place_in_run(f"{self.run_directory}/x") else self.run_directory

    def is_left_out(self, name: str) -> bool:
        """Whether this path, and all below it, is no part of the tree."""
        leaf = os.path.basename(name)
        return leaf in _NEVER_SENT or name == self.runs or (leaf.startswith(".assay-") and leaf.endswith(".tmp"))

    def suite_folder(self, spec: TestSpec, mirror: str = "") -> str:
        path = absolute(spec.suite, self.root)
        return path if os.path.isdir(mirror + path) else os.path.dirname(path)


class CaseDirectories:
    """Case directories on one machine. Each travels without those of other cases that lie in it."""

    def __init__(self, layout: Layout, mirror: str = "") -> None:
        self._layout = layout
        self._mirror = mirror
        self._nested = frozenset(layout.nested)
        self._around = {parent for place in layout.nested for parent in parents(place)}

    def content(self, directory: str) -> list[str]:
        """Itself and all in it, by their names on the coordinator."""
        entries = walk(self._mirror + directory, lambda entry: self._place(entry.path) in self._nested)
        return [directory, *(entry.path.removeprefix(self._mirror) for entry in entries)]

    def replace(self, directory: str, archive: Archive, names: Sequence[str], edit: Edit | None = None) -> None:
        """What an earlier attempt left must go: a dependent might pass on it."""
        mirror, runs = self._mirror, self._mirror + self._layout.runs
        archive.put(directory, mirror + directory, runs)
        for name in self.content(directory)[1:]:
            member, path = archive.members.get(name), mirror + name
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if (member is None or member.isdir() != is_folder) and self._place(path) not in self._around:
                remove(path, runs)
        for name in names:
            archive.put(name, mirror + name, runs, edit)

    def _place(self, path: str) -> str:
        if not self._nested:
            return ""
        return place_in_run(path) or relative(path.removeprefix(self._mirror), self._layout.run_directory)


def place_of(spec: TestSpec, target: str | None) -> str:
    """Of its directory, within the run's folder."""
    return os.path.join(target or "", os.path.normpath(f"/{spec.directory}").lstrip("/")).rstrip("/")


def parents(path: str) -> Iterator[str]:
    """Nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def holder(path: str, folders: Iterable[str]) -> str | None:
    return next((folder for folder in folders if within(path, folder)), None)


def by_directory(names: Iterable[str], directories: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each name under the nearest directory that holds it, and the names that none holds."""
    held: dict[str, list[str]] = {directory: [] for directory in directories}
    rest: list[str] = []
    for name in names:
        next((held[path] for path in (name, *parents(name)) if path in held), rest).append(name)
    return held, rest


def outermost(paths: Iterable[str]) -> list[str]:
    every = set(paths)
    return sorted(path for path in every if not any(parent in every for parent in parents(path)))


def stamp(path: str) -> Stamp | None:
    try:
        about = os.lstat(path)
    except OSError:
        return None
    return about.st_ino, about.st_size, about.st_mtime_ns, about.st_mode


def _plugin_files(name: str) -> list[str]:
    homes = (name, name.rpartition(":")[0])
    files = (home if home.endswith(".py") else home.replace(".", "/") + ".py" for home in homes if home)
    return [file for file in files if os.path.isfile(file)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _is_empty_folder(path: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return path.startswith("/") and not os.listdir(path)
    return False


# Moving the paths in a message to a worker's copy, and back.
#
# The copy of `/a/b` is `MIRROR/a/b`. So relative links and paths hold, and the way back is to drop a prefix.
T = TypeVar("T")

MIRROR_PREFIX = "assay-copy-"


def mover(places: Iterable[str], mirror: str) -> Callable[[str], str]:
    """Moves every path in a text that lies in one of `places`, also as in `-I/a/b` or `file:///a/b`."""
    start = r"(?:(?<![\w./~-])|(?<=(?<![\w./-])-[A-Za-z])|(?<=file://))"
    pattern = re.compile(rf"{start}(?=(?:{'|'.join(map(re.escape, places))})(?![\w-]|\.\w))")
    return lambda text: pattern.sub(lambda match: mirror, text) if "/" in text else text


def with_texts(value: T, edit: Callable[[str], str]) -> T:
    """Records, tuples and mappings with every text in them edited. What has not changed is shared."""
    return cast(T, _edited(value, edit))


def _edited(value: Any, edit: Callable[[str], str]) -> Any:
    kind = type(value)
    if kind is str:
        text = edit(value)
        return value if text == value else text
    if isinstance(value, tuple | list):
        items = [_edited(item, edit) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return kind(*items) if hasattr(kind, "_fields") else kind(items)
    if isinstance(value, Mapping):
        pairs = [(_edited(key, edit), _edited(item, edit)) for key, item in value.items()]
        same = all(new[0] is old[0] and new[1] is old[1] for new, old in zip(pairs, value.items(), strict=True))
        return value if same else kind(dict(pairs))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        changes = {name: new for name, old in fields.items() if (new := _edited(old, edit)) is not old}
        return dataclasses.replace(value, **changes) if changes else value
    return value


def without_mirror(message: T, mark: str) -> T:
    """A mirror's name is the run's `mark` and the length of its own path, so no worker need be asked where it is."""

    def strip(text: str) -> str:
        while mark in text and (match := _mirror_name(mark).search(text)):
            start = match.end() - int(match[1])
            # Output that was shortened may hold only the end of a mirror's path.
            whole = start >= 0 and text[start] == "/"
            text = text[: start if whole else match.start()] + text[match.end() :]
        return text

    return with_texts(message, strip)


def mirror_in(folder: str, mark: str, origin: str) -> str:
    start = f"{folder.rstrip('/')}/{mark}-{origin}-"
    return f"{start}{len(start) + 4:04}"


@lru_cache(maxsize=4)
def _mirror_name(mark: str) -> re.Pattern[str]:
    return re.compile(rf"/{re.escape(mark)}-[0-9a-f]+-(\d{{4}})")
