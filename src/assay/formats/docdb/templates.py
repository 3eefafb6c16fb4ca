"""`{{.Database}}`: expanding it, and finding where a database's name should be turned back into it."""

import os
import re
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any

from assay.files.json_text import error_at
from assay.protocols.mongo.bson import Code, DBPointer, Regex, Symbol

TEMPLATE = "{{.Database}}"
# Stands for the template in values on their way back to a file, where a literal `{{` must stay distinct from it.
MARK = f"db{os.urandom(16).hex()}"

_VARIABLE = r"[ \t]*\.Database[ \t]*\}\}"
_KNOWN = re.compile(r"\{\{" + _VARIABLE)
_UNKNOWN = re.compile(r"\{\{(?!" + _VARIABLE + r")[^\n\"]{0,40}")
_CANNOT_BE_CHANCE = re.compile(r"[0-9a-f]{8}|\{\{")
_DATABASE_FIELDS = frozenset({"$db", "db", "dbName"})
_NAMESPACE_FIELDS = frozenset({"ns", "namespace", "renameCollection", "to"})


def check(text: str, shown: str) -> None:
    if found := _UNKNOWN.search(text):
        remedy = rf"the only one is {TEMPLATE}; for two braces in a string, write \u007b{{"
        raise error_at(text, found.start(), shown, f"unknown template {found[0]!r}", remedy)


def expanded(json_text: str, database: str) -> str:
    return _KNOWN.sub(lambda _: encode_basestring(database)[1:-1], json_text)


def blanked(json_text: str) -> str:
    """The text with letters for each template, so that its braces count for nothing and no position moves."""
    # `f` is valid after a backslash, and as a hex digit.
    return _KNOWN.sub(lambda found: "f" * len(found[0]), json_text)


def marked(value: Any, database: str) -> Any:
    """`value` with MARK for the database's name. A plain word may be data, so it counts only in known fields."""
    if _CANNOT_BE_CHANCE.search(database):
        return _with_texts(value, "", lambda text, _: text.replace(database, MARK))
    in_message = re.compile(rf"(?<![\w.$-]){re.escape(database)}(?=\.[\w$])")

    def mark(text: str, field: str) -> str:
        if field in _DATABASE_FIELDS and text == database:
            return MARK
        if field in _NAMESPACE_FIELDS and text.startswith(f"{database}."):
            return MARK + text.removeprefix(database)
        return in_message.sub(MARK, text) if field == "errmsg" else text

    return _with_texts(value, "", mark)


def unmarked(value: Any, database: str) -> Any:
    return _with_texts(value, "", lambda text, _: text.replace(MARK, database))


def _with_texts(value: Any, field: str, change: Callable[[str, str], str]) -> Any:
    match value:
        case str():
            return change(value, field)
        case dict():
            return {change(name, ""): _with_texts(child, name, change) for name, child in value.items()}
        case list():
            return [_with_texts(item, field, change) for item in value]
        case Regex():
            return Regex(change(value.pattern, ""), value.options)
        case Code():
            return Code(change(value.text, ""), _with_texts(value.scope, "", change))
        case Symbol():
            return Symbol(change(value.text, ""))
        case DBPointer():
            return DBPointer(change(value.namespace, "ns"), value.id)
    return value
