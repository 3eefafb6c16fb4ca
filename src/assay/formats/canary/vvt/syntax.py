"""The grammar of one directive: `command (option=value, ...) : argument`, and the words and tables in it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from assay import AssayError
from assay.formats.canary.declarations import Place, When

_QUOTED = r""""[^"]*"|'[^']*'"""
_COMMAND = re.compile(r"\s*([A-Za-z_][\w -]*)")
_OPTION_TOKEN = re.compile(rf"""{_QUOTED}|[^"'(),]+|.""")
_TABLE_TOKEN = re.compile(rf"""(?P<cell>(?:{_QUOTED}|[^\s"',]+)+)|(?P<comma>,)|(?P<quote>["'])""")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^#]|(?<=\S)#)*+""")
_SHAPE = "write it as `#VVT: command (option=value) : argument`"
CONDITIONS = {
    "testname": "testname",
    **{word: f"{key}s" for key in ("parameter", "option", "platform") for word in (key, f"{key}s")},
}


class Statement(NamedTuple):
    command: str
    options: Mapping[str, str | None]
    """Those that are no conditions, in order. None for one without a value."""
    flags: tuple[str, ...]
    """The options without a value, repeats included."""
    argument: str
    when: When
    place: Place

    def error(self, message: str, remedy: str) -> AssayError:
        return AssayError(message, *self.place, help=remedy)


def parse_statement(text: str, place: Place) -> Statement:
    head = _COMMAND.match(text)
    if not head:
        raise AssayError("this directive has no command", *place, help=_SHAPE)
    command, rest = " ".join(head[1].split()), text[head.end() :]
    items, rest = split_options(rest, place) if rest.startswith("(") else ([], rest)
    rest = rest.strip()
    if rest[:1] not in ("", ":", "="):
        raise AssayError(f"expected `:` or `=` after {command!r}, found {rest[:20]!r}", *place, help=_SHAPE)
    when = tuple((CONDITIONS[key], value or "") for key, value in items if key in CONDITIONS)
    if empty := [key for key, value in when if not value.strip()]:
        raise AssayError(f"the condition {empty[0]!r} has no value", *place, help=f'write {empty[0]}="EXPRESSION"')
    options = [(key, value) for key, value in items if key not in CONDITIONS]
    flags = tuple(key for key, value in options if value is None)
    return Statement(command, dict(options), flags, rest[1:].strip(), when, place)


def split_options(text: str, place: Place) -> tuple[list[tuple[str, str | None]], str]:
    """The options in the parentheses that `text` begins with, and what follows them."""
    items, depth = [""], 0
    for token in _OPTION_TOKEN.finditer(text, 1):
        if token[0] == ")" and not depth:
            pairs = [item.partition("=") for item in items if item.strip()]
            options = [(" ".join(key.split()), unquote(value.strip()) if sign else None) for key, sign, value in pairs]
            return options, text[token.end() :]
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            items.append("")
        else:
            items[-1] += token[0]
    raise AssayError("the `(` of the options is never closed", *place, help="add the `)`, or a missing quote")


def split_table(text: str, statement: Statement) -> list[list[str]]:
    """Blanks separate rows and commas separate columns. Quotes protect both, and stay in the cell."""
    rows: list[list[str]] = []
    continues = False
    for token in _TABLE_TOKEN.finditer(text):
        if token["quote"]:
            raise statement.error(f"the quote {token[0]} is never closed", "close it, or put it inside the other kind")
        if token["comma"] and (continues or not rows):
            raise statement.error("a comma has no value before it", "remove the comma, or add the value")
        if token["cell"] and continues:
            rows[-1].append(token[0])
        elif token["cell"]:
            rows.append([token[0]])
        continues = bool(token["comma"])
    if continues:
        raise statement.error("a comma has no value after it", "remove the comma, or add the value")
    return rows


def split_words(statement: Statement) -> list[str]:
    """Blank-separated words, without their quotes."""
    return [",".join(map(without_quotes, row)) for row in split_table(statement.argument, statement)]


def unquote(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def without_quotes(word: str) -> str:
    return re.sub(_QUOTED, lambda quoted: quoted[0][1:-1], word)


def without_comment(text: str) -> str:
    """Up to a `#` that follows a blank, outside quotes."""
    before = _BEFORE_COMMENT.match(text)
    assert before
    return before[0]
