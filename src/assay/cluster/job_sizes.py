"""Working out, from the cases, which batch jobs to ask for: their nodes, cpus, GPUs and wall time."""

import dataclasses
import math
import os
import re
import subprocess
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from assay.execute.resources import ResourcePool
from assay.execute.scheduler import shared_fixtures
from assay.files.durations import show_duration
from assay.model.request import Request
from assay.model.resources import NODES, ClusterRequest, JobSize, Node
from assay.model.specs import Job, Need, TestSpec
from assay.plan.select import group_key

# Time for a job's prologue and its worker to start.
_START_S = 300
# Formats write "no limit" as a limit of months.
_NO_LIMIT_S = 1e6
_ANSWER_S = 60


class Queue(NamedTuple):
    """What Slurm says of a partition. Of other systems' queues nothing is known."""

    nodes: Sequence[tuple[int, Mapping[str, int]]] = ()
    """For each kind of node: how many there are, and the cpus and gpus of one."""
    walltime_s: float = math.inf


class _Size(NamedTuple):
    span: int
    counts: Mapping[str, int]
    """For each node."""


def _slurm_option(cluster: ClusterRequest, short: str, long: str) -> str | None:
    """Its value among the user's directives, which outrank ours."""
    values = re.findall(rf"(?<!\S)(?:{short} ?|{long}[= ])(\S+)", " ".join(cluster.directives))
    return values[-1] if values and cluster.kind == "slurm" else None


def _slurm_seconds(text: str) -> float:
    """From M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Anything else, such as `infinite`, is no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not match:
        return math.inf
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = 86400 * int(match[1] or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return seconds or math.inf


def _ask_slurm(cluster: ClusterRequest) -> Queue:
    partition = os.environ.get("SBATCH_PARTITION") or _slurm_option(cluster, "-p", "--partition") or cluster.queue
    command = ["sinfo", "--noheader", "--all", "--exact", "--format=%P|%D|%c|%l|%G"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_ANSWER_S)
    except (OSError, subprocess.TimeoutExpired):
        return Queue()
    nodes, limits = [], []
    for name, count, cpus, limit, gres in re.findall(r"^(.+)\|(\d+)\|(\d+)\+?\|(.*)\|(.*)$", answer.stdout, re.M):
        is_meant = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
        if is_meant:
            gpus = sum(map(int, re.findall(r"\bgpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", gres)))
            nodes.append((int(count), {"cpus": int(cpus), "gpus": gpus}))
            limits.append(_slurm_seconds(limit))
    return Queue(nodes, max(limits, default=math.inf))


class JobSizer:
    """A count that the user has set holds for every job. The rest follow from the cases."""

    def __init__(self, request: Request) -> None:
        assert request.cluster
        self._request = request
        self._cluster = cluster = request.cluster
        self._queue = _ask_slurm(cluster) if cluster.kind == "slurm" else Queue()
        self._walltime_s = cluster.walltime_s and 60 * math.ceil(cluster.walltime_s / 60)
        if directive := _slurm_option(cluster, "-t", "--time"):
            self._walltime_s = _slurm_seconds(directive)
        self._sizes: dict[tuple[Need, ...], _Size | str] = {}

    def refusal(self, spec: TestSpec) -> str | None:
        """Why no job can hold the case."""
        size = self._size(spec.needs)
        if isinstance(size, str):
            return size
        limit_s = self._request.limit_for(spec)
        walltime_s = self._walltime_s or self._queue.walltime_s
        if not walltime_s < limit_s < _NO_LIMIT_S:
            return None
        remedy = "raise walltime under [cluster]" if self._walltime_s else "choose another queue under [cluster]"
        return (
            f"its time limit of {show_duration(limit_s)} exceeds a job's wall time of {show_duration(walltime_s)}; "
            f"{remedy}, or lower the limit with --timeout"
        )

    def sized(self, jobs: Iterable[Job]) -> ClusterRequest:
        """The cluster for these cases, none of which is refused."""
        jobs = list(jobs)
        sizes = self._merged(jobs, self._request.served_targets)
        workers: list[Node] = []
        job_sizes = []
        for size in sizes:
            names = [f"assay-{len(workers) + number}" for number in range(self._cluster.jobs)]
            resources = self._resources(size.counts)
            workers += [Node(name, resources) for name in names]
            job_sizes.append(JobSize(size.span, resources, names))
        walltime_s = self._cluster.walltime_s or self._walltime_for([spec for spec, _ in jobs])
        return dataclasses.replace(self._cluster, nodes=workers, job_sizes=job_sizes, walltime_s=walltime_s)

    def _walltime_for(self, specs: Sequence[TestSpec]) -> float:
        limits = [limit for limit in map(self._request.limit_for, specs) if limit < _NO_LIMIT_S]
        wanted = max(self._cluster.usual_walltime_s, max(limits, default=0) + _START_S)
        return min(wanted, self._queue.walltime_s)

    def _merged(self, jobs: Sequence[Job], served: Container[str]) -> list[_Size]:
        """One size for each number of nodes, with GPUs and without, the cheapest first."""
        # Shared fixtures keep their job to the end, and it could stand in the way of a larger one for ever.
        all_in_one = any(shared_fixtures(spec, target, served) for spec, target in jobs)
        all_in_one = all_in_one or self._request.against in served
        together: dict[Hashable, _Size] = {}
        for spec, _ in jobs:
            size = self._size(spec.needs)
            assert isinstance(size, _Size)
            key = None if all_in_one else group_key(spec) if spec.group else spec.needs
            together[key] = _covering(size, together.get(key, size))
        kinds: dict[tuple[bool, int], _Size] = {}
        for size in together.values():
            kind = size.counts["gpus"] > 0, size.span
            kinds[kind] = _covering(size, kinds.get(kind, size))
        return [kinds[kind] for kind in sorted(kinds)]

    def _resources(self, counts: Mapping[str, int]) -> dict[str, dict[str, int]]:
        slots = self._cluster.oversubscribe
        return {kind: dict.fromkeys(map(str, range(count)), slots.get(kind, 1)) for kind, count in counts.items()}

    def _size(self, needs: tuple[Need, ...]) -> _Size | str:
        """The least job that holds these needs, or why there is none."""
        if needs not in self._sizes:
            self._sizes[needs] = self._least_size(needs)
        return self._sizes[needs]

    def _least_size(self, needs: tuple[Need, ...]) -> _Size | str:
        wanted: Counter[str] = Counter()
        for need in needs:
            wanted[need.type] += need.count * need.slots
        asked = wanted.pop(NODES, 0)
        if asked > 1 and self._cluster.kind == "sge":
            return f"needs {asked} nodes, and an SGE job cannot ask for a number of nodes"
        if refusal := self._exceeds_settings(wanted, asked or 1):
            return refusal
        most_nodes = sum(count for count, _ in self._queue.nodes) or 1
        for span in [asked] if asked else range(1, most_nodes + 1):
            if counts := self._counts_on(span, wanted):
                nodes = JobSize(span, self._resources(counts), ()).nodes
                return ResourcePool(nodes).refusal_of(needs) or _Size(span, counts)
        described = ", ".join(f"{count} {kind}" for kind, count in {**wanted, NODES: asked}.items() if count)
        return f"needs {described}, which is more than the queue has; choose another queue under [cluster]"

    def _exceeds_settings(self, wanted: Mapping[str, int], span: int) -> str | None:
        for kind, count in wanted.items():
            if kind in ("cpus", "gpus") and kind not in self._cluster.counts:
                continue
            have = span * self._cluster.counts.get(kind, 0) * self._cluster.oversubscribe.get(kind, 1)
            if count > have:
                return f"needs {count} {kind} and a job has {have}; raise it with -r {kind}={math.ceil(count / span)}"
        return None

    def _counts_on(self, span: int, wanted: Counter[str]) -> dict[str, int] | None:
        """What each of so many nodes must have. None if the queue lacks such nodes."""
        free = {}
        for kind in {"cpus", "gpus"} - self._cluster.counts.keys():
            free[kind] = math.ceil(wanted[kind] / (span * (self._cluster.oversubscribe.get(kind) or 1)))
        if self._queue.nodes:
            fitting = [(count, has) for count, has in self._queue.nodes if all(has[k] >= free[k] for k in free)]
            if sum(count for count, _ in fitting) < span:
                return None
            if span > 1 and "cpus" in free:
                # As in any pool, a case of several nodes has the whole of them.
                free["cpus"] = min(has["cpus"] for _, has in fitting)
        if "cpus" in free:
            free["cpus"] = max(free["cpus"], 1)
        return {"cpus": 1, "gpus": 0, **free, **self._cluster.counts}


def _covering(one: _Size, other: _Size) -> _Size:
    counts = {kind: max(count, other.counts[kind]) for kind, count in one.counts.items()}
    return _Size(max(one.span, other.span), counts)
