"""How a setting of assay.toml is described, and the JSON Schema that follows from the descriptions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from assay.files.validation import Schema

# Stands for a key that the user chooses, as in [targets.NAME].
ANY_NAME = "NAME"


class Kind(NamedTuple):
    """A type of value, in words and in JSON Schema."""

    noun: str
    schema: Schema


class Setting(NamedTuple):
    name: str
    kind: Kind
    description: str
    default: Any = None
    """As TOML would hold it. None if there is none, or if the description has to explain it."""
    keys: Sequence["Setting"] = ()
    """Those of a table."""
    required: bool = False


TABLE = Kind("table", {"type": "object"})
TEXT = Kind("string", {"type": "string"})
TEXTS = Kind("list of strings", {"type": "array", "items": TEXT.schema})
TEXT_OR_TEXTS = Kind("string or list of strings", {"type": ["string", "array"], "items": TEXT.schema})
TEXT_TABLE = Kind("table of strings", {"type": "object", "additionalProperties": TEXT.schema})
FLAG = Kind("boolean", {"type": "boolean"})
NUMBER = Kind("number", {"type": "number"})
COUNT = Kind("integer from 0", {"type": "integer", "minimum": 0})
POSITIVE = Kind("integer from 1", {"type": "integer", "minimum": 1})
DURATION = Kind('seconds, or a string such as "2m"', {"type": ["number", "string"], "exclusiveMinimum": 0})


def choice(*words: str) -> Kind:
    return Kind(" or ".join(f'"{word}"' for word in words), {"enum": list(words)})


def table(name: str, description: str, *keys: Setting) -> Setting:
    return Setting(name, TABLE, description, keys=keys)


def walk(settings: Sequence[Setting], place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Setting]]:
    """Each setting with its path of keys, a table before what is in it."""
    for setting in settings:
        path = (*place, setting.name)
        yield path, setting
        yield from walk(setting.keys, path)


def json_schema(settings: Sequence[Setting]) -> Schema:
    """In draft 7, which editors' TOML extensions know best."""
    schema = _table_schema(settings)
    target = schema["properties"]["targets"]["additionalProperties"]
    # A plugin's format may add a table, and keys of a target. So these two are closed only without plugins.
    del schema["additionalProperties"], target["additionalProperties"]
    closed_target = {"propertyNames": {"enum": list(target["properties"])}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "assay.toml",
        **schema,
        "if": {"required": ["plugins"]},
        "else": {
            "propertyNames": {"enum": list(schema["properties"])},
            "properties": {"targets": {"additionalProperties": closed_target}},
        },
    }


def _table_schema(settings: Sequence[Setting]) -> Schema:
    properties = {setting.name: _setting_schema(setting) for setting in settings}
    others = properties.pop(ANY_NAME, False)
    schema: Schema = {"type": "object", "properties": properties, "additionalProperties": others}
    if required := [setting.name for setting in settings if setting.required]:
        schema["required"] = required
    return schema


def _setting_schema(setting: Setting) -> Schema:
    schema: Schema = {"description": setting.description}
    if setting.default is not None:
        schema["default"] = setting.default
    return schema | (_table_schema(setting.keys) if setting.keys else setting.kind.schema)
