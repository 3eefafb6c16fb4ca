"""From a caller's arguments and options to the request, which never changes after that."""

import dataclasses
import glob
import importlib.util
import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from assay.api.arguments import read_arguments
from assay.api.keywords import Cases, RunOptions
from assay.api.options import GPU_BACKENDS, OPTIONS, check_options, declared_options
from assay.files.exceptions import plugin_errors
from assay.model.options import REST
from assay.model.problems import AssayError, Problem
from assay.model.records import FrozenDict, freeze
from assay.model.request import EVERY_FORMAT, Request
from assay.model.resources import BATCH_SYSTEMS, Node
from assay.model.secrets import named_arguments
from assay.process.limits import most_workers, usable_cpus
from assay.process.programs import extra_command
from assay.project.pool import describe_pool, own_cpus
from assay.project.project import Project
from assay.project.targets import bind, choose
from assay.report.files import prepare_reports, written_globs
from assay.workspace.layout import VIEW_NAME

MAX_JOBS = 1024
_JOBS_IF_UNKNOWN = 4


def make_request(*paths: Cases, **options: Unpack[RunOptions]) -> Request:
    """What a run with these arguments would be asked for: its root, targets, secrets and options. Runs nothing."""
    return build_request(Project(paths, options), paths, options)


def build_request(
    project: Project, paths: Sequence[Cases], given: Mapping[str, Any], *, looking: bool = False
) -> Request:
    """`looking` is for commands that only look at cases, however those were collected."""
    formats = project.plugins.formats
    options = check_options(given, formats, allow_extra=bool(project.plugins.files))
    cases = [*paths, *options.pop("paths", ())]
    if "causes" in options:
        from assay.api.causes import select_causes

        cases.append(select_causes(project, options["causes"]))
    arguments = read_arguments(project, cases, options, looking=looking)
    options |= arguments.implied_options
    _learn_secrets(project, options)
    with plugin_errors("a plugin failed in assay_modify_options"):
        project.plugins.hook.assay_modify_options(options=options, root=project.root)
    # Before, for a plugin's error, and again for what it has added.
    _learn_secrets(project, options)

    own = {option.name for option in OPTIONS}
    fields = {field.name for field in dataclasses.fields(Request)}
    as_given = {name: value for name, value in options.items() if name in own and name in fields}
    targets = choose(project.config.targets, options.get("targets", ()), update="update" in options)
    tags = (*options.get("tags", ()), *(tag for meaning in arguments.meanings.values() for tag in meaning.tags))
    worked_out = {
        "root": project.root,
        "paths": arguments.paths,
        "meanings": arguments.meanings,
        "selections": arguments.selections,
        "tags": tags,
        # What is selected may lie below a suite that is named.
        "recursive": bool(options.get("recursive") or tags or arguments.selections or arguments.are_the_whole_project),
        "elsewhere": arguments.elsewhere,
        "search_folders": [folder for format in formats for folder in format.search_folders],
        "targets": bind(targets, project.root, project.config.targets.values()),
        "secrets": project.secrets,
        "plugins": project.plugins.names,
        "plugin_files": project.plugins.files,
        "skip_oversized": project.config.skip_oversized,
        "fail_fast": options.get("fail_fast", given.get("fail_fast", project.defaults.get("fail_fast", False))),
        "reports": _reports(options.get("reports", ())),
        "archive": options.get("archive") and os.path.abspath(options["archive"]),
        "bounds": project.config.bounds,
        "settings": project.config.settings,
        "declared_inputs": project.config.inputs,
        "read_by_plugins": sorted(project.plugins.files_read),
        "jobs_given": "jobs" in options,
        "watching": "watch" in options,
        "extra": FrozenDict({name: value for name, value in options.items() if name not in own}),
    }
    request = Request(**as_given | worked_out | _where_to_run(project, options) | _derived(project, options))
    if request.observes:
        request = dataclasses.replace(request, own_files=_own_files(project, request))

    _check(request)
    for format in formats:
        if format.check:
            with plugin_errors(f"the {format.name} format failed to check the options"):
                format.check(request)
    return request


def _learn_secrets(project: Project, options: Mapping[str, Any]) -> None:
    project.secrets.learn(options)
    for _, option in declared_options(project.plugins.formats):
        if option.name not in options:
            continue
        value = options[option.name]
        if option.multiple and not option.parse:
            project.secrets.learn(named_arguments(value))
        if option.secrets:
            project.secrets.add(option.secrets(value))


def _derived(project: Project, options: Mapping[str, Any]) -> dict[str, Any]:
    """What follows from the options' declarations: the fingerprint's part, the rerun line and what is remembered."""
    conditions: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    rerun: defaultdict[str, list[str]] = defaultdict(list)
    remembered = {}
    undeclared = dict(options)
    # Whatever follows `--` must come last.
    for format, option in sorted(declared_options(project.plugins.formats), key=lambda pair: pair[1].spelling == REST):
        if option.name not in options:
            continue
        value = undeclared.pop(option.name)
        scope = format.name if format and not option.all_formats else EVERY_FORMAT
        if option.affects_verdict and value != option.default:
            conditions[scope][option.name] = value
        in_rerun = option.affects_verdict if option.in_rerun is None else option.in_rerun
        if in_rerun and option.spelling.startswith("-"):
            rerun[scope] += map(project.secrets.hide, option.words(value))
        if option.remembered:
            remembered[option.name] = project.secrets.hide_in_data(sorted(set(value)) if option.multiple else value)
    conditions[EVERY_FORMAT].update(undeclared)
    return {"conditions": dict(conditions), "rerun_options": dict(rerun), "collect_options": freeze(remembered)}


def _own_files(project: Project, request: Request) -> list[str]:
    with plugin_errors("a plugin failed in assay_written_files"):
        of_formats = [each for answer in project.plugins.hook.assay_written_files() for each in answer]
    paths = [project.workspace, os.path.join(project.root, VIEW_NAME)]
    paths += filter(None, [request.archive])
    exact = [glob.escape(os.path.realpath(path)) for path in paths]
    return [*of_formats, ".assay-*.tmp", *exact, *written_globs(request.reports)]


def _reports(asked: Any) -> list[tuple[str, str]]:
    pairs = asked.items() if isinstance(asked, Mapping) else asked
    return prepare_reports([(kind, os.fspath(path)) for kind, path in pairs])


def _where_to_run(project: Project, options: Mapping[str, Any]) -> dict[str, Any]:
    """The pool, the cluster, and how many cases may run at once."""
    jobs = options.get("jobs")
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise AssayError(f"the number of jobs must be from 1 to {MAX_JOBS}")
    counts = {**project.defaults.get("resources", {}), **project.config.resources, **options.get("resources", {})}

    def modify(nodes: dict[str, Any]) -> None:
        with plugin_errors("a plugin failed in assay_modify_pool"):
            project.plugins.hook.assay_modify_pool(pool=nodes, options=options)

    pool = describe_pool(
        counts,
        options.get("oversubscribe", {}),
        options.get("pool_file"),
        jobs,
        project.defaults.get("jobs", _JOBS_IF_UNKNOWN),
        options.get("gpu_backend", "auto"),
        modify=modify,
    )
    is_sized = bool(jobs or "pool_file" in options or "cpus" in counts)
    if "cluster" in options:
        return _on_a_cluster(project, options, pool, is_sized)

    if "SLURM_JOB_ID" in os.environ and (in_allocation := _in_an_allocation(project, jobs, pool)):
        return in_allocation

    wanted = jobs or _default_jobs(pool, is_sized)
    possible = min(wanted, most_workers())
    warnings = []
    if jobs and possible < jobs:
        message = f"only {possible} cases run at a time: the limit on open files has room for no more"
        warnings.append(Problem(message, help="raise it with `ulimit -n`"))
    return {"pool": pool, "jobs": possible, "warnings": warnings}


def _default_jobs(pool: Sequence[Node], is_sized: bool) -> int:
    cpus = sum(sum(node.resources["cpus"].values()) for node in pool)
    # A quota bounds it only where the pool is simply this machine.
    if not is_sized and cpus == len(own_cpus(_JOBS_IF_UNKNOWN)):
        cpus = min(cpus, usable_cpus())
    return min(max(cpus, 1), MAX_JOBS)


def _on_a_cluster(project: Project, options: Mapping[str, Any], pool: Sequence[Node], is_sized: bool) -> dict[str, Any]:
    from assay.project.clusters import describe_cluster, job_pool

    cluster = describe_cluster(options, project.config.cluster, pool, is_sized)
    return {
        "cluster": cluster,
        # This machine's size says nothing of how many cases the workers can hold.
        "jobs": options.get("jobs") or cluster.slots or MAX_JOBS,
        "pool": job_pool(cluster) if cluster.kind in BATCH_SYSTEMS else pool,
    }


def _in_an_allocation(project: Project, jobs: int | None, pool: Sequence[Node]) -> dict[str, Any] | None:
    """Cases start on the nodes that they are given, which takes a worker on each."""
    from assay.project.clusters import describe_allocation, reaches_other_nodes

    if not reaches_other_nodes(pool):
        return None
    if importlib.util.find_spec("distributed"):
        cluster = describe_allocation(project.config.cluster, pool)
        return {"cluster": cluster, "pool": pool, "jobs": jobs or max(cluster.slots, 1)}
    message = "every case starts on this machine, since the allocation's nodes are reached through Dask"
    warning = Problem(message, help=extra_command("cluster"))
    return {"pool": pool, "jobs": jobs or _default_jobs(pool[:1], is_sized=True), "warnings": [warning]}


def _check(request: Request) -> None:
    if min(request.retries, request.timeout_retries) < 0:
        raise AssayError("the number of retries must not be negative")
    if request.repeat < 1:
        raise AssayError("a case must run at least once")
    if request.repeat > 1 and request.retries > 0:
        raise AssayError("repeating until a failure and retrying it undo each other")
    for limit in (request.timeout, *request.timeouts.values()):
        if limit is not None and not 0 < limit < math.inf:
            raise AssayError("a time limit must be above 0")
    index, count = request.shard or (1, 1)
    if not 1 <= index <= count:
        raise AssayError(f"there is no shard {index} of {count}: they count from 1")
    if request.pin_cpus and not hasattr(os, "sched_setaffinity"):
        raise AssayError("--pin-cpus needs Linux")
    if request.gpu_backend not in GPU_BACKENDS:
        raise AssayError("the GPU back end is auto, nvidia, amd or none")
