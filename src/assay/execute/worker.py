"""A worker process: runs one case at a time, and tears everything down however it is told to stop."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import select
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pluggy

from assay.execute.case import TestCase
from assay.execute.fixtures import Fixture, FixtureContext, FixtureStore, LiveFixture, fixture_failure
from assay.execute.known_failures import apply_known_failure, describe
from assay.execute.messages import (
    Alive,
    Batch,
    Configure,
    Done,
    FromWorker,
    RecordingEnded,
    Returned,
    Served,
    Stop,
    Task,
    TearDownGroup,
    ToWorker,
    plain_value,
)
from assay.execute.tracing import Tracing
from assay.execute.worker_context import WorkerContext
from assay.files.writing import remove_tree
from assay.model.problems import AssayError, Problem
from assay.model.results import Result, fixture_id
from assay.model.specs import TARGET_SERVICE, FixtureOf, FixtureSpec, TestSpec
from assay.model.status import Status
from assay.process.channel import Channel
from assay.process.interrupts import Cancelled, Interrupts
from assay.process.prints import hiding_in_prints
from assay.process.supervisor import Child, Supervisor

if TYPE_CHECKING:
    from assay.execute.services import ServiceHealth, TargetService
    from assay.observe.worker_side import Observed

_ALIVE_EVERY_S = 1.0

# Cases that share a batch are expected to be short. Past this, the rest go back for other workers.
_BATCH_LIMIT_S = 0.3


def serve(channel: Channel, plugins: pluggy.PluginManager) -> None:
    Worker(channel, None).serve(plugins)


def serve_observed(channel: Channel, plugins: pluggy.PluginManager) -> None:
    from assay.observe.worker_side import fork_observer

    Worker(channel, fork_observer()).serve(plugins)


class Worker:
    """The main loop of a worker process."""

    def __init__(self, channel: Channel, observed: Observed | None) -> None:
        self._observed = observed
        self._channel = channel
        self._interrupts = Interrupts()
        self._supervisor = Supervisor(self._interrupts, self._on_tick)
        self._inbox: deque[ToWorker] = deque()
        self._queue: deque[tuple[TestSpec, str]] = deque()
        """The cases of the batch that have yet to start, each with its fingerprint."""
        self._busy = False
        self._returnable_at = math.inf
        self._service: TargetService | None = None
        self._hosted: LiveFixture | None = None
        self._findings_sent: set[tuple[str, str | None]] = set()

    def serve(self, plugins: pluggy.PluginManager) -> None:
        configuration = self._receive()
        if not isinstance(configuration, Configure):
            return
        self._context = WorkerContext(configuration, plugins, self._supervisor, self._send, self._observed)
        if self._observed:
            quietly = functools.partial(self._send, urgent=False)
            self._observed.set_up(
                configuration.request,
                configuration.run_directory,
                self._supervisor,
                quietly,
                began=configuration.began,
                has_shared_data=bool(configuration.shared),
            )
        self._fixtures = FixtureStore(self._context, self._create_fixture)
        with hiding_in_prints(configuration.request.secrets), contextlib.closing(self._fixtures):
            while True:
                task = self._receive()
                if isinstance(task, Stop):
                    break
                assert isinstance(task, Task)
                self._send(self._perform(task))
        self._send(Stop())

    def _create_fixture(self, spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
        if spec == TARGET_SERVICE:
            from assay.execute.services import TargetService

            self._service = TargetService(context)
            return self._service
        fixture: Fixture | None = self._context.plugins.hook.assay_fixture(spec=spec, context=context)
        return fixture

    def _create_keeper(self, context: FixtureContext, name: str, start: Callable[[], Child]) -> Fixture:
        from assay.execute.services import FixtureServer

        self._service = FixtureServer(context, name, start)
        return self._service

    def _receive(self) -> ToWorker:
        self._busy = False
        while not self._inbox:
            self._wait_for_coordinator()
            messages = self._channel.receive()
            if messages is None:
                messages = [Stop()]
            self._inbox += messages
        self._busy = True
        self._interrupts.last_sign_of_life = time.monotonic()
        return self._inbox.popleft()

    def _wait_for_coordinator(self) -> None:
        """Meanwhile fixtures go on printing, and cases ask after a service that is hosted here."""
        channel = self._channel.fileno()
        service = self._service
        if not (
            service and self._hosted and service in (self._hosted.instance, self._hosted.server) and service.listener
        ):
            self._supervisor.wait_for(channel, select.POLLIN, math.inf, cancellable=False)
            return
        self._supervisor.wait_for(channel, select.POLLIN, math.inf, cancellable=False, also=[service.listener.fileno()])
        service.listener.answer_one(functools.partial(self._answer, service))

    def _answer(self, service: TargetService, **question: Any) -> Any:
        assert self._hosted
        started = time.time()
        try:
            return service.answer(**question)
        except AssayError as error:
            self._hosted.fail(self._hosted.name, str(error), started)
            return None

    def _send(self, message: FromWorker, *, urgent: bool = True) -> None:
        if isinstance(message, Result):
            message = self._context.request.secrets.hide_in_result(message)
        elif isinstance(message, Problem):
            message = self._context.request.secrets.hide_in_problem(message)
        elif isinstance(message, RecordingEnded) and message.failure:
            message = message._replace(failure=self._context.request.secrets.hide(message.failure))
        # An exception in the middle of a message would garble the channel.
        with self._interrupts.shield:
            self._channel.send(message, ring=urgent)
        self._interrupts.last_sign_of_life = time.monotonic()

    def _on_tick(self) -> None:
        if time.monotonic() >= self._returnable_at:
            self._give_back()
        if self._busy and time.monotonic() - self._interrupts.last_sign_of_life > _ALIVE_EVERY_S:
            self._send(Alive())

    def _give_back(self) -> None:
        if self._queue:
            self._send(Returned(len(self._queue)))
            self._queue.clear()

    def _perform(self, task: Task) -> Done:
        if isinstance(task, Batch):
            self._run_batch(task)
            return Done(spent=self._interrupts.cancelled or self._interrupts.overran)
        earlier = {fixture.kind: plain_value(value) for fixture, value in task.shared.items()}
        if isinstance(task, TearDownGroup):
            self._fixtures.tear_down_lost_group(task.spec, task.target, earlier)
            return Done()
        try:
            self._hosted = self._fixtures.get(task.fixture, task.spec, task.target, earlier)
            contact = self._hosted.start_server(self._create_keeper)
        except Cancelled:
            return Done(failure="the run was stopped")
        value = self._hosted.value
        return Done(Served(value, contact) if contact else value, self._hosted.failure)

    def _run_batch(self, batch: Batch) -> None:
        if batch.attempt > 1 or batch.again:
            self._remove_directories(batch)
        if self._observed:
            self._observed.is_aside = batch.unobserved
        if batch.unobserved:
            # Their processes have the filter for good.
            self._fixtures.close()
        # All at once: between two processes the processor's caches are cold, and the same work takes thrice as long.
        self._queue = deque((spec, self._fingerprint(spec, batch)) for spec in batch.specs)
        service = self._service_health(batch)
        grouped = batch.specs[0].group is not None
        if grouped or batch.in_step:
            self._returnable_at = math.inf
        else:
            self._returnable_at = time.monotonic() + batch.hold_s
        give_back_at = self._returnable_at + _BATCH_LIMIT_S
        # Cases that share their state are reused together or not at all.
        group = batch.specs[0].group
        of_group = Tracing(self._observed, batch.specs[0], batch.target) if group and group.stateful else None
        while self._queue and not self._interrupts.cancelled:
            spec, digest = self._queue.popleft()
            tracing = of_group or Tracing(self._observed, spec, batch.target)
            tracing.add_case(spec)
            result = self._run_case(spec, batch, digest, service, tracing)
            if not of_group:
                tracing.finish()
            self._send(result, urgent=batch.in_step or not result.good)
            if batch.in_step and not self._may_continue():
                break
            if not grouped:
                self._fixtures.end_group()
            if (batch.stop_when_bad and result.bad) or time.monotonic() > give_back_at:
                break
        self._give_back()
        if of_group:
            of_group.finish()
        self._fixtures.end_group()

    def _remove_directories(self, batch: Batch) -> None:
        """Remove what an earlier attempt left. All go at once, since the cases of a group may share a directory."""
        for spec in batch.specs:
            if directory := self._context.directory(spec, batch.target):
                remove_tree(directory)

    def _fingerprint(self, spec: TestSpec, batch: Batch) -> str:
        upstream = [batch.upstream[link.id].result.digest for link in spec.dependencies if link.link.is_needed]
        return self._context.fingerprints.of(spec, batch.target, upstream)

    def _may_continue(self) -> bool:
        answer = self._receive()
        if isinstance(answer, Stop):
            self._inbox.appendleft(answer)
            return False
        return True

    def _service_health(self, batch: Batch) -> ServiceHealth | None:
        for fixture, value in batch.shared.items():
            if fixture == TARGET_SERVICE:
                target = self._context.request.target(batch.target)
                contact, is_ours = value, bool(target and target.service and target.service.command)
            elif isinstance(value, Served) and not isinstance(fixture, FixtureOf):
                contact, is_ours = value.contact, True
            else:
                continue
            from assay.execute.services import ServiceHealth

            return ServiceHealth(contact, self._supervisor, fixture.name, alone=batch.alone, is_ours=is_ours)
        return None

    def _run_case(
        self, spec: TestSpec, batch: Batch, digest: str, service: ServiceHealth | None, tracing: Tracing
    ) -> Result:
        def without_running(status: Status, reason: str) -> Result:
            return Result.of(
                spec, batch.target, status, reason, attempt=batch.attempt, started=time.time(), digest=digest
            )

        target = self._context.request.target(batch.target)
        known = target.known_failures if target else None
        entry = known.entry_for(spec.name) if known else None
        if known and entry and "skip" in entry.marks:
            return without_running(Status.SKIP, f"skipped on this target ({describe(entry, known.path)})")
        try:
            if service and not service.begin(spec):
                return without_running(Status.BLOCKED, f"not run: {fixture_failure(service.name)}")
            fixtures, failure = self._fixtures.values(spec, batch.target, batch.shared)
            other = None
            if self._context.request.against and not failure:
                other, failure = self._other_case(spec, batch, digest)
        except Cancelled:
            return without_running(Status.CANCELLED, "stopped before it started")
        if failure:
            return without_running(Status.BLOCKED, f"not run: {failure}")
        # An answer that is known to be wrong must not become the expected one.
        may_update = entry is None and spec.id not in batch.judge_only
        case = TestCase(spec, batch, fixtures, digest, self._context, may_update=may_update, starter=tracing.starter)
        case.service = service
        case.other = other
        if service and case.request.update:
            case.before_judging = service.require_service
        with tracing.active():
            case.setup()
            case.run()
            case.teardown()
        try:
            result = case.result()
        except TypeError as error:
            return without_running(Status.ERROR, f"its result cannot be recorded: {error}")
        if self._observed:
            ids = dict.fromkeys((*tracing.ids, *self._fixtures.observation_ids(spec, batch.target, batch.shared)))
            complaint = "" if result.good else f"{result.reason}\n{result.stdout}\n{result.stderr}"
            disturbed = tracing.was_disturbed(complaint) and result.status is not Status.CANCELLED
            result = dataclasses.replace(result, observed_in=tuple(ids), disturbed=disturbed)
        if service:
            result = service.judge(spec, result)
        if not result.service_lost:
            self._send_findings(case, batch.target)
        if known and entry:
            result = apply_known_failure(result, entry, known.path)
        return result

    def _other_case(self, spec: TestSpec, batch: Batch, digest: str) -> tuple[TestCase | None, str | None]:
        """The case on the second target of a search, or why that cannot be had."""
        shared = {key.fixture: value for key, value in batch.shared.items() if isinstance(key, FixtureOf)}
        batch = batch._replace(target=self._context.request.against, shared=shared)
        service = self._service_health(batch)
        if service and not service.begin(spec):
            return None, fixture_failure(service.name)
        fixtures, failure = self._fixtures.values(spec, batch.target, shared)
        if failure:
            return None, failure
        case = TestCase(spec, batch, fixtures, digest, self._context, may_update=False, starter=None)
        case.service = service
        return case, None

    def _send_findings(self, case: TestCase, target: str | None) -> None:
        """Before the case's own result, which may be blocked by one."""
        spec = case.spec
        known = case.target.known_failures if case.target else None
        for name, reason in case.findings.items():
            if (name, target) in self._findings_sent:
                continue
            self._findings_sent.add((name, target))
            status = Status.FAIL if reason else Status.PASS
            result = Result(fixture_id(name), name, spec.format, spec.suite, target, status, reason, is_fixture=True)
            result = dataclasses.replace(result, started=time.time())
            if known and (entry := known.entry_for(name)):
                result = apply_known_failure(result, entry, known.path)
            if result.status is not Status.PASS:
                self._send(result)
