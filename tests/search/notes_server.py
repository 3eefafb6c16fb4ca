"""An MCP server of notes with random ids: `notes_server.py [BUG ...]`. It logs each call to $CALLS, if that is set."""

import json
import os
import sys
import time

BUGS = set(sys.argv[1:])
NOTES, DELETED = {}, set()


def takes(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
TOOLS = {
    "create": {"inputSchema": takes(title=TEXT)},
    "get": {"inputSchema": takes(id=TEXT)},
    "delete": {"inputSchema": takes(id=TEXT)},
    "half": {"inputSchema": takes(n=INTEGER), "outputSchema": takes(half=INTEGER)},
    "wipe": {"inputSchema": takes()},
    "locked": {"inputSchema": takes()},
}


def create(title):
    if "noise" in BUGS and not title.isascii():
        print("a title that is not ASCII", flush=True)
    if "hang" in BUGS and not title:
        time.sleep(600)
    if "leak" in BUGS and not title and not os.fork():
        os.closerange(0, 3)
        time.sleep(600)
    key = os.urandom(8).hex()
    NOTES[key] = {"id": key, "title": title.strip() if "strip" in BUGS else title, "made": time.time()}
    return {"id": key}


def get(id):
    if "stale" in BUGS and id in DELETED:
        raise RuntimeError("the index is stale")
    return NOTES[id] | {"reader": os.environ.get("NOTES_TOKEN")}


def delete(id):
    del NOTES[id]
    DELETED.add(id)
    return {"left": len(NOTES)}


def half(n):
    return {"half": None if "schema" in BUGS and n < 0 else n // 2}


def wipe():
    NOTES.clear()
    return {}


def locked():
    raise KeyError("no API key")


def call(name, arguments):
    if "CALLS" in os.environ:
        with open(os.environ["CALLS"], "a") as log:
            print(name, file=log)
    types = {
        key: {"string": str, "integer": int}[of["type"]] for key, of in TOOLS[name]["inputSchema"]["properties"].items()
    }
    if {key: type(value) for key, value in arguments.items()} != types:
        if "rule" in BUGS:
            return {"isError": True, "content": "bad arguments"}
        return {"isError": True, "content": [{"type": "text", "text": "bad arguments"}]}
    try:
        value = globals()[name](**arguments)
    except KeyError as error:
        return {"isError": True, "content": [{"type": "text", "text": f"there is no {error}"}]}
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "initialize":
        info = {"name": "notes", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, **tool} for name, tool in TOOLS.items()]}
    elif request["method"] == "tools/call":
        result = call(params["name"], params["arguments"])
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
