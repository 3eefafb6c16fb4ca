"""Standing between a stdio client and its server: every byte is passed on, and every message is noted."""

import contextlib
import json
import math
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from http.client import HTTPResponse

from assay import AssayError, Secrets
from assay.formats.mcp.outcomes import objects_in
from assay.formats.mcp.record.sse_bridge import SseBridge
from assay.formats.mcp.record.traffic import Message, Traffic, as_object, messages_in
from assay.process.capture import Log
from assay.process.http_client import HttpAddress, HttpClient
from assay.process.interrupts import Cancelled
from assay.process.launch import describe_exit, launch as start_program
from assay.process.processes import Processes
from assay.process.supervisor import TICK_S, Supervisor
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import META_PREFIX
from assay.protocols.mcp.routing import routing_headers
from assay.protocols.mcp.server import Launch
from assay.protocols.mcp.streamable_http import EVENT_STREAM, ServerSentEvents

# How long a server may go on answering after the client's last word.
_WIND_DOWN_S = 5.0
_PATIENCE_S = 1.5
_LONGEST_LINE = 64 << 20

_CONNECT_LIMIT_S = 10.0
_GOODBYE_LIMIT_S = 1.0
_INTERNAL_ERROR = -32603


class _LineTap(Log):
    """Hands a stream's bytes to `pass_on` as they come, and its whole lines to `note`."""

    def __init__(self, note: Callable[[bytes], None], pass_on: Callable[[bytes], object]) -> None:
        super().__init__()
        self._note = note
        self._pass_on = pass_on
        self._begun = bytearray()

    def write(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._note(bytes(self._begun + end))
            self._begun.clear()
        if len(self._begun) < _LONGEST_LINE:
            self._begun += rest
        self._pass_on(chunk)


def relay(launch: Launch, supervisor: Supervisor, *, client: int, traffic: Traffic, save: Callable[[], None]) -> bool:
    """Relay between the descriptor `client` and the server until either ends. False if the server failed."""
    # A signal then ends a wait, and never a message half noted or a file half written.
    supervisor.interrupts.shielded += 1
    if launch.url:
        return _relay_to_url(launch, supervisor, client=client, traffic=traffic, save=save)
    with contextlib.closing(Processes(supervisor)) as processes:
        server = processes.adopt(
            lambda streams: start_program(launch.command, launch.env, launch.cwd, (streams[0], streams[1], 2)),
            None,
            _LineTap(traffic.server_said, _tell_client),
            merge_stderr=True,
        )
        from_client = _LineTap(traffic.client_said, lambda chunk: processes.write(server, chunk))
        closed = math.inf
        with contextlib.suppress(Cancelled):
            _read_client(supervisor, client, from_client, lambda: server.exit_code is not None)
            if server.exit_code is None:
                processes.close_stdin(server)
                closed = time.monotonic()
                processes.wait(lambda: server.exit_code is not None, _WIND_DOWN_S)
        # Most clients lose patience, and send a signal, before the wind-down is over.
        traffic.outlived_input = server.exit_code is None and time.monotonic() - closed > _PATIENCE_S
        if server.exit_code:
            traffic.warn(f"the server {describe_exit(server.exit_code)}")
        # Before the server is ended, which may take longer than the client waits.
        save()
        return not server.exit_code


def _relay_to_url(
    launch: Launch, supervisor: Supervisor, *, client: int, traffic: Traffic, save: Callable[[], None]
) -> bool:
    turn = threading.Lock()

    def from_server(line: bytes, is_its_own: bool) -> None:
        with turn:
            if is_its_own:
                traffic.server_said(line)
            _tell_client(line + b"\n")

    def to_server(line: bytes) -> None:
        with turn:
            traffic.client_said(line)
        try:
            renew_token()
        except McpFault as fault:
            bridge.failures.append(Secrets(launch.secrets()).hide(fault.message))
        bridge.send(line)

    address = HttpAddress(launch.url or "", launch.headers)
    renew_token = _sign_in(launch, address, supervisor)
    bridge = HttpBridge(address, from_server, launch.type)
    with contextlib.suppress(Cancelled):
        _read_client(supervisor, client, _LineTap(to_server, lambda chunk: None), lambda: False)
        supervisor.wait(bridge.is_idle, time.monotonic() + _WIND_DOWN_S)
    with turn:
        for failure in bridge.failures:
            traffic.warn(failure)
        save()
    bridge.close()
    return not bridge.failures


def _sign_in(launch: Launch, address: HttpAddress, supervisor: Supervisor) -> Callable[[], None]:
    """Put a token in the address's headers, if there is to be one. Gives what keeps it fresh."""
    try:
        session = launch.sign_in(address, lambda done, limit_s: supervisor.wait(done, time.monotonic() + limit_s))
    except McpFault as fault:
        raise AssayError(Secrets(launch.secrets()).hide(fault.message)) from None
    return session.renew if session else lambda: None


def _read_client(supervisor: Supervisor, client: int, tap: _LineTap, server_has_gone: Callable[[], bool]) -> None:
    while not server_has_gone():
        if supervisor.wait_for(client, select.POLLIN, time.monotonic() + TICK_S):
            try:
                chunk = os.read(client, 1 << 16)
            except BlockingIOError:
                continue
            except OSError:
                return
            if not chunk:
                return
            tap.write(chunk)


def _tell_client(data: bytes) -> None:
    rest, descriptor = memoryview(data), sys.stdout.fileno()
    # A client that has gone is found out by its end of input.
    with contextlib.suppress(OSError):
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                select.select([], [descriptor], [])


class HttpBridge:
    """Carries a stdio client's messages, unchanged, to an HTTP server. Its requests may overlap.

    `deliver` is called from several threads, with a line and whether the server said it or we did.
    """

    def __init__(self, address: HttpAddress, deliver: Callable[[bytes, bool], None], kind: str | None) -> None:
        self.failures: list[str] = []
        self._client = HttpClient(address)
        self._tools: dict[str, Message] = {}
        self._headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._kind = kind
        self._sse: SseBridge | None = None
        self._opening_sse = threading.Lock()
        self._deliver = deliver
        self._posts: dict[threading.Thread, str] = {}
        self._cancelled: set[str] = set()
        self._stateless_links: dict[str, socket.socket] = {}
        self._is_stateless = False
        self._handshake: threading.Thread | None = None

    def send(self, line: bytes) -> None:
        for message in messages_in(line):
            if message.get("method") == "notifications/cancelled":
                self._cancel(repr(as_object(message.get("params")).get("requestId")))
                if self._is_stateless:
                    continue
            elif "method" in message and "id" in message:
                self._is_stateless = bool(self._routing_headers(message))
            post = threading.Thread(target=self._post, args=(message, self._handshake), daemon=True)
            post.start()
            if message.get("method") in ("initialize", "notifications/initialized"):
                self._handshake = post
            if message.get("method") != "subscriptions/listen":
                self._posts = {thread: key for thread, key in self._posts.items() if thread.is_alive()}
                self._posts[post] = repr(message.get("id")) if "method" in message else ""

    def _cancel(self, key: str) -> None:
        self._cancelled.add(key)
        # A stateless server hears of it by the end of the request's stream.
        if link := self._stateless_links.get(key):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def is_idle(self) -> bool:
        return not any(post.is_alive() and key not in self._cancelled for post, key in self._posts.items())

    def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with contextlib.suppress(OSError), self._open("DELETE", _GOODBYE_LIMIT_S):
                pass

    def _post(self, message: Message, handshake: threading.Thread | None) -> None:
        if handshake:
            handshake.join()
        try:
            failure = self._post_and_deliver(message)
        except McpFault as fault:
            failure = fault.message
        except (OSError, ValueError) as error:
            # Such an error's own text may quote the URL, with its secrets.
            failure = f"cannot reach the server: {getattr(error, 'strerror', None) or type(error).__name__}"
        if failure and "method" in message and "id" in message:
            if repr(message["id"]) in self._cancelled:
                return
            # An older server is expected to refuse the probe for a newer revision.
            if message["method"] != "server/discover":
                self.failures.append(failure)
            refusal = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": _INTERNAL_ERROR, "message": failure}}
            self._deliver(json.dumps(refusal).encode(), False)
        elif message.get("method") == "notifications/initialized" and not self._sse:
            threading.Thread(target=self._listen, daemon=True).start()

    def _post_and_deliver(self, message: Message) -> str | None:
        """Send one message and deliver what comes back. Gives why no reply came, if none did."""
        if self._sse or self._kind == "sse":
            return self._opened_sse().post(message)
        method, body = message.get("method"), json.dumps(message).encode()
        routing = self._routing_headers(message)
        key = repr(message.get("id")) if routing else None
        with self._open("POST", None, body, routing, key) as response:
            session = response.getheader("Mcp-Session-Id")
            if method == "initialize" and session:
                self._headers = self._headers | {"Mcp-Session-Id": session}
            for said in _messages_of(response):
                is_reply = "method" not in said and said.get("id") == message.get("id")
                if is_reply:
                    self._learn_from_reply(method, as_object(said.get("result")))
                if is_reply or response.status < 300:
                    self._deliver(json.dumps(said).encode(), True)
                if is_reply:
                    return None
        if method == "initialize" and response.status in (400, 404, 405) and not self._kind:
            with contextlib.suppress(McpFault):
                return self._opened_sse().post(message)
        return f"the server answered HTTP {response.status} {response.reason}, with no reply"

    def _opened_sse(self) -> SseBridge:
        with self._opening_sse:
            self._sse = self._sse or SseBridge(self._client, lambda line: self._deliver(line, True))
            return self._sse

    def _learn_from_reply(self, method: object, result: Message) -> None:
        """Keep what the headers of later requests need."""
        if method == "initialize" and result.get("protocolVersion"):
            self._headers = self._headers | {"Mcp-Protocol-Version": str(result["protocolVersion"])}
        elif method == "tools/list":
            self._tools |= {str(tool.get("name")): tool for tool in objects_in(result.get("tools"))}

    def _listen(self) -> None:
        """Pass on what the server says outside any request. It need not offer such a stream."""
        with contextlib.suppress(OSError), self._open("GET", None) as response:
            if response.status != 200:
                return
            for said in _messages_of(response):
                self._deliver(json.dumps(said).encode(), True)

    @contextlib.contextmanager
    def _open(
        self,
        method: str,
        limit_s: float | None,
        body: bytes | None = None,
        headers: Mapping[str, str] = {},
        key: str | None = None,
    ) -> Iterator[HTTPResponse]:
        """With a `key`, cancelling the request of that id closes the connection."""
        link = self._client.connect(limit_s or _CONNECT_LIMIT_S)
        link.settimeout(limit_s)
        if key:
            self._stateless_links[key] = link
        sent = {**self._headers, **self._client.address.headers, **headers}
        try:
            with self._client.request(link, method, sent, body) as response:
                yield response
        finally:
            self._stateless_links.pop(key or "", None)

    def _routing_headers(self, message: Message) -> dict[str, str]:
        params = as_object(message.get("params"))
        revision = as_object(params.get("_meta")).get(f"{META_PREFIX}protocolVersion")
        if not revision:
            return {}
        method = str(message.get("method"))
        tool = self._tools.get(str(params.get("name"))) if method == "tools/call" else None
        return {"Mcp-Protocol-Version": str(revision), **routing_headers(method, params, tool)}


def _messages_of(response: HTTPResponse) -> Iterator[Message]:
    is_stream = response.getheader("Content-Type", "").startswith(EVENT_STREAM)
    bodies = ServerSentEvents().messages(response) if is_stream else [response.read()]
    for body in bodies:
        yield from messages_in(body)
