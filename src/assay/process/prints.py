"""Hiding secrets in what plugins print or log."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from assay.files.exceptions import OUR_FOLDER
from assay.model.secrets import Secrets


@contextlib.contextmanager
def hiding_in_prints(secrets: Secrets) -> Iterator[None]:
    with _hiding_in(sys.stdout, secrets), _hiding_in(sys.stderr, secrets):
        yield


@contextlib.contextmanager
def _hiding_in(stream: Any, secrets: Secrets) -> Iterator[None]:
    """The stream itself is changed, since a logger may hold it already. It is None if it was closed at the start."""
    if stream is None:
        yield
        return
    write = stream.write

    def write_hidden(text: str) -> Any:
        # Our own reports have their secrets hidden already, in a way that keeps them valid.
        if sys._getframe(1).f_code.co_filename.startswith(OUR_FOLDER):
            return write(text)
        secrets.learn(os.environ)
        return write(secrets.hide_whole(text))

    stream.write = write_hidden
    try:
        yield
    finally:
        stream.write = write
