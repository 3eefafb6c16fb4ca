"""Notes of scratch databases, by which a later run removes what a killed one left.

A note is a file named as its database. Its owner holds a lock on it for as long as it lives.
"""

import contextlib
import fcntl
import json
import os
import re
import tempfile
from collections.abc import Iterator

from assay import AssayError

_NOTE_VERSION = 1
_DATABASE_NAME = re.compile(r"assay_[0-9a-f]{16}")


def default_notes_folder() -> str:
    """Not in the workspace, which may be deleted at any time."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    for folder in (f"{state}/assay/docdb", f"{tempfile.gettempdir()}/assay-docdb-{os.getuid()}"):
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if os.stat(folder).st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    raise AssayError("there is nowhere to note a scratch database", help="set XDG_STATE_HOME to a writable folder")


def _note_content(address: str) -> bytes:
    return json.dumps({"version": _NOTE_VERSION, "server": address}).encode()


class Note:
    """The note of a database with a new, random name."""

    def __init__(self, folder: str, address: str) -> None:
        self.database = f"assay_{os.urandom(8).hex()}"
        self._path = os.path.join(folder, self.database)
        try:
            os.makedirs(folder, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            # Locked before it is written: an empty note is nobody's to act on.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            os.write(self._descriptor, _note_content(address))
        except OSError as error:
            raise AssayError(f"a scratch database cannot be noted here: {error.strerror}", folder) from None

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)
        self.abandon()

    def abandon(self) -> None:
        """Leave the database to a later run."""
        os.close(self._descriptor)


def abandoned(folder: str, address: str) -> Iterator[str]:
    """The databases on this server whose owners are dead. Each one's note is locked while the caller has it."""
    for name in filter(_DATABASE_NAME.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError), open(os.path.join(folder, name), "r+b") as note:
            if note.read() == _note_content(address):
                fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield name
