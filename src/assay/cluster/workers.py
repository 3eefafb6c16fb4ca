"""The coordinator's record of the Dask workers: what each has, and opening an outpost on it."""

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
from assay.cluster.file_sync import FileSync
from assay.cluster.link import Link, Roster, Unreachable
from assay.cluster.messages import Setup, Survey
from assay.execute.messages import Configure, Halt
from assay.execute.resources import Demand, ResourcePool
from assay.files.durations import show_duration
from assay.model.events import Running
from assay.model.problems import AssayError, Problem
from assay.model.resources import NODES, Node
from assay.version import __version__

# Every task takes a little of this, so that even one that needs nothing goes only where an outpost is.
_ANY = "outpost"


@dataclass(eq=False)
class Station:
    """One Dask worker with an outpost of this run."""

    address: str
    survey: Survey
    node: Node
    guard_pid: int = 0
    roll_calls: int = 0
    _fits: dict[Demand, bool] = field(default_factory=dict)

    def fits(self, demand: Demand | None) -> bool:
        if demand is not None and demand not in self._fits:
            self._fits[demand] = ResourcePool([self.node]).acquire(demand) is not None
        return demand is None or self._fits[demand]

    def amount(self, kind: str) -> int:
        return sum(self.node.resources.get(kind, {}).values())

    def shares_fixtures_with(self, home: Station) -> bool:
        """A fixture may listen on loopback, and may write in the tree."""
        neighbours = self.survey.machine == home.survey.machine
        return self is home or (neighbours and self.survey.sees_our_files and home.survey.sees_our_files)


class Surveyed(NamedTuple):
    address: str
    survey: Survey


class Opened(NamedTuple):
    station: Station


class NotOpened(NamedTuple):
    address: str
    problem: Problem
    certain: bool
    """False if the worker may simply have gone."""


def amounts(demand: Demand | None) -> Counter[str]:
    """Of each resource, the most that any of the demand's cases needs."""
    most: Counter[str] = Counter()
    for needs in (demand.needs, *demand.later_needs) if demand else ():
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


class Opener:
    """Surveys workers and opens outposts, in the background. Each step ends in an event."""

    def __init__(self, link: Link, shipper: FileSync, configure: Configure, plugins: Sequence[str]) -> None:
        self._link = link
        self._shipper = shipper
        self._configure = configure
        self._plugins = plugins
        self._cwd = os.getcwd()
        self._variables = variables.to_send()
        request = configure.request
        assert request.cluster
        self._cluster = request.cluster

    def survey(self, address: str) -> None:
        def work() -> Surveyed:
            if difference := mismatch(self._link.client, address):
                raise AssayError(difference)
            return Surveyed(address, self._link.call(address, agent.survey, self._shipper.probe))

        self._in_background(address, work)

    def open(self, address: str, survey: Survey, others: Iterable[Station]) -> Station:
        if self._cluster.files == "shared" and not survey.sees_our_files:
            raise AssayError(
                f"the worker at {address} does not see the project and its workspace",
                help='mount them there at the same paths, or set files = "auto" in [cluster]',
            )
        survey = survey._replace(sees_our_files=survey.sees_our_files and self._cluster.files != "send")
        resources = self._resources(survey, [other.node for other in others if other.survey.machine == survey.machine])
        station = Station(address, survey, Node(survey.host, resources))
        run = self._link.run
        supply = {f"{run}:{kind}": station.amount(kind) for kind in resources} | {f"{run}:{_ANY}": 1_000_000}

        def work() -> Opened:
            tree = None if survey.sees_our_files else self._shipper.tree()
            setup = Setup(self._configure, station.node, self._plugins, self._cwd, self._shipper.probe, tree)
            arguments = run, self._link.client.id, pickle.dumps(setup), self._variables, supply
            answer = self._link.call(address, agent.open_outpost, *arguments)
            if isinstance(answer, bytes):
                problem = pickle.loads(answer)
                message = f"on the worker at {address}: {problem.message}"
                raise AssayError(message, problem.path, problem.line, help=problem.help)
            station.guard_pid = answer
            return Opened(station)

        self._in_background(address, work)
        return station

    def _resources(self, survey: Survey, neighbours: Sequence[Node]) -> Mapping[str, Mapping[str, int]]:
        counts = dict(survey.counts)
        if promised := next((node for node in self._cluster.nodes if node.id == survey.name), self._cluster.promised):
            if self._cluster.kind == "local":
                return promised.resources
            counts = {kind: sum(slots.values()) for kind, slots in promised.resources.items()}
        real_ids = {"gpus": survey.gpu_ids}
        return {
            kind: _instances(count, real_ids.get(kind, ()), [node.resources.get(kind) for node in neighbours])
            for kind, count in counts.items()
        }

    def _in_background(self, address: str, work: Callable[[], Any]) -> None:
        def guarded() -> Any:
            try:
                return work()
            except AssayError as error:
                return NotOpened(address, error.problem, certain=True)
            except Exception as error:
                message = f"the worker at {address} could not be set up: {type(error).__name__}: {error}"
                return NotOpened(address, Problem(message), certain=False)

        self._link.in_background(guarded)


# Text, since a function of ours cannot be unpickled without assay, nor bytecode by another Python.
_QUESTION = """(
    "%d.%d" % __import__("sys").version_info[:2],
    __import__("sys").executable,
    __import__("importlib.util").util.find_spec("assay") and getattr(__import__("assay"), "__version__", None),
)"""
_ANSWER_S = 120


def mismatch(client: Any, address: str) -> str | None:
    """Why this worker cannot be used, with the remedy. Raises OSError if it is lost meanwhile."""
    answers = client.run(eval, _QUESTION, {}, workers=[address], callback_timeout=_ANSWER_S)
    python, executable, version = answers[address]
    ours = "{}.{}".format(*sys.version_info)
    if python != ours:
        return f"the worker {address} has Python {python} and this machine has {ours}: start it with Python {ours}"
    if version != __version__:
        found = f"assay {version}" if version else "no assay"
        remedy = f"run `{executable} -m pip install '.[cluster]'` there, in a clone of that version, and start it again"
        return f"the worker {address} has {found} and this machine has assay {__version__}: {remedy}"
    return None


# A wait longer than this is also said in words, for logs that have no progress display.
_QUIET_WAIT_S = 10.0
_OPENING_TRIES = 3
_NO_USE = "a worker could not be used"


class Fleet:
    def __init__(
        self,
        opener: Opener,
        cluster: opening.Opened,
        wait_s: float,
        announce: Callable[[Problem | Halt], None],
        on_loss: Callable[[Station], None],
    ) -> None:
        self.open: list[Station] = []
        self._opener = opener
        self._expected = cluster.expected
        self._check = cluster.check
        self._wait_s = wait_s
        self._announce = announce
        self._on_loss = on_loss
        self._listed: frozenset[str] = frozenset()
        self._known: dict[str, Station | None] = {}
        """By address. None until its survey is in."""
        self._lost: list[Station] = []
        self._failures: Counter[str] = Counter()
        self._starved_since: float | None = None
        self._said_so = False

    @property
    def slots(self) -> int:
        return max(sum(station.amount("cpus") for station in self.open), self._expected, len(self._listed), 1)

    @property
    def addresses(self) -> list[str]:
        return [address for address, station in self._known.items() if station]

    def best(self) -> Station | None:
        """The home for shared fixtures: their cases can run only beside it."""
        return max(self.open, key=lambda s: (s.amount("gpus"), s.amount("cpus"), s.survey.sees_our_files), default=None)

    def shares_our_files(self) -> bool:
        """Whether any worker does, or did."""
        return any(station.survey.sees_our_files for station in (*self.open, *self._lost))

    def lost_guards(self, near: Station) -> list[int]:
        return [station.guard_pid for station in self._lost[-16:] if station.survey.machine == near.survey.machine]

    def sender(self, address: str, guard_pid: int) -> Station | None:
        """None for an outpost that was given up. Its first letter may overtake the news that it is open."""
        if any((lost.address, lost.guard_pid) == (address, guard_pid) for lost in self._lost):
            return None
        if (station := self._known.get(address)) and station not in self.open:
            station.guard_pid = guard_pid
            self.open.append(station)
        return station

    def will_never_fit(self, demand: Demand, home: Station | None) -> bool:
        """Every worker there is has been looked at, and neither these nor any that was lost could meet it."""
        seen = [s for s in (*self.open, *self._lost) if not home or s.shares_fixtures_with(home)]
        # Of the workers that we start, one was promised to fit, though perhaps not beside the fixtures.
        all_here = len(self.open) >= max(len(self._known), self._expected, 1)
        return all_here and not any(station.fits(demand) for station in seen)

    def hear(self, event: Any) -> None:
        match event:
            case Roster(addresses):
                self._call_the_roll(addresses)
            case Surveyed(address, survey) if address in self._known:
                try:
                    self._known[address] = self._opener.open(address, survey, filter(None, self._known.values()))
                except AssayError as error:
                    self._announce(Halt(error.problem, _NO_USE))
            case Opened(station) if self._known.get(station.address) is station and station not in self.open:
                self.open.append(station)
            case NotOpened(address, problem, certain):
                self._failures[address] += 1
                if certain or self._failures[address] >= _OPENING_TRIES:
                    self._announce(Halt(problem, _NO_USE))
                else:
                    self._known.pop(address, None)
            case Unreachable(address) if known := self._known.get(address):
                self.lose(known)

    def _call_the_roll(self, addresses: frozenset[str]) -> None:
        self._listed = addresses
        for address in self._known.keys() - addresses:
            if station := self._known.pop(address):
                self.lose(station)
        for station in self.open:
            station.roll_calls += 1
        for address in addresses - self._known.keys():
            self._known[address] = None
            self._opener.survey(address)

    def lose(self, station: Station) -> None:
        """If its Dask worker lives on, the next roll call gives that a new outpost."""
        if station in self.open:
            self.open.remove(station)
            self._lost.append(station)
            self._known.pop(station.address, None)
            self._announce(Problem(f"the worker at {station.address} was lost; its unfinished cases run again"))
            self._on_loss(station)

    def watch(self, *, starved: bool) -> Sequence[Running]:
        """`starved` is whether there is work that no present worker can take."""
        if not starved:
            self._starved_since, self._said_so = None, False
            return ()
        try:
            self._check()
        except AssayError as error:
            self._announce(Halt(error.problem, "no worker came"))
        self._starved_since = self._starved_since or time.monotonic()
        waited_s = time.monotonic() - self._starved_since
        limit = show_duration(self._wait_s)
        # One that is being set up has left the queue.
        if waited_s > self._wait_s and len(self._known) == len(self.open):
            remedy = "look at the cluster's queue; `wait` in [cluster] sets the limit"
            self._announce(Halt(Problem(f"no worker came within {limit}", help=remedy), "no worker came"))
        elif waited_s > min(_QUIET_WAIT_S, self._wait_s / 2) and not (self._said_so or self._known):
            self._said_so = True
            self._announce(Problem(f"waiting for a worker of the cluster, for at most {limit}"))
        return [Running(f"waiting for a worker, for at most {limit}", waited_s)]
