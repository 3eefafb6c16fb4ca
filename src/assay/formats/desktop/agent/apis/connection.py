"""The SDKs' clients, made so that a credential reaches only the service that it is for."""

from __future__ import annotations

import functools
import os
import re
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from assay import __version__
from assay.formats.desktop.agent.providers import ModelFault
from assay.formats.desktop.settings import ModelSettings

RETRIES = 2
# The SDKs insist on a key, and would look for their maker's in the environment and in files.
_NO_KEY = "none"
_ANTHROPIC_VERSION = "2023-06-01"
# The SDKs read this one back from the request, to know that the reply is wanted unparsed.
_RAW_RESPONSE = "x-stainless-raw-response"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def server_url(settings: ModelSettings) -> str | None:
    """The server, if anything names one. The SDKs' own variable counts only where there is no `url`."""
    return settings.url or os.environ.get(f"{settings.protocol.upper()}_BASE_URL") or None


def server_root(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")


@functools.cache
def sdk_client(sdk: ModuleType, settings: ModelSettings, key: str) -> Any:
    options = {"api_key": key, "timeout": settings.timeout_s, "max_retries": RETRIES}
    options["http_client"] = http_client(sdk, settings, key)
    if sdk.__name__ == "openai":
        return sdk.OpenAI(base_url=server_url(settings), **options)
    # This SDK adds /v1 by itself.
    return sdk.Anthropic(base_url=server_root(settings.url) if settings.url else None, **options)


@functools.cache
def http_client(sdk: ModuleType, settings: ModelSettings, key: str) -> Any:
    """It follows no redirect, which would take the prompt and most headers to another server."""
    hooks = []
    if not settings.is_vendor_hosted:
        hooks.append(functools.partial(_replace_headers, _own_headers(settings, key)))
    address = urlsplit(server_url(settings) or "")
    without_proxy: dict[str, None] = {}
    if _LOOPBACK.fullmatch(address.hostname or ""):
        without_proxy[f"all://{address.netloc}"] = None
    return sdk.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": hooks}, mounts=without_proxy)


def _own_headers(settings: ModelSettings, key: str) -> dict[str, str]:
    headers = {"accept": "application/json", "user-agent": f"assay/{__version__}", "authorization": f"Bearer {key}"}
    if settings.protocol == "anthropic":
        headers |= {"anthropic-version": _ANTHROPIC_VERSION, "x-api-key": key}
    return headers


def _replace_headers(headers: dict[str, str], request: Any) -> None:
    """The SDKs fill any header from the environment, and each release reads more. So none of theirs is kept."""
    raw = request.headers.get(_RAW_RESPONSE)
    request.headers.clear()
    if raw in ("true", "raw"):
        request.headers[_RAW_RESPONSE] = raw
    request.headers.update({"host": request.url.netloc.decode(), **headers})
    if body := request.read():
        request.headers.update({"content-type": "application/json", "content-length": str(len(body))})


def key_for(settings: ModelSettings) -> str:
    if not (variable := settings.variable):
        return _NO_KEY
    if not (key := os.environ.get(variable, "").strip()):
        other = "" if settings.url else ", or give your own server with --model-url"
        raise ModelFault(f"{settings.name} needs a key: set the variable {variable}{other}")
    if not (key.isascii() and key.isprintable()):
        raise ModelFault(f"the key in {variable} has a character that no key has: copy it again")
    return key
