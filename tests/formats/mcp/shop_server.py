"""An MCP server for a shop. The variable BUGS names those that it has."""

import json
import os
import signal
import sys

BUGS = os.environ.get("BUGS", "").split()
TOOLS = ("quote", "order", "stock", "greet1", "greet2", "receipt", "profile")


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def call(tool, amount):
    if "segv" in BUGS and amount < 0:
        os.kill(os.getpid(), signal.SIGSEGV)
    if "raise" in BUGS and amount == 0:
        raise ZeroDivisionError(f"no share of order {os.getpid()}")
    if "locked" in BUGS and amount >= 1000:
        return text(f"row {amount} is locked", isError=True)
    if "rpc" in BUGS and 500 <= amount < 1000:
        return {"error": {"code": -32603, "message": f"no shelf {amount}"}}
    shift = int("shift" in BUGS)
    if tool in ("quote", "order"):
        return text("done", structuredContent={"total": amount - ("total" in BUGS and amount > 100)})
    if tool == "receipt":
        return text(f"Receipt\nitems {amount + shift}\nThank you")
    if tool == "profile":
        return text(json.dumps({"odd": amount + shift * (amount % 2), "even": amount + shift * (1 - amount % 2)}))
    return text(f"{tool} {amount + shift}")


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}}
    if method == "tools/call":
        return call(params["name"], params["arguments"]["amount"])
    return {"error": {"code": -32601, "message": "no such method"}}


if "start" in BUGS:
    sys.exit("fatal: the price list is missing")
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
