"""A target's own service: started for the run, asked after by each case, started again if it crashes, and stopped.

A case's worker asks the worker that hosts the service over loopback, not through the coordinator. That serves a
cluster too, where a case runs on the machine of its shared fixtures or has tunnels to it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hmac
import json
import math
import os
import select
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.execute.fixtures import Fixture, FixtureContext
from assay.model.problems import AssayError
from assay.model.request import Service
from assay.model.results import Result
from assay.model.specs import TestSpec
from assay.model.status import Status
from assay.process import servers
from assay.process.capture import shorten
from assay.process.launch import describe_exit, last_line
from assay.process.servers import NotReady, PortTaken, poll, start_server
from assay.process.supervisor import Child, Supervisor

MAX_LOSSES_IN_A_ROW = 20
_PROBE_S = 2.0
_STDERR_CHARACTERS = 4096
# A service may answer and die a moment later. Around a case that runs alone, it has this long to do so.
_SETTLE_S = 0.25
_PROBED_SETTLE_S = 0.01

_TALK_S = 5.0
_LONGEST_QUESTION = 1 << 16
# A port, and a word that keeps other programs on this machine from asking.
Contact = tuple[int, str]


@dataclass
class _Loss:
    """One time that the service went down."""

    what: str
    after_case: str | None
    output: tuple[str, str]
    witnesses: set[str] = field(default_factory=set)
    """The cases that were running."""


class TargetService(Fixture):
    """The fixture that holds the service. Cases ask after it before and after they run, by `ServiceHealth`."""

    def __init__(self, context: FixtureContext) -> None:
        self.listener: HealthListener | None = None
        self._context = context
        self._name = "the service"
        self._problem = context.target.problem if context.target else None
        self._service = (context.target and context.target.service) or Service()
        self._address = servers.address_of(self._service.ready_url)
        self._child: Child | None = None
        self._is_up = False
        self._has_given_up = False
        self._obstacle: str | None = None
        self._losses: list[_Loss] = []
        self._losses_in_a_row = 0
        self._culprits: set[str] = set()
        self._last_case: str | None = None
        self._earlier_stderr = ""

    def setup(self) -> Contact:
        if self._problem:
            raise AssayError(self._problem.message, self._problem.path, self._problem.line, help=self._problem.help)
        self._start()
        self.listener = HealthListener()
        return self.listener.contact

    # Starting

    def _start(self) -> None:
        service, processes = self._service, self._context.processes
        if service.command:
            self._start_command()
        elif not poll(processes, self._is_ready, service.timeout_s, longest_pause_s=0.25):
            raise self._not_ready_error()
        self._is_up = True

    def _start_command(self) -> None:
        context, service = self._context, self._service
        # Elsewhere the port may be a proxy's, which is always open.
        is_local = self._address and servers.is_this_machine(self._address[0])
        if not is_local and (service.ready_url or service.ready_command):
            self._refuse_another_server()

        def launch() -> Child:
            self._child = context.processes.start(service.command, env=context.env, cwd=context.request.root)
            return self._child

        try:
            start_server(
                context.processes,
                launch,
                name="the service",
                address=self._address if is_local else None,
                timeout_s=service.timeout_s,
                is_ready=lambda _: self._is_ready(),
                has_died=self._has_died,
            )
        except NotReady as error:
            self._keep_output()
            if self._has_died(error.child):
                raise
            raise self._not_ready_error() from None

    def _refuse_another_server(self) -> None:
        if self._why_not_ready(_PROBE_S) is None:
            check = "ready_url" if self._service.ready_url else "ready_command"
            raise PortTaken(
                f"{check} holds before the service has been started, so another server would be tested",
                help="stop that server, or leave out `command` to test it",
            )

    def _is_ready(self) -> bool:
        wanted = self._service.ready_output
        if wanted and wanted not in "".join(self._output()):
            self._obstacle = f"it has not printed {wanted!r}"
        else:
            self._obstacle = self._why_not_ready(min(self._service.timeout_s, _PROBE_S))
        return self._obstacle is None

    def _not_ready_error(self) -> AssayError:
        message = f"the service was not ready after {self._service.timeout_s:g} s: {self._obstacle}"
        return AssayError(message, help="`timeout` in the target's service table allows it longer")

    # Answering cases

    def answer(
        self, settle_s: float, after: dict[str, Any] | None = None, alone: bool = False
    ) -> int | list[str] | None:
        """Before a case, the generation; None if the service is down for good, and AssayError the first time.

        After one, how the service was lost and its stderr; None if it was not.
        """
        if settle_s:
            self._context.processes.wait(lambda: False, settle_s)
        if after:
            return self._after_case(**after)
        generation = self._before_case()
        # What it said of earlier cases is no clue to what this one does to it.
        self._earlier_stderr = self._output()[1] if alone else ""
        return generation

    def _before_case(self) -> int | None:
        if self._has_given_up:
            return None
        self._check_health(thorough=False)
        if not self._is_up:
            self._has_given_up = True
            self._restart()
            self._has_given_up = False
        return len(self._losses)

    def _restart(self) -> None:
        what = self._losses[-1].what
        if self._losses_in_a_row >= MAX_LOSSES_IN_A_ROW:
            self._keep_output()
            raise AssayError(f"{what}, and is not started again: no case has ended in {MAX_LOSSES_IN_A_ROW} starts")
        # There may be nothing left to stop, so a failure of `stop` is no news.
        self._stop()
        try:
            self._start()
        except AssayError as error:
            raise AssayError(f"{what}, and did not come back: {error.problem.headline}") from None

    def _after_case(
        self, name: str, generation: int, alone: bool, thorough: bool, worked: bool, silence: str | None
    ) -> list[str] | None:
        if worked and alone:
            self._losses_in_a_row = 0
        self._check_health(thorough=thorough or alone)
        if silence and generation == len(self._losses):
            self._lose(self._how_it_ended(silence))
            # Other cases then need not wait out their limits.
            self._stop()
        if generation == len(self._losses):
            self._losses_in_a_row = 0
            self._last_case = name
            return None
        for loss in self._losses[generation:]:
            loss.witnesses.add(name)
        if alone:
            self._culprits.add(name)
        loss = self._losses[generation]
        return [loss.what, shorten(loss.output[1].removeprefix(self._earlier_stderr), _STDERR_CHARACTERS)]

    def _check_health(self, *, thorough: bool) -> None:
        if not self._is_up:
            return
        what = self._why_exited() or self._why_silent(thorough=thorough)
        if what:
            self._lose(what)

    def _lose(self, what: str) -> None:
        self._is_up = False
        self._losses_in_a_row += 1
        self._losses.append(_Loss(what, self._last_case, self._output()))

    # Signs of life

    def _has_died(self, child: Child) -> bool:
        if child.exit_code != 0:
            return child.exit_code is not None
        # A command may put its server in the background, or hand it to something else that `stop` talks to.
        return not (self._service.stop or self._context.processes.has_survivors(child))

    def _why_exited(self) -> str | None:
        self._context.processes.refresh()
        if self._child and self._has_died(self._child):
            return f"{self._name} {describe_exit(self._child.exit_code or 0)}"
        return None

    def _why_silent(self, *, thorough: bool) -> str | None:
        """Only a refusal counts, since a busy server may be slow. What takes long is asked only if `thorough`."""
        service = self._service
        if self._address and (service.command or thorough):
            if thorough:
                servers.await_hang_up(self._address)
            obstacle = "its port is closed" if servers.refuses(self._address) else None
        elif service.ready_command and thorough:
            obstacle = self._lasting_obstacle()
        else:
            return None
        return None if obstacle is None else self._how_it_ended(obstacle)

    def _how_it_ended(self, obstacle: str) -> str:
        # A dying process closes its port first, and its exit status says more.
        if child := self._child:
            self._context.processes.wait(lambda: child.exit_code is not None, _SETTLE_S)
        return self._why_exited() or f"{self._name} stopped answering ({obstacle})"

    def _lasting_obstacle(self) -> str | None:
        for pause_s in (0, 0.2, 0.5):
            self._context.processes.wait(lambda: False, pause_s)
            obstacle = self._why_not_ready(_PROBE_S)
            if obstacle is None:
                break
        return obstacle

    def _why_not_ready(self, seconds: float) -> str | None:
        service = self._service
        if service.ready_url:
            obstacle = servers.why_not_ready(service.ready_url, seconds)
            if obstacle:
                return f"{service.ready_url}: {obstacle}"
        if service.ready_command:
            obstacle = self._run(service.ready_command)
            if obstacle:
                return f"its ready_command {obstacle}"
        return None

    def _run(self, command: Sequence[str]) -> str | None:
        context, limit_s = self._context, self._service.timeout_s
        child = context.processes.run(
            command, env=context.env, cwd=context.request.root, merge_stderr=True, timeout_s=limit_s
        )
        if not (child.timed_out or child.exit_code):
            return None
        said = last_line(child.stdout.text())
        how = describe_exit(child.exit_code or 0)
        if child.timed_out:
            how = f"was still running after {limit_s:g} s"
        return f"{how}: {said}" if said else how

    def _output(self) -> tuple[str, str]:
        return (self._child.stdout.text(), self._child.stderr.text()) if self._child else ("", "")

    def _keep_output(self) -> None:
        self._context.stdout, self._context.stderr = self._output()

    # Stopping

    def teardown(self) -> None:
        if self.listener:
            self.listener.close()
        try:
            if not self._has_given_up:
                self._account_for_losses()
        finally:
            failure = self._stop()
        if failure:
            raise AssayError(f"the service's stop command {failure}")

    def _account_for_losses(self) -> None:
        """A loss that no case was made to answer for still spoils the run."""
        self._check_health(thorough=False)
        for loss in self._losses:
            if loss.witnesses.isdisjoint(self._culprits):
                self._context.stdout, self._context.stderr = loss.output
                when = f", after {loss.after_case} had ended" if loss.after_case else ""
                raise AssayError(f"{loss.what} during the run{when}; no case brought that about when run alone")
        if not self._is_up:
            return
        if obstacle := self._lasting_obstacle():
            self._keep_output()
            raise AssayError(f"the service no longer answered at the end of the run: {obstacle}")

    def _stop(self) -> str | None:
        """Gives how the `stop` command failed, if it did."""
        child, self._child = self._child, None
        if child is None:
            return None
        try:
            return self._run(self._service.stop) if self._service.stop else None
        finally:
            self._context.processes.end(child)


class FixtureServer(TargetService):
    """A server that a format's fixture starts, looked after as a target's service is."""

    def __init__(self, context: FixtureContext, name: str, start: Callable[[], Child]) -> None:
        super().__init__(context)
        self._name = name
        self._launch = start
        self._problem = None
        self._service = Service()
        self._address = None

    def _start(self) -> None:
        self._child = self._launch()
        self._is_up = True

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            self._context.processes.end(child, grace_s=0)


class HealthListener:
    """The host's end. Each connection brings one line of JSON, and gets one back."""

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self._socket.setblocking(False)
        self.contact: Contact = self._socket.getsockname()[1], os.urandom(16).hex()
        self.fileno = self._socket.fileno
        self.close = self._socket.close

    def answer_one(self, answer: Callable[..., Any]) -> None:
        try:
            connection, _ = self._socket.accept()
        except OSError:
            return
        with connection:
            question = self._read(connection)
            if question is not None:
                reply = json.dumps(answer(**question))
                # The case may have been cancelled meanwhile.
                with contextlib.suppress(OSError):
                    connection.sendall(reply.encode())

    def _read(self, connection: socket.socket) -> Any:
        connection.settimeout(_TALK_S)
        try:
            with connection.makefile("rb") as stream:
                word, _, question = stream.readline(_LONGEST_QUESTION).partition(b" ")
        except OSError:
            return None
        _, password = self.contact
        if hmac.compare_digest(word, password.encode()) and question.endswith(b"\n"):
            return json.loads(question)
        return None


class ServiceHealth:
    """The case's end, for one batch. A service's generation is the number of times that it has been lost."""

    def __init__(self, contact: Contact, supervisor: Supervisor, name: str, *, alone: bool, is_ours: bool) -> None:
        self.name = name
        self.is_ours = is_ours
        """assay started it, and can start it again."""
        self.generation = 0
        """When the case began."""
        self.alone = alone
        self._contact = contact
        self._supervisor = supervisor
        self._generation: int | None = None
        self._loss: list[str] | None = None
        self._silence: str | None = None
        self._has_worked = False
        self._was_probed = False

    @property
    def is_in_doubt(self) -> bool:
        """It was lost since the case's group began, so the case is to run again whatever it finds."""
        return self.generation != self._generation

    def report_working(self, *, probed: bool = False) -> None:
        """It has served this case. `probed`: and still did afterwards, so there is no need to wait for it to die."""
        self._has_worked = True
        self._was_probed = probed

    def report_silent(self, obstacle: str) -> None:
        """It no longer answers, though its process may live and its port be open. It is started again."""
        self._silence = obstacle

    def begin(self, spec: TestSpec) -> bool:
        """Have the service started again if it is down. False if that failed. Raises Cancelled."""
        self._loss = self._silence = None
        self._has_worked = self._was_probed = False
        is_first_alone = self.alone and self._generation is None
        with self._supervisor.interrupts(cancellable=True):
            generation = self._ask({"settle_s": _SETTLE_S if is_first_alone else 0, "alone": self.alone})
        if generation is None:
            return False
        self.generation = generation
        # What a group's set-up and earlier cases did to the service went with it, so the rest is in doubt too.
        if self._generation is None or self.alone or spec.group is None:
            self._generation = generation
        return True

    def recover(self, spec: TestSpec, *, thorough: bool) -> list[str] | None:
        """For a search, which answers for a loss itself: how it was lost and its stderr, once it is up again."""
        case = {"name": spec.name, "generation": self._generation, "thorough": thorough, "worked": True}
        question = {"after": {**case, "alone": False, "silence": self._silence}, "settle_s": 0}
        loss: list[str] | None = self._ask(question, unanswered=["the service's worker process died", ""])
        self._silence = None
        if loss is None:
            return None
        self._ask({"after": {**case, "alone": True, "silence": None}, "settle_s": 0})
        self._generation = self._ask({"settle_s": 0})
        if self._generation is None:
            raise AssayError(f"{loss[0]}, and did not come back")
        self.generation = self._generation
        return loss

    def require_service(self, spec: TestSpec) -> None:
        """Before an answer is recorded as the expected one."""
        if self._loss_during(spec, thorough=True):
            raise AssayError("not recorded, since the service was lost")

    def judge(self, spec: TestSpec, result: Result) -> Result:
        """Whatever a case found, it says nothing of the target if the service was lost while it ran."""
        if result.status is Status.CANCELLED:
            return result
        loss = self._loss_during(spec, thorough=result.status is not Status.PASS)
        if loss is None:
            return result
        what, service_stderr = loss
        reason = f"{what} while this case ran"
        if self.alone:
            reason += " alone"
        stderr = result.stderr
        if service_stderr:
            stderr = f"{stderr}\nthe service's stderr:\n{service_stderr}".lstrip()
        return dataclasses.replace(
            result,
            status=Status.ERROR,
            reason=reason,
            stderr=stderr,
            inexcusable=True,
            service_lost=not self.alone,
        )

    def _loss_during(self, spec: TestSpec, *, thorough: bool) -> list[str] | None:
        if self._loss is None:
            case = {"name": spec.name, "generation": self._generation, "alone": self.alone, "thorough": thorough}
            case |= {"worked": self._has_worked, "silence": self._silence}
            settle_s = _PROBED_SETTLE_S if self._was_probed else _SETTLE_S
            question = {"after": case, "settle_s": settle_s if self.alone else 0}
            self._loss = self._ask(question, unanswered=["the service's worker process died", ""])
        return self._loss

    def _ask(self, question: dict[str, Any], unanswered: Any = None) -> Any:
        port, word = self._contact
        try:
            with socket.create_connection(("127.0.0.1", port), _TALK_S) as connection:
                connection.sendall(f"{word} {json.dumps(question)}\n".encode())
                # A restart has the service's own time limit.
                self._supervisor.wait_for(connection.fileno(), select.POLLIN, math.inf)
                with connection.makefile("rb") as stream:
                    return json.load(stream)
        except (OSError, ValueError):
            return unanswered
