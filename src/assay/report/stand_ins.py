"""Results that stand for what is no case's result, in the reports whose readers know only tests."""

from collections.abc import Iterator, Sequence

from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import ExitStatus, Status


def masked_as_skipped(report: Report) -> Iterator[Result]:
    """The cases that their own files leave out. Those that the command line left out were not asked for."""
    targets: Sequence[str | None] = report.targets or (None,)
    for masked in report.masked:
        if not masked.filtered:
            for target in targets:
                yield Result.of(masked.spec, target, Status.SKIP, masked.reason, details={"masked": True})


def errors_of_the_run(report: Report) -> Iterator[Result]:
    for problem in report.errors:
        yield stand_in(f"load {problem.path or 'error'}", str(problem))
    if report.exit_code == ExitStatus.NOTHING_RAN:
        yield stand_in("run", "nothing ran")
    elif report.signal and not (report.errors or any(result.bad for result in report.results)):
        yield stand_in("run", "the run was interrupted")


def stand_in(name: str, reason: str, status: Status = Status.ERROR) -> Result:
    return Result(id="", name=name, format="", suite="", target=None, status=status, reason=reason)
