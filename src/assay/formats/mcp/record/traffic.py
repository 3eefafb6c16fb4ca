"""What a client and a server said to each other, as requests with their replies."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from assay.protocols.mcp.protocol import META_PREFIX, QUESTIONS
from assay.protocols.mcp.tasks import task_in

Message = dict[str, Any]

# These belong to the connection, which a test makes for itself.
_GREETINGS = ("initialize", "server/discover")
# What `tasks/list` gives depends on the moment.
_PLUMBING = (*_GREETINGS, "ping", "subscriptions/listen", "tasks/list")
_STRAY_OUTPUT = (
    "the server wrote something other than protocol on stdout, for which the test will fail; "
    "mend the server, or add `checks: {stdout: false}`"
)
_ROUND_FIELDS = ("_meta", "inputResponses", "requestState")


@dataclass(slots=True)
class RecordedCall:
    """A client's request, with its reply once that has come. A task's reply is its final result."""

    method: str
    params: Message
    sent: float
    ended: float = 0.0
    reply: Message | None = None
    is_cancelled: bool = False
    is_task: bool = False
    was_asked: bool = False
    """Whether the server asked for elicitation or sampling while it was open."""


@dataclass(slots=True)
class Question:
    """A server's request for elicitation, sampling or roots."""

    kind: str
    asked: float
    during: list[RecordedCall]
    """The calls that were open, one of which may have caused it."""
    answer: Message | None = None
    """The client's result, or its refusal under `error`."""


class Traffic:
    """The messages of one session, sorted into calls and the server's questions."""

    def __init__(self) -> None:
        self.started = time.time()
        self.startup_s = 0.0
        self.outlived_input = False
        """Whether the server had to be ended, since it did not exit when its input was closed."""
        self.calls: list[RecordedCall] = []
        self.questions: list[Question] = []
        self.revision: str | None = None
        self.capabilities: Message = {}
        """The client's."""
        self.warnings: list[str] = []
        self._waiting: dict[str, tuple[RecordedCall, Message]] = {}
        self._asked: dict[str, Question] = {}
        self._rounds: list[_Round] = []
        self._tasks: dict[str, RecordedCall] = {}

    def answers(self, kind: str) -> list[Message]:
        """The client's answers, in the order of the questions, without those for a call that never ended."""
        return [
            question.answer
            for question in self.questions
            if question.kind == kind
            and question.answer is not None
            and (kind == "roots" or not question.during or any(call.reply for call in question.during))
        ]

    def client_said(self, line: bytes) -> None:
        for message in messages_in(line):
            method, key = message.get("method"), repr(message.get("id"))
            params = as_object(message.get("params"))
            if isinstance(method, str) and "id" in message:
                self._request(key, method, params)
            elif method == "notifications/cancelled":
                # A reply that still comes is one that the client ignores.
                if waiting := self._waiting.pop(repr(params.get("requestId")), None):
                    _cancel(waiting[0])
            elif method is None and key in self._asked:
                _answer(self._asked.pop(key), message)

    def server_said(self, line: bytes) -> None:
        messages = messages_in(line)
        if not messages and line.strip():
            self.warn(_STRAY_OUTPUT)
        for message in messages:
            method, key = message.get("method"), repr(message.get("id"))
            if isinstance(method, str) and method in QUESTIONS:
                open_calls = [self._task_of(call) or call for call, _ in self._waiting.values()]
                during = [call for call in open_calls if call.method not in _PLUMBING]
                self._asked[key] = self._question(QUESTIONS[method], during)
            elif method is None and key in self._waiting:
                self._reply(*self._waiting.pop(key), message)

    def _question(self, kind: str, during: list[RecordedCall]) -> Question:
        self.questions.append(Question(kind, time.monotonic(), during))
        if kind != "roots":
            for call in during:
                call.was_asked = True
        return self.questions[-1]

    def _request(self, key: str, method: str, params: Message) -> None:
        plain = {name: value for name, value in params.items() if name not in _ROUND_FIELDS}
        call = self._resume(method, plain, params)
        if call is None:
            call = RecordedCall(method, plain, time.monotonic())
            if task := self._task_of(call):
                self._ask_about_task(task, method, params)
            elif method not in _PLUMBING:
                self.calls.append(call)
        self._waiting[key] = call, params

    def _task_of(self, call: RecordedCall) -> RecordedCall | None:
        """The call that became the task which this request is about."""
        return self._tasks.get(repr(call.params.get("taskId"))) if call.method.startswith("tasks/") else None

    def _ask_about_task(self, task: RecordedCall, method: str, params: Message) -> None:
        if method == "tasks/cancel" and task.reply is None:
            _cancel(task)
        elif method == "tasks/update":
            for answer in map(as_object, as_object(params.get("inputResponses")).values()):
                kind = "elicitation" if "action" in answer else "roots" if "roots" in answer else "sampling"
                _answer(self._question(kind, [task]), {"result": answer})

    def _resume(self, method: str, plain: Message, params: Message) -> RecordedCall | None:
        """The call that this request repeats, with the input that the server asked for."""
        for index, waiting in enumerate(self._rounds):
            if (waiting.call.method, waiting.call.params, waiting.state) == (method, plain, params.get("requestState")):
                for name, question in waiting.questions.items():
                    _answer(question, {"result": as_object(params.get("inputResponses")).get(name)})
                return self._rounds.pop(index).call
        return None

    def _reply(self, call: RecordedCall, params: Message, reply: Message) -> None:
        result, meta = as_object(reply.get("result")), as_object(params.get("_meta"))
        if call.method in _GREETINGS and not self.startup_s:
            self.startup_s = time.time() - self.started
        if call.method == "initialize" and result:
            self._connected(result.get("protocolVersion"), params.get("capabilities"))
        elif f"{META_PREFIX}protocolVersion" in meta and call.method != "server/discover":
            self._connected(meta[f"{META_PREFIX}protocolVersion"], meta.get(f"{META_PREFIX}clientCapabilities"))
        made = task_in(result, is_stateless="task" not in call.params)
        if task := self._task_of(call):
            if call.method == "tasks/result":
                _end(task, reply)
            elif call.method == "tasks/get":
                _end(task, result)
        elif made and call.method == "tools/call":
            call.is_task = True
            self._tasks[repr(made.get("taskId"))] = call
        elif result.get("resultType") == "input_required" or "inputRequests" in result:
            questions = {}
            for name, request in as_object(result.get("inputRequests")).items():
                method = str(as_object(request).get("method"))
                if method in QUESTIONS:
                    questions[name] = self._question(QUESTIONS[method], [call])
            self._rounds.append(_Round(call, result.get("requestState"), questions))
        else:
            _end(call, reply)

    def _connected(self, revision: object, capabilities: object) -> None:
        self.revision = revision if isinstance(revision, str) else None
        self.capabilities |= {name: value for name, value in as_object(capabilities).items() if type(value) is dict}

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


@dataclass(slots=True)
class _Round:
    """A call that the server has sent back for more input."""

    call: RecordedCall
    state: object
    questions: dict[str, Question] = field(default_factory=dict)


def _end(call: RecordedCall, reply: Message) -> None:
    """Keep the reply, if it has a result or an error and the call is still open."""
    is_whole = isinstance(reply.get("result"), dict) or isinstance(reply.get("error"), dict)
    if is_whole and not call.ended:
        call.reply, call.ended = reply, time.monotonic()


def _cancel(call: RecordedCall) -> None:
    call.is_cancelled, call.ended = True, time.monotonic()


def _answer(question: Question, reply: Message) -> None:
    if isinstance(reply.get("result"), dict):
        question.answer = {name: value for name, value in reply["result"].items() if name != "_meta"}
    elif isinstance(reply.get("error"), dict):
        question.answer = {"error": reply["error"]}


def as_object(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def messages_in(line: bytes) -> list[Message]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return []
    batch = value if isinstance(value, list) else [value]
    return [item for item in batch if "jsonrpc" in as_object(item)]
