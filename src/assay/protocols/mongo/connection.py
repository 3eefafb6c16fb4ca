"""One connection to a MongoDB-compatible server. A command leaves as one OP_MSG, with nothing added."""

import itertools
import re
import socket
import struct
import time
from collections.abc import Callable
from typing import Any

from assay.model.problems import AssayError
from assay.protocols.mongo import driver
from assay.protocols.mongo.bson import Int32, decode, encode, number_in
from assay.protocols.mongo.uri import MongoUri

_HEADER = struct.Struct("<iiii")
_OP_MSG = 2013
_FLAGS_AND_KIND = bytes(5)
_CHECKSUM_PRESENT, _MORE_TO_COME = 1, 2
_LARGEST_MESSAGE = 48_000_000
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 2.0
# After a failure to connect, calls fail at once for this many times as long as the attempt took.
_REST_FACTOR = 5
_WAIT_S = 1.0

# Azure Cosmos DB's TooManyRequests, and MongoDB's IngressRequestRateLimitExceeded.
_THROTTLED = (16500, 462)
_STATEMENTS = {"insert": "documents", "update": "updates", "delete": "deletes"}
_WRITE_IN_STEPS = ("bulkWrite", "applyOps", "mapReduce", "mapreduce")


class CommandTimeout(AssayError):
    """No reply came in time. The command may still have been applied."""


class ConnectionLost(AssayError):
    """The server cannot be reached, hung up, or sent something that is no reply."""


class UnreadableReply(ConnectionLost):
    """A whole reply came, but it is not valid BSON."""


class Connection:
    """A connection, for one thread at a time. It logs in at once, and again on the call after a failure.

    `trace` is called with "sent" or "received" and each document, those of the login aside. `while_waiting` is
    called about once a second while no reply comes. A `lazy` one logs in at its first command.
    """

    def __init__(
        self,
        uri: str,
        timeout_s: float,
        trace: Callable[[str, dict[str, Any]], object] | None = None,
        *,
        while_waiting: Callable[[], object] = lambda: None,
        lazy: bool = False,
    ) -> None:
        self._uri = MongoUri.parse(uri)
        self.address = self._uri.address
        self.default_database = self._uri.default_database
        self.left_unanswered = False
        """Some command got no reply, and the server may still be working on it."""
        self._connect_timeout_s = timeout_s
        self._trace = trace or (lambda direction, document: None)
        self._request_ids = itertools.count(1)
        self._failure, self._rest_until = "", 0.0
        self._while_waiting = while_waiting
        self._socket: socket.socket | None = None if lazy else self._connect(timeout_s)

    def command(self, document: dict[str, Any], timeout_s: float) -> dict[str, Any]:
        """The reply, whatever its `ok`."""
        deadline = time.monotonic() + timeout_s
        pause_s = _FIRST_PAUSE_S
        while True:
            reply = self._ask(document, deadline, timeout_s)
            asked_s = pause_before_retry(document, reply)
            if asked_s is None:
                return reply
            wait_s = max(asked_s, pause_s)
            if time.monotonic() + wait_s >= deadline:
                raise CommandTimeout(
                    f"{self.address} kept throttling the command for its {timeout_s:.3g} s",
                    help="run fewer suites at once with -j, or raise --timeout",
                )
            time.sleep(wait_s)
            pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def reset(self) -> None:
        """For a server that has been started again: the next command connects anew, and at once."""
        self.close()
        self._rest_until = 0.0

    def _ask(self, document: dict[str, Any], deadline: float, timeout_s: float) -> dict[str, Any]:
        body = encode(document)
        # Held here until the reply is read: after any interruption, a late one must not answer the next command.
        link = self._socket or self._connect(min(timeout_s, self._connect_timeout_s))
        self._socket = None
        try:
            self._trace("sent", document)
            reply = _exchange(link, next(self._request_ids), body, deadline, self._while_waiting)
            self._socket = link
        except TimeoutError:
            raise CommandTimeout(f"{self.address} did not answer within {timeout_s:.3g} s") from None
        except OSError as error:
            raise ConnectionLost(f"lost the connection to {self.address}: {error.strerror or error}") from None
        finally:
            if self._socket is None:
                self.left_unanswered = True
                link.close()
        self._trace("received", reply)
        return reply

    def _connect(self, timeout_s: float) -> socket.socket:
        started = time.monotonic()
        if started >= self._rest_until:
            try:
                return self._open_plain(started + timeout_s) or driver.open_socket(self._uri, timeout_s)
            except OSError as error:
                self._failure = self._uri.hide_secrets(str(error))
                self._rest_until = started + (time.monotonic() - started) * (1 + _REST_FACTOR)
        raise ConnectionLost(
            f"cannot connect to {self.address}: {self._failure}",
            help="check that the server is up, and the URI's login, authSource, tls and tlsCAFile",
        )

    def _open_plain(self, deadline: float) -> socket.socket | None:
        """Spares the driver's slow import. None if the URI needs it, or a primary has to be found."""
        if self._uri.plain_endpoint is None:
            return None
        link = socket.create_connection(self._uri.plain_endpoint, _time_left(deadline))
        try:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            hello = encode({"isMaster": Int32(1), "$db": "admin"})
            reply = _exchange(link, next(self._request_ids), hello, deadline, self._while_waiting)
            if reply.get("ismaster") is not False:
                return link
        except BaseException:
            link.close()
            raise
        link.close()
        return None


def _exchange(
    link: socket.socket, request_id: int, body: bytes, deadline: float, while_waiting: Callable[[], object]
) -> dict[str, Any]:
    payload = _FLAGS_AND_KIND + body
    link.settimeout(_time_left(deadline))
    link.sendall(_HEADER.pack(_HEADER.size + len(payload), request_id, 0, _OP_MSG) + payload)
    length, _, answers, opcode = _HEADER.unpack(_receive(link, _HEADER.size, deadline, while_waiting))
    if opcode != _OP_MSG or not _HEADER.size + len(_FLAGS_AND_KIND) < length <= _LARGEST_MESSAGE:
        raise OSError("the reply is garbled: it is no OP_MSG")
    if answers != request_id:
        raise OSError("the reply is garbled: it answers another request")
    payload = _receive(link, length - _HEADER.size, deadline, while_waiting)
    flags, kind = struct.unpack_from("<IB", payload)
    if kind != 0 or flags & _MORE_TO_COME:
        raise OSError("the reply is garbled: it is not a single document")
    if flags & _CHECKSUM_PRESENT:
        payload = payload[:-4]
    try:
        return decode(payload[len(_FLAGS_AND_KIND) :])
    except AssayError as error:
        raise UnreadableReply(f"the reply cannot be read: {error}") from None


def _receive(link: socket.socket, count: int, deadline: float, while_waiting: Callable[[], object]) -> bytes:
    data = bytearray(count)
    rest = memoryview(data)
    while rest:
        link.settimeout(min(_time_left(deadline), _WAIT_S))
        try:
            received = link.recv_into(rest)
        except TimeoutError:
            while_waiting()
            continue
        if not received:
            raise OSError("the server hung up")
        rest = rest[received:]
    return bytes(data)


def _time_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def pause_before_retry(command: dict[str, Any], reply: dict[str, Any]) -> float | None:
    """How long a throttling server asks us to wait. None if it did not throttle, or may have applied a part."""
    errors = [reply] if number_in(reply.get("ok")) == 0 else _documents(reply.get("writeErrors"))
    if not errors or any(number_in(error.get("code")) not in _THROTTLED for error in errors):
        return None
    written = number_in(reply.get("n"))
    if written or (written is None and _may_stop_halfway(command)):
        return None
    asked = re.search(r"RetryAfterMs=(\d{1,9})", str(errors[0].get("errmsg")))
    return int(asked[1]) / 1000 if asked else 0.0


def _may_stop_halfway(command: dict[str, Any]) -> bool:
    name = next(iter(command), "")
    if name in _STATEMENTS:
        statements = _documents(command.get(_STATEMENTS[name]))
        if len(statements) != 1:
            return True
        if name == "delete":
            return number_in(statements[0].get("limit")) != 1
        return name == "update" and statements[0].get("multi", False) is not False
    if name in _WRITE_IN_STEPS:
        return True
    return any("$out" in stage or "$merge" in stage for stage in _documents(command.get("pipeline")))


def _documents(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
