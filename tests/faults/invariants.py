"""What must hold after any fault. Each check gives its complaints about an `Aftermath`."""

from dataclasses import dataclass

from faults import evidence
from faults.tree import EXPECTED_FILES
from harness import Run


@dataclass(frozen=True)
class Aftermath:
    cases: set
    bad: set
    """Known to be bad, given the expected files as they now are."""
    earned: set
    """Not bad, and seen to have run to their end."""
    began: bool
    """The run got as far as to start or announce its cases. Until then, earlier results are rightly the latest."""
    took_over: bool
    """It got as far as to load the tests, and could still act. Otherwise the earlier reports rightly stay."""
    run: Run
    survivors: list
    reports: dict
    earlier_reports: dict
    result_files: set
    expected_files: dict
    whole_versions: dict
    """For each case with an expected file, the contents that it may have."""
    statuses: list
    """`assay status --json`, before and after a full disk is cleared."""
    stored_report: Run
    next_run: Run


def false_pass(after):
    shown = {"the terminal": evidence.good_in_terminal(after.run.stdout)}
    green = ["the exit status"] * (after.run.exit_code == 0)
    fresh = {kind: text for kind, text in after.reports.items() if text != after.earlier_reports.get(kind)}
    shown |= evidence.good_in_reports(fresh)
    green += evidence.green_reports(fresh)
    if after.began:
        shown[".tc-result"] = after.result_files
        shown["assay status"] = {
            name
            for status in after.statuses
            if not status.exit_code
            for name in evidence.good_among(status.json["cases"])
        }
        if after.next_run.report:
            shown["--only not_pass"] = after.cases - set(after.next_run.statuses)
        green += ["assay report"] * (after.stored_report.exit_code == 0)
    for place, names in shown.items():
        if unearned := names - after.earned:
            yield f"{place} counts as good: {sorted(unearned)}"
    if missing := after.cases - after.earned:
        yield from (f"{place} is green without {sorted(missing)}" for place in green)


def stale_report(after):
    for kind, text in after.reports.items():
        if after.took_over and text == after.earlier_reports.get(kind):
            yield f"the {kind} report is still the earlier run's"


def surviving_process(after):
    yield from (f"{process} survives" for process in after.survivors)


def half_written_file(after):
    for name, content in after.expected_files.items():
        if content not in after.whole_versions[name]:
            yield f"{EXPECTED_FILES[name]} is neither the old nor the new: {content and content[:200]!r}"


def closed_workspace(after):
    for status in after.statuses:
        if status.exit_code or {case["name"] for case in status.json["cases"]} < after.cases:
            yield f"assay status does not list the cases: {status}"


def broken_next_run(after):
    run = after.next_run
    good = evidence.good_among(run.report["cases"]) if run.report else set()
    ran = set(run.statuses) if run.report else set()
    wrong = (ran - good) ^ after.bad
    if wrong or run.stderr or run.exit_code != (1 if after.bad else 0 if ran else 5):
        yield f"the next run is wrong about {sorted(wrong)}: {run}"


def traceback(after):
    if after.took_over and "Traceback (most recent call last)" in after.run.stderr:
        yield f"a traceback: {after.run.stderr}"


CHECKS = (false_pass, stale_report, surviving_process, half_written_file, closed_workspace, broken_next_run, traceback)


def complaints(after):
    return [f"{check.__name__}: {complaint}" for check in CHECKS for complaint in check(after)]
