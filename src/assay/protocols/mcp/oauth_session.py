"""Keeping a server's token fresh. The grants are imported on use, since the SDK is optional and slow to load."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from assay.process.http_client import HttpAddress
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.oauth import OAuth, Wait

if TYPE_CHECKING:
    from assay.protocols.mcp.oauth_grants import Grants

# A server that outlives a test is signed in to once by each process: a person may have to do it.
_SIGNED_IN: dict[tuple[str, OAuth], Grants] = {}


class OAuthSession:
    """Keeps a valid token in the headers of an address. `hide` is told of each secret before anything can show it."""

    def __init__(
        self,
        settings: OAuth,
        address: HttpAddress,
        *,
        is_ours: bool,
        is_sse: bool,
        timeout_s: float,
        hide: Callable[[Mapping[str, str]], None],
        wait: Wait,
    ) -> None:
        """`is_ours` says that assay has started the server."""
        if "Authorization" in address.headers:
            raise McpFault("http", "the server has both `oauth` and credentials in its headers or URL: keep one")
        if not importlib.util.find_spec("mcp"):
            raise McpFault("http", "OAuth needs the `oauth` extra: in assay's folder, run pip install '.[oauth]'")
        from assay.protocols.mcp.oauth_grants import Grants

        self._grants = Grants(settings, address.display_url, is_ours=is_ours, is_sse=is_sse)
        if not is_ours:
            self._grants = _SIGNED_IN.setdefault((address.display_url, settings), self._grants)
        self._address = address
        self._timeout_s = timeout_s
        self._hide = hide
        self._wait = wait

    def renew(self) -> None:
        """Sign in, or replace a token that is about to expire."""
        grants = self._grants
        try:
            token = grants.access_token(self._timeout_s, self._wait)
        finally:
            self._hide(dict(grants.secrets))
        self._address.headers["Authorization"] = f"Bearer {token}"
