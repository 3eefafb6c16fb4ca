"""Reading a collection back, and comparing it with the documents that the server said it took."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from assay.formats.docdb.comparing import Strictness, cleaned
from assay.formats.docdb.creating import keeps_field_order
from assay.formats.docdb.fixture_files import Document, FixtureFile
from assay.protocols.mongo.bson import Int32, Timestamp, encode, number_in


class Changes(NamedTuple):
    """Documents are given by their index in the fixture."""

    dropped: list[int]
    altered: dict[int, Document]
    strangers: list[Document]


def read_back(collection: str, size: int, send: Callable[[Document], Document]) -> list[Document] | None:
    """None if the server will not give them all."""
    cursor = send({"find": collection, "filter": {}, "batchSize": Int32(size + 1)}).get("cursor")
    held: list[Document] = []
    while type(cursor) is dict:
        batch = cursor.get("firstBatch", cursor.get("nextBatch"))
        if type(batch) is not list or any(type(document) is not dict for document in batch):
            return None
        held += batch
        if not number_in(cursor.get("id")):
            return held
        if not batch or len(held) > 2 * size:
            return None
        cursor = send({"getMore": cursor["id"], "collection": collection}).get("cursor")
    return None


def changes_in(
    taken: Mapping[int, Document], held: list[Document], fixture: FixtureFile, options: Strictness
) -> Changes:
    ordered = options.field_order and keeps_field_order(fixture)

    def content(document: Document, ignored: set[str]) -> bytes:
        fields = {name: value for name, value in document.items() if name not in ignored}
        # Servers put _id first.
        fields = {"_id": fields["_id"], **fields} if "_id" in fields else fields
        fields = cleaned({"document": fields}, options)
        return encode(fields if ordered else _sorted(fields))

    by_ignored = defaultdict[frozenset[str], list[int]](list)
    for index, document in taken.items():
        by_ignored[_left_to_the_server(document)].append(index)
    rest = held
    unmatched: list[int] = []
    for ignored in sorted(by_ignored, key=len):
        pool = defaultdict[bytes, list[Document]](list)
        for document in rest:
            pool[content(document, set(ignored))].append(document)
        for index in by_ignored[ignored]:
            if alike := pool[content(taken[index], set(ignored))]:
                alike.pop()
            else:
                unmatched.append(index)
        rest = [document for alike in pool.values() for document in alike]
    return _paired({index: taken[index] for index in sorted(unmatched)}, rest)


def _left_to_the_server(document: Document) -> frozenset[str]:
    """It makes up a missing _id, and puts the time into an empty timestamp."""
    names = {name for name, value in document.items() if name != "_id" and value == Timestamp(0, 0)}
    return frozenset(names if "_id" in document else {*names, "_id"})


def _paired(unmatched: Mapping[int, Document], strangers: list[Document]) -> Changes:
    """What is left on both sides was altered. Those with the same _id belong together, or else with the same rest."""
    altered: dict[int, Document] = {}
    for key in (_id_of, _without_id, lambda document: b""):
        pool = defaultdict[bytes, list[Document]](list)
        for document in strangers:
            pool[key(document)].append(document)
        for index, document in unmatched.items():
            if index not in altered and (alike := pool[key(document)]):
                altered[index] = alike.pop()
        strangers = [document for alike in pool.values() for document in alike]
    return Changes([index for index in unmatched if index not in altered], altered, strangers)


def _id_of(document: Document) -> bytes:
    return encode({"_id": document.get("_id")})


def _without_id(document: Document) -> bytes:
    return encode(_sorted({**document, "_id": None}))


def _sorted(value: Any) -> Any:
    if type(value) is dict:
        return {name: _sorted(value[name]) for name in sorted(value)}
    return [_sorted(item) for item in value] if type(value) is list else value
