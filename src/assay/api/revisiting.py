"""Going back to cases that the workspace knows: where they are, running one again, updating their baselines."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, Unpack

from assay.api.arguments import generated_as
from assay.api.known_cases import Known, known_cases
from assay.api.options import Path, RunOptions, SelectOptions
from assay.api.project import Project
from assay.api.running import run_project
from assay.files.paths import absolute
from assay.model.events import Listener
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.request import CollectOptions, SelectedCase, Selection
from assay.model.results import Result
from assay.model.specs import TestSpec
from assay.workspace.artifacts import log_file

Location = Literal["input", "source", "directory", "log"]


def locate(name: Path, what: Location, **options: Unpack[SelectOptions]) -> list[str]:
    """Absolute paths, one for each target on which the case has run."""
    project = Project(options, [name])
    with project.reading() as store:
        known = known_cases(project, store, [name], options)
        spec = _the_one(known, name)
        wanted = known.request.target_names
        keys = [key for key in (store.latest() if store else ()) if key[0] == spec.id]
        keys = [key for key in keys if key[1] in wanted or wanted == [None]]
        results = list(store.latest_results(keys).values()) if store else []
    own = absolute(spec.path, project.root)
    if what in ("input", "source"):
        return [own if what == "input" or os.path.isdir(own) else os.path.dirname(own)]
    if not results:
        raise AssayError(f"{spec.name} has no result yet", help="run it first")
    paths = [log_file(r, project.root) if what == "log" else _directory(r, project.root) for r in results]
    if not any(paths):
        raise AssayError(f"{spec.name} has no {what} of its own", help="`assay log` shows its output")
    return [path for path in paths if path]


def _directory(result: Result, root: str) -> str | None:
    path = result.directory and absolute(result.directory, root)
    return path if path and os.path.isdir(path) else None


def _the_one(known: Known, name: Path) -> TestSpec:
    if len(known.specs) != 1:
        some = ", ".join(f"{spec.name} ({spec.id[:7]})" for spec in known.specs[:5]) or "`assay find` lists them"
        raise AssayError(f"{name} stands for {len(known.specs)} cases", help=f"name one: {some}")
    return known.specs[0]


def _pick(known: Known, specs: Sequence[TestSpec], argument: str) -> Selection:
    bases = {suite.path: suite.base for suite in known.suites}
    return Selection(argument, {spec.id: SelectedCase(spec.name, spec.suite, bases[spec.suite]) for spec in specs})


def execute(name: Path, listener: Listener, **options: Unpack[RunOptions]) -> Report:
    """Run one case. Its dependencies run only if they have no good result."""
    project = Project(options, [name])
    with project.reading() as store:
        known = known_cases(project, store, [name], options)
    spec = _the_one(known, name)
    remembered = generated_as([known.generations.get(spec.suite, known.request.generation)], options)
    picks = [_pick(known, [spec], os.fspath(name))]
    targets = [target.name for target in known.request.targets]
    settled = {**options, **remembered, "picks": picks, "only": "not_pass", "targets": targets}
    return run_project(project, (), settled, [listener], again={spec.id})


def rebaseline(*paths: Path, **options: Unpack[SelectOptions]) -> Iterator[Report]:
    """Update baselines from what the cases' last runs left. One report for each way in which they were generated."""
    project = Project(options, paths)
    with project.reading() as store:
        known = known_cases(project, store, paths, options)
        latest = store.latest() if store else {}
    if known.gone:
        raise AssayError(known.gone[0].message, help=known.gone[0].help)
    targets = [target.name for target in known.request.targets]
    target = project.request(["."], {"targets": targets, "update": True}, looking=True).target_names[0]
    kinds: defaultdict[CollectOptions, list[TestSpec]] = defaultdict(list)
    for spec in known.specs:
        last = latest.get((spec.id, target))
        left = last and last.directory and os.path.isdir(absolute(last.directory, project.root))
        if last and not last.unfinished and (left or spec.directory is None):
            kinds[known.generations.get(spec.suite, CollectOptions())].append(spec)
    if not kinds:
        raise AssayError("none of these cases has a run to take a baseline from", help="run them first")
    for generation, specs in kinds.items():
        settled = {**options, **generated_as([generation], options), "rebaseline": True, "targets": targets}
        settled |= {"picks": [_pick(known, specs, "the last run")], "resources": _room_for(specs)}
        yield run_project(Project(options, paths), (), settled, [])


def _room_for(specs: Sequence[TestSpec]) -> dict[str, int]:
    """A case that ran on a bigger pool has baselines too."""
    room = {"cpus": os.cpu_count() or 1}
    for spec in specs:
        for kind in {need.type for need in spec.needs}:
            total = sum(need.count * need.slots for need in spec.needs if need.type == kind)
            room[kind] = max(room.get(kind, 0), total)
    return room
