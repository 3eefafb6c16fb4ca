"""Requests to try: every operator crossed with the edge values."""

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from assay.formats.docdb.comparing import leaves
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

    def depends_on(self, identity: str) -> bool:
        """Whether the reply needs this document for more than listing it."""
        named = [leaf for path, leaf in leaves(self.request) if "_id" in path and type(leaf) is str]
        return identity in named if named else "find" not in self.request or len(self.documents) == 1

    def has_as_operand(self, value: Any) -> bool:
        parts = [] if "insert" in self.request else list(self.request.values())
        # The list grows as it is read.
        for part in parts:
            if type(part) is type(value) and part == value:
                return True
            if isinstance(part, dict | list):
                parts += part.values() if isinstance(part, dict) else part
        return False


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
    return [trial_of(operator, stored, given) for stored, given in pairs]


def trial_of(operator: Operator, stored: str | None, given: str | None) -> Trial:
    suite, name = suite_of(operator), "-with-".join(part for part in (stored, given) if part)
    value = EDGES[given] if given else None
    if operator.family == "update":
        document = stored_as(f"{operator.name[1:]}-{name}", stored)
        return Trial(suite, name, modify(document, operator.applied("v", value)), (document,))
    if operator.family == "query":
        return Trial(suite, name, find(filter_of(operator, value)), EDGE_DOCUMENTS)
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
    return Trial(suite, name, aggregate(stages), EDGE_DOCUMENTS)


def stored_as(identity: str, edge: str | None) -> Document:
    return {"_id": identity, "v": EDGES[edge]} if edge in EDGES else {"_id": identity}


def filter_of(operator: Operator, value: Any) -> Document:
    condition = operator.applied(None, value)
    return condition if operator.name in _WHOLE_FILTERS else {"v": condition}


def find(condition: Document) -> Document:
    return {"find": READ, "filter": condition, "projection": BY_ID, "sort": BY_ID}


def aggregate(stages: Sequence[Any]) -> Document:
    return {"aggregate": READ, "pipeline": stages, "cursor": {}}


def modify(document: Document, update: Document) -> Document:
    return {"findAndModify": WRITTEN, "query": {"_id": document["_id"]}, "update": update, "new": True}
