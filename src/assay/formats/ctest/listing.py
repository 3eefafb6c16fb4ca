"""Asking ctest what a build tree holds."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from assay import AssayError, Check
from assay.files.json_text import end_of_value
from assay.files.paths import from_here, within
from assay.formats.ctest.trees import FILE, SCRATCH_PREFIX, subfolders
from assay.process.capture import Whole
from assay.process.launch import describe_exit
from assay.process.processes import Processes
from assay.process.programs import install_command

OLDEST = (3, 20)
_MAX_LISTING_BYTES = 512 << 20
_MARK = "assay-folder"
CUSTOM_FILE = "CTestCustom.cmake"

# Even to list tests, ctest replaces Testing/Temporary/LastTest.log where it is started. So it is started in a scratch
# folder, whose files lead to the tree's. This makes paths mean there what they do at the tree's top.
_AS_IN_THE_TREE = """
foreach(assay_name SOURCE BINARY CURRENT_SOURCE CURRENT_BINARY)
  set(CMAKE_${assay_name}_DIR "$ENV{ASSAY_BUILD_TREE}")
endforeach()
macro(include assay_file)
  if(EXISTS "$ENV{ASSAY_BUILD_TREE}/${assay_file}" AND NOT IS_ABSOLUTE "${assay_file}")
    _include("$ENV{ASSAY_BUILD_TREE}/${assay_file}" ${ARGN})
  else()
    _include("${assay_file}" ${ARGN})
  endif()
endmacro()
"""
_TREE = 'subdirs("$ENV{ASSAY_BUILD_TREE}")\n'
_CUSTOM = """
if(EXISTS "$ENV{ASSAY_BUILD_TREE}/CTestCustom.cmake")
  include("$ENV{ASSAY_BUILD_TREE}/CTestCustom.cmake")
else()
  include("$ENV{ASSAY_BUILD_TREE}/CTestCustom.ctest" OPTIONAL)
endif()
"""
# ctest runs these commands before and after all tests, and does so even to list them. Here they become tests.
_NO_COMMANDS = "unset(CTEST_CUSTOM_PRE_TEST)\nunset(CTEST_CUSTOM_POST_TEST)\n"
_CUSTOM_COMMANDS = """
foreach(assay_name CTEST_CUSTOM_PRE_TEST CTEST_CUSTOM_POST_TEST)
  foreach(assay_command IN LISTS ${assay_name})
    separate_arguments(assay_command UNIX_COMMAND "${assay_command}")
    if(NOT assay_command STREQUAL "")
      add_test(${assay_name} ${assay_command})
      set_tests_properties(${assay_name} PROPERTIES WORKING_DIRECTORY "$ENV{ASSAY_BUILD_TREE}")
    endif()
  endforeach()
endforeach()
"""

# ctest does not say which file declared a test. This reads the tree with a marker test on each side of every folder.
_WITH_MARKERS = """
foreach(assay_command subdirs add_subdirectory)
  macro(${assay_command})
    foreach(assay_folder ${ARGV})
      add_test("assay-folder>${assay_folder}" NOT_AVAILABLE)
      _subdirs("${assay_folder}")
      add_test("assay-folder<" NOT_AVAILABLE)
    endforeach()
  endmacro()
endforeach()
"""


@dataclass(slots=True)
class ListedTest:
    name: str
    number: int
    """ctest's own, from 1."""
    folder: str
    """Of the file that declares it."""
    command: Sequence[str]
    """Empty if ctest found no executable."""
    properties: dict[str, Any]
    available: bool
    """False if it does not exist in this configuration."""
    is_custom: bool = False
    """It is a command of CTestCustom.cmake, and no test to ctest."""


class CTest:
    """The ctest program, for one build tree."""

    def __init__(self, top: str, config: str | None, processes: Processes) -> None:
        self._top = top
        self._file = os.path.join(top, FILE)
        self._config = ["-C", config] if config else []
        self._processes = processes

    def tests(self) -> list[ListedTest]:
        self._check_version()
        described = _by_name((entry["name"], entry) for entry in self._described(_TREE))
        folders = _by_name(self._folders() if subfolders(self._top) else ())
        tests = []
        # The JSON leaves out the tests of other configurations, which ctest fails when it runs them.
        for number, name in self._numbered(_TREE):
            entry = described[name].popleft() if described[name] else {}
            properties = {item["name"]: item["value"] for item in entry.get("properties", ())}
            folder = folders[name].popleft() if folders[name] else self._top
            tests.append(ListedTest(name, number, folder, entry.get("command", ()), properties, available=bool(entry)))
        if lost := next((name for name, left in described.items() if left), None):
            remedy = "give it a name of one line, which is the same each time the tree is read"
            raise AssayError(f"ctest's two listings disagree on the test {lost!r}", self._file, help=remedy)
        return self._with_custom_commands(tests)

    def selected(self, tests: Sequence[ListedTest], filters: Sequence[str]) -> set[int]:
        """The numbers of those among `tests` that ctest would run with these flags, fixtures included."""
        chosen = self._numbered(_TREE, *filters)
        if "-E" not in filters[::2] or "-R" in filters[::2]:
            return {number for number, _ in chosen}
        # With -E alone, ctest numbers only the tests that remain. Tests of one name stay or go together.
        pattern = filters[filters[::2].index("-E") * 2 + 1]
        by_name = _by_name((test.name, test.number) for test in tests)
        original = {number: by_name[name].popleft() for number, name in self._numbered(_TREE, "-E", pattern)}
        return {original[number] for number, _ in chosen}

    def command_of(self, number: int, name: str) -> Sequence[str]:
        """As ctest finds it now, after earlier tests may have built it."""
        entries = self._described(_TREE, "-I", f"{number},{number}", "-FA", ".*")
        return next((entry.get("command", ()) for entry in entries if entry["name"] == name), ())

    def _with_custom_commands(self, tests: list[ListedTest]) -> list[ListedTest]:
        """Those of CTestCustom.cmake, as the set-up and clean-up of a fixture that every test requires."""
        has_file = any(os.path.isfile(os.path.join(self._top, name)) for name in (CUSTOM_FILE, "CTestCustom.ctest"))
        entries = self._described(_CUSTOM + _CUSTOM_COMMANDS) if tests and has_file else []
        if not entries:
            return tests
        for test in tests:
            test.properties["FIXTURES_REQUIRED"] = [*test.properties.get("FIXTURES_REQUIRED", ()), CUSTOM_FILE]
        custom: list[ListedTest] = []
        for number, entry in enumerate(entries, tests[-1].number + 1):
            role = "FIXTURES_SETUP" if entry["name"] == "CTEST_CUSTOM_PRE_TEST" else "FIXTURES_CLEANUP"
            before = custom if role == "FIXTURES_SETUP" else tests + custom
            earlier = [one.name for one in before]
            name = f"{entry['name']}.{len(custom) + 1}"
            properties = {role: [CUSTOM_FILE], "DEPENDS": earlier, "TIMEOUT": 0}
            command = entry.get("command", ())
            custom.append(ListedTest(name, number, self._top, command, properties, available=True, is_custom=True))
        return tests + custom

    def _check_version(self) -> None:
        remedy = "install CMake {}.{} or later (apt install cmake, or pip install cmake)".format(*OLDEST)
        if not shutil.which("ctest"):
            raise AssayError(f"needs ctest, which is not on PATH: {remedy}", self._file)
        version = version_in(self._ask("", "--version"))
        if not version or version < OLDEST:
            found = "version {}.{}".format(*version) if version else "unknown"
            raise AssayError(f"the ctest on PATH is {found}: {remedy}", self._file)

    def _described(self, script: str, *arguments: str) -> list[dict[str, Any]]:
        text = self._ask(script, "--show-only=json-v1", *self._config, *arguments)
        # message(STATUS) in a test file prints before the document.
        found = re.search(r'(?m)^\{\s*"backtraceGraph"', text)
        start = found.start() if found else 0
        try:
            document = json.loads(text[start : end_of_value(text, start)])
            return list(document["tests"])
        except (ValueError, KeyError, TypeError):
            remedy = "see what `ctest --show-only=json-v1` prints there"
            raise AssayError("ctest gave no list of tests", self._file, help=remedy) from None

    def _numbered(self, script: str, *arguments: str) -> list[tuple[int, str]]:
        lines = re.findall(r"(?m)^  Test +#(\d+): (.*)$", self._ask(script, "-N", *self._config, *arguments))
        return [(int(number), name.removesuffix(" (Disabled)")) for number, name in lines]

    def _folders(self) -> list[tuple[str, str]]:
        try:
            listed = self._numbered(_WITH_MARKERS + _TREE)
        except AssayError:
            # The tree cannot be read through the markers. All its tests are then named as the top one's.
            return []
        found, stack = [], [self._top]
        for _, name in listed:
            if name.startswith(f"{_MARK}>"):
                stack.append(os.path.normpath(os.path.join(stack[-1], name.partition(">")[2])))
            elif name == f"{_MARK}<":
                stack.pop()
            else:
                found.append((name, stack[-1]))
        return found

    def _ask(self, script: str, *arguments: str) -> str:
        """What ctest prints for a tree whose file is `script`."""
        output = Whole(_MAX_LISTING_BYTES)
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
            for name, text in ((FILE, script), (CUSTOM_FILE, _CUSTOM + _NO_COMMANDS)):
                with open(os.path.join(scratch, name), "w") as file:
                    file.write(_AS_IN_THE_TREE + text)
            env = {**os.environ, "ASSAY_BUILD_TREE": self._top, "PWD": scratch}
            child = self._processes.run(["ctest", *arguments], env=env, cwd=scratch, stdout=output)
        complaint = child.stderr.text()
        if "CMake Error" in complaint:
            raise self._cmake_error(complaint[complaint.index("CMake Error") :], scratch)
        if child.exit_code or output.problem:
            cause = output.problem or describe_exit(child.exit_code or 0)
            raise AssayError(f"ctest {cause}: {' '.join(complaint.split())[:400]}", self._file)
        return os.fsdecode(output.data())

    def _cmake_error(self, complaint: str, scratch: str) -> AssayError:
        explanation = re.sub(r"\ACMake Error at .+?:\d+.*", "", complaint).partition("Call Stack")[0]
        message = f"ctest cannot read it: {' '.join(explanation.split())[:400]}"
        remedy = "correct it, or run cmake again"
        for path, line in re.findall(r"(?m)(?:CMake Error at |^  )(/.+?):(\d+)", complaint):
            # A place in the scratch folder tells the user nothing.
            if not within(os.path.realpath(path), os.path.realpath(scratch)):
                return AssayError(message, from_here(path), int(line), help=remedy)
        return AssayError(message, from_here(self._file), help=remedy)


def version_in(text: str) -> tuple[int, int] | None:
    found = re.search(r"version (\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


def _by_name(pairs: Iterable[tuple[str, Any]]) -> defaultdict[str, deque[Any]]:
    queues: defaultdict[str, deque[Any]] = defaultdict(deque)
    for name, value in pairs:
        queues[name].append(value)
    return queues


_VERSION_TIMEOUT_S = 10


def doctor() -> list[Check]:
    return [_check_ctest()]


def _check_ctest() -> Check:
    path = shutil.which("ctest")
    if not path:
        return Check("ctest", "cannot run: ctest is not on PATH", install_command("cmake"))
    try:
        asked = subprocess.run(
            [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_TIMEOUT_S
        )
        version = version_in(asked.stdout.decode(errors="replace"))
    except (OSError, subprocess.TimeoutExpired):
        version = None
    found = f"{path} is version {version[0]}.{version[1]}" if version else f"{path} does not tell its version"
    if version and version >= OLDEST:
        return Check("ctest", f"can run: {found}")
    needed = "{}.{} or later is needed".format(*OLDEST)
    return Check("ctest", f"cannot run: {found}, and {needed}", "pip install --upgrade cmake")
