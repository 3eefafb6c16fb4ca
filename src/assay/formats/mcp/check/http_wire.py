"""The bare connection over HTTP."""

import contextlib
import itertools
import socket
import threading
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from assay.formats.mcp.check.conversation import Conversation
from assay.formats.mcp.check.wire import SESSION_HEADER, VERSION_HEADER, Answer, Headers, Wire, messages_in
from assay.process.http_client import HttpClient
from assay.process.processes import Processes
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.streamable_http import EVENT_STREAM, check_size
from assay.protocols.mcp.transport import RECEIVED, SENT, TimeLimit

_STREAM_END_S = 2.0
# `Processes` looks up only between ticks, so a prompt answer is awaited directly.
_PROMPT_S = 0.05


class RateLimited(Exception):
    """The server did not look at the request. This is no McpFault, so that no probe takes it for an answer."""


class NeedsOwnSession(Exception):
    """The probe would end or replace a session that is only borrowed."""


class HttpWire(Wire):
    """A session of its own, at the address of the main connection."""

    is_http = True

    def __init__(self, known: Conversation, processes: Processes, client: HttpClient) -> None:
        super().__init__(known, processes)
        self.client = client
        self.session: str | None = None
        self.awaits_ends = False
        """Whether a stream is given time to end after its reply."""
        self.is_borrowed = False

    def borrow(self, session: str | None) -> None:
        """Go on in the main connection's session, with ids that it has not used."""
        self.session, self._is_open, self.is_borrowed = session, True, True
        self._numbers = itertools.count(1_000_000)

    def greeting(self, revision: str) -> Json:
        if self.is_borrowed:
            raise NeedsOwnSession
        return super().greeting(revision)

    def send(self, text: str, ids: Sequence[object], headers: Headers) -> Answer:
        return self.exchange("POST", {"Content-Type": "application/json", **headers}, text.encode(), ids)

    def close(self) -> None:
        if self.is_borrowed:
            return
        super().close()
        if self.session:
            with contextlib.suppress(McpFault, RateLimited):
                self.exchange("DELETE", {})
        self.session = None

    def _note_session(self, answer: Answer) -> None:
        self.session = answer.headers.get(SESSION_HEADER.lower())

    def exchange(self, verb: str, headers: Headers, body: bytes | None = None, ids: Sequence[object] = ()) -> Answer:
        if verb == "DELETE" and self.is_borrowed:
            raise NeedsOwnSession
        usual = {"Accept": f"application/json, {EVENT_STREAM}", "User-Agent": "assay", **self.client.address.headers}
        merged = {**usual, VERSION_HEADER: self.revision, SESSION_HEADER: self.session, **headers}
        sent = {name: value for name, value in merged.items() if value is not None}
        changed = ", ".join(f"{name}: {value or '(left out)'}" for name, value in headers.items())
        self.transcript.note(f"{verb} {changed}")
        if body:
            self.transcript.add(SENT, body)
        answer = self.fetch(self.client, verb, sent, body, ids)
        self.transcript.add(RECEIVED, f"HTTP {answer.status} ".encode() + answer.body)
        return answer

    def fetch(
        self, client: HttpClient, verb: str, headers: Mapping[str, str], body: bytes | None, ids: Sequence[object]
    ) -> Answer:
        """One request, with just these headers. A stream is read only if it is to hold replies."""
        download = _Download(client, verb, headers, body, ids, self.known.timeout_s)
        download.start()
        limit = TimeLimit(self._processes, self.known.timeout_s)
        try:
            if not (download.has_enough.wait(_PROMPT_S) or limit.wait(download.has_enough.is_set)):
                raise McpFault("timeout", f"the server did not answer {limit.phrase}")
            download.join(_PROMPT_S)
            if self.awaits_ends:
                self._processes.wait(lambda: not download.is_alive(), _STREAM_END_S)
        finally:
            download.abandon()
        if not download.answer.status:
            raise McpFault("http", f"the request failed: {download.failure}")
        if download.answer.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimited
        return download.answer


class _Download(threading.Thread):
    """Reads one response. http.client blocks, and a server that we started must meanwhile have its pipes drained."""

    def __init__(
        self,
        client: HttpClient,
        verb: str,
        headers: Mapping[str, str],
        body: bytes | None,
        ids: Sequence[object],
        timeout_s: float,
    ) -> None:
        super().__init__(daemon=True)
        self.answer = Answer()
        self.failure = ""
        self.has_enough = threading.Event()
        self._client = client
        self._request = verb, headers, body
        self._ids = ids
        self._timeout_s = timeout_s
        self._link: socket.socket | None = None
        self._is_abandoned = False

    def run(self) -> None:
        try:
            self._link = self._client.connect(self._timeout_s + _STREAM_END_S)
            with self._client.request(self._link, *self._request) as response:
                self._read(response)
        except OSError as error:
            self.failure = error.strerror or str(error)
        finally:
            self.has_enough.set()

    def abandon(self) -> None:
        self._is_abandoned = True
        if self._link:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._link, socket.SHUT_RDWR)

    def _read(self, response: Any) -> None:
        answer = self.answer
        answer.headers = {name.lower(): ", ".join(response.headers.get_all(name)) for name in response.headers}
        answer.status = response.status
        if answer.is_stream and not self._ids:
            return
        body = bytearray()
        while chunk := response.read1(1 << 16):
            body += chunk
            check_size(body)
            if answer.is_stream and b"\n" in chunk and not self.has_enough.is_set():
                self._parse(body)
                if answer.answers(self._ids):
                    self.has_enough.set()
        if not self._is_abandoned:
            self._parse(body)
            answer.has_ended = True

    def _parse(self, body: bytearray) -> None:
        answer = self.answer
        answer.body = bytes(body)
        if answer.is_stream:
            answer.messages = [message for event in answer.events() for message in messages_in(event.get("data", ""))]
        else:
            answer.messages = messages_in(answer.body)
