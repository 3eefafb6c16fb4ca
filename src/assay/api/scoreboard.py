"""The results that a scoreboard counts, and the earlier ones that it compares them with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from assay.api.keywords import ProjectOptions
from assay.api.reporting import latest_results, load_report
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.project.project import Project
from assay.report.scoreboard.scores import Scoreboard, by_target, scoreboard_of
from assay.workspace.runs import read_run, stored_runs
from assay.workspace.store import Store, reading


def load_scoreboard(
    sources: Sequence[str], since: Sequence[str], **options: Unpack[ProjectOptions]
) -> tuple[Report, Scoreboard]:
    """Of these runs or JSON reports; without any, of each case's latest result."""
    project = Project((), options)
    report = load_report(*sources, **options) if sources else latest_results(**options)
    targets = by_target(report.results)
    if not targets:
        raise AssayError("there is no result of a case to score", help="run the tests first, or name a JSON report")
    earlier: dict[str | None, Report] = {}
    if since:
        earlier = dict.fromkeys(targets, load_report(*since, **options))
    # What this workspace holds need not be about the same servers as a file from elsewhere.
    if not report.sources:
        with reading(project.workspace) as store:
            if store:
                _add_stored_features(store, report)
                earlier = earlier or _runs_before(store, report)
    return report, scoreboard_of(report, earlier)


def _add_stored_features(store: Store, report: Report) -> None:
    """What a killed run left unfinished has neither features nor tags, and would be missing from its rows."""
    specs = {spec.id: spec for suite in store.cached(report.root) for spec in suite.specs}
    for index, result in enumerate(report.results):
        spec = specs.get(result.id)
        if spec and not (result.features or result.tags):
            report.results[index] = replace(result, features=spec.features, tags=spec.tags)


def _runs_before(store: Store, report: Report) -> dict[str | None, Report]:
    """For each target, the last whole run of some of the same cases before the one that gave its newest result."""
    waiting = by_target(report.results)
    newest = {target: max(result.started for result in own.values()) for target, own in waiting.items()}
    found = {}
    for run in stored_runs(store):
        if run.state != "whole" or not waiting.keys() & (run.summary["targets"] or [None]):
            continue
        earlier = read_run(store, run.number, report.root)
        for target, own in by_target(earlier.results if earlier else ()).items():
            is_earlier = max(result.started for result in own.values()) < newest.get(target, 0)
            if earlier and is_earlier and waiting.get(target, {}).keys() & own.keys():
                found[target] = earlier
                del waiting[target]
    return found
