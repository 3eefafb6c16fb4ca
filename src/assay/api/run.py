"""A run, from top to bottom: project, request, plan, earlier results, session, back end."""

import contextlib
import dataclasses
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from assay.api.earlier_results import EarlierResults
from assay.api.keywords import Cases, RunOptions
from assay.api.planning import Pools, make_planner
from assay.api.request import build_request
from assay.api.unused_settings import after_update, unused_bounds, unused_settings
from assay.execute.backend import Backend, LocalBackend
from assay.execute.messages import Configure
from assay.execute.resources import LockPool
from assay.execute.session import Session
from assay.files.exceptions import plugin_errors
from assay.files.writing import remove_tree
from assay.model.events import Listener
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.request import Request
from assay.model.resources import ClusterRequest
from assay.model.results import Key, Result
from assay.model.specs import Plan
from assay.plan.planner import Planner
from assay.plugins.formats import Format
from assay.process.fork_server import ForkServer
from assay.process.interrupts import catching_signals
from assay.process.prints import hiding_in_prints
from assay.project.project import Project
from assay.report.files import discard_reports, report_listeners
from assay.workspace.cleanup import wipe
from assay.workspace.recorder import Recorder
from assay.workspace.selections import check_name, write_selection
from assay.workspace.store import Store, reading, writing
from assay.workspace.unchanged import FolderStamper
from assay.workspace.view import ViewSettings

if TYPE_CHECKING:
    from assay.api.reuse import Reuse


def run(*paths: Cases, listener: Listener | None = None, **options: Unpack[RunOptions]) -> Report:
    """What `assay run` does, without printing. `listener` is given each event as it happens.

    Raises AssayError where the command would exit 2 without running anything. After Ctrl-C or SIGTERM the
    run is wound up and stored, and then the signal takes its usual course.
    """
    project = Project(paths, options)
    request = build_request(project, paths, options)
    report = run_request(project, request, [listener] if listener else [])
    if report.signal is not None:
        signal.raise_signal(report.signal)
    return report


def run_request(
    project: Project,
    request: Request,
    listeners: Sequence[Listener],
    before_running: Callable[[Plan, Mapping[Key, Result]], None] | None = None,
) -> Report:
    """`before_running` is given the plan, and the results that still stand. If it raises, nothing is replaced."""
    started = time.time()
    _check_outputs(request)
    if request.wipe:
        wipe(project.workspace, project.root)

    with contextlib.ExitStack() as stack:
        if request.plugin_files:
            stack.enter_context(hiding_in_prints(request.secrets))
        with _discarding_outputs_if_stopped(request):
            # Before planning, so that workers stay small however large the plan is.
            fork_server = stack.enter_context(ForkServer(project.plugins.manager))
            fork_server.start()

            pools = Pools(request)
            plan = _plan(project, request, make_planner(project, request, fork_server, pools))
            signals = stack.enter_context(catching_signals())
        earlier = stack.enter_context(contextlib.closing(EarlierResults(project, request, plan)))
        reuse = _reuse(request, plan, earlier)
        if before_running:
            before_running(plan, reuse.unchanged() if reuse else {})

        # Only now is the command accepted. One that is refused changes nothing.
        _discard_old_outputs(request)
        session = Session(plan, request, earlier.latest, started)
        _subscribe(session, project, earlier, reuse, listeners)
        _before_the_first_case(session, project, earlier)

        if store := earlier.writable_store:
            run_directory = store.run_directory(session.report.run_id)
        else:
            run_directory = stack.enter_context(stand_in_directory(plan))
        return run_session(session, fork_server, pools, run_directory, earlier.result, signals)


def run_session(
    session: Session,
    fork_server: ForkServer,
    pools: Pools,
    run_directory: str,
    earlier_result: Callable[[Key], Result],
    signals: Sequence[int],
) -> Report:
    """On the back end that the request asks for."""
    if session.request.cluster and (jobs := session.fitting_jobs):
        fork_server.close()
        with _on_cluster(session, pools.cluster_for(jobs), run_directory) as (on_cluster, locks):
            return session.run(run_directory, on_cluster, locks, earlier_result, signals)
    pool = pools.for_specs(session.plan.specs)
    return session.run(run_directory, lambda setup: LocalBackend(fork_server, setup), pool, earlier_result, signals)


def _check_outputs(request: Request) -> None:
    ViewSettings.checked(**request.view)
    if request.tag:
        check_name(request.tag)
    if request.archive:
        from assay.api.artifacts import check_archive

        check_archive(request.archive)


def _plan(project: Project, request: Request, planner: Planner) -> Plan:
    plan = _cached_plan(project, planner) if request.cached else planner.plan()
    if request.parsing_policy == "pedantic" and plan.errors:
        return dataclasses.replace(plan, specs=())
    if request.parsing_policy == "permissive":
        errors = tuple(error for error in plan.errors if error.path is None)
        excused = tuple(error for error in plan.errors if error.path is not None)
        return dataclasses.replace(plan, errors=errors, warnings=plan.warnings + excused)
    return plan


def _cached_plan(project: Project, planner: Planner) -> Plan:
    with reading(project.workspace) as store:
        cached = store.cached(project.root) if store else []
    if not cached:
        raise AssayError("the workspace holds no cached specs", project.workspace, help="run once without --cached")
    return planner.load([(suite, specs if reusable else None) for suite, specs, reusable in cached])


def _discard_old_outputs(request: Request) -> None:
    """They must not pass for this run's."""
    discard_reports(request.reports)
    if request.archive:
        from assay.api.artifacts import discard_archive

        discard_archive(request.archive)


@contextlib.contextmanager
def _discarding_outputs_if_stopped(request: Request) -> Iterator[None]:
    """Loading can take long enough for a CI job to be cancelled, and that is no refusal."""
    try:
        yield
    except AssayError:
        raise
    except BaseException:
        _discard_old_outputs(request)
        raise


def _reuse(request: Request, plan: Plan, earlier: EarlierResults) -> "Reuse | None":
    if not request.observes:
        return None
    from assay.api.reuse import Reuse

    # In a workspace that cannot be written, a pass may have been followed by failures that it could not keep.
    return Reuse(request, plan, earlier.writable_store)


def _subscribe(
    session: Session, project: Project, earlier: EarlierResults, reuse: "Reuse | None", listeners: Sequence[Listener]
) -> None:
    """In this order: what may still find an error comes before the reports, and those before the terminal."""
    request = session.request
    formats = project.plugins.formats
    if request.archive or request.teardown:
        from assay.api.artifacts import ArtifactCleanup

        session.subscribe(
            ArtifactCleanup(
                session.plan,
                formats,
                secrets=request.secrets,
                archive=request.archive,
                teardown=request.teardown,
                fail=session.error,
            )
        )
    if request.update and not request.unstored:
        session.subscribe(after_update(session.warn))
    if earlier.writable_store and not request.unstored:
        view = ViewSettings.checked(**request.view)
        store, keep_runs = earlier.writable_store, project.config.keep_runs
        shows_measurements = any(kind in ("json", "html") for kind, _ in request.reports)
        recorder = Recorder(
            store,
            keep_runs,
            view,
            warn=session.warn,
            set_history=session.set_history,
            set_measurement_history=session.set_measurement_history if shows_measurements else None,
        )
        session.subscribe(recorder)
        session.subscribe(_folder_stamper(store, formats))
    with plugin_errors("a plugin failed in assay_sessionstart"):
        project.plugins.hook.assay_sessionstart(session=session)
    if request.plugin_files:
        # One of them may just have built the program under test.
        reuse = _reuse(request, session.plan, earlier)
    if reuse:
        session.set_aside(reuse.unchanged(), reuse.reasons)
        session.subscribe(reuse.recorder(session.warn))
    for listener in (*report_listeners(request.reports, session.error, session.add_report_file), *listeners):
        session.subscribe(listener)


def _folder_stamper(store: Store, formats: Sequence[Format]) -> FolderStamper:
    written_files = {}
    for format in formats:
        if format.cases_are_folders:
            globs = format.written_files
            written_files[format.name] = globs() if callable(globs) else globs
    return FolderStamper(store, written_files)


def _before_the_first_case(session: Session, project: Project, earlier: EarlierResults) -> None:
    request = session.request
    for warning in (*earlier.warnings, *request.warnings, *unused_settings(project.config, request, session.plan)):
        session.warn(warning)
    for error in unused_bounds(project.config, request, session.plan):
        session.error(error)
    if request.tag:
        try:
            with writing(project.workspace) as store:
                write_selection(store, request.tag, session.plan)
        except AssayError as error:
            session.error(error.problem)


@contextlib.contextmanager
def stand_in_directory(plan: Plan) -> Iterator[str]:
    """Without a workspace, cases get a place for their directories and evidence for the length of the run."""
    try:
        directory = tempfile.mkdtemp(prefix="assay-run-")
    except OSError as error:
        if any(spec.directory is not None for spec in plan.specs):
            raise AssayError(f"there is nowhere for cases to work: {error.strerror}", help="set TMPDIR") from None
        yield os.devnull
        return
    try:
        yield directory
    finally:
        remove_tree(directory)


@contextlib.contextmanager
def _on_cluster(
    session: Session, wanted: ClusterRequest, run_directory: str
) -> Iterator[tuple[Callable[[Configure], Backend[Any]], LockPool]]:
    # First, for it explains a missing extra.
    from assay.cluster.opening import open_cluster  # isort: skip
    from assay.cluster.backend import ClusterBackend
    from assay.cluster.file_sync import FileSync
    from assay.cluster.placement import JobPool

    request = session.request
    with contextlib.ExitStack() as stack, open_cluster(wanted, run_directory, session.note) as cluster:
        session.limit_parallelism(wanted.slots or sum(cluster.client.nthreads().values()))

        def backend_for(setup: Configure) -> Backend[Any]:
            shipper = FileSync(request, session.plan, run_directory, setup.shared)
            return ClusterBackend(cluster, stack.enter_context(contextlib.closing(shipper)), setup, request.plugins)

        yield backend_for, JobPool(wanted) if len(wanted.job_sizes) > 1 else LockPool()
