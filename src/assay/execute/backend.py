"""What the dispatcher needs of the place where cases run: this machine, or a cluster."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from assay.execute.messages import AtFixture, Task
from assay.execute.resources import Demand
from assay.execute.scheduler import SHORT_MS
from assay.model.events import Running

# How long a fixture may work in a worker's own code, outside any case.
FIXTURE_SILENCE_S = 300.0


class BatchPolicy(NamedTuple):
    """How short cases are batched. The dearer it is to send a batch, the larger they are."""

    first: int
    most: int
    quick_s: float
    """While batches take less than this, they grow."""
    hold_s: float = 0.0
    """For so long a worker keeps the whole of a batch, even if a case of it is slow."""
    short_ms: float = SHORT_MS
    """A case that took longer than this last time goes out alone."""
    least_share: float = 0.0
    """No batch is smaller than this share of what batches have grown by: a tiny one may cost more than it saves."""


class Handle:
    """Stands for whatever performs one task at a time."""

    def __init__(self) -> None:
        self.errand: Any = None
        """Whatever the dispatcher attached to the task in hand. None while idle."""
        self.fixture: AtFixture | None = None
        self.patience_s = FIXTURE_SILENCE_S
        """How long it may be silent before it counts as stuck."""
        self.queued = False
        """Its task has yet to begin. `Began` says when it does."""


H = TypeVar("H", bound=Handle)


class Backend(Protocol[H]):
    batch_policy: BatchPolicy

    @property
    def slots(self) -> int:
        """How many cases can run at once."""

    @property
    def capacity(self) -> int:
        """How many batches may be out at once."""

    def start_worker(self) -> H: ...

    def submit(self, worker: H, task: Task, errand: object, demand: Demand | None = None) -> None: ...

    def retire(self, workers: Sequence[H]) -> Sequence[H]:
        """Have idle workers tear down their fixtures and exit. Gives those whose `Lost` is to be awaited."""

    def cancel(self) -> None:
        """End the cases that are running. Their teardown still runs."""

    def kill(self) -> None:
        """End everything at once."""

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[H, Any]]:
        """What has been said. A task ends with `Done` or `Lost`."""

    def tick(self) -> Sequence[Running]:
        """Look after whatever has a time limit. Gives what is being waited for, other than cases."""

    def close(self) -> None: ...
