"""Recording under `--update`: the one way in which assay rewrites a file that a test is judged by."""

import os
import sys
from collections.abc import Callable

from assay.files.paths import from_here
from assay.files.text import read_bytes
from assay.files.writing import locked, write_atomically
from assay.model.problems import BrokenTest
from assay.model.secrets import Secrets

# Given a file's present content, or None if there is no file, gives its new content.
Edit = Callable[[bytes | None], bytes]


class NotRecorded(BrokenTest):
    """The file is as it was, so the case that wanted to record must not end as good."""


class SavedMeanwhile(Exception):
    """Raised by an `Edit` if the part that it would replace is no longer what the case was judged by."""


def replacing(seen: bytes | None, content: bytes) -> Edit:
    """The edit for a file that one case has to itself. `seen` is what the file held when that case read it."""

    def edit(present: bytes | None) -> bytes:
        if present not in (seen, content):
            raise SavedMeanwhile
        return content

    return edit


def record(path: str, edit: Edit, secrets: Secrets) -> None:
    """Apply `edit` to a file, taking turns with other workers and runs. Raises NotRecorded."""
    shown = from_here(path)
    folder = os.path.dirname(os.path.realpath(path))
    try:
        os.makedirs(folder, exist_ok=True)
        with locked(folder):
            present = read_bytes(path, shown, sys.maxsize) if os.path.lexists(path) else None
            content = edit(present)
            if content == present:
                return
            if secrets.added_to(present or b"", content):
                remedy = "put a pattern in its place by hand, or keep it out of the output"
                raise NotRecorded("not recorded: the new content holds a secret", shown, help=remedy)
            write_atomically(path, content)
    except SavedMeanwhile:
        raise NotRecorded("not recorded: it was saved while the case ran", shown, help="run --update again") from None
    except OSError as error:
        raise NotRecorded(f"cannot be written: {error.strerror}", shown) from None
