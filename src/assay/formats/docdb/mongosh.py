"""Fixtures and suites as mongosh scripts, and BSON values as the JavaScript in them."""

import base64
import decimal
import json
import math
import re
from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import Any

from assay import AssayError
from assay.formats.docdb import spellings
from assay.formats.docdb.case import Case, options_json
from assay.formats.docdb.creating import creations
from assay.formats.docdb.discovery import DataFile
from assay.formats.docdb.files import read_suite
from assay.formats.docdb.fixture_files import Document, read_fixture
from assay.formats.docdb.saved import SAVED, references_in
from assay.formats.docdb.wrappers import type_name
from assay.protocols.mongo.bson import (
    Binary,
    Code,
    DateTime,
    Decimal128,
    Double,
    Int32,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Regex,
    Symbol,
    Timestamp,
)

_LINE_BYTES = 70
_MAX_DATE_MS = 8_640_000_000_000_000
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029]")
_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
# As properties of an object, these mean something to JavaScript or to its BSON library.
_SPECIAL_NAMES = frozenset({"__proto__", "_bsontype"})


_NOT_IN_FILE_NAMES = re.compile(r"[/\\%\x00-\x1f\x7f]")
_PLAIN_COLLECTION = re.compile(r"[a-z][a-z0-9_]*")
# `db.stats` is a method, not a collection. The other members have a capital or a leading underscore.
_MEMBERS_OF_DB = frozenset(
    {"aggregate", "auth", "constructor", "hello", "help", "logout", "prototype", "sql", "stats", "then", "version"}
    | {"watch"}
)


def scripts_for(file: DataFile, database: str) -> list[tuple[str, str]]:
    """Each script's path below the output folder, and its text."""
    if file.is_fixture:
        return [(f"fixtures/{file.name}.js", _fixture_script(file))]
    scripts = []
    for case in read_suite(file.path, file.path, database):
        _require_one_command(case, file)
        stem = f"{file.name}/" + _NOT_IN_FILE_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", case.name)
        command = dict(case.request)
        place = command.pop("$db", database)
        _require_an_object(command, file, case.line)
        handle = "db" if place == database else f"db.getSiblingDB({_converted(place, file, case.line)})"
        scripts.append((f"{stem}.request.js", f"{handle}.runCommand({_converted(command, file, case.line)});\n"))
        response = f"response = {_converted(case.response, file, case.line)}\n"
        scripts.append((f"{stem}.response.js", _remarks(case) + response))
    return scripts


def _require_one_command(case: Case, file: DataFile) -> None:
    """A script that left these out would send something other than the case does."""
    has_reference = any(references_in([case.request, case.response]))
    for key, is_used in (("session", case.session), ("follow", case.follow), (SAVED, has_reference)):
        if is_used:
            message = f"the case {case.name[:80]!r} uses `{key}`, which a script of one command cannot express"
            raise AssayError(message, file.path, case.line, help="keep this suite in a folder that you do not convert")


def _remarks(case: Case) -> str:
    """The keys that say how to judge the reply, as comments. In ASCII, nothing can end their line."""
    return "".join(f"// {key}: {json.dumps(value)}\n" for key, value in options_json(case).items() if key != "tags")


def _fixture_script(file: DataFile) -> str:
    fixture = read_fixture(file.path, file.path)
    if not (fixture.documents or fixture.indexes or fixture.options):
        return f"db.createCollection({quoted(file.name)});\n"
    script = ""
    for creation in creations(file.name, fixture):
        _require_an_object(creation.command, file, None)
        script += f"db.runCommand({_converted(creation.command, file, None)});\n"
    return script + (_insertion(fixture.documents, file) if fixture.documents else "")


def _require_an_object(command: Document, file: DataFile, line: int | None) -> None:
    if not fits_an_object(command):
        message = "mongosh cannot express a command with a field whose name JavaScript moves or drops"
        raise AssayError(message, file.path, line, help="rename that field")


def _insertion(documents: list[Document], file: DataFile) -> str:
    if not all(map(fits_an_object, documents)):
        # Given a Map, insertMany stores an empty document. runCommand does not throw for a refused one.
        command = _converted({"insert": file.name, "documents": documents}, file, None)
        return f"for (const error of db.runCommand({command}).writeErrors || []) throw new Error(error.errmsg);\n"
    is_plain = _PLAIN_COLLECTION.fullmatch(file.name) and file.name not in _MEMBERS_OF_DB
    collection = file.name if is_plain else f"getCollection({quoted(file.name)})"
    return f"db.{collection}.insertMany({_converted(documents, file, None)});\n"


def _converted(value: Any, file: DataFile, line: int | None) -> str:
    try:
        return expression(value)
    except ValueError as error:
        remedy = "keep such values in a folder that you do not convert"
        raise AssayError(f"mongosh cannot express {error}", file.path, line, help=remedy) from None


def quoted(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", encode_basestring(text))


def fits_an_object(document: dict[str, Any]) -> bool:
    """If not, it is written as a Map. An object lists integer-like names first, in rising order."""
    as_an_object = sorted(document, key=lambda name: int(name) if _INDEX.fullmatch(name) else math.inf)
    return as_an_object == list(document) and _SPECIAL_NAMES.isdisjoint(document)


def expression(value: Any) -> str:
    match value:
        case str():
            return _wrapped(value)
        case dict():
            return _document(value)
        case list():
            return _enclosed("[", list(map(expression, value)), "]")
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case Int32():
            return str(value.value)
        case Int64():
            # Given a number, Long keeps only its low 32 bits.
            return f"Long({value.value})" if 0 <= value.value < 2**32 else f'Long("{value.value}")'
        case Double() | Decimal128() if spellings.is_nan(value) and value not in _PLAIN_NANS:
            raise ValueError("a NaN with a payload")
        case Double():
            return _double(value.value)
        case Decimal128():
            return f'Decimal128("{spellings.decimal_text(value)}")'
        case Binary():
            return f'BinData({value.subtype}, "{base64.b64encode(value.data).decode().rstrip("=")}")'
        case ObjectId():
            return f'ObjectId("{value.data.hex()}")'
        case DateTime():
            return _date(value)
        case Regex():
            if set(value.options) - set("ilmsux"):
                raise ValueError(f"a regular expression with the options {value.options!r}")
            return f"BSONRegExp({quoted(value.pattern)}, {quoted(value.options)})"
        case Timestamp():
            return f"Timestamp({{t: {value.seconds}, i: {value.increment}}})"
        case MinKey():
            return "MinKey()"
        case MaxKey():
            return "MaxKey()"
        case Code(scope=None):
            return f"Code({quoted(value.text)})"
        case Code():
            return f"Code({quoted(value.text)}, {expression(value.scope)})"
        case Symbol():
            return f"BSONSymbol({quoted(value.text)})"
    raise ValueError(f"a value of the type {type_name(value)}")


_PLAIN_NANS = (spellings.DOUBLE_NAN, spellings.DECIMAL_NAN)


def _enclosed(opening: str, items: Iterable[str], closing: str) -> str:
    return opening + "\n" + ",\n".join(items) + "\n" + closing


def _document(document: dict[str, Any]) -> str:
    fields = list(zip(map(quoted, document), map(expression, document.values()), strict=True))
    if fits_an_object(document):
        return _enclosed("{", (f"{name}: {value}" for name, value in fields), "}")
    return _enclosed("new Map([", (f"[{name}, {value}]" for name, value in fields), "])")


def _wrapped(text: str) -> str:
    lines: list[list[str]] = [[]]
    size = 0
    for piece in re.findall("[^ ]* |[^ ]+", text):
        if size > _LINE_BYTES:
            lines.append([])
            size = 0
        lines[-1].append(piece)
        size += len(piece.encode())
    return " +\n".join(quoted("".join(line)) for line in lines)


def _double(number: float) -> str:
    if math.isnan(number):
        return "Double(NaN)"
    if math.isinf(number):
        return "Double(+Infinity)" if number > 0 else "Double(-Infinity)"
    digits = format(decimal.Decimal(repr(number)), "f").removesuffix(".0")
    return digits if "." in digits else f"Double({digits})"


def _date(value: DateTime) -> str:
    if text := spellings.date_text(value):
        return f'ISODate("{text}")'
    if abs(value.milliseconds) > _MAX_DATE_MS:
        raise ValueError("a date more than 100,000,000 days from 1970")
    return f"new Date({value.milliseconds})"
