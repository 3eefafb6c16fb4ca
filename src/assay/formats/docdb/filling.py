"""Filling one collection from its fixture, and finding out what of it the server does not hold."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.creating import creations, is_view, keeps_order
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.fixture_files import Document, FixtureFile
from assay.formats.docdb.reading_back import changes_in, read_back
from assay.protocols.mongo.bson import number_in

_BATCH = 1000
_UNAUTHORIZED = 13
_ONLY_ONE = "for a user who may use only one database, --use-uri-database works in the URI's, which must be empty"

Send = Callable[[Document], Document]


class Flaw(NamedTuple):
    """One part of a fixture that the server does not hold as it is written."""

    collection: str
    kind: Literal["missing", "altered", "index", "options", "other"]
    label: str
    """Names it within its fixture, alike in every run."""
    text: str
    part: Document
    """The document, the index or the options."""


def error_in(reply: Document) -> str | None:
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


def _shuffled(indexes: list[int], collection: str, seed: int) -> list[int]:
    """The shuffle of `~seed` is the reverse of that of `seed`."""
    if seed < 0:
        return _shuffled(indexes, collection, ~seed)[::-1]
    return random.Random(f"{seed}/{collection}").sample(indexes, len(indexes))


class Filling:
    """One collection's fixture, with what earlier loads have shown of it."""

    def __init__(self, collection: str, fixture: FixtureFile, seed: int, options: Strictness, send: Send) -> None:
        self.fixture = fixture
        self.seed = seed
        self._collection = collection
        self._options = options
        self._send = send
        self._order = list(range(len(fixture.documents)))
        if not keeps_order(fixture):
            self._order = _shuffled(self._order, collection, seed)
        self._goes_singly = False
        self._refusals: dict[int, str] = {}
        self._of_creation: list[Flaw] = []
        self._of_documents: list[Flaw] | None = None

    def create(self) -> None:
        self._of_creation = []
        for subject, command in creations(self._collection, self.fixture):
            refusal = error_in(self._send(command))
            if not refusal:
                continue
            text = f"the server refused {subject}: {refusal}"
            if "createIndexes" in command:
                [index] = command["indexes"]
                self._of_creation.append(Flaw(self._collection, "index", f"index-{index['name']}", text, index))
            else:
                self._of_creation.append(Flaw(self._collection, "options", "options", text, self.fixture.options))

    def insert(self) -> bool:
        """False if a batch was refused. Then empty the collection and call again, to learn which documents it minds."""
        documents = self.fixture.documents
        order = [index for index in self._order if index not in self._refusals]
        if not self._goes_singly:
            batches = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
            self._goes_singly = any(self._refusal_of([documents[index] for index in batch]) for batch in batches)
            return not self._goes_singly
        for index in order:
            if refusal := self._refusal_of([documents[index]]):
                self._refusals[index] = refusal
                self._of_documents = None
                # Without this one a batch may do. If none is refused, it was the batch that the server minded.
                self._goes_singly = False
        return True

    def flaws(self) -> list[Flaw]:
        """The collection is read back the first time."""
        if self._of_documents is None:
            self._of_documents = list(self._flaws_of_documents())
        return [*self._of_creation, *self._of_documents]

    def _refusal_of(self, documents: list[Document]) -> str | None:
        reply = self._send({"insert": self._collection, "documents": documents})
        if refusal := error_in(reply):
            return refusal
        if number_in(reply.get("n")) != len(documents):
            return f"it answered {compact_text(reply)[:500]}"
        return None

    def _flaws_of_documents(self) -> Iterator[Flaw]:
        documents = self.fixture.documents
        ids = Counter(document["_id"] for document in documents if type(document.get("_id")) is str)

        def flaw(kind: Literal["missing", "altered"], index: int, verb: str, detail: str) -> Flaw:
            document = documents[index]
            own_id = document.get("_id")
            label = own_id if type(own_id) is str and ids[own_id] == 1 else f"document-{index + 1}"
            shown = f"_id {compact_text(own_id)}" if "_id" in document else compact_text(document)
            text = f"the server {verb} document {index + 1} ({shown[:200]}): {detail}"
            return Flaw(self._collection, kind, label, text, document)

        for index in sorted(self._refusals):
            yield flaw("missing", index, "refused", self._refusals[index])
        if is_view(self.fixture) or not documents:
            return
        # A capped collection may rightly let documents go.
        must_hold_all = not keeps_order(self.fixture)
        taken = {index: documents[index] for index in sorted(self._order) if index not in self._refusals}
        held = read_back(self._collection, len(documents), self._send)
        if held is None:
            count = self._send({"count": self._collection})
            number = number_in(count.get("n"))
            if must_hold_all and not error_in(count) and number not in (None, len(taken)):
                text = f"the server holds {number:.0f} of the {len(taken)} documents that it took"
                yield Flaw(self._collection, "other", "documents", text, {})
            return
        changes = changes_in(taken, held, self.fixture, self._options)
        for index, stored in changes.altered.items():
            yield flaw("altered", index, "altered", f"it came back as {compact_text(stored)[:500]}")
        for index in changes.dropped if must_hold_all else ():
            yield flaw("missing", index, "dropped", "it was accepted, but is not there")
        if changes.strangers:
            text = f"the server holds a document that it did not accept: {compact_text(changes.strangers[0])[:500]}"
            yield Flaw(self._collection, "other", "documents", text, {})
