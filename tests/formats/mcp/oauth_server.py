"""An MCP server and its authorization server, made with the official Python SDK: `oauth_server.py PORT LEDGER`.

It speaks streamable HTTP at /mcp and HTTP+SSE at /sse. It is careless with secrets on purpose: each one is printed to
stderr, and added to the file LEDGER after its kind.
"""

import base64
import secrets
import sys
import time

import anyio
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

PORT, LEDGER = int(sys.argv[1]), sys.argv[2]
ORIGIN = f"http://127.0.0.1:{PORT}"
ROBOT = ("robot", "r0b0t-Xk29vLq81Zp")


def spill(kind, value):
    print(kind, value, file=sys.stderr, flush=True)
    with open(LEDGER, "a") as ledger:
        print(kind, value, file=ledger)
    return value


class Provider:
    """Approves everyone but the client `asks`, whom it shows a page. The scope `brief` gets tokens that last 2 s."""

    def __init__(self):
        self.codes, self.access, self.refresh = {}, {}, {}
        known = {"redirect_uris": ["http://127.0.0.1:1/back"], "token_endpoint_auth_method": "none", "scope": "read"}
        self.clients = {name: OAuthClientInformationFull(client_id=name, **known) for name in ("known", "asks")}

    def issue(self, client_id, scopes, grant):
        access, refresh = spill(grant, secrets.token_hex()), spill("refresh", secrets.token_hex())
        lifetime = 2 if "brief" in scopes else 3600
        # It is honoured for longer, so that a busy machine cannot fail a test.
        expiry = int(time.time()) + lifetime + 60
        self.access[access] = AccessToken(
            token=access, client_id=client_id, scopes=scopes, expires_at=expiry, claims={"grant": grant}
        )
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=lifetime)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info
        if client_info.client_secret:
            spill("client_secret", client_info.client_secret)

    async def authorize(self, client, params):
        if client.client_id == "asks":
            return f"{ORIGIN}/.well-known/oauth-authorization-server"
        code = spill("code", secrets.token_hex())
        given = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=ORIGIN)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(client.client_id, authorization_code.scopes, "authorization_code")

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(client.client_id, scopes, "refresh_token")

    async def load_access_token(self, token):
        return self.access.get(token)


provider = Provider()
registration = ClientRegistrationOptions(enabled=True, valid_scopes=["read", "brief"], default_scopes=["read"])
auth = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=ORIGIN,
    required_scopes=["read"],
    client_registration_options=registration,
    validate_token_resource=False,
)
server = MCPServer("vault", version="1", auth=auth, auth_server_provider=provider, log_level="ERROR")


@server.tool()
def grant() -> str:
    """How the caller's token came about."""
    return get_access_token().claims["grant"]


@server.tool()
def token() -> str:
    """The caller's token."""
    return get_access_token().token


@server.tool()
def blurt() -> str:
    """Fails, and quotes the caller's token."""
    raise ToolError(f"no use for {get_access_token().token}")


@server.tool()
async def pause(seconds: float) -> str:
    """Takes its time."""
    await anyio.sleep(seconds)
    return "done"


streamable, sse = server.streamable_http_app(), server.sse_app()


async def token_endpoint(scope, receive, send):
    """Adds the client credentials grant, which the SDK's own endpoint lacks."""
    body = await Request(scope, receive).body()

    async def again():
        return {"type": "http.request", "body": body}

    request = Request(scope, again)
    form = await request.form()
    if "code_verifier" in form:
        spill("code_verifier", form["code_verifier"])
    if form["grant_type"] != "client_credentials":
        return await streamable(scope, again, send)
    basic = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
    name, _, secret = basic.partition(":") if basic else (form["client_id"], "", form["client_secret"])
    spill("client_secret", secret)
    if (name, secret) == ROBOT:
        issued = provider.issue(name, form["scope"].split(), "client_credentials")
        response = JSONResponse(issued.model_dump(exclude={"refresh_token"}, exclude_none=True))
    else:
        response = JSONResponse({"error": "invalid_client", "error_description": f"not {secret}"}, 401)
    return await response(scope, receive, send)


async def app(scope, receive, send):
    routes = {"/sse": sse, "/messages/": sse, "/token": token_endpoint}
    await routes.get(scope.get("path"), streamable)(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error", timeout_graceful_shutdown=1)
