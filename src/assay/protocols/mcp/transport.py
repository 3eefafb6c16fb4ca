"""What the transports have in common (a time limit, a transcript and an interface), and the stdio transport."""

import json
import time
from collections import deque
from collections.abc import Callable, Container, Mapping
from typing import Protocol

from assay.process.capture import Log
from assay.process.processes import Processes
from assay.process.supervisor import Child
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import Json

MAX_MESSAGE_BYTES = 64 << 20
TOO_LARGE = f"the limit of {MAX_MESSAGE_BYTES >> 20} MiB"

SENT, RECEIVED, NOTE = "-->", "<--", "  #"

_ENTRIES = 200
_ENTRY_BYTES = 2000
_QUOTE_CHARACTERS = 160


class TimeLimit:
    """One time limit over many waits. Without a length it is the deadline of `processes`."""

    __slots__ = ("_processes", "end", "timeout_s")

    def __init__(self, processes: Processes, timeout_s: float | None) -> None:
        self._processes = processes
        self.timeout_s = timeout_s
        self.end = processes.deadline if timeout_s is None else time.monotonic() + timeout_s

    @property
    def left_s(self) -> float | None:
        if self.timeout_s is None:
            return None
        return max(self.end - time.monotonic(), 0.0)

    @property
    def phrase(self) -> str:
        if self.timeout_s is None:
            return "within the time limit"
        return f"within {round(self.timeout_s, 2):g} s"

    def wait(self, done: Callable[[], object]) -> bool:
        return self._processes.wait(done, self.left_s)

    def has_passed(self) -> bool:
        # The empty wait is what marks the deadline of `processes` as expired.
        return time.monotonic() >= self.end and not self.wait(lambda: False)


class Transport(Protocol):
    """A way to carry messages to a server and back."""

    is_stdio: bool

    def send(self, message: Json, data: bytes, limit: TimeLimit, headers: Mapping[str, str]) -> bool:
        """`data` is `message`, encoded. False if the server did not take it."""

    def receive(self, awaited: Container[int]) -> bytes | None:
        """The next message, if one is there. `awaited` has the ids of the requests that still lack their replies."""

    def wait(self, limit: TimeLimit) -> None:
        """Return once there may be something to receive, the server has exited or time has run out."""

    def backlog(self) -> int:
        """At least the number of messages that can be received now."""

    def unfinished(self) -> bytes:
        """What has arrived of a message that has not ended."""

    def agree(self, revision: str) -> None: ...

    def listen(self, limit: TimeLimit) -> None:
        """Make way for messages that answer no request."""

    def close(self) -> None: ...


class WireTranscript:
    """The record of what went over the wire, in bounded memory."""

    def __init__(self) -> None:
        self._entries: deque[tuple[str, bytes, int]] = deque(maxlen=_ENTRIES)
        self._count = 0

    def add(self, mark: str, data: bytes) -> None:
        self._entries.append((mark, data[:_ENTRY_BYTES], len(data)))
        self._count += 1

    def note(self, text: str) -> None:
        self.add(NOTE, text.encode(errors="replace"))

    def quote(self, value: object) -> str:
        """Raw bytes or a JSON value, short and printable enough for a message."""
        if isinstance(value, bytes):
            value = value[:_ENTRY_BYTES].decode(errors="replace")
        text = value if isinstance(value, str) else json.dumps(value)
        if len(text) > _QUOTE_CHARACTERS:
            text = text[:_QUOTE_CHARACTERS] + "..."
        return repr(text) if isinstance(value, str) else text

    def text(self) -> str:
        dropped = self._count - len(self._entries)
        lines = [f"[... {dropped:,} earlier messages left out ...]"] if dropped else []
        for mark, data, size in self._entries:
            text = data.decode(errors="replace")
            if size > _ENTRY_BYTES:
                text += f"... [{size:,} bytes in all]"
            lines.append(f"{mark} {text.rstrip()}")
        return "\n".join(lines)


class LineBuffer(Log):
    """The lines of a server's stdout that nobody has read yet."""

    def __init__(self) -> None:
        super().__init__()
        self.buffer = bytearray()
        self.lines = 0
        self.overflowed = False

    def write(self, chunk: bytes) -> None:
        if self.overflowed or len(self.buffer) + len(chunk) > MAX_MESSAGE_BYTES:
            self.overflowed = True
            return
        self.buffer += chunk
        self.lines += chunk.count(b"\n")

    def pop(self) -> bytes:
        end = self.buffer.index(b"\n")
        line = bytes(self.buffer[:end])
        del self.buffer[: end + 1]
        self.lines -= 1
        return line


class StdioTransport:
    """The stdio transport: one message to a line."""

    is_stdio = True

    def __init__(self, processes: Processes, child: Child, stdout: LineBuffer) -> None:
        self._processes = processes
        self._child = child
        self._stdout = stdout

    def send(self, message: Json, data: bytes, limit: TimeLimit, headers: Mapping[str, str]) -> bool:
        return self._processes.write(self._child, data + b"\n", limit.left_s)

    def receive(self, awaited: Container[int]) -> bytes | None:
        stdout = self._stdout
        if stdout.lines:
            return stdout.pop()
        if stdout.overflowed:
            stdout.buffer.clear()
            raise McpFault("reply", f"the server wrote more to stdout at once than {TOO_LARGE}")
        return None

    def wait(self, limit: TimeLimit) -> None:
        stdout, child = self._stdout, self._child
        limit.wait(lambda: stdout.lines or stdout.overflowed or child.exit_code is not None)

    def backlog(self) -> int:
        # An overflow is received as a fault, after the whole lines.
        return self._stdout.lines + int(self._stdout.overflowed)

    def unfinished(self) -> bytes:
        return b"" if self._stdout.lines else bytes(self._stdout.buffer)

    def agree(self, revision: str) -> None:
        """Nothing outside the messages names the revision."""

    def listen(self, limit: TimeLimit) -> None:
        """Stdout is always open."""

    def close(self) -> None:
        self._processes.close_stdin(self._child)
