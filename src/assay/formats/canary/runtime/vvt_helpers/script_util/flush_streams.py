"""Keeping a script's output in order with that of the programs which it starts."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any


def flush_streams(function: Callable[..., Any] | None = None) -> Any:
    """Flush now. As a decorator or in a `with`, flush before and after."""
    if function is not None:
        return _flushing()(function)
    _flush()
    return _flushing()


@contextlib.contextmanager
def _flushing() -> Iterator[None]:
    _flush()
    try:
        yield
    finally:
        _flush()


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
