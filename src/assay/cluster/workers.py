"""The coordinator's record of the Dask workers: what each has, starting an agent on it, and which there are now."""

from __future__ import annotations

import itertools
import os
import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay.cluster import agent, opening, variables
from assay.cluster.dask_connection import DaskConnection, Unreachable, WorkerList
from assay.cluster.file_sync import FileSync
from assay.cluster.messages import GuardSetup, MachineInfo
from assay.execute.messages import Configure, Halt
from assay.execute.resources import Demand, ResourcePool
from assay.files.durations import show_duration
from assay.model.events import Running
from assay.model.problems import AssayError, Problem
from assay.model.resources import NODES, ClusterRequest, Node
from assay.version import __version__

# Every task takes a little of this, so that even one that needs nothing goes only where an agent is.
_ANY = "agent"

# Text, since a function of ours cannot be unpickled without assay, nor bytecode by another Python.
_VERSION_QUESTION = """(
    "%d.%d" % __import__("sys").version_info[:2],
    __import__("sys").executable,
    __import__("importlib.util").util.find_spec("assay") and getattr(__import__("assay"), "__version__", None),
)"""
_ANSWER_S = 120
# A wait longer than this is also said in words, for logs that have no progress display.
_QUIET_WAIT_S = 10.0
_OPENING_TRIES = 3
_UNUSABLE_WORKER = "a worker could not be used"


@dataclass(eq=False)
class WorkerInfo:
    """One Dask worker with an agent of this run."""

    address: str
    machine_info: MachineInfo
    node: Node
    other_hosts: Sequence[str] = ()
    """The rest of its batch job, where it has no workers."""
    guard_pid: int = 0
    is_dismissed: bool = False
    """It is tearing its fixtures down, and its job will then be cancelled."""
    times_listed: int = 0
    _fits: dict[Demand, bool] = field(default_factory=dict)

    @property
    def nodes(self) -> list[Node]:
        return [self.node, *(Node(host, self.node.resources) for host in self.other_hosts)]

    def fits(self, demand: Demand | None) -> bool:
        if demand is None:
            return True
        if demand not in self._fits:
            self._fits[demand] = ResourcePool([self.node]).acquire(demand) is not None
        return self._fits[demand]

    def amount(self, kind: str) -> int:
        return sum(self.node.resources.get(kind, {}).values())

    def is_on(self, machine: MachineInfo) -> bool:
        return self.machine_info.machine_id == machine.machine_id

    def shares_fixtures_with(self, host: WorkerInfo) -> bool:
        """Whether it can use the fixtures that `host` holds. They may listen on loopback, and write in the tree."""
        if self is host:
            return True
        return self.is_on(host.machine_info) and self.machine_info.sees_our_files and host.machine_info.sees_our_files


class WorkerDescribed(NamedTuple):
    address: str
    machine_info: MachineInfo


class AgentStarted(NamedTuple):
    worker: WorkerInfo


class AgentFailed(NamedTuple):
    address: str
    problem: Problem
    certain: bool
    """False if the worker may simply have gone."""


def amounts(demand: Demand | None) -> Counter[str]:
    """Of each resource, the most that any of the demand's cases needs."""
    most: Counter[str] = Counter()
    if demand is None:
        return most
    for needs in (demand.needs, *demand.later_needs):
        turn: Counter[str] = Counter()
        for need in needs:
            turn[need.type] += need.count * need.slots
        most |= turn
    del most[NODES]
    return most


def dask_resources(run: str, demand: Demand | None) -> dict[str, float]:
    """Named for the run, so that they are counted apart from those of any other user of the cluster."""
    return {f"{run}:{kind}": amount for kind, amount in {_ANY: 1, **amounts(demand)}.items()}


def _instances(count: int, real_ids: Sequence[str], neighbours: Sequence[Mapping[str, int] | None]) -> dict[str, int]:
    """Workers on one machine get different ids. Too few real ones are shared, since others could be anybody's."""
    taken: Counter[str] = Counter()
    for slots in neighbours:
        taken.update(slots or {})
    ids = sorted(real_ids or map(str, range(count + taken.total())), key=taken.__getitem__)
    return dict(Counter(itertools.islice(itertools.cycle(ids), count)))


class AgentStarter:
    """Asks workers what they have and starts agents on them, in the background. Each step ends in an event."""

    def __init__(
        self,
        connection: DaskConnection,
        cluster: ClusterRequest,
        file_sync: FileSync,
        configure: Configure,
        plugins: Sequence[str],
    ) -> None:
        self._connection = connection
        self._file_sync = file_sync
        self._configure = configure
        self._plugins = plugins
        self._cwd = os.getcwd()
        self._variables = variables.to_send(in_allocation=cluster.kind == "allocation")
        self._cluster = cluster

    def describe(self, address: str) -> None:
        def work() -> WorkerDescribed:
            if difference := _version_mismatch(self._connection.client, address):
                raise AssayError(difference)
            return WorkerDescribed(
                address, self._connection.call(address, agent.describe_machine, self._file_sync.probe)
            )

        self._in_background(address, work)

    def start(self, address: str, machine: MachineInfo, others: Iterable[WorkerInfo]) -> WorkerInfo:
        if self._cluster.files == "shared" and not machine.sees_our_files:
            raise AssayError(
                f"the worker at {address} does not see the project and its workspace",
                help='mount them there at the same paths, or set files = "auto" in [cluster]',
            )
        neighbours = [other.node for other in others if other.is_on(machine)]
        host, *other_hosts = self._hosts(machine)
        worker = WorkerInfo(address, machine, Node(host, self._resources(machine, neighbours)), other_hosts)
        self._in_background(address, lambda: self._start_agent(worker))
        return worker

    def _hosts(self, machine: MachineInfo) -> Sequence[str]:
        """The worker's own and the rest of its job, by the names that the batch system has for them."""
        if self._cluster.kind == "allocation":
            return [machine.name]
        size = self._cluster.size_of(machine.name)
        if size is None:
            return [machine.host]
        hosts = machine.job_hosts or [machine.host]
        if len(hosts) < size.span:
            message = f"a job asked for {size.span} nodes and was given only {', '.join(hosts)}"
            raise AssayError(message, help="check directives under [cluster] in assay.toml")
        return hosts[: size.span]

    def _start_agent(self, worker: WorkerInfo) -> AgentStarted:
        run = self._connection.run
        supply = {f"{run}:{kind}": worker.amount(kind) for kind in worker.node.resources}
        supply[f"{run}:{_ANY}"] = 1_000_000
        setup = GuardSetup(
            configure=self._configure,
            node=worker.node,
            plugins=self._plugins,
            cwd=self._cwd,
            probe=self._file_sync.probe,
            tree=None if worker.machine_info.sees_our_files else self._file_sync.tree(),
        )
        arguments = run, self._connection.client.id, pickle.dumps(setup), self._variables, supply
        answer = self._connection.call(worker.address, agent.start_agent, *arguments)
        if isinstance(answer, bytes):
            problem = pickle.loads(answer)
            message = f"on the worker at {worker.address}: {problem.message}"
            raise AssayError(message, problem.path, problem.line, help=problem.help)
        worker.guard_pid = answer
        return AgentStarted(worker)

    def _resources(self, machine_info: MachineInfo, neighbours: Sequence[Node]) -> Mapping[str, Mapping[str, int]]:
        counts = dict(machine_info.counts)
        if nodes := self._cluster.nodes:
            promised = next((node for node in nodes if node.id == machine_info.name), nodes[0])
            if self._cluster.kind == "local":
                return promised.resources
            counts = {kind: sum(slots.values()) for kind, slots in promised.resources.items()}
        real_ids = {"gpus": machine_info.gpu_ids}
        if len(machine_info.cpu_ids) >= counts["cpus"]:
            real_ids["cpus"] = machine_info.cpu_ids
        return {
            kind: _instances(count, real_ids.get(kind, ()), [node.resources.get(kind) for node in neighbours])
            for kind, count in counts.items()
        }

    def _in_background(self, address: str, work: Callable[[], Any]) -> None:
        def guarded() -> Any:
            try:
                return work()
            except AssayError as error:
                return AgentFailed(address, error.problem, certain=True)
            except Exception as error:
                message = f"the worker at {address} could not be set up: {type(error).__name__}: {error}"
                return AgentFailed(address, Problem(message), certain=False)

        self._connection.in_background(guarded)


def _version_mismatch(client: Any, address: str) -> str | None:
    """Why this worker cannot be used, with the remedy. Raises OSError if it is lost meanwhile."""
    answers = client.run(eval, _VERSION_QUESTION, {}, workers=[address], callback_timeout=_ANSWER_S)
    python, executable, version = answers[address]
    ours = "{}.{}".format(*sys.version_info)
    if python != ours:
        return f"the worker {address} has Python {python} and this machine has {ours}: start it with Python {ours}"
    if version != __version__:
        found = f"assay {version}" if version else "no assay"
        remedy = f"run `{executable} -m pip install '.[cluster]'` there, in a clone of that version, and start it again"
        return f"the worker {address} has {found} and this machine has assay {__version__}: {remedy}"
    return None


class WorkerRegistry:
    """The workers that a run has at each moment: they join late, and may be lost at any time."""

    def __init__(
        self,
        starter: AgentStarter,
        cluster: opening.OpenCluster,
        announce: Callable[[Problem | Halt], None],
        on_loss: Callable[[WorkerInfo], None],
    ) -> None:
        self.open: list[WorkerInfo] = []
        self._starter = starter
        self._request = cluster.request
        self._promised_slots = cluster.request.slots
        self._expected = cluster.request.workers
        self._launcher = cluster.launcher
        self._wait_s = cluster.request.wait_s
        self._dismissed: set[str] = set()
        """The names of the workers whose jobs were given up."""
        self._ignored: set[str] = set()
        """Their addresses, which stay listed for a moment."""
        self._announce = announce
        self._on_loss = on_loss
        self._listed: frozenset[str] = frozenset()
        self._known: dict[str, WorkerInfo | None] = {}
        """By address. None until it has said what it has."""
        self._lost: list[WorkerInfo] = []
        self._failures: Counter[str] = Counter()
        self._starved_since: float | None = None
        self._announced_wait = False

    @property
    def slots(self) -> int:
        return max(sum(worker.amount("cpus") for worker in self.open), self._promised_slots, len(self._listed), 1)

    @property
    def addresses(self) -> list[str]:
        return [address for address, worker in self._known.items() if worker]

    def best_fixture_host(self) -> WorkerInfo | None:
        """The largest worker, since the cases of shared fixtures can run only beside them."""

        def size(worker: WorkerInfo) -> tuple[int, int, bool]:
            return worker.amount("gpus"), worker.amount("cpus"), worker.machine_info.sees_our_files

        return max(self.open, key=size, default=None)

    def shares_our_files(self) -> bool:
        """Whether any worker does, or did."""
        return any(worker.machine_info.sees_our_files for worker in (*self.open, *self._lost))

    def lost_guards(self, near: WorkerInfo) -> list[int]:
        return [worker.guard_pid for worker in self._lost[-16:] if worker.is_on(near.machine_info)]

    def sender(self, address: str, guard_pid: int) -> WorkerInfo | None:
        """None for an agent that was given up. Its first message may overtake the news that it is open."""
        if any((lost.address, lost.guard_pid) == (address, guard_pid) for lost in self._lost):
            return None
        worker = self._known.get(address)
        if worker and worker not in self.open:
            worker.guard_pid = guard_pid
            self.open.append(worker)
        return worker

    def will_never_fit(self, demand: Demand, fixture_host: WorkerInfo | None) -> bool:
        """Every worker there is has been looked at, and neither these nor any that was lost could meet it."""
        seen = [*self.open, *self._lost]
        if fixture_host:
            seen = [worker for worker in seen if worker.shares_fixtures_with(fixture_host)]
        # Of the workers that we start, one was promised to fit, though perhaps not beside the fixtures.
        all_here = len(self.open) >= max(len(self._known), self._expected, 1)
        return all_here and not any(worker.fits(demand) for worker in seen)

    def handle_event(self, event: WorkerList | WorkerDescribed | AgentStarted | AgentFailed | Unreachable) -> None:
        match event:
            case WorkerList(addresses):
                self._update_worker_list(addresses)
            case WorkerDescribed(address, machine_info) if address in self._known:
                try:
                    self._known[address] = self._starter.start(
                        address, machine_info, filter(None, self._known.values())
                    )
                except AssayError as error:
                    self._announce(Halt(error.problem, _UNUSABLE_WORKER))
            case AgentStarted(worker) if self._known.get(worker.address) is worker and worker not in self.open:
                self.open.append(worker)
            case AgentFailed(address, problem, certain):
                self._failures[address] += 1
                if certain or self._failures[address] >= _OPENING_TRIES:
                    self._announce(Halt(problem, _UNUSABLE_WORKER))
                else:
                    self._known.pop(address, None)
            case Unreachable(address):
                if known := self._known.get(address):
                    self.lose(known)

    def _update_worker_list(self, addresses: frozenset[str]) -> None:
        self._listed = addresses
        self._ignored &= addresses
        for address in self._known.keys() - addresses:
            if worker := self._known.pop(address):
                self.lose(worker)
        for worker in self.open:
            worker.times_listed += 1
        for address in addresses - self._known.keys() - self._ignored:
            self._known[address] = None
            self._starter.describe(address)

    def lose(self, worker: WorkerInfo) -> None:
        """If its Dask worker lives on, the next list of workers gives that a new agent."""
        if worker in self.open:
            self.open.remove(worker)
            self._lost.append(worker)
            self._known.pop(worker.address, None)
            self._announce(Problem(f"the worker at {worker.address} was lost; its unfinished cases run again"))
            self._on_loss(worker)

    def dismiss(self, worker: WorkerInfo) -> None:
        """Give up the job of a worker that has nothing left to do."""
        assert self._launcher
        self.open.remove(worker)
        self._lost.append(worker)
        self._known.pop(worker.address, None)
        self._ignored.add(worker.address)
        self._dismissed.add(worker.machine_info.name)
        self._launcher.dismiss(worker.machine_info.name)

    def recall(self, job_size: int) -> None:
        """See that all the jobs of this size are submitted."""
        if self._launcher and self._dismissed:
            for name in self._dismissed.intersection(self._request.job_sizes[job_size].names):
                self._dismissed.remove(name)
                self._launcher.recall(name)

    def watch(self, *, starved: bool) -> Sequence[Running]:
        """Keep the time limit on waiting for workers. `starved` is whether there is work that none can take."""
        if not starved:
            self._starved_since = None
            self._announced_wait = False
            return ()
        try:
            if self._launcher:
                self._launcher.check()
        except AssayError as error:
            self._announce(Halt(error.problem, "no worker came"))
        self._starved_since = self._starved_since or time.monotonic()
        waited_s = time.monotonic() - self._starved_since
        limit = show_duration(self._wait_s)
        # One that is being set up has left the queue.
        if waited_s > self._wait_s and len(self._known) == len(self.open):
            remedy = "look at the cluster's queue; `wait` in [cluster] sets the limit"
            self._announce(Halt(Problem(f"no worker came within {limit}", help=remedy), "no worker came"))
        elif waited_s > min(_QUIET_WAIT_S, self._wait_s / 2) and not (self._announced_wait or self._known):
            self._announced_wait = True
            self._announce(Problem(f"waiting for a worker of the cluster, for at most {limit}"))
        return [Running(f"waiting for a worker, for at most {limit}", waited_s)]
