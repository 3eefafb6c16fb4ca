"""Printing how long a part of a script takes."""

import functools
import os
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, Self


class Timer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.duration = 0.0
        self.has_finished = False
        self._announce("Start")
        self._began = time.monotonic()

    def finish(self) -> None:
        if self.has_finished:
            raise RuntimeError(f"the timer {self.name!r} has finished already")
        self.has_finished = True
        self.duration = time.monotonic() - self._began
        self._announce("End", f"Duration: {self.duration:.3f}s")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.finish()

    def _announce(self, event: str, *more: str) -> None:
        now = datetime.now().isoformat(timespec="milliseconds").replace(":", "")
        for line in (f"{event} timer '{self.name}'", f"Timestamp: {now}", *more):
            print(f"* {line} *", flush=True)


def timer(subject: str | Callable[..., Any] | None = None) -> Any:
    """A started `Timer` of that name. As a decorator, it times each call."""
    if not callable(subject):
        return Timer(subject or os.urandom(2).hex())

    @functools.wraps(subject)
    def timed(*arguments: Any, **named: Any) -> Any:
        with Timer(f"{subject.__name__}()"):
            return subject(*arguments, **named)

    return timed
