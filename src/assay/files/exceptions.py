"""Placing an exception from someone else's code in that code's file."""

import contextlib
import errno
import os
import traceback
from collections.abc import Iterator

import pluggy

from assay.files.paths import from_here
from assay.model.problems import AssayError

OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def as_error(error: BaseException, context: str, file: str | None = None) -> AssayError:
    """An exception from someone else's code, placed at its deepest line in `file`, else in any but ours."""
    if isinstance(error, AssayError):
        return error
    if isinstance(error, SyntaxError):
        shown = from_here(error.filename) if error.filename else None
        return AssayError(f"{context}: SyntaxError: {error.msg}", shown, error.lineno)
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    library = (OUR_FOLDER, os.path.dirname(os.__file__), os.path.dirname(pluggy.__file__), "<")
    theirs = [place for place in places if not place[0].startswith(library)]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and not theirs:
        # No line of ours is to blame.
        return AssayError(f"{context}: {error.strerror}", help="make room on the disk")
    message = f"{context}: {type(error).__name__}"
    if str(error):
        message += f": {error}"
    if not places:
        return AssayError(message)
    in_file = [place for place in places if place[0] == file]
    path, line = (in_file or theirs or places)[-1]
    return AssayError(message, from_here(path), line or None)


@contextlib.contextmanager
def plugin_errors(context: str) -> Iterator[None]:
    """Turn whatever a plugin raises into a located error."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise as_error(error, context) from None
