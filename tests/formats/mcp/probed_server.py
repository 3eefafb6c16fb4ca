"""A server of both eras that obeys every probed rule but the one that it is told to break.

`probed_server.py RULE` speaks stdio. `probed_server.py --http` prints its port, and breaks RULE at the path /RULE.
"""

import base64
import itertools
import json
import os
import sys
import time

OLD, NEW = ["2025-03-26", "2025-06-18", "2025-11-25"], "2026-07-28"
META = "io.modelcontextprotocol/"
TOKEN = "Bearer 4f9aK2m7Qx81LbZ0"
INFO = {"name": "probed", "version": "1"}
CITY = {"type": "string", "x-mcp-header": "City"}
TOOLS = [
    {"name": "weather", "inputSchema": {"type": "object", "properties": {"city": CITY}, "required": ["city"]}},
    {"name": "erase", "inputSchema": {"type": "object", "properties": {}}},
]
TOOLS = [tool | {"description": "A tool."} for tool in TOOLS]
PROMPTS = [{"name": "hello"}, {"name": "greet", "arguments": [{"name": "who", "required": True}]}]
TEXT = {"type": "text", "text": "hi"}
CACHED = ("server/discover", "resources/read", "tools/list", "prompts/list", "resources/list")
numbers = itertools.count()


class Refusal(Exception):
    def __init__(self, code, data=None):
        self.error = {"code": code, "message": "refused"} | ({"data": data} if data else {})


class Server:
    def __init__(self, broken):
        self.broken = broken
        self.is_discovered = False

    def breaks(self, *rules):
        return self.broken in rules

    def refuse_unless(self, rule, code=-32602):
        if not self.breaks(rule):
            raise Refusal(code)

    def capabilities(self, is_new):
        if self.breaks("capabilities/offers-something"):
            return {}
        declared = {"tools": {"listChanged": True}, "prompts": {}, "resources": {"subscribe": True}}
        declared |= {"logging": {}, "completions": {}}
        if self.breaks("capabilities/listings-declared"):
            del declared["prompts"]
        return declared if is_new else declared | {"tasks": {"requests": {"tools": {"call": {}}}}}

    def answer(self, message):
        """The messages that one from the client brings about."""
        method, params = message["method"], message.get("params", {})
        if "id" not in message:
            rule = {"initialized": None, "cancelled": "cancellation/unknown-ignored"}.get(
                method.partition("/")[2], "jsonrpc/unknown-notification"
            )
            return [{"jsonrpc": "2.0", "id": None, "error": Refusal(-32601).error}] if self.breaks(rule) else []
        meta = params.get("_meta", {})
        is_new = f"{META}protocolVersion" in meta
        reply = {"jsonrpc": "2.0", "id": int(message["id"]) if self.breaks("jsonrpc/any-id") else message["id"]}
        try:
            if is_new:
                self.check_meta(method, meta)
            if method == "subscriptions/listen":
                return self.listen(reply, params)
            result = self.result(method, params, is_new)
        except Refusal as refusal:
            return [reply | {"error": refusal.error}]
        if is_new:
            result |= {"resultType": "complete", "_meta": {f"{META}serverInfo": INFO}}
            if method in CACHED or method.endswith("/list"):
                result |= {"ttlMs": 0, "cacheScope": "private"}
        logs = []
        if self.breaks("logging/silent-by-default"):
            logs = [{"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "x"}}]
        return [*logs, reply | {"result": result}]

    def listen(self, reply, params):
        meta = {f"{META}subscriptionId": reply["id"]}
        end = reply | {"result": {"resultType": "complete", "_meta": meta | {f"{META}serverInfo": INFO}}}
        if self.breaks("subscriptions/listen-answered"):
            return [end]
        granted = {"notifications": params["notifications"], "_meta": meta}
        return [{"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": granted}, end]

    def check_meta(self, method, meta):
        version = meta[f"{META}protocolVersion"]
        if version != NEW and not self.breaks("lifecycle/unsupported-version"):
            raise Refusal(-32022, {"supported": [NEW], "requested": version})
        if f"{META}clientCapabilities" not in meta:
            self.refuse_unless("lifecycle/required-meta")
        if meta.get(f"{META}logLevel", "debug") != "debug":
            self.refuse_unless("logging/invalid-level")
        if self.breaks("lifecycle/stateless") and not self.is_discovered:
            self.is_discovered = True
            if method != "server/discover":
                raise Refusal(-32600)

    def result(self, method, params, is_new):
        if method == "initialize":
            return self.initialize(params["protocolVersion"])
        if method == "server/discover":
            return {"supportedVersions": [NEW], "capabilities": self.capabilities(is_new)}
        if method == "ping":
            return {"pong": True} if self.breaks("ping/answered") else {}
        if method.endswith("/list"):
            return self.listing(method, params.get("cursor"))
        if method == "tools/call":
            if params["name"] != "weather":
                os._exit(9)
            is_valid = isinstance(params["arguments"].get("city"), str)
            if not is_valid and self.breaks("tools/flags-refusals"):
                return {"content": [TEXT | {"text": "Error: no city"}]}
            return {"content": [TEXT], "isError": not (is_valid or self.breaks("tools/validates-arguments"))}
        if method == "resources/read":
            if self.breaks("lifecycle/responds") and params["uri"] == "notes://a":
                os._exit(3)
            if params["uri"] != "notes://a":
                raise Refusal(-32603 if self.breaks("resources/not-found", "resources/not-found-code") else -32602)
            if self.breaks("resources/readable"):
                raise Refusal(-32603)
            return {"contents": [{"uri": "notes://a", "text": "a"}]}
        if method == "prompts/get":
            if not params["name"].startswith(("hello", "greet")):
                self.refuse_unless("prompts/not-found")
            if params["name"] == "greet" and not params["arguments"]:
                self.refuse_unless("prompts/missing-arguments")
            if params["name"] == "hello" and self.breaks("prompts/gettable"):
                raise Refusal(-32603)
            return {"messages": [{"role": "user", "content": TEXT}]}
        if method == "completion/complete" and not self.breaks("completion/answered"):
            if params["ref"]["name"] != "greet":
                self.refuse_unless("completion/unknown-prompt")
            return {"completion": {"values": []}}
        if method == "logging/setLevel" and not self.breaks("logging/set-level"):
            if params["level"] != "debug":
                self.refuse_unless("logging/invalid-level")
            return {}
        if method.endswith("subscribe") and not self.breaks("resources/subscribable"):
            return {}
        if method == "tasks/get":
            raise Refusal(-32603 if self.breaks("tasks/not-found") else -32602)
        self.refuse_unless("jsonrpc/unknown-method", -32600 if self.breaks("jsonrpc/unknown-method-code") else -32601)
        return {}

    def initialize(self, version):
        if self.breaks("http/older-clients", "sound/new-only"):
            raise Refusal(-32022, {"supported": [NEW], "requested": version})
        if version not in OLD and not self.breaks("lifecycle/version-negotiation"):
            version = OLD[0] if self.breaks("lifecycle/latest-version") else OLD[-1]
        return {"protocolVersion": version, "capabilities": self.capabilities(False), "serverInfo": INFO}

    def listing(self, method, cursor):
        if self.breaks("capabilities/offers-something"):
            raise Refusal(-32601)
        if cursor not in (None, "2"):
            self.refuse_unless("pagination/invalid-cursor")
        if method == "tools/list":
            is_turned = self.breaks("tools/stable-order") and next(numbers) % 2
            return {"tools": TOOLS[::-1] if is_turned else TOOLS}
        if method == "prompts/list":
            if self.breaks("capabilities/listings-answered"):
                raise Refusal(-32603)
            own = [{"name": f"hello{os.getpid()}"}]
            return {"prompts": PROMPTS + own if self.breaks("capabilities/same-on-each-connection") else PROMPTS}
        if method == "resources/templates/list":
            return {"resourceTemplates": []}
        if cursor != "2":
            return {"resources": [{"uri": "notes://a", "name": "a"}], "nextCursor": "2"}
        name = f"b{next(numbers)}" if self.breaks("pagination/stable-cursors") else "b"
        return {"resources": [{"uri": "https://notes.invalid/b", "name": name}]}


def serve_stdio(server):
    for line in sys.stdin:
        try:
            message = json.loads(line)
        except ValueError:
            if server.breaks("jsonrpc/malformed-input"):
                raise
            continue
        if isinstance(message, list):
            print(json.dumps([reply for each in message for reply in server.answer(each)]), flush=True)
            continue
        if message["method"] == "notifications/cancelled" and server.breaks("dies/on-cancel"):
            sys.exit(3)
        for reply in server.answer(message):
            print(json.dumps(reply), flush=True)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    sessions, greeted = set(), set()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def send(self, status, body=b"", headers=None):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def breaks(self, *rules):
            return self.path[1:] in rules

        def do_GET(self):
            if self.path.startswith("/metadata"):
                servers = [] if self.path.endswith("/auth/resource-metadata") else ["https://login.invalid"]
                document = {"resource": "x", "authorization_servers": servers, "scopes_supported": ["read"]}
                return self.send(200, json.dumps(document).encode())
            return self.send(404 if self.breaks("http/older-clients") else 405)

        def do_DELETE(self):
            session = self.headers["Mcp-Session-Id"]
            if not self.breaks("http/session-ended"):
                sessions.discard(session)
            self.send(200 if session else 405)

        def challenge(self):
            if self.breaks("auth/discoverable"):
                return {"WWW-Authenticate": "Bearer"}
            scope = "" if self.breaks("auth/challenge-scope") else ', scope="read"'
            metadata = f"http://{self.headers['Host']}/metadata{self.path}"
            return {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"{scope}'}

        def is_limited(self, body):
            if self.breaks("limited/probes"):
                return self.headers["Origin"] or b'"ping"' in body or b'"900001"' in body
            return self.breaks("limited/all")

        def do_POST(self):
            body, token = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Authorization"]
            if token != TOKEN and not (token and self.breaks("auth/invalid-token")):
                return self.send(403 if self.breaks("auth/challenge") and not token else 401, b"", self.challenge())
            if self.is_limited(body):
                return self.send(429)
            if self.headers["Origin"] and not self.breaks("http/origin", "one-session/any-origin"):
                return self.send(403)
            try:
                message = json.loads(body)
            except ValueError:
                return self.send(400)
            server = Server(self.path[1:])
            if isinstance(message, list):
                if self.breaks("jsonrpc/receives-batches"):
                    return self.send(400)
                return self.send(200, json.dumps([server.answer(each)[0] for each in message]).encode())
            if f"{META}protocolVersion" in message.get("params", {}).get("_meta", {}):
                return self.post_new(server, message)
            return self.post_old(server, message)

        def post_old(self, server, message):
            session, version, headers = self.headers["Mcp-Session-Id"], self.headers["Mcp-Protocol-Version"], {}
            if message["method"] == "initialize":
                if self.breaks("http/second-session", "one-session/any-origin") and self.path in greeted:
                    return self.send(400)
                greeted.add(self.path)
                session = str(next(numbers)) if self.breaks("http/session-unguessable") else os.urandom(16).hex()
                sessions.add(session)
                headers["Mcp-Session-Id"] = session
            elif not session:
                return self.send(500 if self.breaks("http/session-required") else 400)
            elif session not in sessions:
                return self.send(404)
            elif (version is None and self.breaks("http/absent-version-header")) or (
                version not in (None, *OLD) and not self.breaks("http/invalid-version-header")
            ):
                return self.send(400)
            return self.stream(server.answer(message), headers, has_ids=True)

        def post_new(self, server, message):
            if not self.headers_fit(message):
                replies = [{"jsonrpc": "2.0", "id": message["id"], "error": Refusal(-32020).error}]
            else:
                replies = server.answer(message)
            code = replies[-1].get("error", {}).get("code")
            if code is None:
                return self.stream(replies, {}, has_ids=False)
            status = {-32601: 200 if self.breaks("http/unknown-method") else 404, -32603: 200}.get(code, 400)
            return self.send(status, json.dumps(replies[-1]).encode())

        def headers_fit(self, message):
            params, name = message["params"], self.headers["Mcp-Name"]
            if name and name.startswith("=?base64?") and not self.breaks("http/header-spellings"):
                name = base64.b64decode(name[9:-2]).decode()
            city = params.get("arguments", {}).get("city")
            if isinstance(city, str) and self.headers["Mcp-Param-City"] != city:
                return self.breaks("http/argument-headers")
            return self.breaks("http/header-mismatch") or (
                self.headers["Mcp-Method"] == message["method"]
                and self.headers["Mcp-Protocol-Version"] == params["_meta"][f"{META}protocolVersion"]
                and name == params.get("name", params.get("uri"))
            )

        def stream(self, replies, headers, has_ids):
            if not replies:
                return self.send(202)
            events = [f"data: {json.dumps(reply)}\n\n" for reply in replies]
            if has_ids and not self.breaks("http/priming-event"):
                events.insert(0, f"id: {1 if self.breaks('http/unique-event-ids') else next(numbers)}\ndata:\n\n")
            headers |= {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
            self.send(200, "".join(events).encode(), headers)
            if self.breaks("http/stream-ends"):
                time.sleep(5)
            return None

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        print(httpd.server_port, flush=True)
        httpd.serve_forever()


if sys.argv[1] == "--http":
    serve_http()
else:
    serve_stdio(Server(sys.argv[1]))
