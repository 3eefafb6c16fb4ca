"""A tool server with a made-up desktop, whose second monitor lies left of and above the origin.

Speaks stdio, or HTTP on loopback when given a file to write its port to. Logs calls to $PROJECT/calls.
The text to type is also its script: `crash`, `hang`, `mute`, `blind`, `cut`.
"""

import base64
import io
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from PIL import Image

MONITORS = [
    {"index": 0, "x": -200, "y": -20, "width": 200, "height": 100, "is_primary": False},
    {"index": 1, "x": 0, "y": 0, "width": 100, "height": 80, "is_primary": True},
]
WINDOWS = [
    {
        "handle": "41",
        "title": "a - Paint",
        "process_name": "paint",
        "bounds": {"x": -150, "y": 0, "width": 51, "height": 40},
    },
    {"handle": "42", "title": "Twin", "process_name": "twin", "bounds": {"x": 0, "y": 0, "width": 9, "height": 9}},
    {"handle": "43", "title": "Twin", "process_name": "twin", "bounds": {"x": 9, "y": 0, "width": 9, "height": 9}},
]
TYPES = {
    "mouse_control": {"x": "integer", "y": "integer"},
    "keyboard_control": {"text": "string", "key": "string", "sequence": "string", "repeat": "integer"},
    "window_management": {"title": "string", "handle": "string", "regex": "boolean", "x": "integer", "y": "integer"},
    "screenshot_control": {"target": "string", "monitorIndex": "integer", "windowHandle": "integer"},
}


def picture():
    data = io.BytesIO()
    Image.new("RGB", (300, 100), "teal").save(data, "PNG")
    return base64.b64encode(data.getvalue()).decode()


def reply_to(tool, arguments):
    action = arguments.get("action")
    if action == "list_monitors":
        return {"success": True, "monitors": MONITORS}
    if arguments.get("target") == "all_monitors":
        return {"success": True, "image_data": picture(), "composite_metadata": {"cursor_position": {"x": 5, "y": 6}}}
    if action not in ("list", "release_all"):
        with open(Path(os.environ["PROJECT"], "calls"), "a") as log:
            print(json.dumps(arguments), file=log)
    if action in ("find", "list"):
        found = [window for window in WINDOWS if arguments.get("title", "") in window["title"]]
        return {"success": True, "windows": found, "count": len(found)}
    if arguments.get("key") == "held":
        return {"success": False, "error_code": 11, "error": "The key is already held"}
    if arguments.get("text") == "blind":
        return {"success": False, "errorType": "search_incomplete", "error": "part of the tree could not be read"}
    if arguments.get("text") == "cut":
        return {"success": True, "text": "start", "elements": [{}], "truncated": True}
    if arguments.get("text") == "crash":
        os._exit(3)
    if arguments.get("text") == "hang":
        time.sleep(600)
    return {} if arguments.get("text") == "mute" else {"success": True}


def answer(request):
    params = request.get("params", {})
    if request["method"] == "initialize":
        info = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": schema(types)} for name, types in TYPES.items()]}
    else:
        result = {"content": [{"type": "text", "text": json.dumps(reply_to(params["name"], params["arguments"]))}]}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


def schema(types):
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in {"action": "string", **types}.items()},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer open-sesame":
            return self.send_error(401)
        body = answer(request).encode() if "id" in request else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    if sys.argv[1:]:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        Path(sys.argv[1]).write_text(f"{server.server_port}\n")
        server.serve_forever()
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            print(answer(message), flush=True)
