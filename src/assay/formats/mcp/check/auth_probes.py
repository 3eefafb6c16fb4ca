"""Probes of a server that requires a token. They ask nothing of any other host, and none of them sends the token."""

import json
import re
from urllib.parse import urlsplit

from assay.formats.mcp.check.http_wire import HttpWire
from assay.formats.mcp.check.survey import Probes, Trials
from assay.formats.mcp.check.wire import Answer
from assay.process.http_client import HttpAddress, HttpClient, InvalidAddress
from assay.protocols.mcp.protocol import Json

_WELL_KNOWN = "/.well-known/oauth-protected-resource"


def _refusal(wire: HttpWire) -> Answer | None:
    """What a request without the token gets, if the server requires one."""
    if "Authorization" not in wire.client.address.headers:
        return None
    answer = wire.ask(headers={"Authorization": None})
    return answer if answer.reply.result is None else None


def _parameter(refusal: Answer, name: str) -> str | None:
    match = re.search(rf'(?:^|[\s,]){name}\s*=\s*(?:"([^"]*)"|([^\s,]+))', refusal.headers.get("www-authenticate", ""))
    return (match[1] or match[2] or "") if match else None


def _own_address(wire: HttpWire, url: str) -> HttpAddress | None:
    """The address, if it is on the server under test."""
    try:
        address, own = HttpAddress(url, {}), wire.client.address
    except InvalidAddress:
        return None
    return address if (address.is_secure, address.host, address.port) == (own.is_secure, own.host, own.port) else None


def _metadata(wire: HttpWire, refusal: Answer) -> Json | None:
    """The protected resource metadata, from where the challenge says, or else from the well-known places."""
    own = urlsplit(wire.client.address.display_url)
    root = f"{own.scheme}://{own.netloc}{_WELL_KNOWN}"
    named = _parameter(refusal, "resource_metadata")
    for url in [named] if named else [root + own.path.rstrip("/"), root]:
        address = _own_address(wire, url)
        if address is None:
            continue
        answer = wire.fetch(HttpClient(address), "GET", {"Accept": "application/json"}, None, [])
        try:
            document = json.loads(answer.body)
        except (ValueError, RecursionError):
            continue
        if answer.status == 200 and isinstance(document, dict):
            return document
    return None


def _follows_oauth(wire: HttpWire, refusal: Answer) -> bool:
    """The specification allows other schemes, and binds only a server that has taken up its own."""
    return bool(_parameter(refusal, "resource_metadata")) or _metadata(wire, refusal) is not None


def _challenge(wire: HttpWire) -> Trials:
    refusal = _refusal(wire)
    if refusal is None:
        return
    if refusal.status != 401:
        yield f"a request without a token should get HTTP 401, and got HTTP {refusal.status}"
    else:
        yield None if refusal.headers.get("www-authenticate") else "its 401 has no WWW-Authenticate header"


def _invalid_token(wire: HttpWire) -> Trials:
    refusal = _refusal(wire)
    if refusal is None:
        return
    answer = wire.ask(headers={"Authorization": "Bearer assay-made-this-up"})
    if answer.reply.result is not None:
        yield "it requires a token, but served a request with a made-up one"
    elif answer.status != 401 and _follows_oauth(wire, refusal):
        yield f"a made-up token should get HTTP 401, and got HTTP {answer.status}"
    else:
        yield None


def _discoverable(wire: HttpWire) -> Trials:
    if refusal := _refusal(wire):
        problem = "it requires a token and has no protected resource metadata, so a host cannot sign in by itself"
        yield None if _follows_oauth(wire, refusal) else problem


def _resource_metadata(wire: HttpWire) -> Trials:
    refusal = _refusal(wire)
    if refusal is None:
        return
    named, document = _parameter(refusal, "resource_metadata"), _metadata(wire, refusal)
    if document is None:
        if named and _own_address(wire, named):
            yield f"its 401 leads to {named}, where there is no JSON object"
        return
    servers = document.get("authorization_servers")
    yield None if isinstance(servers, list) and servers else "its metadata names no authorization_servers"
    yield None if isinstance(document.get("resource"), str) else "its metadata names no resource"
    if wire.revision == "2025-06-18" and not named:
        yield "the WWW-Authenticate header of its 401 has no resource_metadata"


def _challenge_scope(wire: HttpWire) -> Trials:
    refusal = _refusal(wire)
    if refusal and refusal.headers.get("www-authenticate") and (_metadata(wire, refusal) or {}).get("scopes_supported"):
        yield None if _parameter(refusal, "scope") else "the WWW-Authenticate header of its 401 names no scope"


PROBES: Probes[HttpWire] = {
    "auth/challenge": _challenge,
    "auth/invalid-token": _invalid_token,
    "auth/discoverable": _discoverable,
    "auth/resource-metadata": _resource_metadata,
    "auth/challenge-scope": _challenge_scope,
}
