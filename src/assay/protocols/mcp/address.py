"""Where an HTTP server is, and the credentials that go there."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from assay.protocols.mcp.faults import McpFault

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_PUBLIC_HEADERS = ("Accept", "Content-Type", "Host", "Mcp-Protocol-Version", "Origin", "User-Agent")
_URL_PUNCTUATION = "/?%&=+:@!$'()*,;~"


class Address:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(url)
            self.is_secure = parts.scheme == "https"
            self.port = parts.port or (443 if self.is_secure else 80)
            self.host = (parts.hostname or "").encode("idna").decode()
            self.target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), _URL_PUNCTUATION)
            if parts.scheme not in ("http", "https") or not self.host:
                raise ValueError
        except ValueError:
            # The URL is not repeated: what is wrong with it may be an unescaped password.
            raise McpFault("http", "the server's url is not of the form http[s]://HOST[:PORT]/PATH") from None
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self.headers = {name.title(): _checked(name, value) for name, value in headers.items()}
        self.credentials = [value for _, value in parse_qsl(parts.query)]
        """Whatever is sent that may be one."""
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
            self.headers.setdefault("Authorization", f"Basic {token}")
            self.credentials.append(password or user)
        for name, value in self.headers.items():
            if name not in _PUBLIC_HEADERS:
                # In `Scheme TOKEN`, the token may be printed alone.
                self.credentials += [value, value.rpartition(" ")[2]]


def _checked(name: str, value: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise McpFault("http", "a header's name is empty, or holds a space, a colon or the like")
    # A token read from a file usually ends in a newline.
    value = value.strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise McpFault("http", f"the value of the header {name} holds a line break or a character outside ASCII")
    return value
