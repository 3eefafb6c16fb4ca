"""A test's whole output as ctest sees it, and CMake's regular expressions, which are matched against it."""

import mmap
import os
import re
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from typing import IO, Any

from assay import BrokenTest, Secrets
from assay.process.capture import FileLog, Log

MAX_BYTES = 1 << 30
_LONGEST_HELD_LINE = 1 << 16
_MOST_MESSAGES = 1000
_LINE_END = re.compile(rb"(?<!\r)\r+\n")
_MESSAGE_TO_CTEST = re.compile(rb"(?m)^(?=.*?<CTest(Details|Label)>)(?=.*</CTest\1>).*\n")


class OutputLog(Log):
    """A test's output, in a file. Every line ends in one newline, whether the test wrote CRLF, a NUL or nothing."""

    def __init__(self, path: str, secrets: Secrets) -> None:
        super().__init__()
        self._file: IO[bytes] = open(path, "w+b")  # noqa: SIM115
        # Patterns must see the output as it is, and the log must not: with secrets, these are two files.
        self._log = FileLog(path, secrets) if secrets else None
        if self._log:
            self._file.close()
            self._file = tempfile.TemporaryFile(dir=os.path.dirname(os.path.abspath(path)))  # noqa: SIM115
        self._held = b""
        self._in_line = False
        self.written = 0
        self.messages: list[bytes] = []
        """The lines with a label or details. ctest takes those out of the output."""

    def write(self, chunk: bytes) -> None:
        super().write(chunk)
        if self.problem or self._file.closed:
            return
        text = self._held + chunk.replace(b"\0", b"\n")
        end = text.rfind(b"\n") + 1
        if len(text) - end > _LONGEST_HELD_LINE:
            end = len(text) - 1
        self._held = text[end:]
        self._append(text[:end])

    def end_last_line(self) -> None:
        if self._held or self._in_line:
            self._append(self._held)
            self._append(b"\n")
            self._held = b""

    def _append(self, text: bytes) -> None:
        if not text:
            return
        self._in_line = not text.endswith(b"\n")
        if b"\r" in text:
            text = _LINE_END.sub(b"\n", text)
        if b"</CTest" in text:
            self.messages += (line[0] for line in _MESSAGE_TO_CTEST.finditer(text))
            del self.messages[_MOST_MESSAGES:]
            text = _MESSAGE_TO_CTEST.sub(b"", text)
        if self._log:
            self._log.write(text)
        try:
            self.written += self._file.write(text)
            self._file.flush()
        except OSError as error:
            self.problem = f"printed more than its log could hold ({error.strerror})"
        if self.written > MAX_BYTES:
            self.problem = f"printed more than the limit of {MAX_BYTES >> 20} MiB"

    def first_found(self, patterns: Sequence[str]) -> str | None:
        if not (patterns and self.written):
            return next((pattern for pattern in patterns if compile_pattern(pattern).search(b"")), None)
        with mmap.mmap(self._file.fileno(), self.written, access=mmap.ACCESS_READ) as text:
            return next((pattern for pattern in patterns if compile_pattern(pattern).search(text)), None)

    def all_matches(self, pattern: re.Pattern[bytes]) -> list[Any]:
        if not self.written:
            return []
        with mmap.mmap(self._file.fileno(), self.written, access=mmap.ACCESS_READ) as text:
            return pattern.findall(text)

    def close(self) -> None:
        if self._log:
            self._log.close()
        self._file.close()


_TOKEN = re.compile(rb"\[\^?+\]?+[^\]]*\]|\\.|.", re.S)


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> re.Pattern[bytes]:
    """A CMake regular expression, which knows only `^ $ . [] * + ? | ()` and a backslash that quotes.

    It works on bytes; `.` matches a newline; `^` and `$` match only at the ends of the whole output.
    """
    try:
        return re.compile(_translate(_TOKEN.findall(pattern.encode(errors="surrogateescape"))), re.S)
    except (ValueError, re.error) as error:
        remedy = "see Regex Specification in `cmake --help-command string`"
        cause = error.msg if isinstance(error, re.error) else error
        raise BrokenTest(f"{pattern!r} is not a CMake regular expression: {cause}", help=remedy) from None


def _translate(tokens: list[bytes]) -> bytes:
    parts: list[bytes] = []
    depth = 0
    for previous, token in zip([b"|", *tokens], tokens, strict=False):
        depth += (token == b"(") - (token == b")")
        if token in (b"*", b"+", b"?") and previous in (b"*", b"+", b"?", b"(", b"|"):
            raise ValueError(f"{token.decode()} has nothing to repeat")
        if token in (b"[", b"\\"):
            raise ValueError(f"{token.decode()} is left open")
        if token == b"*" and not depth and parts[-2:] in ([b"."], [b"|", b"."]):
            # A leading `.*` changes no answer, and would make a failing search quadratic.
            parts[-1] = b"(?:)"
        elif token in (b".", b"*", b"+", b"?", b"|", b")"):
            parts.append(token)
        elif token.startswith(b"["):
            parts.append(_set(token[1:-1]))
        else:
            parts.append({b"(": b"(?:", b"^": rb"(?:\A)", b"$": rb"(?:\Z)"}.get(token) or re.escape(token[-1:]))
    return b"".join(parts)


def _set(body: bytes) -> bytes:
    """Inside brackets a backslash is an ordinary character."""
    negated = body.startswith(b"^")
    body = body.removeprefix(b"^")
    members: set[int] = set()
    position = 0
    while position < len(body):
        if body[position] == ord("-") and 0 < position < len(body) - 1:
            low, high = body[position - 1], body[position + 1]
            if low > high:
                raise ValueError("a range in brackets runs backwards")
            members.update(range(low, high + 1))
            position += 1
        members.add(body[position])
        position += 1
    opening = b"[^" if negated else b"["
    return opening + b"".join(b"\\x%02x" % member for member in sorted(members)) + b"]"
