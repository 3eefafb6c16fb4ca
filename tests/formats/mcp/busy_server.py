"""A server that works on several requests at once and runs tasks, in both eras: `right|wrong [PORT]`.

As `wrong` it keeps to the protocol, but each tool has a bug.
"""

import itertools
import json
import queue
import sys
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WRONG = sys.argv[1] == "wrong"
META = "io.modelcontextprotocol/"
NAMES = ["add", "put", "drop", "stored", "ripen", "ticket", "meet", "slow", "stopped", "count", "nap", "modes", "job"]
TOOLS = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in NAMES]
TOOLS[-1] |= {"execution": {"taskSupport": "optional"}}
QUESTION = {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}}
INFO = {"name": "busy", "version": "1"}

declared, store, looks, stopped, tasks = {}, set(), Counter(), set(), {}
cancels, answers, numbers = defaultdict(threading.Event), queue.Queue(), itertools.count(1)
meeting, one_at_a_time, writing = threading.Barrier(2), threading.Lock(), threading.Lock()


def said(text, **more):
    return {"content": [{"type": "text", "text": str(text)}], **more}


class Request:
    def __init__(self, message, write, is_heard=lambda: True):
        self.id, self.method, self.params = message["id"], message["method"], message.get("params", {})
        self.meta = self.params.get("_meta", {})
        self.is_stateless = f"{META}protocolVersion" in self.meta
        self.capabilities = self.meta.get(f"{META}clientCapabilities", declared)
        self.write, self.is_heard = write, is_heard

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def serve(self):
        result = self.answer()
        if result is not None:
            self.send(id=self.id, result={"resultType": "complete", **result} if self.is_stateless else result)

    def answer(self):
        hints = {"ttlMs": 0, "cacheScope": "private"} if self.is_stateless else {}
        match self.method:
            case "initialize":
                declared.update(self.params["capabilities"])
                offers = {"tools": {}, "tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}}
                return {"protocolVersion": "2025-11-25", "capabilities": offers, "serverInfo": INFO}
            case "server/discover":
                offers = {"tools": {}, "extensions": {f"{META}tasks": {}}}
                info = {f"{META}serverInfo": INFO}
                return {"supportedVersions": ["2026-07-28"], "capabilities": offers, "_meta": info, **hints}
            case "tools/list":
                return {"tools": TOOLS, **hints}
            case "tools/call":
                return self.call(self.params["name"], **self.params["arguments"])
        return self.about_task(tasks[self.params["taskId"]])

    def progress(self, amount, message):
        if "progressToken" in self.meta:
            report = {"progressToken": self.meta["progressToken"], "progress": amount, "message": message}
            self.send(method="notifications/progress", params=report)

    def call(self, name, key="", a=0, b=0):
        match name:
            case "add":
                return said(abs(a) + b if WRONG else a + b)
            case "put" | "drop":
                if WRONG and key == f"no {name}":
                    return said("locked", isError=True)
                (store.add if name == "put" else store.discard)(key)
            case "stored":
                return said(key in store)
            case "ripen":
                looks[key] += 1
                return said("ripe" if looks[key] >= 3 and not WRONG else "green")
            case "ticket":
                return said("Opened." if WRONG else "Opened ticket 42.")
            case "meet":
                try:
                    with one_at_a_time if WRONG else threading.Lock():
                        meeting.wait(0.1 if WRONG else 10)
                except threading.BrokenBarrierError:
                    return said("alone")
                return said(f"met {key}")
            case "slow":
                return self.work_slowly(key)
            case "stopped":
                return said(key in stopped)
            case "count":
                for amount, message in enumerate(["save", "check"] if WRONG else ["check", "save"], 1):
                    if not (WRONG and key == "silent"):
                        self.progress(amount, message)
            case "nap":
                time.sleep(1.05 if WRONG else 0)
            case "modes":
                return said("form" if WRONG else " ".join(self.capabilities["elicitation"]))
            case "job":
                return self.start_task(key)
        return said("done")

    def work_slowly(self, key):
        if WRONG and key == "early":
            return said("done")
        self.progress(1, "begun")
        while not cancels[self.id].wait(0.01) and self.is_heard():
            pass
        if not WRONG:
            stopped.add(key)
        return None

    def start_task(self, key):
        may = f"{META}tasks" in self.capabilities.get("extensions", {}) if self.is_stateless else "task" in self.params
        if not may or (WRONG and key == "inline"):
            return said("built")
        name = f"task-{next(numbers)}"
        tasks[name] = {"id": name, "key": key, "status": "working", "looks": 0}
        state = self.state_of(tasks[name])
        return {"resultType": "task", **state} if self.is_stateless else {"task": state}

    def state_of(self, task):
        times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2026-01-01T00:00:00Z")
        pace = {"ttlMs": 60000, "pollIntervalMs": 10} if self.is_stateless else {"ttl": 60000, "pollInterval": 10}
        return {"taskId": task["id"], "status": task["status"], **times, **pace}

    def about_task(self, task):
        key, related = task["key"], {f"{META}related-task": {"taskId": task["id"]}}
        result = said("broken" if WRONG and key in ("", "ask") else "built")
        match self.method:
            case "tasks/cancel":
                task["status"] = "completed" if WRONG else "cancelled"
                return {} if self.is_stateless else self.state_of(task)
            case "tasks/update":
                if self.params["inputResponses"]["go"]["action"] == "accept":
                    task["status"] = "completed"
                return {}
            case "tasks/result":
                if task["status"] == "input_required":
                    self.send(id="go", method="elicitation/create", params={**QUESTION, "_meta": related})
                    assert answers.get()["_meta"] == related
                    task["status"] = "completed"
                return {**result, "_meta": related}
        task["looks"] += 1
        if task["status"] == "working" and task["looks"] > 1 and key != "endless":
            ending = "failed" if WRONG and key == "status" else "completed"
            task["status"] = "input_required" if key == "ask" else ending
        inline = {
            "completed": {"result": result},
            "failed": {"error": {"code": -32603, "message": "broken"}},
            "input_required": {"inputRequests": {"go": {"method": "elicitation/create", "params": QUESTION}}},
        }
        return self.state_of(task) | (inline.get(task["status"], {}) if self.is_stateless else {})


def take(message):
    """Whether it is a request, which is left to the caller."""
    if "method" not in message:
        answers.put(message["result"])
    elif message["method"] == "notifications/cancelled":
        cancels[message["params"]["requestId"]].set()
    return "id" in message and "method" in message


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not take(message):
            self.begin(202)
            return
        request = Request(message, lambda text: self.put(f"data: {text}\n\n"))
        if request.is_stateless:
            request.is_heard = lambda: self.put(":\n\n")
            if self.headers["Mcp-Name"] != request.params.get("taskId", request.params.get("name")):
                self.begin(400)
                return
        self.begin(200)
        request.serve()

    def do_GET(self):
        self.begin(405)

    def begin(self, status):
        self.send_response(status)
        if status == 200:
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("X-Accel-Buffering", "no")
        self.end_headers()

    def put(self, text):
        try:
            self.wfile.write(text.encode())
        except OSError:
            return False
        return True

    def log_message(self, *_):
        pass


def write_line(text):
    with writing:
        print(text, flush=True)


if sys.argv[2:]:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
for line in sys.stdin:
    if take(message := json.loads(line)):
        threading.Thread(target=Request(message, write_line).serve, daemon=True).start()
