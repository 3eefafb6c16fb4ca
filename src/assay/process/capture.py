"""Keeping a process's output: bounded in memory, and whole in a log file."""

import os
import tempfile
from typing import IO

from assay.model.secrets import Secrets

LOG_BYTES = 64 * 1024
_HEAD_BYTES = LOG_BYTES // 4
_TAIL_BYTES = LOG_BYTES - _HEAD_BYTES
_SPILL_AFTER = 1024 * 1024

MAX_LOG_BYTES = 1 << 30


class Log:
    """The start and the end of a stream. The middle of a long one is dropped."""

    __slots__ = ("_head", "_tail", "size")

    problem: str | None = None

    def __init__(self) -> None:
        self._head = self._tail = b""
        self.size = 0

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = _HEAD_BYTES - len(self._head)
        if room > 0:
            self._head += chunk[:room]
            chunk = chunk[room:]
        if chunk:
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]

    def text(self) -> str:
        if not self._tail:
            return self._head.decode("utf-8", "replace")
        dropped = self.size - len(self._head) - len(self._tail)
        gap = f"\n[... {dropped:,} bytes left out ...]\n".encode() if dropped else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")

    def take(self) -> str:
        """The text so far, after which the log starts afresh."""
        if not self.size:
            return ""
        text = self.text()
        self._head = self._tail = b""
        self.size = 0
        return text


class Whole(Log):
    """All of a stream, up to `limit` bytes. A long one waits in a temporary file, not in memory.

    Once `problem` is set the data is incomplete, and the supervisor ends the process.
    """

    __slots__ = ("_chunks", "_file", "_limit", "problem")

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None
        self.problem = None

    def write(self, chunk: bytes) -> None:
        super().write(chunk)
        if self.problem:
            return
        if self.size > self._limit:
            self.problem = f"printed more than the limit of {self._limit >> 20} MiB"
            return
        self._chunks.append(chunk)
        if self.size > _SPILL_AFTER:
            try:
                self._spill()
            except OSError as error:
                self.problem = f"printed more than the temporary folder could hold ({error.strerror})"

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.writelines(self._chunks)
        self._file.flush()
        self._chunks.clear()

    def data(self, size: int | None = None) -> bytes:
        """What was printed, or its first `size` bytes."""
        if self._file is None:
            return b"".join(self._chunks)[:size]
        self._file.seek(0)
        return self._file.read(size if size is not None else -1)


class Lines(Whole):
    """A stream that is read a line at a time while its process lives."""

    __slots__ = ("has_line",)

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.has_line = False

    def write(self, chunk: bytes) -> None:
        super().write(chunk)
        self.has_line = self.has_line or b"\n" in chunk

    def pop(self) -> bytes:
        line, _, rest = self.data().partition(b"\n")
        self._head = self._tail = b""
        self.size = 0
        self._chunks = []
        self._file = None
        self.has_line = False
        if rest:
            self.write(rest)
        return line


class FileLog(Log):
    """A log that is also written to a file, with secrets hidden.

    Past `MAX_LOG_BYTES`, or on a full disk, the file ends and the process goes on.
    """

    __slots__ = ("_descriptor", "_held", "_secrets", "incomplete")

    def __init__(self, path: str, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets
        self._held = b""
        self._descriptor: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666)
        self.incomplete: str | None = None
        """Why the file lacks some of the output."""

    def write(self, chunk: bytes) -> None:
        super().write(chunk)
        self._append(chunk, last=False)

    def _append(self, chunk: bytes, *, last: bool) -> None:
        if self._descriptor is None or self.incomplete:
            return
        chunk, self._held = self._secrets.hide_stream(self._held + chunk, last=last)
        if self.size > MAX_LOG_BYTES:
            self.incomplete = f"the output is longer than the limit of {MAX_LOG_BYTES >> 30} GiB"
            chunk = f"\n[... {self.incomplete} ...]\n".encode()
        try:
            while chunk:
                written = os.write(self._descriptor, chunk)
                chunk = chunk[written:]
        except OSError as error:
            self.incomplete = error.strerror

    def close(self) -> None:
        self._append(b"", last=True)
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def shorten(text: str, limit: int) -> str:
    """At most about `limit` characters, from both ends."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]}\n[... {len(text) - limit:,} characters left out ...]\n{text[head - limit :]}"
