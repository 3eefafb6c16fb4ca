"""Scenarios of sessions and transactions."""

from assay.formats.docdb.generate.scenarios.steps import (
    Json,
    Scenario,
    delete,
    find,
    insert,
    long,
    refused,
    saved,
    step,
    update,
)

_REPLICATED = {"topology": ["replica-set", "sharded"]}
_AVOCET = {"_id": 8, "name": "avocet"}
_GET_MORE = {"getMore": saved("cursor"), "collection": "birds"}


def _within(request: Json, number: int = 1) -> Json:
    return request | {"txnNumber": long(number), "autocommit": False}


def _starting(request: Json, number: int = 1) -> Json:
    return _within(request, number) | {"startTransaction": True}


def _seen(amount: int) -> Json:
    return update("birds", {"_id": 1}, {"$inc": {"seen": amount}})


_COMMIT = _within({"commitTransaction": 1, "$db": "admin"})
_ABORT = _within({"abortTransaction": 1, "$db": "admin"})

SCENARIOS = (
    Scenario(
        "sessions/cursor-owner",
        [
            step("open", find("birds", batchSize=2), session="a", save={"cursor": "cursor.id"}),
            refused("other-session", _GET_MORE, session="b"),
            step("own-session", _GET_MORE, session="a"),
        ],
    ),
    Scenario(
        "sessions/writes",
        [
            step("insert", insert("birds", _AVOCET), session="a"),
            step("seen-by-another", find("birds", {"_id": 8}), session="b"),
            step("followed", find("birds", batchSize=3), session="a", follow=True),
            refused("number-without-session", _seen(1) | {"txnNumber": long(1)}),
        ],
    ),
    Scenario(
        "sessions/retried-write",
        [
            step("first", _seen(1) | {"txnNumber": long(2)}, session="a"),
            step("again", _seen(1) | {"txnNumber": long(2)}, session="a"),
            step("applied-once", find("birds", {"_id": 1})),
            refused("older-number", _seen(1) | {"txnNumber": long(1)}, session="a"),
        ],
        _REPLICATED,
    ),
    Scenario(
        "transactions/commit",
        [
            step("insert", _starting(insert("birds", _AVOCET)), session="a"),
            step("update", _within(_seen(10)), session="a"),
            step("seen-inside", _within(find("birds")), session="a"),
            step("unseen-outside", find("birds")),
            step("commit", _COMMIT, session="a"),
            step("seen-outside", find("birds")),
            step("commit-again", _COMMIT, session="a"),
            refused("abort-too-late", _ABORT, session="a"),
        ],
        _REPLICATED,
    ),
    Scenario(
        "transactions/abort",
        [
            step("delete", _starting(delete("birds", {"family": "wader"})), session="a"),
            step("gone-inside", _within(find("birds")), session="a"),
            step("abort", _ABORT, session="a"),
            step("still-there", find("birds")),
            refused("commit-too-late", _COMMIT, session="a"),
        ],
        _REPLICATED,
    ),
    Scenario(
        "transactions/snapshot",
        [
            step("read", _starting(find("birds", {"_id": 1}, readConcern={"level": "snapshot"})), session="a"),
            step("write-outside", _seen(10)),
            step("read-again", _within(find("birds", {"_id": 1})), session="a"),
            step("commit", _COMMIT, session="a"),
            step("read-afterwards", find("birds", {"_id": 1}), session="a"),
        ],
        _REPLICATED,
    ),
    Scenario(
        "transactions/write-conflict",
        [
            step("first-writer", _starting(_seen(10)), session="a"),
            refused("second-writer", _starting(_seen(100)), session="b"),
            step("commit-first", _COMMIT, session="a"),
            refused("commit-second", _COMMIT, session="b"),
            step("first-won", find("birds", {"_id": 1})),
        ],
        _REPLICATED,
    ),
    Scenario(
        "transactions/failed-write",
        [
            step("insert", _starting(insert("birds", _AVOCET)), session="a"),
            refused("duplicate", _within(insert("birds", {"_id": 1})), session="a"),
            refused("commit", _COMMIT, session="a"),
            step("rolled-back", find("birds", {"_id": 8})),
            refused("never-started", _within(find("birds"), 2), session="a"),
        ],
        _REPLICATED,
    ),
)
