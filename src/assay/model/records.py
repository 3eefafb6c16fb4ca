"""Freezing records, and turning them into plain data and back."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


class FrozenDict(dict[str, Any]):
    """A mapping that cannot change, and that json and pickle still take at the speed of a dict."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this mapping is frozen")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


class Unstored(FrozenDict):
    """A spec's settings that may hold secrets. They and its fixtures' are left out where it is shown or stored."""

    __slots__ = ()


EMPTY = FrozenDict()


def freeze(value: Any) -> Any:
    """A deeply immutable copy of JSON-like data. What is frozen already is shared, not copied."""
    if value is None or isinstance(value, (FrozenDict, str, int, float)):
        return value
    if isinstance(value, (dict, Mapping)):
        return FrozenDict({str(key): freeze(item) for key, item in value.items()}) if value else EMPTY
    if isinstance(value, (list, tuple)):
        return tuple(map(freeze, value))
    raise TypeError(f"a {type(value).__name__} is not plain data: use text, numbers, lists and mappings")


def _find_defaults(kind: Any) -> dict[str, Any]:
    """Of each field, by its name."""
    return {field.name: field.default for field in dataclasses.fields(kind)}


_defaults: Callable[[Any], dict[str, Any]] = cache(_find_defaults)


def fields_of(record: Any, like: Any = None) -> dict[str, Any]:
    """The fields that differ from their defaults. As json's `default=`, this serialises nested records.

    With `like`, those that are not that record's very objects. Equality would not do: it takes 1 for True.
    """
    defaults = _defaults(type(record))
    if like is None:
        return {name: getattr(record, name) for name, default in defaults.items() if getattr(record, name) != default}
    return {name: getattr(record, name) for name in defaults if getattr(record, name) is not getattr(like, name)}


def restore(kind: type[T], data: Mapping[str, Any], like: T | None = None, /, **converters: Callable[[Any], Any]) -> T:
    """Undo `fields_of`. Fields unknown to this release are passed over."""
    names = _defaults(kind)
    given = {} if like is None else {name: getattr(like, name) for name in names}
    for name, value in data.items():
        if name in names:
            given[name] = None if value is None else converters.get(name, freeze)(value)
    return kind(**given)


def each(kind: type[T], **converters: Callable[[Any], Any]) -> Callable[[Any], tuple[T, ...]]:
    """A `restore` converter for a tuple of records."""
    return lambda items: tuple(restore(kind, item, None, **converters) for item in items)
