"""`--cause`: finding the cases of a cause in the stored runs, or in a JSON report."""

from collections.abc import Iterator, Sequence

from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.request import SelectedCase, Selection
from assay.project.project import Project
from assay.report.causes import causes_of
from assay.report.json_reading import read_report
from assay.workspace.runs import read_run, stored_runs
from assay.workspace.store import reading


def select_causes(project: Project, words: Sequence[str]) -> Selection:
    """Each word is `ID` or `ID@FILE.json`. Of the stored runs, the latest that has the cause counts."""
    cases: dict[str, SelectedCase] = {}
    found = set()
    for word in words:
        identity, _, file = word.partition("@")
        reports = [read_report(file, project.root)] if file else _stored_reports(project)
        if own := next(filter(None, (_cases_of(identity, report) for report in reports)), None):
            cases |= own
            found.add(identity)
    for word in words:
        identity = word.partition("@")[0]
        if identity not in found:
            remedy = f"run the tests here first, or name the JSON report that has it: --cause {identity}@FILE.json"
            raise AssayError(f"no run has cases with the cause {identity}", help=remedy)
    with reading(project.workspace) as store:
        by_suite = store.collect_options() if store else {}
    collected_with = frozenset(by_suite[case.suite] for case in cases.values() if case.suite in by_suite)
    return Selection(f"--cause {words[0]}", cases, collected_with)


def _stored_reports(project: Project) -> Iterator[Report]:
    with reading(project.workspace) as store:
        if store is None:
            return
        for run in stored_runs(store):
            if run.summary.get("status") != "success" and (report := read_run(store, run.number, project.root)):
                yield report


def _cases_of(identity: str, report: Report) -> dict[str, SelectedCase]:
    cause = next((cause for cause in causes_of(report) if cause.id == identity), None)
    if cause is None:
        return {}
    results = [result for result in cause.results if not result.is_fixture]
    if not results:
        # A clean-up that failed is run again by way of its suite.
        suites = {fixture.suite for fixture in cause.results}
        results = [result for result in report.results if result.suite in suites and not result.is_fixture]
    bases = {suite.path: suite.base for suite in report.suites}
    return {result.id: SelectedCase(result.name, result.suite, bases.get(result.suite, "")) for result in results}
