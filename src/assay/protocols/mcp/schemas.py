"""The JSON Schemas that tools declare. A `$ref` to another document is never fetched, and patterns are ECMA-262.

jsonschema is imported on use: it is slow to load, and most tests do not need it.
"""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from assay.protocols.mcp import formats as forms
from assay.protocols.mcp.subschemas import is_external, is_plainly_valid, subschemas

_MESSAGE_CHARACTERS = 300
_LIBRARY_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
# jsonschema checks these only if certain other packages happen to be installed.
_OWN_FORMATS = {"date-time": forms.is_date_time, "time": forms.is_time, "uri": forms.is_uri}
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def schema_faults(schema: object, *, may_be_draft_7: bool = False) -> list[str]:
    """Why this is not a valid JSON Schema. `may_be_draft_7` is for revisions that have no default dialect."""
    if not isinstance(schema, dict):
        return ["it is not an object"]
    if is_plainly_valid(schema):
        return []
    try:
        _, faults = _compiled(json.dumps(schema), may_be_draft_7)
    except RecursionError:
        return ["it is nested too deeply"]
    return list(faults)


def mismatch(schema: object, value: object, *, formats: bool = False, may_be_draft_7: bool = False) -> str | None:
    """How a value departs from a schema. A schema that cannot be applied fits nothing."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    if faults := schema_faults(schema, may_be_draft_7=may_be_draft_7):
        return f"the schema itself is invalid: {faults[0]}"
    try:
        validator, _ = _compiled(json.dumps(schema), may_be_draft_7)
        if formats:
            validator = validator.evolve(format_checker=_format_checker())
        error = best_match(validator.iter_errors(value))
    except Unresolvable as unresolvable:
        return f"the schema itself is invalid: its $ref {unresolvable.ref!r} leads nowhere"
    except RecursionError:
        return "the schema refers to itself without end, or the value is nested too deeply"
    except (re.error, ValueError, ArithmeticError, TypeError, AttributeError) as failure:
        return f"the schema cannot be applied: {failure}"
    return _describe(error) if error else None


def pattern_fault(pattern: str) -> str | None:
    """Why a pattern is not what JSON Schema recommends: ECMA-262, with the u flag."""
    import regress

    try:
        regress.Regex(_well_formed(pattern), "u")
    except regress.RegressError as error:
        return str(error)
    return None


@functools.lru_cache(maxsize=256)
def _compiled(text: str, may_be_draft_7: bool) -> tuple[Any, tuple[str, ...]]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(text)
    dialect: Any = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        try:
            dialect = validators.validator_for(schema, default=Draft202012Validator)
        except ValueError:
            return None, ("its $schema is not a URI",)
    faults = [_describe(error) for error in dialect(dialect.META_SCHEMA).iter_errors(schema)]
    if faults and may_be_draft_7 and "$schema" not in schema:
        older = _compiled(json.dumps({"$schema": _DRAFT_7, **schema}), False)
        if not older[1]:
            return older
    faults = list(dict.fromkeys(faults)) or list(_dangling_references(schema, dialect))
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": functools.partial(_additional_properties, dialect.VALIDATORS["additionalProperties"]),
    }
    validator_class = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    # Wherever jsonschema meets a $schema, as after a $ref to the root, it goes back to its own keywords.
    for _, inner in subschemas(schema):
        inner.pop("$schema", None)
    # A registry of our own has no way to retrieve, unlike the default one.
    return validator_class(schema, registry=Registry()), tuple(faults)


@functools.cache
def _format_checker() -> Any:
    from jsonschema import FormatChecker

    checker = FormatChecker(_LIBRARY_FORMATS)
    for name, fits in _OWN_FORMATS.items():
        checker.checks(name)(functools.partial(_has_format, fits))
    return checker


def _has_format(fits: Callable[[str], bool], value: object) -> bool:
    return not isinstance(value, str) or fits(value)


def _well_formed(text: str) -> str:
    """Half a surrogate pair is one character in JSON, and cannot be handed to the engine."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@functools.lru_cache(maxsize=1024)
def _expression(pattern: str) -> Any:
    import regress

    try:
        # Without the u flag ECMA-262 allows more, such as a needless escape.
        return regress.Regex(_well_formed(pattern), "" if pattern_fault(pattern) else "u")
    except regress.RegressError as error:
        raise ValueError(f"its pattern {pattern!r} is not ECMA-262: {error}") from None


def _is_found(pattern: str, text: str) -> bool:
    return _expression(pattern).find(_well_formed(text)) is not None


def _pattern(validator: Any, pattern: str, value: object, schema: object) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _is_found(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: object, schema: object) -> Iterator[Exception]:
    if not isinstance(value, dict):
        return
    for pattern, inner in patterns.items():
        for key, item in value.items():
            if _is_found(pattern, key):
                yield from validator.descend(item, inner, path=key, schema_path=pattern)


def _additional_properties(keyword: Any, validator: Any, allowed: object, value: object, schema: Any) -> Any:
    """jsonschema's own `keyword`, which is told the keys that the patterns match."""
    patterns = schema.get("patternProperties")
    if patterns and isinstance(value, dict):
        matched = [key for key in value if any(_is_found(pattern, key) for pattern in patterns)]
        schema = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
    return keyword(validator, allowed, value, schema)


def _dangling_references(schema: dict[str, Any], dialect: Any) -> Iterator[str]:
    from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    root = specification_with(dialect.META_SCHEMA["$schema"]).create_resource(schema)
    pending = [(root, REGISTRY.resolver_with_root(root))]
    try:
        for resource, resolver in pending:
            reference = resource.contents.get("$ref") if isinstance(resource.contents, dict) else None
            if isinstance(reference, str):
                try:
                    resolver.lookup(reference)
                except (Unresolvable, ValueError, TypeError):
                    if not is_external(reference):
                        yield f"its $ref {reference!r} leads nowhere inside the schema"
            pending.extend((inner, resolver.in_subresource(inner)) for inner in resource.subresources())
    except (AttributeError, TypeError, ValueError):
        yield "its references cannot be followed"


def _describe(error: Any) -> str:
    message = str(error.message)
    if len(message) > _MESSAGE_CHARACTERS:
        message = f"{message[: _MESSAGE_CHARACTERS // 2]} ... {message[-_MESSAGE_CHARACTERS // 2 :]}"
    return f"at {error.json_path}: {message}"
