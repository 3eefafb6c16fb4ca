"""Waiting for a file that another machine has written."""

import os
import time


def wait_for_disk(filename: str, timeout: float = 30.0, dt: float = 1.0) -> None:
    """Look every `dt` seconds. Raises FileNotFoundError after `timeout`."""
    deadline = time.monotonic() + timeout
    while not os.path.exists(filename):
        left = deadline - time.monotonic()
        if left < 0:
            raise FileNotFoundError(f"Object not found after {timeout:g} s: {filename}")
        time.sleep(min(dt, left))
