"""Say why a text is not JSON, in terms of the mistake that was probably made."""

import json
import re
from typing import Any, NoReturn

from assay.model.problems import AssayError

STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_CUT_SHORT = "the text ends in the middle of a value", "complete it; was it cut short?"
_WORDS = {"true": "true", "false": "false", "none": "null", "null": "null", "nil": "null"}


class NotFinite(ValueError):
    """The text holds NaN or Infinity."""


def refuse_constant(name: str) -> NoReturn:
    """For a decoder's `parse_constant`."""
    raise NotFinite(f"{name} is not JSON")


class RepeatedKey(AssayError):
    """An object has a key twice, so all but one of its values would go unseen."""


def refuse_repeated_keys(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """For a decoder's `object_pairs_hook`. The error names the key; `repeated_key` also finds its place."""
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise RepeatedKey(f"the key {key[:80]!r} is given twice")
        found[key] = value
    return found


def given_twice(key: object, first_line: int | None, shown: str, line: int | None, column: int | None) -> RepeatedKey:
    message = f"the key {str(key)[:80]!r} is given twice, first on line {first_line}"
    return RepeatedKey(message, shown, line, column, "keep one of the two, or rename one")


def repeated_key(text: str, shown: str) -> RepeatedKey:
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
                return given_twice(key, _place(text, first)[0], shown, *_place(text, token.start()))
    raise ValueError("no key is repeated")


def empty(shown: str) -> AssayError:
    return AssayError("not valid JSON: it is empty", shown, 1, 1, help="write a JSON value, such as {}")


def not_finite(text: str, shown: str, remedy: str) -> AssayError:
    found = next(token for token in re.finditer(rf"{STRING}|(NaN|-?Infinity)", text) if token[1])
    message = f"not valid JSON: {found[1]} is not a JSON number"
    return error_at(text, found.start(), shown, message, remedy)


def too_deep(text: str, shown: str, limit: int) -> AssayError:
    depth = position = 0
    for token in re.finditer(rf"{STRING}|([\[{{])|([\]}}])", text):
        depth += bool(token[1]) - bool(token[2])
        if depth > limit:
            position = token.start()
            break
    message = f"arrays and objects are nested deeper than the limit of {limit} levels"
    return error_at(text, position, shown, message, "flatten the value")


def bad_syntax(text: str, shown: str, error: json.JSONDecodeError) -> AssayError:
    position = error.pos
    before = text[:position].rstrip(" \t\r\n")
    if error.msg.startswith(("Unterminated", "Invalid")):
        cause, remedy = _string_fault(text[position : position + 1], error.msg)
    elif "trailing comma" in error.msg or (before.endswith(",") and text.startswith(("]", "}"), position)):
        position = text.rfind(",", 0, position + 1)
        cause, remedy = "a trailing comma", "remove the comma"
    else:
        cause, remedy = _token_fault(text[max(position - 1, 0) : position], text[position:][:40], error.msg)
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
    return AssayError(message, shown, *_place(text, position), remedy)


def _place(text: str, position: int) -> tuple[int, int]:
    """The line and the column."""
    before = text[:position].replace("\r\n", "\n").replace("\r", "\n")
    return before.count("\n") + 1, len(before) - before.rfind("\n")
