"""The record of what went over the wire, in bounded memory."""

import json
from collections import deque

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
