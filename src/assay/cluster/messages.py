"""What the coordinator, an agent and its guard tell each other. A submission id names one submission of one task."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assay.cluster.layout import SharedFilesProbe
from assay.execute.messages import Configure, FixtureStarted, Lost, Update
from assay.execute.resources import Demand
from assay.model.resources import Node, Share
from assay.model.specs import FixtureSpec


class MachineInfo(NamedTuple):
    """What a Dask worker says of itself."""

    machine_id: str
    """Equal for workers that share a loopback address and process ids."""
    name: str
    host: str
    pid: int
    sees_our_files: bool
    counts: Mapping[str, int]
    gpu_ids: Sequence[str]
    cpu_ids: Sequence[str]
    job_hosts: Sequence[str]
    """Those of its batch job, its own first."""


class GuardSetup(NamedTuple):
    """A guard's first message."""

    configure: Configure
    node: Node
    plugins: Sequence[str]
    cwd: str
    probe: SharedFilesProbe
    tree: bytes | None
    """None for a worker that sees our files."""


class StartPermit(NamedTuple):
    """What is still to be done of a task that Dask is starting, perhaps not for the first time."""

    demand: Demand | None
    shared: Mapping[FixtureSpec, Any]
    first: int = 0
    end: int = 0
    again: bool = False
    in_step: bool = False
    packed_files: bytes | None = None
    after_pids: Sequence[int] = ()
    """The guards of lost workers on this machine, which may still be ending what they ran."""
    fixture_host_pid: int | None = None
    """The Dask worker whose agent holds the shared fixtures."""
    shares: Sequence[Share] = ()
    """Of a case of several nodes, for which the coordinator has reserved them."""


class RunTask(NamedTuple):
    """Run this task, as far as its permit says. Both are pickled, so that the agent need not read them."""

    submission_id: str
    task: bytes
    permit: bytes


class Proceed(NamedTuple):
    """What a task that is run in step last said has reached the scheduler."""

    submission_id: str


class Abort(NamedTuple):
    """Stop this task: its shared fixtures have gone."""

    submission_id: str


class Cancel(NamedTuple):
    """End the cases that are running, and start no more."""


class Kill(NamedTuple):
    """End every worker process at once."""


class Retire(NamedTuple):
    """Have worker processes tear down their fixtures and exit."""

    submission_id: str | None
    """Of the shared fixture to tear down; None for the worker processes that ran cases."""


class StartRequest(NamedTuple):
    """Dask has started this task here. It waits for a `StartPermit`."""


class IdleWorkerLost(NamedTuple):
    """A worker process without a task has died."""

    lost: Lost
    fixture: FixtureStarted | None


class Retired(NamedTuple):
    """The worker processes that ran cases have all exited."""


class FixtureHostLost(NamedTuple):
    """The shared fixtures have gone, so what follows says nothing of the cases."""


class GuardLost(NamedTuple):
    """This agent can run nothing more."""


Command = RunTask | Proceed | Abort | Cancel | Kill | Retire
AgentMessage = Update | StartRequest | IdleWorkerLost | Retired | FixtureHostLost | GuardLost
# A message, after the submission id of the task that it is about, if any.
BundleItem = tuple[str | None, AgentMessage]


class MessageBundle(NamedTuple):
    """Messages for the coordinator, with the files that their cases wrote."""

    items: Sequence[BundleItem]
    packed_files: bytes | None = None


class GuardOutput(NamedTuple):
    """From a guard to its agent, which forwards `bundle` unread."""

    bundle: bytes
    ended: Sequence[str]
    in_step: Sequence[str]
