"""The mongosh scripts for a fixture or a suite."""

import re
from typing import Any

from assay import AssayError
from assay.formats.docdb.files import read_fixture, read_suite
from assay.formats.docdb.javascript import expression, fits_an_object, quoted
from assay.formats.docdb.listing import DataFile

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
        stem = f"{file.name}/" + _NOT_IN_FILE_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", case.name)
        command = dict(case.request)
        place = command.pop("$db", database)
        if not fits_an_object(command):
            message = "mongosh cannot express a command with a field whose name JavaScript moves or drops"
            raise AssayError(message, file.path, case.line, help="rename that field")
        handle = "db" if place == database else f"db.getSiblingDB({_converted(place, file, case.line)})"
        scripts.append((f"{stem}.request.js", f"{handle}.runCommand({_converted(command, file, case.line)});\n"))
        scripts.append((f"{stem}.response.js", f"response = {_converted(case.response, file, case.line)}\n"))
    return scripts


def _fixture_script(file: DataFile) -> str:
    documents = read_fixture(file.path, file.path)
    if not documents:
        return f"db.createCollection({quoted(file.name)});\n"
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
