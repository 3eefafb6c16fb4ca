"""`assay.fuzz`, from top to bottom: plan, explore, shrink, write the findings and check what was written."""

import contextlib
import dataclasses
import importlib.util
import os
import random
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay.api.findings import write_findings
from assay.api.keywords import Cases, Path
from assay.api.planning import Pools, make_planner
from assay.api.request import build_request
from assay.api.search_runs import SearchRuns
from assay.files.durations import parse_duration
from assay.files.exceptions import plugin_errors
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.specs import Plan
from assay.plugins.formats import imported
from assay.process.fork_server import ForkServer
from assay.process.interrupts import catching_signals
from assay.process.programs import extra_command
from assay.project.project import Project
from assay.search.interface import Fuzzer
from assay.search.outcome import FuzzReport
from assay.search.search import Budget, Search

DEFAULT_BUDGET = 2000
OWN_OPTIONS = ("against", "budget", "seed", "max_findings")


def fuzz(*paths: Cases, out: Path, **options: Any) -> FuzzReport:
    """What `assay fuzz` does, without printing. It takes `against`, `budget`, `seed`, `max_findings` and options.

    Raises AssayError where the command would exit 2 without trying anything. After Ctrl-C or SIGTERM the findings
    are written, and then the signal takes its usual course.
    """
    own = {name: options.pop(name) for name in OWN_OPTIONS if name in options}
    report = fuzz_project(Project(paths, options), paths, options, out=out, progress=lambda report: None, **own)
    if report.signal is not None:
        signal.raise_signal(report.signal)
    return report


def fuzz_project(
    project: Project,
    paths: Sequence[Cases],
    options: Mapping[str, Any],
    *,
    out: Path,
    progress: Callable[[FuzzReport], None],
    against: str | None = None,
    budget: int | str | None = None,
    seed: int | None = None,
    max_findings: int | None = None,
) -> FuzzReport:
    if not all(map(importlib.util.find_spec, ("hypothesis", "hypothesis_jsonschema"))):
        raise AssayError("fuzzing needs the extra `fuzz`", help=extra_command("fuzz"))
    limits = _budget(DEFAULT_BUDGET if budget is None else budget)
    folder = _folder(out)
    options = _with_targets(project, options, against)
    request = _request(project, paths, options, against)
    seed = random.SystemRandom().randrange(10**9) if seed is None else seed
    report = FuzzReport(seed, folder, tuple(target.name for target in request.targets))

    with contextlib.ExitStack() as stack:
        fork_server = stack.enter_context(ForkServer(project.plugins.manager))
        fork_server.start()
        pools = Pools(request)
        plan = make_planner(project, request, fork_server, pools).plan()
        fork_server.preload(["assay.search.policy"])
        fuzzers = _fuzzers(project, request, plan, report)
        signals = stack.enter_context(catching_signals())
        runs = SearchRuns(request, plan, fuzzers, fork_server, pools, signals, report, progress)
        search = Search(fuzzers, report, runs)

        search.explore(limits)
        could_search = not report.errors
        if could_search and not signals:
            search.check_reach()
        # One Ctrl-C ends only the exploring, since a long search is meant to be ended so.
        if signals == [signal.SIGINT]:
            report.signal = signals.pop()
        report.stage = "shrinking"
        found, vanished = search.shrink(at_all=not signals) if could_search or report.accepted else ([], [])
        fork_server.close()

        if max_findings and found[max_findings:]:
            report.warnings.append(Problem(f"only {max_findings} of {len(found)} findings are shown and written"))
            del found[max_findings:]
        report.stage = "checking"
        write_findings(project, options, runs, found, vanished)
        report.signal = report.signal or next(iter(signals), None)
    report.stage = "done"
    return report


def _budget(given: int | str) -> Budget:
    text = str(given).strip()
    try:
        budget = Budget(inputs=int(text)) if text.isdigit() else Budget(seconds=parse_duration(text))
    except ValueError:
        budget = Budget(0)
    if min(budget) <= 0:
        raise AssayError(f"{text!r} is no budget", help="give a number of inputs, such as 5000, or a time, such as 2m")
    return budget


def _folder(out: Path) -> str:
    """Refused now, and not after an hour's search."""
    folder = existing = os.path.abspath(out)
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
        raise AssayError("is not a folder that can be written", existing, help="give --out another folder")
    return folder


def _with_targets(project: Project, options: Mapping[str, Any], against: str | None) -> dict[str, Any]:
    given = options.get("targets") or ()
    names = [given] if isinstance(given, str) else list(given)
    if against and not names:
        names = [name for name, target in project.config.targets.items() if target.reference]
        if len(names) != 1:
            raise AssayError("--against needs a target to compare with", help="name the reference with --target")
    if against in names:
        raise AssayError(f"--target and --against both name {against}", help="compare two targets")
    return {**options, "targets": [*names, against] if against else names}


def _request(project: Project, paths: Sequence[Cases], options: Mapping[str, Any], against: str | None) -> Request:
    request = build_request(project, paths, options)
    names = [target.name for target in request.targets]
    if len(names) > 2 or (against and names[1:] != [against]) or (not against and len(names) > 1):
        raise AssayError("a search takes one target", help="name one with --target, and a second with --against")
    for target in request.targets:
        if target.problem:
            raise AssayError(*dataclasses.astuple(target.problem))
    return dataclasses.replace(request, against=against, unstored=True)


def _fuzzers(project: Project, request: Request, plan: Plan, report: FuzzReport) -> list[Fuzzer]:
    for problem in plan.errors:
        raise AssayError(*dataclasses.astuple(problem))
    report.warnings += [*request.warnings, *plan.warnings]
    fuzzers: list[Fuzzer] = []
    for format in project.plugins.formats:
        specs = [spec for spec in plan.specs if spec.format == format.name and spec.id not in plan.brought_along]
        if specs and format.fuzzers:
            with plugin_errors(f"the {format.name} format failed to supply inputs"):
                fuzzers += imported(format.fuzzers)(request, specs)
        elif specs:
            report.warnings.append(Problem(f"{format.name} tests supply no inputs, and are not searched"))
    if not fuzzers:
        able = ", ".join(format.name for format in project.plugins.formats if format.fuzzers)
        raise AssayError("there is nothing here to search", help=f"name a suite of one of these formats: {able}")
    for fuzzer in fuzzers:
        fuzzer.check_folder(report.out)
        if request.against and any(fixture.takes_turns for fixture in fuzzer.spec.fixtures):
            message = "its set-up cannot be had for two targets at once"
            raise AssayError(message, fuzzer.name, help="search each target alone, without --against")
        if reason := plan.oversized.get(fuzzer.spec.id):
            raise AssayError(reason, fuzzer.name)
    return fuzzers
