"""Writing frames and their diffs, on a thread of their own."""

import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from assay.compare import png
from assay.compare.pixels import Pixels
from assay.files.writing import write_atomically

# With this much waiting to be encoded, the steps wait too.
MAX_WAITING_BYTES = 256 << 20


class Backlog:
    """Does jobs in order, on another thread."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "evidence")
        self._room = threading.Condition()
        self._waiting_bytes = 0
        self._jobs: list[Future[Any]] = []

    def add(self, job: Callable[[], object], size: int) -> None:
        """`size` is how many bytes the job holds on to."""
        with self._room:
            self._room.wait_for(lambda: self._waiting_bytes < MAX_WAITING_BYTES)
            self._waiting_bytes += size
        self._jobs.append(self._thread.submit(self._do, job, size))

    def _do(self, job: Callable[[], object], size: int) -> None:
        try:
            job()
        finally:
            with self._room:
                self._waiting_bytes -= size
                self._room.notify()

    def finish(self) -> None:
        """Wait for all jobs. Raises what the first to fail raised."""
        self._thread.shutdown()
        for job in self._jobs:
            job.result()


class Pictures:
    """A folder of PNG files, in which a picture that was seen before is a hard link."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._paths: dict[bytes, str] = {}
        self._latest: tuple[Pixels, bytes] | None = None

    def write(self, name: str, pixels: Pixels) -> bytes:
        """Gives a digest of the picture."""
        path, digest = os.path.join(self._folder, name), self._digest(pixels)
        if (first := self._paths.get(digest)) is None:
            write_atomically(path, png.encode(pixels), durable=False)
            self._paths[digest] = path
            return digest
        try:
            os.link(first, path)
        except OSError:
            with open(first, "rb") as original:
                write_atomically(path, original.read(), durable=False)
        return digest

    def _digest(self, pixels: Pixels) -> bytes:
        if not self._latest or self._latest[0] is not pixels:
            self._latest = pixels, hashlib.sha256(np.ascontiguousarray(pixels).data).digest() + b"%d" % len(pixels)
        return self._latest[1]
