"""Writing a search's findings as a suite, and running that suite to see that it shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from assay.api.options import declared_options
from assay.api.request import build_request
from assay.api.run import run_request
from assay.api.search_runs import SearchRuns
from assay.files.exceptions import as_error
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.status import FAILED, Status
from assay.project.project import Project
from assay.search.interface import Finding
from assay.search.outcome import Reported
from assay.search.search import Found
from assay.search.writing import FindingsFolder, name_for


def write_findings(
    project: Project, options: Mapping[str, Any], runs: SearchRuns, found: Sequence[Found], vanished: Sequence[Found]
) -> None:
    report = runs.report
    folder = FindingsFolder(report.out, runs.request.secrets)
    report.unconfirmed = [_reported(runs, each)._replace(note="it did not come again") for each in vanished]
    report.findings = [_write(runs, folder, each) for each in found]
    names = [each.finding.name for each in report.findings if each.files]
    if names and not runs.signals:
        try:
            _check(runs, _run_written(project, options, runs, names))
        except AssayError as error:
            report.errors.append(Problem(f"the findings were written, but cannot be run: {error}"))
    if runs.signals:
        unchecked = "its case was not run, since the search was cut short"
        report.findings = [each._replace(note=each.note or unchecked) for each in report.findings]
    folder.keep_only([each.files for each in report.findings])


def _reported(runs: SearchRuns, found: Found) -> Reported:
    fuzzer, seen = runs.fuzzers[found.fuzzer], found.sighting
    name = name_for(fuzzer, seen)
    finding = Finding(name, seen.input, seen.fault, seen.target, seen.actual, runs.limit_for(fuzzer), seen.expected)
    shown = "(not shown)" if seen.holds_secret else runs.request.secrets.hide(fuzzer.describe(seen.input))
    return Reported(finding, fuzzer.name, shown)


def _write(runs: SearchRuns, folder: FindingsFolder, found: Found) -> Reported:
    reported = _reported(runs, found)
    seen = found.sighting
    if runs.request.against and seen.target != runs.request.against:
        return reported._replace(note="not written, since the reference itself broke: search it without --against")
    if seen.holds_secret:
        return reported._replace(note="not written: it would hold a secret")
    try:
        finding, files = folder.write(runs.fuzzers[found.fuzzer], reported.finding)
    except Exception as error:
        return reported._replace(note=f"not written: {as_error(error, 'writing it failed')}")
    note = "" if found.is_confirmed else "it was neither confirmed nor shrunk, since the search was cut short"
    return reported._replace(finding=finding, files=files, note=note)


def _run_written(project: Project, options: Mapping[str, Any], runs: SearchRuns, names: Sequence[str]) -> Report:
    """As the user will run them, without what selected the suites that were searched."""
    selecting = {
        option.name
        for _, option in declared_options(project.plugins.formats)
        if option.stage == "select" or option.leaves_out
    }
    kept = {name: value for name, value in options.items() if name not in {*selecting, "shard", "timeout", "timeouts"}}
    kept |= {"targets": options["targets"], "keywords": " or ".join(names), "unstored": True, "fail_fast": False}
    request = build_request(project, [runs.report.out], {**kept, "recursive": True})
    return run_request(project, request, [lambda event: runs.progress(runs.report)])


def _check(runs: SearchRuns, run: Report) -> None:
    report = runs.report
    if run.signal:
        runs.signals.append(run.signal)
        return
    if run.errors:
        raise AssayError(str(run.errors[0]))
    findings, report.findings = report.findings, []
    for each in findings:
        if each.files and (flaw := _flaw(each.finding, run)):
            report.unconfirmed.append(each._replace(files=(), note=f"its case was not kept, since {flaw}"))
        else:
            report.findings.append(each)


def _flaw(finding: Finding, run: Report) -> str | None:
    """Why the written cases do not show the finding."""
    own = [result for result in run.results if finding.name in result.name]
    for result in own:
        if result.target != finding.target and (result.unlisted_status or result.status) is not Status.PASS:
            return f"it does not pass on {result.target}: {result.reason}"
    on_target = [result for result in own if result.target == finding.target]
    if any((result.unlisted_status or result.status) in FAILED for result in on_target):
        return None
    return f"it ends as {on_target[0].status} when it is run" if on_target else "a run does not find it"
