"""HTTP servers with one habit each, chosen by the path: `wire_server.py PORT`. Requests are logged to `heard`."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHALLENGE = 'Bearer resource_metadata="http://127.0.0.1/prm"'
MARKED = {
    "region": {"type": "string", "x-mcp-header": "Region"},
    "deep": {"type": "object", "properties": {"count": {"type": "integer", "x-mcp-header": "Count"}}},
    "dry": {"type": "boolean", "x-mcp-header": "Dry"},
    "absent": {"type": "string", "x-mcp-header": "Absent"},
}
TOOLS = {name: {} for name in ("fine", "delete", "expired", "stall", "drop", "moved")} | {"route": MARKED}
STREAMS = {
    "/sse": "event: endpoint\ndata: /accepts\n\n",
    "/foreign": "event: endpoint\ndata: http://127.0.0.1:1/messages\n\n",
    "/nameless": ": hello\n\n",
}


def log(text):
    with open("heard", "a") as heard:
        print(text, file=heard)


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body="", headers=None, kind="application/json"):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_GET(self):
        log(f"GET {self.path} {self.headers['Last-Event-ID']}")
        if self.path not in STREAMS:
            return self.answer(405)
        self.answer(200, STREAMS[self.path], kind="text/event-stream")
        return time.sleep(0.3)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, name = message["method"], message.get("params", {}).get("name")
        log(f"POST {self.path} {method}")
        if self.path == "/locked" and not self.headers["Authorization"]:
            return self.answer(401, "who is there?", {"WWW-Authenticate": CHALLENGE})
        if "id" not in message or self.path == "/accepts":
            return self.answer(202)
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if name == "delete":
            error = {"code": 403, "message": "needs write"}
            return self.answer(403, reply | {"error": error}, {"WWW-Authenticate": 'Bearer scope="write"'})
        if name == "expired":
            return self.answer(401, "the token has expired")
        if name == "moved" and not self.headers["Mcp-Param-Region"]:
            TOOLS["moved"] = MARKED
            return self.answer(400, reply | {"error": {"code": -32020, "message": "no Mcp-Param-Region"}})
        if name in ("stall", "drop"):
            self.answer(200, "id: 7\nretry: 10\ndata:\n\n", kind="text/event-stream")
            if name == "stall":
                self.rfile.read(1)
                log("hung up")
            return None
        return self.answer(200, reply | {"result": self.result(method)}, {"Cache-Control": "no-store"})

    def result(self, method):
        about = {"name": "wire", "version": "1"}
        if method == "initialize":
            return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
        mirrored = {name: value for name, value in self.headers.items() if name.startswith("Mcp-Param-")}
        tools = [{"name": name, "inputSchema": {"type": "object", "properties": of}} for name, of in TOOLS.items()]
        result = {
            "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
            "tools/list": {"tools": tools},
            "tools/call": {"content": [{"type": "text", "text": json.dumps(mirrored)}]},
        }[method]
        if self.headers["Mcp-Protocol-Version"] == "2026-07-28":
            result |= {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": about}}
            if method != "tools/call":
                result |= {"ttlMs": 0, "cacheScope": "public"}
        return result


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
