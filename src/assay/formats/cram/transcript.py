"""A `.t` file as its commands, each with the lines that it should print, and the same file with other lines."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import assay

# At any indent, so that a wrong one is noticed.
PROMPT = re.compile(r"^[ \t\xa0]*\$[ \xa0]", re.MULTILINE)


@dataclass(eq=False, slots=True)
class Command:
    line: int
    source: list[str]
    """Its lines, without the indent and the `$ ` or `> `."""
    expected: list[str] = field(default_factory=list)

    @property
    def last_line(self) -> int:
        return self.line + len(self.source) + len(self.expected) - 1

    @property
    def as_written(self) -> list[str]:
        return [f"$ {self.source[0]}", *(f"> {line}" for line in self.source[1:])]


def decode(data: bytes, shown: str) -> tuple[str, str]:
    """The text and its encoding. Bytes that are not UTF-8 are kept, since a test may be about them."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogateescape"), encoding
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise assay.AssayError(f"this is not valid {encoding.upper()}", shown, line, help="save it as UTF-8") from None


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Transcript:
    def __init__(self, data: bytes, shown: str, *, indent: int, dos2unix: bool) -> None:
        self.data = data
        self.commands: list[Command] = []
        self.warnings: list[assay.Problem] = []
        self._shown = shown
        self._indent = " " * indent
        text, self._encoding = decode(data, shown)
        if "\r" in text.rstrip() and "\n" not in text:
            raise assay.AssayError("its lines end in CR alone", shown, 1, help="save it with LF line ends")
        self._lines = text.split("\n")
        # In a file of LF lines, a carriage return is part of a command or of its output.
        # Nobody means one in prose, so there it shows a CRLF file that was also edited elsewhere.
        is_mixed = any(line.endswith("\r") and not line.startswith(self._indent) for line in self._lines[:-1])
        is_crlf = dos2unix or is_mixed or text.count("\r\n") == text.count("\n")
        self._return = "\r" if is_crlf and "\r\n" in text else ""
        for number, line in enumerate(self._lines, 1):
            self._read(number, line.removesuffix(self._return))
        if self.warnings and not self.commands:
            first = self.warnings[0]
            raise assay.AssayError(first.message, shown, first.line, help=first.help)

    def _read(self, number: int, line: str) -> None:
        content = line.removeprefix(self._indent)
        is_indented = content != line
        above = self.commands[-1] if self.commands else None
        if is_indented and content.startswith("$ "):
            self.commands.append(Command(number, [content[2:]]))
        elif is_indented and above and above.last_line == number - 1:
            if content.startswith("> ") and not above.expected:
                above.source.append(content[2:])
            else:
                above.expected.append(content)
        elif PROMPT.match(line):
            self._misplaced_command(number, may_be_prose=line.startswith("$"))
        elif is_indented and content.strip():
            remedy = f"an empty line of output is {len(self._indent)} spaces, and a comment is not indented"
            raise assay.AssayError(
                "this is indented as output, but follows no command", self._shown, number, help=remedy
            )

    def _misplaced_command(self, number: int, *, may_be_prose: bool) -> None:
        message = f"this command is not run: it does not begin with {len(self._indent)} spaces, `$` and a space"
        remedy = "indent it so, or set `indent` in .cramrc or with --cram-indent"
        if not may_be_prose:
            raise assay.AssayError(message, self._shown, number, help=remedy)
        self.warnings.append(assay.Problem(message, self._shown, number, help=remedy))

    def with_output(self, outputs: Mapping[Command, Sequence[str]]) -> bytes:
        """The file, with these lines below these commands. All else stays as it is."""
        lines: list[str] = []
        copied = 0
        for command, output in outputs.items():
            lines += self._lines[copied : command.last_line - len(command.expected)]
            if len(self._lines) == command.last_line and not command.expected:
                lines[-1] = lines[-1].removesuffix(self._return) + self._return
            lines += [self._indent + line + self._return for line in output]
            copied = command.last_line
        lines += self._lines[copied:] or [""]
        return "\n".join(lines).encode(self._encoding, "surrogateescape")
