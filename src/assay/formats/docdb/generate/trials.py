"""Requests to try: every operator crossed with the edge values, and random compositions of operators."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from assay.formats.docdb.generate.operators import Operator
from assay.formats.docdb.generate.values import ANY, EDGES, ONE

Document = dict[str, Any]
Item = TypeVar("Item")

READ, WRITTEN = "edges", "updated"
"""The two collections. Each update has a document to itself, so that no case depends on another."""
BY_ID = {"_id": ONE}
# Fewer than the 101 documents of a first batch, so that no cursor stays open.
EDGE_DOCUMENTS: tuple[Document, ...] = (*({"_id": name, "v": EDGES[name]} for name in EDGES), {"_id": "missing"})

_FOLDERS = {
    "query": "query",
    "update": "update",
    "expression": "aggregation/expressions",
    "accumulator": "aggregation/accumulators",
    "stage": "aggregation/stages",
}
_WHOLE_FILTERS = ("$and", "$or", "$nor", "$expr")


@dataclass(frozen=True, slots=True)
class Trial:
    suite: str
    name: str
    request: Document
    """Without `$db`."""
    documents: tuple[Document, ...]

    @property
    def collection(self) -> str:
        return str(next(iter(self.request.values())))


def suite_of(operator: Operator) -> str:
    return f"{_FOLDERS[operator.family]}/{operator.name[1:]}"


def in_turns(groups: Iterable[Iterable[Item]]) -> list[Item]:
    """One of each group, then another of each: however early it is cut, every group has its share."""
    return [item for row in itertools.zip_longest(*groups) for item in row if item is not None]


def crossed(operators: Sequence[Operator], seed: int) -> list[Trial]:
    return in_turns(_trials_of(operator, random.Random(f"{seed} {suite_of(operator)}")) for operator in operators)


def _trials_of(operator: Operator, chance: random.Random) -> list[Trial]:
    """Every edge value in each place, beside a value that the other place is meant for."""
    pairs: list[tuple[str | None, str | None]] = []
    if operator.stored:
        pairs += [(name, chance.choice(operator.given) if operator.given else None) for name in (*ANY, "missing")]
    if operator.given:
        pairs += [(chance.choice(operator.stored) if operator.stored else None, name) for name in ANY]
    pairs = list(dict.fromkeys(pairs))
    if operator.family == "accumulator":
        pairs = list({frozenset(pair): pair for pair in pairs}.values())
    chance.shuffle(pairs)
    return [_trial(operator, stored, given) for stored, given in pairs]


def _trial(operator: Operator, stored: str | None, given: str | None) -> Trial:
    suite, name = suite_of(operator), "-with-".join(part for part in (stored, given) if part)
    value = EDGES[given] if given else None
    if operator.family == "update":
        document = _stored_as(f"{operator.name[1:]}-{name}", stored)
        return Trial(suite, name, _modify(document, operator.applied("v", value)), (document,))
    if operator.family == "query":
        return Trial(suite, name, _find(_filter(operator, value)), EDGE_DOCUMENTS)
    only = {"$match": {"_id": stored}}
    if operator.family == "expression":
        stages = [only, {"$project": {"r": operator.applied("$v", {"$literal": value})}}]
    elif operator.family == "accumulator":
        group = {"$group": {"_id": None, "r": operator.applied("$v", None)}}
        stages = [{"$sort": BY_ID}, {"$match": {"_id": {"$in": [stored, given]}}}, group]
    elif stored:
        stages = [only, operator.applied("$v", value)]
    else:
        stages = [{"$sort": BY_ID}, operator.applied("$v", value), {"$project": BY_ID}]
    return Trial(suite, name, _aggregate(stages), EDGE_DOCUMENTS)


def composed(operators: Sequence[Operator], chance: random.Random) -> Iterator[Trial]:
    """Without end, unless none of the operators can be combined."""
    families = {
        family: members
        for family in ("query", "update", "expression")
        if (members := [operator for operator in operators if operator.family == family])
    }

    def given_to(operator: Operator) -> Any:
        return EDGES[chance.choice(operator.given or ANY)]

    while families:
        family = chance.choice(list(families))
        first, second = chance.choices(families[family], k=2)
        stored = chance.choice(first.stored or ANY)
        documents = EDGE_DOCUMENTS
        if family == "query":
            filters = [_filter(operator, given_to(operator)) for operator in (first, second)]
            request = _find({chance.choice(("$and", "$or", "$nor")): filters})
        elif family == "update":
            documents = (_stored_as("composed", stored) | {"u": EDGES[chance.choice(second.stored)]},)
            update = first.applied(chance.choice(("v", "v.a", "v.0")), given_to(first))
            also = second.applied("u", given_to(second))[second.name]
            request = _modify(documents[0], update | {second.name: update.get(second.name, {}) | also})
        else:
            inner = first.applied("$v", {"$literal": given_to(first)})
            outer = second.applied(inner, {"$literal": given_to(second)})
            request = _aggregate([{"$match": {"_id": stored}}, {"$project": {"r": outer}}])
        yield Trial(suite_of(first), "composed", request, documents)


def _stored_as(identity: str, edge: str | None) -> Document:
    return {"_id": identity, "v": EDGES[edge]} if edge in EDGES else {"_id": identity}


def _filter(operator: Operator, value: Any) -> Document:
    condition = operator.applied(None, value)
    return condition if operator.name in _WHOLE_FILTERS else {"v": condition}


def _find(condition: Document) -> Document:
    return {"find": READ, "filter": condition, "projection": BY_ID, "sort": BY_ID}


def _aggregate(stages: Sequence[Any]) -> Document:
    return {"aggregate": READ, "pipeline": stages, "cursor": {}}


def _modify(document: Document, update: Document) -> Document:
    return {"findAndModify": WRITTEN, "query": {"_id": document["_id"]}, "update": update, "new": True}
