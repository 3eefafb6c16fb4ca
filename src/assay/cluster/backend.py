"""The cluster back end: each batch is a Dask task, and each case is counted once however often that is run."""

from __future__ import annotations

import dataclasses
import functools
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assay.cluster import messages
from assay.cluster.file_sync import FileSync
from assay.cluster.link import Disconnected, Letter, Link
from assay.cluster.messages import Mail
from assay.cluster.opening import Opened
from assay.cluster.tasks import MAX_LOSSES, Tickets, Trip, misplaced
from assay.cluster.workers import Fleet, Opener, Station
from assay.execute.backend import BatchPolicy, Handle
from assay.execute.messages import Batch, Began, Configure, Done, Halt, Host, Lost, Returned, Task, TearDown
from assay.execute.resources import Demand
from assay.execute.scheduler import SharedFixture
from assay.model.events import Running
from assay.model.problems import AssayError, Problem
from assay.model.resources import NODES
from assay.model.results import Result
from assay.model.status import Status

_STOPPED = Done(failure="the run was stopped")
_NOBODY = Handle()


class ClusterBackend:
    batch_policy = BatchPolicy(first=64, most=512, quick_s=0.6, hold_s=1.0, short_ms=250, least_share=1 / 8)

    def __init__(self, cluster: Opened, shipper: FileSync, configure: Configure, plugins: Sequence[str]) -> None:
        assert configure.request.cluster
        self._link = Link(cluster.client, f"assay-{os.urandom(6).hex()}")
        self._shipper = shipper
        self._jobs = configure.request.jobs
        self._out: deque[tuple[Handle, Any]] = deque()
        opener = Opener(self._link, shipper, configure, plugins)
        self._fleet = Fleet(opener, cluster, configure.request.cluster.wait_s, self._announce, self._on_loss)
        self._trips: dict[Handle, Trip] = {}
        """Batches and teardowns, until they end."""
        self._hosts: dict[Handle, Trip] = {}
        """Shared fixtures, until they are torn down."""
        self._tickets = Tickets(self._link)
        self._mailroom = Mailroom(shipper, self._announce)
        self._home: Station | None = None
        self._values: dict[SharedFixture, Done] = {}
        self._retiring: dict[Station, Handle] = {}
        self._cancelled = self._killed = self._retired = self._halted = False

    @property
    def slots(self) -> int:
        return min(self._fleet.slots, self._jobs)

    @property
    def capacity(self) -> int:
        # The next batch waits at the worker, so that no slot is idle for a round trip.
        return self._jobs if self._jobs < self._fleet.slots else 2 * self._fleet.slots

    def start_worker(self) -> Handle:
        return Handle()

    def submit(self, worker: Handle, task: Task, errand: object, demand: Demand | None = None) -> None:
        worker.errand, worker.queued = errand, True
        trip = Trip(worker, task, demand and demand._replace(locks=(), exclusive=False))
        (self._hosts if isinstance(task, Host) else self._trips)[worker] = trip
        if self._killed:
            self._finish(trip, Lost(False, False))
        else:
            self._send_off(trip)

    def _announce(self, message: Problem | Result | Halt) -> None:
        if isinstance(message, Halt):
            # What follows from the first cause, or says it again for each worker, is no news.
            if self._halted:
                return
            self._halted = True
        self._out.append((_NOBODY, message))

    # Sending tasks off

    def _parked(self) -> list[Trip]:
        """Those that wait for a worker, or for their shared fixtures. One of these is set up again only if needed."""
        needed = any(trip.task.shared for trip in self._trips.values()) or any(h.errand for h in self._hosts)
        hosts = [trip for trip in self._hosts.values() if needed and trip.hosted not in self._values]
        return [trip for trip in (*hosts, *self._trips.values()) if trip.ticket is None]

    def _eligible(self, trip: Trip) -> list[Station]:
        return [station for station in self._fleet.open if self._may_use(trip, station)]

    def _may_use(self, trip: Trip, station: Station) -> bool:
        home = self._home if trip.task.shared else None
        return station.fits(trip.demand) and (not home or station.shares_fixtures_with(home))

    def _send_off(self, trip: Trip) -> None:
        outcomes = [self._values.get(trip.key_of(fixture)) for fixture in trip.task.shared]
        if None in outcomes:
            return
        if failure := next((outcome.failure for outcome in outcomes if outcome and outcome.failure), None):
            self._give_up(trip, Status.BLOCKED, failure)
        elif isinstance(trip.task, Host):
            self._home = self._home or self._fleet.best()
            if self._home:
                task, clearance = pickle.dumps(trip.task), pickle.dumps(self._clearance(trip, self._home))
                self._link.tell(self._home.address, messages.Order(self._tickets.issue(trip), task, clearance))
        elif eligible := self._eligible(trip):
            self._tickets.hand_to_dask(trip, eligible if trip.task.shared else None)
        elif trip.demand and self._fleet.will_never_fit(trip.demand, self._home if trip.task.shared else None):
            needs = ", ".join(f"{n.count * n.slots} {n.type}" for n in trip.demand.needs if n.type != NODES)
            where = "beside its shared fixtures" if trip.task.shared else "of the cluster"
            self._give_up(trip, Status.ERROR, f"needs {needs}, which no worker {where} has")

    def _clearance(self, trip: Trip, station: Station) -> messages.Clearance:
        task, demand = trip.task, trip.demand
        parcel = None
        if isinstance(task, Batch) and not station.survey.sees_our_files:
            parcel = self._shipper.parcel_for(task, tree_is_shared=self._fleet.shares_our_files())
        return messages.Clearance(
            demand and demand._replace(exclusive=trip.losses >= MAX_LOSSES - 1),
            {fixture: self._values[trip.key_of(fixture)].value for fixture in task.shared},
            trip.start(station),
            trip.end,
            trip.again,
            trip.losses > 0,
            parcel,
            self._fleet.lost_guards(station) if trip.again else (),
            self._home.survey.pid if self._home and task.shared else None,
        )

    def _give_up(self, trip: Trip, status: Status, reason: str) -> None:
        task = trip.task
        if isinstance(task, Host):
            self._hosted(trip, Done(failure=reason))
            return
        for spec in task.specs[trip.answered : trip.end] if isinstance(task, Batch) else ():
            fields: dict[str, Any] = {"attempt": getattr(task, "attempt", 1), "started": time.time()}
            self._out.append((trip.handle, Result.of(spec, task.target, status, f"not run: {reason}", **fields)))
        self._finish(trip, Done())

    def _finish(self, trip: Trip, message: Done | Lost) -> None:
        self._tickets.withdraw(trip)
        if self._hosts.pop(trip.handle, None):
            self._values.setdefault(trip.hosted, Done(failure="a shared fixture failed"))
        self._trips.pop(trip.handle, None)
        self._out.append((trip.handle, message))

    def _hosted(self, trip: Trip, done: Done) -> None:
        self._values[trip.hosted] = done
        trip.losses = 0
        if trip.handle.errand:
            self._out.append((trip.handle, done))

    # Hearing from the cluster

    def receive(self, timeout_s: float, *, everyone: bool) -> Iterator[tuple[Handle, Any]]:
        for event in self._link.events(0 if self._out else timeout_s):
            if isinstance(event, Letter):
                self._read(event)
            elif isinstance(event, Disconnected):
                self._announce(Halt(Problem(f"the cluster's scheduler was lost: {event.why}"), "the cluster was lost"))
                self.kill()
            else:
                self._fleet.hear(event)
            while self._out:
                yield self._out.popleft()
        for trip in self._parked():
            self._send_off(trip)
        while self._out:
            yield self._out.popleft()

    def _read(self, letter: Letter) -> None:
        mail: messages.Mail = pickle.loads(letter.mail)
        if (station := self._fleet.sender(letter.address, letter.guard_pid)) is None:
            for ticket, message in mail.items:
                if ticket and isinstance(message, messages.Asking):
                    self._link.clear(letter.address, ticket, None)
            return
        for ticket, message in self._mailroom.open(mail, station):
            trip = self._tickets.holder(ticket) if ticket else None
            if ticket is None:
                self._on_news(station, message)
            elif isinstance(message, messages.Asking):
                self._on_asking(station, ticket, trip)
            elif trip and trip.station is station:
                self._on_progress(station, trip, message)

    def _on_news(self, station: Station, message: Any) -> None:
        if isinstance(message, messages.GuardLost):
            self._fleet.lose(station)
        elif isinstance(message, messages.Retired) and station in self._retiring:
            self._out.append((self._retiring.pop(station), Lost(True, False)))
        elif isinstance(message, messages.Stray):
            stray = Handle()
            stray.fixture = message.fixture
            self._out.append((stray, message.lost))
        elif isinstance(message, Result | Problem):
            self._announce(message)

    def _on_asking(self, station: Station, ticket: str, trip: Trip | None) -> None:
        if trip and trip.station is station:
            self._interrupt(trip)
        elif trip and trip.station:
            # Dask has noticed the loss before we have.
            self._fleet.lose(trip.station)
        clearance = None
        if trip and not station.fits(trip.demand):
            self._tickets.withdraw(trip)
        elif trip and trip.ticket == ticket:
            try:
                clearance = self._clearance(trip, station)
            except AssayError as error:
                self._give_up(trip, Status.ERROR, str(error))
        self._link.clear(station.address, ticket, clearance)

    def _on_progress(self, station: Station, trip: Trip, message: Any) -> None:
        if trip.void:
            if isinstance(message, Done | Lost):
                self._tickets.withdraw(trip)
                self._interrupt(trip, lost=False)
        elif isinstance(message, messages.HomeLost):
            if self._home:
                self._fleet.lose(self._home)
        elif isinstance(message, Result) and not message.is_fixture:
            if trip.is_news():
                self._out.append((trip.handle, self._mailroom.numbered(message, station)))
        elif isinstance(message, Returned):
            self._out.append((trip.handle, Returned(trip.give_back(message.size))))
        elif isinstance(message, Done) and isinstance(trip.task, Host):
            self._hosted(trip, message)
        elif isinstance(message, Done | Lost):
            self._finish(trip, message)
        else:
            if isinstance(message, Began):
                trip.began, trip.handle.queued = True, False
            self._out.append((trip.handle, message))

    # Losses

    def _on_loss(self, station: Station) -> None:
        self._link.abandon(station.address)
        if leaving := self._retiring.pop(station, None):
            self._out.append((leaving, Lost(True, False)))
        was_home = station is self._home
        if was_home:
            self._lose_home()
        for trip in list(self._trips.values()):
            if trip.station is station:
                self._interrupt(trip)
            elif trip.station and was_home and trip.task.shared:
                trip.void = True
                self._link.tell(trip.station.address, messages.Abort(trip.ticket or ""))
            # Dask does not look again at a task without a worker when a worker gains resources.
            placeable = any(other.roll_calls > 1 for other in self._eligible(trip))
            if not trip.station and (not placeable or trip.moved_to or trip.task.shared):
                self._tickets.withdraw(trip)

    def _lose_home(self) -> None:
        self._home = None
        for trip in list(self._hosts.values()):
            outcome = self._values.get(trip.hosted)
            self._tickets.withdraw(trip)
            if outcome and not outcome.failure:
                del self._values[trip.hosted]
            if self._retired and not trip.handle.queued:
                self._finish(trip, Lost(True, False))
            elif trip.station:
                self._interrupt(trip, lost=outcome is None)

    def _interrupt(self, trip: Trip, *, lost: bool = True) -> None:
        trip.interrupt(lost=lost)
        if self._cancelled:
            self._drop(trip)
        elif trip.has_nothing_left:
            self._finish(trip, Done())
        elif trip.losses >= MAX_LOSSES:
            self._finish(trip, Lost(False, False, f"{MAX_LOSSES} cluster workers in a row died while running it"))

    def _drop(self, trip: Trip) -> None:
        if isinstance(trip.task, Host):
            self._tickets.withdraw(trip)
            self._hosted(trip, _STOPPED)
        else:
            self._finish(trip, Done())

    def tick(self) -> Sequence[Running]:
        for trip in list(self._trips.values()):
            # Dask gives up on a task that was at a few lost workers, even if it was only waiting there.
            if trip.future is not None and trip.future.done() and not trip.station:
                if trip.future.status == "error" and type(error := trip.future.exception()).__name__ != "KilledWorker":
                    self._announce(Halt(Problem(f"Dask could not run a batch: {error!r}"), "the cluster failed"))
                self._tickets.withdraw(trip)
        for trip, station in misplaced(self._trips.values(), self._fleet.open, self._may_use):
            self._tickets.withdraw(trip)
            self._tickets.hand_to_dask(trip, [station])
            trip.moved_to = station
        parked = self._parked()
        if self._cancelled:
            for trip in parked:
                self._drop(trip)
        return self._fleet.watch(starved=any(not self._eligible(trip) for trip in parked) and not self._cancelled)

    # The end of the run

    def retire(self, workers: Sequence[Handle]) -> Sequence[Handle]:
        if not self._retired:
            self._retired = True
            self._retiring = {} if self._killed else {station: Handle() for station in self._fleet.open}
            for station in self._retiring:
                self._link.tell(station.address, messages.Retire(None))
            return list(self._retiring.values())
        for trip in (self._hosts[worker] for worker in workers if worker in self._hosts):
            if trip.station and trip.ticket:
                self._link.tell(trip.station.address, messages.Retire(trip.ticket))
            else:
                self._finish(trip, Lost(True, False))
        return workers

    def cancel(self) -> None:
        self._cancelled = True
        for station in self._fleet.open:
            self._link.tell(station.address, messages.Cancel())
        for trip in list(self._trips.values()):
            if not (trip.station or isinstance(trip.task, TearDown)):
                self._drop(trip)

    def kill(self) -> None:
        self._killed = True
        for station in self._fleet.open:
            self._link.tell(station.address, messages.Kill())
        for trip in (*self._trips.values(), *self._hosts.values()):
            never_ran = trip.handle in self._trips and not trip.station
            self._finish(trip, Done() if never_ran else Lost(False, False, "the run lost touch with its worker"))
        self._out.extend((handle, Lost(False, False)) for handle in self._retiring.values())
        self._retiring = {}

    def close(self) -> None:
        self._tickets.withdraw_all()
        self._link.close(self._fleet.addresses, patient=not self._killed)


class Mailroom:
    def __init__(self, shipper: FileSync, announce: Callable[[Problem | Halt], None]) -> None:
        self._shipper = shipper
        self._announce = announce
        self._worker_numbers: dict[tuple[Station, int], int] = {}

    def open(self, mail: Mail, sender: Station) -> Iterator[tuple[str | None, Any]]:
        """Each message, after its ticket."""
        for ticket, message in self._with_files(mail):
            if not sender.survey.sees_our_files and isinstance(message, Result | Problem):
                message = self._shipper.localise(message)
            yield ticket, message

    def numbered(self, result: Result, sender: Station) -> Result:
        """Each outpost counts its worker processes from 1."""
        if result.worker is None:
            return result
        number = self._worker_numbers.setdefault((sender, result.worker), len(self._worker_numbers) + 1)
        return result if number == result.worker else dataclasses.replace(result, worker=number)

    def _with_files(self, mail: Mail) -> Sequence[tuple[str | None, Any]]:
        """No result stands without its files: its dependents would run without them."""
        try:
            for warning in self._shipper.receive(mail.parcel) if mail.parcel else ():
                self._announce(warning)
        except AssayError as error:
            if not any(isinstance(message, Result) for _, message in mail.items):
                self._announce(Halt(error.problem, "a worker's files could not be received"))
            reason = f"its files did not come back: {error}"
            spoil = functools.partial(dataclasses.replace, status=Status.ERROR, reason=reason, inexcusable=True)
            return [(ticket, spoil(item) if isinstance(item, Result) else item) for ticket, item in mail.items]
        return mail.items
