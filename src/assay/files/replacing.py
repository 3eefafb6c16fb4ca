"""What a command's output may replace: nothing, an empty file, or a file of the output's own kind."""

import os
import stat
from collections.abc import Callable
from typing import BinaryIO

from assay.files.atomic import standard_stream
from assay.model.paths import from_here
from assay.model.problems import AssayError


def check_replaceable(path: str, kind: str, is_of_kind: Callable[[BinaryIO], object]) -> None:
    """Raise AssayError if writing to `path` would destroy anything but an earlier `kind`, such as "junit report"."""
    shown = from_here(os.path.abspath(path))
    try:
        if not _holds_data(path):
            return
        with open(path, "rb") as file:
            if is_of_kind(file):
                return
    except OSError as error:
        raise AssayError(f"cannot be read, so it is not replaced: {error.strerror}", shown) from None
    raise AssayError(
        f"this is no {kind} that assay wrote, so it is not replaced",
        shown,
        help="name another file, or remove this one",
    )


def discard(path: str) -> None:
    """Remove an earlier output that `check_replaceable` has let through. Raises OSError."""
    if not _holds_data(path):
        return
    if not os.path.islink(path) and os.access(os.path.dirname(path), os.W_OK):
        os.unlink(path)
    else:
        # A link is the user's own, and must go on leading somewhere.
        os.truncate(path, 0)


def _holds_data(path: str) -> bool:
    """Pipes and devices hold none, and our own stdout is added to even if it leads to a file."""
    try:
        about = os.stat(path)
    except OSError:
        return False
    if os.path.islink(path) and standard_stream(path) is not None:
        return False
    return stat.S_ISREG(about.st_mode) and about.st_size > 0
