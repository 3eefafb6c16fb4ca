"""assay's one HTTP client. It uses no proxy and follows no redirect, so credentials go to one place only."""

from __future__ import annotations

import base64
import contextlib
import errno
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from assay.model.problems import AssayError

if TYPE_CHECKING:
    from http.client import HTTPResponse

# Makes an unconnected socket of the given address family.
SocketFactory = Callable[[int], socket.socket]

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_PUBLIC_HEADERS = ("Accept", "Content-Type", "Host", "Mcp-Protocol-Version", "Origin", "User-Agent")
_URL_PUNCTUATION = "/?%&=+:@!$'()*,;~"


class InvalidAddress(AssayError):
    """A URL or a header that cannot be sent. The message does not repeat it, since it may hold a password."""


class HttpAddress:
    """Where an HTTP server is, and the headers that go there."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(url)
            self.default_port = _DEFAULT_PORTS[parts.scheme]
            self.port = parts.port or self.default_port
            self.host = (parts.hostname or "").encode("idna").decode()
            self.target = quote(parts.path or "/", _URL_PUNCTUATION)
            if parts.query:
                self.target += "?" + quote(parts.query, _URL_PUNCTUATION)
            if not self.host:
                raise ValueError
        except (KeyError, ValueError):
            raise InvalidAddress("the server's url is not of the form http[s]://HOST[:PORT]/PATH") from None
        self.is_secure = parts.scheme == "https"
        self.origin = self.is_secure, self.host, self.port
        self.display_url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self.headers = {name.title(): _header_value(name, value) for name, value in headers.items()}
        self.credentials = [value for _, value in parse_qsl(parts.query)]
        """Whatever is sent that may be one."""
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
            self.headers.setdefault("Authorization", f"Basic {token}")
            self.credentials.append(password or user)
        for name, value in self.headers.items():
            if name not in _PUBLIC_HEADERS:
                # In `Scheme TOKEN`, the token may be printed alone.
                self.credentials += [value, value.rpartition(" ")[2]]


def is_header_name(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name))


def _header_value(name: str, value: str) -> str:
    if not is_header_name(name):
        raise InvalidAddress("a header's name is empty, or holds a space, a colon or the like")
    # A token read from a file usually ends in a newline.
    value = value.strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise InvalidAddress(f"the value of the header {name} holds a line break or a character outside ASCII")
    return value


def open_socket(address: HttpAddress, timeout_s: float | None, new_socket: SocketFactory) -> socket.socket:
    """Like `socket.create_connection`, for a socket that may have to be made inside a container."""
    failure = OSError("the host has no address")
    for family, _, _, _, endpoint in socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM):
        with contextlib.ExitStack() as on_failure:
            try:
                link = on_failure.enter_context(new_socket(family))
                link.settimeout(timeout_s)
                link.connect(endpoint)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            except OSError as error:
                failure = error
                continue
            on_failure.pop_all()
            return link
    raise failure


class HttpClient:
    """Sends requests to one address, each on a connection of its own. Every failure is an OSError.

    `ssl` and `http.client` are imported on use: they are slow to load, and most runs speak no HTTP.
    """

    def __init__(self, address: HttpAddress, new_socket: SocketFactory = socket.socket) -> None:
        self.address = address
        self._new_socket = new_socket
        self._tls = None
        if address.is_secure:
            import ssl

            self._tls = ssl.create_default_context()

    def at(self, address: HttpAddress) -> HttpClient:
        """A client for another address that is reached in the same way."""
        return HttpClient(address, self._new_socket)

    def connect(self, timeout_s: float | None = None) -> socket.socket:
        """A socket for one request. Shutting it down from another thread ends that request."""
        link = open_socket(self.address, timeout_s, self._new_socket)
        if self._tls:
            return self._tls.wrap_socket(link, server_hostname=self.address.host)
        return link

    @contextlib.contextmanager
    def request(
        self, link: socket.socket, method: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> Iterator[HTTPResponse]:
        """Send a request on `link`, which is closed afterwards, and give the response while its body is unread."""
        import http.client

        try:
            with contextlib.closing(http.client.HTTPConnection(self.address.host, self.address.port)) as client:
                client.default_port = self.address.default_port
                client.sock = link
                client.request(method, self.address.target, body, headers)
                with client.getresponse() as response:
                    yield response
        except OSError:
            raise
        except http.client.IncompleteRead:
            raise OSError(errno.EPROTO, "the response was cut short") from None
        except (http.client.HTTPException, ValueError) as error:
            # Such an error's own text may quote the URL, with its secrets.
            raise OSError(errno.EPROTO, f"the answer is not HTTP ({type(error).__name__})") from None
