"""Short, valid JSON texts that stand for values and paths in a Difference."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from assay.files.json_text import Number, dump_json

# For the side of a difference that has no value.
ABSENT: Any = object()
MAX_EXCERPT = 400
_MAX_KEY = 80
_LEAD_IN = 40
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


def path_text(steps: Iterable[Any], root: str = "") -> str:
    """Such as `items[2].id` or `headers["a.b"]`."""
    return (root + "".join(map(_step_text, steps))).removeprefix(".") or "$"


def _step_text(step: Any) -> str:
    if type(step) is not str:
        return f"[{excerpt(step)}]"
    if len(step) > _MAX_KEY:
        return f"[{dump_json(step[: _MAX_KEY // 2])}…{dump_json(step[-_MAX_KEY // 2 :])}]"
    return f".{step}" if _PLAIN_KEY.fullmatch(step) else f"[{dump_json(step)}]"


def excerpt(value: Any) -> str:
    """Compact JSON, or a JSON string that holds its beginning and an ellipsis."""
    if type(value) is str:
        return _window(value, 0)
    text = _beginning(_pieces(value), MAX_EXCERPT)
    return _window(text, 0) if len(text) > MAX_EXCERPT else text


def fitted(value: Any, width: int) -> str | None:
    """The value as one line of JSON, with spaces, if that is no longer than `width`."""
    text = _beginning(_pieces(value, " ", width), width)
    return text if len(text) <= width else None


def _beginning(pieces: Iterable[str], length: int) -> str:
    """As many of the pieces as it takes to pass that length."""
    text = ""
    for piece in pieces:
        text += piece
        if len(text) > length:
            break
    return text


def excerpts(expected: Any, actual: Any) -> tuple[str, str]:
    """Both sides; of two long strings or numbers, the part around their first difference."""
    if type(expected) is str and type(actual) is str:
        texts = expected, actual
        is_long = any(len(dump_json(text[:MAX_EXCERPT])) > MAX_EXCERPT for text in texts)
    elif isinstance(expected, (int, Number)) and isinstance(actual, (int, Number)):
        texts = _scalar(expected), _scalar(actual)
        is_long = min(map(len, texts)) > MAX_EXCERPT
    else:
        is_long = False
    if not is_long:
        return excerpt(expected), excerpt(actual)
    start = max(common_prefix_length(*texts) - _LEAD_IN, 0)
    return _window(texts[0], start), _window(texts[1], start)


def unseen_difference(expected: str, actual: str) -> str:
    """What the excerpts of two strings that differ do not show: where they are from, or what only looks the same."""
    start = common_prefix_length(expected, actual)
    if max(len(expected), len(actual)) > MAX_EXCERPT:
        line = expected.count("\n", 0, start) + 1
        in_line = f", in line {line:,}" if line > 1 else ""
        return f"they part at character {start + 1:,}{in_line}"
    if expected == actual or unicodedata.normalize("NFKC", expected) != unicodedata.normalize("NFKC", actual):
        return ""
    first, second = (f"U+{ord(text[start]):04X}" for text in (expected, actual))
    return f"they look alike, but character {start + 1} is {second}, not {first}"


def common_prefix_length(first: str, second: str) -> int:
    length, limit = 0, min(len(first), len(second))
    for stride in (65536, 256, 1):
        while length + stride <= limit and first.startswith(second[length : length + stride], length):
            length += stride
    return length


def _window(text: str, start: int) -> str:
    width = MAX_EXCERPT
    while True:
        stop = start + width
        before = "…" if start else ""
        after = "…" if stop < len(text) else ""
        shown = dump_json(before + text[start:stop] + after)
        if len(shown) <= MAX_EXCERPT:
            return shown
        width = width * 9 // 10


def _pieces(value: Any, space: str = "", longest: int = MAX_EXCERPT) -> Iterator[str]:
    """JSON piece by piece, so that a huge value costs no more than is shown of it."""
    if type(value) is dict:
        yield "{"
        for index, (key, child) in enumerate(value.items()):
            yield "," + space if index else ""
            yield f"{dump_json(str(key)[:longest])}:{space}"
            yield from _pieces(child, space, longest)
        yield "}"
    elif type(value) is list:
        yield "["
        for index, child in enumerate(value):
            yield "," + space if index else ""
            yield from _pieces(child, space, longest)
        yield "]"
    else:
        yield _scalar(value[:longest] if type(value) is str else value)


def _scalar(value: Any) -> str:
    if value is None or type(value) in (str, bool, int, float, Number):
        try:
            return dump_json(value)
        except ValueError:  # Not finite, or more digits than Python will print.
            return dump_json(hex(value) if type(value) is int else repr(value))
    return dump_json(repr(value))
