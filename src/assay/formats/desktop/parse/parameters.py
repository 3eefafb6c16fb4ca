"""A call's parameters: as bullets, inline, or as JSON."""

from __future__ import annotations

import json
import re

from assay import AssayError
from assay.formats.desktop.scenario import CallArgument

MOST_PARAMETERS = 200

_STRING = r'"(?:[^"\\]|\\.)*+"'
_SPAN = re.compile(r"``(?!`) ?(.+?) ?``|`([^`]*)`")
_STRING_SPAN = re.compile(rf"`({_STRING})`")
_NAME = re.compile(r"(?:`|\*\*)?([A-Za-z_]\w*)(?:`|\*\*)?\s*[:=]\s*")
_LOOSE_NAME = re.compile(r"`([A-Za-z_]\w*)`\s+contain(?:s|ing)\s+")
_BARE = re.compile(rf"""{_STRING}|'[^']*'|“[^”]*”|\{{[^{{}}]*\}}|\[(?:{_STRING}|[^]"])*+\]|[^\s,]+(?:,\w++(?!\s*=))*""")
_FORMULA = re.compile(r"[\w.{}()]++(?:\s*+[-+*/]\s*+[\w.{}()]++)+")
_REMARK = re.compile(r"\s*\([^()]*\)")
_SEPARATOR = re.compile(r"\s*(?:[,;]\s*)?(?:and\s+)?")
_NONE = re.compile(r"\((?:none|no)\b[^()]*\)|none(?: required)?\.?|n/a|-|", re.I)


def says_none(text: str) -> bool:
    return bool(_NONE.fullmatch(text))


def check_count(count: int) -> None:
    if count > MOST_PARAMETERS:
        message = f"this call has more than the limit of {MOST_PARAMETERS} parameters"
        raise AssayError(message, help="give a long list as one JSON value")


def code_span(text: str, start: int = 0) -> tuple[str, int] | None:
    """What the backticks at `start` hold, and where they end."""
    match = _STRING_SPAN.match(text, start) or _SPAN.match(text, start)
    return (match[match.lastindex or 0], match.end()) if match else None


def from_bullet(text: str, *, loosely: bool = False) -> list[CallArgument] | None:
    """None if it is prose. A remark after the value is left out."""
    arguments, rest = from_inline(text)
    if arguments and not rest:
        return arguments
    name = _NAME.match(text) or (_LOOSE_NAME.match(text) if loosely else None)
    if not name:
        return None
    value = text[name.end() :]
    if span := code_span(value):
        return [CallArgument(name[1], span[0])]
    bare = _FORMULA.match(value) or _BARE.match(value)
    if bare and (value[0] in '"{[' or not _REMARK.sub("", value[bare.end() :], count=1)):
        return [CallArgument(name[1], bare[0])]
    return None


def from_inline(text: str) -> tuple[list[CallArgument], str]:
    """The leading `name=value` pairs, and whatever follows them."""
    arguments: list[CallArgument] = []
    start = end = 0
    while pair := _pair(text, start):
        arguments += pair[0]
        check_count(len(arguments))
        end = _skip(_REMARK, text, pair[1])
        start = _skip(_SEPARATOR, text, end)
    return arguments, text[end:].lstrip(".,; ")


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _pair(text: str, start: int) -> tuple[list[CallArgument], int] | None:
    """The `name=value` at `start`, or several in one code span, and where that ends."""
    if span := code_span(text, start):
        code, end = span
        if name := re.match(r"([A-Za-z_]\w*)\s*=\s*", code):
            several, rest = from_inline(code)
            if len(several) > 1 and not rest:
                return several, end
            return [CallArgument(name[1], code[name.end() :])], end
    name = _NAME.match(text, start)
    if not name:
        return None
    if span := code_span(text, name.end()):
        return [CallArgument(name[1], span[0])], span[1]
    bare = _BARE.match(text, name.end()) if "=" in name[0] else None
    if not bare:
        return None
    # A full stop after a bare word ends the sentence.
    return [CallArgument(name[1], bare[0].removesuffix(".") or ".")], bare.end()


def from_json(text: str) -> list[CallArgument] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict):
        return None
    return [CallArgument(name, json.dumps(item, ensure_ascii=False)) for name, item in value.items()]
