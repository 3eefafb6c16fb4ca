"""The settings with which to sign in to a server."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

GRANTS = ("client_credentials", "authorization_code")
LOGINS = ("redirects", "browser")
BROWSER_LIMIT_S = 300.0

# Waits, for at most that many seconds, until the function gives true.
Wait = Callable[[Callable[[], object], float], object]


@dataclass(frozen=True, slots=True, kw_only=True)
class OAuth:
    """How to get a token."""

    grant: str
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    issuer: str | None = None
    scopes: tuple[str, ...] | None = None
    """By default, those that the server asks for."""
    login: str = "redirects"
    redirect_uri: str | None = None

    @classmethod
    def of(cls, written: Mapping[str, Any]) -> OAuth:
        """From the keys of a test file, in which scopes may be one text."""
        scopes = written.get("scopes")
        if scopes is not None:
            scopes = tuple(scopes.split() if isinstance(scopes, str) else scopes)
        return cls(**{**written, "scopes": scopes})
