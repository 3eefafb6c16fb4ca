"""Which arrays of a reply are in no promised order, going by the request."""

from collections.abc import Sequence
from typing import Any

from assay.formats.docdb.comparing import leaves
from assay.formats.docdb.cursors import Document
from assay.formats.docdb.paths import Steps

_SORTING_STAGES = frozenset(
    {"$sort", "$sortByCount", "$geoNear", "$bucket", "$bucketAuto", "$documents", "$search", "$vectorSearch"}
    | {"$changeStream"}
)
_NEAR = frozenset({"$near", "$nearSphere"})
_SORTING_WORDS = _SORTING_STAGES | _NEAR | {"sort", "sortBy", "$sortArray"}
_CUTTING_WORDS = frozenset({"limit", "skip", "batchSize", "$limit", "$skip", "$sample", "getMore"})
_MIXING_STAGES = frozenset({"$group", "$sample", "$unionWith"})
# These leave an order that users rely on, though the input had none.
_ARRANGING_STAGES = frozenset({"$unwind", "$setWindowFields", "$densify", "$fill"})
_FILTERING_STAGES = frozenset({"$match", "$limit", "$skip", "$sort", "$sample", "$unset", "$redact"})
_SET_OPERATORS = frozenset({"$addToSet", "$setUnion", "$setIntersection", "$setDifference"})
_FIND_ORDERS = ("sort", "hint", "min", "max", "tailable")


def words_in(value: Any) -> set[str]:
    """The names at every depth, but for those with an empty document, such as `"sort": {}`."""
    paths = (path[:-1] if leaf == {} else path for path, leaf in leaves(value))
    return {step for path in paths for step in path if isinstance(step, str)}


def sorts(*asked: Any) -> bool:
    return bool(words_in(list(asked)) & _SORTING_WORDS)


def takes_a_part(request: Document) -> bool:
    return bool(words_in(request) & _CUTTING_WORDS)


def unpromised(request: Document, source: Sequence[Any]) -> set[Steps]:
    """`source` is the pipeline that the collection stands for, if it is a view or keeps its order."""
    command = next(iter(request))
    if command == "distinct":
        return {("values",)}
    if command == "listDatabases":
        return {("databases",)}
    stages = list(source)
    if command == "aggregate" and type(request.get("pipeline")) is list:
        stages += request["pipeline"]
    elif command == "find":
        if any(request.get(name) for name in _FIND_ORDERS) or words_in(request) & _NEAR:
            stages.append({"$sort": {}})
        stages.append({"$addFields": request.get("projection", {})})
    elif command not in ("listCollections", "listIndexes"):
        return set()
    is_ordered = bool(request.get("hint"))
    return _below(("cursor", "firstBatch"), _of_pipeline(stages, is_ordered))


def _below(prefix: Steps, places: set[Steps]) -> set[Steps]:
    return {(*prefix, *place) for place in places}


def _of_pipeline(stages: Any, is_ordered: bool) -> set[Steps]:
    """The places in its array of results. `()` is that array."""
    inner: set[Steps] = set()
    for stage in stages if type(stages) is list else ():
        name, body = next(iter(stage.items())) if type(stage) is dict and stage else ("", None)
        if words_in(body) & _NEAR or name in _ARRANGING_STAGES:
            is_ordered = True
        if name not in _FILTERING_STAGES:
            inner = _after(name, body if type(body) is dict else {}, inner, is_ordered)
        is_ordered = name in _SORTING_STAGES or (is_ordered and name not in _MIXING_STAGES)
    return _below((None,), inner) | (set() if is_ordered else {()})


def _after(name: str, body: Document, inner: set[Steps], is_ordered: bool) -> set[Steps]:
    """The places in each document after a stage, given those before it."""
    if name == "$facet":
        return {place for key, stages in body.items() for place in _below((key,), _of_pipeline(stages, is_ordered))}
    if name in ("$lookup", "$graphLookup") and type(body.get("as")) is str:
        target = tuple(body["as"].split("."))
        kept = {place for place in inner if place[0] != target[0]}
        return kept | _below(target, _of_pipeline(body.get("pipeline", []), is_ordered=False))
    if name not in ("$group", "$project", "$addFields", "$set"):
        return set()
    # A number or boolean in a projection only says whether the field stays.
    written = {key: value for key, value in body.items() if type(value) in (dict, list, str)}
    places = set() if name == "$group" else {place for place in inner if place[0] not in written}
    operators = _SET_OPERATORS if is_ordered else _SET_OPERATORS | {"$push"}
    for key, value in written.items():
        is_a_set = type(value) is dict and next(iter(value), "") in operators
        is_a_copy = type(value) is str and value.startswith("$") and tuple(value[1:].split(".")) in inner
        if is_a_set or is_a_copy:
            places.add(tuple(key.split(".")))
    return places
