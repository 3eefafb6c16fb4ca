"""One server's inspection in one revision, from top to bottom: connect, list, probe, call, stop."""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from assay.formats.mcp.check import auth_probes, feature_probes, http_probes, protocol_probes
from assay.formats.mcp.check.conversation import Conversation
from assay.formats.mcp.check.http_wire import HttpWire, NeedsOwnSession, RateLimited
from assay.formats.mcp.check.survey import (
    ANOTHER_FAULT,
    CALL_PREFIX,
    LISTINGS_ANSWERED,
    RATE_LIMITED,
    RESPONDS,
    Inspection,
    Probes,
    Survey,
    Trials,
)
from assay.formats.mcp.check.wire import SESSION_HEADER, NoSession, StdioWire, Wire
from assay.process.processes import Processes
from assay.protocols.mcp.faults import HttpRefusal, McpFault
from assay.protocols.mcp.rules.catalogue import RULES, rule_of
from assay.protocols.mcp.rules.rule import Level
from assay.protocols.mcp.server import Launch, Server

_Wire = TypeVar("_Wire", bound=Wire)

# The kinds of fault that would spoil every exchange. Each is noted once, and then its check of that name is off.
_RECURRING = ("stdout", "pagination")


class _Abandoned(Exception):
    """Nothing more can be learnt of this server."""


def inspect(inspection: Inspection, launch: Launch, revision: str | None, processes: Processes) -> Survey:
    # Each request has a limit of its own.
    processes.deadline = math.inf
    inspector = _Inspector(inspection, launch, revision, processes)
    with contextlib.suppress(_Abandoned):
        inspector.run()
    inspector.stop()
    return inspector.survey


class _Inspector:
    """Goes on after a fault, with the server started again, so that one fault does not hide the others."""

    def __init__(self, inspection: Inspection, launch: Launch, revision: str | None, processes: Processes) -> None:
        self.survey = Survey(inspection.checks, revision=revision, transport="http" if launch.url else "stdio")
        self._inspection = inspection
        self._launch = launch
        self._revision = revision
        self._processes = processes
        self._checks = inspection.checks._replace(collects=True)
        self._conversation = Conversation(inspection)
        self._server: Server | None = None

    def run(self) -> None:
        conversation, survey = self._conversation, self.survey
        self._connect()
        has_listed = self._converse(LISTINGS_ANSWERED, conversation.read_listings, may_repeat=True)
        survey.heading = conversation.heading()
        if not has_listed:
            raise _Abandoned
        if conversation.listings:
            survey.applied.add("pagination/ends")
        self._probe_features(feature_probes.PROBES)
        for name, arguments in self._inspection.calls:
            self._converse(CALL_PREFIX + name, partial(conversation.call_as_asked, name, arguments), may_repeat=False)
        self._probe_features(feature_probes.LATE_PROBES)
        if survey.transport == "stdio":
            # First, since two processes may not be able to share the server's files.
            self.stop()
            with contextlib.closing(StdioWire(conversation, self._processes, self._launch)) as wire:
                self._probe_wire(wire, protocol_probes.PROBES)
        else:
            self._probe_http()
        survey.is_complete = True

    def stop(self) -> None:
        server, self._server = self._server, None
        if server is None:
            return
        survey, has_crashed = self.survey, server.exit_code is not None
        for fault in server.stop():
            # A crash has been noted by the exchange that met it.
            if not (fault.kind == "crash" and RESPONDS in survey.problems):
                self._note(fault, RESPONDS, server)
        if watcher := server.watcher:
            survey.applied |= watcher.applied
            for rule, message in watcher.findings:
                survey.judge(rule.id, message)
        if self._launch.command and survey.heading and not has_crashed:
            survey.applied |= {"stdio/only-messages", "stdio/exit-on-eof", "process/no-leaks"}
        if server.stderr() not in survey.stderr:
            survey.stderr += server.stderr()

    def _connect(self) -> None:
        self.stop()
        survey = self.survey
        server = self._server = Server(self._launch, self._processes, self._checks)
        try:
            client = self._conversation.client = server.connect(self._revision)
        except McpFault as fault:
            survey.is_unspoken = fault.kind == "revision" and not survey.heading
            self._note(fault, RESPONDS, server)
            if not self._tolerate(fault):
                raise _Abandoned from None
            self._connect()
            return
        survey.revision, survey.transport = client.revision, server.transport_name
        survey.heading = self._conversation.heading()
        survey.judge(RESPONDS, None)

    def _note(self, fault: McpFault, otherwise: str, server: Server) -> str:
        """Put a fault under the rule that it breaks, or else under `otherwise`. Gives the one that it went under."""
        if isinstance(fault, HttpRefusal) and fault.status == HTTPStatus.TOO_MANY_REQUESTS:
            self.survey.interrupted[otherwise] = RATE_LIMITED
            return otherwise
        rule = rule_of(fault)
        key = rule.id if rule and not self.survey.why_not(rule.id) else otherwise
        self.survey.judge(key, fault.message)
        self.survey.transcripts.setdefault(key, server.transcript.text())
        return key

    def _tolerate(self, fault: McpFault) -> bool:
        """Switch off the check for a fault that would recur. False if it is no such fault."""
        if fault.kind not in _RECURRING or not getattr(self._checks, fault.kind):
            return False
        self._checks = self._checks._replace(**{fault.kind: False})  # type: ignore[arg-type]
        return True

    def _probe_features(self, probes: Probes[Conversation]) -> None:
        for rule_id, probe in probes.items():
            if self.survey.why_not(rule_id) is None:
                self._converse(rule_id, partial(probe, self._conversation), may_repeat=True)

    def _converse(self, key: str, trials: Callable[[], Trials], *, may_repeat: bool) -> bool:
        """Make some trials on the main connection. False if a fault cut them short."""
        if self._server is None:
            self._connect()
        assert self._server
        try:
            for problem in trials():
                self.survey.judge(key, problem)
            self._server.verify()
        except McpFault as fault:
            # A crash or silence is an error, even where a wrong answer would be a warning.
            is_lenient = key in RULES and RULES[key].level is not Level.MUST
            otherwise = RESPONDS if is_lenient and not isinstance(fault, HttpRefusal) else key
            blamed = self._note(fault, otherwise, self._server)
            if self._tolerate(fault):
                self.stop()
                if may_repeat:
                    return self._converse(key, trials, may_repeat=True)
            elif rule_of(fault) is None and not isinstance(fault, HttpRefusal):
                self.stop()
            if blamed != key:
                self.survey.interrupted[key] = ANOTHER_FAULT
            return False
        return True

    def _probe_http(self) -> None:
        if self._server is None:
            self._connect()
        assert self._server
        with contextlib.closing(HttpWire(self._conversation, self._processes, self._server.http_client())) as wire:
            if self.survey.transport == "sse":
                self._probe_wire(wire, http_probes.SSE_PROBES)
            else:
                self._probe_wire(wire, {**http_probes.PROBES, **auth_probes.PROBES, **protocol_probes.PROBES})

    def _main_session(self) -> str | None:
        head = self._server and self._server.greeting_head
        return head.headers.get(SESSION_HEADER.lower()) if head else None

    def _probe_wire(self, wire: _Wire, probes: Probes[_Wire]) -> None:
        survey = self.survey
        for rule_id, probe in probes.items():
            if survey.why_not(rule_id) is not None:
                continue
            try:
                for problem in probe(wire):
                    survey.judge(rule_id, problem)
            except RateLimited:
                survey.interrupted[rule_id] = RATE_LIMITED
                wire.close()
            except NeedsOwnSession:
                survey.needs_session.add(rule_id)
            except NoSession as fault:
                # One session at a time is allowed over HTTP. A server that has gone is not.
                if not (isinstance(wire, HttpWire) and fault.kind == "startup"):
                    survey.judge(RESPONDS, fault.message)
                    raise _Abandoned from None
                survey.judge("http/second-session", fault.message)
                wire.borrow(self._main_session())
                self._probe_wire(wire, probes)
                return
            except McpFault as fault:
                # As on the main connection, a crash is an error, unless it was our input that broke the protocol.
                is_lenient = RULES[rule_id].level is not Level.MUST and rule_id != "jsonrpc/malformed-input"
                for key in [rule_id, RESPONDS] if is_lenient and fault.kind == "crash" else [rule_id]:
                    survey.judge(key, fault.message)
                    survey.transcripts[key] = wire.transcript.text()
                wire.close()
