"""What earlier runs found, the files that their cases left, and clearing it all away."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Unpack

from assay.api.earlier_results import from_result_files
from assay.api.keywords import Path, ProjectOptions, SelectOptions
from assay.api.workspace import KnownCases, known_cases, log_file
from assay.files.paths import absolute
from assay.model.problems import AssayError, Problem
from assay.model.report import PlainPass, SuiteState, suite_states
from assay.model.results import Key, Result
from assay.model.specs import Job, TestSpec
from assay.plugins.formats import Format
from assay.project.project import Project
from assay.workspace.cleanup import Pruned, forget_missing_suites, prune
from assay.workspace.store import Store, reading, writing
from assay.workspace.view import drop_dead_links


@dataclass(frozen=True)
class Standing:
    """Where the selected cases stand."""

    root: str
    entries: Sequence[Result | PlainPass]
    """As `results`, but some may be in brief."""
    not_run: Sequence[Job]
    """The cases that have none, or that a later run did not finish; each as a spec and a target's name."""
    suites: Sequence[SuiteState]
    errors: Sequence[Problem] = ()
    """The cases of a stored selection that no longer exist."""
    history: Mapping[Key, str] = field(default_factory=dict)
    """The recent verdicts of flaky cases."""

    @cached_property
    def results(self) -> Sequence[Result]:
        """The latest result of each case that has one."""
        return whole_results(self.entries)


def whole_results(entries: Iterable[Result | PlainPass]) -> list[Result]:
    return [entry.as_result() if isinstance(entry, PlainPass) else entry for entry in entries]


def status(*paths: Path, **options: Unpack[SelectOptions]) -> Standing:
    """The latest results: from the workspace, or from a format's own result files where those are newer."""
    return read_standing(Project(paths, options), paths, options, brief=False)


def read_standing(project: Project, paths: Sequence[Path], options: Mapping[str, Any], *, brief: bool) -> Standing:
    """With `brief`, a plain pass may have only its name and its times, which saves reading it."""
    with reading(project.workspace) as store:
        known = known_cases(project, store, paths, options, spare_unchanged=True)
        targets = known.request.target_names
        if store and not known.request.targets:
            targets = store.targets() or targets
            declared = [name for name in targets if name in project.config.targets]
            # A suite may load only with a target that it ran on, as when that gives its runner.
            for name in declared:
                if not _count_unloaded(known):
                    break
                with_target = {**options, "targets": [name]}
                again = known_cases(Project(paths, with_target), store, paths, with_target, spare_unchanged=True)
                known = min(known, again, key=_count_unloaded)
        by_suite: defaultdict[str, list[TestSpec]] = defaultdict(list)
        for spec in known.specs:
            by_suite[spec.suite].append(spec)
        settled = _results_of_unchanged(store, known, targets, brief=brief) if store else {}
        for path, unchanged in known.unread.items():
            if path not in settled:
                by_suite[path] = unchanged.specs()
        specs = [spec for own in by_suite.values() for spec in own]
        found = _latest_results(project, store, specs, targets)
        being_run = store.being_run() if store else set()
        history = store.flaky_histories() if store else {}

    suites = {*by_suite, *settled, ""}
    results: list[Result | PlainPass] = [one for one in found.values() if one.is_fixture and one.suite in suites]
    not_run = []
    for path in known.search_order:
        results += settled.get(path, ())
        for spec in by_suite[path]:
            for target in targets:
                if result := found.get((spec.id, target)):
                    results.append(result)
                else:
                    not_run.append((spec, target))
    running = frozenset(spec.suite for spec, target in not_run if (spec.id, target) in being_run)
    shown = [suite for suite in known.suites if suite.path in suites or suite.error]
    states = suite_states(shown, results, Counter(spec.suite for spec, _ in not_run), running)
    return Standing(project.root, results, not_run, states, known.gone, history)


def _count_unloaded(known: KnownCases) -> int:
    return sum(bool(suite.error) for suite in known.suites)


def _latest_results(
    project: Project, store: Store | None, specs: Sequence[TestSpec], targets: Sequence[str | None]
) -> dict[Key, Result]:
    """Of these cases, and of every fixture that has failed."""
    latest = store.latest(spec.id for spec in specs) if store else {}
    found: dict[Key, Result] = {}
    for target in targets:
        found |= from_result_files(project, specs, target, latest)
    if store:
        shown_targets = {*targets, None}
        finished = [key for key, last in latest.items() if key[1] in shown_targets and not last.unfinished]
        found |= store.latest_results(key for key in finished if key not in found)
    return found


def _results_of_unchanged(
    store: Store, known: KnownCases, targets: Sequence[str | None], *, brief: bool
) -> dict[str, list[Result | PlainPass]]:
    """By suite, for those whose specs and result files are not needed: the workspace has a result of every case."""
    cases = {path: own.cases() for path, own in known.unread.items() if set(targets) <= set(own.targets)}
    passes = {target: store.plain_passes(target) if brief and cases else {} for target in targets}
    others = {
        identity
        for target in targets
        for own in cases.values()
        for identity, _ in own
        if identity not in passes[target]
    }
    whole = store.latest_results(key for key, last in store.latest(others).items() if not last.unfinished)
    settled = {}
    for path, own in cases.items():
        format = known.unread[path].suite.format
        results: list[Result | PlainPass] = []
        for identity, name in own:
            for target in targets:
                if times := passes[target].get(identity):
                    results.append(PlainPass(identity, name, format, path, target, *times))
                elif result := whole.get((identity, target)):
                    results.append(result)
        if len(results) == len(own) * len(targets):
            settled[path] = results
    return settled


def log(name: Path, **options: Unpack[SelectOptions]) -> Sequence[Result]:
    """The latest results, with their output, of the cases at a name or path. Raises AssayError if there is none."""
    try:
        results = status(name, **options).results
    except AssayError:
        # A fixture's failure has a name, though no spec has.
        everything = status(Project([name], options).root, **options).results
        results = [result for result in everything if result.is_fixture and result.name == str(name)]
        if not results:
            raise
    if not results:
        raise AssayError(f"{name} has no result yet", help="run it first")
    return results


def read_log(result: Result, root: str, formats: Sequence[Format], *, errors: bool, tail: int | None) -> Iterable[str]:
    """The lines of a case's log, or of its error log. Where that is no file, of the stored output."""
    path = log_file(result, root, formats, errors=errors)
    if path:
        return _last(_lines_of(path), tail)
    stored = result.stderr if errors else result.stdout + result.stderr
    return _last(stored.splitlines(), tail)


def read_case_file(result: Result, root: str, name: str, tail: int | None) -> Iterable[str]:
    """The lines of a file in a case's directory."""
    if result.directory:
        path = os.path.join(absolute(result.directory, root), name)
        if os.path.isfile(path):
            return _last(_lines_of(path), tail)
    raise AssayError(f"{result.name} left no file named {name}", help="`assay log` gives its directory")


def _lines_of(path: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            for line in file:
                yield line.removesuffix("\n")
    except OSError as error:
        raise AssayError(f"cannot be read: {error.strerror}", path) from None


def _last(lines: Iterable[str], count: int | None) -> Iterable[str]:
    return lines if count is None else deque(lines, count)


def gc(*, keep: int = 1, **options: Unpack[ProjectOptions]) -> Pruned:
    """Remove all but the newest `keep` runs and whatever belongs to suites that are gone. Latest results stay."""
    project = Project((), options)
    with reading(project.workspace) as existing:
        if existing is None:
            return Pruned(runs=0, results=0)
    with writing(project.workspace) as store:
        forget_missing_suites(store, project.root)
        pruned = prune(store, project.root, keep)
        store.connection.execute("VACUUM")
    drop_dead_links(project.root)
    return pruned
