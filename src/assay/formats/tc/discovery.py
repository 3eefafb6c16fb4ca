"""Which folders are suites, and which folders in a suite's `data` are its scenarios."""

import enum
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from assay import Folder, Problem
from assay.files.paths import SKIPPED_FOLDERS, relative, within, wrong_name

SCENARIO_FILES = frozenset({"input.json", "expected.json"})
GLOBAL_HOOKS = ("global_setup", "global_teardown")
GLOBAL_FOLDER = ".tc/hooks"


class SuiteEvidence(enum.Enum):
    """Why a folder is taken for a suite. Projects have unrelated `run` scripts, and unrelated `data` folders."""

    SCENARIOS = enum.auto()
    RUN_BESIDE_DATA = enum.auto()
    ONLY_NAMED = enum.auto()
    """The user named it, and it has one part of a suite. That counts only if it holds no other tests."""


class DataFolder(NamedTuple):
    """A folder below a suite's `data`."""

    name: str
    files: set[str]
    """Which of a scenario's two files it has."""
    has_only_those: bool


def evidence_of_a_suite(folder: Folder) -> SuiteEvidence | None:
    """None if the folder is no suite. What is nearly one is reported."""
    if folder.path.endswith("/.tc"):
        _refuse_misplaced_hooks(folder)
    run = folder.entries.get("run")
    data = folder.entries.get("data")
    has_run = run is not None and not os.path.isdir(run)
    executable = has_run and os.access(f"{folder.path}/run", os.X_OK)
    files = _most_scenario_files(data.path) if data else 0
    lacks_scenarios = executable and not files
    if _refuse_misnamed_data(folder, whatever_the_name=lacks_scenarios) and not files:
        return None
    if lacks_scenarios and _refuse_scenarios_beside_run(folder):
        return None
    if files == len(SCENARIO_FILES) or (files and (has_run or _has_marks(folder))):
        return SuiteEvidence.SCENARIOS
    if run and executable and data and not os.path.isfile(data) and not run.is_symlink():
        return SuiteEvidence.RUN_BESIDE_DATA
    if folder.named and (has_run or files):
        return SuiteEvidence.ONLY_NAMED
    if files:
        message = "is not taken for a suite: it has no `run`, and no scenario with both its files"
        folder.warn(Problem(message, relative(folder.path, folder.root), help="if it is one, name it directly"))
    return None


def _refuse_scenarios_beside_run(folder: Folder) -> bool:
    """Reports a suite whose `data` folder was forgotten, and says whether this is one."""
    if not _holds_scenarios_directly(folder.path, len(SCENARIO_FILES)) or "data" in folder.entries:
        return False
    message = "has scenarios beside its `run`, where they are not run"
    folder.refuse(Problem(message, relative(folder.path, folder.root), help="move them into a folder named data"))
    return True


def _refuse_misnamed_data(folder: Folder, *, whatever_the_name: bool) -> bool:
    """Reports each folder of scenarios that is not called `data`, and says whether there was one."""
    refused = False
    for name, entry in folder.entries.items():
        if name == "data":
            continue
        if name.lower() == "data":
            needed = 1 if "run" in folder.entries else len(SCENARIO_FILES)
        elif whatever_the_name and name not in SKIPPED_FOLDERS:
            needed = len(SCENARIO_FILES)
        else:
            continue
        if _holds_scenarios_directly(entry.path, needed):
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


def scenario_files(names: Iterable[str]) -> set[str]:
    """Which of a scenario's two files are among the names, even if misnamed, which is an error later."""
    return {name.lower().removesuffix(".txt") for name in names} & SCENARIO_FILES


def misnamed_among(names: Iterable[str], wanted: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that differs from an absent, wanted one in case, punctuation or `.txt`; and the one it should be."""
    names = list(names)
    absent = {_bare(name): name for name in wanted if name not in names}
    for name in names:
        if meant := absent.get(_bare(name)):
            yield name, meant


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower().removesuffix(".txt"))


def _most_scenario_files(data: str) -> int:
    """2 if a folder below `data` has both of a scenario's files, 1 if any has one, else 0."""
    most = 0
    try:
        for folder in folders_below(data):
            most = max(most, len(folder.files))
            if most == len(SCENARIO_FILES):
                break
    except OSError:
        # The search reports a folder that cannot be read.
        pass
    return most


def _holds_scenarios_directly(folder: str, needed: int) -> bool:
    """Whether a folder right inside it has at least `needed` of a scenario's files."""
    try:
        with os.scandir(folder) as listing:
            return any(_count_scenario_files(entry.path) >= needed for entry in listing)
    except OSError:
        return False


def _count_scenario_files(folder: str) -> int:
    return sum(os.path.lexists(f"{folder}/{name}") for name in SCENARIO_FILES)


def scenarios_among(listing: Iterable[DataFolder]) -> list[str]:
    """The scenarios' names, such as `adds` or `group/inner`."""
    folders = {folder.name: folder.files for folder in listing}
    groups = {""}
    for name, files in folders.items():
        if files and "/" in name:
            groups.update(_parents(name))

    def lacks_its_files(name: str) -> bool:
        """It stands where a scenario does, so it is to fail as one, not to be passed over."""
        if name in groups or os.path.dirname(name) not in groups:
            return False
        return not any(folders[parent] for parent in _parents(name))

    return sorted(name for name, files in folders.items() if files or lacks_its_files(name))


def _parents(name: str) -> Iterator[str]:
    while "/" in name:
        name = os.path.dirname(name)
        yield name


def folders_below(data: str) -> Iterator[DataFolder]:
    """Every folder below a suite's `data`. Raises OSError."""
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
        files: set[str] = set()
        if name:
            files = scenario_files(entry.name for entry in entries)
            has_only_those = len(entries) == len(files) == len(SCENARIO_FILES) and all(map(_is_plain_file, entries))
            yield DataFolder(name, files, has_only_those)
            if has_only_those:
                continue
        if real in searched:
            continue
        searched.add(real)
        in_a_scenario = in_a_scenario or bool(files)
        prefix = f"{name}/" if name else ""
        for entry in entries:
            # A deeper `data` is that of another suite.
            if name and (entry.name == "data" or entry.name in SKIPPED_FOLDERS):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append((prefix + entry.name, entry.path, in_a_scenario))
            elif entry.is_symlink():
                target = os.path.realpath(entry)
                if _is_followed(target, real, real_data, in_a_scenario):
                    pending.append((prefix + entry.name, target, in_a_scenario))


def _is_plain_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False)


def _is_followed(target: str, folder: str, data: str, in_a_scenario: bool) -> bool:
    if within(folder, target) or within(data, target):
        return False
    if in_a_scenario:
        # There a link is mostly data: a large tree, or a neighbour's files.
        return not within(target, data) and _count_scenario_files(target) == len(SCENARIO_FILES)
    # One that leads nowhere may have been a scenario.
    return os.path.isdir(target) or not os.path.exists(target)
