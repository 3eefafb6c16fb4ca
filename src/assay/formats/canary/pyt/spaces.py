"""The rows that one `parameterize` call stands for."""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from assay import AssayError
from assay.formats.canary.declarations import Table
from assay.formats.canary.parameters import MAX_VARIANTS

_Rows = list[tuple[Any, ...]]


def table(names: Any, values: Any, kind: Any, samples: Any, seed: Any) -> Table:
    keys = tuple(name.strip() for name in names.split(",") if name.strip()) if isinstance(names, str) else tuple(names)
    if not keys or not all(isinstance(key, str) and key for key in keys):
        raise AssayError(f"{names!r} are not names of parameters", help='write them like "a,b"')
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise AssayError(f"the values must be a list, not {values!r}")
    given: list[Any] = []
    # A set's order, and so the order of the cases, would change from run to run.
    for value in sorted(values, key=repr) if isinstance(values, set | frozenset) else values:
        given.append(plain(value))
        _check_size(len(given))
    if kind == "list":
        return Table(keys, [_row(keys, value) for value in given])
    if kind not in ("centered", "random"):
        raise AssayError(f"{kind!r} is not a parameter space", help="use one of canary's *_parameter_space constants")
    shape = ("centre", "step", "steps") if kind == "centered" else ("low", "high")
    if len(keys) < 2:
        raise AssayError(f"a {kind} space needs at least two names")
    if len(given) != len(keys) or not all(_are_numbers(one, len(shape)) for one in given):
        raise AssayError(f"a {kind} space takes one ({', '.join(shape)}) of numbers for each of its {len(keys)} names")
    return Table(keys, _centered(given) if kind == "centered" else _random(given, samples, seed))


def plain(value: Any) -> Any:
    """As data that a spec can hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    raise AssayError(
        f"a value of the type {type(value).__name__} cannot be stored", help="use text, numbers, lists and dicts"
    )


def _row(keys: Sequence[str], value: Any) -> tuple[Any, ...]:
    row = tuple(value) if isinstance(value, list | tuple) else (value,)
    if len(row) != len(keys):
        raise AssayError(f"the row {value!r} has {len(row)} values for the {len(keys)} names {','.join(keys)}")
    return row


def _are_numbers(given: Any, count: int) -> bool:
    return isinstance(given, list | tuple) and len(given) == count and all(type(n) in (int, float) for n in given)


def _check_size(size: int) -> None:
    if size > MAX_VARIANTS:
        raise AssayError(f"there are more rows than the limit of {MAX_VARIANTS:,}", help="use fewer values")


def _centered(axes: Sequence[Sequence[Any]]) -> _Rows:
    centre = tuple(axis[0] for axis in axes)
    _check_size(sum(2 * axis[2] for axis in axes))
    rows = [centre]
    for index, (middle, step, steps) in enumerate(axes):
        rows += [(*centre[:index], middle + n * step, *centre[index + 1 :]) for n in range(-steps, steps + 1) if n]
    return rows


def _random(ranges: Sequence[Sequence[Any]], samples: int, seed: float) -> _Rows:
    _check_size(samples)
    draw = random.Random(seed).uniform
    return list(zip(*([draw(low, high) for _ in range(int(samples))] for low, high in ranges), strict=True))
