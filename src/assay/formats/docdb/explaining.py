"""Whether a reply differs from its response only by what the server does not hold of the fixtures.

The response is rewritten as it would be without those parts, where that can be told without running the query. Whatever
cannot be told stays a failure.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from assay.formats.docdb.filling import Flaw
from assay.formats.docdb.fixture_files import Document, FixtureFile
from assay.protocols.mongo.bson import Int32, Int64, number_in

Agrees = Callable[[Document, Document], bool]

# After these, an _id is no longer that of a stored document.
_NEW_IDS = frozenset({"$group", "$bucket", "$bucketAuto", "$sortByCount", "$replaceRoot", "$replaceWith"})
# IndexNotFound and NoQueryExecutionPlans; and BadValue, as for a hint.
_NO_TEXT_INDEX, _NO_PLAN, _BAD_VALUE = 27, 291, 2
_DUPLICATE_KEY, _INVALID_DOCUMENT = 11000, 121


def flaw_behind(
    flaws: Sequence[Flaw],
    fixtures: Mapping[str, FixtureFile],
    request: Document,
    expected: Document,
    reply: Document,
    agrees: Agrees,
) -> Flaw | None:
    command, collection = next(iter(request.items()))
    own = [flaw for flaw in flaws if flaw.collection == collection]
    for flaw in own:
        if _explains_error(flaw, request, expected, reply):
            return flaw
    if command == "listIndexes":
        return _behind_listing(own, expected, reply, agrees)
    lost = [flaw for flaw in flaws if flaw.kind in ("missing", "altered")]
    held = fixtures[collection].documents if type(collection) is str and collection in fixtures else []
    rewrite = _Rewrite(lost, request, held)
    if any(agrees(*pair) for pair in rewrite.versions(expected, reply)):
        return next(iter(rewrite.used or rewrite.own), None)
    return None


def _explains_error(flaw: Flaw, request: Document, expected: Document, reply: Document) -> bool:
    wanted, got = _error_in(expected), _error_in(reply)
    if flaw.kind == "options":
        return not got and number_in(wanted.get("code")) == _INVALID_DOCUMENT and "validator" in flaw.part
    if flaw.kind == "missing":
        # The error would have come from working on that document.
        return bool(wanted) and not got and _found_nothing(reply) and _selects_only(request, flaw.part)
    if flaw.kind != "index":
        return False
    name, key = flaw.part["name"], flaw.part["key"]
    if not got:
        return number_in(wanted.get("code")) == _DUPLICATE_KEY and wanted.get("keyPattern") == key
    code = number_in(got.get("code"))
    if wanted or code not in (_NO_TEXT_INDEX, _NO_PLAN, _BAD_VALUE):
        return False
    if code == _BAD_VALUE:
        return request.get("hint") in (name, key)
    kinds = ("text",) if code == _NO_TEXT_INDEX else ("2d", "2dsphere")
    return request.get("index") in (name, key) or any(kind in key.values() for kind in kinds)


def _found_nothing(reply: Document) -> bool:
    return _batch(reply) == [] or reply.get("value", ()) is None or number_in(reply.get("n")) == 0


def _selects_only(request: Document, document: Document) -> bool:
    match request:
        case {"pipeline": [{"$match": query}, *_]} | {"updates": [{"q": query}]} | {"filter": query} | {"query": query}:
            return type(query) is dict and "_id" in document and query.get("_id", ()) == document["_id"]
    return False


def _error_in(reply: Document) -> Document:
    match reply.get("writeErrors"):
        case [dict(first), *_]:
            return first
    return reply if "code" in reply else {}


def _behind_listing(flaws: Sequence[Flaw], expected: Document, reply: Document, agrees: Agrees) -> Flaw | None:
    refused = [flaw for flaw in flaws if flaw.kind == "index"]
    names = [flaw.part["name"] for flaw in refused]
    rest = [index for index in _batch(expected) or () if type(index) is not dict or index.get("name") not in names]
    return refused[0] if refused and _batch(expected) and agrees(_with_batch(expected, rest), reply) else None


def _batch(reply: Document) -> list[Any] | None:
    match reply:
        case {"cursor": {"firstBatch": list(batch)}}:
            return batch
    return None


def _with_batch(reply: Document, batch: list[Any]) -> Document:
    return {**reply, "cursor": {**reply["cursor"], "firstBatch": batch}}


class _Rewrite:
    """One case's response and reply, without the documents that are missing or altered."""

    def __init__(self, lost: Sequence[Flaw], request: Document, documents: Sequence[Document]) -> None:
        self._command, collection = next(iter(request.items()))
        self._lost = lost
        self._request = request
        self._documents = documents
        pipeline = request.get("pipeline")
        self._stages = [stage for stage in pipeline if type(stage) is dict] if type(pipeline) is list else []
        self.own = [flaw for flaw in lost if flaw.collection == collection]
        self._missing = [flaw for flaw in self.own if flaw.kind == "missing"]
        self.used: list[Flaw] = []

    def versions(self, expected: Document, reply: Document) -> Iterator[tuple[Document, Document]]:
        wanted, got = _batch(expected), _batch(reply)
        if wanted is not None and got is not None:
            for one, other in self._batches(wanted, got):
                yield _with_batch(expected, one), _with_batch(reply, other)
        elif self._command == "distinct" and type(expected.get("values")) is list:
            yield {**expected, "values": [v for v in expected["values"] if not self._is_only_in_lost(v)]}, reply
        elif self._command == "count":
            yield self._lowered(expected, "n", self._request.get("query", {})), reply
        elif self._command in ("update", "delete"):
            yield from ((version, reply) for version in self._of_write(expected))
        elif self._command.lower() == "findandmodify" and self._is_lost(expected.get("value")):
            summary = {"n": Int32(0), **({} if self._request.get("remove") else {"updatedExisting": False})}
            yield {**expected, "lastErrorObject": summary, "value": None}, reply

    def _batches(self, wanted: list[Any], got: list[Any]) -> Iterator[tuple[list[Any], list[Any]]]:
        match self._stages, wanted:
            case [{"$count": str(name)}], [dict(total)]:
                yield [self._lowered(total, name, {})], got
            case [{"$match": query}, {"$count": str(name)}], [dict(total)]:
                yield [self._lowered(total, name, query)], got
        if counted := self._recounted(wanted, got):
            yield counted, got
        kept = [self._without_joined(item) for item in wanted if not self._is_lost(item)]
        got = [item for item in got if not self._is_lost(item, kind="altered")]
        yield kept, got
        # What is missing moves a window on: later documents come into it.
        names = {*self._request, *(name for stage in self._stages for name in stage)}
        skipped = len(self._missing) if names & {"skip", "$skip"} else 0
        for shift in range(min(skipped, len(kept)) + 1):
            window = kept[shift:]
            arrivals = got[len(window) :]
            if names & {"limit", "$limit"} and len(got) <= len(wanted) and all(map(self._is_stored, arrivals)):
                yield window, got[: len(window)]
            elif shift:
                yield window, got

    def _recounted(self, wanted: list[Any], got: list[Any]) -> list[Any] | None:
        """Groups of the whole collection whose counts are short by just the number of documents that are missing."""
        names = _counters(self._stages[0]) if self._stages else []
        if not (names and self._missing and len(wanted) == len(got)):
            return None
        if any(type(group) is not dict for group in (*wanted, *got)):
            return None
        for name in names:
            shortfalls = [
                (number_in(one.get(name)) or 0) - (number_in(other.get(name)) or 0)
                for one, other in zip(wanted, got, strict=True)
            ]
            if min(shortfalls, default=0) < 0 or sum(shortfalls) != len(self._missing):
                return None
        return [
            {**one, **{name: other.get(name) for name in names if type(one.get(name)) is type(other.get(name))}}
            for one, other in zip(wanted, got, strict=True)
        ]

    def _is_stored(self, item: Any) -> bool:
        return any(_comes_from(item, document) for document in self._documents)

    def _is_lost(self, item: Any, kind: str | None = None) -> bool:
        for stage in self._stages:
            if not _NEW_IDS.isdisjoint(stage):
                return False
        sources = [flaw for flaw in self.own if _comes_from(item, flaw.part)]
        if not self._documents:
            # The suite made this collection, perhaps as a copy of a fixture.
            sources = [flaw for flaw in self._lost if item == flaw.part]
        flaw = next((flaw for flaw in sources if kind in (None, flaw.kind)), None)
        if not flaw or ("_id" not in item and sum(_comes_from(item, one) for one in self._documents) > 1):
            return False
        self.used.append(flaw)
        return True

    def _without_joined(self, value: Any) -> Any:
        """A stage such as $lookup puts whole documents into arrays."""
        if type(value) is dict and self._stages:
            return {name: self._without_joined(member) for name, member in value.items()}
        if type(value) is not list:
            return value
        joined = [flaw for flaw in self._lost if flaw.kind == "missing" and flaw.part in value]
        self.used += joined
        return [self._without_joined(item) for item in value if all(item != flaw.part for flaw in joined)]

    def _is_only_in_lost(self, value: Any) -> bool:
        def has(document: Document) -> bool:
            field = document.get(str(self._request.get("key")), ())
            return bool(value in field if type(field) is list else value == field)

        holders = [flaw for flaw in self._missing if has(flaw.part)]
        if not holders or len(holders) < sum(map(has, self._documents)):
            return False
        self.used += holders
        return True

    def _of_write(self, expected: Document) -> Iterator[Document]:
        match self._request.get(f"{self._command}s"):
            case [{"q": query} as statement] if not statement.get("upsert"):
                fewer = self._lowered(expected, "n", query)
                yield fewer
                yield self._lowered(fewer, "nModified", query)

    def _lowered(self, counts: Document, name: str, query: Any) -> Document:
        matching = [flaw for flaw in self._missing if _surely_matches(query, flaw.part)]
        count = counts.get(name)
        if not isinstance(count, Int32 | Int64):
            return counts
        self.used += matching
        return {**counts, name: type(count)(count.value - len(matching))}


def _counters(stage: Document) -> list[str]:
    """The fields in which a stage counts the documents of each group."""
    match stage:
        case {"$group": dict(fields)} | {"$bucket": {"output": dict(fields)}}:
            return [name for name, sum_of in fields.items() if sum_of == {"$sum": Int32(1)}]
        case {"$bucket": _} | {"$sortByCount": _}:
            return ["count"]
    return []


def _comes_from(item: Any, document: Document) -> bool:
    if type(item) is not dict or not item:
        return False
    if "_id" in item and "_id" in document:
        return bool(item["_id"] == document["_id"])
    fields = {name: value for name, value in item.items() if name != "_id"}
    return bool(fields) and all(name in document and document[name] == value for name, value in fields.items())


def _surely_matches(query: Any, document: Document) -> bool:
    """For no condition, equality, $eq, $in and $exists on top-level fields."""
    if type(query) is not dict:
        return False
    for name, condition in query.items():
        if name not in document:
            return False
        value = document[name]
        match condition:
            case {"$in": list(values)} if len(condition) == 1 and value in values:
                continue
        if condition not in (value, {"$eq": value}, {"$exists": True}):
            return False
    return True
