"""Which folders are suites, and which folders in a suite's `data` are its scenarios."""

import os
import re
from collections.abc import Iterable, Iterator

from assay.files.paths import SKIPPED_FOLDERS, within

SCENARIO_FILES = frozenset({"input.json", "expected.json"})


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


def most_scenario_files(data: str) -> int:
    """2 if a folder below `data` has both of a scenario's files, 1 if any has one, else 0."""
    most = 0
    try:
        for _, files in _folders_below(data):
            most = max(most, len(files))
            if most == len(SCENARIO_FILES):
                break
    except OSError:
        # The search reports a folder that cannot be read.
        pass
    return most


def holds_scenarios_directly(folder: str, needed: int) -> bool:
    """Whether a folder right inside it has at least `needed` of a scenario's files."""
    try:
        with os.scandir(folder) as listing:
            counts = (sum(os.path.lexists(f"{entry.path}/{name}") for name in SCENARIO_FILES) for entry in listing)
            return any(count >= needed for count in counts)
    except OSError:
        return False


def scenarios_in(data: str) -> list[str]:
    """Their names, such as `adds` or `group/inner`. Raises OSError."""
    folders = dict(_folders_below(data))
    groups = {""}
    for name in (name for name, files in folders.items() if files):
        while (name := os.path.dirname(name)) not in groups:
            groups.add(name)

    def lacks_its_files(name: str) -> bool:
        """It stands where a scenario does, so it is to fail as one, not to be passed over."""
        if name in groups or os.path.dirname(name) not in groups:
            return False
        while name := os.path.dirname(name):
            if folders[name]:
                return False
        return True

    return sorted(name for name, files in folders.items() if files or lacks_its_files(name))


def _folders_below(data: str) -> Iterator[tuple[str, set[str]]]:
    """The name of each folder, and which of a scenario's files it has."""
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
        files = scenario_files(entry.name for entry in entries) if name else set()
        if name:
            yield name, files
        if real in searched:
            continue
        searched.add(real)
        in_a_scenario = in_a_scenario or bool(files)
        for entry in entries:
            # A deeper `data` is that of another suite.
            if name and (entry.name == "data" or entry.name in SKIPPED_FOLDERS):
                continue
            below = os.path.join(name, entry.name)
            if entry.is_dir(follow_symlinks=False):
                pending.append((below, entry.path, in_a_scenario))
            elif entry.is_symlink() and _is_followed(target := os.path.realpath(entry), real, real_data, in_a_scenario):
                pending.append((below, target, in_a_scenario))


def _is_followed(target: str, folder: str, data: str, in_a_scenario: bool) -> bool:
    if within(folder, target) or within(data, target):
        return False
    if in_a_scenario:
        # There a link is mostly data: a large tree, or a neighbour's files.
        return not within(target, data) and all(os.path.lexists(f"{target}/{name}") for name in SCENARIO_FILES)
    # One that leads nowhere may have been a scenario.
    return os.path.isdir(target) or not os.path.exists(target)
