"""Session ids that are fresh for each attempt at a suite, since a server remembers a session's transactions."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from assay.formats.docdb.case import Case
from assay.formats.docdb.cursors import Document
from assay.formats.docdb.patterns import is_uuid
from assay.formats.docdb.saved import with_leaves
from assay.protocols.mongo.bson import Binary, Int32


def _fresh_id() -> Binary:
    return Binary(uuid.uuid4().bytes, 4)


def id_text(session_id: Binary) -> str:
    return str(uuid.UUID(bytes=session_id.data))


def _id_in(request: Document) -> Binary | None:
    match request.get("lsid"):
        case {"id": Binary() as session_id} if is_uuid(session_id):
            return session_id
    return None


def _swapped(document: Document, swaps: Mapping[Binary, Binary]) -> Document:
    def swap(leaf: Any) -> Any:
        if type(leaf) is str:
            for old, new in swaps.items():
                leaf = leaf.replace(id_text(old), id_text(new))
        return swaps.get(leaf, leaf) if type(leaf) is Binary else leaf

    return dict(with_leaves(document, swap)) if swaps else document


class Sessions:
    def __init__(self, cases: Iterable[Case]) -> None:
        self.named: dict[str, Binary] = defaultdict(_fresh_id)
        self._fresh = {written: _fresh_id() for case in cases if (written := _id_in(case.request))}
        self._written = {fresh: written for written, fresh in self._fresh.items()}
        self._transactions: dict[Binary, Any] = {}
        """For each session that was used, the number of its last transaction, if any."""

    def outgoing(self, request: Document, session: str) -> Document:
        request = _swapped(request, self._fresh)
        if session:
            request = {**request, "lsid": {"id": self.named[session]}}
        if session_id := _id_in(request):
            self._transactions.setdefault(session_id, None)
        return request

    def note(self, request: Document, reply: Document) -> None:
        session_id = _id_in(request)
        # A number that is too old starts nothing, and the transaction before it stays open.
        is_too_old = reply.get("codeName") == "TransactionTooOld"
        if session_id and request.get("startTransaction") is True and not is_too_old:
            self._transactions[session_id] = request.get("txnNumber")

    def incoming(self, reply: Document) -> Document:
        return _swapped(reply, self._written)

    def closing_commands(self) -> list[Document]:
        """endSessions alone would leave a transaction its locks for a minute."""
        commands: list[Document] = [
            {"abortTransaction": Int32(1), "lsid": {"id": session_id}, "txnNumber": number, "autocommit": False}
            for session_id, number in self._transactions.items()
            if number is not None
        ]
        if self._transactions:
            commands.append({"endSessions": [{"id": session_id} for session_id in self._transactions]})
        return [{**command, "$db": "admin"} for command in commands]
