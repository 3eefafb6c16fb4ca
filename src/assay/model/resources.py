"""What a machine, an allocation or a cluster has, and what a case is given of it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

from assay.model.records import EMPTY

NODES = "nodes"
"""The resource type that counts whole machines."""
MAX_COUNT = 100_000

# Each instance's id, with its number of slots.
Slots = dict[str, int]


class Node(NamedTuple):
    id: str
    resources: Mapping[str, Mapping[str, int]]
    """For each type, each instance's id and its number of slots."""


class Share(NamedTuple):
    """Slots of one instance of a resource."""

    type: str
    id: str
    slots: int
    node: str


Kind = Literal["local", "address", "allocation", "slurm", "pbs", "lsf", "sge"]
Files = Literal["auto", "shared", "send"]

BATCH_SYSTEMS: tuple[Kind, ...] = ("slurm", "pbs", "lsf", "sge")


class JobSize(NamedTuple):
    """Batch jobs that are alike. Each has one worker, on the first of its nodes."""

    span: int
    resources: Mapping[str, Mapping[str, int]]
    """Of each node."""
    names: Sequence[str]
    """Of the workers."""

    @property
    def nodes(self) -> list[Node]:
        return [Node(str(number), self.resources) for number in range(self.span)]


class TlsFiles(NamedTuple):
    ca: str
    cert: str
    key: str


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class ClusterRequest:
    """The cluster that a run is to start or to join."""

    _: KW_ONLY
    kind: Kind
    address: str | None = None
    tls: TlsFiles | None = None
    """For an address. Without them, Dask's own configuration is asked."""
    nodes: Sequence[Node] = ()
    """One for each worker that we start, with the worker's name as its id.

    Local workers share a machine, so their instances' ids are real and differ; none has more than the first. Other
    workers' ids are only a count. Batch jobs have none until they are sized from the cases.
    """
    job_sizes: Sequence[JobSize] = ()
    jobs: int = 1
    """How many batch jobs of each size there are at a time."""
    counts: Mapping[str, int] = EMPTY
    """What the user has set for each node of a batch job."""
    oversubscribe: Mapping[str, int] = EMPTY
    wait_s: float = 600
    """How long a run may be without any worker."""
    files: Files = "auto"
    queue: str | None = None
    account: str | None = None
    walltime_s: float | None = None
    usual_walltime_s: float = 3600
    """Without `walltime_s`, a job's limit if no case needs more and the queue allows it."""
    memory: int | None = None
    """Bytes for each job."""
    directives: Sequence[str] = ()
    prologue: Sequence[str] = ()
    python: str | None = None
    host: str | None = None
    interface: str | None = None

    @property
    def workers(self) -> int:
        return len(self.nodes)

    def size_of(self, worker: str) -> JobSize | None:
        return next((size for size in self.job_sizes if worker in size.names), None)

    @property
    def slots(self) -> int:
        """The cpus of all the workers that we start."""
        return sum(sum(node.resources["cpus"].values()) for node in self.nodes)

    def count(self, kind: str) -> int:
        return sum(self.nodes[0].resources.get(kind, {}).values()) if self.nodes else 0

    @property
    def cores(self) -> int:
        return self.count("cpus")
