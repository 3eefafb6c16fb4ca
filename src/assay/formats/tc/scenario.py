"""A scenario's files, and what a suite's programs are told about them."""

import itertools
import os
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

# Entries of one folder that a clean copy gets links to. Without a bound, the work would grow with the square.
_MOST_LINKED = 1000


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
    return spec.path.removeprefix("data/" if spec.suite == "." else f"{spec.suite}/data/")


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
    return [
        os.path.normpath(absolute(word, root))
        if ("/" in word if index == 0 else os.path.isfile(absolute(word, root)))
        else word
        for index, word in enumerate(words)
    ]


def exit_error(code: int, when: str = "", remedy: str | None = None) -> AssayError:
    """For a runner that failed. A shell's 126 and 127 say that the program to be tested never started."""
    message = f"the runner {describe_exit(code)}{when}"
    if code in (126, 127):
        return BrokenTest(message, help="a program that it calls is missing, or is not executable")
    return AssayError(message, help=remedy)


def clean_copy(folder: str, text: str, space: ExecutionSpace) -> str:
    """The path of a UTF-8 copy of a scenario's input, amid links to what lies round the original in the project."""
    data = os.path.dirname(folder)
    original = space.root if within(data, space.root) and data != space.root else os.path.dirname(data)
    mirror = space.scratch()
    for step in (*relative(folder, original).split("/"), "input.json"):
        with os.scandir(original) as listing:
            for entry in itertools.islice(listing, _MOST_LINKED):
                if entry.name != step and not (original == data and entry.is_dir()):
                    os.symlink(entry.path, os.path.join(mirror, entry.name))
        original, mirror = os.path.join(original, step), os.path.join(mirror, step)
        if original != f"{folder}/input.json":
            os.mkdir(mirror)
    with open(mirror, "wb") as file:
        file.write(text.encode())
    return mirror
