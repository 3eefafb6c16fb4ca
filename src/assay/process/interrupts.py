"""How a worker is told to stop what it is doing, and where it is safe to do so."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

# The coordinator sends this to a worker that has been silent for too long.
OVERRUN_SIGNAL = signal.SIGUSR1
OVERRUN_ALLOWANCE_S = 5.0

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Of a process, or of a shell's child, that was stopped from outside. A crash is the process's own doing.
STOPPED_EXIT_CODES = frozenset(code for number in (signal.SIGKILL, *STOP_SIGNALS) for code in (-number, 128 + number))


class Cancelled(BaseException):
    """The run is ending. Not an Exception, so that a policy's `except Exception` cannot swallow it."""


class Overrun(BaseException):
    """Code in the worker itself, such as a regular expression, has outlasted the case's time limit."""


class Interrupts:
    """Turns signals into exceptions inside `with interrupts:`, but never while the supervisor is at work.

    The supervisor raises at points of its own choosing instead, so that no process is ever half started.
    """

    def __init__(self) -> None:
        self.cancelled = False
        self.overran = False
        self.cancellable = False
        """False during teardown, which runs to its end."""
        self.shielded = 0
        self.shield = _Shield(self)
        """Inside `with interrupts.shield:`, no signal raises."""
        self.last_sign_of_life = time.monotonic()
        self._open = False
        self.wakeup, write_end = os.pipe()
        os.set_blocking(write_end, False)
        signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
        _stop_ignoring_signals()
        for number in STOP_SIGNALS:
            signal.signal(number, self._cancel)
        signal.signal(OVERRUN_SIGNAL, self._overrun)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def __call__(self, *, cancellable: bool) -> "Interrupts":
        self.cancellable = cancellable
        return self

    def __enter__(self) -> None:
        if self.cancellable and self.cancelled:
            self.cancellable = False
            raise Cancelled
        self._open = True

    def __exit__(self, *exception: object) -> None:
        self._open = self.cancellable = False

    def check(self) -> None:
        if self.cancelled and self.cancellable:
            raise Cancelled

    def overrun(self) -> NoReturn:
        self.overran = True
        raise Overrun

    def _cancel(self, number: int, frame: FrameType | None) -> None:
        first = not self.cancelled
        self.cancelled = True
        if first and self._open and not self.shielded:
            self.check()

    def _overrun(self, number: int, frame: FrameType | None) -> None:
        # A signal meant for a case that has just finished must not hit the next one.
        overdue = time.monotonic() - self.last_sign_of_life > OVERRUN_ALLOWANCE_S / 2
        if overdue and self._open and not self.shielded:
            self.overrun()


class _Shield:
    def __init__(self, interrupts: Interrupts) -> None:
        self._interrupts = interrupts

    def __enter__(self) -> None:
        self._interrupts.shielded += 1

    def __exit__(self, *exception: object) -> None:
        self._interrupts.shielded -= 1


def _stop_ignoring_signals() -> None:
    """A test would inherit an ignored signal, such as a background job's SIGQUIT. A handled one is reset for it."""
    # subprocess itself restores these two, which Python ignores.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)


@contextlib.contextmanager
def catching_signals() -> Iterator[list[int]]:
    """Collect the signals that ask us to stop. Off the main thread, Python lets us catch none."""
    caught: list[int] = []
    previous = {}
    with contextlib.suppress(ValueError):
        for number in STOP_SIGNALS:
            # Under nohup, a hang-up is to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                previous[number] = signal.signal(number, lambda number, frame: caught.append(number))
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
