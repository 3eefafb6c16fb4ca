"""Starting a server and waiting until it is ready: ports, probes and polling."""

import contextlib
import ipaddress
import random
import socket
import time
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from assay.model.problems import AssayError
from assay.process.http_client import HttpAddress, HttpClient, InvalidAddress
from assay.process.launch import describe_exit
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


# Ports for servers, without races.
#
# Asking the system for a free port and closing it again leaves a gap in which another test, or any outgoing
# connection, may get the same one. So ports come from outside the range that the system hands out, and each is
# claimed by holding the UDP port of the same number: a lock that every run on the machine sees, that needs no file
# and that dies with its holder.
_LOWEST, _HIGHEST = 15000, 65535
_ATTEMPTS = 2000


@contextlib.contextmanager
def reserve_port() -> Iterator[int]:
    low, high = _ephemeral_range()
    ports = max(range(_LOWEST, low), range(max(high + 1, _LOWEST), _HIGHEST + 1), key=len)
    for _ in range(_ATTEMPTS):
        port = random.SystemRandom().choice(ports or range(_LOWEST, _HIGHEST + 1))
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", port))
                # Bound but never listening, and on every interface because the server may want them all.
                with socket.socket() as trial:
                    trial.bind(("", port))
            except OSError:
                continue
            yield port
            return
    raise AssayError(f"found no free port in {_ATTEMPTS:,} tries")


def _ephemeral_range() -> tuple[int, int]:
    try:
        with open("/proc/sys/net/ipv4/ip_local_port_range", "rb") as file:
            low, high = map(int, file.read().split())
    except (OSError, ValueError):
        return 32768, _HIGHEST
    return low, high


_LISTENING_S = 0.2
_DEFAULT_PORTS = {"http": 80, "https": 443}


def address_of(url: str | None) -> tuple[str, int] | None:
    parts = urlsplit(url or "")
    port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    return (parts.hostname, port) if parts.hostname and port else None


def is_this_machine(host: str) -> bool:
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def await_hang_up(address: tuple[str, int]) -> None:
    """A dying server drops its clients before its port. By the time that it has dropped a new one, the port is shut."""
    with contextlib.suppress(OSError), socket.create_connection(address, _LISTENING_S) as connection:
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def refuses(address: tuple[str, int]) -> bool:
    try:
        socket.create_connection(address, _LISTENING_S, all_errors=True).close()
    except ExceptionGroup as failures:
        # A name may have several addresses, of which this machine cannot use all.
        refused = failures.subgroup(ConnectionError)
        return bool(refused and not failures.subgroup(TimeoutError))
    except OSError:
        pass
    return False


def why_not_ready(url: str, seconds: float) -> str | None:
    """Why the address is not ready. Goes straight there: a proxy's answer would say nothing of the service."""
    parts = urlsplit(url)
    try:
        if parts.scheme == "tcp":
            socket.create_connection((parts.hostname, parts.port or 0), seconds).close()
            return None
        client = HttpClient(HttpAddress(url, {}))
        with client.request(client.connect(seconds), "GET", client.address.headers) as response:
            status = response.status
    except InvalidAddress as error:
        return str(error)
    except OSError as error:
        return error.strerror or str(error)
    return None if status < 400 else f"HTTP status {status}"


_FIRST_PAUSE_S = 0.002


def poll(processes: Processes, done: Callable[[], object], timeout_s: float, longest_pause_s: float = 0.06) -> bool:
    """False if time ran out. Unlike `Processes.wait`, this does not ask again whenever a pipe is read."""
    deadline, pause_s = time.monotonic() + timeout_s, _FIRST_PAUSE_S
    while not done():
        if time.monotonic() >= deadline:
            return False
        processes.wait(lambda: False, pause_s)
        pause_s = min(pause_s * 1.5, longest_pause_s)
    return True
