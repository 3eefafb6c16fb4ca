"""The JSON Schemas that tools declare. A `$ref` to another document is never fetched.

jsonschema is imported on use: it is slow to load, and only a tool with an outputSchema needs it.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

_MESSAGE_CHARACTERS = 300


def schema_faults(schema: object) -> list[str]:
    """Why this is not a usable JSON Schema."""
    if not isinstance(schema, dict):
        return ["it is not an object"]
    try:
        _, faults = _compiled(json.dumps(schema))
    except RecursionError:
        return ["it is nested too deeply"]
    return list(faults)


def mismatch(schema: object, value: object) -> str | None:
    """How a value departs from a schema. A schema that cannot be applied fits nothing."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    if faults := schema_faults(schema):
        return f"the schema itself is invalid: {faults[0]}"
    try:
        validator, _ = _compiled(json.dumps(schema))
        error = best_match(validator.iter_errors(value))
    except Unresolvable as unresolvable:
        return f"the schema itself is invalid: its $ref {unresolvable.ref!r} leads nowhere"
    except RecursionError:
        return "the schema refers to itself without end, or the value is nested too deeply"
    except (re.error, ValueError, ArithmeticError, TypeError, AttributeError) as failure:
        return f"the schema cannot be applied: {failure}"
    return _describe(error) if error else None


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> tuple[Any, tuple[str, ...]]:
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
    faults = list(dict.fromkeys(faults)) or list(_dangling_references(schema, dialect))
    validator_class = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    # A registry of our own has no way to retrieve, unlike the default one.
    return validator_class(schema, registry=Registry()), tuple(faults)


def _pattern(validator: Any, pattern: str, value: object, schema: object) -> Iterator[Exception]:
    """Patterns are JavaScript's, and `re` lacks their \\p{...} and (?<name>...)."""
    import regex
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not regex.search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except regex.error as error:
        yield ValidationError(f"the schema's pattern {pattern!r} is invalid: {error}")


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
                    yield f"its $ref {reference!r} leads nowhere inside the schema"
            pending.extend((inner, resolver.in_subresource(inner)) for inner in resource.subresources())
    except (AttributeError, TypeError, ValueError):
        yield "its references cannot be followed"


def _describe(error: Any) -> str:
    message = str(error.message)
    if len(message) > _MESSAGE_CHARACTERS:
        message = f"{message[: _MESSAGE_CHARACTERS // 2]} ... {message[-_MESSAGE_CHARACTERS // 2 :]}"
    return f"at {error.json_path}: {message}"
