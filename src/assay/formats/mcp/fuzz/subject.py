"""Making one sequence of calls to a target's server, which is started for it and judged as a test's is."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay import Answer, AssayError, Fault, Secrets, Subject, TestCase
from assay.compare.excerpts import excerpt
from assay.formats.mcp import EXTERNAL_SERVER
from assay.formats.mcp.expectations import Assertions
from assay.formats.mcp.fuzz.faults import fault_of
from assay.formats.mcp.fuzz.references import References
from assay.formats.mcp.instance import ServerInstance
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.snapshots import Snapshots
from assay.formats.mcp.steps import McpStepRunner, title_of
from assay.protocols.mcp.calls import Call
from assay.protocols.mcp.faults import HttpRefusal, McpFault
from assay.protocols.mcp.rules.catalogue import explain

# Statuses with which a server turns down one request for what it holds.
_CLEAN_REFUSALS = (400, 413, 422)


class ToolCall(NamedTuple):
    """One call of an input. Its arguments may hold the placeholders of `references`."""

    tool: str
    args: dict[str, Any]


class MadeCall(NamedTuple):
    tool: str
    args: dict[str, Any]
    """As a test file spells them."""
    outcome: StepOutcome | None
    """None if the server broke instead of answering."""


@dataclass(slots=True)
class Session:
    """What came of one sequence: the value of its Answer."""

    started: float = field(default_factory=time.time)
    ended: float = 0
    revision: str = ""
    calls: list[MadeCall] = field(default_factory=list)
    saves: dict[int, dict[str, Any]] = field(default_factory=dict)
    saved: dict[str, str | int] = field(default_factory=dict, repr=False)
    secrets: Secrets = field(default_factory=Secrets, repr=False)


class McpSubject(Subject):
    """Every input gets a server of its own, so there is no state to reset."""

    def __init__(self, case: TestCase, named: Sequence[str]) -> None:
        self._case = case
        self._tools = named
        """Those that the search is to reach."""
        self._settings = case.spec.settings
        self._file: str = self._settings["file"]
        with self._instance() as instance:
            is_ours = instance.launch_for(case.target).command
        is_allowed = case.request.option(EXTERNAL_SERVER)
        if not (is_ours or is_allowed):
            remedy = "a search changes and deletes what the tools reach; if its data may be lost, add --external-server"
            raise AssayError("assay does not start this server, so it makes no call to it", self._file, help=remedy)

    def tools(self) -> dict[str, Any]:
        """The input schemas, by name. A server that breaks without any call would break on every input."""
        with self._instance() as instance:
            self._start(instance)
            try:
                self._take_steps(instance, "setup", self._case.timeout_s)
                listed = instance.client.tools(timeout_s=self._case.timeout_s)
                self._take_steps(instance, "teardown", self._case.timeout_s)
                faults = instance.stop()
            except McpFault as fault:
                faults = [fault]
        if faults:
            remedy = "mend that first, or turn its rule off under `checks` at the top of the file"
            raise AssayError(f"the server fails before any search: {explain(faults[0])}", self._file, help=remedy)
        return {str(tool.get("name")): tool.get("inputSchema", {}) for tool in listed}

    def ask(self, input: Sequence[ToolCall], timeout_s: float) -> Answer:
        session = Session(secrets=self._case.request.secrets)
        with self._instance() as instance:
            self._start(instance)
            session.revision = instance.client.revision
            faults = []
            try:
                self._take_steps(instance, "setup", self._case.timeout_s)
                listed = instance.client.tools(timeout_s=self._case.timeout_s)
                self._tools = self._tools or [str(tool.get("name")) for tool in listed]
                self._make_calls(instance, input, session, timeout_s)
                self._take_steps(instance, "teardown", self._case.timeout_s)
                # A crash just after the last reply would else pass for an exit on end of input.
                instance.client.list_all("tools/list", timeout_s=timeout_s)
            except McpFault as fault:
                faults.append(fault)
                with contextlib.suppress(McpFault, AssayError):
                    self._take_steps(instance, "teardown", timeout_s)
            faults += instance.stop()
            session.ended = time.time()
            return _answer(self._tools, session, self._fault(faults[0], instance, session) if faults else None)

    @contextlib.contextmanager
    def _instance(self) -> Iterator[ServerInstance]:
        case = self._case
        instance = ServerInstance(
            self._settings, self._file, request=case.request, env=case.env, processes=case.processes
        )
        with contextlib.closing(instance):
            try:
                yield instance
            finally:
                instance.stop()

    def _start(self, instance: ServerInstance) -> None:
        instance.start(self._case.target)
        if instance.refusal:
            assert instance.server
            raise AssayError(f"{instance.refusal.message}\n{instance.server.stderr()}".strip(), self._file)

    def _take_steps(self, instance: ServerInstance, phase: str, timeout_s: float) -> None:
        """The file's own `setup` or `teardown`."""
        steps = self._settings[phase]
        assertions = Assertions(instance.variables, instance.folder)
        runner = McpStepRunner(instance, assertions, snapshots=self._refuse_snapshots, steps=steps)
        processes, deadline = instance.processes, instance.processes.deadline
        processes.deadline = time.monotonic() + timeout_s
        try:
            for step in steps:
                runner.run(step)
        except ExpectationFailed as failure:
            # The calls may have deleted what a teardown deletes.
            if phase == "setup":
                raise AssayError(f"setup: {title_of(step)}: {failure}", self._file, step["line"]) from None
        finally:
            processes.deadline, processes.expired = deadline, False

    def _refuse_snapshots(self) -> Snapshots:
        raise AssayError(
            "a search has no snapshot for this file's steps", self._file, help="expect something else there"
        )

    def _make_calls(
        self, instance: ServerInstance, calls: Sequence[ToolCall], session: Session, timeout_s: float
    ) -> None:
        references = References(instance.variables)
        session.saves, session.saved = references.saves, references.saved
        for index, (tool, arguments) in enumerate(calls):
            sent, written = references.resolve(arguments)
            session.calls.append(MadeCall(tool, written, None))
            outcome = _call(instance, tool, sent, timeout_s)
            if outcome is None:
                session.calls.pop()
                return
            session.calls[index] = MadeCall(tool, written, outcome)
            references.note_reply(index, outcome)

    def _fault(self, fault: McpFault, instance: ServerInstance, session: Session) -> Fault:
        assert instance.server
        last = session.calls[-1] if session.calls else None
        return fault_of(fault, last.tool if last and not last.outcome else "", instance.server.stderr())


def _call(instance: ServerInstance, tool: str, arguments: dict[str, Any], timeout_s: float) -> StepOutcome | None:
    """None if no test could repeat the call, as when the server asks a question that the file does not answer."""
    call = Call("tools/call", {"name": tool, "arguments": arguments}, timeout_s, follows_task=True)
    try:
        instance.client.perform([call])
    except HttpRefusal as refusal:
        if refusal.status in _CLEAN_REFUSALS:
            return None
        raise
    if instance.script.take_requests(instance.client.server_requests) or call.reply is None:
        return None
    return StepOutcome(*call.reply)


def _is_refusal(outcome: StepOutcome) -> bool:
    return outcome.failed or outcome.admits_failure


def _answer(tools: Sequence[str], session: Session, fault: Fault | None) -> Answer:
    """The last call stands for the input, so the share of accepted inputs is that of accepted calls."""
    answered = [(call.tool, call.outcome) for call in session.calls if call.outcome]
    parts = dict.fromkeys(tools, False)
    # A tool that broke the server was reached too.
    parts |= {call.tool: True for call in session.calls if not (call.outcome and _is_refusal(call.outcome))}
    reason = "no call got an answer that a test could repeat"
    if answered:
        tool, outcome = answered[-1]
        reason = f"{tool}: {excerpt(outcome.message)}" if _is_refusal(outcome) else ""
    return Answer(session, not reason, reason, fault, tuple(parts.items()))
