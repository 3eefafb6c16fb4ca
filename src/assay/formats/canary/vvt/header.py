"""Finding the directives among the comments that a file begins with, and splicing in the files that it includes."""

import os
import re
from collections.abc import Callable, Iterator

from assay import AssayError
from assay.files.paths import relative
from assay.files.text import read_text
from assay.formats.canary.declarations import Place, When
from assay.formats.canary.vvt.commands import COMMANDS
from assay.formats.canary.vvt.syntax import Statement, parse_statement, unquote, without_comment

MAX_INCLUDES = 200
MAX_DIRECTIVE_CHARACTERS = 200_000
_INCLUDE = ("include", "insert directive file")
_DIRECTIVE = re.compile(r"\s*#\s*VVT\s*:(\s*:)?(.*)")
_NEARLY_DIRECTIVE = re.compile(r"(?i)\s*#\s*vvt[\s:]++([a-z_]++(?: [a-z]++)*+)\s*+(?:[:=(]|$)")
_TEXT_START = re.compile(r"""<<|"{3}|'{3}|\\$|^[^"]*"[^"]*$|^[^'#]*'[^']*$""")
_STRING_START = re.compile(r"""\s*[rRuUbB]{0,2}("{3}|'{3}|["'](?=.*["']\s*$))""")


class Header:
    """`may_hold` says whether a condition can be met in this run. An include that fails it is not opened."""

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

    def _directives(self, text: str, path: str) -> list[tuple[str, Place]]:
        found: list[tuple[list[str], Place]] = []
        lines = enumerate(text.split("\n"), 1)
        for number, line in lines:
            if directive := _DIRECTIVE.match(line):
                if not directive[1]:
                    found.append(([], Place(path, number)))
                elif not found:
                    raise AssayError("`#VVT::` has no directive to continue", path, number, help="write one colon")
                found[-1][0].append(without_comment(directive[2].replace("\t", " ").replace("\xa0", " ")))
            elif (nearly := _NEARLY_DIRECTIVE.match(line)) and nearly[1].lower() in (*COMMANDS, *_INCLUDE):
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
        return [(directive_text, place) for parts, place in found if (directive_text := " ".join(parts).strip())]


def _late_directive(code: list[tuple[int, str]]) -> int | None:
    """The line of a directive among the code, unless it may be part of a text that the script writes."""
    for number, line in code:
        if _DIRECTIVE.match(line):
            return number
        if _TEXT_START.search(line):
            break
    return None
