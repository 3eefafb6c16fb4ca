"""What the top of the page says of the run as a whole."""

import os

from assay.files.terminal import PLAIN, one_line, plural, sanitize
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.status import ExitStatus
from assay.report.highlights import warnings_of


def summarise(report: Report) -> dict[str, object]:
    tone, verdict, explanation = _verdict(report)
    return {
        "project": one_line(os.path.basename(report.root)),
        "id": one_line(report.run_id),
        "started": report.started,
        "duration": report.duration_ms,
        "shard": report.shard,
        "exitCode": report.exit_code,
        "tone": tone,
        "verdict": verdict,
        "explanation": explanation,
        "errors": [_problem(problem) for problem in report.errors],
        "warnings": [_problem(problem) for problem in (*report.warnings, *warnings_of(report.results))],
    }


def _verdict(report: Report) -> tuple[str, str, str]:
    """Follows the exit status, so that the page is green only when the command was."""
    code = report.exit_code
    counts = PLAIN.counts(report.counts)
    if code == ExitStatus.GOOD:
        return "good", "Passed", counts
    if code == ExitStatus.BAD_CASE:
        return "bad", "Failed", counts
    if code == ExitStatus.BAD_INPUT:
        return "bad", "Error", f"{plural(len(report.errors), 'error')} outside the cases"
    if code == ExitStatus.NOTHING_RAN:
        why = "nothing was selected" if report.masked else "no tests were found"
        return "warn", "Nothing ran", counts or why
    return "warn", "Interrupted", f"signal {report.signal} ended the run"


def _problem(problem: Problem) -> list[str]:
    return [sanitize(problem.headline), sanitize(problem.help or "")]
