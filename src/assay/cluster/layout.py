"""Which of the coordinator's files a worker needs, whether it sees them already, and their paths in a copy.

The copy of `/a/b` is `MIRROR/a/b`. So relative links and paths hold as they are, and the way back is to drop a prefix.
"""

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

T = TypeVar("T")
MIRROR_PREFIX = "assay-copy-"


class SharedFilesProbe(NamedTuple):
    """Shows whether a worker sees the coordinator's own files, and not just others of the same names."""

    token: str | None
    """A file with a random name in the run's folder."""
    inodes: Mapping[str, int]
    """Of the folders of tests that the token does not lie in. We may have no right to put one there."""
    files: str = "auto"
    """The setting of that name in `[cluster]`."""


def sees_our_files(probe: SharedFilesProbe) -> bool:
    if probe.files == "send":
        return False
    if probe.files == "shared":
        # Some network filesystems number inodes differently on each machine, but all of them show the token.
        return probe.token is None or os.path.exists(probe.token)
    if probe.token is None or not os.access(probe.token, os.W_OK):
        return False
    return all(inode_of(path) == inode for path, inode in probe.inodes.items())


def inode_of(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


class TreeLayout(NamedTuple):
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
    def of(cls, request: Request, plan: Plan, run_directory: str, shared: Mapping[str, Any]) -> TreeLayout:
        root = request.root
        running = {spec.suite for spec in plan.specs}
        named = [suite.base for suite in plan.suites if suite.base and suite.path in running]
        for path in filter(os.path.isabs, running):
            named.append(path if os.path.isdir(path) else os.path.dirname(path))
        # What a command names outside the project is taken to be installed, as /usr/bin/python3 is.
        inputs = {path for spec in plan.specs for path in spec.inputs if path not in spec.command}
        named += filter(os.path.isabs, inputs)
        named += [os.path.abspath(file) for name in request.plugins for file in _plugin_files(name)]
        empty = [path for path in set(_strings([request.extra, shared])) if _is_empty_folder(path)]
        places = {place_of(spec, target) for spec in plan.specs if spec.directory for target in request.target_names}
        return cls(
            root=root,
            cwd=os.getcwd(),
            run_directory=run_directory,
            sources=outermost([root, *filter(os.path.exists, named)]),
            outputs=outermost(empty),
            nested=[place for place in places if any(parent in places for parent in parents(place))],
            depended_on=list({link.id for spec in plan.specs for link in spec.dependencies}),
            updating=request.update,
        )

    @property
    def runs(self) -> str:
        """The folder of every case directory, those of earlier runs included."""
        is_in_a_workspace = place_in_run(f"{self.run_directory}/x")
        return os.path.dirname(self.run_directory) if is_in_a_workspace else self.run_directory

    def is_left_out(self, name: str) -> bool:
        """Whether this path, and all below it, is no part of the tree."""
        leaf = os.path.basename(name)
        return leaf in _NEVER_SENT or name == self.runs or (leaf.startswith(".assay-") and leaf.endswith(".tmp"))

    def suite_folder(self, spec: TestSpec, mirror: str = "") -> str:
        path = absolute(spec.suite, self.root)
        return path if os.path.isdir(mirror + path) else os.path.dirname(path)


class CaseDirectories:
    """Case directories on one machine. Each travels without those of other cases that lie in it."""

    def __init__(self, layout: TreeLayout, mirror: str = "") -> None:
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
    """Where a case's directory lies within the run's folder."""
    return os.path.join(target or "", os.path.normpath(f"/{spec.directory}").lstrip("/")).rstrip("/")


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def holder(path: str, folders: Iterable[str]) -> str | None:
    return next((folder for folder in folders if within(path, folder)), None)


def by_directory(names: Iterable[str], directories: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each name under the nearest directory that holds it, and the names that none holds."""
    held: dict[str, list[str]] = {directory: [] for directory in directories}
    rest: list[str] = []
    for name in names:
        nearest = next((path for path in (name, *parents(name)) if path in held), None)
        if nearest is None:
            rest.append(name)
        else:
            held[nearest].append(name)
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
    """The files that a plugin's name may stand for: a path or a module, with or without `:object`."""
    without_object = name.rpartition(":")[0]
    files = []
    for candidate in filter(None, (name, without_object)):
        if not candidate.endswith(".py"):
            candidate = candidate.replace(".", "/") + ".py"
        if os.path.isfile(candidate):
            files.append(candidate)
    return files


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _strings(list(value.values()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _strings(item)


def _is_empty_folder(path: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return path.startswith("/") and not os.listdir(path)
    return False


def path_mover(places: Iterable[str], mirror: str) -> Callable[[str], str]:
    """Moves every path in a text that lies in one of `places`, also as in `-I/a/b` or `file:///a/b`."""
    start = r"(?:(?<![\w./~-])|(?<=(?<![\w./-])-[A-Za-z])|(?<=file://))"
    pattern = re.compile(rf"{start}(?=(?:{'|'.join(map(re.escape, places))})(?![\w-]|\.\w))")

    def move(text: str) -> str:
        if "/" not in text:
            return text
        return pattern.sub(lambda match: mirror, text)

    return move


def edit_strings(value: T, edit: Callable[[str], str]) -> T:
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
        changes = {}
        for field in dataclasses.fields(value):
            old = getattr(value, field.name)
            new = _edited(old, edit)
            if field.init and new is not old:
                changes[field.name] = new
        return dataclasses.replace(value, **changes) if changes else value
    return value


def without_mirror(message: T, mark: str) -> T:
    """A message with the coordinator's paths in place of a copy's.

    A mirror's name is the run's `mark` and the length of its own path, so no worker need be asked where it is.
    """

    def strip(text: str) -> str:
        while mark in text:
            match = _mirror_name(mark).search(text)
            if match is None:
                break
            start = match.end() - int(match[1])
            # Output that was shortened may hold only the end of a mirror's path.
            if start < 0 or text[start] != "/":
                start = match.start()
            text = text[:start] + text[match.end() :]
        return text

    return edit_strings(message, strip)


def mirror_in(folder: str, mark: str, origin: str) -> str:
    start = f"{folder.rstrip('/')}/{mark}-{origin}-"
    return f"{start}{len(start) + 4:04}"


@lru_cache(maxsize=4)
def _mirror_name(mark: str) -> re.Pattern[str]:
    return re.compile(rf"/{re.escape(mark)}-[0-9a-f]+-(\d{{4}})")
