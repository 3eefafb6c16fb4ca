"""Taking turns with other runs at files that only one run may use at a time."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping

from assay.files.writing import try_lock
from assay.model.problems import Problem

_POLL_S = 0.05


@contextlib.contextmanager
def turns_at(paths: Mapping[str, Problem], warn: Callable[[Problem], None], signals: Collection[int]) -> Iterator[None]:
    """Hold each path's lock. Its problem is the warning for having to wait, and a signal ends the wait."""
    with contextlib.ExitStack() as held:
        # In one order, or two runs could each wait for what the other holds.
        for path in sorted(paths):
            descriptor = os.open(path, os.O_RDONLY)
            held.callback(os.close, descriptor)
            if not try_lock(descriptor):
                warn(paths[path])
            while not (signals or try_lock(descriptor)):
                time.sleep(_POLL_S)
        yield
