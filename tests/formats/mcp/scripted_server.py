"""A sound MCP server, except for what its script says: `scripted_server.py SCRIPT.json [PORT]`.

The script's `on` gives for a method its turns, of which the last repeats. A turn is a list of messages. One without a
method is the reply, and gets the request's id. In a result, "<absent>" takes out what a sound one would have.
"""

import json
import sys

with open(sys.argv[1]) as file:
    SCRIPT = json.load(file)
IDENTITY = {"name": "scripted", "version": "1"}
CAPABILITIES = SCRIPT.get("capabilities", {"tools": {}, "logging": {}})
STATELESS = {
    "resultType": "complete",
    "ttlMs": 0,
    "cacheScope": "public",
    "_meta": {"io.modelcontextprotocol/serverInfo": IDENTITY},
}


def sound(method, params):
    return {
        "initialize": {"protocolVersion": params.get("protocolVersion"), "serverInfo": IDENTITY},
        "server/discover": {"supportedVersions": ["2026-07-28"]},
        "tools/list": {"tools": [{"name": "t", "inputSchema": {"type": "object"}, **SCRIPT.get("tool", {})}]},
        "tools/call": {"content": []},
    }.get(method, {})


def answers(request):
    if "method" not in request:
        return
    method, params = request["method"], request.get("params", {})
    turns = SCRIPT.get("on", {}).get(method, [[{"result": {}}] if "id" in request else []])
    for message in turns.pop(0) if len(turns) > 1 else turns[0]:
        if isinstance(message, str):
            yield message.replace("<id>", str(request["id"]))
            continue
        message = {"jsonrpc": "2.0", **message}
        if "method" not in message:
            message.setdefault("id", request.get("id"))
        if "result" in message:
            result = sound(method, params)
            if method in ("initialize", "server/discover"):
                result["capabilities"] = CAPABILITIES
            if "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {}):
                result |= STATELESS
            result |= message["result"]
            message["result"] = {key: value for key, value in result.items() if value != "<absent>"}
        yield json.dumps(message)


def serve_http(port):
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    def events(messages):
        return "".join(f"data: {message}\n\n" for message in messages)

    class Handler(BaseHTTPRequestHandler):
        def respond(self, status, body="", kind="text/event-stream"):
            self.send_response(status)
            headers = {"Content-Type": kind, "X-Accel-Buffering": "no", **SCRIPT.get("headers", {})}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "id" not in request:
                self.respond(SCRIPT.get("accepted", 202))
            elif "plain" in SCRIPT:
                self.respond(200, next(answers(request)), SCRIPT["plain"])
            else:
                self.respond(200, events(answers(request)))

        def do_GET(self):
            self.respond(SCRIPT.get("get", 405), events(map(json.dumps, SCRIPT.pop("listened", []))))

    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if len(sys.argv) > 2:
    serve_http(int(sys.argv[2]))
for line in sys.stdin:
    for answer in answers(json.loads(line)):
        print(answer, flush=True)
