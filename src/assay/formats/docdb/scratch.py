"""A database to work in: filling it with fixtures, and removing it."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from assay import AssayError
from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.creating import can_be_refilled
from assay.formats.docdb.filling import Filling, Flaw, error_in
from assay.formats.docdb.fixture_files import FixtureFile
from assay.formats.docdb.notes import Note, abandoned, default_notes_folder as default_notes_folder
from assay.protocols.mongo.bson import Int32, number_in
from assay.protocols.mongo.connection import CommandTimeout, Connection, ConnectionLost

Document = dict[str, Any]

_COMMAND_S = 30.0
PROBE_S = 5.0
_NO_COLLECTION = "assay_probe"
_DEFAULT_STRICTNESS = Strictness()


class Scratch:
    """A database that is ours to fill and to drop. If the server cannot empty it, it takes a new name."""

    def __init__(
        self,
        connection: Connection,
        notes_folder: str,
        *,
        borrowed: str | None = None,
        options: Strictness = _DEFAULT_STRICTNESS,
    ) -> None:
        """`borrowed` names a database of the user's to work in, in place of a new one. It must be empty."""
        self._connection = connection
        self._notes_folder = notes_folder
        self._options = options
        self._is_borrowed = bool(borrowed)
        self._may_exist = False
        self._has_swept = self._is_borrowed
        self._fillings: dict[str, Filling] = {}
        self.may_have_users = False
        self.being_filled = ""
        """The collection at which loading stopped, if it did."""
        self.left_behind = 0
        """How many databases it has moved on from."""
        self._note = None if borrowed else Note(notes_folder, connection.address)
        self.name = self._note.database if self._note else str(borrowed)

    def fill(self, fixtures: Mapping[str, FixtureFile], seed: int) -> None:
        """Make it hold these collections, as far as the server takes them, and nothing else."""
        self._fillings = {name: self._filling(name, fixture, seed) for name, fixture in fixtures.items()}
        self._sweep()
        # A server may refuse a batch without saying which document it minds, and keep a part of it.
        while not self._try_to_fill():
            pass

    def flaws(self) -> list[Flaw]:
        """What the server does not hold of the fixtures. Ask before anything else is written."""
        return [flaw for filling in self._fillings.values() for flaw in filling.flaws()]

    def put_back(self, collection: str) -> bool:
        """Put back one fixture's documents, which is much quicker than making it anew. False if that failed."""
        filling = self._fillings.get(collection)
        return bool(filling and can_be_refilled(filling.fixture) and self._delete_all(collection) and filling.insert())

    def load(self, fixtures: Mapping[str, list[Document]], seed: int) -> dict[str, str]:
        """As `fill`, with documents alone. Gives, for each collection that the server does not hold, a reason."""
        self.fill({name: FixtureFile(documents) for name, documents in fixtures.items()}, seed)
        return {flaw.collection: flaw.text for flaw in reversed(self.flaws())}

    def refill(self, collection: str, documents: list[Document], seed: int) -> bool:
        """Make one collection hold these documents instead. False if that failed."""
        return self._delete_all(collection) and self._filling(collection, FixtureFile(documents), seed).insert()

    def forget_flaws(self) -> None:
        self._fillings = {}

    def silence(self, probe: Document | None = None, wait_s: float = PROBE_S) -> str | None:
        """Why the server is taken to be down or wedged, if it is. Any reply will do, but a ping proves too little."""
        try:
            self._connection.command({"find": _NO_COLLECTION, "$db": self.name}, wait_s)
            if probe:
                with contextlib.suppress(ConnectionLost):
                    self._connection.command({**probe, "$db": self.name}, wait_s)
        except (CommandTimeout, ConnectionLost) as error:
            return error.problem.message
        return None

    def silence_after_no_reply(self, *, thorough: bool, wait_s: float = PROBE_S) -> str | None:
        """Also tries a write. If `thorough`, one that any lock left by the request would hold up."""
        delete = {"delete": _NO_COLLECTION, "deletes": [{"q": {}, "limit": Int32(0)}]}
        return self.silence({"dropDatabase": Int32(1)} if thorough else delete, wait_s)

    def drop(self) -> None:
        """If this raises, the note stays for a later run."""
        if refusal := self._clear():
            raise AssayError(f"the database {self.name} could not be dropped: {refusal}")
        if self._note:
            # A write that we stopped waiting for may yet bring the database back.
            if self._connection.left_unanswered:
                self._note.abandon()
            else:
                self._note.remove()
            self._note = None

    def _send(self, command: Document, database: str | None = None) -> Document:
        try:
            return self._connection.command({**command, "$db": database or self.name}, _COMMAND_S)
        except ConnectionLost as error:
            if self.silence():
                raise
            # Some servers hang up on what they do not understand.
            return {"ok": Int32(0), "errmsg": error.problem.message.replace(self._connection.address, "it")}

    def _filling(self, collection: str, fixture: FixtureFile, seed: int) -> Filling:
        known = self._fillings.get(collection)
        if known and known.fixture is fixture and known.seed == seed:
            return known
        return Filling(collection, fixture, seed, self._options, self._send)

    def _sweep(self) -> None:
        """Remove what killed runs left."""
        if self._has_swept:
            return
        self._has_swept = True
        for name in abandoned(self._notes_folder, self._connection.address):
            if not self._empty(name):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(self._notes_folder, name))

    def _try_to_fill(self) -> bool:
        if refusal := self._clear():
            self._move_on(refusal)
        if self._is_borrowed:
            self._require_empty()
        self._may_exist = True
        is_done = True
        for name, filling in self._fillings.items():
            self.being_filled = name
            filling.create()
            is_done &= filling.insert()
        self.being_filled = ""
        return is_done

    def _move_on(self, refusal: str) -> None:
        if not self._note:
            raise AssayError(f"the database {self.name} could not be dropped: {refusal}")
        left, self._note = self._note, Note(self._notes_folder, self._connection.address)
        left.abandon()
        self.left_behind += 1
        self.name = self._note.database

    def _delete_all(self, collection: str) -> bool:
        if error_in(self._send({"delete": collection, "deletes": [{"q": {}, "limit": Int32(0)}]})):
            return False
        # The server is what is being tested, so its word for the delete is not enough.
        return number_in(self._send({"count": collection}).get("n")) == 0

    def _collections(self, database: str) -> list[str] | None:
        """None if the server does not list them all."""
        match self._send({"listCollections": Int32(1), "nameOnly": True}, database):
            case {"cursor": {"firstBatch": list(entries)} as cursor} if not number_in(cursor.get("id")):
                names = [str(entry.get("name")) for entry in entries if type(entry) is dict]
                return [name for name in names if name != "system.views"]
        return None

    def _require_empty(self) -> None:
        """All that is in it afterwards is ours to drop."""
        names = self._collections(self.name)
        if names is None:
            refusal = error_in(self._send({"listCollections": Int32(1), "nameOnly": True})) or "its list has no end"
            raise AssayError(f"cannot tell whether the database {self.name} is empty: {refusal}")
        if names:
            message = f"the database {self.name} is not empty, so it was left alone: it has {', '.join(names[:5])}"
            raise AssayError(message, help="name an empty database in the URI, or drop these collections yourself")

    def _clear(self) -> str | None:
        """Gives why it could not be done."""
        # Users and roles outlive their database. Those of a borrowed one may be how its owner logs in.
        if self.may_have_users and self._note:
            self._send({"dropAllUsersFromDatabase": Int32(1)})
            self._send({"dropAllRolesFromDatabase": Int32(1)})
        self.may_have_users = False
        if self._may_exist and (refusal := self._empty(self.name)):
            return refusal
        self._may_exist = False
        return None

    def _empty(self, database: str) -> str | None:
        refusal = error_in(self._send({"dropDatabase": Int32(1)}, database))
        names = self._collections(database)
        if not names:
            return refusal if names is None else None
        # The role readWrite may drop collections, but no database. And a server may say yes, and do nothing.
        refusals = [error_in(self._send({"drop": name}, database)) for name in names]
        if self._collections(database) == []:
            return None
        return next(filter(None, refusals), "its collections are still there")
