"""The databases in which --update replays a suite: its fixtures again, in other orders."""

import random
from collections.abc import Mapping

from assay import AssayError
from assay.formats.docdb.creating import creations, keeps_order
from assay.formats.docdb.cursors import Document, Send
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.fixture_files import FixtureFile
from assay.protocols.mongo.bson import number_in

_BATCH = 1000


def fill_spare(database: str, fixtures: Mapping[str, FixtureFile], send: Send, seed: int, *, is_reversed: bool) -> None:
    """Of two spares with one seed, one reversed, no two documents stand in the same order in both."""
    for name, fixture in fixtures.items():
        documents = list(fixture.documents)
        if not keeps_order(fixture):
            random.Random(f"{seed}/spare/{name}").shuffle(documents)
            documents = documents[::-1] if is_reversed else documents
        for creation in creations(name, fixture):
            _require_done(send({**creation.command, "$db": database}), name)
        for start in range(0, len(documents), _BATCH):
            _insert(database, name, documents[start : start + _BATCH], send)


def _insert(database: str, name: str, documents: list[Document], send: Send) -> None:
    reply = send({"insert": name, "documents": documents, "$db": database})
    if number_in(reply.get("ok")) == 1 or len(documents) == 1:
        _require_done(reply, name)
        return
    # The batch may only be too large.
    for document in documents:
        _insert(database, name, [document], send)


def _require_done(reply: Document, name: str) -> None:
    if number_in(reply.get("ok")) != 1 or reply.get("writeErrors"):
        raise AssayError(f"not recorded: the fixture {name} was refused for a replay: {compact_text(reply)[:300]}")
