"""The coordinator's loop: hand ready units to workers, and account for all that comes back."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from operator import attrgetter
from typing import Any

from assay.execute.backend import Backend, Handle
from assay.execute.fixtures import blamed_spec, fixture_error
from assay.execute.ledger import Ledger
from assay.execute.messages import Batch, Began, Done, Halt, Host, Lost, Returned, TearDown
from assay.execute.resources import Allocation
from assay.execute.scheduler import Scheduler, SharedFixture, Unit, shared_fixtures
from assay.model.events import Event, Notice, Running, Tick
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.results import Key, Result
from assay.model.specs import FixtureSpec, Scope, TestSpec
from assay.model.status import Status

TICK_S = 0.1
_DEPENDENCIES = attrgetter("dependencies")


class _Flight:
    """A batch in a worker's hands."""

    def __init__(self, units: list[Unit], allocation: Allocation) -> None:
        self.units = units
        self.allocation = allocation
        self.unanswered = deque((unit, spec) for unit in units for spec in unit.specs)
        self.sent = self.since = time.monotonic()


class Dispatcher:
    def __init__(
        self,
        request: Request,
        specs: Mapping[str, TestSpec],
        scheduler: Scheduler,
        backend: Backend[Any],
        ledger: Ledger,
        in_place: Mapping[Key, str],
        brought_along: Container[Key],
        emit: Callable[[Event], None],
    ) -> None:
        self.stop_reason: str | None = None
        self._request = request
        self._served = request.served_targets
        self._specs = specs
        self._scheduler = scheduler
        self._backend = backend
        self._ledger = ledger
        self._in_place = in_place
        self._brought_along = brought_along
        self._give_up_at = time.monotonic() + request.timeouts.get("session", math.inf)
        self._emit = emit
        self._idle: list[Handle] = []
        self._busy: set[Handle] = set()
        self._hosts: dict[Handle, Unit] = {}
        self._hosting = 0
        self._shared: dict[SharedFixture, Done] = {}
        self._leaving: set[Handle] = set()
        self._batch_size = backend.batch_policy.first
        self._signals_seen = 0

    def run(self, units: Sequence[Unit], signals: Sequence[int]) -> None:
        """Until every unit is done, or the run is stopped. `signals` grows as they arrive."""
        self._signals = signals
        self._heed_signals()
        self._admit([unit for unit in units if not unit.waiting])
        self._next_tick = time.monotonic() + TICK_S
        while True:
            self._dispatch()
            if not (self._busy or self._hosting):
                break
            self._listen()
        # Cases' own fixtures go first: they may rely on the shared ones.
        self._dismiss(self._idle)
        for host in reversed(list(self._hosts)):
            self._dismiss([host])

    def _dismiss(self, workers: Sequence[Handle]) -> None:
        living = [worker for worker in workers if worker in self._idle or worker in self._hosts]
        self._leaving.update(self._backend.retire(living))
        while self._leaving:
            self._listen()

    def _stop(self, reason: str) -> None:
        if self.stop_reason is None:
            self.stop_reason = reason
            self._backend.cancel()

    def _heed_signals(self) -> None:
        if len(self._signals) > self._signals_seen:
            self._signals_seen = len(self._signals)
            if self._signals_seen > 1:
                self._backend.kill()
            self._stop("the run was interrupted")

    def _admit(self, ready: list[Unit]) -> None:
        """Queue units whose dependencies have all ended, or block them."""
        for unit in ready if self.stop_reason is None else ():
            if unit.fixture:
                ready += self._host(unit, unit.fixture)
                continue
            if self._shared or any(map(_DEPENDENCIES, unit.specs)):
                unit.specs = [spec for spec in unit.specs if not self._block(spec, unit)]
            if unit.specs:
                self._scheduler.add(unit)
            else:
                ready += self._scheduler.complete(unit)

    def _block(self, spec: TestSpec, unit: Unit) -> bool:
        if failure := self._shared_failure(spec, unit.target):
            self._ledger.record_unrun(spec, unit, Status.BLOCKED, f"not run: {failure}")
            return True
        return self._ledger.block_if_unmet(spec, unit)

    def _shared_failure(self, spec: TestSpec, target: str | None) -> str | None:
        outcomes = (self._shared.get(shared) for shared in shared_fixtures(spec, target, self._served))
        return next((outcome.failure for outcome in outcomes if outcome and outcome.failure), None)

    def _shared_values(self, specs: Sequence[TestSpec], target: str | None) -> dict[FixtureSpec, Any]:
        if not self._shared:
            return {}
        needed = (shared for spec in specs for shared in shared_fixtures(spec, target, self._served))
        return {shared[0]: self._shared[shared].value for shared in needed if shared in self._shared}

    def _host(self, unit: Unit, fixture: FixtureSpec) -> list[Unit]:
        """Start a shared fixture in a worker of its own, which takes no case's place."""
        spec = unit.specs[0]
        if failure := self._shared_failure(spec, unit.target):
            self._shared[fixture, unit.target] = Done(failure=failure)
            return self._scheduler.complete(unit)
        if worker := self._start_worker():
            self._hosts[worker] = unit
            self._hosting += 1
            self._backend.submit(
                worker, Host(fixture, spec, unit.target, self._shared_values([spec], unit.target)), unit
            )
        return []

    def _start_worker(self) -> Handle | None:
        try:
            worker: Handle = self._backend.start_worker()
        except AssayError as error:
            self._emit(Notice(error.problem, is_error=True))
            self._stop("no worker could be started")
            return None
        return worker

    def _dispatch(self) -> None:
        request, backend = self._request, self._backend
        while not self._must_stop() and self._scheduler and len(self._busy) < backend.capacity:
            least = int((self._batch_size - backend.batch_policy.first) * backend.batch_policy.least_share)
            taken = self._scheduler.take(self._batch_size, backend.slots, least)
            worker = taken and (self._idle.pop() if self._idle else self._start_worker())
            if not (taken and worker):
                return
            flight = _Flight(*taken)
            first = flight.units[0]
            specs = [spec for _, spec in flight.unanswered]
            batch = Batch(
                specs,
                first.target,
                first.attempt,
                flight.allocation.shares,
                self._shared_values(specs, first.target),
                self._ledger.upstream(specs, first.target, self._specs),
                request.fail_fast and first.attempt > max(request.retries, request.timeout_retries),
                {spec.id: folder for spec in specs if (folder := self._in_place.get((spec.id, first.target)))},
                {spec.id for spec in specs if request.update and (spec.id, first.target) in self._brought_along},
                backend.batch_policy.hold_s,
                alone=first.alone,
            )
            self._busy.add(worker)
            backend.submit(worker, batch, flight, flight.allocation.demand)
            worker.patience_s = request.limit_for(specs[0])

    def _must_stop(self) -> bool:
        if self._request.fail_fast and self._ledger.any_bad:
            self._stop("--fail-fast stopped the run")
        return self.stop_reason is not None

    def _listen(self) -> None:
        until_tick_s = self._next_tick - time.monotonic()
        for worker, message in self._backend.receive(until_tick_s, everyone=until_tick_s <= 0):
            if isinstance(message, Result):
                self._on_result(worker, message)
            elif isinstance(message, Returned):
                self._take_back(worker.errand, message.size)
                held = self._backend.batch_policy.hold_s > 0
                self._batch_size = max(len(worker.errand.units) // 2, 1) if held else 1
            elif isinstance(message, Began):
                if isinstance(worker.errand, _Flight):
                    worker.errand.sent = worker.errand.since = time.monotonic()
            elif isinstance(message, Halt):
                self._emit(Notice(message.problem, is_error=True))
                self._stop(message.reason)
            elif isinstance(message, Done):
                self._on_done(worker, message)
            elif isinstance(message, Lost):
                self._on_lost(worker, message)
            elif isinstance(message, Problem):
                self._emit(Notice(message))
        self._heed_signals()
        if until_tick_s <= 0:
            now = time.monotonic()
            self._next_tick = now + TICK_S
            awaited = self._backend.tick()
            if now > self._give_up_at:
                self._stop("the session's time limit was reached")
            flights = [w.errand for w in self._busy if isinstance(w.errand, _Flight) and not w.queued]
            self._emit(Tick([*awaited, *(_running(flight, now) for flight in flights if flight.unanswered)]))

    def _on_result(self, worker: Handle, result: Result) -> None:
        self._ledger.record(result, may_retry=self.stop_reason is None)
        if not result.is_fixture:
            flight: _Flight = worker.errand
            flight.unanswered.popleft()
            flight.since = time.monotonic()
            if flight.unanswered and self.stop_reason is None:
                worker.patience_s = self._request.limit_for(flight.unanswered[0][1])

    def _take_back(self, flight: _Flight, size: int) -> None:
        """The last `size` cases of a flight did not start."""
        returned = [flight.unanswered.pop() for _ in range(size)][::-1]
        if not returned or self._must_stop():
            return
        unit, first = returned[0]
        if first.group is None:
            del flight.units[-size:]
            for unit, _ in returned:
                self._scheduler.add(unit)
        elif not first.group.stateful or size == len(unit.specs):
            unit.defer(size)
        else:
            for _, spec in returned:
                self._ledger.record_unrun(spec, unit, Status.BLOCKED, "not run: its group was cut short")

    def _on_done(self, worker: Handle, done: Done) -> None:
        errand, worker.errand = worker.errand, None
        if isinstance(errand, Unit):
            self._hosted(errand, done)
            return
        self._busy.remove(worker)
        if done.spent:
            self._leaving.update(self._backend.retire([worker]))
        else:
            self._idle.append(worker)
        if isinstance(errand, _Flight):
            if time.monotonic() - errand.sent < self._backend.batch_policy.quick_s:
                self._batch_size = min(self._batch_size * 2, self._backend.batch_policy.most)
            self._land(errand)
        else:
            errand()

    def _hosted(self, unit: Unit, done: Done) -> None:
        assert unit.fixture
        self._hosting -= 1
        self._shared[unit.fixture, unit.target] = done
        self._admit(self._scheduler.complete(unit))

    def _land(self, flight: _Flight) -> None:
        self._scheduler.release(flight.allocation)
        if self._must_stop():
            return
        for unit in flight.units:
            if self._ledger.may_repeat and (again := self._ledger.retry_of(unit.specs, unit.target)):
                unit.specs = again
                unit.attempt += 1
                unit.alone = unit.alone or self._ledger.lost_service(again, unit.target)
                self._scheduler.add(unit)
            elif unit.dependents:
                self._admit(self._scheduler.complete(unit))

    def _on_lost(self, worker: Handle, lost: Lost) -> None:
        self._busy.discard(worker)
        self._leaving.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        cause = lost.cause or ("its worker process stopped answering" if lost.overran else "its worker process died")
        errand, hosted = worker.errand, self._hosts.pop(worker, None)
        if isinstance(errand, _Flight):
            self._salvage(errand, Status.TIMEOUT if lost.overran else Status.ERROR, cause)
        elif hosted and hosted.fixture and not lost.orderly:
            name, spec = hosted.fixture.name, blamed_spec(hosted.fixture, hosted.specs[0])
            self._ledger.record(fixture_error(name, spec, hosted.target, cause, time.time()))
            if errand:
                self._hosted(hosted, Done(failure=f"{name} failed"))
        elif errand:
            errand()
        elif worker.fixture and not self._signals:
            self._ledger.record(fixture_error(*worker.fixture, cause, time.time()))
        elif not lost.orderly and not self._signals:
            self._emit(Notice(Problem("a worker process died between cases, so its fixtures had no teardown")))

    def _salvage(self, flight: _Flight, status: Status, cause: str) -> None:
        """Blame the case that a dead worker was running, take back the rest, and tear down its group."""
        if not flight.units or not flight.units[-1].specs:
            # It gave everything back before it died.
            self._land(flight)
            return
        unit = flight.units[-1]
        spec = unit.specs[0]
        if flight.unanswered:
            unit, spec = flight.unanswered.popleft()
            waited_s = time.monotonic() - flight.since
            timing: dict[str, Any] = {
                "started": time.time() - waited_s,
                "duration_ms": round(waited_s * 1000, 3),
            }
            status = Status.CANCELLED if self._signals else status
            result = Result.of(spec, unit.target, status, cause, attempt=unit.attempt, **timing)
            self._ledger.record(result, may_retry=self.stop_reason is None)
        elif not self._signals:
            name = f"{spec.group.name if spec.group else spec.name} (teardown)"
            self._ledger.record(fixture_error(name, spec, unit.target, cause, time.time()))
        self._take_back(flight, len(flight.unanswered))
        needs_teardown = len(self._signals) < 2 and any(fixture.scope is Scope.GROUP for fixture in spec.fixtures)
        if needs_teardown and (worker := self._start_worker()):
            self._busy.add(worker)
            task = TearDown(spec, unit.target, self._shared_values([spec], unit.target))
            self._backend.submit(worker, task, lambda: self._land(flight))
        else:
            self._land(flight)


def _running(flight: _Flight, now: float) -> Running:
    unit, spec = flight.unanswered[0]
    return Running(spec.name if unit.target is None else f"{spec.name} [{unit.target}]", now - flight.since)
