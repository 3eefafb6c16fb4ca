"""The plain JSON decoder, its errors, and the encoder. Both are strict, and neither changes a number.

An error names the mistake that was probably made, such as a trailing comma, rather than what the parser expected.
"""

import json
import math
import re
import sys
from collections.abc import Callable
from functools import cache
from json.encoder import encode_basestring
from typing import Any, NoReturn, Self

from assay.files.text import place_after
from assay.model.problems import AssayError

MAX_DEPTH = 512
_MAX_INT_DIGITS = 4300
_SPACE = re.compile(r"[ \t\r\n]*")
_NEGATIVE_ZERO = re.compile(r"-0(?![\w.])")
STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_CUT_SHORT = "the text ends in the middle of a value", "complete it; was it cut short?"
_WORDS = {"true": "true", "false": "false", "none": "null", "null": "null", "nil": "null"}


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


class NotFinite(ValueError):
    """The text holds NaN or Infinity."""


class RepeatedKey(AssayError):
    """An object has a key twice, so all but one of its values would go unseen."""


_DECODING_ERRORS = (RepeatedKey, json.JSONDecodeError, NotFinite, RecursionError)


def parse_json(text: str, shown: str, max_depth: int = MAX_DEPTH, *, unique_keys: bool = False) -> list[Any]:
    """The one or more JSON values that stand in a row in `text`.

    Whatever a verdict rests on needs `unique_keys`: without it, only the last of two equal keys counts.
    """
    make_object = refuse_repeated_keys if unique_keys else None
    try:
        values = _values(text, make_object)
    except _DECODING_ERRORS as error:
        raise _located(error, text, shown, max_depth, "write null or a string in its place") from None
    if not values:
        raise _empty(shown)
    if text.count("[") + text.count("{") > max_depth and nests_too_deeply(values, max_depth):
        raise _too_deep(text, shown, max_depth)
    return values


def parse_json_as_written(text: str, shown: str, max_depth: int, *, not_finite_remedy: str) -> Any:
    """One JSON value, with `Members` for each object and a `Number` for each number. The caller checks its depth."""
    if _skip_space(text, 0) == len(text):
        raise _empty(shown)
    try:
        return _decoder(Number, Members).decode(text)
    except _DECODING_ERRORS as error:
        raise _located(error, text, shown, max_depth, not_finite_remedy) from None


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
        parse_constant=refuse_constant,
        object_pairs_hook=make_object,
    )


def _located(error: Exception, text: str, shown: str, max_depth: int, not_finite_remedy: str) -> AssayError:
    if isinstance(error, RepeatedKey):
        return _repeated_key(text, shown)
    if isinstance(error, json.JSONDecodeError):
        return _bad_syntax(text, shown, error)
    if isinstance(error, NotFinite):
        return _not_finite(text, shown, not_finite_remedy)
    return _too_deep(text, shown, max_depth)


def _values(text: str, make_object: Callable[[Any], Any] | None) -> list[Any]:
    # `int` is several times faster than `number`, and the same but for -0 and very long integers.
    if 0 < sys.get_int_max_str_digits() <= _MAX_INT_DIGITS and not _NEGATIVE_ZERO.search(text):
        try:
            return _decode_all(_decoder(int, make_object), text)
        except (json.JSONDecodeError, NotFinite):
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
        parents, level = level, []
        for parent in parents:
            children = parent.values() if type(parent) is dict else parent
            level += [child for child in children if type(child) is dict or type(child) is list]
        if not level:
            return False
    return True


def refuse_constant(name: str) -> NoReturn:
    """For a decoder's `parse_constant`."""
    raise NotFinite(f"{name} is not JSON")


def refuse_repeated_keys(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """For a decoder's `object_pairs_hook`. The error names the key; `_repeated_key` also finds its place."""
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise RepeatedKey(f"the key {key[:80]!r} is given twice")
        found[key] = value
    return found


def given_twice(key: str, first_line: int, shown: str, line: int, column: int) -> RepeatedKey:
    message = f"the key {key[:80]!r} is given twice, first on line {first_line}"
    return RepeatedKey(message, shown, line, column, "keep one of the two, or rename one")


def _repeated_key(text: str, shown: str) -> RepeatedKey:
    """For a text that `refuse_repeated_keys` has refused."""
    open_objects: list[dict[str, int]] = []
    for token in re.finditer(rf"({STRING})([ \t\r\n]*:)?|[{{}}]", text):
        if token[0] == "{":
            open_objects.append({})
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            key = json.loads(token[1])
            first = open_objects[-1].setdefault(key, token.start())
            if first != token.start():
                first_line, _ = place_after(text[:first])
                line, column = place_after(text[: token.start()])
                return given_twice(key, first_line, shown, line, column)
    raise ValueError("no key is repeated")


def _empty(shown: str) -> AssayError:
    return AssayError("not valid JSON: it is empty", shown, 1, 1, help="write a JSON value, such as {}")


def _not_finite(text: str, shown: str, remedy: str) -> AssayError:
    found = next(token for token in re.finditer(rf"{STRING}|(NaN|-?Infinity)", text) if token[1])
    message = f"not valid JSON: {found[1]} is not a JSON number"
    return error_at(text, found.start(), shown, message, remedy)


def _too_deep(text: str, shown: str, limit: int) -> AssayError:
    depth = position = 0
    for token in re.finditer(rf"{STRING}|([\[{{])|([\]}}])", text):
        if token[1]:
            depth += 1
        elif token[2]:
            depth -= 1
        if depth > limit:
            position = token.start()
            break
    message = f"arrays and objects are nested deeper than the limit of {limit} levels"
    return error_at(text, position, shown, message, "flatten the value")


def _bad_syntax(text: str, shown: str, error: json.JSONDecodeError) -> AssayError:
    position = error.pos
    before = text[:position].rstrip(" \t\r\n")
    if error.msg.startswith(("Unterminated", "Invalid")):
        cause, remedy = _string_fault(text[position : position + 1], error.msg)
    elif "trailing comma" in error.msg or (before.endswith(",") and text.startswith(("]", "}"), position)):
        position = text.rfind(",", 0, position + 1)
        cause, remedy = "a trailing comma", "remove the comma"
    else:
        previous = text[max(position - 1, 0) : position]
        cause, remedy = _token_fault(previous, text[position : position + 40], error.msg)
    return error_at(text, position, shown, f"not valid JSON: {cause}", remedy)


def _string_fault(character: str, complaint: str) -> tuple[str, str]:
    if complaint.startswith("Unterminated"):
        return "the text ends inside this string", "close the string; was the text cut short?"
    if "escape" in complaint:
        return "a bad escape in a string", r"write a backslash as \\, and four hex digits after \u"
    if character in "\r\n":
        return "a line break inside a string", r"close the string, or write the break as \n"
    return "a control character inside a string", f"write it as {json.dumps(character)[1:-1]}"


def _token_fault(previous: str, rest: str, complaint: str) -> tuple[str, str]:
    if not rest:
        return _CUT_SHORT
    first = rest[0]
    word = re.split(r"\W", rest)[0]
    if previous == "0" and first in "0123456789":
        return "a number with a leading zero", "drop the zero, or put the number in double quotes"
    if rest.startswith(("//", "/*", "#")):
        return "a comment", "remove it: JSON has no comments"
    if first == "'":
        return "single quotes", 'use double quotes (")'
    if first in "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb":
        return f"a typographic quote ({first})", 'use straight double quotes (")'
    if first in "\u00a0\u2007\u202f":
        return f"a non-breaking space (U+{ord(first):04X})", "replace it with a plain space"
    if first == "\x1b":
        return "a terminal escape code", "turn off coloured output"
    if not first.isprintable():
        return f"an invisible character (U+{ord(first):04X})", "remove it"
    if rest.startswith("<<<<<<<"):
        return "a merge conflict marker", "resolve the conflict"
    if rest.startswith("```"):
        return "a Markdown code fence", "remove this line and the closing one"
    if "property name" in complaint:
        return f"expected a key, found {word or first!r}", "put each key in double quotes"
    if previous.isdigit() and first in ".eExX_+-":
        return "a malformed number", "write it like 12, -0.5 or 1e3, or put it in double quotes"
    if "delimiter" in complaint:
        wanted = "':'" if "':'" in complaint else "',' or a closing bracket"
        return f"expected {wanted}, found {word or first!r}", "add what is missing before this place"
    if _WORDS.get(word.lower(), word) != word:
        return f"{word} is not a JSON word", f"write {_WORDS[word.lower()]}"
    if any(whole != rest and whole.startswith(rest) for whole in ("true", "false", "null", "-0")):
        return _CUT_SHORT
    return f"unexpected {word or first!r}", "put text in double quotes, and remove whatever is not JSON"


def error_at(text: str, position: int, shown: str, message: str, remedy: str) -> AssayError:
    return AssayError(message, shown, *place_after(text[:position]), remedy)


def dump_json(value: Any, *, indent: str | None = None, sort_keys: bool = False) -> str:
    """JSON text that always encodes as UTF-8; compact without `indent`. There is no final newline."""
    parts: list[str] = []
    margin = "" if indent is None else "\n"
    _write(value, parts.append, margin, indent or "", sort_keys)
    # Only lone surrogates fail to encode, and Python's escape for them is also JSON's.
    return "".join(parts).encode("utf-8", "backslashreplace").decode("utf-8")


def _write(value: Any, emit: Callable[[str], None], margin: str, indent: str, sort_keys: bool) -> None:
    inner = margin + indent
    if isinstance(value, dict):
        before = "{"
        colon = ": " if margin else ":"
        keys = sorted(value) if sort_keys else value
        for key in keys:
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
