"""What can be told of a build tree's folders without starting ctest."""

import os
import re
from collections.abc import Iterable

FILE = "CTestTestfile.cmake"
# Of the folders in which assay starts ctest. One lies in the project if TMPDIR does, and a killed run leaves it there.
SCRATCH_PREFIX = ".assay-ctest-"
# The kind of the fixture that owns what a tree's set-up tests leave running.
SERVICES = "ctest-services"


def trees_above(path: str, limit: str) -> Iterable[str]:
    while path not in (limit, "/"):
        path = os.path.dirname(path)
        if os.path.isfile(os.path.join(path, FILE)):
            yield path


def read_test_file(folder: str) -> str:
    return text_of(folder, FILE)


def text_of(folder: str, name: str) -> str:
    """Empty if the file cannot be read."""
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def subfolders(folder: str) -> list[str]:
    """The folders that a file names for ctest to enter, as they are written."""
    text = read_test_file(folder)
    calls = re.findall(r'(?im)^[ \t\ufeff]*(?:subdirs|add_subdirectory)[ \t]*\(((?:"[^"]*"|[^"()])*+)\)', text)
    return [quoted or bare for call in calls for quoted, bare in re.findall(r'"([^"]*)"|([^\s"]+)', call)]


def enters(above: str, folder: str) -> bool:
    """Whether ctest goes from one folder into the other. An external project may lie in a tree and be no part of it."""
    return any("${" in name or os.path.normpath(os.path.join(above, name)) == folder for name in subfolders(above))


def builds_the_same(folder: str, other: str) -> bool:
    """Whether each is the top of a build of one project, as `build/debug` and `build` may be."""
    sources, others = (
        re.findall(r"(?m)^CMAKE_HOME_DIRECTORY:.*", text_of(one, "CMakeCache.txt")) for one in (folder, other)
    )
    return bool(sources) and sources == others


def entered_folders(top: str) -> list[str]:
    """The top and every folder with a file that ctest reads from there."""
    folders = [top]
    seen = {os.path.realpath(top)}
    for folder in folders:
        for name in subfolders(folder):
            below = os.path.realpath(os.path.join(folder, name))
            if below not in seen and os.path.isfile(os.path.join(below, FILE)):
                seen.add(below)
                folders.append(below)
    return folders


def unreached_tests(top: str) -> str | None:
    """The first folder below the top that declares tests, and that ctest does not enter."""
    entered = {os.path.realpath(folder) for folder in entered_folders(top)}
    with_file = sorted(folder for folder, _, files in os.walk(top) if FILE in files)
    for folder in with_file:
        # gtest_discover_tests leaves an include.
        declares = re.search(r"(?im)^[ \t]*(add_test|include)[ \t]*\(", read_test_file(folder))
        if declares and os.path.realpath(folder) not in entered:
            return folder
    return None
