"""Values that fit a JSON Schema, and values that nearly do.

hypothesis-jsonschema knows neither the newer drafts nor a recursive `$ref`, and works out an object's schema anew for
each value. So it draws the strings and numbers, objects and arrays are put together here, and a validator has the
last word.
"""

import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from hypothesis import strategies
from hypothesis.errors import HypothesisException
from hypothesis.strategies import SearchStrategy
from hypothesis_jsonschema import from_schema

from assay.inputs.edges import INTEGERS, NUMBERS, ONE_OF_EACH_TYPE, STRINGS
from assay.inputs.trees import parts, replaced, without
from assay.model.problems import AssayError
from assay.protocols.mcp.schemas import mismatch, schema_faults
from assay.protocols.mcp.subschemas import subschemas

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_KEYWORDS = {
    "null": (),
    "boolean": (),
    "integer": (),
    "number": (*_BOUNDS, "multipleOf"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"),
    "object": ("properties", "required", "additionalProperties", "patternProperties", "minProperties"),
}
# JSON Schema counts 1.0 as an integer, and many programs do not.
_EDGES: dict[str, Sequence[Any]] = {"string": STRINGS, "number": NUMBERS, "integer": (*INTEGERS, 1.0)}
# Below so many references, only what is required is drawn. Below the second number, nothing is.
_FULL_DEPTH = 3
_MOST_DEPTH = 16
_LONGEST_EDGE = 10_000


def fits(schema: Any, value: Any) -> bool:
    return mismatch(schema, value, may_be_draft_7=True) is None


def check_schema(schema: Any) -> None:
    """Raises AssayError, without a file's name, if the schema is invalid."""
    if faults := schema_faults(schema, may_be_draft_7=True):
        raise AssayError(f"is not a valid JSON Schema: {faults[0]}", help="correct the schema")
    for _, inner in subschemas(schema):
        reference = inner.get("$ref")
        if isinstance(reference, str) and "://" in reference and "$id" not in schema:
            raise AssayError(f"its $ref {reference!r} is to another document", help="copy that part into `$defs`")


def valid_values(schema: Any) -> SearchStrategy[Any]:
    """Raises AssayError, without a file's name, for a schema from which no value can be made."""
    return _drafts(schema).filter(functools.partial(fits, schema))


def invalid_values(schema: Any) -> SearchStrategy[Any]:
    """Valid values with one part missing, added, out of range or of another type.

    An object stays an object. Where the schema forbids none of those changes, the value is a valid one.
    """
    wrong = [*ONE_OF_EACH_TYPE, *(edge for _, inner in subschemas(schema) for edge in _near_limits(inner))]

    @strategies.composite
    def spoiled(draw: strategies.DrawFn, values: SearchStrategy[Any]) -> Any:
        value = draw(values)
        for _ in range(5):
            path, part = draw(strategies.sampled_from(list(parts(value))))
            options = wrong if path or not isinstance(part, dict) else []
            if isinstance(part, dict):
                options = [*(without(part, key) for key in part), {**part, "unknown": 0}, *options]
            changed = replaced(value, path, draw(strategies.sampled_from(options)))
            if not fits(schema, changed):
                return changed
        return value

    return spoiled(_drafts(schema))


def _drafts(schema: Any) -> SearchStrategy[Any]:
    check_schema(schema)
    values = _Builder(schema).values(schema, 0)
    if values.is_empty:
        raise AssayError("no value that fits this schema could be made", help="check that its rules can all hold")
    return values


class _Builder:
    """Its values fit all but the rarer keywords, such as `not` and `if`."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._referred: dict[tuple[str, int], SearchStrategy[Any]] = {}

    def values(self, schema: Any, depth: int) -> SearchStrategy[Any]:
        if schema is False or depth > _MOST_DEPTH:
            return strategies.nothing()
        if schema is True or not schema:
            return strategies.sampled_from([*ONE_OF_EACH_TYPE, *NUMBERS, *STRINGS])
        if "$ref" in schema:
            key = repr(schema), depth
            if key not in self._referred:
                whole = _merged(self._resolve(schema["$ref"]), without(schema, "$ref"))
                self._referred[key] = self.values(whole, depth + 1)
            return self._referred[key]
        if "allOf" in schema:
            members = (self._inlined(member) for member in schema["allOf"])
            return self.values(functools.reduce(_merged, members, without(schema, "allOf")), depth + 1)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                rest = without(schema, keyword)
                return strategies.one_of([self.values(_merged(rest, one), depth) for one in schema[keyword]])
        if "const" in schema or "enum" in schema:
            allowed = [schema["const"]] if "const" in schema else schema["enum"]
            return strategies.one_of([strategies.just(value) for value in allowed])
        return strategies.one_of([self._of_type(kind, schema, depth) for kind in _types(schema)])

    def _inlined(self, schema: Any) -> Any:
        if isinstance(schema, dict) and "$ref" in schema:
            return _merged(self._resolve(schema["$ref"]), without(schema, "$ref"))
        return schema

    def _resolve(self, reference: str) -> Any:
        document, _, fragment = reference.partition("#")
        base = self._root
        if document:
            base = next((inner for _, inner in subschemas(base) if inner.get("$id", "").endswith(document)), None)
        try:
            if fragment and not fragment.startswith("/"):
                return next(inner for _, inner in subschemas(base) if inner.get("$anchor") == fragment)
            for step in unquote(fragment).split("/")[1:]:
                base = base[int(step) if isinstance(base, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError, StopIteration):
            base = None
        if base is None:
            raise AssayError(f"its $ref {reference!r} cannot be followed", help="refer to `#/$defs/NAME`")
        return base

    def _of_type(self, kind: str, schema: dict[str, Any], depth: int) -> SearchStrategy[Any]:
        if kind == "object":
            return self._objects(schema, depth)
        if kind == "array":
            return self._arrays(schema, depth)
        return _scalars(kind, schema)

    def _objects(self, schema: dict[str, Any], depth: int) -> SearchStrategy[Any]:
        named = schema.get("properties", {})
        others = schema.get("additionalProperties", not (named or "patternProperties" in schema))
        required = {key: self.values(named.get(key, others or True), depth) for key in schema.get("required", ())}
        if depth > _FULL_DEPTH:
            return strategies.fixed_dictionaries(required)
        optional = {key: self.values(inner, depth) for key, inner in named.items() if key not in required}
        members = [
            strategies.tuples(_scalars("string", {"pattern": pattern}), self.values(inner, depth))
            for pattern, inner in schema.get("patternProperties", {}).items()
        ]
        if others is not False:
            names = self.values(_merged(self._inlined(schema.get("propertyNames", {})), {"type": "string"}), depth)
            members.append(strategies.tuples(names, self.values(others, depth)))
        fixed = strategies.fixed_dictionaries(required, optional=optional)
        if strategies.one_of(members).is_empty:
            return fixed
        least = max(schema.get("minProperties", 0) - len(named), 0)
        more = strategies.lists(strategies.one_of(members), min_size=least, max_size=least + 4)
        return strategies.tuples(more, fixed).map(lambda both: dict(both[0]) | both[1])

    def _arrays(self, schema: dict[str, Any], depth: int) -> SearchStrategy[Any]:
        first, rest = schema.get("prefixItems", []), schema.get("items", schema.get("contains", True))
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems", True)
        first = first[: schema.get("maxItems")]
        least = int(max(schema.get("minItems", 0) - len(first), 0))
        most = least if depth > _FULL_DEPTH else int(schema.get("maxItems", least + 30)) - len(first)
        start = strategies.tuples(*(self.values(inner, depth) for inner in first))
        items = self.values(rest, depth)
        if items.is_empty or most < least:
            return strategies.nothing() if least else start.map(list)
        more = strategies.lists(
            items, min_size=least, max_size=most, unique_by=repr if schema.get("uniqueItems") else None
        )
        return strategies.tuples(start, more).map(lambda both: [*both[0], *both[1]])


def _types(schema: dict[str, Any]) -> list[str]:
    if "type" in schema:
        return [schema["type"]] if isinstance(schema["type"], str) else list(schema["type"])
    return [kind for kind, keywords in _KEYWORDS.items() if schema.keys() & keywords] or list(_KEYWORDS)


def _merged(first: Any, second: Any) -> Any:
    """Roughly what both ask for."""
    if first is False or second is False:
        return False
    if first is True or second is True:
        return second if first is True else first
    both = {**first, **second}
    both["required"] = list(dict.fromkeys([*first.get("required", ()), *second.get("required", ())]))
    if not both["required"]:
        del both["required"]
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        both["properties"] = {key: _merged(ours.get(key, True), theirs.get(key, True)) for key in ours | theirs}
    return both


def _scalars(kind: str, schema: dict[str, Any]) -> SearchStrategy[Any]:
    keywords = _KEYWORDS["number" if kind == "integer" else kind]
    own = {"type": kind, **{keyword: schema[keyword] for keyword in keywords if keyword in schema}}
    given = [*schema.get("examples", ()), *([schema["default"]] if "default" in schema else [])]
    candidates = [*given, *_near_limits(own), *_EDGES.get(kind, ())]
    edges = [value for value in candidates if not mismatch(own, value, formats=True, may_be_draft_7=True)]
    with warnings.catch_warnings():
        # It warns of a pattern that Python cannot read. The schema's examples may still fit.
        warnings.simplefilter("ignore")
        try:
            drawn = from_schema(own, custom_formats={"uuid": strategies.uuids().map(str)})
            drawn.validate()
        except HypothesisException:
            drawn = strategies.nothing()
    return drawn | strategies.sampled_from(edges) if edges else drawn


def _near_limits(schema: dict[str, Any]) -> list[Any]:
    """Values at each of its limits, and on either side."""
    bounds = [schema[key] for key in _BOUNDS if type(schema.get(key)) is not bool and key in schema]
    lengths = [int(schema[key]) for key in ("minLength", "maxLength") if schema.get(key, math.inf) < _LONGEST_EDGE]
    return [
        *(bound + step for bound in bounds for step in (0, -1, 1)),
        *("a" * (length + step) for length in lengths for step in (0, -1, 1)),
    ]
