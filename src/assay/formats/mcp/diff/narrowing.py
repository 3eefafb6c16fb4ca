"""What one JSON Schema allows and another refuses. Where that cannot be told, it counts as refused."""

import enum
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from assay.compare.excerpts import excerpt
from assay.files.terminal import in_brief
from assay.formats.mcp.diff.branches import (
    SchemaDocument,
    allows_type,
    canonical,
    properties_of,
    required_of,
    types_of,
)
from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.schemas import mismatch

# Definitions that refer to each other can repeat one change at countless paths.
MAX_OF_A_KIND = 200
# Some generators write out these bounds on every integer. JSON carries no more than that anyway.
_SAFE_INTEGER = 2**53 - 1

_ALL_VALUES: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_NOUNS = {"string": "text", "number": "a number", "integer": "an integer", "array": "an array", "object": "an object"}
_SIZES = {"string": ("Length", "characters"), "array": ("Items", "items"), "object": ("Properties", "properties")}
_NUMBER_RULES = (("multipleOf",), ("format",))
# Rules that are compared as they are written, in groups whose keywords depend on each other.
_UNREAD_RULES = {
    "number": _NUMBER_RULES,
    "integer": _NUMBER_RULES,
    "string": (("pattern",), ("format",), ("contentEncoding",), ("contentMediaType",)),
    "array": (("uniqueItems",), ("contains", "minContains", "maxContains"), ("unevaluatedItems",)),
    "object": (("dependentRequired",), ("dependentSchemas",), ("dependencies",), ("unevaluatedProperties",)),
}
_UNREAD_FOR_ANY = (("not",), ("if", "then", "else"), ("allOf",), ("anyOf",), ("oneOf",), ("$ref",), ("$dynamicRef",))


class Kind(enum.Enum):
    """How the second schema is the narrower."""

    VALUES = enum.auto()
    """It refuses the values that `what` names."""
    REQUIRED = enum.auto()
    UNKNOWN_PROPERTY = enum.auto()
    CLOSED = enum.auto()
    """It refuses properties that neither schema names."""
    DEFAULT = enum.auto()
    """It has another default, which refuses nothing."""


class Narrowing(NamedTuple):
    """One way in which a schema allows less. `path` is such as `.items[].id`."""

    kind: Kind
    what: str = ""
    path: str = ""


def narrowings(first: Any, second: Any) -> list[Narrowing]:
    return _Comparison(first, second).compare(first, second)


class _Comparison:
    """Walks two schemas side by side. `wide` is always a part of the first, and `narrow` of the second."""

    def __init__(self, first: Any, second: Any) -> None:
        self._first = SchemaDocument(first)
        self._second = SchemaDocument(second)
        # Each entry keeps its schemas alive, so that no others get their ids.
        self._results: dict[tuple[int, int], tuple[Any, Any, list[Narrowing]]] = {}

    def compare(self, wide: Any, narrow: Any) -> list[Narrowing]:
        key = id(wide), id(narrow)
        if key not in self._results:
            # A recursive schema meets itself again, and adds nothing new there.
            self._results[key] = wide, narrow, []
            self._results[key] = wide, narrow, _capped(self._compare(wide, narrow))
        return self._results[key][2]

    def _below(self, step: str, wide: Any, narrow: Any) -> list[Narrowing]:
        return [found._replace(path=step + found.path) for found in self.compare(wide, narrow)]

    def _compare(self, wide: Any, narrow: Any) -> Iterator[Narrowing]:
        if narrow is True:
            return
        rivals = self._second.branches(narrow)
        refused: list[str] = []
        for branch in self._first.branches(wide):
            if isinstance(branch.get("enum"), list):
                refused += self._refused_values(branch["enum"], branch, rivals)
                continue
            for kind in types_of(branch):
                candidates = [rival for rival in rivals if allows_type(rival, kind) and "enum" not in rival]
                if kind in _ALL_VALUES:
                    refused += self._refused_values(_ALL_VALUES[kind], branch, rivals)
                elif candidates:
                    yield from min((list(self._of_type(kind, branch, rival)) for rival in candidates), key=_distance)
                else:
                    refused.append(_refused_type(kind, rivals))
        if refused:
            yield Narrowing(Kind.VALUES, in_brief(list(dict.fromkeys(refused)), 6))
        if _default(wide) not in (None, _default(narrow)):
            yield Narrowing(Kind.DEFAULT, f"from {_default(wide)} to {_default(narrow) or 'none'}")

    def _refused_values(self, values: list[Any], branch: Json, rivals: list[Json]) -> list[str]:
        left = {canonical(value): value for value in values}
        for rival in rivals:
            listed = set(map(canonical, rival["enum"])) if isinstance(rival.get("enum"), list) else set(left)
            rules, former = _without_enum(rival), _without_enum(branch)
            has_same_rules = self._second.fingerprint(rules) == self._first.fingerprint(former)
            # A rule that refers to another part cannot be tried alone.
            can_be_tried = '"$ref"' not in canonical(rules)
            for key in listed & left.keys():
                if has_same_rules or (can_be_tried and not mismatch(rules, left[key])):
                    del left[key]
        return [excerpt(value) for value in left.values()]

    def _of_type(self, kind: str, wide: Json, narrow: Json) -> Iterator[Narrowing]:
        noun = _NOUNS.get(kind, kind)
        if kind in _SIZES:
            yield from _sizes(kind, wide, narrow)
        else:
            yield from _bounds(kind, wide, narrow)
        if kind == "object":
            yield from self._objects(wide, narrow)
        if kind == "array":
            yield from self._arrays(wide, narrow)
        for group in (*_UNREAD_RULES.get(kind, ()), *_UNREAD_FOR_ANY):
            rules = {key: narrow[key] for key in group if key in narrow}
            if rules and rules != {"uniqueItems": False} and self._differ(group, wide, narrow):
                yield Narrowing(Kind.VALUES, f"{noun} that fails {excerpt(rules)}")

    def _differ(self, keywords: Iterable[str], wide: Json, narrow: Json) -> bool:
        return any(
            self._first.fingerprint(wide.get(keyword)) != self._second.fingerprint(narrow.get(keyword))
            for keyword in keywords
        )

    def _objects(self, wide: Json, narrow: Json) -> Iterator[Narrowing]:
        these, those = properties_of(wide), properties_of(narrow)
        others = wide.get("additionalProperties", True)
        for name, schema in these.items():
            if name in those:
                yield from self._below(f".{name}", schema, those[name])
            else:
                yield Narrowing(Kind.UNKNOWN_PROPERTY, path=f".{name}")
        # In a map any name may be in use. Elsewhere a name that was not listed is new.
        if isinstance(others, dict) and others:
            for name in sorted(those.keys() - these.keys()):
                yield from self._below(f".{name}", others, those[name])
        for name in sorted({*required_of(narrow)} - {*required_of(wide)}):
            yield Narrowing(Kind.REQUIRED, path=f".{name}")
        if narrow.get("additionalProperties") is not False:
            yield from self._below(".*", others, narrow.get("additionalProperties", True))
        elif others is not False:
            yield Narrowing(Kind.CLOSED, "other properties")
        if "propertyNames" in narrow:
            names = {"type": "string", "allOf": [wide.get("propertyNames", True)]}
            yield from self._below(".(name)", names, narrow["propertyNames"])
        if self._differ(["patternProperties"], wide, narrow):
            yield Narrowing(Kind.VALUES, "an object that fails its other patternProperties")

    def _arrays(self, wide: Json, narrow: Json) -> Iterator[Narrowing]:
        (these, rest), (those, other_rest) = _items(wide), _items(narrow)
        longest = _number(wide, "maxItems", math.inf)
        places = max(len(these), len(those))
        for index in range(int(min(places, longest))):
            item = these[index] if index < len(these) else rest
            other = those[index] if index < len(those) else other_rest
            yield from self._below(f"[{index}]", item, other)
        if longest > places:
            yield from self._below("[]", rest, other_rest)


def _items(branch: Json) -> tuple[list[Any], Any]:
    """The schemas of the first items and of the rest, in either dialect."""
    items, prefix = branch.get("items", True), branch.get("prefixItems")
    if isinstance(items, list):
        return items, branch.get("additionalItems", True)
    return prefix if isinstance(prefix, list) else [], items


def _without_enum(branch: Json) -> Json:
    return {key: value for key, value in branch.items() if key != "enum"}


def _default(schema: Any) -> str | None:
    if isinstance(schema, dict) and "default" in schema:
        return canonical(schema["default"])
    return None


def _refused_type(kind: str, rivals: list[Json]) -> str:
    noun = _NOUNS.get(kind, kind)
    lists = [rival.get("enum") for rival in rivals if allows_type(rival, kind)]
    if listed := [excerpt(value) for values in lists if isinstance(values, list) for value in values]:
        return f"{noun} other than {in_brief(listed, 6)}"
    if kind == "number" and any(allows_type(rival, "integer") for rival in rivals):
        return "a fraction"
    return noun


def _number(branch: Json, keyword: str, otherwise: float) -> float:
    value = branch.get(keyword)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) != _SAFE_INTEGER:
        return value
    return otherwise


def _sizes(kind: str, wide: Json, narrow: Json) -> Iterator[Narrowing]:
    suffix, unit = _SIZES[kind]
    least, most = _number(narrow, f"min{suffix}", 0), _number(narrow, f"max{suffix}", math.inf)
    if least > _number(wide, f"min{suffix}", 0):
        yield Narrowing(Kind.VALUES, f"fewer {unit} than {least}")
    if most < _number(wide, f"max{suffix}", math.inf):
        yield Narrowing(Kind.VALUES, f"more {unit} than {most}")


def _bounds(kind: str, wide: Json, narrow: Json) -> Iterator[Narrowing]:
    for keyword, sign, side in (("minimum", 1, "below"), ("maximum", -1, "above")):
        limit, is_exclusive = _bound(narrow, keyword, sign, kind)
        if (limit, is_exclusive) > _bound(wide, keyword, sign, kind):
            yield Narrowing(Kind.VALUES, f"a number {'at or ' if is_exclusive else ''}{side} {sign * limit}")


def _bound(branch: Json, keyword: str, sign: int, kind: str) -> tuple[float, bool]:
    """A limit times `sign`, and whether it is exclusive. The greater pair is the stricter."""
    exclusive, unbounded = f"exclusive{keyword.title()}", -sign * math.inf
    limit, is_exclusive = max(
        (sign * _number(branch, keyword, unbounded), branch.get(exclusive) is True),
        (sign * _number(branch, exclusive, unbounded), True),
    )
    if kind == "integer" and abs(limit) != math.inf:
        return (math.floor(limit) + 1 if is_exclusive else math.ceil(limit)), False
    return limit, is_exclusive


def _distance(found: list[Narrowing]) -> tuple[int, int]:
    """The alternative that refuses least is taken for the counterpart."""
    return sum(each.kind in (Kind.VALUES, Kind.REQUIRED) for each in found), len(found)


def _capped(found: Iterable[Narrowing]) -> list[Narrowing]:
    counts: Counter[Kind] = Counter()
    kept = []
    for each in dict.fromkeys(found):
        counts[each.kind] += 1
        if counts[each.kind] <= MAX_OF_A_KIND:
            kept.append(each)
    return kept
