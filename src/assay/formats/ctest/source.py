"""Finding build trees. A tree is loaded once, from its top, whichever part of it was asked for."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Self

from assay import AssayError, Collection, Folder, Problem, Source, TestSpec, UnresolvedSpec
from assay.files.paths import relative, within, wrong_name

FILE = "CTestTestfile.cmake"
SERVICES = "ctest-services"


class BuildTree(Source):
    format = "ctest"
    file_patterns = (FILE,)
    runs_code = True

    def __init__(self, folder: Folder, file: str) -> None:
        super().__init__(folder, file)
        self.top = os.path.dirname(file)
        self.named = folder.named
        self.name = relative(self.top, self.base)

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        if FILE not in folder.entries or folder.entries[FILE].is_dir():
            # One in other letter case is found only to be refused.
            return super().find(folder)
        # A search without paths begins in the current folder, and never comes by the top of its tree.
        if not folder.named and folder.path != os.getcwd():
            if any(_trees_above(folder.path, folder.base)):
                return ()
            return [cls(folder, os.path.join(folder.path, FILE))]
        top = folder.path
        for above in _trees_above(top, folder.root if within(top, folder.root) else "/"):
            if _enters(above, top):
                top = above
        if not within(top, folder.base):
            folder = folder._replace(base=top)
        return [cls(folder, os.path.join(top, FILE))]

    def covers(self, path: str) -> bool:
        # A test is often named after its executable, so any path in the tree may be a case's name.
        return within(path, self.top)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.ctest.specs import specs_of

        if os.path.basename(self.file) != FILE:
            raise wrong_name(self.path, FILE)
        specs = specs_of(self, context)
        # `include(CTest)` writes a file for any project, with tests or without.
        if not specs and (self.named or not _text_of(self.top).startswith("# CMake generated Testfile")):
            raise AssayError("it declares no test", self.path, help="add one with add_test(), and run cmake again")
        return specs

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        """A missing program or file is no fault yet: an earlier test may make it."""
        from assay.formats.ctest.patterns import compile_pattern

        for spec in specs:
            lists = (patterns for name, patterns in spec.settings.items() if name.endswith("_REGULAR_EXPRESSION"))
            for pattern in (pattern for patterns in lists for pattern in patterns):
                try:
                    compile_pattern(pattern)
                except AssayError as error:
                    yield Problem(f"{spec.name}: {error.problem.message}", spec.path, help=error.problem.help)


def _trees_above(path: str, limit: str) -> Iterable[str]:
    while path not in (limit, "/"):
        path = os.path.dirname(path)
        if os.path.isfile(os.path.join(path, FILE)):
            yield path


def _text_of(folder: str) -> str:
    try:
        with open(os.path.join(folder, FILE), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def subfolders(folder: str) -> list[str]:
    """The folders that a file names for ctest to enter, as they are written."""
    text = _text_of(folder)
    calls = re.findall(r'(?im)^[ \t\ufeff]*(?:subdirs|add_subdirectory)[ \t]*\(((?:"[^"]*"|[^")])*)\)', text)
    return [quoted or bare for call in calls for quoted, bare in re.findall(r'"([^"]*)"|([^\s"]+)', call)]


def _enters(above: str, folder: str) -> bool:
    """An external project may be built inside a tree without being a part of it."""
    return any("${" in name or os.path.normpath(os.path.join(above, name)) == folder for name in subfolders(above))
