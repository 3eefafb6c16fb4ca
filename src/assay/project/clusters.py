"""From `--cluster` and `[cluster]` in assay.toml to the cluster that is meant."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from assay.execute.hosts import slurm_hosts
from assay.execute.resources import ResourcePool
from assay.files.toml import Table
from assay.model.problems import AssayError, suggestion
from assay.model.resources import BATCH_SYSTEMS, MAX_COUNT, NODES, ClusterRequest, Files, Node, TlsFiles
from assay.model.specs import TestSpec
from assay.project.pool import with_gpus

MAX_WORKERS = 1024
_QUEUE_WAIT_S = 4 * 3600
_KINDS = "give local:N, tls://HOST:PORT, tcp://HOST:PORT, slurm, pbs, lsf or sge"
_FOR_SEVERAL_NODES = "use a batch system, or run assay without --cluster inside an allocation"


def read_settings(table: Table, root: str) -> dict[str, Any]:
    """The keys of `[cluster]` that are set, under ClusterRequest's names, and `jobs` and `resources`."""
    counts = table.table("resources")
    resources = {kind: _count(counts, kind, 0, MAX_COUNT) for kind in counts.names()}
    if NODES in resources:
        raise counts.error(
            NODES, "cannot be set: a job has as many as its cases need", "set cluster.jobs for more workers"
        )
    sizes = {"cpus": _count(table, "cores", 1, MAX_COUNT), "gpus": _count(table, "gpus", 0, MAX_COUNT)}
    settings = {
        **{key: _word(table, key) for key in ("queue", "account", "host", "interface")},
        "walltime_s": table.duration("walltime"),
        "jobs": _count(table, "jobs", 1, MAX_WORKERS),
        "resources": resources | {kind: count for kind, count in sizes.items() if count is not None},
        "memory": _memory(table),
        "directives": table.texts("directives"),
        "prologue": table.texts("prologue"),
        "python": table.text("python"),
        "wait_s": table.duration("wait"),
        "files": table.text("files"),
        "tls": _tls(table, root),
    }
    if settings["files"] not in (None, *get_args(Files)):
        raise table.error("files", 'must be "auto", "shared" or "send"')
    if settings["host"] and settings["interface"]:
        raise table.error("interface", "cannot be given with host", "keep one of them")
    if not all(line.startswith("-") and line.isprintable() for line in table.texts("directives")):
        raise table.error("directives", "must each be one line of options", 'write ["--qos=high"], without #SBATCH')
    table.refuse_the_rest()
    return {key: value for key, value in settings.items() if value is not None}


def _count(table: Table, key: str, least: int, most: int) -> int | None:
    if (count := table.count(key)) is not None and not least <= count <= most:
        raise table.error(key, f"must be from {least} to {most:,}")
    return count


def _word(table: Table, key: str) -> str | None:
    """These go into job scripts."""
    if (text := table.text(key)) is not None and not re.fullmatch(r"\w[\w.,:@/+-]*", text):
        raise table.error(key, "must be one word, of letters, digits and . , : @ / + - _")
    return text


def _memory(table: Table) -> int | None:
    if (text := table.text("memory")) is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([mgt])(?:i?b)?", text.strip().lower())
    if not match or (size := float(match[1]) * 1024 ** (2 + "mgt".index(match[2]))) < 1024**2:
        raise table.error("memory", 'must be a size such as "500MB" or "8GB"')
    return int(size)


def _tls(table: Table, root: str) -> TlsFiles | None:
    paths = {key: table.text(key) for key in ("tls_ca", "tls_cert", "tls_key")}
    if not (given := [key for key, path in paths.items() if path]):
        return None
    if len(given) < len(paths):
        raise table.error(given[0], "is not enough", "give all of tls_ca, tls_cert and tls_key")
    return TlsFiles(*(os.path.join(root, os.path.expanduser(path or "")) for path in paths.values()))


def describe_cluster(
    options: Mapping[str, Any], stored: Mapping[str, Any], pool: Sequence[Node], is_sized: bool
) -> ClusterRequest:
    """`is_sized` says that the pool's cpus are the user's choice, and not just what this machine has."""
    word = options["cluster"]
    given = dict(options.get("cluster_settings", {}))
    given["directives"] = [*stored.get("directives", ()), *given.get("directives", ())]
    settings = {**stored, **given}
    if wait_s := options.get("timeouts", {}).get("queue"):
        settings["wait_s"] = wait_s
    jobs, resources = settings.pop("jobs", None), settings.pop("resources", {})
    if re.fullmatch(r"(tcp|tls)://([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", word):
        return ClusterRequest(kind="address", address=word, **settings)
    if match := re.fullmatch(r"local(?::([0-9]{1,9}))?", word):
        count = _checked(int(match[1]) if match[1] else given.get("jobs") or len(pool[0].resources["cpus"]))
        (machine,) = with_gpus(pool[:1], options.get("gpu_backend", "auto"))
        return ClusterRequest(kind="local", nodes=_dealt(machine, count, is_sized), **settings)
    if word not in BATCH_SYSTEMS:
        remedy = suggestion(word, (*BATCH_SYSTEMS, "local:2"), _KINDS)
        # An address is not repeated: it may hold a password.
        raise AssayError("this is no cluster's address" if "://" in word else f"{word!r} is no cluster", help=remedy)
    counts = {**resources, **options.get("resources", {})}
    if counts.pop(NODES, 1) != 1:
        raise AssayError("a job has as many nodes as its cases need", help="leave out -r nodes, or set cluster.jobs")
    if counts.get("cpus") == 0:
        raise AssayError("a job has at least one cpu")
    settings = {"wait_s": _QUEUE_WAIT_S, "oversubscribe": options.get("oversubscribe", {}), **settings}
    return ClusterRequest(kind=word, jobs=_checked(1 if jobs is None else jobs), counts=counts, **settings)


def job_pool(cluster: ClusterRequest) -> list[Node]:
    """What is known of a batch job's node before the cases are. It has no cpus if they are to decide."""
    counts = {"cpus": 0, "gpus": 0, **cluster.counts}
    slots = cluster.oversubscribe
    each = {kind: dict.fromkeys(map(str, range(count)), slots.get(kind, 1)) for kind, count in counts.items()}
    return [Node("job", each)]


def reaches_other_nodes(pool: Sequence[Node]) -> bool:
    """Whether the pool is a Slurm allocation with a node other than this machine."""
    names = [node.id for node in pool]
    if "SLURM_JOB_NUM_NODES" not in os.environ or names != list(slurm_hosts(os.environ)):
        return False
    return names != [os.environ.get("SLURMD_NODENAME")]


def describe_allocation(stored: Mapping[str, Any], pool: Sequence[Node]) -> ClusterRequest:
    settings = {key: stored[key] for key in ("python", "host", "interface", "files") if key in stored}
    return ClusterRequest(kind="allocation", nodes=pool, **settings)


def _checked(workers: int) -> int:
    if not 1 <= workers <= MAX_WORKERS:
        raise AssayError(f"a cluster's number of workers must be from 1 to {MAX_WORKERS}")
    return workers


def _dealt(machine: Node, count: int, is_sized: bool) -> list[Node]:
    """The machine's instances, dealt out like cards. Only a cpu is ever given twice, so that each worker has one."""
    cpus = list(machine.resources["cpus"].items()) or [("0", 1)]
    hand = max(len(cpus) // count, 1) if is_sized else 1
    nodes = []
    for number in range(count):
        resources = {kind: dict(list(slots.items())[number::count]) for kind, slots in machine.resources.items()}
        resources["cpus"] = dict(cpus[(number * hand + place) % len(cpus)] for place in range(hand))
        # The names that Dask gives to the workers of one command.
        nodes.append(Node(f"assay-{number}" if count > 1 else "assay", resources))
    return nodes


class Limits:
    """What no worker of a local or an existing cluster can meet, as far as that is known before there is one."""

    def __init__(self, cluster: ClusterRequest) -> None:
        self._cluster = cluster
        self._pool = ResourcePool(cluster.nodes[:1])

    def refusal(self, spec: TestSpec) -> str | None:
        cluster = self._cluster
        if (nodes := sum(need.count for need in spec.needs if need.type == NODES)) > 1:
            return f"needs {nodes} nodes and a cluster's worker has one; {_FOR_SEVERAL_NODES}"
        if not cluster.nodes or not (refusal := self._pool.refusal(spec)):
            return None
        for kind in dict.fromkeys(need.type for need in spec.needs if need.type != NODES):
            wanted = sum(need.count * need.slots for need in spec.needs if need.type == kind)
            if wanted > cluster.count(kind):
                asked = wanted * cluster.workers
                return f"needs {wanted} {kind} and a worker has {cluster.count(kind)}; raise it with -r {kind}={asked}"
        return refusal
