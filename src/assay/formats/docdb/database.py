"""One worker's connection and scratch database, and what is known of that database's contents."""

import os
from collections.abc import Mapping
from typing import Any, Self

from assay import AssayError, Fixture, FixtureContext, Problem
from assay.files.paths import absolute
from assay.files.terminal import one_line
from assay.formats.docdb.effects import Effects
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.fixture_files import read_fixture
from assay.formats.docdb.options import DEBUG, RELOAD_ALWAYS, SEED, USE_URI_DATABASE
from assay.formats.docdb.scratch import Document, Scratch, default_notes_folder
from assay.formats.docdb.server import given_uri
from assay.formats.docdb.source import SERVER
from assay.protocols.mongo.connection import CommandTimeout, Connection, ConnectionLost

_CONNECT_S = 10.0
_SERVERS_OWN = ("admin", "config", "local")


class WorkerDatabase(Fixture):
    """The database in which one worker runs its suites. Fixtures are loaded again only if they may have changed."""

    connection: Connection

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._request = context.request
        self._scratch: Scratch | None = None
        self._is_private = False
        self.is_shared = bool(self._request.option(USE_URI_DATABASE))
        """Other workers take turns in the same database."""
        self.unanswered = ""
        """The name of a case that got no reply, for as long as the server has not been heard from since."""
        self._files: Mapping[str, str] = {}
        self._documents: dict[str, list[Document]] = {}
        self._unreadable: dict[str, str] = {}
        self._refusals: dict[str, str] = {}
        self._rewritten: set[str] = set()
        self._is_dirty = True
        self._reloads = 0
        self._server_failure: str | None = None

    @property
    def scratch(self) -> Scratch:
        assert self._scratch
        return self._scratch

    def setup(self) -> Self | None:
        """None if there is no server."""
        context = self._context
        uri = given_uri(context.request, context.target)
        private = None
        if uri is None:
            private = context.fixtures[SERVER.kind]
            if not private:
                return None
            uri = private.uri
        if uri == "":
            raise AssayError("the URI is empty", help="is the variable that it comes from set?")
        self._is_private = bool(private)
        trace = self._trace if self._request.option(DEBUG) else None
        self.connection = Connection(uri, _CONNECT_S, trace)
        if self.is_shared:
            self._scratch = Scratch(self.connection, notes_folder="", borrowed=self._borrowed())
        elif private:
            self._scratch = Scratch(self.connection, private.folder)
        else:
            self._scratch = Scratch(self.connection, default_notes_folder())
        return self

    def _borrowed(self) -> str:
        name = self.connection.default_database
        if not name or name.lower() in _SERVERS_OWN:
            remedy = "name an empty one in the URI's path: mongodb://HOST/cts"
            raise AssayError(f"--use-uri-database cannot work in {name or 'a URI without a database'}", help=remedy)
        return name

    def _trace(self, direction: str, document: dict[str, Any]) -> None:
        if "pwd" in document:
            document = {**document, "pwd": "***"}
        line = self._context.request.secrets.hide(f"{self.connection.address} {direction} {compact_text(document)}")
        os.write(2, f"{one_line(line)}\n".encode(errors="backslashreplace"))

    def prepare(self, files: Mapping[str, str], effects: Effects) -> None:
        """Make the database hold just these fixtures, for a suite with these effects."""
        if self._server_failure:
            raise AssayError(self._server_failure)
        if files != self._files:
            self._read(files)
        always = self.is_shared or self._request.option(RELOAD_ALWAYS)
        stale = self._is_dirty or effects.sees_history or always
        self._is_dirty = True
        try:
            if stale or not all(map(self._refill, sorted(self._rewritten))):
                self._refusals = self.scratch.load(self._documents, self._request.option(SEED))
        except (ConnectionLost, CommandTimeout) as error:
            # Each of the remaining suites would wait as long again.
            self._server_failure = f"the fixtures could not be loaded: {error}"
            raise AssayError(self._server_failure) from None
        self.unanswered = ""
        self._is_dirty = False
        self._rewritten = set()
        faults = [text for name, text in self._unreadable.items() if effects.needs(name)]
        faults += [f"{files[name]}: {text}" for name, text in self._refusals.items() if effects.needs(name)]
        if faults:
            raise AssayError("\n".join(faults))
        self.scratch.may_have_users = effects.makes_users
        self._is_dirty = effects.changes_more
        self._rewritten = set(effects.rewritten)

    def reload(self) -> None:
        self._reloads += 1
        self.scratch.load(self._documents, self._request.option(SEED) + self._reloads)

    def ask(self, command: Document) -> Document:
        return self.connection.command(command, _CONNECT_S)

    def mark_dirty(self) -> None:
        self._is_dirty = True

    def _read(self, files: Mapping[str, str]) -> None:
        self._files = {}
        self._documents = {}
        self._unreadable = {}
        self._is_dirty = True
        for name, path in files.items():
            try:
                self._documents[name] = read_fixture(absolute(path, self._context.request.root), path).documents
            except AssayError as error:
                self._unreadable[name] = str(error)
        self._files = files

    def _refill(self, name: str) -> bool:
        is_loaded = name in self._documents and name not in self._refusals
        return is_loaded and self.scratch.refill(name, self._documents[name], self._request.option(SEED))

    def drop(self) -> None:
        try:
            if self._server_failure:
                raise ConnectionLost("the server stopped answering")
            self.scratch.drop()
        except AssayError as error:
            message = f"the database {self.scratch.name} may be left on {self.connection.address}"
            remedy = "empty it before the next run" if self.is_shared else "the next run there removes it"
            self._context.warn(Problem(f"{message}: {error.problem.message}", help=remedy))

    def teardown(self) -> None:
        if self._scratch:
            if not (self._is_private or self.is_shared):
                self.drop()
            self.connection.close()
