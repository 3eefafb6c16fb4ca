"""The settings of a cram file: from `.pryskrc` or `.cramrc`, then assay's flags."""

import configparser
import os
import re
import shlex
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import assay

from .transcript import decode

DEFAULT_SHELL = "/bin/sh"
TARGET_SHELL = "cram_shell"

SHELL: assay.Option[str | None] = assay.Option("--cram-shell", metavar="PATH", help="The shell that runs each file.")
INDENT: assay.Option[int | None] = assay.Option(
    "--cram-indent", type=int, stage="collect", help="The spaces before each command and its output."
)
KEEP_TMPDIR: assay.Option[bool] = assay.Option(
    "--cram-keep-tmpdir", flag=True, affects_verdict=False, help="Keep the folder that each file ran in."
)
OPTIONS: list[assay.Option[Any]] = [SHELL, INDENT, KEEP_TMPDIR]

_TOOLS = ("cram", "prysk")
_MAX_INDENT = 32
# configparser's time grows with the square of a line's length, and of the number of bad lines.
_MAX_CHARACTERS = 10_000
_MAX_LINE_CHARACTERS = 1_000
# These say how cram and prysk report, which is assay's business here.
_IGNORED = ("quiet", "verbose", "interactive", "debug", "yes", "no", "color", "xunit_file")


@dataclass(frozen=True, slots=True)
class Settings:
    shell: str = DEFAULT_SHELL
    shell_opts: str = ""
    indent: int = 2
    preserve_env: bool = False
    keep_tmpdir: bool = False
    dos2unix: bool = False
    escape7bit: bool = False


_TYPES = {field.name: field.type for field in fields(Settings)}


class SettingsReader:
    """For one search, in which many files share their settings."""

    def __init__(self, request: assay.Request) -> None:
        self._request = request
        self.of = cache(self._read)

    def _read(self, folder: str) -> Settings:
        values: dict[str, Any] = {}
        for tool in _TOOLS:
            if path := self._nearest(f".{tool}rc", folder):
                values |= _from_file(path, os.path.relpath(path))
        if (indent := self._request.option(INDENT)) is not None:
            values["indent"] = _checked("indent", str(indent), INDENT.spelling)
        return Settings(**values)

    def _nearest(self, name: str, folder: str) -> str | None:
        while not os.path.lexists(path := os.path.join(folder, name)):
            if folder in (self._request.root, "/"):
                return None
            folder = os.path.dirname(folder)
        return path


def _from_file(path: str, shown: str) -> dict[str, Any]:
    text, _ = decode(assay.read_bytes(path, shown), shown)
    rows = re.split(r"\r\n|\r|\n", text[:_MAX_CHARACTERS])
    if len(text) > _MAX_CHARACTERS:
        message = f"the file is longer than the limit of {_MAX_CHARACTERS:,} characters"
        raise assay.AssayError(message, shown, len(rows), help="keep only its settings")
    for number, row in enumerate(rows, 1):
        if len(row) > _MAX_LINE_CHARACTERS:
            message = f"this line is longer than the limit of {_MAX_LINE_CHARACTERS:,} characters"
            raise assay.AssayError(message, shown, number, help="go on with it on an indented line")
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_file(rows, shown)
    except configparser.Error as error:
        line = error.errors[0][0] if type(error) is configparser.ParsingError else getattr(error, "lineno", None)
        remedy = "write [cram] or [prysk], and below it one `key = value` a line, each key once"
        raise assay.AssayError("this line cannot be read", shown, line, help=remedy) from None
    for section in parser.sections():
        if section not in _TOOLS and section.strip().lower() in _TOOLS:
            line = next(number for number, row in enumerate(rows, 1) if f"[{section}]" in row)
            remedy = f"write [{section.strip().lower()}]"
            raise assay.AssayError(f"the settings under [{section}] would not be used", shown, line, help=remedy)
    values = {}
    for section in filter(parser.has_section, _TOOLS):
        for key, value in parser.items(section):
            name = key.replace("-", "_")
            lines = enumerate(map(str.lower, rows), 1)
            line = next((number for number, row in lines if row.lstrip().startswith(key)), None)
            # The shell's options are split as a command is, so their quotes and signs matter.
            if name != "shell_opts":
                value = _without_comment_and_quotes(value)
            if name not in _IGNORED:
                values[name] = _checked(name, value, shown, line)
    return values


def _without_comment_and_quotes(value: str) -> str:
    value = re.split(r"\s[#;]", value, maxsplit=1)[0]
    return value.strip().strip("\"'")


def _checked(name: str, text: str, where: str, line: int | None = None) -> str | int | bool:
    if name not in _TYPES:
        remedy = assay.suggestion(name, _TYPES, f"the settings are {', '.join(_TYPES)}")
        raise assay.AssayError(f"{name} is not a known setting", where, line, help=remedy)
    if _TYPES[name] is bool:
        if text.lower() not in configparser.ConfigParser.BOOLEAN_STATES:
            raise assay.AssayError(f"{name} cannot be {text!r}", where, line, help="write true or false")
        return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]
    if _TYPES[name] is int:
        if text not in map(str, range(1, _MAX_INDENT + 1)):
            remedy = f"write a number of spaces, from 1 to {_MAX_INDENT}"
            raise assay.AssayError(f"{name} cannot be {text!r}", where, line, help=remedy)
        return int(text)
    if name == "shell_opts":
        try:
            shlex.split(text)
        except ValueError as error:
            raise assay.AssayError(f"{name} cannot be read: {error}", where, line, help="close its quotes") from None
    return text
