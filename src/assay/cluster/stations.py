"""The coordinator's record of the Dask workers: what each has, and opening an outpost on it."""

from __future__ import annotations

import itertools
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay.cluster import outpost, variables
from assay.cluster.link import Link
from assay.cluster.orders import Setup, Survey
from assay.cluster.shipping import Shipper
from assay.cluster.versions import mismatch
from assay.execute.messages import Configure
from assay.execute.resources import Demand, ResourcePool
from assay.model.problems import AssayError, Problem
from assay.model.resources import NODES, Node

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

    def __init__(self, link: Link, shipper: Shipper, configure: Configure, plugins: Sequence[str]) -> None:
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
            return Surveyed(address, self._link.call(address, outpost.survey, self._shipper.probe))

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
            answer = self._link.call(address, outpost.open_outpost, *arguments)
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
