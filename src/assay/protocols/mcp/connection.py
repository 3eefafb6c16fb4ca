"""JSON-RPC over either transport: the open requests, and a close look at all that comes back."""

import contextlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from assay.files.json_text import Number, nests_too_deeply, refuse_constant
from assay.process.launch import describe_exit
from assay.process.processes import Processes
from assay.process.supervisor import Child
from assay.protocols.mcp.calls import Flow, Reply, run_flow
from assay.protocols.mcp.faults import Checks, HttpRefusal, McpFault
from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.rules.watcher import Watcher
from assay.protocols.mcp.transport import RECEIVED, SENT, TimeLimit, Transport, WireTranscript

# Whatever quotes, compares or saves a message recurses through it.
MAX_DEPTH = 200
_TOO_DEEP = f"the server sent JSON that is nested too deeply to read: the limit is {MAX_DEPTH} levels"
# A closed pipe or socket is seen a moment before the exit that explains it.
_EXIT_WAIT_S = 1.0
_GRACE_S = 1.0
_MAX_MESSAGE_STARTS = 16


@dataclass(slots=True)
class SentRequest:
    """A request that has been sent. `subject` names it in messages."""

    number: int
    subject: str
    reply: Reply | None = None


def _float(text: str) -> float:
    """1e999 is JSON, and could not be written again as a float."""
    number = float(text)
    return Number(text) if math.isinf(number) else number


# `json.dumps` and `json.loads` would build one of these for every message.
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)
_DECODER = json.JSONDecoder(parse_float=_float, parse_constant=refuse_constant)


class RpcConnection:
    """A JSON-RPC connection to one server. Whatever breaks the protocol is raised as an McpFault."""

    def __init__(
        self,
        transport: Transport,
        *,
        processes: Processes,
        child: Child | None,
        transcript: WireTranscript,
        checks: Checks,
    ) -> None:
        self.transport = transport
        self.processes = processes
        self.transcript = transcript
        self.checks = checks
        self.watcher = Watcher(checks, is_stdio=transport.is_stdio, quote=transcript.quote)
        self.on_notification: Callable[[Json], None] = lambda message: None
        self.on_request: Callable[[Json], Json] = lambda message: {"result": {}}
        """Gives the `result` or `error` member of the answer."""
        self.allows_batches = False
        self.is_closed = False
        self.has_crashed = False
        self.overdue: set[int] = set()
        """Requests that ran out of time and are still unanswered."""
        self._child = child
        self._last_id = 0
        self._awaited: dict[int, SentRequest] = {}
        self._abandoned: set[int] = set()

    def request(
        self, method: str, params: Json | None, *, limit: TimeLimit, headers: Mapping[str, str], subject: str
    ) -> Reply:
        """Send a request and wait for its reply."""
        sent = self.start(method, params, limit=limit, headers=headers, subject=subject)
        return run_flow(self.reply_to(sent, limit), self.serve)

    def start(
        self, method: str, params: Json | None, *, limit: TimeLimit, headers: Mapping[str, str], subject: str
    ) -> SentRequest:
        """Send a request. It is awaited until it is answered or abandoned."""
        self._last_id += 1
        sent = self._awaited[self._last_id] = SentRequest(self._last_id, subject)
        try:
            self._send({"id": sent.number, "method": method}, params, limit, headers)
        except BaseException:
            self.abandon(sent)
            raise
        return sent

    def reply_to(
        self, sent: SentRequest, limit: TimeLimit, settled: Callable[[], Reply | None] = lambda: None
    ) -> Flow[Reply]:
        """Wait for a reply. `settled` stands in for the reply of a request that stays open."""
        try:
            yield lambda: sent.reply or settled(), limit
            if reply := sent.reply or settled():
                return reply
            self.overdue.add(sent.number)
            raise self._silence(sent.subject, limit)
        finally:
            self.abandon(sent)

    def abandon(self, sent: SentRequest) -> None:
        """Stop waiting for a reply. One that still comes is dropped."""
        if self._awaited.pop(sent.number, None):
            self._abandoned.add(sent.number)

    def cancel(self, sent: SentRequest, reason: str, limit: TimeLimit, headers: Mapping[str, str]) -> None:
        self.abandon(sent)
        self.notify("notifications/cancelled", {"requestId": sent.number, "reason": reason}, limit, headers)

    def notify(self, method: str, params: Json | None, limit: TimeLimit, headers: Mapping[str, str]) -> None:
        self._send({"method": method}, params, limit, headers)

    def serve(self, done: Callable[[], object], limit: TimeLimit) -> bool:
        """Take in messages until `done()`. False if time ran out."""
        while not done():
            if limit.has_passed():
                self._take_backlog(limit)
                return bool(done())
            if not self._take_one(limit):
                self._check_alive()
                self.transport.wait(limit)
        return True

    def catch_up(self) -> None:
        """Take in what has already arrived."""
        self.processes.refresh()
        self._take_backlog(TimeLimit(self.processes, _GRACE_S))
        self._check_alive()

    def close(self) -> None:
        self.is_closed = True
        self.transport.close()

    def final_faults(self) -> list[McpFault]:
        """The faults, one of a kind, in what a server sent after the last look. Call it once the server is gone."""
        faults: dict[str, McpFault] = {}
        limit = TimeLimit(self.processes, _GRACE_S)
        for _ in range(self.transport.backlog()):
            if self.overdue and limit.has_passed():
                break
            try:
                self._take_one(limit)
            except McpFault as fault:
                faults.setdefault(fault.kind, fault)
                if fault.kind == "stdout":
                    break
        rest = self.transport.unfinished()
        if rest and self.checks.stdout and not self.has_crashed and not self.overdue:
            self.transcript.add(RECEIVED, rest)
            message = f"the server left text without a newline on stdout: {self.transcript.quote(rest)}"
            faults.setdefault("stdout", McpFault("stdout", message))
        return list(faults.values())

    def _send(self, members: Json, params: Json | None, limit: TimeLimit, headers: Mapping[str, str]) -> None:
        if self.is_closed:
            raise McpFault("crash", "the connection to the server is closed")
        message = {"jsonrpc": "2.0", **members}
        if params is not None:
            message["params"] = params
        try:
            data = _ENCODER.encode(message).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise McpFault("reply", f"the client's message cannot be written as JSON: {error}") from None
        self.transcript.add(SENT, data)
        self.watcher.sent(message)
        if self.transport.send(message, data, limit, headers):
            return
        subject = members.get("method", "the client's reply")
        if limit.has_passed():
            self.overdue.add(self._last_id)
            raise McpFault("timeout", f"the server did not take {subject} {limit.phrase}")
        self._await_exit()
        self._check_alive()
        raise McpFault("crash", f"the server closed its stdin, so {subject} could not be sent")

    def _await_exit(self) -> None:
        if child := self._child:
            self.processes.wait(lambda: child.exit_code is not None, _EXIT_WAIT_S)

    def _check_alive(self) -> None:
        code = self._child.exit_code if self._child else None
        if code is not None and not self.is_closed:
            self.has_crashed = True
            subjects = " and ".join(dict.fromkeys(sent.subject for sent in self._awaited.values()))
            when = f"before it answered {subjects}" if subjects else "while it was still needed"
            raise McpFault("crash", f"the server {describe_exit(code)} {when}")

    def _silence(self, subject: str, limit: TimeLimit) -> McpFault:
        message = f"the server did not answer {subject} {limit.phrase}"
        if rest := self.transport.unfinished():
            self.transcript.add(RECEIVED, rest)
            message += f"; its stdout ends in text without a newline: {self.transcript.quote(rest)}"
        return McpFault("timeout", message)

    def _take_backlog(self, limit: TimeLimit) -> None:
        # Counted first, so that a server that never stops talking cannot keep us here.
        for _ in range(self.transport.backlog()):
            self._take_one(limit)

    def _take_one(self, limit: TimeLimit) -> bool:
        try:
            data = self.transport.receive(self._awaited)
        except HttpRefusal:
            raise
        except McpFault:
            self._await_exit()
            self._check_alive()
            raise
        if data is None:
            return False
        self.transcript.add(RECEIVED, data)
        messages = self._parse(data)
        if len(data) > 2 * MAX_DEPTH and nests_too_deeply(messages, MAX_DEPTH):
            raise McpFault("reply", _TOO_DEEP)
        for message in messages:
            self._dispatch(message, limit)
        return True

    def _parse(self, data: bytes) -> list[Json]:
        try:
            value, flaw = _DECODER.decode(data.decode()), None
        except RecursionError:
            raise McpFault("reply", _TOO_DEEP) from None
        except UnicodeDecodeError:
            value, flaw = _lenient(data), "it is not UTF-8"
        except ValueError as error:
            value, flaw = _lenient(data), str(error)
        if _is_message(value):
            if flaw:
                problem = f"the server sent a message that is not valid JSON: {flaw}"
                self.watcher.judge("jsonrpc/valid-json", problem)
            return [value]
        if isinstance(value, list) and value and all(map(_is_message, value)):
            if flaw or not self.allows_batches:
                problem = "the server sent a batch of messages, which this revision does not allow"
                self.watcher.judge("jsonrpc/no-batch", problem)
            return value
        return self._judge_stray_output(data, is_json=value is not None, flaw=flaw)

    def _judge_stray_output(self, data: bytes, *, is_json: bool, flaw: str | None) -> list[Json]:
        """Raise for output that is no message. If that check is off, give the message that it may end in."""
        shown = self.transcript.quote(data)
        if not self.transport.is_stdio:
            problem = f"the server sent something that is not a JSON-RPC message: {shown}"
            self.watcher.judge("jsonrpc/message", problem)
            return []
        prefix, message = (data, None) if is_json else _split_banner(data)
        if not self.checks.stdout:
            return [message] if message else []
        if message:
            problem = (
                f"text without a newline to stdout, which spoils the next message: {self.transcript.quote(prefix)}"
            )
        elif data.startswith(b"{") and b'"jsonrpc"' in data and flaw:
            problem = f"a message to stdout that is not valid JSON on one line ({flaw}): {shown}"
        else:
            problem = f"something to stdout that is not a protocol message: {shown}; logs belong on stderr"
        raise McpFault("stdout", f"the server wrote {problem}")

    def _dispatch(self, message: Json, limit: TimeLimit) -> None:
        self.watcher.received(message)
        if not isinstance(message.get("method"), str):
            self._accept(message)
        elif message.get("id") is None:
            self.on_notification(message)
        elif not self.is_closed:
            self._send({"id": message["id"], **self.on_request(message)}, None, limit, {})

    def _accept(self, message: Json) -> None:
        number: Any = message.get("id")
        is_ours = type(number) is int and 0 < number <= self._last_id
        if not is_ours:
            waiting = [f"{sent.subject} has id {sent.number}" for sent in self._awaited.values()]
            expected = ", ".join(waiting) or "no request was waiting"
            says = f"; it says {self.transcript.quote(message['error'])}" if "error" in message else ""
            problem = f"the server replied with the wrong id {self.transcript.quote(number)}: {expected}{says}"
            self.watcher.judge("jsonrpc/reply-id", problem)
            # With that check off it counts as the reply, unless it could be one of several.
            if len(waiting) != 1:
                return
            (number,) = self._awaited
        elif number in self._abandoned:
            self._abandoned.remove(number)
            self.overdue.discard(number)
            return
        elif number not in self._awaited:
            problem = f"the server replied twice to the request with id {number}"
            self.watcher.judge("jsonrpc/one-reply", problem)
            return
        self._awaited.pop(number).reply = _reply_of(message.get("result"), message.get("error"))


def _reply_of(result: object, error: object) -> Reply:
    """Either may have the wrong type, when the `replies` check is off."""
    if isinstance(error, dict):
        return Reply(None, error)
    if error is not None:
        return Reply(None, {"message": str(error)})
    return Reply(result if isinstance(result, dict) else {}, None)


def _is_message(value: object) -> bool:
    """Tells a malformed message from a log line that happens to be JSON."""
    if not isinstance(value, dict):
        return False
    is_reply = "id" in value and ("result" in value or "error" in value)
    return is_reply or "jsonrpc" in value


def _lenient(data: bytes) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(data.decode(errors="replace"))
    return None


def _split_banner(line: bytes) -> tuple[bytes, Json | None]:
    start = 0
    for _ in range(_MAX_MESSAGE_STARTS):
        start = line.find(b"{", start + 1)
        if start < 0:
            break
        value = _lenient(line[start:])
        if _is_message(value):
            return line[:start], value
    return line, None
