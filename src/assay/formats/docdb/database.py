"""One worker's connection and scratch database, and what is known of that database's contents."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any, Self

from assay import AssayError, Fixture, FixtureContext, Problem
from assay.files.paths import absolute
from assay.files.terminal import one_line
from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.effects import Effects
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.filling import Flaw
from assay.formats.docdb.fixture_files import FixtureFile, read_fixture
from assay.formats.docdb.notes import default_notes_folder
from assay.formats.docdb.options import DEBUG, RELOAD_ALWAYS, SEED, STRICTNESS, USE_URI_DATABASE
from assay.formats.docdb.scratch import Document, Scratch
from assay.formats.docdb.server import Meeting, given_uri
from assay.formats.docdb.source import SERVER
from assay.formats.docdb.waiting import WaitingList
from assay.protocols.mongo.connection import CommandTimeout, Connection, ConnectionLost

_CONNECT_S = 10.0
_SERVERS_OWN = ("admin", "config", "local")


class WorkerDatabase(Fixture):
    """The database in which one worker runs its suites. Fixtures are loaded again only if they may have changed."""

    connection: Connection

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._request = context.request
        self._meeting: Meeting = context.fixtures[SERVER.kind]
        self._scratch: Scratch | None = None
        self.warn = context.warn
        self.options = Strictness(**{one.name: self._request.option(one) for one in STRICTNESS})
        self.is_shared = bool(self._request.option(USE_URI_DATABASE))
        """Other workers take turns in the same database."""
        self.waiting = WaitingList(self._meeting.folder)
        self.silence: str | None = None
        """How the server was found to be down or wedged. Nothing is sent until it has been started again."""
        self.generation = 0
        """How often it has been started again."""
        self.fixtures: dict[str, FixtureFile] = {}
        self._files: Mapping[str, str] = {}
        self._unreadable: dict[str, str] = {}
        self._rewritten: set[str] = set()
        self._is_dirty = True

    @property
    def scratch(self) -> Scratch:
        assert self._scratch
        return self._scratch

    def setup(self) -> Self | None:
        """None if there is no server."""
        context = self._context
        uri = given_uri(context.request, context.target)
        if uri is None:
            uri = self._meeting.private_uri
        if uri is None:
            return None
        if uri == "":
            raise AssayError("the URI is empty", help="is the variable that it comes from set?")
        trace = self._trace if self._request.option(DEBUG) else None
        # Once requests have been sent, a failure to connect may be the doing of one of them.
        lazy = self.waiting.has_been_used()
        self.connection = Connection(uri, _CONNECT_S, trace, while_waiting=self._while_waiting, lazy=lazy)
        if self.is_shared:
            self._scratch = Scratch(self.connection, "", borrowed=self._borrowed(), options=self.options)
        else:
            self._scratch = self._new_scratch()
        return self

    def _while_waiting(self) -> None:
        self._context.processes.show_life()
        if self.waiting.is_silent(self.generation):
            raise CommandTimeout(f"{self.connection.address} has stopped answering")

    def _new_scratch(self) -> Scratch:
        notes_folder = self._meeting.folder if self._meeting.private_uri else default_notes_folder()
        return Scratch(self.connection, notes_folder, options=self.options)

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

    def follow_restarts(self, generation: int) -> None:
        if generation == self.generation:
            return
        self.generation = generation
        self.silence = None
        self._is_dirty = True
        self.connection.reset()
        self.waiting.leave()
        # A hang-up that looked like a refusal may have been the crash.
        self.scratch.forget_flaws()

    def prepare(self, files: Mapping[str, str], effects: Effects) -> list[Flaw]:
        """Make the database hold just these fixtures, for a suite with these effects. Gives what it lacks of them."""
        if files != self._files:
            self._read(files)
        always = self.is_shared or self._request.option(RELOAD_ALWAYS)
        stale = self._is_dirty or effects.sees_history or always
        self._is_dirty = True
        if stale or not all(map(self.scratch.put_back, sorted(self._rewritten))):
            self.scratch.fill(self.fixtures, self._request.option(SEED))
        flaws = self.scratch.flaws()
        self._is_dirty = False
        self._rewritten = set()
        effects = effects.through_views({name: fixture.options for name, fixture in self.fixtures.items()})
        if faults := [text for name, text in self._unreadable.items() if effects.needs(name)]:
            raise AssayError("\n".join(faults))
        self.scratch.may_have_users = effects.makes_users
        self._is_dirty = effects.changes_more
        self._rewritten = set(effects.rewritten)
        return [flaw for flaw in flaws if effects.needs(flaw.collection)]

    def spare(self, effects: Effects, seed: int, until_end: contextlib.ExitStack) -> Scratch:
        """One more database with the fixtures that a suite needs, in the shuffle of `seed`."""
        effects = effects.through_views({name: fixture.options for name, fixture in self.fixtures.items()})
        scratch = self._new_scratch()
        until_end.callback(self.drop, scratch)
        scratch.fill({name: fixture for name, fixture in self.fixtures.items() if effects.needs(name)}, seed)
        return scratch

    def ask(self, command: Document) -> Document:
        if self.silence:
            raise ConnectionLost(self.silence)
        return self.connection.command(command, _CONNECT_S)

    def mark_dirty(self) -> None:
        self._is_dirty = True

    def _read(self, files: Mapping[str, str]) -> None:
        self._files = {}
        self.fixtures = {}
        self._unreadable = {}
        self._is_dirty = True
        for name, path in files.items():
            try:
                self.fixtures[name] = read_fixture(absolute(path, self._context.request.root), path)
            except AssayError as error:
                self._unreadable[name] = str(error)
        self._files = files

    def drop(self, scratch: Scratch) -> None:
        try:
            if self.silence or (self.waiting.cases() and scratch.silence()):
                raise ConnectionLost("the server stopped answering")
            scratch.drop()
        except AssayError as error:
            message = f"the database {scratch.name} may be left on {self.connection.address}"
            remedy = "empty it before the next run" if self.is_shared else "the next run there removes it"
            self._context.warn(Problem(f"{message}: {error.problem.message}", help=remedy))

    def teardown(self) -> None:
        if not self._scratch:
            return
        target = self._context.target
        if target and target.service:
            # It may have been started again since this worker's last case.
            self.connection.reset()
        if not (self._meeting.private_uri or self.is_shared):
            self.drop(self._scratch)
        if self._scratch.left_behind and not self._meeting.private_uri:
            message = f"{self.connection.address} cannot drop a database, so those named assay_... are left on it"
            self._context.warn(Problem(message, help="remove them with the server's own tools"))
        self.connection.close()
        self.waiting.close()
