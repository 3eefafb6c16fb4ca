"""Working out the pool: from a file, a Slurm allocation or this machine, and then the user's own counts."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

from assay.execute.gpus import find_gpus, visible_gpus
from assay.execute.hosts import slurm_hosts
from assay.model.problems import AssayError
from assay.model.resources import MAX_COUNT, NODES, Node, Slots


def describe_pool(
    counts: Mapping[str, int],
    oversubscribe: Mapping[str, int],
    file: str | None,
    jobs: int | None,
    fallback_cpus: int,
    gpu_backend: str = "auto",
    modify: Callable[[dict[str, dict[str, Slots]]], None] | None = None,
) -> list[Node]:
    """`counts` are for each node. Nodes lack the type `gpus` where that is left to `with_gpus` to find out."""
    counts = dict(counts)
    if not all(0 <= number <= MAX_COUNT for number in (*counts.values(), *oversubscribe.values())):
        raise AssayError(f"a resource's count must be from 0 to {MAX_COUNT:,}")
    if file:
        from assay.project.pool_file import read_pool

        nodes = read_pool(file)
    else:
        nodes = _slurm_nodes() or [Node("local", {})]
    machine = own_cpus(fallback_cpus)
    if modify:
        nodes = _modified(nodes, machine, modify)
    if jobs and len(nodes) == 1 and not (file and "cpus" in nodes[0].resources):
        # -j may make the pool larger, but never smaller: a case that fits this machine must still run.
        counts.setdefault("cpus", max(jobs, len(nodes[0].resources.get("cpus", machine))))
    nodes = [Node(node.id, {"cpus": machine, **node.resources}) for node in nodes]
    if NODES in counts:
        nodes += [Node(f"node{number}", nodes[0].resources) for number in range(len(nodes), counts[NODES])]
        del nodes[counts[NODES] :]
    if len(nodes) * sum(counts.values()) > 10 * MAX_COUNT:
        raise AssayError(f"the pool would have more than {10 * MAX_COUNT:,} instances")
    sized = []
    for node in nodes:
        resources = dict(node.resources)
        for kind in counts.keys() - {NODES}:
            resize = _resized_gpus if kind == "gpus" else _resized
            resources[kind] = resize(resources.get(kind), counts[kind])
        sized.append(Node(node.id, resources))
    if "gpus" in oversubscribe:
        sized = with_gpus(sized, gpu_backend)
    return [_oversubscribed(node, oversubscribe) for node in sized]


def _modified(nodes: list[Node], cpus: Slots, modify: Callable[[dict[str, dict[str, Slots]]], None]) -> list[Node]:
    """As plugins leave them."""

    def as_data() -> dict[str, dict[str, Slots]]:
        return {node.id: {kind: dict(ids) for kind, ids in {"cpus": cpus, **node.resources}.items()} for node in nodes}

    pool = as_data()
    modify(pool)
    if not pool:
        raise AssayError("a plugin left the pool without nodes")
    return nodes if pool == as_data() else [Node(name, resources) for name, resources in pool.items()]


def _oversubscribed(node: Node, factors: Mapping[str, int]) -> Node:
    resources = {}
    for kind, instances in node.resources.items():
        resources[kind] = {identity: slots * factors.get(kind, 1) for identity, slots in instances.items()}
    return Node(node.id, resources)


def _numbered(count: int) -> Slots:
    return {str(number): 1 for number in range(count)}


def _resized(known: Mapping[str, int] | None, count: int) -> Slots:
    """The real ids, as long as there are enough of them."""
    return dict.fromkeys(list(known)[:count], 1) if known and len(known) >= count else _numbered(count)


def _resized_gpus(known: Mapping[str, int] | None, count: int) -> Slots:
    """Too few known devices are shared: an invented id could be that of a device which is somebody else's."""
    ids = list(known or visible_gpus() or _numbered(count))
    return {identity: len(range(index, count, len(ids))) for index, identity in enumerate(ids[:count])}


def own_cpus(fallback: int) -> Slots:
    if hasattr(os, "sched_getaffinity"):
        return {str(cpu): 1 for cpu in sorted(os.sched_getaffinity(0))}
    return _numbered(os.cpu_count() or fallback)


def _slurm_nodes() -> list[Node]:
    hosts = slurm_hosts(os.environ)
    gpus = os.environ.get("SLURM_GPUS_ON_NODE", "")
    extra = {"gpus": _resized_gpus(None, int(gpus))} if re.fullmatch(r"[0-9]{1,4}", gpus) else {}
    own = own_cpus(1) if len(hosts) == 1 else None
    return [Node(name, {"cpus": _resized(own, count), **extra}) for name, count in hosts.items()]


def with_gpus(nodes: Sequence[Node], backend: str) -> list[Node]:
    """Look for GPUs, for the nodes of which nobody has said how many they have. It may take a second."""
    if all("gpus" in node.resources for node in nodes):
        return list(nodes)
    found = dict.fromkeys(find_gpus(backend), 1)
    return [Node(node.id, {"gpus": found, **node.resources}) for node in nodes]
