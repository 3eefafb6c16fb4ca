"""What a scenario is made of, and short spellings of the usual commands."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.formats.docdb.templates import TEMPLATE

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    request: Json
    keys: Json
    """The case's other keys, such as `save` and `session`."""
    is_refused: bool
    """It is meant to end in an error, of the command or of one of its writes."""


@dataclass(frozen=True, slots=True)
class Scenario:
    suite: str
    steps: Sequence[Step]
    requires: Mapping[str, Any] = field(default_factory=dict)

    def unrecorded_text(self) -> str:
        requires = {"requires": self.requires} if self.requires else {}
        cases = {}
        for number, step in enumerate(self.steps, 1):
            request = step.request | {"$db": step.request.get("$db", TEMPLATE)}
            cases[f"{number:02}-{step.name}"] = {**requires, **step.keys, "request": request, "response": {}}
        return json.dumps(cases, indent=2)


def step(name: str, request: Json, **keys: Any) -> Step:
    return Step(name, request, keys, is_refused=False)


def refused(name: str, request: Json, **keys: Any) -> Step:
    return Step(name, request, keys, is_refused=True)


def saved(name: str) -> Json:
    return {"$saved": name}


def long(number: int) -> Json:
    return {"$numberLong": str(number)}


def find(collection: str, condition: Json | None = None, **fields: Any) -> Json:
    return {"find": collection, "filter": condition or {}, "sort": {"_id": 1}, **fields}


def aggregate(collection: str, *stages: Json, **fields: Any) -> Json:
    return {"aggregate": collection, "pipeline": stages, "cursor": {}, **fields}


def insert(collection: str, *documents: Json, **fields: Any) -> Json:
    return {"insert": collection, "documents": documents, **fields}


def update(collection: str, condition: Json, change: Json | list[Json], **fields: Any) -> Json:
    return {"update": collection, "updates": [{"q": condition, "u": change, **fields}]}


def delete(collection: str, condition: Json, **fields: Any) -> Json:
    return {"delete": collection, "deletes": [{"q": condition, "limit": 0, **fields}]}


def index(collection: str, name: str, key: Json, **fields: Any) -> Json:
    return {"createIndexes": collection, "indexes": [{"key": key, "name": name, **fields}]}
