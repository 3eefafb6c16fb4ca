"""Scenarios of what write commands answer: counts, upserts and write errors."""

from typing import Any

from assay.formats.docdb.generate.scenarios.steps import Json, Scenario, delete, find, insert, refused, step, update

_MORE = {"$inc": {"seen": 1}}
_CLASHING = ({"_id": 8}, {"_id": 1}, {"_id": 9}, {"_id": 2})
_ONE_BAD_UPDATE = [{"q": {"_id": 1}, "u": {"$inc": {"name": 1}}}, {"q": {"_id": 2}, "u": _MORE}]


def _modify(condition: Json, **fields: Any) -> Json:
    return {"findAndModify": "birds", "query": condition, **fields}


SCENARIOS = (
    Scenario(
        "writes/update-reply",
        [
            step("one", update("birds", {"_id": 1}, _MORE)),
            step("many", update("birds", {"family": "songbird"}, _MORE, multi=True)),
            step("no-match", update("birds", {"_id": 99}, _MORE)),
            step("no-change", update("birds", {"_id": 2}, {"$set": {"name": "egret"}})),
            step("type-changes", update("birds", {"_id": 2}, {"$set": {"seen": 2.0}})),
            step("some-change", update("birds", {}, {"$max": {"seen": 5}}, multi=True)),
            step("replacement", update("birds", {"_id": 5}, {"name": "hobby"})),
            step("pipeline", update("birds", {"_id": 6}, [{"$set": {"seen": {"$size": "$places"}}}])),
            step("positional", update("birds", {"_id": 1, "places": "river"}, {"$set": {"places.$": "weir"}})),
            step(
                "array-filter",
                update("birds", {"_id": 3}, {"$set": {"places.$[p]": "copse"}}, arrayFilters=[{"p": "wood"}]),
            ),
            step("result", find("birds")),
        ],
    ),
    Scenario(
        "writes/upsert",
        [
            step("inserts", update("birds", {"_id": 8}, _MORE, upsert=True)),
            step("then-updates", update("birds", {"_id": 8}, _MORE, upsert=True)),
            step("copies-equalities", update("birds", {"_id": 9, "a.b": 1, "c": {"$gt": 1}}, _MORE, upsert=True)),
            step("setOnInsert", update("birds", {"_id": 10}, {"$setOnInsert": {"new": True}}, upsert=True)),
            step("setOnInsert-unused", update("birds", {"_id": 1}, {"$setOnInsert": {"new": True}}, upsert=True)),
            step("replacement", update("birds", {"_id": 11, "a": 1}, {"name": "avocet"}, upsert=True)),
            step("findAndModify-old", _modify({"_id": 12}, update=_MORE, upsert=True)),
            step("findAndModify-new", _modify({"_id": 13}, update=_MORE, upsert=True, new=True)),
            refused("id-is-taken", update("birds", {"_id": 1, "name": "stork"}, _MORE, upsert=True)),
            step("result", find("birds")),
        ],
    ),
    Scenario(
        "writes/delete-reply",
        [
            step("one", delete("birds", {"_id": 1}, limit=1)),
            step("many", delete("birds", {"family": "raptor"})),
            step("no-match", delete("birds", {"_id": 99})),
            step("findAndModify", _modify({}, sort={"seen": -1}, remove=True)),
            refused("limit-of-two", delete("birds", {}, limit=2)),
            step("result", find("birds")),
        ],
    ),
    Scenario(
        "writes/insert-errors",
        [
            refused("ordered-stops", insert("birds", *_CLASHING)),
            step("after-ordered", find("birds", projection={"_id": 1})),
            refused("unordered-goes-on", insert("birds", *_CLASHING, ordered=False)),
            step("after-unordered", find("birds", projection={"_id": 1})),
            refused("equal-number-as-id", insert("birds", {"_id": 1.0})),
            refused("array-as-id", insert("birds", {"_id": [20]})),
            refused("no-documents", insert("birds")),
        ],
    ),
    Scenario(
        "writes/update-errors",
        [
            refused("id-is-immutable", update("birds", {"_id": 1}, {"$set": {"_id": 20}})),
            refused("conflicting-paths", update("birds", {"_id": 1}, {"$set": {"seen": 1}, **_MORE})),
            refused("unknown-operator", update("birds", {"_id": 1}, {"$feather": {"seen": 1}})),
            refused("path-through-text", update("birds", {"_id": 1}, {"$set": {"name.first": "grey"}})),
            refused("replacing-many", update("birds", {}, {"name": "hobby"}, multi=True)),
            refused("ordered-stops", {"update": "birds", "updates": _ONE_BAD_UPDATE}),
            step("after-ordered", find("birds")),
            refused("unordered-goes-on", {"update": "birds", "updates": _ONE_BAD_UPDATE, "ordered": False}),
            step("after-unordered", find("birds")),
        ],
    ),
)
