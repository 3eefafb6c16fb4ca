"""Carrying a stdio client's messages to a server that speaks the older HTTP+SSE transport."""

import json
import threading
import time
from collections.abc import Callable

from assay.formats.mcp.record.traffic import Message, messages_in
from assay.process.http_client import HttpClient
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.sse import endpoint_address
from assay.protocols.mcp.streamable_http import EVENT_STREAM, HttpExchange

_OPENING_S = 10.0
_POLL_S = 0.01


class SseBridge:
    """One event stream, and the endpoint that it names. Its methods may be called from several threads."""

    def __init__(self, client: HttpClient, deliver: Callable[[bytes], None]) -> None:
        """Open the stream. Raises McpFault if it names no endpoint."""
        self._address = client.address
        self._deliver = deliver
        self._awaited: set[str] = set()
        self._changed = threading.Condition()
        self._stream = stream = HttpExchange("GET", "the event stream", None)
        headers = {"Accept": EVENT_STREAM, **self._address.headers}
        arguments = {"headers": headers, "data": None, "deliver": self._take}
        threading.Thread(target=stream.run, args=[client], kwargs=arguments, daemon=True).start()
        end = time.monotonic() + _OPENING_S
        while stream.events.endpoint is None and not stream.has_ended and time.monotonic() < end:
            time.sleep(_POLL_S)
        if stream.events.endpoint is None:
            stream.abandon()
            why = stream.failure or f"HTTP {stream.status}"
            raise McpFault("http", f"the server gave no event stream with an `endpoint` event ({why})")
        self._client = client.at(endpoint_address(self._address, stream.events.endpoint))

    def post(self, message: Message) -> str | None:
        """Send one message, and wait for its reply if it has one. Gives why none came, if none did."""
        key = json.dumps(message.get("id"))
        is_request = "method" in message and "id" in message
        if is_request:
            self._awaited.add(key)
        headers = {"Content-Type": "application/json", **self._address.headers}
        link = self._client.connect(_OPENING_S)
        link.settimeout(None)
        with self._client.request(link, "POST", headers, json.dumps(message).encode()) as response:
            if response.status >= 300:
                return f"the server answered HTTP {response.status} {response.reason}, with no reply"
        if not is_request:
            return None
        with self._changed:
            self._changed.wait_for(lambda: key not in self._awaited or self._stream.has_ended)
        return "the server closed its event stream, with no reply" if key in self._awaited else None

    def _take(self, item: bytes | HttpExchange) -> None:
        if isinstance(item, bytes):
            for said in messages_in(item):
                self._deliver(json.dumps(said).encode())
                if "method" not in said:
                    self._awaited.discard(json.dumps(said.get("id")))
        with self._changed:
            self._changed.notify_all()
