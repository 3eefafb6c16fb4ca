"""Which JSON files are suites, and which folder holds their fixtures."""

import os
import re
import stat
from collections.abc import Container, Mapping
from typing import NamedTuple, NoReturn

from assay import AssayError, Folder
from assay.files.paths import ENVIRONMENT_MARKS, SKIPPED_FOLDERS, from_here, within

FIXTURE_SUFFIX = ".fixture.json"
_OTHER_TOOLS = ("package.json", "package-lock.json", "tsconfig.json")
_NOT_SUITES = (FIXTURE_SUFFIX, ".mcp.json", ".mcp.snap.json")
_NEARLY_JSON = (".jsonc", ".json5", ".json.txt")
_PROJECT_MARKS = ("assay.toml", ".git")
_OUR_REPORT = rb'\s*\{\s*"schema":\s*\d'


def is_fixture(name: str) -> bool:
    return name.lower().endswith(FIXTURE_SUFFIX) and not name.startswith(".")


def is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def is_nearly_json(name: str) -> bool:
    return name.lower().endswith(_NEARLY_JSON)


def stem_of(name: str) -> str:
    """Of a suite or a fixture."""
    suffix = FIXTURE_SUFFIX if name.lower().endswith(FIXTURE_SUFFIX) else ".json"
    return name[: -len(suffix)]


def is_test_data(folder: Folder) -> bool:
    """Whether its JSON files are one test's input and output. Asked first, since a tree may have very many."""
    entries = folder.entries
    return ("input.json" in entries or "expected.json" in entries) and os.path.dirname(folder.path).endswith("/data")


def is_suite(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if name.startswith((".", "tc-result")) or name.endswith(_NOT_SUITES) or name in _OTHER_TOOLS:
        return False
    try:
        if entry.is_file():
            with open(entry.path, "rb") as file:
                return not re.match(_OUR_REPORT, file.read(64))
        return not entry.is_dir()
    except OSError:
        # Loading it will say what is wrong.
        return True


def looks_like_a_suite(entry: os.DirEntry[str]) -> bool:
    try:
        if not entry.is_file():
            return False
        with open(entry.path, "rb") as file:
            # Without its zero bytes, UTF-16 is near enough.
            start = file.read(4096).replace(b"\0", b"")
    except OSError:
        return False
    return b'"request"' in start and b"{{.Database}}" in start and is_suite(entry)


def holds_other_tests(path: str, names: Container[str]) -> bool:
    """Whether the JSON files below a folder belong to a build tree, or to a program with its data."""
    if "CTestTestfile.cmake" in names:
        return True
    return "run" in names and "data" in names and os.path.isfile(f"{path}/run")


class FixtureFolders:
    """Finds the folder that holds a suite's fixtures, during one search. `given` is one even without fixtures."""

    def __init__(self, given: str | None) -> None:
        self._given = given and os.path.realpath(given)
        self._listings: dict[str, frozenset[str]] = {}
        self._found: dict[tuple[str, str], str | None] = {}
        self.types: dict[str, Mapping[str, set[str]] | None] = {}
        """By a fixture's file, the types in its documents, so that it is read once. None if it cannot be read."""

    def fixtures_in(self, folder: str) -> list[str]:
        return sorted(filter(is_fixture, self._names(folder)))

    def of(self, path: str, base: str) -> str | None:
        """The outermost from `base` down, as fixtures below that are not read; else the nearest above `base`."""
        if (path, base) not in self._found:
            self._found[path, base] = self._find(path, base)
        return self._found[path, base]

    def _find(self, path: str, base: str) -> str | None:
        if self._given and os.path.realpath(path) == self._given:
            return path
        inside = path != base and within(path, base)
        if not inside and self.fixtures_in(path):
            return None if holds_other_tests(path, self._names(path)) else path
        parent, name = os.path.split(path)
        reaches_up = not name.startswith(".") and (inside or self._may_look_above(path))
        outer = self.of(parent, base) if reaches_up else None
        if not (outer or self.fixtures_in(path)) or self._lies_among_other_tests(path, base):
            return None
        return outer or path

    def _lies_among_other_tests(self, path: str, base: str) -> bool:
        if holds_other_tests(path, self._names(path)):
            return True
        return path != base and within(path, base) and self._lies_among_other_tests(os.path.dirname(path), base)

    def _may_look_above(self, path: str) -> bool:
        """A stray fixture in /tmp or the user's home must not turn every JSON file below into a suite."""
        parent = os.path.dirname(path)
        if parent in (path, os.path.expanduser("~")) or any(mark in self._names(path) for mark in _PROJECT_MARKS):
            return False
        return not os.stat(parent).st_mode & stat.S_ISVTX

    def _names(self, path: str) -> frozenset[str]:
        if path not in self._listings:
            try:
                self._listings[path] = frozenset(os.listdir(path))
            except OSError:
                self._listings[path] = frozenset()
        return self._listings[path]


def refuse_among_suites(folder: str) -> None:
    """For a folder that is to hold findings, each with fixtures of its own. It need not exist yet."""
    existing = os.path.abspath(folder)
    while not os.path.isdir(existing):
        existing = os.path.dirname(existing)
    if top := FixtureFolders(None).of(existing, existing):
        message = f"lies among the suites of {from_here(top)}, whose fixtures would replace those of the findings"
        raise AssayError(message, from_here(os.path.abspath(folder)), help="name a folder outside it")


class DataFile(NamedTuple):
    path: str
    name: str
    is_fixture: bool


def data_files(folder: str) -> list[DataFile]:
    """The files that a run would read: no hidden ones, none of other tools, and no fixtures below the top."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        entries = {*folders, *names}
        if parent != folder and (holds_other_tests(parent, entries) or not entries.isdisjoint(ENVIRONMENT_MARKS)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in SKIPPED_FOLDERS)
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            fixture = parent == folder and is_fixture(entry.name)
            if fixture or (is_json(entry.name) and is_suite(entry)):
                found.append(DataFile(entry.path, stem_of(os.path.relpath(entry.path, folder)), fixture))
    if not found:
        raise AssayError("this folder holds no fixture or suite", folder, help="name the right one with --dir")
    return found


def _refuse(error: OSError) -> NoReturn:
    remedy = "name a readable folder of suites with --dir"
    raise AssayError(f"the folder cannot be read: {error.strerror}", error.filename, help=remedy)
