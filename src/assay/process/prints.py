"""Hiding secrets in what plugins print or log."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import pluggy

from assay.model.secrets import Secrets


@contextlib.contextmanager
def hiding_in_prints(secrets: Secrets) -> Iterator[None]:
    with _hiding_in(sys.stdout, secrets), _hiding_in(sys.stderr, secrets):
        yield


def hide_in_prints_of_hooks(manager: pluggy.PluginManager, secrets: Secrets) -> None:
    """Only while a hook runs: a report on stdout has its secrets hidden already, in a way that keeps it valid."""
    running: list[contextlib.ExitStack] = []

    def before(*_: object) -> None:
        running.append(contextlib.ExitStack())
        running[-1].enter_context(hiding_in_prints(secrets))

    manager.add_hookcall_monitoring(before, lambda *_: running.pop().close())


@contextlib.contextmanager
def _hiding_in(stream: Any, secrets: Secrets) -> Iterator[None]:
    """The stream itself is changed, since a logger may hold it already. It is None if it was closed at the start."""
    if stream is None:
        yield
        return
    write = stream.write
    stream.write = lambda text: write(secrets.hide_whole(text))
    try:
        yield
    finally:
        stream.write = write
