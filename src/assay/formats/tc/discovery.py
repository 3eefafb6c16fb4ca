"""Which folders are suites, and which folders in a suite's `data` are its scenarios."""

import enum
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from assay import Folder, Problem
from assay.files.paths import SKIPPED_FOLDERS, relative, within, wrong_name
from assay.formats.tc.settings import Settings

# What a scenario may hold besides the two files that settings name.
INPUT_TEXT = "input.txt"
INPUT_ARGUMENTS = "input.args"
INPUT_FILES = "input.files"
EXPECTED_TEXT = "expected.txt"
EXPECTED_ONE_OF = "expected.one_of"
EXPECTED_EXIT = "expected.exit"
EXPECTED_ERROR = "expected.err"
EXPECTED_FILES = "expected.files"
INPUTS = (INPUT_TEXT, INPUT_ARGUMENTS, INPUT_FILES)
EXPECTATIONS = (EXPECTED_TEXT, EXPECTED_ONE_OF, EXPECTED_EXIT, EXPECTED_ERROR, EXPECTED_FILES)
_FOLDERS = (INPUT_FILES, EXPECTED_ONE_OF, EXPECTED_FILES)
BOTH_SIDES = frozenset({"input", "expected"})
TABLE_SUFFIX = ".cases.jsonl"
_NEARLY_A_TABLE = re.compile(r"(?i)(\.cases\.json|(\A|\.)cases?\.(jsonl|ndjson))(\.txt)?\Z")
GLOBAL_HOOKS = ("global_setup", "global_teardown")
GLOBAL_FOLDER = ".tc/hooks"


class SuiteEvidence(enum.Enum):
    """Why a folder is taken for a suite. Projects have unrelated `run` scripts, and unrelated `data` folders."""

    SCENARIOS = enum.auto()
    TWO_PARTS = enum.auto()
    """It has two of `run`, `data` and `.tc-config`."""
    ONLY_NAMED = enum.auto()
    """The user named it, and it has one part of a suite. That counts only if it holds no other tests."""


class DataFolder(NamedTuple):
    """A suite's `data`, whose name is empty, or a folder below it."""

    name: str
    sides: set[str]
    """Which of `input` and `expected` it has a file for."""
    tables: list[str]
    """The names of its tables of cases, even if misnamed, which is an error later."""
    own_folders: list[str]
    """Those, named from `data`, that hold nothing but a scenario's files."""


class Layout:
    """The names that a suite gives to a scenario's files."""

    def __init__(self, input_file: str, expected_file: str) -> None:
        self.main_files = frozenset({input_file, expected_file})
        self._sides = dict.fromkeys((*INPUTS, input_file), "input")
        self._sides |= dict.fromkeys((*EXPECTATIONS, expected_file), "expected")
        self._by_lower_case = {name.lower(): side for name, side in self._sides.items()}

    def sides(self, names: Iterable[str]) -> set[str]:
        """Which sides of a scenario are among the names, even if misnamed, which is an error later."""
        known = self._by_lower_case
        found = (known.get(name) or known.get(name.removesuffix(".txt")) for name in map(str.lower, names))
        return set(filter(None, found))

    def sides_in(self, folder: str) -> int:
        return len({side for name, side in self._sides.items() if os.path.lexists(f"{folder}/{name}")})

    def is_a_part(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in _FOLDERS:
            return entry.is_dir(follow_symlinks=False)
        return entry.name in self._sides and entry.is_file(follow_symlinks=False)


def layout_of(settings: Settings) -> Layout:
    return _layout(settings.input_file, settings.expected_file)


_layout = lru_cache(maxsize=64)(Layout)


def evidence_of_a_suite(folder: Folder, settings: Settings) -> SuiteEvidence | None:
    """None if the folder is no suite. What is nearly one is reported."""
    if folder.path.endswith("/.tc"):
        _refuse_misplaced_hooks(folder)
    layout = layout_of(settings)
    run = folder.entries.get("run")
    data = folder.entries.get("data")
    has_run = run is not None and not os.path.isdir(run)
    executable = has_run and os.access(f"{folder.path}/run", os.X_OK)
    has_config = ".tc-config" in folder.entries
    has_command = bool(settings.cases) and (executable or has_config)
    sides = _most_sides(data.path, layout) if data else 0
    lacks_scenarios = executable and not sides and not has_command
    if _refuse_misnamed_data(folder, layout, whatever_the_name=lacks_scenarios) and not sides:
        return None
    if lacks_scenarios and _refuse_scenarios_beside_run(folder, layout):
        return None
    if has_command or sides == len(BOTH_SIDES) or (sides and (has_run or settings.command or _has_marks(folder))):
        return SuiteEvidence.SCENARIOS
    if has_config and (has_run or data):
        return SuiteEvidence.TWO_PARTS
    if run and executable and data and not os.path.isfile(data) and not run.is_symlink():
        return SuiteEvidence.TWO_PARTS
    if folder.named and (has_run or sides):
        return SuiteEvidence.ONLY_NAMED
    if sides:
        message = "is not taken for a suite: it has no `run`, and no scenario with both its files"
        folder.warn(Problem(message, relative(folder.path, folder.root), help="if it is one, name it directly"))
    return None


def _refuse_scenarios_beside_run(folder: Folder, layout: Layout) -> bool:
    """Reports a suite whose `data` folder was forgotten, and says whether this is one."""
    if "data" in folder.entries:
        return False
    if not (_tables_among(folder.entries) or _holds_scenarios_directly(folder.path, layout, len(BOTH_SIDES))):
        return False
    message = "has scenarios beside its `run`, where they are not run"
    folder.refuse(Problem(message, relative(folder.path, folder.root), help="move them into a folder named data"))
    return True


def _refuse_misnamed_data(folder: Folder, layout: Layout, *, whatever_the_name: bool) -> bool:
    """Reports each folder of scenarios that is not called `data`, and says whether there was one."""
    refused = False
    for name, entry in folder.entries.items():
        if name == "data":
            continue
        if name.lower() == "data":
            needed = 1 if "run" in folder.entries else len(BOTH_SIDES)
        elif whatever_the_name and name not in SKIPPED_FOLDERS:
            needed = len(BOTH_SIDES)
        else:
            continue
        if _holds_scenarios_directly(entry.path, layout, needed):
            folder.refuse(wrong_name(relative(entry.path, folder.root), "data").problem)
            refused = True
    return refused


def _refuse_misplaced_hooks(folder: Folder) -> None:
    """In `.tc`, global hooks count only inside `hooks`."""
    for name, entry in folder.entries.items():
        shown = relative(entry.path, folder.root)
        if name.removesuffix(".sh") in GLOBAL_HOOKS:
            folder.refuse(Problem("is not run from here", shown, help=f"move it into {GLOBAL_FOLDER}/"))
        elif name != "hooks" and name.lower() in ("hook", "hooks"):
            folder.refuse(wrong_name(shown, "hooks").problem)


def _has_marks(folder: Folder) -> bool:
    """Whether it has a file that only a suite would."""
    return ".tc-config" in folder.entries or any(misnamed_among(folder.entries, ["run"]))


def _tables_among(names: Iterable[str]) -> list[str]:
    # macOS leaves a `._NAME` beside each file on a foreign disk.
    return sorted(name for name in names if _NEARLY_A_TABLE.search(name) and not name.startswith("."))


def misnamed_among(names: Iterable[str], wanted: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that differs from an absent, wanted one in case, punctuation or `.txt`; and the one it should be."""
    names = list(names)
    absent = {_bare(name): name for name in wanted if name not in names}
    for name in names:
        if meant := absent.get(_bare(name)):
            yield name, meant


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower().removesuffix(".txt"))


def _most_sides(data: str, layout: Layout) -> int:
    """2 if `data` has a table or a scenario with both its sides, 1 if a folder in it has one side, else 0."""
    most = 0
    try:
        for folder in folders_below(data, layout):
            most = max(most, len(folder.sides))
            if folder.tables or most == len(BOTH_SIDES):
                return len(BOTH_SIDES)
    except OSError:
        # The search reports a folder that cannot be read.
        pass
    return most


def _holds_scenarios_directly(folder: str, layout: Layout, needed: int) -> bool:
    """Whether it has a table, or a folder right inside it has at least `needed` sides of a scenario."""
    try:
        names = os.listdir(folder)
    except OSError:
        return False
    return bool(_tables_among(names)) or any(layout.sides_in(f"{folder}/{name}") >= needed for name in names)


def scenarios_among(listing: Iterable[DataFolder]) -> list[str]:
    """The names of the scenarios that are folders, such as `adds` or `group/inner`."""
    folders: Mapping[str, DataFolder] = {folder.name: folder for folder in listing}
    groups = {""}
    for name, folder in folders.items():
        if folder.tables:
            groups.add(name)
        if "/" in name and (folder.sides or folder.tables):
            groups.update(_parents(name))

    def lacks_its_files(name: str) -> bool:
        """It stands where a scenario does, so it is to fail as one, not to be passed over."""
        if name in groups or os.path.dirname(name) not in groups:
            return False
        return not any(folders[parent].sides for parent in _parents(name))

    return sorted(name for name, folder in folders.items() if folder.sides or lacks_its_files(name))


def table_name(nearly: str) -> str:
    """The name that a misnamed table should have."""
    stem = _NEARLY_A_TABLE.sub("", os.path.basename(nearly))
    return (stem or "NAME") + TABLE_SUFFIX


def tables_among(listing: Iterable[DataFolder]) -> list[str]:
    """The tables' paths below `data`."""
    return sorted(os.path.join(folder.name, table) for folder in listing for table in folder.tables)


def _parents(name: str) -> Iterator[str]:
    while "/" in name:
        name = os.path.dirname(name)
        yield name


def folders_below(data: str, layout: Layout) -> Iterator[DataFolder]:
    """A suite's `data`, and every folder below it that may be a scenario. Raises OSError."""
    real_data = os.path.realpath(data)
    searched = set()
    pending = [("", real_data, False)]
    while pending:
        name, real, in_a_scenario = pending.pop()
        try:
            with os.scandir(real) as listing:
                entries = list(listing)
        except OSError:
            if not name:
                raise
            entries = []
        names = [entry.name for entry in entries]
        sides = _sides_of(names, layout, in_a_scenario) if name else set()
        if sides and all(map(layout.is_a_part, entries)):
            yield DataFolder(name, sides, [], [name])
            continue
        prefix = f"{name}/" if name else ""
        parts = [part for part in _FOLDERS if sides and part in names]
        in_a_scenario = in_a_scenario or bool(sides)
        tables = _tables_among(names)
        if in_a_scenario:
            tables = [table for table in tables if table.endswith(TABLE_SUFFIX)]
        yield DataFolder(name, sides, tables, [prefix + part for part in parts])
        if real in searched:
            continue
        searched.add(real)
        for entry in entries:
            # A deeper `data` is that of another suite.
            if name and entry.name in ("data", *SKIPPED_FOLDERS, *parts):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append((prefix + entry.name, entry.path, in_a_scenario))
            elif entry.is_symlink() and entry.name not in tables:
                target = os.path.realpath(entry)
                if _is_followed(target, real, real_data, layout, in_a_scenario):
                    pending.append((prefix + entry.name, target, in_a_scenario))


def _sides_of(names: list[str], layout: Layout, in_a_scenario: bool) -> set[str]:
    if not in_a_scenario:
        return layout.sides(names)
    # There these are common names for a scenario's own data.
    common = {INPUT_TEXT, EXPECTED_TEXT} - layout.main_files
    return layout.sides(names) if layout.sides(set(names) - common) else set()


def _is_followed(target: str, folder: str, data: str, layout: Layout, in_a_scenario: bool) -> bool:
    if within(folder, target) or within(data, target):
        return False
    if in_a_scenario:
        # There a link is mostly data: a large tree, or a neighbour's files.
        return not within(target, data) and layout.sides_in(target) == len(BOTH_SIDES)
    # One that leads nowhere may have been a scenario.
    return os.path.isdir(target) or not os.path.exists(target)
