"""Starting a server and waiting until it is ready."""

import socket
from collections.abc import Callable

from assay.model.problems import AssayError
from assay.process.launch import describe_exit
from assay.process.polling import poll
from assay.process.processes import Processes
from assay.process.supervisor import Child

_CONNECT_S = 1.0


class PortTaken(AssayError):
    """Something else listens where the server would, so that would be tested in its place."""


class NotReady(AssayError):
    """The server exited, or time ran out. `child.exit_code` tells which, and `child` has its output."""

    def __init__(self, message: str, child: Child) -> None:
        super().__init__(message)
        self.child = child


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), _CONNECT_S).close()
    except OSError:
        return False
    return True


def start_server(
    processes: Processes,
    start: Callable[[], Child],
    *,
    name: str,
    address: tuple[str, int] | None,
    timeout_s: float,
    is_ready: Callable[[Child], object] | None = None,
    has_died: Callable[[Child], bool] = lambda child: child.exit_code is not None,
) -> Child:
    """Check that `address` is free, call `start`, and wait until the server is ready.

    It is ready when `is_ready` says so, or without that, when `address` accepts a connection. `address` is None
    for a server that has no port on this network. The process belongs to `processes`, whether or not this raises.
    """
    if address and is_listening(*address):
        raise PortTaken(
            f"port {address[1]} is already taken, so another server would be tested",
            help="stop the program that listens there, or use another port",
        )
    child = start()

    def answers() -> object:
        if is_ready:
            return is_ready(child)
        return address and is_listening(*address)

    in_time = poll(processes, lambda: has_died(child) or answers(), timeout_s)
    processes.refresh()
    # Even if something answered: a stranger may have taken the port since we looked.
    if has_died(child):
        raise NotReady(f"{name} {describe_exit(child.exit_code or 0)} before it was ready", child)
    if not in_time:
        raise NotReady(f"{name} was not ready after {timeout_s:g} s", child)
    return child
