"""What the two transports have in common: a time limit, and a way to carry messages."""

import json
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Protocol

from assay.process.capture import Log
from assay.process.processes import Processes
from assay.process.supervisor import Child
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import Json

MESSAGE_BYTES = 64 << 20
TOO_LARGE = f"the limit of {MESSAGE_BYTES >> 20} MiB"


class Limit:
    """One time limit over many waits. Without a length it is the deadline of `processes`."""

    __slots__ = ("_end", "_processes", "timeout_s")

    def __init__(self, processes: Processes, timeout_s: float | None) -> None:
        self._processes = processes
        self.timeout_s = timeout_s
        self._end = processes.deadline if timeout_s is None else time.monotonic() + timeout_s

    @property
    def left_s(self) -> float | None:
        return None if self.timeout_s is None else max(self._end - time.monotonic(), 0.0)

    @property
    def phrase(self) -> str:
        return "within the time limit" if self.timeout_s is None else f"within {round(self.timeout_s, 2):g} s"

    def wait(self, done: Callable[[], object]) -> bool:
        return self._processes.wait(done, self.left_s)

    def has_passed(self) -> bool:
        # The empty wait is what marks the deadline of `processes` as expired.
        return time.monotonic() >= self._end and not self.wait(lambda: False)


class Wire(Protocol):
    is_stdio: bool

    def send(self, message: Json, data: bytes, limit: Limit, headers: Mapping[str, str]) -> bool:
        """`data` is `message`, encoded. False if the server did not take it."""

    def receive(self, awaited: int | None) -> bytes | None:
        """The next message, if one is there. `awaited` is the id of the request that still lacks its reply."""

    def wait(self, limit: Limit) -> None:
        """Return once there may be something to receive, the server has exited or time has run out."""

    def backlog(self) -> int:
        """At least the number of messages that can be received now."""

    def unfinished(self) -> bytes:
        """What has arrived of a message that has not ended."""

    def agree(self, revision: str) -> None: ...

    def listen(self, limit: Limit) -> None:
        """Make way for messages that answer no request."""

    def close(self) -> None: ...


SENT, RECEIVED, NOTE = "-->", "<--", "  #"

_ENTRIES = 200
_ENTRY_BYTES = 2000
_QUOTE_CHARACTERS = 160


class Transcript:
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


class Frames(Log):
    """The lines of a server's stdout that nobody has read yet."""

    def __init__(self) -> None:
        super().__init__()
        self.buffer = bytearray()
        self.lines = 0
        self.overflowed = False

    def write(self, chunk: bytes) -> None:
        if self.overflowed or len(self.buffer) + len(chunk) > MESSAGE_BYTES:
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


class StdioWire:
    is_stdio = True

    def __init__(self, processes: Processes, child: Child, frames: Frames) -> None:
        self._processes = processes
        self._child = child
        self._frames = frames

    def send(self, message: Json, data: bytes, limit: Limit, headers: Mapping[str, str]) -> bool:
        return self._processes.write(self._child, data + b"\n", limit.left_s)

    def receive(self, awaited: int | None) -> bytes | None:
        frames = self._frames
        if frames.lines:
            return frames.pop()
        if frames.overflowed:
            frames.buffer.clear()
            raise McpFault("reply", f"the server wrote more to stdout at once than {TOO_LARGE}")
        return None

    def wait(self, limit: Limit) -> None:
        frames, child = self._frames, self._child
        limit.wait(lambda: frames.lines or frames.overflowed or child.exit_code is not None)

    def backlog(self) -> int:
        return self._frames.lines + self._frames.overflowed

    def unfinished(self) -> bytes:
        return b"" if self._frames.lines else bytes(self._frames.buffer)

    def agree(self, revision: str) -> None:
        """Nothing outside the messages names the revision."""

    def listen(self, limit: Limit) -> None:
        """Stdout is always open."""

    def close(self) -> None:
        self._processes.close_stdin(self._child)
