"""A stdio server that does all that makes a session hard to replay. CHANGE names a tool that then answers wrongly."""

import base64
import json
import os
import secrets
import sys
import time
from datetime import datetime

CHANGE = os.environ.get("CHANGE")
NAMES = ["slow", "wait", "release", "ask", "clock", "stamped", "open", "close", "commit", "digest", "job"]
TASK = {"taskId": secrets.token_hex(8), "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z"}
HANDLES = [secrets.token_hex(12) for _ in range(2)]
client, waiting = {}, []


def say(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)


def text(name, words):
    return {"content": [{"type": "text", "text": f"not {words}" if name == CHANGE else words}]}


def call(number, name, arguments):
    now = datetime.now()
    match name:
        case "wait":
            waiting.append(number)
        case "release":
            say(id=number, result=text(name, "released"))
            say(id=waiting.pop(), result=text("wait", "woken"))
        case "ask":
            say(id=f"q{number}", method="sampling/createMessage", params={"messages": [], "maxTokens": 1})
            answer = json.loads(sys.stdin.readline())
            if "id" in answer:
                return text(name, json.dumps(answer.get("result", answer.get("error"))) + " was said")
        case "clock":
            return text(name, f"{now:%a %b %d %Y %H:%M:%S.%f}, {now!r}, {time.time()}; we open at 2020-01-02")
        case "stamped":
            blob = base64.b64encode(f"made at {now:%H:%M:%S.%f}".encode()).decode()
            resource = {"type": "resource", "resource": {"uri": "a://b", "blob": blob}}
            return {"content": [*text(name, f"made at {now:%H:%M:%S.%f}")["content"], resource]}
        case "open":
            return text(name, f"Opened {HANDLES[0]} and {HANDLES[1]}.")
        case "close":
            return text(name, f"Closed number {HANDLES.index(arguments['which'])}")
        case "commit":
            return text(name, f"Committed as {secrets.token_hex(20)}")
        case "digest":
            return text("", ("1a" if name == CHANGE else "2b") * 20)
        case "job":
            return {"task": TASK | {"status": "working", "ttl": 1000}}
    return None


def answer(number, method, params):
    match method:
        case "initialize":
            client.update(params["capabilities"])
            offered = {"tools": {}, "logging": {}, "tasks": {"requests": {"tools": {"call": {}}}}}
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": offered,
                "serverInfo": {"name": "s", "version": "1"},
            }
        case "tools/list":
            names = NAMES + ["login"] * ("url" in client.get("elicitation", {}))
            tool = {"inputSchema": {"type": "object"}, "execution": {"taskSupport": "optional"}}
            return {"tools": [{"name": name, **tool} for name in names]}
        case "tools/call":
            return call(number, params["name"], params.get("arguments"))
        case "tasks/get":
            return TASK | {"status": "completed", "ttl": 1000}
        case "tasks/result":
            return text("job", "done") | {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": TASK["taskId"]}}}
    return {}


for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "notifications/cancelled":
        say(id=message["params"]["requestId"], error={"code": -32800, "message": "Request cancelled"})
    elif "id" in message and (result := answer(message["id"], message["method"], message.get("params"))) is not None:
        say(id=message["id"], result=result)
