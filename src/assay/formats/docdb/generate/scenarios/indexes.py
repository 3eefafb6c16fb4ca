"""Scenarios of indexes: making them, what they forbid, and what they find."""

from assay.formats.docdb.generate.scenarios.steps import Json, Scenario, find, index, insert, refused, step, update

_BATCH = "cursor.firstBatch"


def _point(longitude: float, latitude: float) -> Json:
    return {"type": "Point", "coordinates": [longitude, latitude]}


SCENARIOS = (
    Scenario(
        "indexes/create-and-drop",
        [
            step("create", index("birds", "seen", {"seen": 1})),
            step("create-again", index("birds", "seen", {"seen": 1})),
            step("compound", index("birds", "both", {"family": 1, "seen": -1})),
            step("list", {"listIndexes": "birds"}, unordered=[_BATCH]),
            refused("same-name", index("birds", "seen", {"name": 1})),
            refused("same-key", index("birds", "other", {"seen": 1})),
            refused("empty-key", index("birds", "empty", {})),
            step("hint", find("birds", {"seen": {"$gt": 3}}, hint="seen")),
            step("drop", {"dropIndexes": "birds", "index": "seen"}),
            refused("drop-id", {"dropIndexes": "birds", "index": "_id_"}),
            step("list-the-rest", {"listIndexes": "birds"}, unordered=[_BATCH]),
            refused("list-of-nothing", {"listIndexes": "absent"}),
        ],
    ),
    Scenario(
        "indexes/unique",
        [
            step("list", {"listIndexes": "rings"}, unordered=[_BATCH]),
            refused("insert", insert("rings", {"_id": 4, "code": "A1"})),
            refused("update", update("rings", {"_id": 2}, {"$set": {"code": "A1"}})),
            refused("upsert", update("rings", {"_id": 5}, {"$set": {"code": "A1"}}, upsert=True)),
            refused("item-of-array", insert("rings", {"_id": 6, "code": ["D4", "A1"]})),
            step("missing", insert("rings", {"_id": 7})),
            refused("null-is-missing", insert("rings", {"_id": 8, "code": None})),
            step("result", find("rings")),
        ],
    ),
    Scenario(
        "indexes/partial",
        [
            step(
                "create", index("birds", "name", {"name": 1}, unique=True, partialFilterExpression={"seen": {"$gt": 3}})
            ),
            step("outside-the-filter", insert("birds", {"_id": 8, "name": "heron", "seen": 1})),
            refused("inside-the-filter", insert("birds", {"_id": 9, "name": "heron", "seen": 5})),
            refused("moved-inside", update("birds", {"_id": 8}, {"$set": {"seen": 5}})),
            step("both-are-found", find("birds", {"name": "heron"})),
        ],
    ),
    Scenario(
        "indexes/sparse",
        [
            step("create", index("birds", "ring", {"ring": 1}, unique=True, sparse=True)),
            step("null", insert("birds", {"_id": 8, "ring": None})),
            refused("null-again", insert("birds", {"_id": 9, "ring": None})),
            step("hint-leaves-out", find("birds", hint="ring")),
        ],
    ),
    Scenario(
        "indexes/multikey",
        [
            step("create", index("birds", "both", {"places": 1, "seen": 1})),
            step("each-document-once", find("birds", {"places": {"$gte": "lake"}}, hint="both")),
            step("empty-array", find("birds", {"places": []}, hint="both")),
            refused("parallel-arrays", insert("birds", {"_id": 8, "places": ["moor"], "seen": [1]})),
        ],
    ),
    Scenario(
        "indexes/text",
        [
            step("create", index("birds", "text", {"name": "text", "places": "text"})),
            step("word", find("birds", {"$text": {"$search": "lake"}})),
            step("stem", find("birds", {"$text": {"$search": "Herons"}})),
            step("without", find("birds", {"$text": {"$search": "lake -river"}})),
            refused("no-index", find("rings", {"$text": {"$search": "lake"}})),
        ],
    ),
    Scenario(
        "indexes/geospatial",
        [
            step("create", index("nests", "at", {"at": "2dsphere"})),
            step("insert", insert("nests", *({"_id": east, "at": _point(east + 0.5, 50.0)} for east in (0, 1, 5)))),
            step("within", find("nests", {"at": {"$geoWithin": {"$centerSphere": [[0.0, 50.0], 0.03]}}})),
            step("near", {"find": "nests", "filter": {"at": {"$near": {"$geometry": _point(4.0, 50.0)}}}}),
            refused("off-the-globe", insert("nests", {"_id": 9, "at": _point(0.0, 91.0)})),
        ],
    ),
    Scenario(
        "indexes/hidden",
        [
            step("create", index("birds", "name", {"name": 1}, unique=True, hidden=True)),
            step("list", {"listIndexes": "birds"}, unordered=[_BATCH]),
            refused("still-unique", insert("birds", {"_id": 8, "name": "heron"})),
        ],
        {"version": ">=4.4"},
    ),
)
