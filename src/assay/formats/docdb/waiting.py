"""Which requests are waiting for one server, so that all workers blame the same one when it stops answering."""

import contextlib
import json
import os
import time
from pathlib import Path

_PREFIX = "waiting-"


class WaitingList:
    """One worker's entry is a file of its own in a folder that the target's workers share."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._descriptor: int | None = None

    def has_been_used(self) -> bool:
        return any(name.startswith(_PREFIX) for name in os.listdir(self._folder))

    def enter(self, case: str) -> None:
        self._write([time.monotonic(), case])

    def leave(self) -> None:
        if self._descriptor is not None:
            self._write(None)

    def cases(self) -> list[str]:
        """The one that has waited longest comes first."""
        entries = []
        for name in os.listdir(self._folder):
            if name.startswith(_PREFIX):
                with open(os.path.join(self._folder, name), "rb") as file, contextlib.suppress(ValueError):
                    entries.append(json.loads(file.readline()))
        return [case for _, case in sorted(filter(None, entries))]

    def announce_silence(self, generation: int) -> None:
        Path(self._folder, f"silent-{generation}").touch()

    def is_silent(self, generation: int) -> bool:
        """Whether any worker has found the server down or wedged since it was last started."""
        return Path(self._folder, f"silent-{generation}").exists()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _write(self, entry: object) -> None:
        if self._descriptor is None:
            path = os.path.join(self._folder, f"{_PREFIX}{os.getpid()}")
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        # Only the first line counts, so the file need not be shortened.
        os.pwrite(self._descriptor, f"{json.dumps(entry)}\n".encode(), 0)
