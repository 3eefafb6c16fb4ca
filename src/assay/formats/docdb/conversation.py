"""What the cases of one attempt at a suite pass on to each other: saved values, cursors and sessions."""

from collections.abc import Iterable
from typing import Any

from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness, arranged
from assay.formats.docdb.cursors import Document, OpenCursors, Send, followed, open_cursor
from assay.formats.docdb.paths import steps_of, values_at
from assay.formats.docdb.saved import SAVED, expecting, filled, references_in
from assay.formats.docdb.sessions import Sessions, id_text
from assay.protocols.mongo.bson import Binary, Int64

# A shorter number could stand in a text by chance.
_TELLING_DIGITS = 8


class Conversation:
    def __init__(self, cases: Iterable[Case]) -> None:
        self.saved: dict[str, Any] = {}
        self.has_followed = False
        """The last exchange needed a getMore."""
        self._sessions = Sessions(cases)
        self._cursors = OpenCursors()

    def lacks(self, case: Case) -> list[str]:
        """The names that the case uses, and that have no value."""
        names = (reference[SAVED] for reference in references_in([case.request, case.response]))
        return [name for name in names if name not in self.saved]

    def request_of(self, case: Case) -> Document:
        return dict(filled(case.request, self.saved)) if self.saved else case.request

    def response_of(self, case: Case) -> Document:
        return dict(expecting(case.response, self.saved)) if self.saved else case.response

    def exchange(self, case: Case, send: Send, timeout_s: float) -> Document:
        """The reply to judge. May raise BrokenCursor."""

        def send_and_note(request: Document) -> Document:
            reply = send(request)
            self._cursors.note(request, reply)
            return reply

        request = self._sessions.outgoing(self.request_of(case), case.session)
        reply = send_and_note(request)
        self._sessions.note(request, reply)
        self.has_followed = case.follow and bool(open_cursor(reply))
        if self.has_followed:
            reply = followed(request, reply, send_and_note, timeout_s)
        return self._sessions.incoming(reply)

    def save(self, case: Case, reply: Document, options: Strictness) -> list[str]:
        """Gives the paths at which the reply has nothing. In an unordered array, an index is the response's."""
        if case.save and case.unordered:
            reply = {**reply, **arranged(case, self.response_of(case), reply, options, trim=False)}
        self.forget(case)
        for name, path in case.save.items():
            for value in values_at(reply, steps_of(path)):
                self.saved[name] = value
        return [path for name, path in case.save.items() if name not in self.saved]

    def forget(self, case: Case) -> None:
        """An earlier value must not stand in for one that this case did not save."""
        for name in case.save:
            self.saved.pop(name, None)

    def holds_an_id(self, leaf: Any) -> bool:
        """Whether it is, or mentions, the id of one of this attempt's cursors or named sessions."""
        sessions = self._sessions.named.values()
        if type(leaf) is str:
            numbers = (str(cursor.value) for cursor in self._cursors.ids)
            return any(text in leaf for text in (*numbers, *map(id_text, sessions)) if len(text) >= _TELLING_DIGITS)
        if type(leaf) is Int64:
            return leaf in self._cursors.ids and len(str(leaf.value)) >= _TELLING_DIGITS
        return type(leaf) is Binary and leaf in sessions

    def end(self, send: Send) -> None:
        for command in self._sessions.closing_commands() + self._cursors.closing_commands():
            send(command)
