"""JSON schemas in the subset that OpenAI's `strict` mode takes: closed objects, in which every field is required."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

_KEPT = ("type", "description", "enum")
_NESTING = ("properties", "required", "additionalProperties", "items", "anyOf")
_INEXPRESSIBLE = ("$ref", "allOf", "oneOf", "not", "if", "patternProperties", "prefixItems")


class NotStrict(Exception):
    """The subset cannot say what the schema says. Another tool server's may be such a one."""


def strict_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """An optional field becomes one that may be null. Raises NotStrict."""
    if schema.get("type") != "object" or "anyOf" in schema:
        raise NotStrict
    return _converted(schema)


def _converted(schema: object) -> dict[str, Any]:
    if not isinstance(schema, Mapping) or schema.keys() & _INEXPRESSIBLE or not schema.keys() & {"type", "anyOf"}:
        raise NotStrict
    strict = {key: schema[key] for key in _KEPT if key in schema}
    # Which bounds are taken differs by model. So they are told in words, and the reply is checked against them.
    if rest := {key: value for key, value in schema.items() if key not in (*_KEPT, *_NESTING)}:
        strict["description"] = f"{strict.get('description', '')} {json.dumps(rest)}".strip()
    if "anyOf" in schema:
        strict["anyOf"] = [_converted(choice) for choice in schema["anyOf"]]
    if "array" in schema.get("type", ()):
        strict["items"] = _converted(schema.get("items"))
    if "object" in schema.get("type", ()):
        strict |= _closed_fields(schema)
    return strict


def _closed_fields(schema: Mapping[str, Any]) -> dict[str, Any]:
    if "properties" not in schema or schema.get("additionalProperties"):
        raise NotStrict
    fields = {}
    for name, field in schema["properties"].items():
        fields[name] = _converted(field)
        if name not in schema.get("required", ()):
            fields[name] = {"anyOf": [fields[name], {"type": "null"}]}
    return {"properties": fields, "required": list(fields), "additionalProperties": False}


def without_unset(value: Any, schema: object) -> Any:
    """A reply without the nulls that stand for the optional fields of the original schema."""
    if not isinstance(schema, Mapping):
        return value
    if isinstance(value, list):
        return [without_unset(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    fields, required = schema.get("properties", {}), schema.get("required", ())
    given = {name: item for name, item in value.items() if item is not None or name in required}
    return {name: without_unset(item, fields.get(name)) for name, item in given.items()}
