"""One case of a suite, whether it is a folder or a line of a table: what it gives the runner, and what it expects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from assay import BrokenTest, Difference, ExecutionSpace, TestCase, TestSpec
from assay.compare.rules import why_vacuous
from assay.formats.tc.settings import Settings, rules_of

if TYPE_CHECKING:
    from assay.compare.matcher import Comparison
    from assay.formats.tc.replies import Answer

# In the settings of a case that is a line of a table: that line, and the case's name within its suite.
ROW = "row"
ROW_NAME = "scenario"
# In the settings of a case that is not to run: why not.
SKIPPED = "skipped"
# In `case.fixtures`: the runner that answers many scenarios, and what records the lines of tables.
PERSISTENT_RUNNER = "tc-runner"
TABLE_WRITER = "tc-tables"
# In the settings of a suite's hooks: whoever uses them starts and stops them.
ON_DEMAND = "on_demand"
# In `case.shared` under --update: by `ID/FILE`, another scenario of the run that has the same expected file.
SHARED_EXPECTED = "tc_shared_expected"


class Given(NamedTuple):
    """What the runner gets."""

    title: str
    text: str
    """As reports show it."""
    path: str | None
    """The file that is its input."""
    arguments: Sequence[str] | None = None
    is_a_copy: bool = False


class Expected(NamedTuple):
    """What one output is to be."""

    name: str
    """As messages call it."""
    saved: bytes
    text: str = ""
    values: list[Any] | None = None
    """None if it is text, and not JSON."""


@dataclass(slots=True)
class Expectations:
    answers: list[Expected] = field(default_factory=list)
    """The right answers on stdout. With none, it must be empty."""
    exit_code: str | None = None
    stderr: Expected | None = None
    files: Mapping[str, Expected] = field(default_factory=dict)
    """By their paths from the runner's folder."""
    needs_json: bool = False
    is_unfinished: bool = False
    """Under --update: a part of it is still to be recorded."""
    is_new: bool = False
    """Under --update: all of it is."""
    has_own_exit_code: bool = False
    is_a_choice: bool = False


# The parts of an answer. Each file that the runner wrote is one too, under its name in the scenario.
EXIT = "exit code"
STDOUT = "stdout"
STDERR = "stderr"
NO_OUTPUT = Expected("no output", b"")


@dataclass(slots=True)
class Findings:
    reasons: dict[str, str] = field(default_factory=dict)
    """For each part that is wrong."""
    differences: list[Difference] = field(default_factory=list)
    nearest: Expected = NO_OUTPUT
    """Of the right answers, the one from which stdout differs least."""
    fuzzy_score: float | None = None

    def add(self, part: str, reason: str, comparison: Comparison) -> None:
        self.reasons[part] = reason
        for difference in comparison.differences:
            if part != STDOUT:
                path = part if difference.path == "$" else f"{part} {difference.path}"
                difference = replace(difference, path=path)
            self.differences.append(difference)


class Recording(NamedTuple):
    """What --update is to write."""

    summary: str
    write: Callable[[], None]
    is_queued: bool = False
    """`write` only hands it to a fixture, which says when it has been written."""


class Scenario:
    """A case's own side of a run. `folders.py` and `rows.py` have the two kinds."""

    folder: str
    """For TC_DATA_DIR."""
    needs_own_folder = False
    can_be_recorded = True

    def given(self, space: ExecutionSpace | None) -> Given:
        """Without `space`, it is only read."""
        raise NotImplementedError

    def expectations(self, *, updating: bool) -> Expectations:
        raise NotImplementedError

    def stage(self, folder: str) -> None:
        """Put its files into the folder where the runner is to start."""

    def hook(self, name: str) -> str | None:
        """The path of its own `setup.sh` or `teardown.sh`."""
        return None

    def records_text(self, expected: Expectations) -> bool:
        """Whether --update takes stdout for text, even if it could be read as JSON."""
        return False

    def recording(self, case: TestCase, expected: Expectations, answer: Answer, findings: Findings) -> Recording:
        raise NotImplementedError


class ChecksNothing(BrokenTest):
    """No output could differ from this expectation."""


def refuse_vacuous(values: list[Any], shown: str, settings: Settings, line: int | None = None) -> None:
    reasons = [why_vacuous(value, rules_of(settings)) for value in values]
    if all(reasons) and not settings.compares_text:
        raise ChecksNothing(f"checks nothing: {reasons[0]}", shown, line, help="write what the output must hold")


def demands_failure(exit_code: str | None) -> bool:
    """Then the exit code is a check of its own, and stdout may go unsaid."""
    return exit_code not in (None, "0", "any")


def scenario_name(spec: TestSpec) -> str:
    """Its name within its suite. That of a folder is its path below `data`."""
    if ROW_NAME in spec.settings:
        return str(spec.settings[ROW_NAME])
    data = "data/" if spec.suite == "." else f"{spec.suite}/data/"
    return spec.path.removeprefix(data)
