"""What a run knows of the runs before it: from the workspace, and from formats' own result files."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence

from assay.files.exceptions import plugin_errors
from assay.files.terminal import in_brief
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.results import Key, Latest, Result
from assay.model.specs import Plan, TestSpec
from assay.plan.only import looks_back
from assay.project.project import Project
from assay.workspace.database import open_for_reading, open_for_writing, workspace_errors
from assay.workspace.layout import mark_gap
from assay.workspace.recorder import not_recorded
from assay.workspace.store import Store
from assay.workspace.unchanged import with_known_result_files


class EarlierResults:
    """Opens the workspace for a run. One that cannot be used costs the history, never the verdicts."""

    def __init__(self, project: Project, request: Request, plan: Plan) -> None:
        self.latest: dict[Key, Latest] = {}
        self.warnings: list[Problem] = []
        self.writable_store: Store | None = None
        self._workspace = project.workspace
        self._store: Store | None = None
        self._recall = Store.latest if looks_back(request) else Store.durations
        self._from_files: dict[Key, Result] = {}
        # A run in a folder without tests must not make that folder a project root.
        if plan.suites:
            self._open()
        if request.only != "all":
            self._refuse_to_lose_failures(plan)
        if request.only not in ("all", "changed"):
            self._from_files, newer = latest_in_result_files(project, request, plan, self._store, self.latest)
            self.latest |= newer

    def result(self, key: Key) -> Result:
        """In full, of a dependency that does not run again."""
        with workspace_errors(self._workspace):
            stored = self._store.latest_results([key]) if self._store else {}
        result = self._from_files.get(key) or stored.get(key)
        if not result:
            raise AssayError("a dependency's result has just left the workspace", help="run again")
        return result

    def close(self) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def _refuse_to_lose_failures(self, plan: Plan) -> None:
        """Under other options a file gives other cases, and a rerun would go green without those that failed."""
        if self._store is None:
            return
        paths = {suite.path for suite in plan.suites}
        earlier = self._store.collect_options()
        differing = {path for path in paths & earlier.keys() if earlier[path] != plan.collect_options}
        if not differing:
            return
        bad = {identity for (identity, _), last in self.latest.items() if last.bad}
        lost = bad - {spec.id for spec in plan.collected}
        for suite, specs, _ in self._store.cached(plan.root, lambda suite: suite.path in differing):
            if names := [spec.name for spec in specs if spec.id in lost]:
                options = ", ".join(f"{name}={value}" for name, value in earlier[suite.path].items()) or "no options"
                self.close()
                message = f"{in_brief(names)} failed when collected with {options}, and would not run again now"
                raise AssayError(message, suite.path, help="give the same options, or run without --only")

    def _open(self) -> None:
        try:
            with workspace_errors(self._workspace):
                self._store = Store(self._workspace, open_for_writing(self._workspace))
                self.latest = self._recall(self._store)
            self.writable_store = self._store
        except AssayError as error:
            self.close()
            self.warnings.append(not_recorded(error))
            with contextlib.suppress(AssayError), workspace_errors(self._workspace):
                self._open_readonly()

    def _open_readonly(self) -> None:
        """It still knows what failed. But a pass in it may have been followed by failures that it could not keep."""
        if connection := open_for_reading(self._workspace):
            self._store = Store(self._workspace, connection)
            for key, last in self._recall(self._store).items():
                self.latest[key] = dataclasses.replace(last, unfinished=True) if last.good else last
            mark_gap(self._workspace)


def latest_in_result_files(
    project: Project, request: Request, plan: Plan, store: Store | None, latest: Mapping[Key, Latest]
) -> tuple[dict[Key, Result], dict[Key, Latest]]:
    """For every target, the results of `from_result_files`: whole, and in brief."""
    with workspace_errors(project.workspace):
        known_files = with_known_result_files(store, plan) if store else set()
    results: dict[Key, Result] = {}
    for target in request.target_names:
        finished = {identity for (identity, of), last in latest.items() if of == target and not last.unfinished}
        specs = [spec for spec in plan.specs if spec.id not in finished or (spec.suite, target) not in known_files]
        results |= from_result_files(project, specs, target, latest)
    return results, {key: Latest(one.status, one.bad, duration_ms=one.duration_ms) for key, one in results.items()}


def from_result_files(
    project: Project, specs: Sequence[TestSpec], target: str | None, latest: Mapping[Key, Latest]
) -> dict[Key, Result]:
    """What the formats' own result files say, where the workspace knows nothing as recent."""
    if not specs:
        return {}
    with plugin_errors("a plugin failed in assay_stored_results"):
        answers = project.plugins.hook.assay_stored_results(root=project.root, specs=specs, target=target)
    found = {}
    for result in (result for answer in answers for result in answer):
        if result.key not in latest or latest[result.key].is_outdated_by(result):
            found[result.key] = result
    return found
