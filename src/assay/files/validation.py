"""Reading a JSON or YAML document, and checking its shape.

Each shape both checks a value and describes itself as JSON Schema.
A mistake in located data (`Map`, `Seq`) is reported with its line, and one in plain data with its path of keys.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay.files.json_text import Members, Number
from assay.files.located import Expander, Map, Origin, Seq, read_json
from assay.files.text import read_text
from assay.model.problems import AssayError, suggestion
from assay.model.records import FrozenDict

Schema = dict[str, Any]

NUMBERS = (int, Number)
# Shapes name the located types, which stand for the plain ones too.
_KINDS: dict[type, type] = {dict: Map, FrozenDict: Map, list: Seq, tuple: Seq, float: Number}
_NOUNS = {
    str: "text",
    int: "a number",
    Number: "a number",
    Map: "a mapping",
    Members: "a mapping",
    Seq: "a list",
    type(None): "empty",
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", Number: "number", Map: "object", Seq: "array"}


def read_document(path: str, shown: str) -> Any:
    """A file's located data. No key may be given twice."""
    return parse_document(read_text(path, shown), Origin(os.path.abspath(path), shown), Expander())


def parse_document(text: str, origin: Origin, expander: Expander) -> Any:
    """JSON if the file's name ends in `.json`, else YAML, of which JSON is a part."""
    if origin.file.lower().endswith(".json"):
        return read_json(text, origin, expander)
    # Most commands read no YAML, and PyYAML is slow to load.
    from assay.files.yaml_text import read_yaml

    return read_yaml(text, origin, expander)


def validate(value: Any, shape: "Shape", shown: str, *, remedy: str | None = None) -> None:
    """Raise an AssayError unless the file's value has the shape. A `remedy` suits plain data that a program wrote."""
    try:
        shape.check(value)
    except ValidationError as error:
        line = value.line if type(value) is Map else None
        raise AssayError(str(error), shown, line, help=remedy or error.remedy) from None


class ValidationError(ValueError):
    """A value has the wrong shape. `path` leads to it through plain data; a Map or Seq gives its line instead."""

    def __init__(self, complaint: str, remedy: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(complaint, remedy, path)
        self.complaint = complaint
        self.remedy = remedy
        self.path = path

    def __str__(self) -> str:
        if not self.path:
            return f"the document {self.complaint}"
        steps = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in self.path)
        return f"`{steps.removeprefix('.')}` {self.complaint}"


class Shape:
    """Any value of these types."""

    def __init__(self, noun: str, *types: type) -> None:
        self.noun = noun
        self.types = types

    def check(self, value: Any) -> None:
        if _kind(value) not in self.types:
            raise self.wrong_type(value)

    def wrong_type(self, value: Any) -> ValidationError:
        # Not the value itself, which may be a secret.
        kind = _kind(value)
        given = str(value).lower() if kind is bool else _NOUNS.get(kind, f"a {kind.__name__}")
        remedy = f"write {self.noun}"
        if str in self.types and kind in (bool, *NUMBERS):
            remedy = "put it in quotes"
        elif int in self.types and kind is Number:
            given, remedy = "a decimal number", "write only digits, without a decimal point"
        elif kind is str and ":\u00a0" in value:
            remedy = "replace the non-breaking space (U+00A0) after the colon with a plain space"
        return ValidationError(f"must be {self.noun}, not {given}", remedy)

    def schema(self, definitions: Schema) -> Schema:
        names = [_JSON_TYPES.get(kind, "null") for kind in self.types]
        return {"type": names[0] if len(names) == 1 else names}


class Limited(Shape):
    """A value that `holds`, which `keywords` say in JSON Schema as far as they can."""

    def __init__(self, noun: str, types: Sequence[type], holds: Callable[[Any], object], **keywords: Any) -> None:
        super().__init__(noun, *types)
        self._holds, self._keywords = holds, keywords

    def check(self, value: Any) -> None:
        if _kind(value) not in self.types:
            raise self.wrong_type(value)
        if not self._holds(value):
            complaint = "is empty" if value in ("", {}) else f"must be {self.noun}"
            raise ValidationError(complaint, f"write {self.noun}, or take it out")

    def schema(self, definitions: Schema) -> Schema:
        return super().schema(definitions) | self._keywords


class Choice(Shape):
    """One of a few words."""

    def __init__(self, *words: str) -> None:
        super().__init__(f"one of {', '.join(words)}", str)
        self._words = words

    def check(self, value: Any) -> None:
        super().check(value)
        if value not in self._words:
            raise ValidationError(
                f"must be {self.noun}, not {value!r}", suggestion(value, self._words, "choose one of them")
            )

    def schema(self, definitions: Schema) -> Schema:
        return {"enum": list(self._words)}


class Either(Shape):
    """The value's type decides which of the shapes it must have."""

    def __init__(self, *shapes: Shape) -> None:
        self._shapes = shapes
        self._by_type = {kind: shape for shape in shapes for kind in shape.types}
        super().__init__(" or ".join(shape.noun for shape in shapes), *self._by_type)

    def check(self, value: Any) -> None:
        super().check(value)
        self._by_type[_kind(value)].check(value)

    def schema(self, definitions: Schema) -> Schema:
        return {"anyOf": [shape.schema(definitions) for shape in self._shapes]}


class ListOf(Shape):
    """A list whose items all have one shape."""

    def __init__(self, item: Shape, *, may_be_empty: bool = False, noun: str = "a list") -> None:
        super().__init__(noun, Seq)
        self._item, self._may_be_empty = item, may_be_empty

    def check(self, value: Any) -> None:
        super().check(value)
        if not (value or self._may_be_empty):
            raise ValidationError("is an empty list", "add to it, or take it out")
        for index, item in enumerate(value):
            try:
                self._item.check(item)
            except ValidationError as error:
                raise _placed(error, value, index, f"item {index + 1} of this list") from None

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "array", "items": _or_shared(self._item, definitions), "minItems": int(not self._may_be_empty)}


class MapOf(Shape):
    """A mapping whose keys are the user's own."""

    def __init__(self, key: Shape, item: Shape) -> None:
        super().__init__("a mapping", Map)
        self._key, self._item = key, item

    def check(self, value: Any) -> None:
        super().check(value)
        for key, item in value.items():
            for shape, part, label in ((self._key, key, f"the name {key!r}"), (self._item, item, f"`{key}`")):
                try:
                    shape.check(part)
                except ValidationError as error:
                    raise _placed(error, value, key, label) from None

    def schema(self, definitions: Schema) -> Schema:
        items = _or_shared(self._item, definitions)
        return {"type": "object", "propertyNames": self._key.schema(definitions), "additionalProperties": items}


class Record(Shape):
    """A mapping with known keys, of which it has at least one.

    `apart` gives for a key those that contradict it, `needs` those of which it needs one, and `hints` the remedy for
    a key that does not belong here. With `other_keys`, unknown keys are let through.
    """

    def __init__(
        self,
        title: str,
        fields: Mapping[str, Shape],
        *,
        required: Sequence[str] = (),
        apart: Mapping[str, Sequence[str]] = {},
        needs: Mapping[str, Sequence[str]] = {},
        hints: Mapping[str, str] = {},
        other_keys: bool = False,
        may_be_empty: bool = False,
    ) -> None:
        super().__init__("a mapping", Map)
        self.title, self.fields = title, fields
        self._required, self._hints = required, hints
        self._other_keys, self._may_be_empty = other_keys, may_be_empty
        self._apart = _among(apart, fields)
        self._needs = _among(needs, fields)
        self._valid_keys: set[tuple[str, ...]] = set()

    def check(self, value: Any) -> None:
        super().check(value)
        # Thousands of tests have the same few sets of keys.
        keys = tuple(value)
        if keys not in self._valid_keys:
            self._check_keys(value)
            self._valid_keys.add(keys)
        for key, item in value.items():
            try:
                if key in self.fields:
                    self.fields[key].check(item)
            except ValidationError as error:
                raise _placed(error, value, key, f"`{key}`") from None

    def _check_keys(self, value: Mapping[str, Any]) -> None:
        known = f"the keys are {', '.join(self.fields)}"
        for key in value:
            if key not in self.fields and not self._other_keys:
                remedy = self._hints.get(key) or suggestion(str(key), self.fields, known)
                raise _key_error(value, key, f"unknown key {key!r} in {self.title}", remedy)
        for key in self._required:
            if key not in value:
                raise _key_error(value, None, f"{self.title} must have `{key}`", "add it")
        if not (value or self._may_be_empty):
            raise ValidationError("is empty", f"take it out, or fill it in: {known}")
        for key in value:
            for other in self._apart.get(key, ()):
                if other in value:
                    raise _key_error(value, other, f"`{other}` cannot go with `{key}`", "keep one of them")
            if key in self._needs and not any(other in value for other in self._needs[key]):
                remedy = f"add {' or '.join(self._needs[key])}, or take it out"
                raise _key_error(value, key, f"`{key}` has no effect here", remedy)

    def schema(self, definitions: Schema) -> Schema:
        name = re.sub(r"\W+", "-", re.sub(r"\b(?:an?|the|of) |`", "", self.title))
        if name not in definitions:
            definitions[name] = self.own_schema(definitions)
        return {"$ref": f"#/$defs/{name}"}

    def own_schema(self, definitions: Schema) -> Schema:
        def any_of(keys: Sequence[str]) -> Schema:
            return {"anyOf": [{"required": [key]} for key in keys]}

        rules: dict[str, Schema] = {key: any_of(others) for key, others in self._needs.items()}
        for key, others in self._apart.items():
            if others:
                rules.setdefault(key, {})["not"] = any_of(others)
        optional = {
            "required": list(self._required),
            "dependentSchemas": rules,
            "minProperties": int(not self._may_be_empty),
        }
        return {
            "type": "object",
            "properties": {key: _field(key, shape, definitions) for key, shape in self.fields.items()},
            "additionalProperties": self._other_keys,
            **{keyword: said for keyword, said in optional.items() if said},
        }


class Step(Shape):
    """One of several records, told apart by the one verb among its keys."""

    def __init__(self, verbs: Mapping[str, Record]) -> None:
        super().__init__("a mapping", Map)
        self._verbs = verbs

    def check(self, value: Any) -> None:
        super().check(value)
        verbs = [key for key in value if key in self._verbs]
        if len(verbs) > 1:
            remedy = "make two steps of it: each begins with a dash"
            raise _key_error(value, verbs[1], f"this step has both `{verbs[0]}` and `{verbs[1]}`", remedy)
        if not verbs:
            remedy = f"a step has one of {', '.join(self._verbs)}"
            for key in value:
                if not any(key in record.fields for record in self._verbs.values()):
                    raise _key_error(value, key, f"unknown key {key!r} in a step", suggestion(key, self._verbs, remedy))
            raise _key_error(value, None, "this step does nothing", remedy)
        self._verbs[verbs[0]].check(value)

    def schema(self, definitions: Schema) -> Schema:
        return {"anyOf": [record.schema(definitions) for record in self._verbs.values()]}


NULL = Shape("null", type(None))
ANY = Shape("any value", str, bool, *NUMBERS, Map, Seq, type(None))
TEXT = Shape("text", str)
FLAG = Shape("true or false", bool)
MAPPING = Shape("a mapping", Map)
INTEGER = Shape("a whole number", int)
NUMBER = Shape("a number", *NUMBERS)
SOME_TEXT = Limited("text", [str], bool, minLength=1)
COUNT = Limited("a whole number from 0 up", [int], lambda count: count >= 0, minimum=0)


def _kind(value: Any) -> type:
    return _KINDS.get(type(value), type(value))


def _placed(error: ValidationError, holder: Any, key: Any, label: str) -> Exception:
    """The error of `holder[key]`, which a message with a line calls `label`."""
    if isinstance(holder, Map | Seq):
        return holder.error(key, f"{label} {error.complaint}", error.remedy)
    return ValidationError(error.complaint, error.remedy, (key, *error.path))


def _key_error(holder: Any, key: str | None, message: str, remedy: str) -> Exception:
    """An error about which keys a mapping has."""
    if isinstance(holder, Map):
        return holder.error(key, message, remedy)
    path = () if key is None else (key,)
    return ValidationError(f"is not valid: {message}", remedy, path)


def _among(rules: Mapping[str, Sequence[str]], fields: Mapping[str, Shape]) -> dict[str, list[str]]:
    """The rules without the keys that are not among the fields."""
    kept = {}
    for key, others in rules.items():
        if key in fields:
            kept[key] = [other for other in others if other in fields]
    return kept


def _or_shared(shape: Shape, definitions: Schema) -> Schema:
    """The schema of a value that may also be written as `{$file: PATH}`."""
    definitions["shared"] = {
        "type": "object",
        "properties": {"$file": {"type": "string", "description": "A JSON or YAML file: PATH or PATH#key.inner"}},
        "required": ["$file"],
        "additionalProperties": False,
    }
    return {"anyOf": [shape.schema(definitions), {"$ref": "#/$defs/shared"}]}


def _field(key: str, shape: Shape, definitions: Schema) -> Schema:
    """The schema of a record's key. Most keys mean the same in many records, and are defined once."""
    name = f"key-{key.lstrip('$')}"
    schema = _or_shared(shape, definitions)
    if definitions.setdefault(name, schema) != schema:
        return schema
    return {"$ref": f"#/$defs/{name}"}
