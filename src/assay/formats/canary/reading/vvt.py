"""Reading a `.vvt` file's header: the `#VVT:` comments that it begins with, and the files that they include."""

import os
import re
import sys
from collections.abc import Callable, Iterator

from assay import AssayError, Collection, Source
from assay.files.paths import relative
from assay.files.text import read_text
from assay.formats.canary import user_plugin
from assay.formats.canary.declarations import (
    EXACT_NAME,
    Declarations,
    Directive,
    DirectivePlace,
    When,
    condition_holds,
    parse_when,
)
from assay.formats.canary.dialect import VVTEST, dialect_of, options_of
from assay.formats.canary.reading import vvt_commands, vvt_computed
from assay.formats.canary.reading.vvt_commands import COMMANDS
from assay.formats.canary.reading.vvt_syntax import RESOURCE_NAMES, Statement, parse_statement, unquote, without_comment

MAX_INCLUDES = 200
MAX_DIRECTIVE_CHARACTERS = 200_000
_INCLUDE = ("include", "insert directive file")
_DIRECTIVE = re.compile(r"\s*#\s*VVT\s*:(\s*:)?(.*)")
_NEARLY_DIRECTIVE = re.compile(r"(?i)\s*#\s*vvt[\s:]++([a-z_]++(?: [a-z]++)*+)\s*+(?:[:=(]|$)")
_TEXT_START = re.compile(r"""<<|"{3}|'{3}|\\$|^[^"]*"[^"]*$|^[^'#]*'[^']*$""")
_STRING_START = re.compile(r"""\s*[rRuUbB]{0,2}("{3}|'{3}|["'](?=.*["']\s*$))""")


class Header:
    """A file's statements, with those of the files that it includes in their places.

    `may_hold` says whether a condition can be met in this run. An include that fails it is not opened.
    """

    def __init__(self, file: str, root: str, may_hold: Callable[[Statement], bool]) -> None:
        self.included: list[str] = []
        self._root = root
        self._may_hold = may_hold
        self.statements = list(self._read([file], read_text(file, relative(file, root)), ()))

    def _read(self, chain: list[str], text: str, when: When) -> Iterator[Statement]:
        for directive, place in self._directives(text, relative(chain[-1], self._root)):
            if len(directive) > MAX_DIRECTIVE_CHARACTERS:
                message = f"this directive is longer than the limit of {MAX_DIRECTIVE_CHARACTERS:,} characters"
                raise AssayError(message, *place, help="split it; a generator can give a table of any length")
            if "\0" in directive:
                raise AssayError("this directive holds a NUL byte", *place, help="remove it")
            statement = parse_statement(directive, place)
            statement = statement._replace(when=when + statement.when)
            if statement.command not in _INCLUDE:
                yield statement
            elif statement.options:
                message = f"{statement.command} has no option {next(iter(statement.options))!r}"
                raise statement.error(message, "it takes the conditions testname, parameters, options and platforms")
            elif self._may_hold(statement):
                yield from self._include(statement, chain)

    def _include(self, statement: Statement, chain: list[str]) -> Iterator[Statement]:
        if not statement.argument:
            raise statement.error(f"{statement.command} names no file", "write it like `include : common.txt`")
        file = os.path.normpath(os.path.join(os.path.dirname(chain[-1]), unquote(statement.argument)))
        if os.path.realpath(file) in map(os.path.realpath, chain):
            loop = " -> ".join(relative(path, self._root) for path in (*chain, file))
            raise statement.error(f"the includes form a loop: {loop}", "remove one of these includes")
        if len(self.included) == MAX_INCLUDES:
            raise statement.error(f"more than {MAX_INCLUDES} files are included", "merge some of them")
        self.included.append(file)
        try:
            text = read_text(file, relative(file, self._root))
        except AssayError as error:
            raise statement.error(f"cannot include {error.problem.headline}", error.problem.help or "") from None
        return self._read([*chain, file], text, statement.when)

    def _directives(self, text: str, path: str) -> list[tuple[str, DirectivePlace]]:
        found: list[tuple[list[str], DirectivePlace]] = []
        lines = enumerate(text.split("\n"), 1)
        for number, line in lines:
            if directive := _DIRECTIVE.match(line):
                if not directive[1]:
                    found.append(([], DirectivePlace(path, number)))
                elif not found:
                    raise AssayError("`#VVT::` has no directive to continue", path, number, help="write one colon")
                found[-1][0].append(without_comment(directive[2].replace("\t", " ").replace("\xa0", " ")))
            elif _is_mistyped_directive(line):
                remedy = "begin a directive with `#VVT:`, or turn it off with `##`"
                raise AssayError("this would be read as a plain comment", path, number, help=remedy)
            elif string := _STRING_START.match(line):
                rest = line[string.end() :]
                while string[1] not in re.sub(r"\\.", "", rest):
                    rest = next(lines, (0, string[1]))[1]
            elif line.strip() and not line.lstrip().startswith("#"):
                if late := _late_directive([(number, line), *lines]):
                    message = f"this directive would have no effect: the header ends at the code on line {number}"
                    raise AssayError(message, path, late, help="move it above that line, or turn it off with `##`")
                break
        joined = [(" ".join(parts).strip(), place) for parts, place in found]
        return [(whole, place) for whole, place in joined if whole]


def _is_mistyped_directive(line: str) -> bool:
    nearly = _NEARLY_DIRECTIVE.match(line)
    return nearly is not None and nearly[1].lower() in (*COMMANDS, *_INCLUDE)


def _late_directive(code: list[tuple[int, str]]) -> int | None:
    """The line of a directive among the code, unless it may be part of a text that the script writes."""
    for number, line in code:
        if _DIRECTIVE.match(line):
            return number
        if _TEXT_START.search(line):
            break
    return None


def header_runs_code(source: Source) -> bool:
    """Whether reading the header may execute anything, under any options."""
    if _user_files(source):
        return True
    try:
        return any(map(vvt_computed.runs_code, Header(source.file, source.root, lambda statement: True).statements))
    except AssayError:
        # The fault may lie in an include that this run passes over, with a generator after it.
        return True


def _user_files(source: Source) -> list[str]:
    plugins = user_plugin.find(user_plugin.PLUGIN, source.root)
    return [*plugins[:1], *user_plugin.find(user_plugin.PLATFORM_FILE, source.root)]


def _for_each_name(statement: Statement, families: list[str], platform: str) -> Iterator[Statement]:
    """A generator's command may use the test's name and the platform, and then runs once for each name."""
    if statement.command != "parameterize":
        yield statement
        return
    argument = re.sub(_variable("PLATFORM"), lambda _: platform, statement.argument)
    pieces = re.split(_variable("NAME"), argument)
    if len(pieces) == 1:
        yield statement._replace(argument=argument)
        return
    scope = tuple(clause for clause in statement.when if clause[0] == "testname")
    for family in families:
        if condition_holds(scope, testname=family):
            yield statement._replace(argument=family.join(pieces), when=(*statement.when, (EXACT_NAME, family)))


def _variable(name: str) -> str:
    return rf"\$\{{{name}\}}|\{{\${name}\}}|\${name}\b"


def read_header(source: Source, context: Collection) -> Declarations:
    dialect = dialect_of(context.request)
    options = options_of(context.request)
    platform = user_plugin.platform_name(source.root) if dialect == VVTEST else None

    def may_hold(statement: Statement) -> bool:
        try:
            for key, text in statement.when:
                parse_when({key: text})
        except AssayError as error:
            raise statement.error(error.problem.message, error.problem.help or "") from None
        known_now = tuple(clause for clause in statement.when if clause[0] in ("options", "platforms"))
        return condition_holds(known_now, options=options, platform=platform)

    header = Header(source.file, source.root, may_hold)
    statements = [statement._replace(as_vvtest=dialect == VVTEST) for statement in header.statements]
    for statement in statements:
        vvt_commands.check(statement)
    naming = (statement for statement in statements if COMMANDS[statement.command].kind == "name")
    families = [
        one.value for statement in naming for one in vvt_commands.directives_of(statement) if one.kind == "name"
    ]
    families = list(dict.fromkeys(families)) or [os.path.splitext(os.path.basename(source.file))[0]]
    files = [*header.included, *_user_files(source)]
    directives: list[Directive] = []
    for statement in statements:
        applies = may_hold(statement)
        if not vvt_computed.runs_code(statement):
            directives += vvt_commands.directives_of(statement)
        elif applies:
            for filled in _for_each_name(statement, families, platform or sys.platform):
                directives += vvt_computed.directives_of(filled, source, context)
                files += vvt_computed.generator_files(filled, source)
    return Declarations(directives, RESOURCE_NAMES, dialect=dialect, platform=platform, files=files)
