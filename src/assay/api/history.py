"""What earlier runs found, and clearing it away."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Unpack

from assay.api.earlier_results import from_result_files
from assay.api.keywords import Path, ProjectOptions, SelectOptions
from assay.api.workspace import known_cases
from assay.files.paths import absolute
from assay.model.problems import AssayError, Problem
from assay.model.report import SuiteState, suite_states
from assay.model.results import Key, Result
from assay.model.specs import Job
from assay.project.project import Project
from assay.workspace.artifacts import ERROR_LOG_NAME, log_file
from assay.workspace.cleanup import Pruned, forget_missing_suites, prune
from assay.workspace.store import reading, writing
from assay.workspace.view import drop_dead_links


@dataclass(frozen=True)
class Standing:
    """Where the selected cases stand."""

    root: str
    results: Sequence[Result]
    """The latest result of each case that has one."""
    not_run: Sequence[Job]
    """The cases that have none, or that a later run did not finish; each as a spec and a target's name."""
    suites: Sequence[SuiteState]
    errors: Sequence[Problem] = ()
    """The cases of a stored selection that no longer exist."""
    history: Mapping[Key, str] = field(default_factory=dict)
    """The recent verdicts of flaky cases."""


def status(*paths: Path, **options: Unpack[SelectOptions]) -> Standing:
    """From the workspace; for cases that it does not know, from their format's own result files."""
    project = Project(paths, options)
    with reading(project.workspace) as store:
        known = known_cases(project, store, paths, options)
        request, specs = known.request, known.specs
        latest = store.latest() if store else {}
        targets = request.target_names
        if not request.targets:
            seen = {target for (_, target), last in latest.items() if last.fixture_of is None}
            targets = sorted(seen, key=lambda name: name or "") or targets
        found: dict[Key, Result] = {}
        for target in targets:
            found |= from_result_files(project, specs, target, latest)
        jobs = [(spec, target) for spec in specs for target in targets]
        ids = {spec.id for spec in specs}
        shown_targets = {*targets, None}
        stored = [
            key
            for key, last in latest.items()
            if (key[0] in ids or last.fixture_of is not None)
            and key[1] in shown_targets
            and not (last.unfinished or key in found)
        ]
        found |= store.latest_results(stored) if store else {}
        being_run = store.being_run() if store else set()
        history = store.flaky_histories() if store else {}
    suites = {spec.suite for spec in specs} | {""}
    results = [result for result in found.values() if result.is_fixture and result.suite in suites]
    results += [result for spec, target in jobs if (result := found.get((spec.id, target)))]
    not_run = [(spec, target) for spec, target in jobs if (spec.id, target) not in found]
    running = frozenset(spec.suite for spec, target in not_run if (spec.id, target) in being_run)
    shown = [suite for suite in known.suites if suite.path in suites or suite.error]
    states = suite_states(shown, results, Counter(spec.suite for spec, _ in not_run), running)
    return Standing(project.root, results, not_run, states, known.gone, history)


def log(name: Path, **options: Unpack[SelectOptions]) -> Sequence[Result]:
    """The latest results, with their output, of the cases at a name or path. Raises AssayError if there is none."""
    try:
        results = status(name, **options).results
    except AssayError:
        # A fixture's failure has a name, though no spec has.
        results = [
            r for r in status(Project([name], options).root, **options).results if r.is_fixture and r.name == str(name)
        ]
        if not results:
            raise
    if not results:
        raise AssayError(f"{name} has no result yet", help="run it first")
    return results


def gc(*, keep: int = 1, **options: Unpack[ProjectOptions]) -> Pruned:
    """Remove all but the newest `keep` runs and whatever belongs to suites that are gone. Latest results stay."""
    project = Project((), options)
    with reading(project.workspace) as existing:
        if existing is None:
            return Pruned(0, 0)
    with writing(project.workspace) as store:
        forget_missing_suites(store, project.root)
        pruned = prune(store, project.root, keep)
        store.connection.execute("VACUUM")
    drop_dead_links(project.root)
    return pruned


def read_log(result: Result, root: str, name: str | None, tail: int | None) -> Iterator[str]:
    """The lines of the named file, or else of the case's log. For a log that is no file, the stored output."""
    path = os.path.join(absolute(result.directory, root), name) if name and result.directory else None
    if not (path or name):
        path = log_file(result, root)
    if name in (None, ERROR_LOG_NAME) and not (path and os.path.exists(path)):
        yield from _last((result.stderr if name else result.stdout + result.stderr).splitlines(), tail)
    elif not (path and os.path.isfile(path)):
        raise AssayError(f"{result.name} left no file named {name}", help="`assay location` gives its directory")
    else:
        try:
            with open(path, encoding="utf-8", errors="surrogateescape") as file:
                yield from _last((line.removesuffix("\n") for line in file), tail)
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", path) from None


def _last(lines: Iterable[str], count: int | None) -> Iterable[str]:
    return lines if count is None else deque(lines, count)
