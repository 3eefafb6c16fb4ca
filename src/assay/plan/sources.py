"""The seam between planning and a format: finding its files, and turning each into specs."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from assay.files.paths import relative
from assay.model.problems import AssayError, Problem
from assay.model.records import EMPTY, freeze
from assay.model.request import Request
from assay.model.specs import Suite, TestSpec, UnresolvedSpec
from assay.process.processes import Processes


def _raise(problem: Problem) -> None:
    raise AssayError(problem.message, problem.path, problem.line, problem.column, problem.help)


class Folder(NamedTuple):
    """One folder of the walk. Paths are absolute."""

    path: str
    entries: Mapping[str, os.DirEntry[str]]
    root: str
    base: str
    """What names are relative to."""
    named: bool
    """The user gave this very folder, or something in it."""
    warn: Callable[[Problem], None]
    refuse: Callable[[Problem], None] = _raise
    """Reports an error, such as tests that would be passed over, and lets `find` go on."""
    state: Mapping[str, Any] = EMPTY
    """What formats have put in `collector.state` for this search, by their names."""


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    if not patterns:
        return lambda name: False
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match


class Source:
    """One file or folder of tests. A format subclasses this, and lists the class in its `sources`."""

    format: ClassVar[str]
    file_patterns: ClassVar[tuple[str, ...]] = ()
    """Globs, which match in any letter case."""

    worker_modules: ClassVar[tuple[str, ...]] = ()
    """What its cases will need in a worker. They are imported there while the files are being read."""

    runs_code = False
    """Set it if `collect` executes user code. It then runs in a fork with a deadline, and may start processes."""

    def __init__(self, folder: Folder, file: str) -> None:
        self.root = folder.root
        self.base = folder.base
        self.file = file
        """Absolute."""
        self.path = relative(file, folder.root)
        """As specs and messages hold it."""
        self.name = relative(os.path.splitext(file)[0], folder.base)
        """The suite's name."""

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        """The sources that lie directly in a folder."""
        names = filter(_matcher(tuple(cls.file_patterns)), folder.entries)
        entries = [folder.entries[name] for name in sorted(names)]
        return [cls(folder, entry.path) for entry in entries if not entry.is_dir()]

    def search_below(self, request: Request) -> bool:
        """Whether the search goes on below the folder in which this source was found."""
        return True

    def own_folders(self) -> Iterable[str]:
        """Folders below it that it knows to hold nothing but its own files. The search does not list them again."""
        return ()

    def covers(self, path: str) -> bool:
        """Whether a path that the user gave, in or below the source's folder, means some of its cases."""
        return path == self.file

    def may_share_a_fork(self) -> bool:
        """For a source that runs code: whether it is sure to change nothing in its process, and may share a fork."""
        return False

    def stamp(self) -> object:
        """Plain data that changes whenever `collect` might give other specs. With None they are never reused."""
        return None

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        """The cases, in order. Raise AssayError if the source as a whole is invalid."""
        raise TypeError(f"{type(self).__name__} must define collect()")

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        """For `assay lint`: the errors that collecting leaves to be found at run time. Warnings go to `context`."""
        return ()


class Collection:
    """What a source may use, and say, while it is collected."""

    def __init__(self, request: Request, processes: Processes | None) -> None:
        self.request = request
        self.warnings: list[Problem] = []
        self._processes = processes
        # What `assay list` and `assay explain` show of the suite.
        self.tags: Sequence[str] = ()
        self.summary = ""
        self.description = ""
        self.facts: dict[str, str] = {}

    @property
    def processes(self) -> Processes:
        if self._processes is None:
            raise RuntimeError("only a source with runs_code = True may start processes")
        return self._processes

    def warn(self, problem: Problem) -> None:
        self.warnings.append(problem)

    def suite(self, source: Source, error: Problem | None, stamp: str = "") -> Suite:
        return Suite(
            name=source.name,
            path=source.path,
            format=source.format,
            base="" if source.base == source.root else source.base,
            tags=tuple(self.tags),
            summary=self.summary,
            description=self.description,
            facts=freeze(self.facts),
            runs_code=source.runs_code,
            error=error.headline if error else None,
            stamp=stamp,
        )
