"""What a machine, an allocation or a cluster has, and what a case is given of it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

NODES = "nodes"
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


Kind = Literal["local", "address", "slurm", "pbs", "lsf", "sge"]
Files = Literal["auto", "shared", "send"]

BATCH_SYSTEMS: tuple[Kind, ...] = ("slurm", "pbs", "lsf", "sge")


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
    """One for each worker that we start, with the worker's name as its id. None has more than the first.

    Local workers share a machine, so their instances' ids are real and differ. A batch job's are only a count.
    """
    wait_s: float = 600
    """How long a run may be without any worker."""
    files: Files = "auto"
    queue: str | None = None
    account: str | None = None
    walltime_s: float = 3600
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

    @property
    def promised(self) -> Node | None:
        """The most that a worker will have. Of an existing cluster we know nothing beforehand."""
        return self.nodes[0] if self.nodes else None

    def count(self, kind: str) -> int:
        return sum(self.nodes[0].resources.get(kind, {}).values()) if self.nodes else 0

    @property
    def cores(self) -> int:
        return self.count("cpus")
