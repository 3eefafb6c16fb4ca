"""Data that a case saves for those that depend on it."""

import ast
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

TEST_DATA_FILE_NAME = "testdata.repr"
_CASE_FILE = "vvtest_util.py"
_FACTS = ("NAME", "TESTID", "DEPDIRS")


def save_test_data(**values: Any) -> None:
    """Add to what this case has saved."""
    file = get_data_file_pathname()
    saved = read_test_data_file(file) if os.path.exists(file) else {}
    Path(file).write_text(f"{saved | values!a}\n")


def read_test_data(testid: str | None = None) -> dict[str, Any]:
    """What this case saved, or the dependency that `find_depdir` finds."""
    folder = _own_directory() if testid is None else find_depdir(testid)
    return read_test_data_file(os.path.join(folder, TEST_DATA_FILE_NAME))


def read_test_data_file(filename: str) -> dict[str, Any]:
    try:
        # literal_eval would refuse the floats nan and inf.
        return dict(eval(Path(filename).read_text(), {"nan": math.nan, "inf": math.inf}))
    except (NameError, SyntaxError) as error:
        raise ValueError(f"{filename} cannot be read back ({error}): save only plain Python values") from None


def get_data_file_pathname() -> str:
    return os.path.join(_own_directory(), TEST_DATA_FILE_NAME)


def find_depdir(testid: str) -> str:
    """The directory of a case that this one depends on, directly or not."""
    cases: dict[str, dict[str, Any]] = {}
    waiting = [_own_directory()]
    while waiting:
        folder = waiting.pop()
        if folder not in cases and os.path.exists(os.path.join(folder, _CASE_FILE)):
            cases[folder] = _facts(folder)
            waiting += reversed(cases[folder]["DEPDIRS"])
    found = search_depdirs_for_testid(cases, testid)
    if found is None:
        raise LookupError(f"this case depends on none named {testid!r}")
    return found


def search_depdirs_for_testid(depdirs: Mapping[str, Mapping[str, Any]], testid: str) -> str | None:
    """By the whole name, else by its end, else by the family."""
    whole = [folder for folder, case in depdirs.items() if case["TESTID"] == testid]
    by_end = [folder for folder, case in depdirs.items() if case["TESTID"].endswith(testid)]
    by_family = [folder for folder, case in depdirs.items() if case["NAME"] == testid]
    return next(iter(whole + by_end + by_family), None)


def _own_directory() -> str:
    """The script may have left it, but it is on the module path."""
    holding = (folder for folder in sys.path if os.path.exists(os.path.join(folder, _CASE_FILE)))
    return os.path.abspath(next(holding, "."))


def _facts(folder: str) -> dict[str, Any]:
    """Read and not run, since running it would load this case's values."""
    facts: dict[str, Any] = {}
    for statement in ast.parse(Path(folder, _CASE_FILE).read_bytes()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in _FACTS:
                facts.setdefault(name, ast.literal_eval(value))
    return facts
