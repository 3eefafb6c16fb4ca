"""For --update: the suite's requests are sent again, in step, to other databases with other shuffles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness, leaves
from assay.formats.docdb.conversation import Conversation
from assay.formats.docdb.cursors import Document, Send
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.templates import marked, unmarked

_OF_SESSIONS = ("commitTransaction", "abortTransaction", "startSession", "endSessions", "refreshSessions")
_NAME_THEIR_COLLECTIONS = ("renameCollection", "bulkWrite")
_NAMESPACE_FIELDS = ("renameCollection", "to", "ns")
_ONLY_REPORT = frozenset(
    {"serverStatus", "hostInfo", "connectionStatus", "getParameter", "whatsmyuri", "listDatabases", "currentOp"}
    | {"dbStats", "collStats", "explain"}
)


class Sample(NamedTuple):
    """A reply, and the attempt that got it."""

    reply: Document
    conversation: Conversation


def only_reads(case: Case, database: str) -> bool:
    if "txnNumber" in case.request:
        return False
    effects = effects_of([case.request], database)
    return next(iter(case.request)) in _ONLY_REPORT or not (effects.rewritten or effects.changes_more)


def can_be_replayed(cases: Sequence[Case], database: str) -> bool:
    """Whether a second attempt, in another database, would neither change nor show in the first."""
    return all(_stays_in(case, database) for case in cases)


def _stays_in(case: Case, database: str) -> bool:
    request = case.request
    command = next(iter(request))
    fields = [(path, leaf) for path, leaf in leaves(request) if path]
    if command in _OF_SESSIONS or "$db" not in request:
        return True
    if command in _NAME_THEIR_COLLECTIONS:
        namespaces = [leaf for path, leaf in fields if path[-1] in _NAMESPACE_FIELDS and isinstance(leaf, str)]
        return all(namespace.startswith(f"{database}.") for namespace in namespaces)
    effects = effects_of([request], database)
    writes_elsewhere = any(
        path[-1] == "db" and leaf != database and ("$out" in path or "$merge" in path) for path, leaf in fields
    )
    return not (effects.sees_the_server or effects.makes_users or writes_elsewhere)


class Replay:
    """Its conversation knows only the name of the suite's own database."""

    def __init__(self, cases: Sequence[Case], database: str, spare: str) -> None:
        self._conversation = Conversation(cases)
        self._database = database
        self._spare = spare
        self._reply: Document = {}

    def sample(self, case: Case, send: Send, timeout_s: float) -> Sample | None:
        self._reply = {}
        if self._conversation.lacks(case):
            return None
        self._reply = self._conversation.exchange(case, self._redirected(send), timeout_s)
        return Sample(self._reply, self._conversation)

    def save(self, case: Case, options: Strictness) -> None:
        self._conversation.save(case if self._reply else replace(case, unordered=()), self._reply, options)

    def end(self, send: Send) -> None:
        self._conversation.end(self._redirected(send))

    def _redirected(self, send: Send) -> Send:
        def renamed(document: Document, old: str, new: str) -> Any:
            return unmarked(marked(document, old), new)

        return lambda request: renamed(send(renamed(request, self._database, self._spare)), self._spare, self._database)
