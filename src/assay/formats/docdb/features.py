"""What each case of a suite tests: its command, its operators and its BSON types, for the scoreboard."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from assay.formats.docdb.case import Case
from assay.formats.docdb.saved import SAVED
from assay.formats.docdb.symptoms import operators_in
from assay.formats.docdb.wrappers import type_name

Document = dict[str, Any]
Features = dict[str, set[str]]
TypesById = Mapping[str, set[str]]
"""The types in each document of a fixture, by the `repr` of its `_id`."""

COMMAND, OPERATOR, TYPE = "command", "operator", "BSON type"

_WRITES = frozenset({"insert", "update", "delete", "findAndModify"})
_READS = frozenset({"find", "aggregate", "count", "distinct"})
# The fields of a request, or of one of its statements, that hold data. The others are settings, such as `limit`.
_OPERANDS = ("filter", "query", "q", "update", "u", "pipeline", "arrayFilters")
# These take names and settings, or only pass on the types that other places give.
_TAKE_NO_DATA = frozenset(
    {"$sort", "$limit", "$skip", "$sample", "$count", "$unset", "$unwind", "$rename", "$out", "$merge", SAVED}
    | {"$lookup", "$graphLookup", "$unionWith", "$meta", "$options", "$exists", "$type", "$pop", "$currentDate"}
)
# An array after any other operator is the list of its arguments.
_TAKE_A_VALUE = frozenset({"$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$literal"})
# A reply with more types than this is a sweep of a collection. Counted for each, it would make all rows alike.
_MOST_TYPES_IN_A_REPLY = 3


def types_by_id(documents: Iterable[Document]) -> TypesById:
    return {repr(document.get("_id")): set(_field_types(document)) for document in documents}


def features_of(cases: Sequence[Case], stored: Callable[[str], TypesById]) -> Iterator[dict[str, list[str]]]:
    """For each case in turn. `stored` gives the fixture of a collection."""
    unchecked: dict[str, Features] = {}
    for case in cases:
        command, subject = next(iter(case.request.items()))
        command = "findAndModify" if command == "findandmodify" else command
        collection = subject if isinstance(subject, str) else ""
        features = {
            COMMAND: {command},
            OPERATOR: set(operators_in(case.request)) - {SAVED},
            TYPE: _request_types(case.request, stored(collection)) | _response_types(case.response),
        }
        # A write's own reply may be right though it stored the wrong value. The next read is what shows that.
        if command in _WRITES:
            _add(unchecked.setdefault(collection, {}), features)
        elif command in _READS:
            _add(features, unchecked.pop(collection, {}))
        yield {dimension: sorted(names) for dimension, names in features.items() if names}


def _add(features: Features, more: Features) -> None:
    for dimension, names in more.items():
        features.setdefault(dimension, set()).update(names)


def _request_types(request: Document, stored: TypesById) -> set[str]:
    found: set[str] = set()
    for statement in (request, *_documents(request.get("updates")), *_documents(request.get("deletes"))):
        for name in _OPERANDS:
            if isinstance(statement.get(name), dict | list):
                found.update(_operand_types(statement[name], stored, is_value=False))
    for document in _documents(request.get("documents")):
        found.update(_field_types(document))
    return found


def _operand_types(operand: Any, stored: TypesById, *, is_value: bool) -> Iterator[str]:
    """`is_value`: an array or a plain document in this place is data, and not the syntax around data."""
    if isinstance(operand, list):
        if is_value:
            yield type_name(operand)
            return
        for item in operand:
            yield from _operand_types(item, stored, is_value=isinstance(item, list))
    elif isinstance(operand, dict):
        if is_value and not any(name.startswith("$") for name in operand):
            yield type_name(operand)
            return
        for name, value in operand.items():
            yield from _member_types(name, value, stored)
    elif not (isinstance(operand, str) and operand.startswith("$")):
        yield type_name(operand)


def _member_types(name: str, value: Any, stored: TypesById) -> Iterator[str]:
    if name == "_id":
        yield from _selected_types(value, stored)
    elif name == "$project" and isinstance(value, dict):
        # Its 0 and 1 only choose fields.
        computed = [field for field in value.values() if isinstance(field, dict)]
        yield from _operand_types(computed, stored, is_value=False)
    elif name not in _TAKE_NO_DATA:
        is_value = not name.startswith("$") or (name in _TAKE_A_VALUE and not _are_arguments(value))
        yield from _operand_types(value, stored, is_value=is_value)


def _are_arguments(value: Any) -> bool:
    """As in the expression `{"$eq": ["$v", 1]}`."""
    return isinstance(value, list) and any(isinstance(item, str) and item.startswith("$") for item in value)


def _selected_types(condition: Any, stored: TypesById) -> Iterator[str]:
    """Of the fixture's documents that a condition on `_id` names."""
    ids = [condition]
    if isinstance(condition, dict) and isinstance(condition.get("$in"), list):
        ids = condition["$in"]
    elif isinstance(condition, dict) and "$eq" in condition:
        ids = [condition["$eq"]]
    for identity in ids:
        yield from stored.get(repr(identity), ())


def _response_types(response: Document) -> set[str]:
    cursor = response.get("cursor")
    batch = cursor.get("firstBatch", cursor.get("nextBatch")) if isinstance(cursor, dict) else [response.get("value")]
    found: set[str] = set()
    for document in _documents(batch):
        found.update(_field_types(document))
        if len(found) > _MOST_TYPES_IN_A_REPLY:
            return set()
    return found


def _documents(value: Any) -> Iterator[Document]:
    return (item for item in (value if isinstance(value, list) else ()) if isinstance(item, dict))


def _field_types(document: Document) -> Iterator[str]:
    """Without labels such as `_id` and `_comment`, and without patterns and saved values, whose types are unknown."""
    for name, value in document.items():
        is_pattern = isinstance(value, str) and value.startswith("<") and value.endswith(">")
        is_saved = isinstance(value, dict) and SAVED in value
        if not (name.startswith("_") or is_pattern or is_saved):
            yield type_name(value)
