"""The plain JSON decoder, and the encoder. Both are strict, and neither changes a number."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from json.encoder import encode_basestring
from typing import Any, Self

from assay.files import json_faults

MAX_DEPTH = 512
_MAX_INT_DIGITS = 4300
_SPACE = re.compile(r"[ \t\r\n]*")
_NEGATIVE_ZERO = re.compile(r"-0(?![\w.])")


class Number(float):
    """A number that keeps its spelling in `text`, which is exact where the float is not.

    Two kinds of integer are Numbers too: `-0`, and those so long that `int` would take quadratic time.
    """

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = float.__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


class Members(list[tuple[str, Any]]):
    """An object as it was written, repeated names included."""


def parse_json(text: str, shown: str, max_depth: int = MAX_DEPTH, *, unique_keys: bool = False) -> list[Any]:
    """The one or more JSON values that stand in a row in `text`.

    Whatever a verdict rests on needs `unique_keys`: without it, only the last of two equal keys counts.
    """
    make_object = json_faults.refuse_repeated_keys if unique_keys else None
    with _located_errors(text, shown, max_depth, "write null or a string in its place"):
        values = _values(text, make_object)
    if text.count("[") + text.count("{") > max_depth and nests_too_deeply(values, max_depth):
        raise json_faults.too_deep(text, shown, max_depth)
    return values


def parse_json_as_written(text: str, shown: str, max_depth: int, *, not_finite_remedy: str) -> Any:
    """One JSON value, with `Members` for each object and a `Number` for each number. The caller checks its depth."""
    with _located_errors(text, shown, max_depth, not_finite_remedy):
        return _decoder(Number, Members).decode(text)


def value_at(text: str, position: int = 0) -> Any:
    """The JSON value that begins here, whatever follows it. Raises ValueError or RecursionError."""
    return _decoder(number).raw_decode(text, position)[0]


def end_of_value(text: str, position: int) -> int:
    """Where the valid JSON value that begins here ends."""
    return _decoder(str).raw_decode(text, position)[1]


def number(text: str) -> int | Number:
    """The number that is spelled so in JSON."""
    digits = text.removeprefix("-")
    longest = min(sys.get_int_max_str_digits() or _MAX_INT_DIGITS, _MAX_INT_DIGITS)
    if digits.isdigit() and len(digits) <= longest and text != "-0":
        return int(text)
    return Number(text)


@cache
def _decoder(make_integer: Callable[[str], Any], make_object: Callable[[Any], Any] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=Number,
        parse_int=make_integer,
        parse_constant=json_faults.refuse_constant,
        object_pairs_hook=make_object,
    )


@contextmanager
def _located_errors(text: str, shown: str, max_depth: int, not_finite_remedy: str) -> Iterator[None]:
    if _skip_space(text, 0) == len(text):
        raise json_faults.empty(shown)
    try:
        yield
    except json_faults.RepeatedKey:
        raise json_faults.repeated_key(text, shown) from None
    except json.JSONDecodeError as error:
        raise json_faults.bad_syntax(text, shown, error) from None
    except json_faults.NotFinite:
        raise json_faults.not_finite(text, shown, not_finite_remedy) from None
    except RecursionError:
        raise json_faults.too_deep(text, shown, max_depth) from None


def _values(text: str, make_object: Callable[[Any], Any] | None) -> list[Any]:
    # `int` is several times faster than `number`, and the same but for -0 and very long integers.
    if 0 < sys.get_int_max_str_digits() <= _MAX_INT_DIGITS and not _NEGATIVE_ZERO.search(text):
        try:
            return _decode_all(_decoder(int, make_object), text)
        except (json.JSONDecodeError, json_faults.NotFinite):
            raise
        except ValueError:
            pass  # An integer too long for `int`.
    return _decode_all(_decoder(number, make_object), text)


def _decode_all(decoder: json.JSONDecoder, text: str) -> list[Any]:
    values = []
    position = _skip_space(text, 0)
    while position < len(text):
        value, end = decoder.raw_decode(text, position)
        values.append(value)
        # Otherwise `01` and `2024-01` would each pass for two numbers.
        if end < len(text) and text[end - 1].isalnum() and text[end] not in ' \t\r\n[{"':
            raise json.JSONDecodeError("Expecting the end of the value", text, end)
        position = _skip_space(text, end)
    return values


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def nests_too_deeply(values: list[Any], max_depth: int) -> bool:
    level: list[Any] = [values]
    for _ in range(max_depth + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def dump_json(value: Any, *, indent: str | None = None, sort_keys: bool = False) -> str:
    """JSON text that always encodes as UTF-8; compact without `indent`. There is no final newline."""
    parts: list[str] = []
    _write(value, parts.append, "" if indent is None else "\n", indent or "", sort_keys)
    # Only lone surrogates fail to encode, and Python's escape for them is also JSON's.
    return "".join(parts).encode("utf-8", "backslashreplace").decode("utf-8")


def _write(value: Any, emit: Callable[[str], None], margin: str, indent: str, sort_keys: bool) -> None:
    inner = margin + indent
    if isinstance(value, dict):
        before, colon = "{", ": " if margin else ":"
        for key in sorted(value) if sort_keys else value:
            emit(f"{before}{inner}{encode_basestring(key)}{colon}")
            _write(value[key], emit, inner, indent, sort_keys)
            before = ","
        emit(margin + "}" if value else "{}")
    elif isinstance(value, (list, tuple)):
        before = "["
        for item in value:
            emit(before + inner)
            _write(item, emit, inner, indent, sort_keys)
            before = ","
        emit(margin + "]" if value else "[]")
    else:
        emit(_scalar(value))


def _scalar(value: Any) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Number):
        return value.text
    if isinstance(value, int):
        return int.__repr__(value)
    if not isinstance(value, float):
        raise TypeError(f"JSON has no {type(value).__name__} values")
    if not math.isfinite(value):
        raise ValueError(f"JSON has no {value}")
    return float.__repr__(value)
