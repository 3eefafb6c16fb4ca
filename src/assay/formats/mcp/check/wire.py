"""A second, bare connection, for the requests that our client would never send. Nothing on it is watched."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assay import AssayError, __version__, describe_exit
from assay.formats.mcp.check.conversation import Conversation
from assay.formats.mcp.check.replies import describe
from assay.process.processes import Processes
from assay.process.supervisor import Child
from assay.protocols.mcp.client import Reply
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import META_PREFIX, METHOD_NOT_FOUND, Json
from assay.protocols.mcp.routing import routing_headers
from assay.protocols.mcp.server import Launch
from assay.protocols.mcp.shutdown import shut_down
from assay.protocols.mcp.streamable_http import EVENT_STREAM
from assay.protocols.mcp.transport import RECEIVED, SENT, LineBuffer, TimeLimit, WireTranscript

# A value of None leaves out a header that would else be sent.
Headers = Mapping[str, str | None]

VERSION_HEADER = "Mcp-Protocol-Version"
SESSION_HEADER = "Mcp-Session-Id"
VERSION_KEY = f"{META_PREFIX}protocolVersion"
CAPABILITIES_KEY = f"{META_PREFIX}clientCapabilities"


@dataclass(slots=True)
class Answer:
    """All that came back for one message. What follows `messages` is for HTTP alone."""

    messages: list[Json] = field(default_factory=list)
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    """By their names in lower case."""
    body: bytes = b""
    has_ended: bool = False

    @property
    def responses(self) -> list[Json]:
        return [message for message in self.messages if "method" not in message]

    @property
    def reply(self) -> Reply:
        last = self.responses[-1] if self.responses else {}
        result, error = last.get("result"), last.get("error")
        return Reply(result if isinstance(result, dict) else None, error if isinstance(error, dict) else None)

    @property
    def is_stream(self) -> bool:
        return self.status == 200 and self.headers.get("content-type", "").lower().startswith(EVENT_STREAM)

    def events(self) -> list[dict[str, str]]:
        """The fields of each whole event of a stream."""
        text = re.sub(r"\r\n?", "\n", self.body.decode("utf-8-sig", errors="replace"))
        events = []
        for block in text.split("\n\n")[:-1]:
            fields: dict[str, str] = {}
            for line in block.split("\n"):
                name, _, value = line.partition(":")
                earlier = fields.get(name, "") if name == "data" else ""
                fields[name] = earlier + value.removeprefix(" ")
            if fields.keys() & {"data", "id"}:
                events.append(fields)
        return events

    def answers(self, ids: Sequence[object]) -> bool:
        """Whether there is a reply for each id. One that has come back as a number for a string counts."""
        given = {str(response.get("id")) for response in self.responses}
        return given.issuperset(map(str, ids))

    def __str__(self) -> str:
        if not self.status:
            return describe(self.reply)
        return f"HTTP {self.status} with {describe(self.reply)}" if self.responses else f"HTTP {self.status}"


def messages_in(data: str | bytes) -> list[Json]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return []
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, dict) and each.keys() & {"jsonrpc", "result", "error"}]


class NoSession(McpFault):
    """The handshake that a probe needed first has failed."""


class Wire:
    """Sends exactly what it is told to. `known` is what the main connection has learnt of the server."""

    is_http = False

    def __init__(self, known: Conversation, processes: Processes) -> None:
        self.known = known
        self.revision = known.client.revision
        self.transcript = WireTranscript()
        self.counter_offer: Answer | None = None
        """What an initialize with an unknown revision got. Asking again would cost another start."""
        self._processes = processes
        self._numbers = itertools.count(1)
        self._is_open = False

    @property
    def harmless_method(self) -> str:
        """A request that changes nothing, and that this server has been seen to answer."""
        return next(iter(self.known.listings), "server/discover" if self.known.is_stateless else "ping")

    def message(self, method: str, params: Json | None = None) -> Json:
        """A well-formed request, which has only what is required."""
        params = dict(params or {})
        if self.known.is_stateless:
            params["_meta"] = {VERSION_KEY: self.revision, CAPABILITIES_KEY: {}}
        return {"jsonrpc": "2.0", "id": next(self._numbers), "method": method, "params": params}

    def greeting(self, revision: str) -> Json:
        identity = {"name": "assay", "version": __version__}
        params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": identity}
        return {**self.message("initialize"), "params": params}

    def ask(self, message: Json | None = None, headers: Headers | None = None) -> Answer:
        """Send a request in the session, by default a harmless one."""
        self.open()
        message = message or self.message(self.harmless_method)
        usual = routing_headers(message["method"], message["params"], None) if self.known.is_stateless else {}
        return self.send(json.dumps(message), [message["id"]], {**usual, **(headers or {})})

    def notify(self, method: str, params: Json | None = None) -> None:
        self.send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params or {}}), [], {})

    def open(self) -> None:
        if self._is_open:
            return
        if self.known.is_stateless:
            self._is_open = True
            return
        try:
            answer = self.greet(self.revision)
        except McpFault as fault:
            raise NoSession(fault.kind, f"a second connection failed: {fault.message}") from None
        if not self._is_open:
            raise NoSession("startup", f"the initialize of a second connection got {answer}")

    def greet(self, revision: str) -> Answer:
        """Offer a revision on a new connection. That becomes the session, if the server names the one under test."""
        self.close()
        message = self.greeting(revision)
        answer = self.send(json.dumps(message), [message["id"]], {VERSION_HEADER: None})
        self._note_session(answer)
        if (answer.reply.result or {}).get("protocolVersion") == self.revision:
            self._is_open = True
            self.notify("notifications/initialized")
        return answer

    def close(self) -> None:
        self._is_open = False

    def send(self, text: str, ids: Sequence[object], headers: Headers) -> Answer:
        """Send any text, and wait for the replies with these ids. Raises McpFault for a crash or silence."""
        raise NotImplementedError

    def _note_session(self, answer: Answer) -> None:
        """Only HTTP has session ids."""


class StdioWire(Wire):
    """A process of its own, started when it is first needed and again after `close`."""

    def __init__(self, known: Conversation, processes: Processes, launch: Launch) -> None:
        super().__init__(known, processes)
        self._launch = launch
        self._child: Child | None = None
        self._stdout = LineBuffer()

    def send(self, text: str, ids: Sequence[object], headers: Headers) -> Answer:
        limit = TimeLimit(self._processes, self.known.timeout_s)
        self._write(text)
        answer = Answer()
        while not answer.answers(ids):
            if not self._read_into(answer, limit):
                raise self._silence(limit)
        return answer

    def linger(self, timeout_s: float, ids: Sequence[object] = ()) -> Answer:
        """What else arrives in this time, or until there are replies with these ids."""
        answer, limit = Answer(), TimeLimit(self._processes, timeout_s)
        while self._read_into(answer, limit):
            if ids and answer.answers(ids):
                break
        return answer

    def close(self) -> None:
        super().close()
        if self._child:
            # How it ends has been judged on the main connection.
            timeout_s = self._launch.exit_timeout_s
            shut_down(self._processes, self._child, reads_stdin=True, eof=False, leaks=False, timeout_s=timeout_s)
            self._child = None

    def _write(self, text: str) -> None:
        if not self._child:
            launch, self._stdout = self._launch, LineBuffer()
            try:
                self._child = self._processes.start(launch.command, env=launch.env, cwd=launch.cwd, stdout=self._stdout)
            except AssayError as error:
                raise NoSession("startup", str(error)) from None
        self.transcript.add(SENT, text.encode())
        self._processes.write(self._child, text.encode() + b"\n", self.known.timeout_s)

    def _read_into(self, answer: Answer, limit: TimeLimit) -> bool:
        """Take one line. False if there was none in time."""
        stdout, child = self._stdout, self._child
        assert child
        limit.wait(lambda: stdout.lines or child.exit_code is not None)
        if not stdout.lines or limit.has_passed():
            return False
        line = stdout.pop()
        self.transcript.add(RECEIVED, line)
        # A banner without a newline has been judged on the main connection.
        for message in messages_in(line) or messages_in(line[line.find(b"{") :]):
            answer.messages.append(message)
            if "method" in message and "id" in message:
                self._write(json.dumps(_answer_to(message)))
        return True

    def _silence(self, limit: TimeLimit) -> McpFault:
        assert self._child
        if self._child.exit_code is None:
            return McpFault("timeout", f"the server did not answer {limit.phrase}")
        last_words = self._child.stderr.text().strip().rpartition("\n")[2]
        return McpFault("crash", f"the server {describe_exit(self._child.exit_code)}: {last_words}".removesuffix(": "))


def _answer_to(request: Json) -> Json:
    answer = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] == "ping":
        return {**answer, "result": {}}
    return {**answer, "error": {"code": METHOD_NOT_FOUND, "message": "the client does not offer this"}}
