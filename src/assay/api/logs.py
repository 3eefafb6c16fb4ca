"""Reading a file that a case left in its directory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator

from assay.files.paths import absolute
from assay.model.problems import AssayError
from assay.model.results import Result
from assay.workspace.artifacts import ERROR_LOG_NAME, log_file


def read_log(result: Result, root: str, name: str | None, tail: int | None) -> Iterator[str]:
    """The lines of the named file, or else of the case's log. For a log that is no file, the stored output."""
    path = os.path.join(absolute(result.directory, root), name) if name and result.directory else None
    if not (path or name):
        path = log_file(result, root)
    if name in (None, ERROR_LOG_NAME) and not (path and os.path.exists(path)):
        yield from _last((result.stderr if name else result.stdout + result.stderr).splitlines(), tail)
    elif not (path and os.path.isfile(path)):
        raise AssayError(f"{result.name} left no file named {name}", help="`assay location` gives its directory")
    else:
        try:
            with open(path, encoding="utf-8", errors="surrogateescape") as file:
                yield from _last((line.removesuffix("\n") for line in file), tail)
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", path) from None


def _last(lines: Iterable[str], count: int | None) -> Iterable[str]:
    return lines if count is None else deque(lines, count)
