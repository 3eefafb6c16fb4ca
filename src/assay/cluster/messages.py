"""What the coordinator and an outpost tell each other, through Dask. A ticket names one submission of one task."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assay.execute.messages import AtFixture, Configure, Lost
from assay.execute.resources import Demand
from assay.model.resources import Node
from assay.model.specs import FixtureSpec


class Survey(NamedTuple):
    """What a Dask worker says of itself."""

    machine: str
    """Equal for workers that share a loopback address and process ids."""
    name: str
    host: str
    pid: int
    sees_our_files: bool
    counts: Mapping[str, int]
    gpu_ids: Sequence[str]


class Setup(NamedTuple):
    """A guard's first message."""

    configure: Configure
    node: Node
    plugins: Sequence[str]
    cwd: str
    probe: Any
    tree: bytes | None
    """None for a worker that sees our files."""


class Clearance(NamedTuple):
    """What is still to be done of a task that Dask is starting, perhaps not for the first time."""

    demand: Demand | None
    shared: Mapping[FixtureSpec, Any]
    first: int = 0
    end: int = 0
    again: bool = False
    in_step: bool = False
    parcel: bytes | None = None
    after_pids: Sequence[int] = ()
    """The guards of lost workers on this machine, which may still be ending what they ran."""
    home_pid: int | None = None
    """The Dask worker whose outpost holds the shared fixtures."""


class Order(NamedTuple):
    ticket: str
    task: bytes
    clearance: bytes


class Proceed(NamedTuple):
    """What a task that is run in step last said has reached the scheduler."""

    ticket: str


class Abort(NamedTuple):
    ticket: str


class Cancel(NamedTuple):
    """End the cases that are running, and start no more."""


class Kill(NamedTuple):
    """End every worker process at once."""


class Retire(NamedTuple):
    ticket: str | None
    """Of the shared fixture to tear down; None for the worker processes that ran cases."""


class Post(NamedTuple):
    """From a guard to its outpost, which forwards `mail` unread."""

    mail: bytes
    ended: Sequence[str]
    in_step: Sequence[str]


class Mail(NamedTuple):
    items: Sequence[tuple[str | None, Any]]
    """A ticket, where there is one, and a message."""
    parcel: bytes | None = None


class Asking(NamedTuple):
    """Dask has started this task here. It waits for a `Clearance`."""


class Stray(NamedTuple):
    """A worker process without a task has died."""

    lost: Lost
    fixture: AtFixture | None


class Retired(NamedTuple):
    """The worker processes that ran cases have all exited."""


class HomeLost(NamedTuple):
    """The shared fixtures have gone, so what follows says nothing of the cases."""


class GuardLost(NamedTuple):
    """This outpost can run nothing more."""
