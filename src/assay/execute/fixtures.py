"""Live state that outlasts a case, and the processes that it owns."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import time
from collections.abc import Callable, Mapping
from typing import Any

from assay.execute.messages import FixtureDone, FixtureStarted, plain_value
from assay.execute.scheduler import SHARED_SCOPES
from assay.execute.tracing import Tracing, shared_fixture_id
from assay.execute.worker_context import WorkerContext
from assay.files.exceptions import as_error
from assay.model.problems import AssayError, Problem
from assay.model.records import freeze
from assay.model.results import Result, fixture_id
from assay.model.specs import TARGET_SERVICE, FixtureSpec, Scope, TestSpec
from assay.model.status import Status
from assay.process.interrupts import Cancelled, Overrun
from assay.process.processes import Processes, Starter
from assay.process.supervisor import Child

# Beyond this many, the worker-scoped fixture that has gone unused the longest is torn down.
MAX_WORKER_FIXTURES = 16


class Fixture:
    """State that is set up before cases and torn down after them. Its scope says for how many."""

    def __init__(self, context: FixtureContext | None = None) -> None:
        """What a format gives in `fixtures` is called with the context, so a subclass may take it here."""

    def setup(self) -> Any:
        """Gives what cases find in `case.fixtures[kind]`: plain data, if the scope is run or target.

        If it raises, the fixture has an `error` result and the cases that need it are `blocked`.
        """

    def teardown(self) -> None:
        """Always called: after a failed `setup`, and for a group whose worker died, in a new one without it.

        If it raises, the fixture has an `error` result. The fixture's processes are ended afterwards.
        """


class FixtureContext:
    """What a fixture is given. Set `stdout` and `stderr` to have them shown if it fails."""

    def __init__(
        self,
        worker: WorkerContext,
        fixture: FixtureSpec,
        spec: TestSpec,
        target: str | None,
        earlier: Mapping[str, Any],
        starter: Starter | None,
    ) -> None:
        self.request = worker.request
        self.settings = fixture.settings
        self.target = self.request.target(target)
        self.processes = Processes(worker.supervisor, starter)
        # A fixture that is shared among suites gets no one suite's variables.
        self.env = worker.variables(None if fixture.scope in SHARED_SCOPES else spec, self.target)
        self.fixtures = dict(earlier)
        """The values of the fixtures that the case lists before this one."""
        self.stdout = ""
        self.stderr = ""
        self.details: dict[str, Any] = {}
        self._send = worker.send
        self.start_server: Callable[[], Child] | None = None

    def keep_alive(self, start: Callable[[], Child]) -> None:
        """In a target-scoped `setup`: have a server looked after as a target's service is.

        `start` gives its process once it is ready. It is called after `setup`, and again whenever the server is lost.
        """
        self.start_server = start

    def warn(self, problem: Problem) -> None:
        self._send(problem)


FixtureFactory = Callable[[FixtureSpec, FixtureContext], Fixture | None]


class LiveFixture:
    """One instance of a fixture in a worker. What goes wrong with it is sent as a result of its own."""

    def __init__(
        self,
        worker: WorkerContext,
        fixture: FixtureSpec,
        spec: TestSpec,
        target: str | None,
        earlier: Mapping[str, Any],
        factory: FixtureFactory,
    ) -> None:
        self.instance: Fixture | None = None
        self.value: Any = None
        self.failure: str | None = None
        self.server: Fixture | None = None
        """What looks after the server that it asked to have kept alive."""
        self.name = fixture.name
        self._worker = worker
        self._fixture = fixture
        self._spec = reporting_spec(fixture, spec)
        self._target = target
        self.tracing = Tracing(worker.observed, spec, target, fixture)
        self._context = FixtureContext(worker, fixture, spec, target, earlier, self.tracing.starter)
        self._factory = factory

    def create(self) -> None:
        self._guarded(self.name, self._create, cancellable=False)

    def set_up(self) -> None:
        """Raises Cancelled, after which teardown is still due."""
        self.create()
        if self.failure is None:
            self._guarded(self.name, self._set_up, cancellable=True, again=self._set_up_again)

    def start_server(self, keeper: Callable[[FixtureContext, str, Callable[[], Child]], Fixture]) -> Any:
        """Start the server that it asked to have kept alive, if any. Gives where cases ask after it."""
        start = self._context.start_server
        if self.failure or not start:
            return None
        server = self.server = keeper(self._context, self.name, start)
        contacts = []
        self._guarded(self.name, lambda: contacts.append(server.setup()), cancellable=True)
        return contacts[0] if contacts else None

    def tear_down(self) -> None:
        if self.server:
            self._guarded(f"{self.name} (teardown)", self.server.teardown, cancellable=False)
        if self.instance:
            teardown = self.instance.teardown
            self._guarded(f"{self.name} (teardown)", teardown, cancellable=False, again=teardown)
        self._context.processes.close()
        self.tracing.finish(self.failure or "")

    def _create(self) -> None:
        self.instance = self._factory(self._fixture, self._context)
        if self.instance is None:
            raise AssayError(f"no plugin provides fixtures of the kind {self._fixture.kind!r}")

    def _set_up(self) -> None:
        assert self.instance
        value = self.instance.setup()
        if self._fixture.scope in SHARED_SCOPES:
            try:
                pickle.dumps(value)
            except Exception:
                raise AssayError(f"a {self._fixture.scope} fixture must give plain data, not {value!r}") from None
        self.value = value

    def _set_up_again(self) -> None:
        assert self.instance
        # The set-up that it follows does not count, and so neither does a failure to undo that.
        with contextlib.suppress(Exception):
            self.instance.teardown()
        self._context.processes.close()
        self._create()
        self._set_up()

    def _guarded(
        self, name: str, step: Callable[[], None], *, cancellable: bool, again: Callable[[], None] | None = None
    ) -> None:
        """`again` is what to do, unobserved, if being observed may have changed how the step went."""
        started = time.time()
        reason = self._attempt(name, step, cancellable=cancellable)
        if again and self.tracing.was_disturbed(reason or ""):
            self.tracing.stand_aside()
            reason = self._attempt(name, again, cancellable=cancellable)
        if reason is not None:
            self.fail(name, reason, started)

    def _attempt(self, name: str, step: Callable[[], None], *, cancellable: bool) -> str | None:
        """Gives why it failed, if it did."""
        self._worker.send(FixtureStarted(name, self._spec, self._target))
        try:
            with self.tracing.active(), self._worker.supervisor.interrupts(cancellable=cancellable):
                step()
        except Cancelled:
            raise
        except Overrun:
            return "did not finish in time"
        except BaseException as error:
            return str(as_error(error, "failed"))
        finally:
            os.fchdir(self._worker.home)
            self._worker.learn_secrets(self._context.env)
            self._worker.send(FixtureDone())
        return None

    def fail(self, name: str, reason: str, started: float) -> None:
        self.failure = fixture_failure(name)
        result = fixture_error(name, self._spec, self._target, reason, started)
        context = self._context
        result = dataclasses.replace(
            result, stdout=context.stdout, stderr=context.stderr, details=freeze(context.details)
        )
        self._worker.send(result)


def reporting_spec(fixture: FixtureSpec, spec: TestSpec) -> TestSpec:
    """The case under whose suite a fixture's failure is listed. A target's service belongs to no suite."""
    return dataclasses.replace(spec, suite="") if fixture == TARGET_SERVICE else spec


def fixture_failure(name: str) -> str:
    """Why the cases that need this fixture cannot run."""
    return f"{name} failed"


def fixture_error(name: str, spec: TestSpec, target: str | None, reason: str, started: float) -> Result:
    """The result of a fixture that failed."""
    # A service's id begins with a slash, which sets it apart from that of a suite named `service`.
    id_name = name if spec.suite else f"/{name}"
    return Result(
        id=fixture_id(id_name),
        name=name,
        format=spec.format,
        suite=spec.suite,
        target=target,
        status=Status.ERROR,
        reason=reason,
        started=started,
        duration_ms=round((time.time() - started) * 1000, 3),
        is_fixture=True,
    )


class FixtureStore:
    """The fixtures that are alive in one worker, oldest first."""

    def __init__(self, worker: WorkerContext, factory: FixtureFactory) -> None:
        self._worker = worker
        self._factory = factory
        self._group: dict[tuple[FixtureSpec, str | None], LiveFixture] = {}
        self._lasting: dict[tuple[FixtureSpec, str | None], LiveFixture] = {}

    def values(
        self, spec: TestSpec, target: str | None, shared: Mapping[FixtureSpec, Any]
    ) -> tuple[dict[str, Any], str | None]:
        """The values of a case's fixtures by kind, setting up what is missing; or the first failure."""
        values: dict[str, Any] = {}
        for fixture in spec.fixtures:
            if shared and fixture in shared:
                values[fixture.kind] = plain_value(shared[fixture])
                continue
            live = self.get(fixture, spec, target, values)
            if live.failure:
                return values, live.failure
            values[fixture.kind] = live.value
        return values, None

    def get(self, fixture: FixtureSpec, spec: TestSpec, target: str | None, earlier: Mapping[str, Any]) -> LiveFixture:
        """The fixture's instance, set up now if need be."""
        key = fixture, target
        if fixture.scope is Scope.GROUP:
            alive = self._group
            if live := alive.get(key):
                return live
        else:
            alive = self._lasting
            if live := alive.pop(key, None):
                # Put back last, so that the first is the one longest unused.
                alive[key] = live
                return live
            if len(alive) >= MAX_WORKER_FIXTURES + len(spec.fixtures):
                longest_unused = next(iter(alive))
                alive.pop(longest_unused).tear_down()
        live = LiveFixture(self._worker, fixture, spec, target, earlier, self._factory)
        alive[key] = live
        live.set_up()
        return live

    def observation_ids(self, spec: TestSpec, target: str | None, shared: Mapping[FixtureSpec, Any]) -> list[str]:
        """Those of a case's fixtures, which are all alive."""
        ids = [shared_fixture_id(TARGET_SERVICE, target)] if TARGET_SERVICE in shared else []
        for fixture in spec.fixtures:
            if fixture in shared:
                ids.append(shared_fixture_id(fixture, target))
            else:
                live = self._group.get((fixture, target)) or self._lasting[fixture, target]
                ids += live.tracing.ids
        return ids

    def tear_down_lost_group(self, spec: TestSpec, target: str | None, earlier: Mapping[str, Any]) -> None:
        """Tear down the group fixtures that a worker which has died set up for this case."""
        for fixture in reversed(spec.fixtures):
            if fixture.scope is Scope.GROUP:
                live = LiveFixture(self._worker, fixture, spec, target, earlier, self._factory)
                live.create()
                live.tear_down()

    def end_group(self) -> None:
        while self._group:
            _, newest = self._group.popitem()
            newest.tear_down()

    def close(self) -> None:
        self.end_group()
        while self._lasting:
            _, newest = self._lasting.popitem()
            newest.tear_down()
