"""Reading JSON with the line of every key and item."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from assay import AssayError
from assay.files.json_faults import STRING
from assay.files.json_text import Number, parse_json
from assay.formats.mcp.located import MAX_DEPTH, Origin, new_map, new_seq, repeated_key

if TYPE_CHECKING:
    from assay.formats.mcp.reading import Reader

_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]|[\w.+-]+")
_WORDS = {"true": True, "false": False, "null": None}
_LONGEST_INTEGER = 600


def number(text: str) -> int | Number:
    """From its spelling in JSON."""
    return int(text) if len(text) < _LONGEST_INTEGER and text.lstrip("-").isdigit() else Number(text)


def read_json(text: str, origin: Origin, reader: Reader) -> Any:
    # Once the text is known to be valid, its commas and colons say nothing more.
    parse_json(text, origin.shown, MAX_DEPTH)
    tokens: Iterator[tuple[str, int]] = (
        (token, line) for line, row in enumerate(text.split("\n"), 1) for token in _TOKEN.findall(row)
    )

    def value(token: str, line: int, depth: int) -> Any:
        if token[0] == '"':
            return json.loads(token) if "\\" in token else token[1:-1]
        if token == "{":
            return mapping(line, depth + 1)
        if token == "[":
            items, lines = [], []
            for token, line in tokens:
                if token == "]":
                    break
                items.append(value(token, line, depth + 1))
                lines.append(line)
            return new_seq(items, origin, lines)
        return _WORDS[token] if token in _WORDS else number(token)

    def mapping(start: int, depth: int) -> Any:
        items: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for token, line in tokens:
            if token == "}":
                break
            key = value(token, line, depth)
            if key in lines:
                raise repeated_key(key, origin, line, lines[key])
            lines[key] = line
            items[key] = value(*next(tokens), depth)
        made = new_map(items, origin, start, lines)
        return reader.include(made, depth) if "$file" in items or "$$file" in items else made

    top = value(*next(tokens), 0)
    for _, line in tokens:
        raise AssayError("a second JSON value begins here", origin.shown, line, help="put them in one object")
    return top
