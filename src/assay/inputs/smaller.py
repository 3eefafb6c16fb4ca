"""Simpler versions of a JSON value. Each is strictly simpler, so taking one after another comes to an end."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from assay.inputs.strings import tokens_of
from assay.inputs.trees import Path, children, kind_of, parts, replaced, without

_MOST_CUT_TOKENS = 8
_SHORT = 40


def smaller(value: Any, required_keys: Callable[[Path], Collection[str]] = lambda path: ()) -> Iterator[Any]:
    """The boldest come first. `required_keys` gives those that the object at a path must keep."""
    every_part = list(parts(value))
    for path, part in every_part:
        for simpler in _emptier(part, required_keys(path) if isinstance(part, dict) else ()):
            yield replaced(value, path, simpler)
    for path, part in every_part:
        for simpler in _plainer(part):
            yield replaced(value, path, simpler)


def _emptier(value: Any, required: Collection[str]) -> Iterator[Any]:
    if isinstance(value, dict):
        optional = [key for key in value if key not in required]
        if len(optional) > 1:
            yield {key: item for key, item in value.items() if key in required}
        yield from (without(value, key) for key in optional)
    elif isinstance(value, list):
        yield from _cuts(value)
    elif isinstance(value, str) and value:
        yield ""
    elif kind_of(value) in ("integer", "number") and repr(value) != "0":
        yield 0
    if not required:
        yield from (child for _, child in children(value) if kind_of(child) == kind_of(value))


def _plainer(value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        yield from dict.fromkeys(_plainer_strings(value))
    elif value is True:
        yield False
    elif kind_of(value) == "integer":
        yield from _nearer_to_zero(value)
    elif kind_of(value) == "number" and abs(value) != float("inf"):
        rounded = (int(value), round(value, 1), round(value, 3))
        yield from (number for number in rounded if len(repr(number)) < len(repr(value)))


def _cuts(items: Any) -> Iterator[Any]:
    """Without all of it, without each half, each quarter and so on."""
    size = len(items)
    while size:
        for start in range(0, len(items), size):
            yield items[:start] + items[start + size :]
        size //= 2


def _plainer_strings(text: str) -> Iterator[str]:
    tokens = tokens_of(text)
    yield from map("".join, _cuts(tokens))
    if len(tokens) <= _SHORT:
        for size in range(_MOST_CUT_TOKENS, 1, -1):
            yield from ("".join(tokens[:at] + tokens[at + size :]) for at in range(len(tokens) - size + 1))
        for at, token in enumerate(tokens):
            if token.isdecimal() and token.isascii() and len(token) <= _SHORT:
                numerals = (str(number) for number in _nearer_to_zero(int(token)))
                yield from ("".join([*tokens[:at], numeral, *tokens[at + 1 :]]) for numeral in numerals)
    yield from _cuts(text)
    if len(text) <= _SHORT:
        yield from (f"{text[:at]}a{text[at + 1 :]}" for at, letter in enumerate(text) if letter > "a")


def _nearer_to_zero(number: int) -> Iterator[int]:
    """Round numbers first, since a limit is often one. Then as a binary search would go."""
    size, sign = abs(number), (-1 if number < 0 else 1)
    if number < 0:
        yield size
    yield from (sign * near for near in (0, 1, 2, 2**8, 2**16, 2**31, 2**32, 2**53, 2**63, 2**64) if near < size)
    step = size // 2
    while step:
        yield sign * (size - step)
        step //= 2
