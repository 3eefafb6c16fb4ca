"""The JSON decoder with positions: where each value and key of a valid text stands.

`json_text` gives the values and refuses a bad text. With spans, a caller can point at a value, or rewrite it in place.
"""

import json
import re
from dataclasses import dataclass, field

from assay.files.json_faults import STRING
from assay.files.json_text import end_of_value

# In a valid text, commas and colons say nothing more.
_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]|[-+.\w]+")


@dataclass(slots=True)
class Span:
    """A value from `start` to `end`. In an object, its `key` stands from `lead` to `key_end`."""

    lead: int
    start: int
    end: int
    key: str = ""
    key_end: int = 0
    children: list["Span"] = field(default_factory=list)


def spans_of(text: str, depth: int | None = None) -> list[Span]:
    """One span for each value in a text that `parse_json` accepts. A repeated key has a span each time.

    With a `depth`, only so many levels of children are listed, which is many times faster.
    """
    top = Span(0, 0, len(text))
    parents = [top]
    key: re.Match[str] | None = None
    position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        parent = parents[-1]
        if text[start] in "]}":
            parents.pop().end = position
            continue
        if key is None and parent is not top and text[parent.start] == "{":
            key = token
            continue
        span = Span(start, start, position)
        parent.children.append(span)
        if key:
            span.lead, span.key_end = key.span()
            span.key = json.loads(key[0]) if "\\" in key[0] else key[0][1:-1]
            key = None
        if text[start] not in "[{":
            continue
        if depth is None or len(parents) <= depth:
            parents.append(span)
        else:
            span.end = position = end_of_value(text, start)
    return top.children


class LineCounter:
    """The lines of positions in a text. They must be asked for in rising order, which keeps the time linear."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        return self._line
