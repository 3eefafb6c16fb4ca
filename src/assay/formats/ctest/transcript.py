"""A test's whole output, in a file, in the form that ctest matches its patterns against."""

import mmap
import os
import re
import tempfile
from collections.abc import Sequence
from typing import IO

from assay import Secrets
from assay.formats.ctest.patterns import compile_pattern
from assay.process.capture import FileLog, Log

MAX_BYTES = 1 << 30
_LONGEST_HELD_LINE = 1 << 16
_LINE_END = re.compile(rb"(?<!\r)\r+\n")
_MESSAGE_TO_CTEST = re.compile(rb"(?m)^(?=.*?<CTest(Details|Label)>)(?=.*</CTest\1>).*\n")


class Transcript(Log):
    """Every line ends in one newline, whether the test ended it with CRLF, a NUL or nothing."""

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
        text = _LINE_END.sub(b"\n", text) if b"\r" in text else text
        text = _MESSAGE_TO_CTEST.sub(b"", text) if b"</CTest" in text else text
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

    def close(self) -> None:
        if self._log:
            self._log.close()
        self._file.close()
