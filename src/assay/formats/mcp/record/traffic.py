"""What a client and a server said to each other, as requests with their replies."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from assay.protocols.mcp.protocol import META_PREFIX, QUESTIONS

Message = dict[str, Any]

# These belong to the connection, which a test makes for itself.
_PLUMBING = ("initialize", "server/discover", "ping", "subscriptions/listen")
_ROUND_FIELDS = ("_meta", "inputResponses", "requestState")


@dataclass(slots=True)
class RecordedCall:
    """A client's request, with its reply once that has come."""

    method: str
    params: Message
    sent: float
    seconds: float = 0.0
    reply: Message | None = None


class Traffic:
    """The messages of one session, sorted into calls and the client's answers."""

    def __init__(self) -> None:
        self.calls: list[RecordedCall] = []
        self.revision: str | None = None
        self.declared: set[str] = set()
        """Which of elicitation, sampling and roots the client offers."""
        self.answers: dict[str, list[Message]] = {kind: [] for kind in QUESTIONS.values()}
        self.warnings: list[str] = []
        self._waiting: dict[str, tuple[RecordedCall, Message]] = {}
        self._asked: dict[str, str] = {}
        self._rounds: list[_Round] = []

    def client_said(self, line: bytes) -> None:
        for message in messages_in(line):
            method, key = message.get("method"), repr(message.get("id"))
            if isinstance(method, str) and "id" in message:
                self._request(key, method, as_object(message.get("params")))
            elif method is None and key in self._asked:
                self._answer(self._asked.pop(key), message.get("result"))

    def server_said(self, line: bytes) -> None:
        messages = messages_in(line)
        if not messages and line.strip():
            self.warn("the server wrote something other than protocol on stdout, for which the test will fail")
        for message in messages:
            method, key = message.get("method"), repr(message.get("id"))
            if isinstance(method, str) and method in QUESTIONS:
                self._asked[key] = QUESTIONS[method]
            elif method is None and key in self._waiting:
                self._reply(*self._waiting.pop(key), message)

    def _request(self, key: str, method: str, params: Message) -> None:
        plain = {name: value for name, value in params.items() if name not in _ROUND_FIELDS}
        call = self._resume(method, plain, params)
        if call is None:
            call = RecordedCall(method, plain, time.monotonic())
            if method not in _PLUMBING:
                self.calls.append(call)
        self._waiting[key] = call, params

    def _resume(self, method: str, plain: Message, params: Message) -> RecordedCall | None:
        """The call that this request repeats, with the input that the server asked for."""
        for index, waiting in enumerate(self._rounds):
            if (waiting.call.method, waiting.call.params, waiting.state) == (method, plain, params.get("requestState")):
                for name, kind in waiting.questions.items():
                    self._answer(kind, as_object(params.get("inputResponses")).get(name))
                return self._rounds.pop(index).call
        return None

    def _reply(self, call: RecordedCall, params: Message, reply: Message) -> None:
        result, meta = as_object(reply.get("result")), as_object(params.get("_meta"))
        if call.method == "initialize" and result:
            self._connected(result.get("protocolVersion"), params.get("capabilities"))
        elif f"{META_PREFIX}protocolVersion" in meta and call.method != "server/discover":
            self._connected(meta[f"{META_PREFIX}protocolVersion"], meta.get(f"{META_PREFIX}clientCapabilities"))
        if result.get("resultType") == "input_required" or "inputRequests" in result:
            questions = {}
            for name, request in as_object(result.get("inputRequests")).items():
                method = str(as_object(request).get("method"))
                if method in QUESTIONS:
                    questions[name] = QUESTIONS[method]
            self._rounds.append(_Round(call, result.get("requestState"), questions))
        elif isinstance(reply.get("result"), dict) or isinstance(reply.get("error"), dict):
            call.reply, call.seconds = reply, time.monotonic() - call.sent

    def _connected(self, revision: object, capabilities: object) -> None:
        self.revision = revision if isinstance(revision, str) else None
        self.declared |= self.answers.keys() & as_object(capabilities).keys()

    def _answer(self, kind: str, result: object) -> None:
        if isinstance(result, dict):
            self.answers[kind].append({name: value for name, value in result.items() if name != "_meta"})
        else:
            self.warn(f"the client refused a request for {kind}, which a test cannot script")

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


@dataclass(slots=True)
class _Round:
    """A call that the server has sent back for more input."""

    call: RecordedCall
    state: object
    questions: dict[str, str] = field(default_factory=dict)


def as_object(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def messages_in(line: bytes) -> list[Message]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return []
    batch = value if isinstance(value, list) else [value]
    return [item for item in batch if "jsonrpc" in as_object(item)]
