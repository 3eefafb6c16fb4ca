"""Asking an address whether a server is there."""

import base64
import contextlib
import http.client
import ipaddress
import os
import socket
from urllib.parse import unquote, urlsplit

_CONNECT_S = 0.2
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
    with contextlib.suppress(OSError), socket.create_connection(address, _CONNECT_S) as connection:
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def refuses(address: tuple[str, int]) -> bool:
    try:
        socket.create_connection(address, _CONNECT_S, all_errors=True).close()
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
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(parts.hostname or "", parts.port, timeout=seconds)
        login = base64.b64encode(os.fsencode(unquote(f"{parts.username}:{parts.password or ''}"))).decode()
        try:
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            connection.request("GET", path, headers={"Authorization": f"Basic {login}"} if parts.username else {})
            status = connection.getresponse().status
        except http.client.HTTPException as error:
            return f"the answer is not HTTP ({type(error).__name__})"
        finally:
            connection.close()
    except OSError as error:
        return error.strerror or str(error)
    return None if status < 400 else f"HTTP status {status}"
