"""How a case is run and judged. Behaviour varies here, never by subclassing TestCase."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay.model.problems import AssayError
from assay.model.results import Verdict
from assay.model.status import Status
from assay.process.launch import describe_exit

if TYPE_CHECKING:
    from assay.execute.case import TestCase


class ExecutionPolicy:
    """Plain synchronous code. Raise AssayError for bad input; any exception makes the case an `error`."""

    def __init__(self, case: TestCase | None = None) -> None:
        """A format's `policy` is called with the case, so a subclass may take it here."""

    def setup(self, case: TestCase) -> None:
        """Stage what the case needs."""

    def execute(self, case: TestCase) -> Any:
        """Do the work that the case's time limit is for. What it returns goes to `judge`."""
        raise TypeError(f"{type(self).__name__} must define execute()")

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        """By default `execute` returns a verdict, or an exit code of which only 0 passes."""
        if isinstance(outcome, Verdict):
            return outcome
        if type(outcome) is not int:
            raise AssayError(f"{type(self).__name__}.execute() returned {outcome!r}, not a Verdict or an exit code")
        return Verdict(Status.FAIL, describe_exit(outcome)) if outcome else Verdict(Status.PASS)

    def teardown(self, case: TestCase) -> None:
        """Always called once `setup` has been, even if that failed or the run was interrupted."""


class SubprocessExecutionPolicy(ExecutionPolicy):
    """Runs one command, in the case's directory if it has one."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = command

    def execute(self, case: TestCase) -> Any:
        if not self.command:
            raise AssayError(f"no plugin runs cases of the format {case.spec.format!r}, and this one has no command")
        child = case.processes.run(self.command, env=case.env)
        case.keep_output(child)
        return child.exit_code
