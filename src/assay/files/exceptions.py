"""Placing an exception from someone else's code in that code's file."""

import contextlib
import errno
import os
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
        return AssayError(
            f"{context}: SyntaxError: {error.msg}", error.filename and from_here(error.filename), error.lineno
        )
    places = []
    trace = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    library = (OUR_FOLDER, os.path.dirname(os.__file__), os.path.dirname(pluggy.__file__), "<")
    theirs = [place for place in places if not place[0].startswith(library)]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and not theirs:
        # No line of ours is to blame.
        return AssayError(f"{context}: {error.strerror}", help="make room on the disk")
    path, line = ([place for place in places if place[0] == file] or theirs or places or [("", 0)])[-1]
    what = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return AssayError(f"{context}: {what}", from_here(path) if path else None, line or None)


@contextlib.contextmanager
def plugin_errors(context: str) -> Iterator[None]:
    """Turn whatever a plugin raises into a located error."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise as_error(error, context) from None
