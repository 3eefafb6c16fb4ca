"""Scenarios of collations and of the other options of a collection."""

from typing import Any

from assay.formats.docdb.generate.scenarios.fixtures import CASELESS
from assay.formats.docdb.generate.scenarios.steps import (
    Json,
    Scenario,
    aggregate,
    delete,
    find,
    index,
    insert,
    refused,
    step,
    update,
)

_HERON = {"word": "heron"}
_COLLATIONS: dict[str, Json] = {
    "simple": {"locale": "simple"},
    "letters": {"locale": "en", "strength": 1},
    "accents": CASELESS,
    "case": {"locale": "en", "strength": 3},
    "case-level": {"locale": "en", "strength": 1, "caseLevel": True},
    "upper-first": {"locale": "en", "caseFirst": "upper"},
    "numeric": {"locale": "en", "numericOrdering": True},
    "swedish": {"locale": "sv"},
}
_SCHEMA = {"$jsonSchema": {"required": ["name"], "properties": {"name": {"bsonType": "string"}}}}


def _sorted_words(**fields: Any) -> Json:
    return find("words", sort={"word": 1, "_id": 1}, **fields)


def _reading(day: int, depth: float) -> Json:
    return {"at": {"$date": f"2024-03-0{day}T00:00:00Z"}, "site": "weir", "depth": depth}


SCENARIOS = (
    Scenario(
        "collations/of-a-request",
        [
            *(step(f"equal-{name}", find("words", _HERON, collation=one)) for name, one in _COLLATIONS.items()),
            *(step(f"sort-{name}", _sorted_words(collation=one)) for name, one in _COLLATIONS.items()),
            refused("no-locale", find("words", collation={"strength": 1})),
            refused("unknown-locale", find("words", collation={"locale": "heron"})),
            refused("strength-of-six", find("words", collation={"locale": "en", "strength": 6})),
        ],
    ),
    Scenario(
        "collations/of-a-collection",
        [
            step("find", find("words", _HERON)),
            step("sort", _sorted_words()),
            step("count", {"count": "words", "query": _HERON}),
            step("group", aggregate("words", {"$group": {"_id": "$word"}}, {"$count": "groups"})),
            step("regex-ignores-it", find("words", {"word": {"$regex": "^heron"}})),
            step("update", update("words", _HERON, {"$set": {"seen": True}}, multi=True)),
            step("delete", delete("words", {"word": "EGRET"})),
            step("result", find("words")),
        ],
    ),
    Scenario(
        "collations/of-an-index",
        [
            step("create", index("birds", "name", {"name": 1}, unique=True, collation=CASELESS)),
            refused("other-case", insert("birds", {"_id": 8, "name": "HERON"})),
            step("other-accent", insert("birds", {"_id": 9, "name": "héron"})),
            step("find-without-it", find("birds", {"name": "HERON"})),
            step("find-with-it", find("birds", {"name": "HERON"}, collation=CASELESS)),
        ],
    ),
    Scenario(
        "collections/validator",
        [
            step("valid", insert("counts", {"_id": 3, "seen": 1})),
            refused("invalid", insert("counts", {"_id": 4, "seen": -1})),
            refused("made-invalid", update("counts", {"_id": 1}, {"$inc": {"seen": -1}})),
            step("bypassed", insert("counts", {"_id": 5, "seen": -1}, bypassDocumentValidation=True)),
            step("schema", {"collMod": "counts", "validator": _SCHEMA}),
            refused("against-the-schema", insert("counts", {"_id": 6, "name": 1})),
            step("only-warn", {"collMod": "counts", "validationAction": "warn"}),
            step("let-through", insert("counts", {"_id": 7})),
            step("result", find("counts")),
        ],
    ),
    Scenario(
        "collections/capped",
        [
            step("create", {"create": "log", "capped": True, "size": 4096, "max": 3}),
            *(step(f"insert-{number}", insert("log", {"_id": number})) for number in (4, 3, 2, 1)),
            step("oldest-is-gone", find("log", sort={"$natural": 1})),
            step(
                "listed", {"listCollections": 1, "filter": {"name": "log"}}, extra_fields=["cursor.firstBatch[].info"]
            ),
            refused("no-size", {"create": "other", "capped": True}),
        ],
    ),
    Scenario(
        "collections/view",
        [
            step("create", {"create": "waders", "viewOn": "birds", "pipeline": [{"$match": {"family": "wader"}}]}),
            step("find", find("waders")),
            step("write-below", insert("birds", {"_id": 8, "family": "wader"})),
            step("count", {"count": "waders"}),
            refused("write-to-it", insert("waders", {"_id": 9})),
        ],
    ),
    Scenario(
        "collections/clustered",
        [
            step("create", {"create": "nests", "clusteredIndex": {"key": {"_id": 1}, "unique": True}}),
            step("insert", insert("nests", {"_id": 3}, {"_id": 1}, {"_id": 2})),
            step("range", find("nests", {"_id": {"$gte": 2}})),
            refused("duplicate", insert("nests", {"_id": 1})),
            step("indexes", {"listIndexes": "nests"}),
        ],
        {"version": ">=5.3"},
    ),
    Scenario(
        "collections/time-series",
        [
            step("create", {"create": "levels", "timeseries": {"timeField": "at", "metaField": "site"}}),
            step("insert", insert("levels", _reading(2, 1.5), _reading(1, 0.5))),
            step("find", find("levels", sort={"at": 1}, projection={"_id": 0})),
            refused("no-time", insert("levels", {"site": "weir"})),
        ],
        {"version": ">=5.0"},
    ),
)
