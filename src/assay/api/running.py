"""The run flow: plan or load, open the workspace, start a session, run."""

import contextlib
import dataclasses
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Unpack

from assay.api.idle_settings import after_update, idle_settings
from assay.api.options import Path, RunOptions
from assay.api.project import BUILT_IN_PLUGINS, Project
from assay.api.rerun_options import rerun_options
from assay.execute.backend import Backend
from assay.execute.local import LocalBackend
from assay.execute.messages import Configure
from assay.execute.resources import LockPool
from assay.execute.session import Session
from assay.files.writing import remove_tree
from assay.model.events import Listener
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.request import Request
from assay.model.results import Key, Latest, Result
from assay.model.specs import Plan
from assay.plan.rerun import looks_back
from assay.plugins.manager import plugin_errors
from assay.process.interrupts import catching_signals
from assay.report.files import discard_reports, prepare_reports, report_listeners
from assay.workspace.database import open_for_reading, open_for_writing, workspace_errors
from assay.workspace.gaps import mark_gap
from assay.workspace.pruning import KEEP_RUNS
from assay.workspace.recorder import Recorder, not_recorded
from assay.workspace.store import Store
from assay.workspace.view import ViewSettings


def run(*paths: Path, listener: Listener | None = None, **options: Unpack[RunOptions]) -> Report:
    """What `assay run` does, without printing. `listener` is given each event as it happens.

    Raises AssayError where the command would exit 2 without running anything. After Ctrl-C or SIGTERM the
    run is wound up and stored, and then the signal takes its usual course.
    """
    report = run_project(Project(options, paths), paths, options, [listener] if listener else [])
    if report.signal is not None:
        signal.raise_signal(report.signal)
    return report


def _reports(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    asked = options.get("reports", ())
    return prepare_reports([(k, os.fspath(p)) for k, p in (asked.items() if isinstance(asked, Mapping) else asked)])


def run_project(
    project: Project,
    paths: Sequence[Path],
    options: Mapping[str, Any],
    listeners: Sequence[Listener],
    again: Collection[str] = (),
    narrow: Callable[[Project, Plan], Plan] | None = None,
) -> Report:
    """The earlier results of the cases whose ids are in `again` do not count."""
    started = time.time()
    reports = _reports(options)
    request = project.request(paths, options)
    view = ViewSettings.checked(**options.get("view", {}))
    archive = _prepare(project, options)
    with contextlib.ExitStack() as stack:
        stack.enter_context(project.fork_server).start()
        plan = _load(project, request) if options.get("cached") else project.planner(request).plan()
        plan = _under_policy(plan, options.get("parsing_policy"))
        plan = narrow(project, plan) if narrow else plan
        _discard_old_outputs(reports, archive)
        signals = stack.enter_context(catching_signals())
        store, latest, trouble = _open_workspace(project, plan, request)
        if store:
            stack.callback(store.close)
        fallback = _fall_back_on_result_files(project, plan, request, latest)
        latest |= {key: dataclasses.replace(last, unfinished=True) for key, last in latest.items() if key[0] in again}
        session = Session(plan, request, latest, started)
        as_used = {**options, "options": request.options, "arguments": request.arguments, "extra": request.extra}
        session.report.rerun_options = rerun_options(as_used, request.secrets)
        if archive or options.get("teardown"):
            from assay.api.aftermath import ArtifactCleanup

            session.subscribe(ArtifactCleanup(plan, archive, options.get("teardown", False), session.error))
        if request.update and not request.rebaseline:
            session.subscribe(after_update(session.warn))
        if store and not trouble and not request.rebaseline:
            keep_runs = KEEP_RUNS if project.config.keep_runs is None else project.config.keep_runs
            session.subscribe(Recorder(store, keep_runs, request.generation, view, session.warn))
        with plugin_errors("a plugin failed in assay_sessionstart"):
            project.plugins.hook.assay_sessionstart(session=session)
        for listener in (*report_listeners(reports, session.error), *listeners):
            session.subscribe(listener)
        for warning in filter(None, (trouble, *idle_settings(project.config, request, plan))):
            session.warn(warning)
        if request.jobs < (options.get("jobs") or 0):
            message = f"only {request.jobs} cases run at a time: the limit on open files has room for no more"
            session.warn(Problem(message, help="raise it with `ulimit -n`"))
        if options.get("tag"):
            from assay.api.selecting import store_selection

            try:
                store_selection(project, options["tag"], plan, request)
            except AssayError as error:
                session.error(error.problem)

        def earlier_result(key: Key) -> Result:
            with workspace_errors(project.workspace):
                result = fallback.get(key) or (store and store.latest_results([key]).get(key))
            if not result:
                raise AssayError("a dependency's result has just left the workspace", help="run again")
            return result

        run_id = session.report.run_id
        run_directory = store.run_directory(run_id) if store and not trouble else _stand_in_directory(stack, plan)
        if request.cluster and session.has_jobs:
            on_cluster = stack.enter_context(_cluster_backend(project, options, session, run_directory))
            return session.run(on_cluster, LockPool(), earlier_result, signals)
        pool = project.pool(request, plan.specs)
        return session.run(
            lambda final: LocalBackend(project.fork_server, final, run_directory), pool, earlier_result, signals
        )


@contextlib.contextmanager
def _cluster_backend(
    project: Project, options: Mapping[str, Any], session: Session, run_directory: str
) -> Iterator[Callable[[Request], Backend[Any]]]:
    # First, for it explains a missing extra.
    from assay.cluster.opening import open_cluster  # isort: skip
    from assay.cluster.backend import ClusterBackend
    from assay.cluster.shipping import Shipper

    request = session.request
    assert request.cluster
    project.fork_server.close()
    plugins = [*project.config.plugins, *options.get("plugins", ())]
    with contextlib.ExitStack() as stack, open_cluster(request.cluster, run_directory, session.note) as cluster:
        if request.cluster.address:
            session.report.parallelism = min(request.jobs, max(sum(cluster.client.nthreads().values()), 1))

        def backend_for(final: Request) -> Backend[Any]:
            shipper = stack.enter_context(contextlib.closing(Shipper(final, session.plan, run_directory, plugins)))
            return ClusterBackend(cluster, shipper, Configure(final, run_directory, 0), [*BUILT_IN_PLUGINS, *plugins])

        yield backend_for


def _prepare(project: Project, options: Mapping[str, Any]) -> str | None:
    """What comes before planning. Gives the archive's absolute path."""
    if options.get("tag"):
        from assay.api.selecting import check_name

        check_name(options["tag"])
    if archive := os.path.abspath(options["archive"]) if options.get("archive") else None:
        from assay.api.aftermath import check_archive

        check_archive(archive)
    if options.get("wipe"):
        from assay.workspace.wiping import wipe

        wipe(project.workspace, project.root)
    return archive


def _discard_old_outputs(reports: Sequence[tuple[str, str]], archive: str | None) -> None:
    """Only now that there is a plan: a command that is refused changes nothing."""
    discard_reports(reports)
    if archive:
        from assay.api.aftermath import discard_archive

        discard_archive(archive)


def _under_policy(plan: Plan, policy: str | None) -> Plan:
    """What becomes of the files that could not be loaded."""
    if policy == "pedantic" and plan.errors:
        return dataclasses.replace(plan, specs=())
    if policy == "permissive":
        errors = tuple(error for error in plan.errors if error.path is None)
        excused = tuple(error for error in plan.errors if error.path is not None)
        return dataclasses.replace(plan, errors=errors, warnings=plan.warnings + excused)
    return plan


def _load(project: Project, request: Request) -> Plan:
    with project.reading() as store:
        cached = store.cached(project.root) if store else []
    if not cached:
        raise AssayError("the workspace holds no cached specs", project.workspace, help="run once without --cached")
    stored = [(suite, specs if reusable else None) for suite, specs, reusable in cached]
    return project.planner(request).load(stored)


def _open_workspace(
    project: Project, plan: Plan, request: Request
) -> tuple[Store | None, dict[Key, Latest], Problem | None]:
    # A run in a folder without tests must not make that folder a project root.
    if not plan.suites:
        return None, {}, None
    store = None
    recall = Store.latest if looks_back(request) else Store.durations
    try:
        with workspace_errors(project.workspace):
            store = Store(project.workspace, open_for_writing(project.workspace))
            return store, recall(store), None
    except AssayError as error:
        if store:
            store.close()
        trouble = not_recorded(error)
    # One that cannot be written to still knows the past, which --only needs.
    with contextlib.suppress(AssayError), workspace_errors(project.workspace):
        if connection := open_for_reading(project.workspace):
            store = Store(project.workspace, connection)
            latest = recall(store)
            mark_gap(project.workspace)
            return store, latest, trouble
    return None, {}, trouble


def _fall_back_on_result_files(
    project: Project, plan: Plan, request: Request, latest: dict[Key, Latest]
) -> dict[Key, Result]:
    """For `--only`: add to `latest` what formats' own files say that is news to it."""
    found: dict[Key, Result] = {}
    for target in request.target_names if request.only != "all" else ():
        found |= project.stored_results(plan.specs, target, latest)
    latest |= {key: Latest(result.status, result.bad, duration_ms=result.duration_ms) for key, result in found.items()}
    return found


def _stand_in_directory(stack: contextlib.ExitStack, plan: Plan) -> str:
    """Without a workspace, cases get a place for their directories and evidence for the length of the run."""
    import tempfile

    try:
        directory = tempfile.mkdtemp(prefix="assay-run-")
    except OSError as error:
        if all(spec.directory is None for spec in plan.specs):
            return os.devnull
        raise AssayError(f"there is nowhere for cases to work: {error.strerror}", help="set TMPDIR") from None
    stack.callback(remove_tree, directory)
    return directory
