"""The user's part of the authorization code grant: going to a URL, and coming back with a code."""

import asyncio
import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import OAuthError

from assay.protocols.mcp.oauth import OAuth

# The SDK fills in the hash, so that no issuer can answer for another.
_CALLBACK = "http://127.0.0.1:{port}/{{issuer_hash}}/callback"
_NEVER_ASKED_PORT = 8976
_MAX_REDIRECTS = 20
_POLL_S = 0.05


class RedirectLogin:
    """Follows redirects, with their cookies, for an authorization server that asks nothing of a person."""

    def __init__(self, redirect_uri: str | None, http_client: Callable[[], httpx2.AsyncClient]) -> None:
        self.redirect_uri = redirect_uri or _CALLBACK.format(port=_NEVER_ASKED_PORT)
        self._http_client = http_client

    async def callback(self, url: str, redirect_uri: str) -> str:
        async with self._http_client() as client:
            for _ in range(_MAX_REDIRECTS):
                async with client.stream("GET", url) as response:
                    if not response.next_request:
                        break
                    url = str(response.next_request.url)
                if url.partition("?")[0] == redirect_uri.partition("?")[0]:
                    return url
        message = f"{url.partition('?')[0]} answered HTTP {response.status_code}, and did not lead back with a code"
        raise OAuthError(f"{message}; if a person must sign in there, set `login: browser`")


class BrowserLogin(ThreadingHTTPServer):
    """Opens the user's browser, and listens on loopback for its return."""

    def __init__(self, redirect_uri: str | None) -> None:
        parts = urlsplit(redirect_uri or _CALLBACK.format(port=0))
        if parts.scheme != "http" or parts.hostname not in ("127.0.0.1", "localhost") or parts.port is None:
            raise OAuthError("for a browser, `redirect_uri` must be like http://127.0.0.1:PORT/callback")
        super().__init__(("127.0.0.1", parts.port), _CallbackHandler)
        self.redirect_uri = redirect_uri or _CALLBACK.format(port=self.server_port)
        self.expected_path = ""
        self.query: Future[str] = Future()

    async def callback(self, url: str, redirect_uri: str) -> str:
        self.expected_path = urlsplit(redirect_uri).path or "/"
        # In a process of its own: a browser may block, and may print to the stdout that a recorded client reads.
        quiet = subprocess.DEVNULL
        opening = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
        opener = subprocess.Popen([sys.executable, "-I", "-c", opening, url], stdin=quiet, stdout=quiet, stderr=quiet)
        while not self.query.done():
            if opener.poll():
                raise OAuthError("no browser could be opened; name one in the variable BROWSER")
            await asyncio.sleep(_POLL_S)
        with contextlib.suppress(subprocess.TimeoutExpired):
            opener.wait(1)
        return f"{redirect_uri.partition('?')[0]}?{self.query.result()}"


class _CallbackHandler(BaseHTTPRequestHandler):
    server: BrowserLogin

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path != self.server.expected_path or self.server.query.done():
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"assay has the answer. You can close this tab.\n")
        self.server.query.set_result(query)

    def log_message(self, format: str, *args: object) -> None:
        """The request's line holds the code."""


@contextlib.contextmanager
def login_for(settings: OAuth, http_client: Callable[[], httpx2.AsyncClient]) -> Iterator[RedirectLogin | BrowserLogin]:
    if settings.login != "browser":
        yield RedirectLogin(settings.redirect_uri, http_client)
        return
    with BrowserLogin(settings.redirect_uri) as login:
        threading.Thread(target=login.serve_forever, args=[_POLL_S], daemon=True).start()
        try:
            yield login
        finally:
            login.shutdown()
