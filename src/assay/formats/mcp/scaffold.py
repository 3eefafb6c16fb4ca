"""What `assay new --format mcp` writes: a test file, and a small server that it passes on."""

import json

from assay import NewTest, Scaffold

_TESTS = """\
server:
  command: [python3, server.py]  # Your own server goes here; or `url:` for one that is running.
tests:
  - name: lists its tools
    steps:
      - {list: tools, expect: {names: [greet]}}
  - name: greets by name
    steps:
      - {call: greet, args: {name: Ada}, expect: {text: "Hello, Ada!"}}
  - name: refuses to greet nobody
    steps:
      - {call: greet, expect: {error: name is required}}
"""

_SERVER = '''\
"""A stand-in for your MCP server, with one tool."""

import json
import sys

GREET = {
    "name": "greet",
    "description": "Greet someone by name.",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}


def answer(method, params):
    if method == "initialize":
        about = {"name": "greeter", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [GREET]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if params["name"] != "greet":
        return {"error": {"code": -32602, "message": "Unknown tool"}}
    name = params.get("arguments", {}).get("name")
    text = f"Hello, {name}!" if name else "name is required"
    return {"result": {"content": [{"type": "text", "text": text}], "isError": not name}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        reply = answer(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
'''


def _new(test: NewTest) -> dict[str, str]:
    test.require_template("mcp", "stdio")
    about = {"description": test.description, "tags": list(test.tags)}
    heading = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in about.items() if value)
    return {f"{test.name}.mcp.yaml": heading + _TESTS, "server.py": _SERVER}


def _init() -> dict[str, str]:
    return {"greeter/greeter.mcp.yaml": _TESTS, "greeter/server.py": _SERVER}


SCAFFOLD = Scaffold("mcp", {"stdio": "a small stdio server, and tests of its one tool"}, _new, _init)
