"""The coordinator's loop: hand ready units to workers, and account for all that comes back."""

import math
import time
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

from assay.execute.backend import Backend, Handle
from assay.execute.fixtures import fixture_error, fixture_failure, reporting_spec
from assay.execute.ledger import Ledger
from assay.execute.messages import (
    Batch,
    Done,
    Halt,
    HostFixture,
    Lost,
    RecordingEnded,
    Returned,
    TaskStarted,
    TearDownGroup,
    Update,
)
from assay.execute.resources import Allocation
from assay.execute.scheduler import Scheduler, SharedFixture, Unit, shared_fixtures
from assay.model.events import Event, Notice, Observed, Running, Tick
from assay.model.observations import Observation
from assay.model.problems import AssayError, Problem
from assay.model.request import Request
from assay.model.results import Key, Result
from assay.model.specs import FixtureOf, FixtureSpec, Scope, TestSpec
from assay.model.status import Status

TICK_S = 0.1


class _RunningBatch:
    """A batch that a worker has been given."""

    def __init__(self, units: list[Unit], allocation: Allocation) -> None:
        self.units = units
        self.allocation = allocation
        self.unanswered = deque((unit, spec) for unit in units for spec in unit.specs)
        self.restart_clocks()

    def restart_clocks(self) -> None:
        self.started = time.monotonic()
        self.case_started = self.started

    def current_case(self, now: float) -> Running:
        unit, spec = self.unanswered[0]
        label = spec.name if unit.target is None else f"{spec.name} [{unit.target}]"
        return Running(label, now - self.case_started)


@dataclass(eq=False, repr=False)
class _GroupTeardown:
    """A new worker is tearing down the group of a batch whose own worker died. The batch ends with it."""

    batch: _RunningBatch


@dataclass(eq=False, repr=False)
class _SharedFixtureHost:
    """A worker that holds a run- or target-scoped fixture. It takes no case's place."""

    unit: Unit
    fixture: FixtureSpec
    is_setting_up: bool = True


class Dispatcher:
    """Each worker is in one of `_idle`, `_busy` and `_hosts`, until it is retired or lost."""

    def __init__(
        self,
        request: Request,
        *,
        specs: Mapping[str, TestSpec],
        scheduler: Scheduler,
        backend: Backend[Any],
        ledger: Ledger,
        earlier_directories: Mapping[Key, str],
        brought_along: Container[Key],
        signals: Sequence[int],
        emit: Callable[[Event], None],
    ) -> None:
        """`signals` grows as they arrive. `brought_along` is the cases that run only because others need them."""
        self.stop_reason: str | None = None
        self._request = request
        self._served = request.served_targets
        self._specs = specs
        self._scheduler = scheduler
        self._backend = backend
        self._ledger = ledger
        self._earlier_directories = earlier_directories
        self._brought_along = brought_along
        self._signals = signals
        self._emit = emit
        self._idle: list[Handle] = []
        self._busy: dict[Handle, _RunningBatch | _GroupTeardown] = {}
        self._hosts: dict[Handle, _SharedFixtureHost] = {}
        self._leaving: set[Handle] = set()
        self._shared: dict[SharedFixture, Done] = {}
        self._batch_size = backend.batch_policy.first
        self._signals_seen = 0
        self._next_tick = 0.0
        self._deadline = time.monotonic() + request.timeouts.get("session", math.inf)

    def run(self, units: Sequence[Unit]) -> None:
        """Run until every unit is done, or the run is stopped."""
        self._handle_signals()
        self._admit([unit for unit in units if not unit.waiting])
        self._next_tick = time.monotonic() + TICK_S
        self._dispatch()
        while self._busy or any(host.is_setting_up for host in self._hosts.values()):
            self._listen()
            self._dispatch()
        # Cases' own fixtures go first: they may rely on the shared ones.
        self._retire(self._idle)
        for host in reversed(list(self._hosts)):
            self._retire([host])

    # Stopping

    def _retire(self, workers: Sequence[Handle]) -> None:
        living = [worker for worker in workers if worker in self._idle or worker in self._hosts]
        self._leaving.update(self._backend.retire(living))
        while self._leaving:
            self._listen()

    def _stop(self, reason: str) -> None:
        if self.stop_reason is None:
            self.stop_reason = reason
            self._backend.cancel()

    def _must_stop(self) -> bool:
        if self._request.fail_fast and self._ledger.first_bad:
            self._stop("--fail-fast stopped the run")
        return self.stop_reason is not None

    def _handle_signals(self) -> None:
        if len(self._signals) > self._signals_seen:
            self._signals_seen = len(self._signals)
            if self._signals_seen > 1:
                self._backend.kill()
            self._stop("the run was interrupted")

    # Handing out work

    def _admit(self, ready: list[Unit]) -> None:
        """Queue units whose dependencies have all ended, or block them."""
        if self.stop_reason is not None:
            return
        # The list grows, as a unit that will not run makes its dependents ready.
        for unit in ready:
            if unit.fixture:
                ready += self._start_shared_fixture(unit, unit.fixture)
                continue
            if self._shared or any(spec.dependencies for spec in unit.specs):
                unit.specs = [spec for spec in unit.specs if not self._block_if_unmet(spec, unit)]
            if unit.specs:
                self._scheduler.add(unit)
            else:
                ready += self._scheduler.complete(unit)

    def _block_if_unmet(self, spec: TestSpec, unit: Unit) -> bool:
        failure = self._shared_failure(spec, unit.target)
        if self._request.against:
            failure = failure or self._shared_failure(spec, self._request.against)
        if failure:
            self._ledger.record_unrun(spec, unit, Status.BLOCKED, f"not run: {failure}")
            return True
        return self._ledger.block_if_unmet(spec, unit)

    def _shared_failure(self, spec: TestSpec, target: str | None) -> str | None:
        for shared in shared_fixtures(spec, target, self._served):
            outcome = self._shared.get(shared)
            if outcome and outcome.failure:
                return outcome.failure
        return None

    def _shared_values(self, specs: Sequence[TestSpec], target: str | None) -> dict[FixtureSpec, Any]:
        if not self._shared:
            return {}
        values = {}
        for spec in specs:
            for fixture, its_target in shared_fixtures(spec, target, self._served):
                if outcome := self._shared.get((fixture, its_target)):
                    values[fixture] = outcome.value
        return values

    def _start_shared_fixture(self, unit: Unit, fixture: FixtureSpec) -> list[Unit]:
        """Start it in a worker of its own. If it is not worth starting, gives the units that waited for it."""
        spec = unit.specs[0]
        if failure := self._shared_failure(spec, unit.target):
            self._shared[fixture, unit.target] = Done(failure=failure)
            return self._scheduler.complete(unit)
        if worker := self._start_worker():
            self._hosts[worker] = _SharedFixtureHost(unit, fixture)
            shared = self._shared_values([spec], unit.target)
            self._backend.submit(worker, HostFixture(fixture, spec, unit.target, shared))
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
        backend = self._backend
        policy = backend.batch_policy
        while not self._must_stop() and self._scheduler and len(self._busy) < backend.capacity:
            least = int((self._batch_size - policy.first) * policy.least_share)
            taken = self._scheduler.take(self._batch_size, backend.slots, least)
            if taken is None:
                return
            worker = self._idle.pop() if self._idle else self._start_worker()
            if worker is None:
                return
            running = _RunningBatch(*taken)
            batch = self._batch_message(running)
            self._busy[worker] = running
            backend.submit(worker, batch, running.allocation.demand)
            worker.silence_timeout_s = self._request.limit_for(batch.specs[0])

    def _batch_message(self, running: _RunningBatch) -> Batch:
        request = self._request
        first = running.units[0]
        target = first.target
        specs = [spec for _, spec in running.unanswered]
        directories = {}
        judge_only = set()
        for spec in specs:
            key = spec.id, target
            if key in self._earlier_directories:
                directories[spec.id] = self._earlier_directories[key]
            if request.update and key in self._brought_along:
                judge_only.add(spec.id)
        shared: dict[Any, Any] = self._shared_values(specs, target)
        if request.against:
            for fixture, value in self._shared_values(specs, request.against).items():
                shared[FixtureOf(fixture, request.against if fixture.scope is Scope.TARGET else None)] = value
        is_last_attempt = first.attempt > max(request.retries, request.timeout_retries)
        return Batch(
            specs=specs,
            target=target,
            attempt=first.attempt,
            shares=running.allocation.shares,
            shared=shared,
            upstream=self._ledger.upstream(specs, target, self._specs),
            stop_when_bad=request.fail_fast and is_last_attempt,
            earlier_directories=directories,
            judge_only=judge_only,
            hold_s=self._backend.batch_policy.hold_s,
            alone=first.alone,
            unobserved=any(unit.unobserved for unit in running.units),
        )

    # Hearing from workers

    def _listen(self) -> None:
        until_tick_s = self._next_tick - time.monotonic()
        tick_is_due = until_tick_s <= 0
        for worker, update in self._backend.receive(until_tick_s, everyone=tick_is_due):
            self._on_update(worker, update)
        self._handle_signals()
        if tick_is_due:
            self._tick()

    def _on_update(self, worker: Handle, update: Update) -> None:
        match update:
            case Result():
                self._on_result(worker, update)
            case RecordingEnded():
                self._ledger.end_recording(update)
            case Returned():
                self._on_returned(worker, update.size)
            case TaskStarted():
                task = self._busy.get(worker)
                if isinstance(task, _RunningBatch):
                    task.restart_clocks()
            case Done():
                self._on_done(worker, update)
            case Lost():
                self._on_lost(worker, update)
            case Halt():
                self._emit(Notice(update.problem, is_error=True))
                self._stop(update.reason)
            case Observation():
                self._emit(Observed(update))
            case Problem():
                self._emit(Notice(update))
            case _:
                assert_never(update)

    def _tick(self) -> None:
        now = time.monotonic()
        self._next_tick = now + TICK_S
        running = list(self._backend.tick())
        if now > self._deadline:
            self._stop("the session's time limit was reached")
        for worker, task in self._busy.items():
            if isinstance(task, _RunningBatch) and task.unanswered and not worker.queued:
                running.append(task.current_case(now))
        self._emit(Tick(running))

    def _batch_of(self, worker: Handle) -> _RunningBatch:
        task = self._busy[worker]
        assert isinstance(task, _RunningBatch)
        return task

    def _on_result(self, worker: Handle, result: Result) -> None:
        self._ledger.record(result, may_retry=self.stop_reason is None)
        if result.is_fixture:
            return
        batch = self._batch_of(worker)
        batch.unanswered.popleft()
        batch.case_started = time.monotonic()
        if batch.unanswered and self.stop_reason is None:
            _, next_spec = batch.unanswered[0]
            worker.silence_timeout_s = self._request.limit_for(next_spec)

    def _on_returned(self, worker: Handle, size: int) -> None:
        batch = self._batch_of(worker)
        self._take_back(batch, size)
        if self._backend.batch_policy.hold_s > 0:
            self._batch_size = max(len(batch.units) // 2, 1)
        else:
            self._batch_size = 1

    def _take_back(self, batch: _RunningBatch, size: int) -> None:
        """Reschedule the last `size` cases of a batch, which did not start."""
        returned = [batch.unanswered.pop() for _ in range(size)]
        returned.reverse()
        if not returned or self._must_stop():
            return
        unit, first = returned[0]
        if first.group is None:
            del batch.units[-size:]
            for unit, _ in returned:
                self._scheduler.add(unit)
        elif not first.group.stateful or size == len(unit.specs):
            unit.defer(size)
        else:
            for _, spec in returned:
                self._ledger.record_unrun(spec, unit, Status.BLOCKED, "not run: its group was cut short")

    def _on_done(self, worker: Handle, done: Done) -> None:
        if host := self._hosts.get(worker):
            self._finish_setup(host, done)
            return
        task = self._busy.pop(worker)
        if done.spent:
            self._leaving.update(self._backend.retire([worker]))
        else:
            self._idle.append(worker)
        if isinstance(task, _GroupTeardown):
            self._finish_batch(task.batch)
            return
        policy = self._backend.batch_policy
        if time.monotonic() - task.started < policy.quick_s:
            self._batch_size = min(self._batch_size * 2, policy.most)
        self._finish_batch(task)

    def _finish_setup(self, host: _SharedFixtureHost, done: Done) -> None:
        host.is_setting_up = False
        self._shared[host.fixture, host.unit.target] = done
        self._admit(self._scheduler.complete(host.unit))

    def _finish_batch(self, batch: _RunningBatch) -> None:
        self._scheduler.release(batch.allocation)
        if self._must_stop():
            return
        for unit in batch.units:
            if again := self._ledger.retry_of(unit.specs, unit.target):
                unit.specs = again
                unit.attempt += 1
                attempts = self._ledger.attempts_to_redo(again, unit.target)
                unit.alone = unit.alone or any(attempt.service_lost for attempt in attempts)
                unit.unobserved = unit.unobserved or any(attempt.disturbed for attempt in attempts)
                self._scheduler.add(unit)
            elif unit.dependents:
                self._admit(self._scheduler.complete(unit))

    # Lost workers

    def _on_lost(self, worker: Handle, lost: Lost) -> None:
        self._leaving.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        task = self._busy.pop(worker, None)
        host = self._hosts.pop(worker, None)
        if isinstance(task, _RunningBatch):
            self._recover_batch(task, lost)
        elif isinstance(task, _GroupTeardown):
            self._finish_batch(task.batch)
        elif host and not lost.orderly:
            self._on_host_lost(host, lost)
        elif self._signals:
            return
        elif fixture := worker.fixture:
            self._record_fixture_error(fixture.name, fixture.spec, fixture.target, lost)
        elif not lost.orderly:
            self._emit(Notice(Problem("a worker process died between cases, so its fixtures had no teardown")))

    def _on_host_lost(self, host: _SharedFixtureHost, lost: Lost) -> None:
        spec = reporting_spec(host.fixture, host.unit.specs[0])
        self._record_fixture_error(host.fixture.name, spec, host.unit.target, lost)
        if host.is_setting_up:
            self._finish_setup(host, Done(failure=fixture_failure(host.fixture.name)))

    def _recover_batch(self, batch: _RunningBatch, lost: Lost) -> None:
        """Blame the case that a dead worker was running, take back the rest, and tear down its group."""
        if not batch.units or not batch.units[-1].specs:
            # It gave everything back before it died.
            self._finish_batch(batch)
            return
        if batch.unanswered:
            unit, spec = batch.unanswered.popleft()
            self._record_lost_case(spec, unit, lost, waited_s=time.monotonic() - batch.case_started)
        else:
            unit = batch.units[-1]
            spec = unit.specs[0]
            owner = spec.group or spec
            if not self._signals:
                self._record_fixture_error(f"{owner.name} (teardown)", spec, unit.target, lost)
        self._take_back(batch, len(batch.unanswered))

        has_group_fixtures = any(fixture.scope is Scope.GROUP for fixture in spec.fixtures)
        is_being_killed = len(self._signals) > 1
        worker = self._start_worker() if has_group_fixtures and not is_being_killed else None
        if worker is None:
            self._finish_batch(batch)
            return
        self._busy[worker] = _GroupTeardown(batch)
        self._backend.submit(worker, TearDownGroup(spec, unit.target, self._shared_values([spec], unit.target)))

    def _record_lost_case(self, spec: TestSpec, unit: Unit, lost: Lost, waited_s: float) -> None:
        if self._signals:
            status = Status.CANCELLED
        elif lost.overran:
            status = Status.TIMEOUT
        else:
            status = Status.ERROR
        result = Result.of(
            spec,
            unit.target,
            status,
            lost.reason,
            attempt=unit.attempt,
            started=time.time() - waited_s,
            duration_ms=round(waited_s * 1000, 3),
        )
        self._ledger.record(result, may_retry=self.stop_reason is None)

    def _record_fixture_error(self, name: str, spec: TestSpec, target: str | None, lost: Lost) -> None:
        self._ledger.record(fixture_error(name, spec, target, lost.reason, time.time()))
