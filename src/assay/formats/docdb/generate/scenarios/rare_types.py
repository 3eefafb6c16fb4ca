"""Scenarios of the rarer types. Each stores its own value, so that a server which lacks one loses only that suite."""

from assay.formats.docdb.generate.scenarios.steps import Json, Scenario, aggregate, find, insert, refused, step, update

_VALUES: dict[str, Json] = {
    "minKey": {"$minKey": 1},
    "maxKey": {"$maxKey": 1},
    "javascript": {"$code": "return 7"},
    "javascriptWithScope": {"$code": "return n", "$scope": {"n": 7}},
    "symbol": {"$symbol": "heron"},
    "dbPointer": {"$dbPointer": {"$ref": "birds", "$id": {"$oid": "0102030405060708090a0b0c"}}},
    "undefined": {"$undefined": True},
}
_NEIGHBOURS = [{"_id": number, "v": value} for number, value in enumerate((None, 7, "heron", {"a": 1}, True), 2)]


def _scenario(alias: str, value: Json) -> Scenario:
    # A query may not compare with undefined.
    query = refused if alias == "undefined" else step
    facts = {"type": {"$type": "$v"}, "order": {"$cmp": ["$v", {"$literal": value}]}}
    steps = [
        step("insert", insert("rare", {"_id": 1, "v": value}, *_NEIGHBOURS)),
        step("read-back", find("rare", {"_id": 1})),
        step("by-type", find("rare", {"v": {"$type": alias}})),
        query("equal", find("rare", {"v": value})),
        query("greater", find("rare", {"v": {"$gt": value}})),
        step("sort", find("rare", sort={"v": 1, "_id": 1})),
        step("expressions", aggregate("rare", {"$sort": {"_id": 1}}, {"$project": facts})),
        step("set", update("rare", {"_id": 2}, {"$set": {"w": [value]}})),
        step("result", find("rare", {"_id": 2})),
    ]
    return Scenario(f"types/{alias}", steps)


SCENARIOS = tuple(_scenario(alias, value) for alias, value in _VALUES.items())
