"""What every operation starts from: the root, its settings, the plugins and the user's request."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

from assay.api.options import Path, RunOptions
from assay.execute.resources import ResourcePool
from assay.files.paths import within
from assay.model.problems import AssayError
from assay.model.request import Only, Request
from assay.model.resources import BATCH_SYSTEMS, Node
from assay.model.results import Key, Latest, Result
from assay.model.specs import TestSpec
from assay.plan.planner import Planner
from assay.plugins.manager import load_plugins, plugin_errors, plugin_files
from assay.process.fork_server import ForkServer
from assay.process.limits import most_workers, usable_cpus
from assay.project.config import WORKSPACE_NAME, find_root, read_config, with_plugins
from assay.project.other_projects import join_project
from assay.project.pool import describe_pool, own_cpus, with_gpus
from assay.project.targets import bind, choose, project_secrets
from assay.workspace.layout import COLLECTED_NAME, VIEW_NAME

if TYPE_CHECKING:
    from assay.workspace.store import Store

_FORMATS = ("tc", "canary", "ctest", "docdb", "mcp", "desktop")
BUILT_IN_PLUGINS = tuple(f"assay.formats.{name}.plugin" for name in _FORMATS)
MAX_JOBS = 1024
_JOBS_IF_UNKNOWN = 4
_LISTS = ("keywords", "tags", "options", "parameters", "owners", "arguments")


class Project:
    def __init__(self, options: Mapping[str, Any], paths: Sequence[Path] = ()) -> None:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.root = find_root(paths)
        self.config = read_config(self.root)
        self.plugins = load_plugins([*BUILT_IN_PLUGINS, *self.config.plugins, *options.get("plugins", ())], self.root)
        self.config = with_plugins(self.config, self.root, self.plugins)
        self.workspace = os.path.abspath(options.get("workspace") or os.path.join(self.root, WORKSPACE_NAME))
        extra = options.get("extra", {})
        tables = self.config.top.names() if self.config.top else []
        of_formats = self.plugins.hook.assay_secrets(root=self.root, tables=tables, extra=extra)
        self.secrets = project_secrets(self.config.targets, self.config.secrets, options)
        self.secrets.add(secret for secrets in of_formats for secret in secrets)
        self.fork_server = ForkServer(self.plugins)
        self._pools: dict[bool, ResourcePool] = {}
        with plugin_errors("a plugin failed in assay_option_defaults"):
            self.defaults = {
                name: value
                for answer in reversed(self.plugins.hook.assay_option_defaults())
                for name, value in answer.items()
            }

    def request(self, paths: Sequence[Path], options: Mapping[str, Any], *, looking: bool = False) -> Request:
        """`looking` is for commands that only look at cases, however those were generated."""
        options = {**options, **self._implied_by(paths, options, looking=looking)}
        jobs, pool_file = options.get("jobs"), options.get("pool_file")
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise AssayError(f"the number of jobs must be from 1 to {MAX_JOBS}")
        pool = describe_pool(
            {**self.config.resources, **options.get("resources", {})},
            options.get("oversubscribe", {}),
            pool_file and os.fspath(pool_file),
            jobs,
            self.defaults.get("jobs", _JOBS_IF_UNKNOWN),
            options.get("gpu_backend", "auto"),
        )
        cpus = sum(sum(node.resources["cpus"].values()) for node in pool)
        rebaseline = options.get("rebaseline", False)
        update = rebaseline or options.get("update", False)
        settled = {
            "root": self.root,
            "jobs": min(jobs or self._default_jobs(cpus, options), most_workers()),
            "pool": pool,
            "targets": bind(
                choose(self.config.targets, _several(options.get("targets", ())), update=update),
                self.root,
                self.config.targets.values(),
            ),
            "secrets": self.secrets,
            "skip_oversized": self.config.skip_oversized,
            "plugin_files": plugin_files(self.plugins),
            "fail_fast": options.get("fail_fast", self.defaults.get("fail_fast", False)),
            "update": update,
            "in_place": rebaseline or options.get("in_place", False),
            **{name: _several(options.get(name, ())) for name in _LISTS},
        }
        if options.get("cluster") is not None or "batch" in options.get("extra", {}):
            settled |= self._on_a_cluster(options, pool)
        as_given = {name: value for name, value in options.items() if name in Request.__dataclass_fields__}
        request = Request(**as_given | settled)
        _check(request)
        return request

    def _default_jobs(self, cpus_in_pool: int, options: Mapping[str, Any]) -> int:
        """A quota bounds it only where the pool is simply this machine."""
        is_sized = "cpus" in {**self.config.resources, **options.get("resources", {})}
        if not is_sized and cpus_in_pool == len(own_cpus(_JOBS_IF_UNKNOWN)):
            return min(cpus_in_pool, usable_cpus(), MAX_JOBS)
        return min(max(cpus_in_pool, 1), MAX_JOBS)

    def _on_a_cluster(self, options: Mapping[str, Any], pool: Sequence[Node]) -> dict[str, Any]:
        from assay.project.clusters import describe_cluster

        counts = {**self.config.resources, **options.get("resources", {})}
        is_sized = bool(options.get("jobs") or options.get("pool_file") or "cpus" in counts)
        cluster = describe_cluster(options, self.config.cluster, pool, is_sized)
        return {
            "cluster": cluster,
            # This machine's size says nothing of how many cases the workers can hold.
            "jobs": options.get("jobs") or cluster.workers * cluster.cores or MAX_JOBS,
            "pool": cluster.nodes[:1] if cluster.kind in BATCH_SYSTEMS else pool,
        }

    def _implied_by(
        self, paths: Sequence[Path], options: Mapping[str, Any], *, looking: bool = False
    ) -> dict[str, Any]:
        """What the arguments stand for, as options."""
        words = [os.fspath(path) for path in paths]
        if options.get("picks"):
            return {"paths": ()}
        if not (words or self._holds_results(".")):
            return self._without_arguments(options)
        if words and all(os.path.exists(word) and not self._holds_results(word) for word in words):
            return {"paths": words}
        from assay.api.arguments import Arguments, generated_as

        with self.reading() as store:
            if not store:
                return {"paths": words}
            found = Arguments(store, self.root, words or ["."], loosely=looking)
        return {
            "paths": found.paths,
            "picks": found.picks,
            "in_place": found.in_view or options.get("in_place", False),
            "targets": options.get("targets") or sorted(found.targets),
            **({} if looking else generated_as(found.generations, options)),
        }

    def _holds_results(self, path: str) -> bool:
        folders = (os.path.join(self.root, VIEW_NAME), os.path.join(os.path.realpath(self.workspace), "runs"))
        return any(within(os.path.abspath(path), folder) for folder in folders)

    def _without_arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        at_root = os.getcwd() == self.root
        outside = options.get("elsewhere", ()) if at_root else ()
        settled = {"paths": self.config.paths if at_root else (), "elsewhere": outside}
        if not os.path.exists(os.path.join(self.workspace, COLLECTED_NAME)):
            return settled
        from assay.api.arguments import generated_as
        from assay.workspace.collected import read_collected

        collected = read_collected(self.workspace)
        for path in collected.outside if at_root else ():
            if not os.path.exists(path):
                raise AssayError("was collected, and no longer exists", path, help="`assay collect` forgets it")
        settled["elsewhere"] = [*outside, *collected.outside] if at_root else ()
        return settled | generated_as([collected.generation], options)

    def pool(self, request: Request, specs: Iterable[TestSpec]) -> ResourcePool:
        """GPUs are looked for only once one of the specs needs them."""
        wants_gpus = any(need.type == "gpus" for spec in specs for need in spec.needs)
        if wants_gpus not in self._pools:
            self._pools[wants_gpus] = ResourcePool(
                with_gpus(request.pool, request.gpu_backend) if wants_gpus else request.pool
            )
        return self._pools[wants_gpus]

    def planner(self, request: Request) -> Planner:
        limits = None
        if request.cluster:
            from assay.project.clusters import Limits

            limits = Limits(request.cluster)

        fitting = None

        def refusal(spec: TestSpec) -> str | None:
            nonlocal fitting
            if limits:
                return limits.refusal(spec)
            # Most cases share one tuple of needs.
            if spec.needs is not fitting and (reason := self.pool(request, [spec]).refusal(spec)):
                return reason
            fitting = spec.needs
            return None

        return Planner(
            request, self.plugins, self.fork_server, refusal, lambda folder: join_project(folder, request, self.plugins)
        )

    @contextlib.contextmanager
    def reading(self) -> Iterator[Store | None]:
        """The workspace, if there is one."""
        from assay.workspace.database import open_for_reading, workspace_errors
        from assay.workspace.store import Store

        with workspace_errors(self.workspace):
            connection = open_for_reading(self.workspace)
            with (
                contextlib.closing(Store(self.workspace, connection))
                if connection
                else contextlib.nullcontext() as store
            ):
                yield store

    @contextlib.contextmanager
    def writing(self) -> Iterator[Store]:
        from assay.workspace.database import open_for_writing, workspace_errors
        from assay.workspace.store import Store

        with workspace_errors(self.workspace), contextlib.closing(open_for_writing(self.workspace)) as connection:
            yield Store(self.workspace, connection)

    def stored_results(
        self, specs: Sequence[TestSpec], target: str | None, latest: Mapping[Key, Latest]
    ) -> dict[Key, Result]:
        """What the formats' own result files say, where the workspace knows nothing as recent."""
        with plugin_errors("a plugin failed in assay_stored_results"):
            answers = (
                self.plugins.hook.assay_stored_results(root=self.root, specs=specs, target=target) if specs else ()
            )
        results = (result for answer in answers for result in answer)
        return {r.key: r for r in results if r.key not in latest or latest[r.key].is_outdated_by(r)}


def _several(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else list(value)


def _check(request: Request) -> None:
    index, count = request.shard or (1, 1)
    limits = (request.timeout, *request.timeouts.values())
    faults = {
        "the number of retries must not be negative": min(request.retries, request.timeout_retries) < 0,
        "a case must run at least once": request.repeat < 1,
        "repeating until a failure and retrying it undo each other": request.repeat > 1 and request.retries > 0,
        "a time limit must be above 0": not all(0 < limit < math.inf for limit in limits if limit is not None),
        f"there is no shard {index} of {count}: they count from 1": not 1 <= index <= count,
        f"--only takes {', '.join(get_args(Only))}": request.only not in get_args(Only),
        "the GPU back end is auto, nvidia, amd or none": request.gpu_backend not in ("auto", "nvidia", "amd", "none"),
    }
    for message, found in faults.items():
        if found:
            raise AssayError(message)
