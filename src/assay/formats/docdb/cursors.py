"""Following a cursor through getMore, and closing those that a suite leaves open."""

import time
from collections.abc import Callable
from typing import Any

from assay.protocols.mongo.bson import Int32, Int64, number_in
from assay.protocols.mongo.connection import CommandTimeout

Document = dict[str, Any]
Send = Callable[[Document], Document]

MAX_DOCUMENTS = 1_000_000
# A getMore must belong to the session, transaction and API version of the command that made its cursor.
_INHERITED = ("lsid", "txnNumber", "autocommit", "apiVersion", "apiStrict", "apiDeprecationErrors")


class BrokenCursor(Exception):
    """The server's batches do not add up to one result."""


def open_cursor(reply: Document) -> Document | None:
    match reply:
        case {"cursor": {"id": Int64(number) | Int32(number), "ns": str()}} if number:
            return dict(reply["cursor"])
    return None


def batch_size(request: Document) -> Any:
    options = request.get("cursor")
    return (options if type(options) is dict else request).get("batchSize")


def followed(request: Document, reply: Document, send: Send, timeout_s: float) -> Document:
    """`reply` with every document in its batch, and the last id. If a getMore fails, its reply."""
    deadline = time.monotonic() + timeout_s
    cursor = open_cursor(reply)
    batch = "nextBatch" if "getMore" in request else "firstBatch"
    if not cursor or type(cursor.get(batch)) is not list:
        return reply
    documents = list(cursor[batch])
    database, _, collection = cursor["ns"].partition(".")
    options = {name: request[name] for name in _INHERITED if name in request}
    if number_in(batch_size(request)):
        options["batchSize"] = batch_size(request)
    last = reply
    while still_open := open_cursor(last):
        if len(documents) > MAX_DOCUMENTS:
            raise BrokenCursor(f"the cursor has not ended within the limit of {MAX_DOCUMENTS:,} documents")
        if time.monotonic() > deadline:
            raise CommandTimeout(f"the cursor did not end within {timeout_s:.3g} s")
        last = send({"getMore": still_open["id"], "collection": collection, **options, "$db": database})
        if number_in(last.get("ok")) == 0:
            return last
        documents += _next_batch(last, cursor["ns"])
    return {**reply, "cursor": {**cursor, batch: documents, "id": last["cursor"]["id"]}}


def _next_batch(reply: Document, namespace: str) -> list[Any]:
    match reply.get("cursor"):
        case {"nextBatch": list(batch), "id": Int64(), "ns": ns} if ns == namespace and number_in(reply.get("ok")) == 1:
            return batch
    raise BrokenCursor("the reply to getMore lacks `ok`, or a cursor with nextBatch, an int64 id and the same ns")


class OpenCursors:
    def __init__(self) -> None:
        self.ids: set[Any] = set()
        """Of every cursor that has been open."""
        self._kills: dict[Any, Document] = {}

    def note(self, request: Document, reply: Document) -> None:
        if cursor := open_cursor(reply):
            database, _, collection = cursor["ns"].partition(".")
            self.ids.add(cursor["id"])
            self._kills[cursor["id"]] = {"killCursors": collection, "cursors": [cursor["id"]], "$db": database}
        elif "cursor" in reply and type(request.get("getMore")) is Int64:
            self._kills.pop(request["getMore"], None)

    def closing_commands(self) -> list[Document]:
        return list(self._kills.values())
