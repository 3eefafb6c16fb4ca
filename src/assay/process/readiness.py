"""Waiting for descriptors, without going to sleep while answers come quickly.

Waking a sleeping core, above all a virtual one, can take as long as a quick server does to answer.
"""

import os
import select
import time

_AWAKE_S = 0.001
_LONGEST_REST = 256


class Readiness:
    """Staying awake for nothing, as for a slow program or on a busy machine, doubles the waits before the next try."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self.register = self._poll.register
        self.unregister = self._poll.unregister
        self._rest = 0.0
        self._waits_left = 0

    def wait(self, seconds: float) -> list[tuple[int, int]]:
        """The ready descriptors with their events, as `poll` gives them."""
        poll = self._poll.poll
        if seconds <= _AWAKE_S:
            return poll(seconds * 1000)
        if self._waits_left:
            self._waits_left -= 1
            return poll(seconds * 1000)
        sleep_at = time.monotonic() + _AWAKE_S
        while not (ready := poll(0)):
            os.sched_yield()
            if time.monotonic() > sleep_at:
                self._rest = min(self._rest * 2 + 1, _LONGEST_REST)
                self._waits_left = int(self._rest)
                return poll((seconds - _AWAKE_S) * 1000)
        self._rest *= 0.9
        return ready
