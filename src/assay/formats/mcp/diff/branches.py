"""A JSON Schema as plain alternatives, without the references and combinators that only spell it."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from assay import AssayError
from assay.files.json_text import dump_json
from assay.protocols.mcp.protocol import Json

MAX_BRANCHES = 2_000
MAX_TYPES = 20
TYPES = ("null", "boolean", "number", "string", "array", "object")

_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
# These keywords see only the neighbours that stand in the same object.
_NEIGHBOURS = {
    "additionalProperties": ("properties", "patternProperties"),
    "items": ("prefixItems", "additionalItems"),
    "if": ("then", "else"),
}
_NOTES = ("title", "description", "default", "examples", "$schema", "$comment", "$defs", "definitions")


def canonical(value: Any) -> str:
    """A text that equal JSON values share."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return dump_json(value, sort_keys=True)


def types_of(branch: Json) -> list[str]:
    declared = branch.get("type", TYPES)
    if not isinstance(declared, list | tuple):
        return [str(declared)]
    # The whole branch is compared once for each type.
    types = list(dict.fromkeys(map(str, declared)))
    if len(types) > MAX_TYPES:
        raise AssayError(f"a schema has more than {MAX_TYPES} types in one place")
    return types


def allows_type(branch: Json, kind: str) -> bool:
    types = types_of(branch)
    return kind in types or (kind == "integer" and "number" in types)


def properties_of(branch: Json) -> Json:
    properties = branch.get("properties")
    return properties if isinstance(properties, dict) else {}


def required_of(branch: Json) -> list[str]:
    required = branch.get("required")
    return list(map(str, required)) if isinstance(required, list) else []


class SchemaDocument:
    """One schema, whose references lead to parts of itself."""

    def __init__(self, root: Any) -> None:
        self.root = root
        # Each entry keeps its schema alive, so that no other gets its id.
        self._branches: dict[int, tuple[Any, list[Json]]] = {}

    def branches(self, schema: Any) -> list[Json]:
        """The alternatives of a part. What cannot be taken apart stays, under its keyword or under `allOf`."""
        if schema is True:
            return [{}]
        if schema is False:
            return []
        if id(schema) not in self._branches:
            # This stands for a part that is no schema, and for one that is defined as itself.
            self._branches[id(schema)] = schema, [{"allOf": [schema]}]
            if isinstance(schema, dict):
                self._branches[id(schema)] = schema, self._expand(schema)
        return self._branches[id(schema)][1]

    def fingerprint(self, value: Any) -> str:
        """The text of a part and of all that it refers to, without its prose."""
        texts, seen, pending = [], set(), [value]
        while pending:
            part = pending.pop()
            texts.append(canonical(_without_prose(part)))
            for reference in _references_in(part):
                if reference not in seen:
                    seen.add(reference)
                    pending.append(self._target(reference))
        return "\n".join(texts)

    def _expand(self, schema: Json) -> list[Json]:
        own = {key: value for key, value in schema.items() if key not in (*_COMBINING, *_NOTES, "const")}
        factors = [[own]]
        if "const" in schema:
            factors.append([{"enum": [schema["const"]]}])
        for keyword in _COMBINING:
            if keyword in schema:
                factors += self._factors(keyword, schema[keyword])
        branches: list[Json] = [{}]
        for factor in factors:
            if len(branches) * len(factor) > MAX_BRANCHES:
                raise AssayError(f"a schema has more than {MAX_BRANCHES:,} alternatives in one place")
            branches = [_both(branch, other) for branch in branches for other in factor]
        return branches

    def _factors(self, keyword: str, value: Any) -> list[list[Json]]:
        """Lists of alternatives, of which a value must fit one in each."""
        unread = [[{keyword: value}]]
        if keyword == "$ref":
            target = self._target(str(value))
            return unread if target is None else [self.branches(target)]
        if not isinstance(value, list):
            return unread
        parts = [self.branches(part) for part in value]
        if keyword == "allOf":
            return parts
        # `oneOf` also refuses what fits twice, so a new alternative can take values away.
        if keyword == "oneOf" and not all(self._are_apart(*pair) for pair in combinations(parts, 2)):
            return unread
        return [[branch for part in parts for branch in part]]

    def _are_apart(self, these: list[Json], those: list[Json]) -> bool:
        return all(_share_no_value(one, other) or self._differ_by_tag(one, other) for one in these for other in those)

    def _differ_by_tag(self, one: Json, other: Json) -> bool:
        if _shared_types(one, other) != ["object"]:
            return False
        for name in {*required_of(one), *required_of(other)}:
            these = self.branches(properties_of(one).get(name, one.get("additionalProperties", True)))
            those = self.branches(properties_of(other).get(name, other.get("additionalProperties", True)))
            if all(_share_no_value(this, that) for this in these for that in those):
                return True
        return False

    def _target(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            return None
        part = self.root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(part, list):
                part = {str(index): item for index, item in enumerate(part)}
            if not isinstance(part, dict):
                return None
            part = part.get(step.replace("~1", "/").replace("~0", "~"))
        return part


def _share_no_value(one: Json, other: Json) -> bool:
    if isinstance(one.get("enum"), list) and isinstance(other.get("enum"), list):
        return set(map(canonical, one["enum"])).isdisjoint(map(canonical, other["enum"]))
    return not _shared_types(one, other)


def _shared_types(one: Json, other: Json) -> list[str]:
    named = dict.fromkeys(types_of(one) + types_of(other))
    return [kind for kind in named if allows_type(one, kind) and allows_type(other, kind)]


def _both(one: Json, other: Json) -> Json:
    """The branch for values that fit both."""
    clashes = {key for key in one.keys() & other.keys() if one[key] != other[key]}
    would_mix = any(
        reader in this and reader not in that and not that.keys().isdisjoint(neighbours)
        for this, that in ((one, other), (other, one))
        for reader, neighbours in _NEIGHBOURS.items()
    )
    if "additionalProperties" in one.keys() & other.keys():
        would_mix |= properties_of(one).keys() != properties_of(other).keys()
    if "items" in one.keys() & other.keys():
        would_mix |= one.get("prefixItems") != other.get("prefixItems")
    if would_mix or clashes - {"type", "required", "properties"}:
        return one | {"allOf": [one.get("allOf"), other]}
    merged = one | other
    if "type" in clashes:
        merged["type"] = _shared_types(one, other)
    if "required" in clashes:
        merged["required"] = list(dict.fromkeys(required_of(one) + required_of(other)))
    if "properties" in clashes:
        these, those = properties_of(one), properties_of(other)
        shared = {name: {"allOf": [these[name], those[name]]} for name in these if name in those}
        merged["properties"] = these | those | shared
    return merged


def _without_prose(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if key in ("const", "enum"):
            kept[key] = item
        elif not (key in ("title", "description") and isinstance(item, str)):
            kept[key] = _without_prose(item)
    return kept


def _references_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _references_in(item)
