"""One server, being asked in its worker's scratch database."""

from typing import NamedTuple

from assay import Answer, AssayError, Fault, Problem, Subject, TestCase
from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness, cleaned, compare_replies
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.filling import Flaw, error_in
from assay.formats.docdb.generate.sandbox import renamed
from assay.formats.docdb.generate.trials import EDGE_DOCUMENTS, READ, WRITTEN, Document, Trial
from assay.formats.docdb.scratch import PROBE_S
from assay.formats.docdb.server import NO_SERVER, NO_URI
from assay.formats.docdb.source import DATABASE
from assay.formats.docdb.symptoms import subject_of
from assay.protocols.mongo.connection import CommandTimeout, ConnectionLost, UnreadableReply

ANY_REPLY = Case("", {}, {"ok": "<number>"}, extra_fields=True)
"""What is expected where there is no reference."""
# The same on both servers and in every search, so that a seed decides all.
_SHUFFLE = 0


class Reply(NamedTuple):
    document: Document | None
    """None if there is nothing to compare."""
    lacking: frozenset[str] = frozenset()
    """The ids of the trial's documents that the server does not store."""
    complaint: str = ""
    """Why what came is no valid reply."""


class Server(Subject):
    def __init__(self, case: TestCase, options: Strictness) -> None:
        database: WorkerDatabase | None = case.fixtures.get(DATABASE.kind)
        if not database:
            raise AssayError(NO_URI if case.target and case.target.service else NO_SERVER)
        self._case = case
        self._database = database
        self._options = options
        self._is_compared = bool(case.request.against)
        self._held: dict[str, tuple[Document, ...]] = {}
        self._lacking: dict[str, frozenset[str]] = {}
        self._refused: list[Document] = []
        self._is_loaded = False

    def reset(self) -> None:
        """Trials change nothing but documents, and putting those back is much quicker than a new database."""
        self._held.clear()
        self._follow_restarts()

    def ask(self, input: Trial, timeout_s: float) -> Answer:
        self._require_server()
        try:
            lacking = self._store(input.collection, input.documents)
        except (CommandTimeout, ConnectionLost) as error:
            return self._after_no_reply(error, "storing the documents", "insert", timeout_s)
        if needed := next((name for name in sorted(lacking) if input.depends_on(name)), None):
            return Answer(Reply(None), accepted=False, reason=f"it does not store the document {needed}")
        if input.collection == WRITTEN:
            del self._held[WRITTEN]
        name = self._database.scratch.name
        try:
            reply = self._database.connection.command(input.request | {"$db": name}, timeout_s)
        except UnreadableReply as error:
            return self._invalid(input, error.problem.message)
        except (CommandTimeout, ConnectionLost) as error:
            return self._after_no_reply(error, subject_of(input.request), input.suite, timeout_s)
        if self._case.service:
            self._case.service.report_working()
        reply = cleaned(renamed(reply, name), self._options)
        if compare_replies(ANY_REPLY.response, reply, Strictness(), ANY_REPLY).total:
            return self._invalid(input, f"it lacks a numeric `ok`, or a field's name is empty: {compact_text(reply)}")
        error_text = error_in(reply)
        if error_text and any(input.has_as_operand(one["v"]) for one in self._refused if "v" in one):
            # It is the value that is refused, and that is the insert's finding.
            return Answer(Reply(None), accepted=False, reason=error_text)
        return Answer(Reply(reply, lacking), accepted=not error_text, reason=error_text or "")

    def _follow_restarts(self) -> None:
        database, service = self._database, self._case.service
        if service and service.generation != database.generation:
            database.follow_restarts(service.generation)
            self._is_loaded = False

    def _require_server(self) -> None:
        self._follow_restarts()
        database = self._database
        if database.silence and not self._is_ours():
            remedy = "give its target a service.command, and assay starts it again and goes on"
            raise AssayError(f"the server has stopped answering: {database.silence}", help=remedy)

    def _is_ours(self) -> bool:
        return bool(self._case.service and self._case.service.is_ours)

    def _store(self, collection: str, documents: tuple[Document, ...]) -> frozenset[str]:
        """Make the collection hold just these. Gives the ids of those that the server refuses."""
        if self._is_loaded and self._held.get(collection) == documents:
            return self._lacking[collection]
        self._held.pop(collection, None)
        scratch = self._database.scratch
        wanted = [document for document in documents if document not in self._refused]
        if not (self._is_loaded and scratch.refill(collection, wanted, _SHUFFLE)):
            self._is_loaded = False
            self._held.clear()
            self._database.mark_dirty()
            scratch.load({READ: [], WRITTEN: [], collection: wanted}, _SHUFFLE)
            self._leave_out([flaw for flaw in scratch.flaws() if flaw.kind == "missing"])
            self._is_loaded = True
        self._held[collection] = documents
        self._lacking[collection] = frozenset(one["_id"] for one in documents if one in self._refused)
        return self._lacking[collection]

    def _leave_out(self, missing: list[Flaw]) -> None:
        self._refused += [flaw.part for flaw in missing]
        who = self._case.target.name if self._case.target else "the server"
        # Queries of a collection that stays empty would all agree.
        if 2 * len(missing) > len(EDGE_DOCUMENTS):
            message = f"{who} stores few of the edge values, or none: {missing[0].text}"
            raise AssayError(message, help="check that its user may insert and delete documents")
        for flaw in missing:
            if flaw.part in EDGE_DOCUMENTS:
                self._database.warn(Problem(f"{who} does not store the value {flaw.label}, so it is left out"))

    def _invalid(self, trial: Trial, complaint: str) -> Answer:
        # MongoDB itself quotes half a character in some errors. Of two servers, the comparison says who is wrong.
        fault = None if self._is_compared else invalid_output(trial, complaint)
        return Answer(Reply(None, complaint=complaint), accepted=False, reason=complaint, fault=fault)

    def _after_no_reply(self, error: AssayError, subject: str, family: str, timeout_s: float) -> Answer:
        database, service = self._database, self._case.service
        self._is_loaded = False
        detail = error.problem.message
        # To misjudge a server of ours costs only a restart, and shrinking may wedge it many times.
        wait_s = min(timeout_s, PROBE_S) if self._is_ours() else PROBE_S
        if silence := database.scratch.silence_after_no_reply(thorough=self._is_ours(), wait_s=wait_s):
            detail += "; the server has answered nothing since"
            database.silence = f"{silence}, after {subject}"
            if service and service.is_ours:
                service.report_silent(silence.replace(database.connection.address, "it"))
        if isinstance(error, CommandTimeout):
            return Answer(fault=Fault("hang", f"{subject}: no reply in time", detail, family))
        return Answer(fault=Fault("crash", f"{subject}: the connection is lost", detail, family))


def invalid_output(trial: Trial, complaint: str) -> Fault:
    return Fault("invalid output", f"{subject_of(trial.request)}: the reply is not valid", complaint, trial.suite)
