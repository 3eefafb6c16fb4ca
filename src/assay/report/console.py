"""Printing as assay's own commands do, for a format's commands."""

import sys
from collections.abc import Iterable

from assay.files.terminal import Styler, one_line, print_lines, print_problems
from assay.model.results import Result
from assay.model.specs import Plan
from assay.model.status import ExitStatus
from assay.report.appendices import captures
from assay.report.failures import explain_result
from assay.report.plans import explain_plan
from assay.report.tables import result_line


class Console:
    """Prints on stdout, and problems on stderr."""

    def __init__(self) -> None:
        self._styler = Styler(sys.stdout)

    def show_result(self, result: Result) -> None:
        """Its line, with its reason, or for a bad one all that explains it."""
        detail = explain_result(result, self._styler) if result.bad else map(one_line, result.reason.splitlines())
        print_lines([result_line(result, self._styler), *(" " * 10 + line for line in detail)])

    def show_output(self, results: Iterable[Result]) -> None:
        print_lines(captures(results, "oe", self._styler))

    def explain(self, plan: Plan) -> None:
        print_lines(explain_plan(plan, self._styler))

    def conclude(self, plan: Plan) -> int:
        """Print the plan's errors and warnings. Gives the exit status that follows from them."""
        print_problems(plan.errors, plan.warnings)
        return ExitStatus.BAD_INPUT if plan.errors else ExitStatus.GOOD
