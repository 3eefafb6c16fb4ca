"""A scenario's files, and what a suite's programs are told about them."""

import itertools
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from assay import AssayError, BrokenTest, ExecutionSpace, Target, TestSpec
from assay.compare.rules import why_vacuous
from assay.files.json_text import parse_json
from assay.files.paths import absolute, relative, within
from assay.files.text import decode, read_bytes
from assay.formats.tc.settings import Settings, rules_of
from assay.process.launch import describe_exit
from assay.process.programs import resolve_command

# Entries of one folder that a clean copy gets links to. Without a bound, the work would grow with the square.
_MOST_LINKED = 1000

# How interpreters say that they lack a script, a module or a program. Each group is its name.
_MISSING_CODE = "(?m)" + "|".join(
    [
        r": can't open file '(.+)': \[Errno",
        r": No module named '?([\w.]+)",
        r"^ImportError: (?:cannot import name ')?([^':\n]+)",
        r'^  File "(.+\.py)", line \d+\n(?:    .*\n){1,2}(?:Syntax|Indentation|Tab)Error: ',
        r"in _execute_child\n(?:    .*\n){0,2}(?:FileNotFound|Permission)Error: .*: '(.+)'$",
        r": Cannot find (?:module|package) '([^'\n]+)'",
        r"^Error: spawn(?:Sync)? (.+) ENOENT$",
        r" -- (.+) \(LoadError\)$",
        r"^Can't (?:locate|open perl script) \"?([^\s\"]+)(?: in @INC|\")",
        r"^Error: (?:Could not find or load main class|Unable to access jarfile) (\S+)",
        r"sh: \d+: (?:[Cc]an't|cannot) open ([^:\n]+)",
    ]
)
_MOST_SEARCHED_CHARACTERS = 8000


class JsonFile(NamedTuple):
    saved: bytes
    text: str
    values: list[Any]


def read_json(path: str, shown: str, *, unique_keys: bool = False) -> JsonFile:
    try:
        saved = read_bytes(path, shown)
        text = decode(saved, shown)
        return JsonFile(saved, text, parse_json(text, shown, unique_keys=unique_keys))
    except AssayError as error:
        raise BrokenTest(*error.args) from None


class ChecksNothing(BrokenTest):
    """No output could differ from this expected file."""


def read_expected(path: str, shown: str, settings: Settings) -> JsonFile:
    expected = read_json(path, shown, unique_keys=not settings.compares_text)
    refuse_vacuous(expected.values, shown, settings)
    return expected


def refuse_vacuous(values: list[Any], shown: str, settings: Settings) -> None:
    reasons = [why_vacuous(value, rules_of(settings)) for value in values]
    if all(reasons) and not settings.compares_text:
        raise ChecksNothing(f"checks nothing: {reasons[0]}", shown, help="write what the output must hold")


def scenario_name(spec: TestSpec) -> str:
    """Its path below the suite's `data`."""
    data = "data/" if spec.suite == "." else f"{spec.suite}/data/"
    return spec.path.removeprefix(data)


@lru_cache(maxsize=64)
def settings_of(frozen: Mapping[str, Any]) -> Settings:
    return Settings(**{key: value for key, value in frozen.items() if key in Settings._fields})


def suite_variables(frozen: Mapping[str, Any], root: str) -> dict[str, str]:
    return {"TC_SUITE_PATH": absolute(frozen["suite"], root), "TC_ROOT": absolute(frozen["test_root"], root)}


def runner_command(frozen: Mapping[str, Any], root: str, target: Target | None) -> list[str]:
    """The suite's `run`, or the target's runner. The caller's folder may be any, so its paths become absolute."""
    words = target.settings.get("runner") if target else None
    if not words:
        return [f"{absolute(frozen['suite'], root)}/run"]
    return resolve_command(words, root)


def exit_error(code: int, stderr: str, given: str, when: str = "", remedy: str | None = None) -> AssayError:
    """The error for a runner that failed on the input `given`. It is a BrokenTest if the program was never reached."""
    message = f"the runner {describe_exit(code)}{when}"
    if code in (126, 127):
        return BrokenTest(message, help="a program that it calls is missing, or is not executable")
    for found in re.finditer(_MISSING_CODE, stderr[-_MOST_SEARCHED_CHARACTERS:]):
        missing = found[found.lastindex or 0]
        # An interpreter may be the program under test, and fail on what a scenario asks it to load.
        if missing not in given:
            return BrokenTest(f"{message}: it could not load {missing}", help="install that, or correct its path")
    return AssayError(message, help=remedy)


def clean_copy(folder: str, text: str, space: ExecutionSpace) -> str:
    """The path of a UTF-8 copy of a scenario's input, amid links to what lies round the original in the project."""
    data = os.path.dirname(folder)
    original = os.path.dirname(data)
    if within(original, space.root):
        original = space.root
    mirror = space.scratch()
    for step in (*relative(folder, original).split("/"), "input.json"):
        with os.scandir(original) as listing:
            for entry in itertools.islice(listing, _MOST_LINKED):
                is_another_scenario = original == data and entry.is_dir()
                if entry.name != step and not is_another_scenario:
                    os.symlink(entry.path, os.path.join(mirror, entry.name))
        original = os.path.join(original, step)
        mirror = os.path.join(mirror, step)
        if original != f"{folder}/input.json":
            os.mkdir(mirror)
    with open(mirror, "wb") as file:
        file.write(text.encode())
    return mirror
