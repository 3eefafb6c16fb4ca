"""The grammar of one directive: `command (option=value, ...) : argument`, and the words and tables in it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from assay import AssayError
from assay.formats.canary.declarations import DirectivePlace, ParameterTable, When

_QUOTED = r""""[^"]*"|'[^']*'"""
_COMMAND = re.compile(r"\s*([A-Za-z_][\w -]*)")
_OPTION_TOKEN = re.compile(rf"""{_QUOTED}|[^"'(),]+|.""")
_TABLE_TOKEN = re.compile(rf"""(?P<cell>(?:{_QUOTED}|[^\s"',]+)+)|(?P<comma>,)|(?P<quote>["'])""")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^#]|(?<=\S)#)*+""")
_COMPARISON = re.compile(r"""(?<![^\s(])(!?)(\w+)([!<>]?=|[<>])([^\s()"'=]*)(?=\s*(?:$|\)|(?:and|or)\s))""")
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
    place: DirectivePlace
    as_vvtest: bool = False
    """It is read in vvtest's dialect."""

    def error(self, message: str, remedy: str) -> AssayError:
        return AssayError(message, *self.place, help=remedy)


def parse_statement(text: str, place: DirectivePlace) -> Statement:
    head = _COMMAND.match(text)
    if not head:
        raise AssayError("this directive has no command", *place, help=_SHAPE)
    command, rest = " ".join(head[1].split()), text[head.end() :]
    items: list[tuple[str, str | None]] = []
    if rest.startswith("("):
        items, rest = split_options(rest, place)
    rest = rest.strip()
    if rest[:1] not in ("", ":", "="):
        raise AssayError(f"expected `:` or `=` after {command!r}, found {rest[:20]!r}", *place, help=_SHAPE)
    when = tuple((CONDITIONS[key], value or "") for key, value in items if key in CONDITIONS)
    if empty := [key for key, value in when if not value.strip()]:
        raise AssayError(f"the condition {empty[0]!r} has no value", *place, help=f'write {empty[0]}="EXPRESSION"')
    when = tuple((key, plain_comparisons(value) if key == "parameters" else value) for key, value in when)
    options = [(key, value) for key, value in items if key not in CONDITIONS]
    flags = tuple(key for key, value in options if value is None)
    return Statement(command, dict(options), flags, rest[1:].strip(), when, place)


def plain_comparisons(expression: str) -> str:
    """Rewrite vvtest's `a=` (defined), `a!=` (undefined) and `!a=4`, which our expressions lack."""

    def rewritten(comparison: re.Match[str]) -> str:
        negated, name, sign, value = comparison.groups()
        if value and negated:
            return f"(!{name} or not {name}{sign}{value})"
        if not value and sign in ("=", "!="):
            return f"!{name}" if bool(negated) == (sign == "=") else f"(not !{name})"
        return comparison[0]

    return _COMPARISON.sub(rewritten, expression)


def split_options(text: str, place: DirectivePlace) -> tuple[list[tuple[str, str | None]], str]:
    """The options in the parentheses that `text` begins with, and what follows them."""
    items, depth = [""], 0
    for token in _OPTION_TOKEN.finditer(text, 1):
        if token[0] == ")" and not depth:
            return [_option(item) for item in items if item.strip()], text[token.end() :]
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            items.append("")
        else:
            items[-1] += token[0]
    raise AssayError("the `(` of the options is never closed", *place, help="add the `)`, or a missing quote")


def _option(text: str) -> tuple[str, str | None]:
    written_key, sign, value = text.partition("=")
    key = " ".join(written_key.split())
    if not sign:
        return key, None
    return key, unquote(value.strip())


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


RESOURCE_NAMES = {"np": "cpus", "ndevice": "gpus", "nnode": "nodes"}
TYPES = ("int", "float", "str", "autotype")
_EXAMPLE = "write it like `parameterize : a,b = 1,x 2,y`"


def written_table(statement: Statement) -> ParameterTable:
    left, sign, right = statement.argument.partition("=")
    names = tuple(name.strip() for name in left.split(","))
    cells = split_table(right, statement)
    if not (sign and cells):
        raise statement.error("parameterize has no values", _EXAMPLE)
    for row in cells:
        if len(row) != len(names):
            message = f"the row {','.join(row)!r} has {len(row)} values for the {len(names)} names {left.strip()!r}"
            raise statement.error(message, "separate rows by blanks and columns by commas")
    columns = [
        _typed(statement, name, kind, column)
        for name, kind, column in zip(names, _types(statement, len(names)), zip(*cells, strict=True), strict=True)
    ]
    return checked_table(statement, ParameterTable(names, list(zip(*columns, strict=True)), list(map(tuple, cells))))


def checked_table(statement: Statement, table: ParameterTable) -> ParameterTable:
    """The table with its stages numbered, if it has any."""
    if "staged" in statement.options:
        number = str if statement.as_vvtest else int
        rows = [(number(stage), *row) for stage, row in enumerate(table.rows, 1)]
        spellings = table.spellings and [(str(stage), *row) for stage, row in enumerate(table.spellings, 1)]
        table = table._replace(names=("stage", *table.names), rows=rows, spellings=spellings, staged=True)
    first_index: dict[str, int] = {}
    for index, name in enumerate(table.names):
        if not name.isidentifier():
            raise statement.error(f"{name!r} cannot name a parameter", "use letters, digits and `_`")
        if first_index.setdefault(name, index) != index:
            raise statement.error(f"the parameter {name!r} is given twice", "rename one; `staged` adds `stage`")
        if name in RESOURCE_NAMES:
            _check_counts(statement, name, [row[index] for row in table.rows])
    return table


def _check_counts(statement: Statement, name: str, column: Sequence[Any]) -> None:
    for value in column:
        if not re.fullmatch("[0-9]{1,18}", str(value)):
            raise statement.error(f"{name} is {value!r}, but counts {RESOURCE_NAMES[name]}", "give a whole number")


def _types(statement: Statement, count: int) -> list[str]:
    types = [flag for flag in statement.flags if flag in TYPES] or ["str"]
    if len(types) not in (1, count):
        raise statement.error(f"there are {len(types)} types for {count} names", "give one for all, or one for each")
    return types if len(types) == count else types * count


def _typed(statement: Statement, name: str, kind: str, column: Sequence[str]) -> Sequence[Any]:
    if name in RESOURCE_NAMES and not (statement.as_vvtest and kind == "str"):
        return [int(cell) if _is_number(int, cell) else cell for cell in column]
    if kind == "str":
        return column
    if kind == "autotype" and statement.as_vvtest:
        fitting = (number for number in (int, float) if all(_is_number(number, cell) for cell in column))
        return list(map(next(fitting, str), column))
    if kind == "autotype":
        return [_autotyped(cell) for cell in column]
    number = int if kind == "int" else float
    for cell in column:
        if not _is_number(number, cell):
            raise statement.error(f"{name} is {cell!r}, which is no {kind}", "correct the value, or the type")
    return list(map(number, column))


def _autotyped(cell: str) -> int | float | str:
    if _is_number(int, cell):
        return int(cell)
    if _is_number(float, cell):
        return float(cell)
    return cell


def _is_number(number: Callable[[str], float], cell: str) -> bool:
    try:
        return math.isfinite(number(cell))
    except (ValueError, OverflowError):
        return False
