"""Walking a JSON Schema, and knowing a common one for valid without loading a validator."""

from collections.abc import Callable, Iterator
from typing import Any

from assay.protocols.mcp.protocol import Json

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_IN_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_ALONE = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
_UNEVALUATED = ("unevaluatedItems", "unevaluatedProperties", "additionalItems")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_DIALECTS = ("http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema")


def subschemas(schema: Json) -> Iterator[tuple[tuple[str, ...], Json]]:
    """A schema and each one in it, with its path. Data, such as a `default`, is not entered."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), schema)]
    for path, inner in pending:
        if not isinstance(inner, dict):
            continue
        yield path, inner
        for keyword, value in inner.items():
            if keyword in _BY_NAME and isinstance(value, dict):
                pending += [((*path, keyword, name), item) for name, item in value.items()]
            elif keyword in (*_IN_LIST, "items") and isinstance(value, list):
                pending += [((*path, keyword, str(index)), item) for index, item in enumerate(value)]
            elif keyword in _ALONE or keyword in _UNEVALUATED:
                pending.append(((*path, keyword), value))


def is_external(reference: str) -> bool:
    return reference.startswith(("http://", "https://"))


def _of_type(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _are_names(value: Any) -> bool:
    return type(value) is list and all(type(name) is str for name in value) and len(set(value)) == len(value)


def _is_type(value: Any) -> bool:
    return value in _TYPES or (_are_names(value) and bool(value) and all(name in _TYPES for name in value))


_is_schema = _of_type(dict, bool)
# What each keyword may hold in both draft-07 and 2020-12.
_KEYWORDS: dict[str, Callable[[Any], object]] = {
    "type": _is_type,
    "required": _are_names,
    "$schema": _DIALECTS.__contains__,
    **dict.fromkeys(("default", "const"), lambda value: True),
    **dict.fromkeys(("title", "description", "format", "pattern"), _of_type(str)),
    **dict.fromkeys(("enum", "examples"), _of_type(list)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _of_type(int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), lambda n: type(n) is int and n >= 0),
    **dict.fromkeys(_ALONE, _is_schema),
    **dict.fromkeys(_IN_LIST, lambda value: type(value) is list and value and all(map(_is_schema, value))),
    **dict.fromkeys(_BY_NAME, lambda value: type(value) is dict and all(map(_is_schema, value.values()))),
}


def is_plainly_valid(schema: Json) -> bool:
    """True if it has only common keywords, well used. False says nothing: a validator must then decide."""
    for _, inner in subschemas(schema):
        for keyword, value in inner.items():
            if keyword not in _KEYWORDS or not _KEYWORDS[keyword](value):
                return False
    return True
