"""The two directives that run code: `skipif` and `parameterize (generator)`."""

import importlib
import json
import os
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from assay import AssayError, Collection, Source
from assay.files.json_text import nests_too_deeply
from assay.files.words import split_words
from assay.formats.canary.declarations import DependencyPattern, Directive, ParameterTable
from assay.formats.canary.expanding.parameters import cell
from assay.formats.canary.reading.vvt_commands import default_accepts
from assay.formats.canary.reading.vvt_syntax import TYPES, Statement, checked_table
from assay.process.capture import Whole
from assay.process.launch import describe_exit, last_line

MAX_OUTPUT_BYTES = 64 << 20
MAX_DEPTH = 100
_OUTPUT = 'print one line of JSON such as [{"n": 1}, {"n": 2}], and all else to stderr'


def runs_code(statement: Statement) -> bool:
    return statement.command == "skipif" or (statement.command == "parameterize" and "generator" in statement.options)


def generator_files(statement: Statement, source: Source) -> list[str]:
    """The files that a generator's command names."""
    if statement.command != "parameterize":
        return []
    paths = (os.path.join(os.path.dirname(source.file), word) for word in split_words(statement.argument))
    return [os.path.normpath(path) for path in paths if os.path.isfile(path)]


def directives_of(statement: Statement, source: Source, context: Collection) -> Iterator[Directive]:
    when, place = statement.when, statement.place
    if statement.command == "skipif":
        if _is_true(statement):
            yield Directive("skip", statement.options.get("reason") or f"skipif: {statement.argument}", when, place)
        return
    if any(kind in statement.options for kind in TYPES):
        raise statement.error("a generator's values cannot be given a type", "remove it: JSON values have their own")
    rows, *more = _json_lines(statement, _run(statement, os.path.dirname(source.file), context))
    table = _table(statement, rows)
    if more and len(more[0]) != len(rows):
        message = f"the generator printed {len(more[0])} dependencies for {len(rows)} rows"
        raise statement.error(message, "print one for each row, or null for a row that has none")
    accepts = default_accepts(statement)
    dependencies = [
        [Directive("depends_on", DependencyPattern(one, accepts), when, place) for one in _patterns(statement, wanted)]
        for wanted in (more[0] if more else [])
    ]
    yield Directive("parameterize", table._replace(dependencies=dependencies), when, place)


def _is_true(statement: Statement) -> bool:
    try:
        return bool(eval(statement.argument, {"os": os, "sys": sys, "importable": _importable}))
    except (Exception, SystemExit) as error:
        message = f"skipif cannot be decided: {type(error).__name__}: {error}"
        raise statement.error(message, 'write a Python expression; it may use os, sys and importable("name")') from None


def _importable(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return True


def _run(statement: Statement, folder: str, context: Collection) -> bytes:
    try:
        program, *arguments = split_words(statement.argument)
    except ValueError as error:
        raise statement.error(f"the generator's command cannot be split: {error}", "write it as for a shell") from None
    command = _program_command(program, folder)
    output = Whole(MAX_OUTPUT_BYTES)
    try:
        child = context.processes.run([*command, *arguments], env=os.environ, cwd=folder, stdout=output)
    except AssayError as error:
        remedy = "name a file beside the test, or a program on PATH"
        raise statement.error(f"the generator cannot run: {error.problem.headline}", remedy) from None
    if output.problem or child.exit_code != 0:
        last_words = last_line(child.stderr.text())
        message = f"the generator {output.problem or describe_exit(child.exit_code or 0)}"
        remedy = f"run `{statement.argument}` in the test's folder to see why"
        raise statement.error(f"{message}: {last_words}" if last_words else message, remedy)
    return output.data()


def _program_command(program: str, folder: str) -> list[str]:
    beside = os.path.join(folder, program)
    if os.path.isfile(beside):
        if program.endswith(".py") or not os.access(beside, os.X_OK):
            return [sys.executable, beside]
        return [beside]
    if program in ("python", "python3"):
        return [sys.executable]
    return [program]


def _json_lines(statement: Statement, output: bytes) -> list[list[Any]]:
    lines = [line for line in output.splitlines() if line.strip()]
    if len(lines) not in (1, 2):
        raise statement.error(f"the generator printed {len(lines)} lines, not 1 or 2", _OUTPUT)
    values = []
    too_deep = statement.error(f"the generator printed JSON that is nested deeper than {MAX_DEPTH} levels", _OUTPUT)
    for line in lines:
        try:
            values.append(json.loads(line))
            json.dumps(values[-1], allow_nan=False)
        except RecursionError:
            raise too_deep from None
        except ValueError as error:
            shown = line[:60].decode(errors="replace")
            raise statement.error(f"the generator printed {shown!r}, which is not JSON: {error}", _OUTPUT) from None
        if not isinstance(values[-1], list):
            raise statement.error("the generator printed JSON that is no list", _OUTPUT)
    if nests_too_deeply(values, MAX_DEPTH):
        raise too_deep
    return values


def _table(statement: Statement, rows: list[Any]) -> ParameterTable:
    if not rows or not all(isinstance(row, dict) and row for row in rows):
        raise statement.error("the generator printed no list of parameter objects", _OUTPUT)
    names = tuple(rows[0])
    for number, row in enumerate(rows, 1):
        if row.keys() != rows[0].keys():
            message = f"the generator's row {number} has the names {', '.join(row)}, but row 1 has {', '.join(names)}"
            raise statement.error(message, "give every row the same names")
    values = [tuple(row[name] for name in names) for row in rows]
    spellings = [tuple(map(str, row)) for row in values] if statement.as_vvtest else None
    return checked_table(statement, ParameterTable(names, values, spellings))


def _patterns(statement: Statement, wanted: Any) -> list[str]:
    if not wanted:
        return []
    if isinstance(wanted, str):
        return [wanted]
    if not (isinstance(wanted, dict) and all(isinstance(values, dict) for values in wanted.values())):
        remedy = 'print a pattern, {"family": {"name": value}} or null'
        raise statement.error(f"the generator printed {json.dumps(wanted)[:60]} as a dependency", remedy)

    def in_name(key: str, value: Any) -> str:
        return cell(key, value, str(value) if statement.as_vvtest else None).in_name

    return [
        shlex.quote(family + "".join(in_name(key, values[key]) for key in sorted(values)))
        for family, values in wanted.items()
    ]
