"""What Dask runs first in each worker that we start."""

from typing import Any


def dask_setup(worker: Any) -> None:
    # Dask has no switch for this server, which asks for no certificate.
    worker.http_server.stop()
