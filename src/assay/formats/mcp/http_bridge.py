"""A stdio client's messages, carried unchanged to a streamable HTTP server. Its requests may overlap."""

import contextlib
import http.client
import json
import threading
from collections.abc import Callable, Iterator, Mapping

from assay.formats.mcp.exchange import Message, as_object, messages_in
from assay.formats.mcp.outcomes import objects_in
from assay.process.http_client import HttpAddress, HttpClient
from assay.protocols.mcp.client import routing_headers
from assay.protocols.mcp.protocol import META_PREFIX
from assay.protocols.mcp.streamable_http import EVENT_STREAM, ServerSentEvents

_CONNECT_LIMIT_S = 10.0
_GOODBYE_LIMIT_S = 1.0
_INTERNAL_ERROR = -32603


class HttpBridge:
    """`deliver` is called from several threads, with a line and whether the server said it or we did."""

    def __init__(self, address: HttpAddress, deliver: Callable[[bytes, bool], None]) -> None:
        self.failures: list[str] = []
        self._client = HttpClient(address)
        self._tools: dict[str, Message] = {}
        self._headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._headers |= address.headers
        self._deliver = deliver
        self._posts: list[threading.Thread] = []
        self._handshake: threading.Thread | None = None

    def send(self, line: bytes) -> None:
        for message in messages_in(line):
            post = threading.Thread(target=self._post, args=(message, self._handshake), daemon=True)
            post.start()
            if message.get("method") in ("initialize", "notifications/initialized"):
                self._handshake = post
            if message.get("method") != "subscriptions/listen":
                self._posts = [*filter(threading.Thread.is_alive, self._posts), post]

    def is_idle(self) -> bool:
        return not any(post.is_alive() for post in self._posts)

    def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with contextlib.suppress(OSError), self._open("DELETE", _GOODBYE_LIMIT_S):
                pass

    def _post(self, message: Message, handshake: threading.Thread | None) -> None:
        if handshake:
            handshake.join()
        try:
            failure = self._exchange(message)
        except (OSError, ValueError) as error:
            # Such an error's own text may quote the URL, with its secrets.
            failure = f"cannot reach the server: {getattr(error, 'strerror', None) or type(error).__name__}"
        if failure and "method" in message and "id" in message:
            # An older server is expected to refuse the probe for a newer revision.
            if message["method"] != "server/discover":
                self.failures.append(failure)
            refusal = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": _INTERNAL_ERROR, "message": failure}}
            self._deliver(json.dumps(refusal).encode(), False)
        elif message.get("method") == "notifications/initialized":
            threading.Thread(target=self._listen, daemon=True).start()

    def _exchange(self, message: Message) -> str | None:
        """Why no reply came, if none did."""
        with self._open("POST", None, json.dumps(message).encode(), self._routing_headers(message)) as response:
            is_handshake, answered = message.get("method") == "initialize", False
            if is_handshake and (session := response.getheader("Mcp-Session-Id")):
                self._headers = self._headers | {"Mcp-Session-Id": session}
            for said in _messages_of(response):
                is_reply = "method" not in said and said.get("id") == message.get("id")
                if is_reply and is_handshake and (revision := as_object(said.get("result")).get("protocolVersion")):
                    self._headers = self._headers | {"Mcp-Protocol-Version": str(revision)}
                if is_reply and message.get("method") == "tools/list":
                    listed = objects_in(as_object(said.get("result")).get("tools"))
                    self._tools |= {str(tool.get("name")): tool for tool in listed}
                if is_reply or response.status < 300:
                    self._deliver(json.dumps(said).encode(), True)
                if answered := is_reply:
                    break
            return None if answered else f"the server answered HTTP {response.status} {response.reason}, with no reply"

    def _listen(self) -> None:
        """For what the server says outside any request. It need not offer such a stream."""
        with contextlib.suppress(OSError), self._open("GET", None) as response:
            for said in _messages_of(response) if response.status == 200 else ():
                self._deliver(json.dumps(said).encode(), True)

    @contextlib.contextmanager
    def _open(
        self, method: str, limit_s: float | None, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Iterator[http.client.HTTPResponse]:
        link = self._client.connect(limit_s or _CONNECT_LIMIT_S)
        link.settimeout(limit_s)
        with self._client.request(link, method, {**self._headers, **headers}, body) as response:
            yield response

    def _routing_headers(self, message: Message) -> dict[str, str]:
        params = as_object(message.get("params"))
        if not (revision := as_object(params.get("_meta")).get(f"{META_PREFIX}protocolVersion")):
            return {}
        method = str(message.get("method"))
        tool = self._tools.get(str(params.get("name"))) if method == "tools/call" else None
        return {"Mcp-Protocol-Version": str(revision), **routing_headers(method, params, tool)}


def _messages_of(response: http.client.HTTPResponse) -> Iterator[Message]:
    is_stream = response.getheader("Content-Type", "").startswith(EVENT_STREAM)
    for body in ServerSentEvents().messages(response) if is_stream else [response.read()]:
        yield from messages_in(body)
