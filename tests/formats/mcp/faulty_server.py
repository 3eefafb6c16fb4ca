"""An MCP server with one planted fault: `faulty_server.py FAULT[+FAULT] [--http PORT]`. `none` is clean.

It speaks both eras. Unless a fault belongs to the start, a listing or the end, it shows in a call to `echo`.
Tools: echo {message}, add {a, b} (with an outputSchema), ping, fail, sleep {seconds}, env {name}, write {path},
ask {method, params}, announce, about.
"""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = set(sys.argv[1].split("+"))
HANDSHAKES = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
STATELESS = "2026-07-28"
REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
IDENTITY = {"name": "faulty", "version": "1.0"}
ABOUT = {"capabilities": {"tools": {}, "resources": {}, "prompts": {}, "logging": {}}, "instructions": "Call echo."}
SESSION = "session-1"
QUESTIONS = itertools.count()


def schema(**properties):
    described = {name: {"type": kind} for name, kind in properties.items()}
    return {"type": "object", "properties": described, "required": list(properties)}


def tool(name, description, inputs, **more):
    return {"name": name, "description": description, "inputSchema": inputs, **more}


TOOLS = [
    tool("echo", "Repeat a message", schema(message="string"), annotations={"readOnlyHint": True}),
    tool("ping", "Say pong", schema()),
    tool("fail", "Report an error", schema()),
    tool("sleep", "Take a while", schema(seconds="number")),
    tool("env", "Read a variable", schema(name="string")),
    tool("write", "Make a file", schema(path="string")),
    tool("ask", "Ask the client", schema(method="string")),
    tool("announce", "Send a log message that belongs to no request", schema()),
    tool("about", "Tell the process id and the arguments", schema()),
    # On the second page, where a client that reads only the first would miss its schema.
    tool("add", "Add two numbers", schema(a="number", b="number"), outputSchema=schema(sum="number")),
]


class Refusal(Exception):
    pass


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def out(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def list_tools(cursor):
    if "looping_cursor" in FAULTS:
        return {"tools": TOOLS, "nextCursor": "again"}
    if "ignored_cursor" in FAULTS:
        return {"tools": TOOLS, "nextCursor": f"{cursor}+"}
    if "endless_pages" in FAULTS:
        return {"tools": [] if cursor else TOOLS, "nextCursor": str(int(cursor or 0) + 1)}
    if "no_input_schema" in FAULTS:
        return {"tools": [*TOOLS, {"name": "bare"}]}
    if "invalid_schema" in FAULTS:
        return {"tools": [*TOOLS[:-1], TOOLS[-1] | {"outputSchema": schema(sum="numeral")}]}
    return {"tools": TOOLS[5:]} if cursor else {"tools": TOOLS[:5], "nextCursor": "rest"}


def echo(message):
    if "crash" in FAULTS:
        print("the database is on fire", file=sys.stderr, flush=True)
        os._exit(3)
    if "killed" in FAULTS:
        os.kill(os.getpid(), signal.SIGKILL)
    if "hang" in FAULTS:
        time.sleep(600)
    if "noise" in FAULTS:
        out(b"handling a call\n")
    if "json_log" in FAULTS:
        out(b'{"level": 30, "msg": "handling a call"}\n')
    while "endless_line" in FAULTS:
        out(b"x" * (1 << 20))
    while "flood" in FAULTS:
        out(b'{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":1}}\n' * 100)
    if "no_content" in FAULTS:
        return {"text": message}
    if "string_is_error" in FAULTS:
        return text(message, isError="false")
    if "bad_image" in FAULTS:
        return {"content": [{"type": "image", "mimeType": "image/png", "data": "not base64!"}]}
    return text(message, weight=float("nan")) if "nan" in FAULTS else text(message)


def call(params, peer):
    name, arguments = params["name"], params.get("arguments", {})
    if name == "echo":
        return echo(arguments["message"])
    if name == "add":
        total = arguments["a"] + arguments["b"]
        if "no_structured" in FAULTS:
            return text(str(total))
        return text(str(total), structuredContent={"sum": str(total) if "schema_mismatch" in FAULTS else total})
    if name == "ping":
        return text("pong")
    if name == "fail":
        return text("it went wrong", isError=True)
    if name == "sleep":
        time.sleep(arguments["seconds"])
        return text("awake")
    if name == "env":
        return text(os.environ.get(arguments["name"], ""))
    if name == "write":
        try:
            with open(arguments["path"], "w") as file:
                file.write("written")
        except OSError as error:
            return text(error.strerror, isError=True)
        return text("written")
    if name == "ask":
        question = {"method": arguments["method"], "params": arguments.get("params", {})}
        if REVISION_KEY not in params.get("_meta", {}):
            peer.tell({"jsonrpc": "2.0", "id": f"question {next(QUESTIONS)}", **question})
            answer = peer.hear()
            return text(json.dumps(answer.get("result", answer.get("error"))), isError="error" in answer)
        if params.get("requestState") == "asked" and "endless_input" not in FAULTS:
            return text(json.dumps(params["inputResponses"]["question"]))
        return {"resultType": "input_required", "inputRequests": {"question": question}, "requestState": "asked"}
    if name == "announce":
        peer.announce({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "hi"}})
        return text("announced")
    if name == "about":
        return text(json.dumps({"pid": os.getpid(), "argv": sys.argv[1:]}))
    raise Refusal(-32602, f"Unknown tool: {name}")


def result_of(method, params, peer):
    if method == "initialize":
        if "stateless_only" in FAULTS:
            raise Refusal(-32022, "Unsupported protocol version")
        known = HANDSHAKES[:1] if "oldest_only" in FAULTS else HANDSHAKES
        revision = params["protocolVersion"] if params["protocolVersion"] in known else known[-1]
        revision = "1999-01-01" if "unknown_revision" in FAULTS else revision
        return {"protocolVersion": revision, "serverInfo": IDENTITY, **ABOUT}
    if method == "server/discover" and not FAULTS & {"handshake_only", "oldest_only"}:
        if "dies_of_discover" in FAULTS:
            os._exit(1)
        return {"supportedVersions": [STATELESS], **ABOUT}
    if method == "ping":
        return {}
    if method == "tools/list":
        return list_tools(params.get("cursor"))
    if method == "tools/call":
        return call(params, peer)
    if method == "resources/list":
        return {"resources": [{"uri": "note://first", "name": "first"}]}
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": "note://{name}", "name": "note"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "mimeType": "text/plain", "text": "a note"}]}
    if method == "prompts/list":
        return {"prompts": [{"name": "greet"}]}
    if method == "prompts/get":
        greeting = f"Hello, {params.get('arguments', {}).get('name', 'you')}"
        return {"messages": [{"role": "user", "content": {"type": "text", "text": greeting}}]}
    raise Refusal(-32601, "Method not found")


def is_echo(request):
    return request.get("params", {}).get("name") == "echo"


def replies_to(request, peer):
    """The encoded messages that answer a request."""
    params = request.get("params", {})
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    try:
        reply["result"] = result_of(request["method"], params, peer)
        if REVISION_KEY in params.get("_meta", {}):
            meta = {"io.modelcontextprotocol/serverInfo": IDENTITY}
            reply["result"] = {
                "resultType": "complete",
                "_meta": meta,
                "ttlMs": 0,
                "cacheScope": "private",
                **reply["result"],
            }
    except Refusal as refusal:
        reply["error"] = {"code": refusal.args[0], "message": refusal.args[1]}
    except (KeyError, TypeError) as error:
        reply["error"] = {"code": -32602, "message": f"Invalid arguments: {error}"}
    faults = FAULTS if is_echo(request) else set()
    if "wrong_id" in faults:
        reply["id"] += 1000
    if "string_id" in faults:
        reply["id"] = str(reply["id"])
    if "no_jsonrpc" in faults:
        del reply["jsonrpc"]
    if "result_and_error" in faults:
        reply["error"] = None
    if "empty_reply" in faults:
        del reply["result"]
    data = json.dumps([reply] if "batch" in faults else reply, indent=1 if "pretty" in faults else None).encode()
    if "latin1" in faults:
        data = data.replace(b'"content"', b'"caf\xe9": 1, "content"')
    if "deep" in faults:
        data = data.replace(b'"content"', b'"deep": ' + b"[" * 100_000 + b"]" * 100_000 + b', "content"')
    return [data, data] if "double_reply" in faults else [data]


class Stdio:
    def tell(self, message):
        out(json.dumps(message).encode() + b"\n")

    announce = tell

    def hear(self):
        return json.loads(sys.stdin.readline())

    def serve(self):
        while line := sys.stdin.readline():
            request = json.loads(line)
            if "id" in request and "method" in request:
                ending = b"" if "no_newline" in FAULTS and is_echo(request) else b"\n"
                out(b"".join(data + ending for data in replies_to(request, self)))
        if "farewell" in FAULTS:
            out(b"goodbye")
        if FAULTS & {"ignore_eof", "ignore_sigterm"}:
            time.sleep(600)


class Http(BaseHTTPRequestHandler):
    """Tool calls are answered with a stream of events, and all else with plain JSON."""

    answers = queue.Queue()
    announcements = queue.Queue()
    held_back = queue.Queue()
    is_streaming = False

    def log_message(self, *arguments):
        pass

    def respond(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, data=b""):
        if not self.is_streaming:
            self.is_streaming = True
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream; charset=utf-8")
            self.end_headers()
        self.wfile.write(data)

    def event(self, data):
        self.stream(b": a comment\r\nevent: message\r\ndata: " + data.replace(b"\n", b"\r\ndata: ") + b"\r\n\r\n")

    def tell(self, message):
        self.event(json.dumps(message).encode())

    def hear(self):
        return self.answers.get()

    def announce(self, message):
        (self.announcements.put if self.headers["Mcp-Session-Id"] else self.tell)(message)

    def objection(self, request):
        params = request.get("params", {})
        if "token" in FAULTS and self.headers["Authorization"] != os.environ["AUTHORIZATION"]:
            return 401, f"bad credentials: {self.headers['Authorization']}"
        if self.headers["MCP-Protocol-Version"] == STATELESS:
            name = params.get("name", params.get("uri"))
            is_routed = (self.headers["Mcp-Method"], self.headers["Mcp-Name"]) == (request["method"], name)
            return None if is_routed else (400, "the headers do not match the body")
        if request.get("method") == "initialize":
            return None
        if self.headers["Mcp-Session-Id"] != SESSION or self.headers["MCP-Protocol-Version"] not in HANDSHAKES:
            return 400, "no session or revision"
        if "lost_session" in FAULTS and is_echo(request):
            return 404, json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32001, "message": "No session"}})
        return (500, "Internal Server Error") if "http_500" in FAULTS and is_echo(request) else None

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        faults = FAULTS if is_echo(request) else set()
        if "redirect" in FAULTS:
            self.respond(307, Location="/elsewhere")
        elif objection := self.objection(request):
            self.respond(objection[0], objection[1].encode())
        elif "method" not in request:
            self.answers.put(request)
            self.respond(202)
        elif "id" not in request or "accepted_only" in faults:
            self.respond(202)
        elif "html" in faults:
            self.respond(200, b"<h1>Welcome</h1>", "text/html")
        elif "not_http" in faults:
            self.wfile.write(b"hello there\r\n\r\n")
        elif "cut_stream" in faults:
            self.stream(b'data: {"jsonrpc":\n')
        elif "empty_stream" in faults:
            self.stream()
        elif "resumed" in faults:
            self.held_back.put(replies_to(request, self)[0])
            self.stream(b"id: 7\nretry: 10\ndata:\n\n")
        elif request["method"] == "tools/call":
            for data in replies_to(request, self):
                self.event(data)
        else:
            session = {"Mcp-Session-Id": SESSION} if request["method"] == "initialize" else {}
            self.respond(200, replies_to(request, self)[0], **session)

    def do_GET(self):
        self.stream()
        if self.headers["Last-Event-ID"] == "7":
            self.event(self.held_back.get())
            return
        while True:
            self.tell(self.announcements.get())

    def do_DELETE(self):
        print("ended", self.headers["Mcp-Session-Id"], file=sys.stderr, flush=True)
        self.respond(200)


def main():
    if "startup_exit" in FAULTS:
        sys.exit("Invalid JSON in config file")
    if "startup_hang" in FAULTS:
        time.sleep(600)
    if "banner" in FAULTS:
        out(b"Server ready")
    if "ignore_sigterm" in FAULTS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if FAULTS & {"leak", "daemon"}:
        subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, start_new_session="daemon" in FAULTS)
    if "--http" in sys.argv:
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--http") + 1])), Http).serve_forever()
    else:
        Stdio().serve()


if __name__ == "__main__":
    main()
