"""Scenarios of saved values, cursors, and results in no promised order."""

from assay.formats.docdb.generate.scenarios.steps import (
    Json,
    Scenario,
    aggregate,
    delete,
    find,
    insert,
    long,
    refused,
    saved,
    step,
    update,
)

_BATCH = "cursor.firstBatch"
_CURSOR = {"cursor": "cursor.id"}
_SORTED = {"$sort": {"_id": 1}}


def _get_more(collection: str = "birds", **fields: int) -> Json:
    return {"getMore": saved("cursor"), "collection": collection, **fields}


def _grouped(key: str | None, accumulator: Json) -> Json:
    return aggregate("birds", {"$group": {"_id": key, "r": accumulator}})


SCENARIOS = (
    Scenario(
        "saved/inserted-id",
        [
            step("insert", insert("birds", {"name": "avocet"})),
            step("find", find("birds", {"name": "avocet"}), save={"id": f"{_BATCH}[0]._id"}),
            step("update", update("birds", {"_id": saved("id")}, {"$set": {"seen": 1}})),
            step("find-by-id", find("birds", {"_id": saved("id")})),
            step("delete", delete("birds", {"_id": saved("id")})),
            step("gone", find("birds", {"name": "avocet"})),
        ],
    ),
    Scenario(
        "saved/upserted-id",
        [
            step(
                "upsert",
                update("birds", {"name": "avocet"}, {"$inc": {"seen": 1}}, upsert=True),
                save={"id": "upserted[0]._id"},
            ),
            step("find-by-id", find("birds", {"_id": saved("id")})),
        ],
    ),
    Scenario(
        "saved/current-date",
        [
            step("stamp", update("birds", {"_id": 1}, {"$currentDate": {"at": True}})),
            step("find", find("birds", {"_id": 1}), save={"at": f"{_BATCH}[0].at"}),
            step("find-by-date", find("birds", {"at": saved("at")}, projection={"_id": 1})),
            step("none-later", find("birds", {"at": {"$gt": saved("at")}})),
        ],
    ),
    Scenario(
        "cursors/followed",
        [
            *(step(f"find-by-{size}", find("birds", batchSize=size), follow=True) for size in (0, 1, 3, 7, 8)),
            step("limit", find("birds", batchSize=2, limit=5), follow=True),
            step("skip", find("birds", batchSize=2, skip=3), follow=True),
            step("aggregate", aggregate("birds", _SORTED, cursor={"batchSize": 2}), follow=True),
            step(
                "past-the-default-batch",
                aggregate(
                    "birds", {"$match": {"_id": 1}}, {"$project": {"n": {"$range": [0, 105]}}}, {"$unwind": "$n"}
                ),
                follow=True,
            ),
            step("single-batch", find("birds", batchSize=2, singleBatch=True)),
            refused("negative-batch", find("birds", batchSize=-1)),
        ],
    ),
    Scenario(
        "cursors/getMore",
        [
            step("open", find("birds", batchSize=2), save=_CURSOR),
            step("next", _get_more(batchSize=3)),
            step("rest", _get_more()),
            refused("exhausted", _get_more()),
            refused("id-is-not-long", {"getMore": 1, "collection": "birds"}),
            refused("unknown-id", {"getMore": long(1), "collection": "birds"}),
        ],
    ),
    Scenario(
        "cursors/killCursors",
        [
            step("open", find("birds", batchSize=1), save=_CURSOR),
            step("kill", {"killCursors": "birds", "cursors": [saved("cursor")]}),
            refused("killed", _get_more()),
            step("kill-again", {"killCursors": "birds", "cursors": [saved("cursor")]}),
        ],
    ),
    Scenario(
        "unordered/results",
        [
            step("find", {"find": "birds"}, unordered=[_BATCH]),
            step("find-followed", {"find": "birds", "batchSize": 2}, unordered=[_BATCH], follow=True),
            step("distinct", {"distinct": "birds", "key": "family"}, unordered=["values"]),
            step("distinct-items", {"distinct": "birds", "key": "places"}, unordered=["values"]),
            step("group", _grouped("$family", {"$sum": "$seen"}), unordered=[_BATCH]),
            step("addToSet", _grouped(None, {"$addToSet": "$family"}), unordered=[f"{_BATCH}[].r"]),
            step("push", _grouped("$family", {"$push": "$name"}), unordered=[_BATCH, f"{_BATCH}[].r"]),
            step(
                "setUnion",
                aggregate("birds", _SORTED, {"$project": {"r": {"$setUnion": ["$places", ["lake", "moor"]]}}}),
                unordered=[f"{_BATCH}[].r"],
            ),
            step(
                "lookup",
                aggregate(
                    "birds",
                    _SORTED,
                    {"$lookup": {"from": "birds", "localField": "family", "foreignField": "family", "as": "kin"}},
                    {"$project": {"r": "$kin.name"}},
                ),
                unordered=[f"{_BATCH}[].r"],
            ),
        ],
    ),
)
