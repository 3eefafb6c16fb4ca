"""The streamable HTTP transport: server-sent events, one exchange, and the transport that judges the exchanges."""

from __future__ import annotations

import codecs
import contextlib
import json
import re
import socket
import threading
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping
from typing import TYPE_CHECKING

from assay.process.http_client import HttpClient
from assay.protocols.mcp.faults import HttpHead, HttpRefusal, McpFault
from assay.protocols.mcp.protocol import STATELESS_REVISIONS, Json
from assay.protocols.mcp.transport import MAX_MESSAGE_BYTES, TOO_LARGE, TimeLimit, WireTranscript

if TYPE_CHECKING:
    from http.client import HTTPResponse

    from assay.protocols.mcp.rules.watcher import Watcher

EVENT_STREAM = "text/event-stream"
_LINE_END = re.compile(rb"\r\n|\r|\n")

_JSON = "application/json"
_QUEUED_MESSAGES = 10_000
# `Processes` looks up only between ticks, so a prompt answer is awaited directly.
_PROMPT_S = 0.03
# Some servers hold back a stream's headers until its first event.
_OPENING_S = 1.0
_TRAILING_S = 0.5
# Time for a request to get out before it is cancelled.
_SENDING_S = 0.25
_DELETE_WAIT_S = 2.0
_SHORTEST_RETRY_S = 0.05


class ServerSentEvents:
    """A stream of server-sent events. It may go on over several responses, so it keeps what is needed to resume it."""

    def __init__(self) -> None:
        self.last_event_id: str | None = None
        self.retry_s = 1.0
        self.endpoint: str | None = None
        """Where the older HTTP+SSE transport takes messages."""

    def messages(self, response: HTTPResponse) -> Iterator[bytes]:
        """The data of each message event. Raises OSError for one that is too large or cut short."""
        data, kind = bytearray(), b""
        for line in _lines(response):
            field, _, value = line.removeprefix(codecs.BOM_UTF8).partition(b":")
            value = value.removeprefix(b" ")
            if not line:
                if data.strip() and kind in (b"", b"message"):
                    yield bytes(data[:-1])
                elif kind == b"endpoint" and self.endpoint is None:
                    self.endpoint = data.decode(errors="replace").strip()
                data, kind = bytearray(), b""
            elif field == b"data":
                data += value + b"\n"
                check_size(data)
            elif field == b"event":
                kind = value
            elif field == b"id":
                self.last_event_id = value.decode("latin-1") or None
            elif field == b"retry" and value.isdigit() and len(value) < 10:
                self.retry_s = int(value) / 1000
        if data.strip():
            raise OSError("the stream ended inside an event, before the empty line that completes it")


def _lines(response: HTTPResponse) -> Iterator[bytes]:
    line, after_return = bytearray(), False
    while chunk := response.read1(1 << 16):
        if after_return:
            chunk = chunk.removeprefix(b"\n")
        after_return = chunk.endswith(b"\r")
        *ended, rest = _LINE_END.split(chunk)
        for part in ended:
            yield bytes(line + part)
            line.clear()
        line += rest
        check_size(line)


def check_size(data: bytearray) -> None:
    if len(data) > MAX_MESSAGE_BYTES:
        raise OSError(f"a message is larger than {TOO_LARGE}")


class Event(bytes):
    """The data of an event, which knows its stream."""

    exchange: HttpExchange


class HttpExchange:
    """One HTTP request and its response, which may be a stream of events.

    Each has a thread, since http.client blocks and several streams are open at once. The thread only reads: what it
    gets is judged by whoever takes it from the queue.
    """

    def __init__(self, verb: str, subject: str, request_id: int | None) -> None:
        self.verb = verb
        self.subject = subject
        self.request_id = request_id
        self.status = 0
        self.reason = self.content_type = self.location = self.session = ""
        self.headers: dict[str, str] = {}
        """Of the response, with names in lower case."""
        self.body = b""
        """Of a response that is no stream."""
        self.events = ServerSentEvents()
        self.failure: str | None = None
        self.has_ended = False
        self.is_first_listener = False
        self.answered = threading.Event()
        """Set when the headers have come, or never will."""
        self._abandoned = threading.Event()
        self._socket: socket.socket | None = None

    @property
    def head(self) -> HttpHead:
        return HttpHead(self.status, self.headers)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_stream(self) -> bool:
        return self.status == 200 and self.content_type == EVENT_STREAM

    def abandon(self) -> None:
        self._abandoned.set()
        if self._socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def run(
        self,
        client: HttpClient,
        *,
        headers: Mapping[str, str],
        data: bytes | None,
        deliver: Callable[[bytes | HttpExchange], None],
        delay_s: float = 0,
    ) -> None:
        """Deliver each event's data, and at the end the exchange itself."""
        try:
            if self._abandoned.wait(delay_s):
                return
            self._socket = client.connect()
            if self._abandoned.is_set():
                self._socket.close()
                return
            with client.request(self._socket, self.verb, headers, data) as response:
                self._read(response, deliver)
        except OSError as error:
            self.failure = error.strerror or str(error)
        except ValueError as error:
            self.failure = f"the connection could not be made ({type(error).__name__})"
        finally:
            self.has_ended = True
            self.answered.set()
            deliver(self)

    def _read(self, response: HTTPResponse, deliver: Callable[[bytes], None]) -> None:
        self.reason = response.reason
        names = dict.fromkeys(map(str.lower, response.headers))
        self.headers = {name: response.getheader(name, "") for name in names}
        self.content_type = response.getheader("Content-Type", "").partition(";")[0].strip().lower()
        self.location = response.getheader("Location", "")
        self.session = response.getheader("Mcp-Session-Id", "")
        self.status = response.status
        self.answered.set()
        if self.is_stream:
            for event in map(Event, self.events.messages(response)):
                event.exchange = self
                deliver(event)
            return
        body = bytearray()
        while chunk := response.read1(1 << 16):
            body += chunk
            check_size(body)
        if response.length:
            raise OSError("the response was cut short")
        self.body = bytes(body)


class HttpTransport:
    """The streamable HTTP transport. Its queue holds the data of events, and each exchange that has ended."""

    is_stdio = False

    def __init__(self, client: HttpClient, *, transcript: WireTranscript, has_exited: Callable[[], bool]) -> None:
        self._client = client
        self._address = client.address
        self._transcript = transcript
        self._has_exited = has_exited
        self._headers = {"Accept": f"{_JSON}, {EVENT_STREAM}", "User-Agent": "assay"}
        self._is_stateless = False
        self.before_request: Callable[[], None] = lambda: None
        """May renew the credentials among the address's headers."""
        self.watcher: Watcher | None = None
        self.latest_request: HttpExchange | None = None
        self._open: set[HttpExchange] = set()
        self._opening: HttpExchange | None = None
        self._queue: deque[bytes | HttpExchange] = deque()
        self._queued_bytes = 0
        self._changed = threading.Condition()
        self._closed = False
        self._replied: HttpExchange | None = None

    def send(self, message: Json, data: bytes, limit: TimeLimit, headers: Mapping[str, str]) -> bool:
        method, params = message.get("method"), message.get("params")
        if method == "notifications/cancelled" and isinstance(params, dict):
            self._hang_up_on(params.get("requestId"))
        if self._is_stateless and method in ("notifications/cancelled", None):
            # Closing its stream is what cancels a request, and a client never answers one.
            self._transcript.note("not sent: this revision has no such message over HTTP")
            return True
        self.before_request()
        if method:
            exchange = HttpExchange("POST", method, message.get("id"))
        else:
            exchange = HttpExchange("POST", "the client's reply", None)
        if method == "initialize":
            self._opening = exchange
        self._begin(exchange, {"Content-Type": _JSON, **headers}, data)
        if exchange.request_id is not None:
            self.latest_request = exchange
            return True
        # Nothing else keeps a notification ahead of the next request.
        is_answered = exchange.answered.wait(_PROMPT_S) or limit.wait(exchange.answered.is_set)
        with self._changed:
            self._changed.wait_for(lambda: exchange.has_ended, _TRAILING_S)
        return is_answered

    def receive(self, awaited: Container[int]) -> bytes | None:
        replied, self._replied = self._replied, None
        if replied and replied.request_id in awaited:
            problem = f"the HTTP response to {replied.subject} holds no reply to it"
            raise McpFault("reply", problem, "http/reply")
        while self._queue:
            with self._changed:
                item = self._queue.popleft()
                if isinstance(item, bytes):
                    self._queued_bytes -= len(item)
                self._changed.notify_all()
            if self._opening and self._opening.session:
                self._headers["Mcp-Session-Id"] = self._opening.session
            if isinstance(item, bytes):
                if self.watcher and isinstance(item, Event):
                    self.watcher.arrived(item.exchange)
                return item
            self._open.discard(item)
            if self._closed:
                continue
            if self.watcher:
                self.watcher.arrived(item)
            if body := self._conclude(item, awaited):
                return body
        return None

    def wait(self, limit: TimeLimit) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue, _PROMPT_S)
        limit.wait(lambda: self._queue or self._has_exited())

    def backlog(self) -> int:
        return len(self._queue)

    def unfinished(self) -> bytes:
        return b""

    def agree(self, revision: str) -> None:
        self._headers["Mcp-Protocol-Version"] = revision
        self._is_stateless = revision in STATELESS_REVISIONS

    def listen(self, limit: TimeLimit) -> None:
        exchange = HttpExchange("GET", "the stream for the server's own messages", None)
        exchange.is_first_listener = True
        self._begin(exchange, {"Accept": EVENT_STREAM}, None)
        exchange.answered.wait(min(_OPENING_S, limit.left_s or 0))

    def close(self) -> None:
        if self._closed:
            return
        with self._changed:
            # What follows a reply on its stream, such as the reply again, is still to be judged.
            calls = [exchange for exchange in self._open if exchange.request_id is not None]
            self._changed.wait_for(lambda: all(exchange.has_ended for exchange in calls), _TRAILING_S)
            self._closed = True
            self._changed.notify_all()
        try:
            if "Mcp-Session-Id" in self._headers and not self._has_exited():
                farewell = HttpExchange("DELETE", "the end of the session", None)
                self._begin(farewell, {}, None)
                farewell.answered.wait(_DELETE_WAIT_S)
                self._transcript.note(f"DELETE: HTTP {farewell.status or 'no answer'}")
        finally:
            for exchange in self._open:
                exchange.abandon()

    def _hang_up_on(self, request_id: object) -> None:
        for exchange in self._open:
            if exchange.request_id is not None and exchange.request_id == request_id:
                exchange.answered.wait(_SENDING_S)
                exchange.abandon()

    def _begin(
        self, exchange: HttpExchange, headers: Mapping[str, str], data: bytes | None, delay_s: float = 0
    ) -> None:
        self._open.add(exchange)
        arguments = {
            "headers": {**self._headers, **self._address.headers, **headers},
            "data": data,
            "deliver": self._deliver,
            "delay_s": delay_s,
        }
        threading.Thread(target=exchange.run, args=[self._client], kwargs=arguments, daemon=True).start()

    def _deliver(self, item: bytes | HttpExchange) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed or (len(self._queue) < _QUEUED_MESSAGES and self._queued_bytes < MAX_MESSAGE_BYTES)
            )
            if not self._closed:
                self._queue.append(item)
                if isinstance(item, bytes):
                    self._queued_bytes += len(item)
                self._changed.notify_all()

    def _conclude(self, exchange: HttpExchange, awaited: Container[int]) -> bytes | None:
        """Judge a response that has ended, and give the message that its body holds."""
        subject, is_success = exchange.subject, exchange.is_success
        is_awaited = exchange.request_id is not None and exchange.request_id in awaited
        is_listener = exchange.verb == "GET" and exchange.request_id is None
        if exchange.status and not is_success:
            self._transcript.note(f"{exchange.verb} for {subject}: HTTP {exchange.status} {exchange.reason}")
        can_resume = exchange.is_stream and not self._is_stateless
        if can_resume and (is_listener or (is_awaited and exchange.events.last_event_id)):
            self._resume(exchange)
            return None
        if is_listener:
            return None
        if exchange.request_id is not None and not is_awaited:
            return exchange.body if is_success else None
        if exchange.failure:
            raise McpFault("http", f"{subject} at {self._address.display_url} failed: {exchange.failure}")
        if not is_success:
            if is_awaited and exchange.status in (400, 404) and _error_for(exchange.request_id, exchange.body):
                return exchange.body
            raise self._refusal(exchange)
        if not is_awaited:
            return None
        if exchange.is_stream:
            problem = f"the server closed the event stream without a reply to {subject}"
            raise McpFault("reply", problem, "http/reply")
        if not exchange.body.strip():
            problem = f"the server answered {subject} with HTTP {exchange.status} and no reply"
            raise McpFault("reply", problem, "http/reply")
        if exchange.content_type != _JSON and self.watcher:
            kind, body = self._transcript.quote(exchange.content_type), self._transcript.quote(exchange.body)
            problem = f"the reply to {subject} has Content-Type {kind}, not JSON or events: {body}"
            self.watcher.judge("http/content-type", problem)
        self._replied = exchange
        return exchange.body

    def _resume(self, ended: HttpExchange) -> None:
        exchange = HttpExchange("GET", ended.subject, ended.request_id)
        exchange.events = ended.events
        headers = {"Accept": EVENT_STREAM}
        if ended.events.last_event_id:
            headers["Last-Event-ID"] = ended.events.last_event_id
        self._begin(exchange, headers, None, delay_s=max(ended.events.retry_s, _SHORTEST_RETRY_S))

    def _refusal(self, exchange: HttpExchange) -> HttpRefusal:
        status, quote = exchange.status, self._transcript.quote
        message = f"{self._address.display_url} answered {exchange.subject} with HTTP {status}"
        if 300 <= status < 400:
            place = quote(exchange.location.partition("?")[0])
            message += f", a redirect to {place}; none is followed, so give that as the url"
        elif status in (401, 403):
            message += " (check the token in `headers`, or `oauth`)"
        elif status == 404 and "Mcp-Session-Id" in self._headers:
            message += " (it has forgotten the session)"
        elif status in (404, 405):
            message += " (is this the path of its MCP endpoint?)"
        if exchange.body:
            message += f": {quote(exchange.body)}"
        error = _error_for(exchange.request_id, exchange.body)
        body = exchange.body.decode(errors="replace")
        return HttpRefusal(exchange.head, message, subject=exchange.subject, body=body, error=error)


def _error_for(request_id: int | None, body: bytes) -> Json | None:
    """The JSON-RPC error with which a body answers that request."""
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"id": number, "error": dict() as error} if number == request_id:
                return error
    return None
