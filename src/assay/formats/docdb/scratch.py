"""A database to work in: filling it with fixtures, and removing it.

Each has a note, by which a later run removes what a killed one left. That is a file named as its database, on which its
owner holds a lock for as long as it lives.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import random
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from assay import AssayError
from assay.formats.docdb.extjson import compact_text
from assay.protocols.mongo.bson import Int32, number_in
from assay.protocols.mongo.connection import Connection

Document = dict[str, Any]

_NOTE_VERSION = 1
_DATABASE_NAME = re.compile(r"assay_[0-9a-f]{16}")
_COMMAND_S = 30.0
_BATCH = 1000
_UNAUTHORIZED = 13
_ONLY_ONE = "for a user who may use only one database, --use-uri-database works in the URI's, which must be empty"


def default_notes_folder() -> str:
    """Not in the workspace, which may be deleted at any time."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    for folder in (f"{state}/assay/docdb", f"{tempfile.gettempdir()}/assay-docdb-{os.getuid()}"):
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if os.stat(folder).st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    raise AssayError("there is nowhere to note a scratch database", help="set XDG_STATE_HOME to a writable folder")


def _note_content(address: str) -> bytes:
    return json.dumps({"version": _NOTE_VERSION, "server": address}).encode()


class Note:
    """The note of a database with a new, random name."""

    def __init__(self, folder: str, address: str) -> None:
        self.database = f"assay_{os.urandom(8).hex()}"
        self._path = os.path.join(folder, self.database)
        try:
            os.makedirs(folder, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            # Locked before it is written: an empty note is nobody's to act on.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            os.write(self._descriptor, _note_content(address))
        except OSError as error:
            raise AssayError(f"a scratch database cannot be noted here: {error.strerror}", folder) from None

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)
        self.abandon()

    def abandon(self) -> None:
        """Leave the database to a later run."""
        os.close(self._descriptor)


def abandoned(folder: str, address: str) -> Iterator[str]:
    """The databases on this server whose owners are dead. Each one's note is locked while the caller has it."""
    for name in filter(_DATABASE_NAME.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError), open(os.path.join(folder, name), "r+b") as note:
            if note.read() == _note_content(address):
                fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield name


def _error_in(reply: Document) -> str | None:
    """What the server holds against a command, if anything."""
    errors = reply.get("writeErrors")
    error = errors or reply.get("writeConcernError")
    if errors and isinstance(errors, list):
        error = errors[0]
    if not error and number_in(reply.get("ok")) == 1:
        return None
    error = error if isinstance(error, dict) else reply
    code = number_in(error.get("code"))
    text = str(error.get("errmsg") or compact_text(reply))[:500]
    if code:
        text += f" (code {code:.0f})"
    return f"{text}; {_ONLY_ONE}" if code == _UNAUTHORIZED else text


def _collections(listing: Document) -> list[str]:
    return [entry["name"] for entry in listing["cursor"]["firstBatch"] if entry["name"] != "system.views"]


def _shuffled(collection: str, documents: Sequence[Document], seed: int) -> list[int]:
    return random.Random(f"{seed}/{collection}").sample(range(len(documents)), len(documents))


class Scratch:
    """A database that is ours to fill and to drop."""

    def __init__(self, connection: Connection, notes_folder: str, *, borrowed: str | None = None) -> None:
        """`borrowed` names a database of the user's to work in, in place of a new one. It must be empty."""
        self._connection = connection
        self._is_borrowed = bool(borrowed)
        self._may_exist = False
        self.may_have_users = False
        self._note: Note | None = None
        if borrowed:
            self.name = borrowed
            return
        self._note = Note(notes_folder, connection.address)
        self.name = self._note.database
        for name in abandoned(notes_folder, connection.address):
            if not self._empty(name):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(notes_folder, name))

    def load(self, fixtures: Mapping[str, list[Document]], seed: int) -> dict[str, str]:
        """Make it hold these collections and nothing else. Gives, for each that the server refused, the reason."""
        self._clear()
        if self._is_borrowed:
            self._require_empty()
        self._may_exist = True
        refusals = {name: self._fill(name, documents, seed) for name, documents in fixtures.items()}
        return {name: refusal for name, refusal in refusals.items() if refusal}

    def refill(self, collection: str, documents: list[Document], seed: int) -> bool:
        """Put back one collection's documents, which is much quicker than making it anew. False if that failed."""
        emptied = not _error_in(self._send({"delete": collection, "deletes": [{"q": {}, "limit": Int32(0)}]}))
        # The server is what is being tested, so its word for the delete is not enough.
        if not emptied or number_in(self._send({"count": collection}).get("n")) != 0:
            return False
        return self._insert_all(collection, [documents[i] for i in _shuffled(collection, documents, seed)])

    def drop(self) -> None:
        """If this raises, the note stays for a later run."""
        self._clear()
        if self._note:
            # A write that we stopped waiting for may yet bring the database back.
            if self._connection.left_unanswered:
                self._note.abandon()
            else:
                self._note.remove()
            self._note = None

    def _send(self, command: Document, database: str | None = None) -> Document:
        return self._connection.command({**command, "$db": database or self.name}, _COMMAND_S)

    def _require_empty(self) -> None:
        """All that is in it afterwards is ours to drop."""
        listing = self._send({"listCollections": Int32(1), "nameOnly": True})
        if refusal := _error_in(listing):
            raise AssayError(f"cannot tell whether the database {self.name} is empty: {refusal}")
        names = _collections(listing)
        if names or number_in(listing["cursor"].get("id")):
            message = f"the database {self.name} is not empty, so it was left alone: it has {', '.join(names[:5])}"
            raise AssayError(message, help="name an empty database in the URI, or drop these collections yourself")

    def _clear(self) -> None:
        # Users and roles outlive their database. Those of a borrowed one may be how its owner logs in.
        if self.may_have_users and self._note:
            self._send({"dropAllUsersFromDatabase": Int32(1)})
            self._send({"dropAllRolesFromDatabase": Int32(1)})
        self.may_have_users = False
        if self._may_exist and (refusal := self._empty(self.name)):
            raise AssayError(f"the database {self.name} could not be dropped: {refusal}")
        self._may_exist = False

    def _empty(self, database: str) -> str | None:
        refusal = _error_in(self._send({"dropDatabase": Int32(1)}, database))
        if not refusal:
            return None
        # The role readWrite may drop collections, but no database.
        listing = self._send({"listCollections": Int32(1), "nameOnly": True}, database)
        if _error_in(listing) or number_in(listing["cursor"].get("id")):
            return refusal
        for name in _collections(listing):
            if refusal := _error_in(self._send({"drop": name}, database)):
                return refusal
        return None

    def _fill(self, collection: str, documents: list[Document], seed: int) -> str | None:
        if not documents:
            if refusal := _error_in(self._send({"create": collection})):
                return f"the server refused to create the empty collection: {refusal}"
            return None
        order = _shuffled(collection, documents, seed)
        if self._insert_all(collection, [documents[index] for index in order]):
            return None
        # A server may refuse a batch without saying which document it minds, or only for its size.
        self._send({"drop": collection})
        for index in order:
            document = documents[index]
            if refusal := self._insert(collection, [document]):
                shown = f"_id {compact_text(document['_id'])}" if "_id" in document else compact_text(document)
                return f"the server refused document {index + 1} ({shown[:200]}): {refusal}"
        held = number_in(self._send({"count": collection}).get("n"))
        if held != len(documents):
            return f"the server does not hold the {len(documents)} documents it took"
        return None

    def _insert_all(self, collection: str, documents: list[Document]) -> bool:
        batches = (documents[start : start + _BATCH] for start in range(0, len(documents), _BATCH))
        return not any(self._insert(collection, batch) for batch in batches)

    def _insert(self, collection: str, documents: list[Document]) -> str | None:
        reply = self._send({"insert": collection, "documents": documents})
        if refusal := _error_in(reply):
            return refusal
        if number_in(reply.get("n")) != len(documents):
            return f"it answered {compact_text(reply)[:500]}"
        return None


# Notes of scratch databases, by which a later run removes what a killed one left.
#
# A note is a file named as its database. Its owner holds a lock on it for as long as it lives.
