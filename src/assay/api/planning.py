"""Finding and checking tests without running them."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from assay.api.earlier_results import latest_in_result_files
from assay.api.keywords import Cases, ListOptions, SelectOptions
from assay.api.request import build_request
from assay.execute.resources import ResourcePool
from assay.files.exceptions import as_error
from assay.model.request import Request
from assay.model.resources import BATCH_SYSTEMS, ClusterRequest
from assay.model.results import Key
from assay.model.specs import Job, Masked, Plan, TestSpec
from assay.plan.filters import Filter
from assay.plan.only import choose_jobs
from assay.plan.planner import Planner
from assay.plan.sources import Collection
from assay.process.fork_server import ForkServer
from assay.process.prints import hiding_in_prints
from assay.project.pool import with_gpus
from assay.project.project import Project, join_project
from assay.workspace.store import reading

if TYPE_CHECKING:
    from assay.cluster.job_sizes import JobSizer


def collect(*paths: Cases, **options: Unpack[ListOptions]) -> Plan:
    """What `run` would run, as `assay list` shows it. Writes nothing."""
    project, request, plan = _plan(paths, options)
    if request.only != "all":
        plan = _only_what_would_run(project, request, plan)
    return _without_secrets(project, plan)


def explain(*paths: Cases, **options: Unpack[SelectOptions]) -> Plan:
    """As `collect`, with the reason for each case that `--only changed` would run."""
    project, request, plan = _plan(paths, {**options, "only": "changed"})
    return _without_secrets(project, dataclasses.replace(plan, reasons_to_run=_reasons(project, request, plan)))


def _plan(paths: Sequence[Cases], options: Mapping[str, Any]) -> tuple[Project, Request, Plan]:
    project = Project(paths, options)
    request = build_request(project, paths, options)
    with hiding_in_prints(request.secrets), ForkServer(project.plugins.manager) as fork_server:
        return project, request, make_planner(project, request, fork_server).plan()


def _without_secrets(project: Project, plan: Plan) -> Plan:
    return dataclasses.replace(plan, specs=tuple(map(project.secrets.hide_in_spec, plan.specs)))


def _reasons(project: Project, request: Request, plan: Plan) -> dict[Key, str]:
    from assay.api.reuse import Reuse

    with reading(project.workspace) as store:
        return Reuse(request, plan, store).reasons


def _only_what_would_run(project: Project, request: Request, plan: Plan) -> Plan:
    if request.only == "changed":
        reasons = _reasons(project, request, plan)
    else:
        with reading(project.workspace) as store:
            latest = store.latest() if store else {}
            latest |= latest_in_result_files(project, request, plan, store, latest)[1]
        reasons = {(spec.id, target): "" for spec, target in choose_jobs(plan, request, latest)[0]}
    running = {identity for identity, _ in reasons}
    reason = f"left out by --only {request.only}"
    others = [Masked(project.secrets.hide_in_spec(spec), reason, True) for spec in plan.specs if spec.id not in running]
    specs = tuple(spec for spec in plan.specs if spec.id in running)
    return dataclasses.replace(plan, specs=specs, masked=(*plan.masked, *others), reasons_to_run=reasons)


def lint(*paths: Cases, **options: Unpack[SelectOptions]) -> Plan:
    """As `collect`, of the whole tree, with `errors` also holding what a run would only find case by case."""
    project = Project(paths, options)
    request = build_request(project, paths, {**options, "recursive": True})
    with hiding_in_prints(request.secrets), ForkServer(project.plugins.manager) as fork_server:
        planner = make_planner(project, request, fork_server)
        plan = planner.plan()
    by_suite: defaultdict[str, list[TestSpec]] = defaultdict(list)
    for spec in plan.specs:
        by_suite[spec.suite].append(spec)
    context = Collection(request, None)
    errors = list(plan.errors)
    for path, specs in by_suite.items():
        try:
            errors += planner.sources[path].lint(specs, context)
        except Exception as error:
            errors.append(as_error(error, f"{path} could not be checked").problem)
    hide = project.secrets.hide_in_problem
    warnings = (*plan.warnings, *map(hide, context.warnings))
    return dataclasses.replace(plan, errors=tuple(map(hide, errors)), warnings=warnings)


def make_planner(project: Project, request: Request, fork_server: ForkServer, pools: "Pools | None" = None) -> Planner:
    filters: list[Filter] = [
        functools.partial(option.leaves_out, request.extra[option.name])
        for format in project.plugins.formats
        for option in format.options
        if option.leaves_out and option.name in request.extra
    ]
    return Planner(
        request,
        project.plugins.manager,
        fork_server,
        filters=filters,
        refusal=(pools or Pools(request)).refusal,
        join_project=functools.partial(join_project, request=request, formats=project.plugins.formats),
    )


class Pools:
    """The request's pool. Looking for GPUs may take a second, so that is done only once a case needs one."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._pools: dict[bool, ResourcePool] = {}

    def for_specs(self, specs: tuple[TestSpec, ...]) -> ResourcePool:
        wants_gpus = any(need.type == "gpus" for spec in specs for need in spec.needs)
        if wants_gpus not in self._pools:
            nodes = self._request.pool
            self._pools[wants_gpus] = ResourcePool(with_gpus(nodes, self._request.gpu_backend) if wants_gpus else nodes)
        return self._pools[wants_gpus]

    def refusal(self, spec: TestSpec) -> str | None:
        """Why a case could never run here."""
        cluster = self._request.cluster
        if not cluster or cluster.kind == "allocation":
            return self.for_specs((spec,)).refusal(spec)
        if cluster.kind in BATCH_SYSTEMS:
            return self._job_sizer.refusal(spec)
        from assay.project.clusters import Limits

        return Limits(cluster).refusal(spec)

    def cluster_for(self, jobs: Sequence[Job]) -> ClusterRequest:
        """The request's cluster, with the workers that these cases need."""
        cluster = self._request.cluster
        assert cluster
        if cluster.kind in BATCH_SYSTEMS:
            return self._job_sizer.sized(jobs)
        if cluster.kind == "allocation" and any(need.type == "gpus" for spec, _ in jobs for need in spec.needs):
            return dataclasses.replace(cluster, nodes=with_gpus(cluster.nodes, self._request.gpu_backend))
        return cluster

    @functools.cached_property
    def _job_sizer(self) -> "JobSizer":
        from assay.cluster.job_sizes import JobSizer

        return JobSizer(self._request)
