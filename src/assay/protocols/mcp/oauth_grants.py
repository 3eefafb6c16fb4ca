"""OAuth's discovery and grants, through the official SDK. Tokens are kept in memory only."""

import asyncio
import dataclasses
import logging
import ssl
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from urllib.parse import parse_qsl

import httpx2
from mcp.client.oauth import (
    Challenge,
    Discovery,
    OAuthError,
    OAuthSteps,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
)

from assay.model.secrets import looks_random, secrets_in
from assay.process.http_client import HttpAddress
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.oauth import BROWSER_LIMIT_S, OAuth, Wait
from assay.protocols.mcp.oauth_login import login_for

_SECRET_FIELDS = ("client_secret", "code", "code_verifier", "refresh_token")
_STEPS = OAuthSteps()

# Without a handler, the SDK's warnings would go to stderr past the hiding of secrets.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Grants:
    """One client's tokens for one server."""

    def __init__(self, settings: OAuth, url: str, *, is_ours: bool, is_sse: bool) -> None:
        self.secrets: dict[str, str] = {}
        """Each secret that was sent or issued, with its name."""
        self._settings = settings
        self._url = url
        self._is_ours = is_ours
        self._is_sse = is_sse
        self._tls = ssl.create_default_context()
        self._tokens: Tokens | None = None
        self._context = StepContext(server_url=url, client_name="assay", http_client_factory=self._http_client)

    def access_token(self, timeout_s: float, wait: Wait) -> str:
        """A token that will not expire soon. The work has a thread, so that `wait` can keep the server's pipes read."""
        if self._tokens and not self._tokens.expires_soon:
            return self._tokens.access_token
        if self._settings.login == "browser":
            timeout_s += BROWSER_LIMIT_S
        outcome: Future[Tokens] = Future()

        def work() -> None:
            try:
                outcome.set_result(asyncio.run(asyncio.wait_for(self._new_tokens(), timeout_s)))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        wait(outcome.done, timeout_s)
        try:
            tokens = self._tokens = outcome.result(0)
        except (OAuthError, httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise McpFault("http", f"signing in to {self._url} failed: {_explained(error, timeout_s)}") from None
        self._keep("access_token", tokens.access_token)
        self._keep("refresh_token", tokens.refresh_token)
        self._keep("id_token", tokens.extra.get("id_token"))
        return tokens.access_token

    async def _new_tokens(self) -> Tokens:
        old, self._tokens = self._tokens, None
        if old and old.refresh_token:
            return await _STEPS.refresh(self._context, old)
        settings = self._settings
        self._context = dataclasses.replace(self._context, challenge=await self._challenge())
        self._configure(issuer=settings.issuer, scopes=settings.scopes)
        discovery = await _STEPS.discover(self._context)
        client = self._registered_client(discovery)
        self._configure(client=client)
        scopes = await _STEPS.select_scopes(self._context, discovery)
        if settings.grant == "client_credentials":
            return await _STEPS.request_tokens(self._context, discovery, client, scopes, grant_type=settings.grant)
        return await self._authorization_code(discovery, scopes)

    async def _authorization_code(self, discovery: Discovery, scopes: Sequence[str]) -> Tokens:
        with login_for(self._settings, self._http_client) as login:
            self._configure(redirect_uri=login.redirect_uri, allow_fixed_redirect_uri=bool(self._settings.redirect_uri))
            client = await _STEPS.get_client(self._context, discovery, scopes)
            self._keep("client_secret", client.client_secret)
            pending = await _STEPS.start_authorization(self._context, discovery, client, scopes)
            callback = await login.callback(pending.url, pending.redirect_uri)
        return await _STEPS.finish_authorization(self._context, pending, callback)

    async def _challenge(self) -> Challenge | None:
        """What the server answers to a request without a token, which says where its metadata is."""
        method, ping = "POST", {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        if self._is_sse:
            method, ping = "GET", {}
        headers = {"Accept": "application/json, text/event-stream"}
        async with (
            self._http_client() as client,
            client.stream(method, self._url, headers=headers, json=ping or None) as response,
        ):
            return Challenge.from_response(response, self._url)

    def _registered_client(self, discovery: Discovery) -> RegisteredClient | None:
        settings, issuer = self._settings, discovery.authorization_server.issuer
        if not settings.client_id:
            return None
        # Else whoever runs the server would choose who gets the secret.
        is_trusted = settings.issuer or self._is_ours or _origin(issuer) == _origin(self._url)
        if settings.client_secret and not is_trusted:
            raise OAuthError(
                f"the server would have the client's secret sent to {issuer}; to agree, name it as `issuer`"
            )
        return RegisteredClient(issuer=issuer, client_id=settings.client_id, client_secret=settings.client_secret)

    def _configure(self, **changes: object) -> None:
        settings: ServerSettings = dataclasses.replace(self._context.settings, **changes)  # type: ignore[arg-type]
        self._context = dataclasses.replace(self._context, settings=settings)

    def _http_client(self) -> httpx2.AsyncClient:
        # No proxy, as for all of assay's HTTP. The time limit is that of the whole sign-in.
        hooks = {"request": [self._keep_sent]}
        return httpx2.AsyncClient(trust_env=False, verify=self._tls, timeout=None, event_hooks=hooks)

    async def _keep_sent(self, request: httpx2.Request) -> None:
        """An authorization server may log or quote what it is sent."""
        self._keep("client_secret", request.headers.get("Authorization", "").rpartition(" ")[2])
        for name, value in parse_qsl((await request.aread()).decode()):
            if name in _SECRET_FIELDS:
                self._keep(name, value)

    def _keep(self, name: str, value: object) -> None:
        # Hiding a mock's stand-in, such as `test`, would spoil text that has nothing to do with it.
        if isinstance(value, str) and (looks_random(value) or secrets_in({"secret": value})):
            self.secrets[value] = name


def _origin(url: str) -> tuple[bool, str, int]:
    return HttpAddress(url, {}).origin


def _explained(error: Exception, timeout_s: float) -> str:
    if isinstance(error, TimeoutError):
        return f"it was not done within {timeout_s:g} s"
    if isinstance(error, PreRegistrationRequiredError):
        return f"{error.issuer} registers no clients itself; register one there, and give its `client_id`"
    if isinstance(error, OAuthError) and error.description:
        return f"{error} ({error.description!r})"
    return str(error) or type(error).__name__
