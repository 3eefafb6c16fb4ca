"""The operators, and the shapes in which each takes its operands.

Left out, since a right answer may vary: what reads the clock or draws lots, and what returns a set in no given order,
unless only its size is asked for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from assay.formats.docdb.generate.values import (
    ANY,
    ARRAYS,
    DATES,
    DOCUMENTS,
    INTEGERS,
    NUMBERS,
    ONE,
    SMALL,
    STRINGS,
    THREE,
    TWO,
)
from assay.protocols.mongo.bson import Int32

Family = Literal["query", "update", "expression", "accumulator", "stage"]
Shape = Callable[[Any, Any], Any]


@dataclass(frozen=True, slots=True)
class Operator:
    family: Family
    name: str
    shape: Shape
    """The operator's argument, from a reference to the stored value and from a given value."""
    stored: tuple[str, ...] = ()
    """The edge values that it is meant for, as stored; none if it is applied to the whole fixture."""
    given: tuple[str, ...] = ()
    """Likewise as given in the request; none if it takes no such value."""
    sized: bool = False

    def applied(self, stored: Any, given: Any) -> dict[str, Any]:
        call = {self.name: self.shape(stored, given)}
        return {"$size": {"$ifNull": [call, []]}} if self.sized else call


def _each(family: Family, names: str, shape: Shape, *meant_for: tuple[str, ...], sized: bool = False) -> list[Operator]:
    stored, given = (*meant_for, ())[:2]
    return [Operator(family, f"${name}", shape, stored, given, sized) for name in names.split()]


def _queries() -> Iterator[Operator]:
    shapes: dict[str, Shape] = {
        "eq ne gt gte lt lte exists type size regex": lambda _, given: given,
        "bitsAllSet bitsAllClear bitsAnySet bitsAnyClear": lambda _, given: given,
        "in nin": lambda _, given: [given, "egret"],
        "all": lambda _, given: [given],
        "mod": lambda _, given: [given, ONE],
        "elemMatch": lambda _, given: {"$gte": given},
        "not": lambda _, given: {"$lt": given},
        "and or nor": lambda _, given: [{"v": {"$lte": given}}, {"v": {"$type": "number"}}],
        "expr": lambda _, given: {"$gt": ["$v", {"$literal": given}]},
    }
    for names, shape in shapes.items():
        yield from _each("query", names, shape, (), ANY)


def _updates() -> Iterator[Operator]:
    def of_field(path: str, given: Any) -> Any:
        return {path: given}

    yield from _each("update", "set min max", of_field, ANY, ANY)
    yield from _each("update", "inc mul", of_field, NUMBERS, NUMBERS)
    yield from _each("update", "push addToSet pull", of_field, ARRAYS, ANY)
    yield from _each("update", "pop", of_field, ARRAYS, ("int-one", "int-minus-one"))
    yield from _each("update", "pullAll", lambda path, given: {path: [given, ONE]}, ARRAYS, ANY)
    yield from _each("update", "bit", lambda path, given: {path: {"xor": given}}, INTEGERS, INTEGERS)
    yield from _each("update", "unset", lambda path, _: {path: ""}, ANY)
    yield from _each("update", "rename", lambda path, _: {path: "w.moved"}, ANY)


def _expressions() -> Iterator[Operator]:
    unary = {
        "abs ceil floor sqrt exp ln log10 sin cos atan degreesToRadians": NUMBERS,
        "toInt toLong toDouble toDecimal toString": NUMBERS,
        "type not isArray isNumber toBool": ANY,
        "toUpper toLower strLenBytes strLenCP binarySize": STRINGS,
        "year month dayOfMonth dayOfWeek dayOfYear hour millisecond isoWeek isoWeekYear toDate": DATES,
        "size reverseArray first last allElementsTrue anyElementTrue": ARRAYS,
        "objectToArray bsonSize": DOCUMENTS,
    }
    for names, stored in unary.items():
        yield from _each("expression", names, lambda value, _: [value], stored)
    binary = {
        "add subtract multiply divide mod pow log": (NUMBERS, NUMBERS),
        "round trunc": (NUMBERS, SMALL),
        "bitAnd bitOr bitXor": (INTEGERS, INTEGERS),
        "cmp eq ne gt gte lt lte and or ifNull": (ANY, ANY),
        "concat strcasecmp split indexOfBytes indexOfCP": (STRINGS, STRINGS),
        "arrayElemAt slice": (ARRAYS, SMALL),
        "concatArrays setEquals setIsSubset": (ARRAYS, ARRAYS),
        "indexOfArray": (ARRAYS, ANY),
        "in": (ANY, ARRAYS),
        "mergeObjects": (DOCUMENTS, DOCUMENTS),
    }
    for names, meant_for in binary.items():
        yield from _each("expression", names, lambda value, given: [value, given], *meant_for)
    sets = "setUnion setIntersection setDifference"
    yield from _each("expression", sets, lambda value, given: [value, given], ARRAYS, ARRAYS, sized=True)
    shaped: dict[str, tuple[Shape, tuple[str, ...], tuple[str, ...]]] = {
        "cond": (lambda value, _: [value, "then", "else"], ANY, ()),
        # Only the step varies: an edge value as the end would fill a server's memory.
        "range": (lambda value, _: [Int32(0), THREE, value], SMALL, ()),
        "substrBytes substrCP": (lambda value, given: [value, given, TWO], STRINGS, SMALL),
        "trim ltrim rtrim": (lambda value, given: {"input": value, "chars": given}, STRINGS, STRINGS),
        "regexMatch": (lambda value, given: {"input": value, "regex": given}, STRINGS, STRINGS),
        "replaceAll": (lambda value, given: {"input": value, "find": given, "replacement": "-"}, STRINGS, STRINGS),
        "dateToString": (lambda value, _: {"date": value}, DATES, ()),
        "dateToParts": (lambda value, _: {"date": value, "timezone": "+05:45"}, DATES, ()),
        "dateAdd": (lambda value, given: {"startDate": value, "unit": "day", "amount": given}, DATES, SMALL),
        "convert": (lambda value, _: {"input": value, "to": "long", "onError": "error", "onNull": "null"}, ANY, ()),
        "map": (lambda value, _: {"input": value, "in": {"$type": "$$this"}}, ARRAYS, ()),
        "filter": (lambda value, given: {"input": value, "cond": {"$gt": ["$$this", given]}}, ARRAYS, ANY),
    }
    for names, (shape, stored, given) in shaped.items():
        yield from _each("expression", names, shape, stored, given)


def _aggregations() -> Iterator[Operator]:
    yield from _each("accumulator", "sum avg", lambda value, _: value, NUMBERS, NUMBERS)
    yield from _each("accumulator", "min max", lambda value, _: value, ANY, ANY)
    yield from _each("stage", "limit skip", lambda _, given: given, (), SMALL)
    yield from _each("stage", "unwind", lambda value, _: {"path": value, "includeArrayIndex": "index"}, ANY)
    yield from _each("stage", "replaceRoot", lambda value, _: {"newRoot": value}, DOCUMENTS)
    yield from _each("stage", "addFields", lambda _, given: {"v.a": {"$literal": given}}, ANY, ANY)
    yield from _each("stage", "sortByCount", lambda value, _: value, ANY)


OPERATORS = (*_queries(), *_updates(), *_expressions(), *_aggregations())
