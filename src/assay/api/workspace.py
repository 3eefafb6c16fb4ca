"""The workspace as commands other than `run` see it: the cases that it knows, its selections and its view."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from assay.api.arguments import cases_outside, collected_as
from assay.api.keywords import Cases, ProjectOptions, SelectOptions
from assay.api.planning import make_planner
from assay.api.request import build_request
from assay.files.paths import absolute
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.records import FrozenDict
from assay.model.request import CollectOptions, Request, SelectedCase, Selection
from assay.model.results import Key, Latest, Result
from assay.model.specs import Plan, Suite, TestSpec
from assay.plan.places import vanished
from assay.plugins.formats import Format
from assay.process.fork_server import ForkServer
from assay.project.config import WORKSPACE_NAME
from assay.project.project import Project
from assay.workspace import cleanup, selections
from assay.workspace.layout import VIEW_NAME
from assay.workspace.selections import Remembered
from assay.workspace.store import Store, reading, writing
from assay.workspace.unchanged import UnchangedSuite, unchanged_suites
from assay.workspace.view import ViewSettings, clear_view, refresh_view


@dataclass(frozen=True)
class KnownCases:
    """The cases that some arguments point at, as the workspace last saw them."""

    request: Request
    suites: Sequence[Suite]
    specs: Sequence[TestSpec]
    collect_options: Mapping[str, CollectOptions]
    """How each suite that the workspace has was last collected, by its path."""
    gone: Sequence[Problem]
    """The cases of a stored selection that no longer exist."""
    search_order: Sequence[str]
    """The suites' paths, as a search meets them."""
    unread: Mapping[str, UnchangedSuite]
    """By path, the suites whose cases are all meant, but are not in `specs`."""

    def selection(self, specs: Iterable[TestSpec], argument: str) -> Selection:
        """Some of them, as an argument for `run`. Messages call it `argument`."""
        bases = {suite.path: suite.base for suite in self.suites}
        cases = {spec.id: SelectedCase(spec.name, spec.suite, bases[spec.suite]) for spec in specs}
        paths = {case.suite for case in cases.values()} & self.collect_options.keys()
        return Selection(argument, cases, frozenset(self.collect_options[path] for path in paths), self.request.root)


def known_cases(
    project: Project,
    store: Store | None,
    paths: Sequence[Cases],
    options: Mapping[str, Any],
    *,
    spare_unchanged: bool = False,
) -> KnownCases:
    """Without paths, also those outside the project that have been run. The pool plays no part.

    With `spare_unchanged`, suites that are just as a run left them are neither searched nor collected.
    """
    collect_options = store.collect_options() if store else {}

    def is_kept(suite: Suite) -> bool:
        """Reading it again would run its code, or lose the cases that its options gave."""
        return suite.runs_code or bool(collect_options.get(suite.path))

    kept = store.cached(project.root, is_kept) if store else []
    request = build_request(project, paths, {**options, "recursive": True}, looking=True)
    with ForkServer(project.plugins.manager) as fork_server:
        planner = make_planner(project, request, fork_server)
        unchanged = []
        if store and spare_unchanged:
            unchanged = unchanged_suites(store, project.root, planner.holds_suite)
        # Only a filter has to see their specs.
        reused = [(own.suite, own.specs() if planner.has_filters else []) for own in unchanged]
        case_trees = {tree for own in unchanged for tree in own.case_trees}
        suites, specs = planner.survey(
            stored=[(own.suite, own.specs) for own in kept],
            unchanged=reused,
            skipped_paths=case_trees - _folders_with_suites(project.root, collect_options),
        )
    stored = []
    if store and request.selections:
        stored = [spec for own in store.cached(project.root) for spec in own.specs]
    found = {suite.path for suite in suites}
    return KnownCases(
        request=request,
        suites=sorted(suites, key=lambda suite: suite.name),
        specs=specs,
        collect_options=collect_options,
        gone=vanished(request.selections, stored + specs),
        search_order=[suite.path for suite in suites],
        unread={own.suite.path: own for own in unchanged if own.suite.path in found and not planner.has_filters},
    )


def _folders_with_suites(root: str, suite_paths: Iterable[str]) -> set[str]:
    folders = {"/"}
    for suite_path in suite_paths:
        path = absolute(suite_path, root)
        while path not in folders:
            folders.add(path)
            path = os.path.dirname(path)
    return folders


def log_file(result: Result, root: str, formats: Sequence[Format], *, errors: bool = False) -> str | None:
    """The file in a case's directory that holds its whole output, or its stderr."""
    if not result.directory:
        return None
    for format in formats:
        for name in format.error_log_files if errors else format.log_files:
            path = os.path.join(absolute(result.directory, root), name)
            if os.path.isfile(path):
                return path
    return None


class Workspace:
    """The workspace of the project that governs the paths, or else of the current folder's."""

    def __init__(self, *paths: Cases, **options: Unpack[ProjectOptions]) -> None:
        self._project = Project(paths, options)
        self.root = self._project.root
        self.directory = self._project.workspace

    def known_cases(self, *paths: Cases, **options: Unpack[SelectOptions]) -> KnownCases:
        """Files that are code are not loaded again."""
        with reading(self.directory) as store:
            return known_cases(self._project, store, paths, options)

    def plan(self, *paths: Cases, **options: Unpack[SelectOptions]) -> Plan:
        """As `collect`, with the options that the cases were last collected with."""
        known = self.known_cases(*paths, **options)
        given: dict[str, Any] = dict(options)
        if not known.request.selections:
            given |= collected_as(self._project, known.selection(known.specs, "").collect_options, options)
        if not paths and os.getcwd() == self.root and (outside := cases_outside(self._project)):
            paths = (*(self._project.config.paths or ["."]), *outside)
        return self.collect(*paths, **given)

    def collect(self, *paths: Cases, **options: Unpack[SelectOptions]) -> Plan:
        """As `assay.collect`, within this project wherever the paths lie."""
        request = build_request(self._project, paths, options)
        with ForkServer(self._project.plugins.manager) as fork_server:
            return make_planner(self._project, request, fork_server).plan()

    def count_cases(self) -> int:
        with reading(self.directory) as store:
            return sum(len(specs) for _, specs, _ in self._existing(store).cached(self.root))

    def latest(self) -> dict[Key, Latest]:
        """A little of each case's latest result, by its id and its target's name."""
        with reading(self.directory) as store:
            return store.latest() if store else {}

    def results(self, keys: Iterable[Key]) -> list[Result]:
        """The latest results in full."""
        with reading(self.directory) as store:
            return list(store.latest_results(keys).values()) if store else []

    def log_file(self, result: Result) -> str | None:
        return log_file(result, self.root, self._project.plugins.formats)

    def remembered(self) -> Remembered:
        """The paths and options of commands that are given no path."""
        return selections.read_remembered(self.directory)

    def remember(self, plan: Plan, outside: Sequence[str]) -> None:
        """Cache a plan. Commands without paths then use its options, and also search the paths in `outside`."""
        with writing(self.directory) as store:
            store.cache(plan)
            selections.write_remembered(self.directory, Remembered(outside, FrozenDict(plan.collect_options)))

    def selection_names(self) -> list[str]:
        with reading(self.directory) as store:
            return selections.selection_names(store) if store else []

    def selection(self, name: str) -> Selection:
        names = self.selection_names()
        if name not in names:
            raise AssayError(f"there is no selection named {name!r}", help=suggestion(name, names, "see `assay info`"))
        with reading(self.directory) as store:
            return selections.read_selection(self._existing(store), name)

    def save_selection(self, name: str, plan: Plan) -> None:
        selections.check_name(name)
        with writing(self.directory) as store:
            selections.write_selection(store, name, plan)

    def delete_selection(self, name: str) -> None:
        self.selection(name)
        with writing(self.directory) as store:
            selections.delete_selection(store, name)

    def rename_selection(self, old: str, new: str) -> None:
        selections.check_name(new)
        self.selection(old)
        if new in self.selection_names():
            raise AssayError(f"there is a selection named {new!r} already", help=f"`assay select -d {new}` deletes it")
        with writing(self.directory) as store:
            selections.rename_selection(store, old, new)

    def rebuild_view(self, **settings: str) -> str:
        """From the latest result of every case. Gives the view's path."""
        view = ViewSettings.checked(**settings)
        with reading(self.directory) as store:
            latest = self._existing(store).latest().values()
        cases = [last for last in latest if last.directory and os.path.isdir(absolute(last.directory, self.root))]
        try:
            clear_view(self.root)
            refresh_view(self.root, cases, view)
        except OSError as error:
            raise AssayError(f"cannot be brought up to date: {error.strerror}", VIEW_NAME) from None
        return os.path.join(self.root, VIEW_NAME)

    def remove(self, root: str | None = None) -> str:
        """With the view. `root` names another project, or that one's workspace. Gives what was removed."""
        directory = self.directory
        if root is not None:
            root = os.path.abspath(root).removesuffix(f"/{WORKSPACE_NAME}")
            directory = os.path.join(root, WORKSPACE_NAME)
        cleanup.remove(directory, root or self.root)
        return directory

    def _existing(self, store: Store | None) -> Store:
        if not store:
            raise AssayError("there is no workspace yet", self.directory, help="`assay run` makes one")
        return store
