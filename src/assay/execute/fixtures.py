"""Live state that outlasts a case, and the processes that it owns."""

from __future__ import annotations

import dataclasses
import os
import pickle
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from assay.execute.environment import Environment
from assay.execute.messages import AtFixture, FixtureDone
from assay.files.exceptions import as_error
from assay.model.problems import AssayError, Problem
from assay.model.records import freeze
from assay.model.results import Result, fixture_id
from assay.model.specs import TARGET_SERVICE, FixtureSpec, Scope, TestSpec
from assay.model.status import Status
from assay.process.interrupts import Cancelled, Overrun
from assay.process.processes import Processes

if TYPE_CHECKING:
    from assay.execute.services import TargetService

# Beyond this many, the worker-scoped fixture that has gone unused the longest is torn down.
MAX_WORKER_FIXTURES = 16


class Fixture:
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
        environment: Environment,
        fixture: FixtureSpec,
        spec: TestSpec,
        target: str | None,
        earlier: Mapping[str, Any],
    ) -> None:
        self.request = environment.request
        self.settings = fixture.settings
        self.target = self.request.target(target)
        self.processes = Processes(environment.supervisor)
        self.env = environment.variables(None if fixture.scope in (Scope.RUN, Scope.TARGET) else spec, self.target)
        self.fixtures = dict(earlier)
        """The values of the fixtures that the case lists before this one."""
        self.stdout = ""
        self.stderr = ""
        self.details: dict[str, Any] = {}
        self._send = environment.send

    def warn(self, problem: Problem) -> None:
        self._send(problem)


class LiveFixture:
    def __init__(
        self,
        environment: Environment,
        fixture: FixtureSpec,
        spec: TestSpec,
        target: str | None,
        earlier: Mapping[str, Any],
    ) -> None:
        self.value: Any = None
        self.failure: str | None = None
        self._environment = environment
        self._fixture = fixture
        self._spec = blamed_spec(fixture, spec)
        self._target = target
        self._context = FixtureContext(environment, fixture, spec, target, earlier)
        self._instance: Fixture | None = None
        self._service: TargetService | None = None

    def create(self) -> None:
        self._guarded(self._fixture.name, self._create, cancellable=False)

    def set_up(self) -> None:
        """Raises Cancelled, after which teardown is still due."""
        self.create()
        if self.failure is None:
            self._guarded(self._fixture.name, self._set_up, cancellable=True)

    def tear_down(self) -> None:
        if self._instance:
            self._guarded(f"{self._fixture.name} (teardown)", self._instance.teardown, cancellable=False)
        self._context.processes.close()

    @property
    def descriptors(self) -> list[int]:
        """Where cases ask after it, if it is a target's service."""
        return [self._service.listener.fileno()] if self._service and self._service.listener else []

    def answer_a_case(self) -> None:
        if self._service and self._service.listener:
            self._service.listener.answer_one(self._answer)

    def _answer(self, **question: Any) -> Any:
        assert self._service
        started = time.time()
        try:
            return self._service.answer(**question)
        except AssayError as error:
            self._fail(self._fixture.name, str(error), started)
            return None

    def _create(self) -> None:
        if self._fixture == TARGET_SERVICE:
            from assay.execute.services import TargetService

            self._instance = self._service = TargetService(self._context)
            return
        self._instance = self._environment.plugins.hook.assay_fixture(spec=self._fixture, context=self._context)
        if self._instance is None:
            raise AssayError(f"no plugin provides fixtures of the kind {self._fixture.kind!r}")

    def _set_up(self) -> None:
        assert self._instance
        value = self._instance.setup()
        if self._fixture.scope in (Scope.RUN, Scope.TARGET):
            try:
                pickle.dumps(value)
            except Exception:
                raise AssayError(f"a {self._fixture.scope} fixture must give plain data, not {value!r}") from None
        self.value = value

    def _guarded(self, name: str, step: Callable[[], None], *, cancellable: bool) -> None:
        started = time.time()
        self._environment.send(AtFixture(name, self._spec, self._target))
        try:
            with self._environment.supervisor.interrupts(cancellable=cancellable):
                step()
            return
        except Cancelled:
            raise
        except Overrun:
            reason = "did not finish in time"
        except BaseException as error:
            reason = str(as_error(error, "failed"))
        finally:
            os.fchdir(self._environment.home)
            self._environment.learn_secrets(self._context.env)
            self._environment.send(FixtureDone())
        self._fail(name, reason, started)

    def _fail(self, name: str, reason: str, started: float) -> None:
        self.failure = f"{name} failed"
        output = {
            "stdout": self._context.stdout,
            "stderr": self._context.stderr,
            "details": freeze(self._context.details),
        }
        self._environment.send(fixture_error(name, self._spec, self._target, reason, started, **output))


def blamed_spec(fixture: FixtureSpec, spec: TestSpec) -> TestSpec:
    """The case under whose suite a fixture's failure is listed. A target's service belongs to no suite."""
    return dataclasses.replace(spec, suite="") if fixture == TARGET_SERVICE else spec


def fixture_error(name: str, spec: TestSpec, target: str | None, reason: str, started: float, **output: Any) -> Result:
    """A service's id begins with a slash, which sets it apart from that of a suite named `service`."""
    return Result(
        fixture_id(name) if spec.suite else fixture_id(f"/{name}"),
        name,
        spec.format,
        spec.suite,
        target,
        Status.ERROR,
        reason,
        started=started,
        duration_ms=round((time.time() - started) * 1000, 3),
        is_fixture=True,
        **output,
    )


class FixtureStore:
    """The fixtures that are alive in one worker, oldest first."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._group: dict[tuple[FixtureSpec, str | None], LiveFixture] = {}
        self._lasting: dict[tuple[FixtureSpec, str | None], LiveFixture] = {}
        self._last_asked: object = None
        self._last_values: dict[str, Any] = {}

    def values(
        self, spec: TestSpec, target: str | None, shared: Mapping[FixtureSpec, Any]
    ) -> tuple[dict[str, Any], str | None]:
        """The values of a case's fixtures by kind, setting up what is missing; or the first failure."""
        if spec.fixtures is self._last_asked:
            return dict(self._last_values), None
        values: dict[str, Any] = {}
        for fixture in spec.fixtures:
            if shared and fixture in shared:
                values[fixture.kind] = shared[fixture]
                continue
            live = self.get(fixture, spec, target, values)
            if live.failure:
                return values, live.failure
            values[fixture.kind] = live.value
        # The cases of one suite in one batch share this very tuple, and no other batch has it.
        self._last_asked, self._last_values = spec.fixtures or None, values
        return dict(values), None

    def get(self, fixture: FixtureSpec, spec: TestSpec, target: str | None, earlier: Mapping[str, Any]) -> LiveFixture:
        self._last_asked = None
        home = self._group if fixture.scope is Scope.GROUP else self._lasting
        key = fixture, target
        if live := home.get(key):
            if home is self._lasting:
                home[key] = home.pop(key)
            return live
        if home is self._lasting and len(home) >= MAX_WORKER_FIXTURES + len(spec.fixtures):
            home.pop(next(iter(home))).tear_down()
        live = home[key] = LiveFixture(self._environment, fixture, spec, target, earlier)
        live.set_up()
        return live

    def end_group(self) -> None:
        while self._group:
            self._last_asked = None
            self._group.popitem()[1].tear_down()

    def close(self) -> None:
        self.end_group()
        while self._lasting:
            self._lasting.popitem()[1].tear_down()
