"""Freezing records, and turning them into plain data and back."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from itertools import compress
from operator import is_not, ne
from typing import Any, NoReturn, TypeVar

from assay.model.frozen import getter_of

T = TypeVar("T")

# A dataclass's field names, their defaults, and a getter of all their values.
_Layout = tuple[tuple[str, ...], tuple[Any, ...], Callable[[Any], tuple[Any, ...]]]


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
_SCALARS = frozenset((str, int, float, bool))


def freeze(value: Any) -> Any:
    """A deeply immutable copy of JSON-like data. What is frozen already is shared, not copied."""
    if value is None or isinstance(value, (FrozenDict, str, int, float)):
        return value
    if isinstance(value, (dict, Mapping)):
        return FrozenDict({str(key): freeze(item) for key, item in value.items()}) if value else EMPTY
    if isinstance(value, (list, tuple)):
        return tuple(map(freeze, value))
    raise TypeError(f"a {type(value).__name__} is not plain data: use text, numbers, lists and mappings")


def _read_layout(kind: Any) -> _Layout:
    fields = dataclasses.fields(kind)
    names = tuple(field.name for field in fields)
    return names, tuple(field.default for field in fields), getter_of(fields)


def _read_required(kind: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(kind) if field.default is dataclasses.MISSING}


_layout: Callable[[Any], _Layout] = cache(_read_layout)
_required: Callable[[Any], set[str]] = cache(_read_required)


def fields_of(record: Any, like: Any = None) -> dict[str, Any]:
    """The fields that differ from their defaults. As json's `default=`, this serialises nested records.

    With `like`, those that are not that record's very objects. Equality would not do: it takes 1 for True.
    """
    names, defaults, values = _layout(type(record))
    own = values(record)
    if like is not None:
        return dict(compress(zip(names, own, strict=False), map(is_not, own, values(like))))
    return dict(compress(zip(names, own, strict=False), map(ne, own, defaults)))


def changed(record: T, /, **changes: Any) -> T:
    """As `dataclasses.replace`, in a third of the time, for a record without keyword-only fields."""
    names, _, values = _layout(type(record))
    return type(record)(*map(changes.get, names, values(record)))


def restore(kind: type[T], data: Mapping[str, Any], like: T | None = None, /, **converters: Callable[[Any], Any]) -> T:
    """Undo `fields_of`, for a record without keyword-only fields. Fields unknown to this release are passed over."""
    given = dict(data)
    for name, item in given.items():
        if (name in converters or type(item) not in _SCALARS) and item is not None:
            given[name] = converters.get(name, freeze)(item)
    if like is not None:
        return changed(like, **given)
    if lacking := _required(kind).difference(given):
        raise TypeError(f"{kind.__name__} lacks {', '.join(sorted(lacking))}")
    # By position, since matching names that were read from a file is several times slower.
    names, defaults, _ = _layout(kind)
    return kind(*map(given.get, names, defaults))


def each(kind: type[T], **converters: Callable[[Any], Any]) -> Callable[[Any], tuple[T, ...]]:
    """A `restore` converter for a tuple of records."""
    return lambda items: tuple(restore(kind, item, None, **converters) for item in items)


def values_of(record: Any) -> tuple[Any, ...]:
    return _layout(type(record))[2](record)
