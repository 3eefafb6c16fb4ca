"""tc's way to ask for a run: its variables, `--parallel`, `@TAG`, and a target's runner."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from assay import Argument, Option
from assay.formats.tc.settings import boolean, convert, one_of, whole_number

if TYPE_CHECKING:
    from assay.files.toml import Table

TESTS_FOLDER = "tests"

PARALLEL: Option[int] = Option(
    "--parallel",
    metavar="[N]",
    help="-j N.",
    type=int,
    optional_value=("[0-9]+", "-1"),
    affects_verdict=False,
    implies=lambda jobs: {} if jobs == -1 else {"jobs": jobs},
)

# Each variable, the option that it sets, and how its text becomes the option's value. Later ones win.
_RUN_VARIABLES: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("TC_PARALLEL_DEFAULT", "jobs", whole_number),
    ("TC_FAIL_FAST", "fail_fast", boolean),
    ("TC_OUTPUT_FORMAT", "output", one_of("human", "json", "jsonl")),
    ("TC_FANCY_OUTPUT", "live", boolean),
    ("TC_NO_ANIMATION", "animate", lambda text: not boolean(text)),
    ("TC_NO_COLOR", "color", lambda text: False if boolean(text) else None),
    ("TC_LOG_LEVEL", "verbosity", lambda text: {"0": 1, "3": -1}.get(one_of("0", "1", "2", "3")(text))),
    ("TC_VERBOSE", "verbosity", lambda text: 1 if boolean(text) else None),
    ("TC_DEBUG", "verbosity", lambda text: 1 if boolean(text) else None),
)


def defaults() -> Mapping[str, Any]:
    options = {}
    for name, option, read in _RUN_VARIABLES:
        text = os.environ.get(name, "").strip()
        value = convert(name, text, read, None) if text else None
        if value is not None:
            options[option] = value
    return options


def log_file() -> str | None:
    """tc's running log. Written only for those who show that they want it."""
    folder = os.environ.get("TC_REPORT_DIR")
    name = os.environ.get("TC_LOG_FILE")
    path = os.path.abspath(os.path.join(folder or "tc/tmp", name or "report.jsonl"))
    is_wanted = folder or name or os.path.isdir(os.path.dirname(path))
    return path if is_wanted else None


def tag_argument(word: str) -> Argument | None:
    """`@TAG` selects by a tag, and `@all` everything, in `tests/` if there is one."""
    if not word.startswith("@"):
        return None
    folder = os.path.abspath(TESTS_FOLDER if os.path.isdir(TESTS_FOLDER) else ".")
    return Argument(folder, tags=() if word == "@all" else (word[1:],), only_if_alone=True)


def check_runner(target: Table) -> None:
    runner = target.texts("runner")
    if not (runner and runner[0].strip()):
        raise target.error("runner", "is blank", "give a command, or remove the key to test each suite's `run`")
