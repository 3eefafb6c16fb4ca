"""Walking a JSON value, and making a copy in which one part is another."""

from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]


def children(value: Any) -> list[tuple[Any, Any]]:
    """Each with its key or index."""
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def parts(value: Any) -> Iterator[tuple[Path, Any]]:
    """The value and all that is in it, outermost first."""
    pending: list[tuple[Path, Any]] = [((), value)]
    for path, part in pending:
        yield path, part
        pending += [((*path, step), child) for step, child in children(part)]


def replaced(value: Any, path: Path, new: Any) -> Any:
    """`value` itself stays as it is."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def without(container: Any, step: Any) -> Any:
    copy = container.copy()
    del copy[step]
    return copy


def kind_of(value: Any) -> str:
    """Its type, as JSON Schema names it."""
    if value is None:
        return "null"
    kinds = ((bool, "boolean"), (int, "integer"), (float, "number"), (str, "string"), (dict, "object"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "array")
