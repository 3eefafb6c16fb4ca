"""Strict JSON, read and written without changing a number."""

import json
import math
import re
import sys
from collections.abc import Callable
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


def _integer(text: str) -> int | Number:
    longest = min(sys.get_int_max_str_digits() or _MAX_INT_DIGITS, _MAX_INT_DIGITS)
    return Number(text) if text == "-0" or len(text.lstrip("-")) > longest else int(text)


@cache
def _decoder(*, exact_integers: bool, unique_keys: bool) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=Number,
        parse_int=_integer if exact_integers else None,
        parse_constant=json_faults.refuse_constant,
        object_pairs_hook=json_faults.refuse_repeated_keys if unique_keys else None,
    )


def parse_json(text: str, shown: str, max_depth: int = MAX_DEPTH, *, unique_keys: bool = False) -> list[Any]:
    """The one or more JSON values that stand in a row in `text`.

    Whatever a verdict rests on needs `unique_keys`: without it, only the last of two equal keys counts.
    """
    try:
        values = _values(text, unique_keys)
    except json_faults.RepeatedKey:
        raise json_faults.repeated_key(text, shown) from None
    except json.JSONDecodeError as error:
        raise json_faults.bad_syntax(text, shown, error) from None
    except json_faults.NotFinite:
        raise json_faults.not_finite(text, shown) from None
    except RecursionError:
        raise json_faults.too_deep(text, shown, max_depth) from None
    if not values:
        raise json_faults.empty(shown)
    if text.count("[") + text.count("{") > max_depth and nests_too_deeply(values, max_depth):
        raise json_faults.too_deep(text, shown, max_depth)
    return values


def skip_space(text: str, position: int) -> int:
    """The first position from here on that is not JSON's white space."""
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _values(text: str, unique_keys: bool) -> list[Any]:
    if 0 < sys.get_int_max_str_digits() <= _MAX_INT_DIGITS and not _NEGATIVE_ZERO.search(text):
        try:
            return _decode_all(_decoder(exact_integers=False, unique_keys=unique_keys), text)
        except json.JSONDecodeError:
            raise
        except ValueError:
            pass  # An integer too long for `int`.
    return _decode_all(_decoder(exact_integers=True, unique_keys=unique_keys), text)


def _decode_all(decoder: json.JSONDecoder, text: str) -> list[Any]:
    values = []
    position = skip_space(text, 0)
    while position < len(text):
        value, end = decoder.raw_decode(text, position)
        values.append(value)
        # Otherwise `01` and `2024-01` would each pass for two numbers.
        if end < len(text) and text[end - 1].isalnum() and text[end] not in ' \t\r\n[{"':
            raise json.JSONDecodeError("Expecting the end of the value", text, end)
        position = skip_space(text, end)
    return values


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
