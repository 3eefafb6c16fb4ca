"""A worker process: runs one case at a time, and tears everything down however it is told to stop."""

from __future__ import annotations

import math
import select
import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay.execute.case import TestCase
from assay.execute.environment import Environment
from assay.execute.fixtures import FixtureStore, LiveFixture
from assay.execute.known_failures import apply_known_failure, describe
from assay.execute.messages import Alive, Batch, Configure, Done, Host, Rest, Returned, Stop, TearDown
from assay.execute.services import ServiceHealth
from assay.files.writing import remove_tree
from assay.model.problems import Problem
from assay.model.results import Result
from assay.model.specs import TARGET_SERVICE, Scope, TestSpec
from assay.model.status import Status
from assay.process.channel import Channel
from assay.process.interrupts import Cancelled, Interrupts
from assay.process.supervisor import Supervisor

if TYPE_CHECKING:
    import pluggy

_ALIVE_EVERY_S = 1.0

# Cases that share a batch are expected to be short. Past this, the rest go back for other workers.
_BATCH_LIMIT_S = 0.3


def serve(channel: Channel, plugins: pluggy.PluginManager) -> None:
    _Worker(channel).serve(plugins)


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._interrupts = Interrupts()
        self._supervisor = Supervisor(self._interrupts, self._on_tick)
        self._inbox: deque[Any] = deque()
        self._queue: deque[TestSpec] = deque()
        self._digests: dict[str, str] = {}
        self._busy = self._awaits_rest = False
        self._returnable_at = math.inf
        self._hosted: LiveFixture | None = None

    def serve(self, plugins: pluggy.PluginManager) -> None:
        configuration = self._receive()
        if not isinstance(configuration, Configure):
            return
        self._environment = Environment(configuration, plugins, self._supervisor, self._send)
        self._fixtures = FixtureStore(self._environment)
        try:
            while not isinstance(task := self._receive(), Stop):
                self._send(self._perform(task))
        finally:
            self._fixtures.close()
        self._send(Stop())

    def _receive(self) -> Any:
        self._busy = False
        while not self._inbox:
            # Fixtures go on printing while we are idle.
            asked_at = self._hosted.descriptors if self._hosted else ()
            self._supervisor.wait_for(self._channel.fileno(), select.POLLIN, math.inf, cancellable=False, also=asked_at)
            if self._hosted:
                self._hosted.answer_a_case()
            messages = self._channel.receive()
            self._inbox += [Stop()] if messages is None else messages
        self._busy = True
        self._interrupts.last_sign_of_life = time.monotonic()
        return self._inbox.popleft()

    def _send(self, message: object, *, urgent: bool = True) -> None:
        if isinstance(message, Result):
            message = self._environment.request.secrets.hide_in_result(message)
        elif isinstance(message, Problem):
            message = self._environment.request.secrets.hide_in_problem(message)
        # An exception in the middle of a message would garble the channel.
        self._interrupts.shielded += 1
        try:
            self._channel.send(message, ring=urgent)
        finally:
            self._interrupts.shielded -= 1
        self._interrupts.last_sign_of_life = time.monotonic()

    def _on_tick(self) -> None:
        if self._awaits_rest and not self._inbox:
            self._inbox += self._channel.receive() or ()
        if time.monotonic() >= self._returnable_at:
            self._give_back()
        if self._busy and time.monotonic() - self._interrupts.last_sign_of_life > _ALIVE_EVERY_S:
            self._send(Alive())

    def _give_back(self) -> None:
        if self._queue:
            self._send(Returned(len(self._queue)))
            self._queue.clear()

    def _perform(self, task: Batch | Host | TearDown) -> Done:
        if isinstance(task, Batch):
            self._run_batch(task)
            return Done(spent=self._interrupts.cancelled or self._interrupts.overran)
        earlier = {fixture.kind: value for fixture, value in task.shared.items()}
        if isinstance(task, Host):
            try:
                live = self._fixtures.get(task.fixture, task.spec, task.target, earlier)
            except Cancelled:
                return Done(failure="the run was stopped")
            self._hosted = live
            return Done(live.value, live.failure)
        for fixture in reversed(task.spec.fixtures):
            if fixture.scope is Scope.GROUP:
                live = LiveFixture(self._environment, fixture, task.spec, task.target, earlier)
                live.create()
                live.tear_down()
        return Done()

    def _run_batch(self, batch: Batch) -> None:
        if batch.attempt > 1 or batch.again:
            # All before the first case, since the cases of a group may share a directory.
            for directory in filter(None, (self._environment.directory(spec, batch.target) for spec in batch.specs)):
                remove_tree(directory)
        self._enqueue(batch.specs, batch)
        self._awaits_rest = batch.has_rest
        service = self._service_health(batch)
        grouped = batch.specs[0].group is not None
        self._returnable_at = math.inf if grouped or batch.in_step else time.monotonic() + batch.hold_s
        give_back_at = self._returnable_at + _BATCH_LIMIT_S
        while self._queue and not self._interrupts.cancelled:
            spec = self._queue.popleft()
            result = self._run_case(spec, batch, self._digests.pop(spec.id), service)
            self._send(result, urgent=batch.in_step or not result.good)
            self._take_rest(batch)
            if batch.in_step and isinstance(answer := self._receive(), Stop):
                self._inbox.appendleft(answer)
                break
            if not grouped:
                self._fixtures.end_group()
            if (batch.stop_when_bad and result.bad) or time.monotonic() > give_back_at:
                break
        self._take_rest(batch)
        self._give_back()
        self._fixtures.end_group()

    def _service_health(self, batch: Batch) -> ServiceHealth | None:
        if contact := batch.shared.get(TARGET_SERVICE):
            return ServiceHealth(contact, self._supervisor, alone=batch.alone)
        return None

    def _enqueue(self, specs: Sequence[TestSpec], batch: Batch) -> None:
        # All at once: between two processes the processor's caches are cold, and the same work takes thrice as long.
        for spec in specs:
            upstream = [batch.upstream[link.id].result.digest for link in spec.dependencies if link.link.is_needed]
            self._digests[spec.id] = self._environment.fingerprints.of(spec, batch.target, upstream)
        self._queue = deque(specs)

    def _take_rest(self, batch: Batch) -> None:
        if self._awaits_rest:
            self._awaits_rest = False
            if isinstance(rest := self._receive(), Rest):
                self._enqueue(rest.specs, batch)
            else:
                self._inbox.appendleft(rest)

    def _run_case(self, spec: TestSpec, batch: Batch, digest: str, service: ServiceHealth | None) -> Result:
        def without_running(status: Status, reason: str) -> Result:
            return Result.of(
                spec, batch.target, status, reason, attempt=batch.attempt, started=time.time(), digest=digest
            )

        target = self._environment.request.target(batch.target)
        known = target.known_failures if target else None
        entry = known.entry_for(spec.name) if known else None
        if known and entry and "skip" in entry.marks:
            return without_running(Status.SKIP, f"skipped on this target ({describe(entry, known.path)})")
        try:
            if service and not service.begin(spec):
                return without_running(Status.BLOCKED, f"not run: {TARGET_SERVICE.name} failed")
            fixtures, failure = self._fixtures.values(spec, batch.target, batch.shared)
        except Cancelled:
            return without_running(Status.CANCELLED, "stopped before it started")
        if failure:
            return without_running(Status.BLOCKED, f"not run: {failure}")
        # An answer that is known to be wrong must not become the expected one.
        may_update = entry is None and spec.id not in batch.judge_only
        case = TestCase(spec, batch, fixtures, digest, self._environment, may_update=may_update)
        if service and case.request.update:
            case.before_judging = service.require_service
        case.setup()
        case.run()
        case.teardown()
        try:
            result = case.result()
        except TypeError as error:
            return without_running(Status.ERROR, f"its result cannot be recorded: {error}")
        if service:
            result = service.judge(spec, result)
        return apply_known_failure(result, entry, known.path) if known and entry else result
