"""A small stdio server whose replies differ from run to run. NOTES_* variables change it."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime

AWKWARD = ["${HOME}", "$${x:-y}", "${1}", "<uuid>", "<any>", "<literal a>", "1e3", "no", "012", "a\\b\n\x1b é", ""]
CHANGE = os.environ.get("NOTES_CHANGE")
NAMES = ("create", "get", "ticket", "redeem", "sentence", "awkward", "echo", "token", "hang", "crash")
TOOLS = json.loads(os.environ.get("NOTES_TOOLS", "null")) or [
    {"name": name, "inputSchema": {"type": "object"}} for name in NAMES if name != CHANGE
]
notes = {}
ticket = random.randrange(1, 10**5)


def use(name, arguments):
    with open("calls", "a") as calls:
        print(name, file=calls)
    match name:
        case "create":
            key = str(uuid.uuid4())
            notes[key] = {"id": key, "made": datetime.now(UTC).isoformat(), "clock": time.time(), **arguments}
            return notes[key]
        case "get":
            return notes[next(reversed(notes)) if CHANGE == "wrong note" else arguments["id"]]
        case "ticket":
            return {"ticketId": ticket}
        case "redeem":
            return {ticket: "redeemed"}[arguments["ticketId"]]
        case "sentence":
            return f"{'Lost' if CHANGE == 'sentence' else 'Kept'} (as ${{x}}) {uuid.uuid4()} at {datetime.now(UTC)}"
        case "awkward":
            texts = [str(uuid.uuid4()) if (text, CHANGE) == ("<uuid>", "literal") else text for text in AWKWARD]
            return {"texts": texts, "link": {"$file": "nowhere"}}
        case "token":
            return f"your token is {os.environ['NOTES_LOGIN']}"
        case "hang":
            subprocess.Popen(["sleep", "300"], start_new_session=True)
            open("hanging", "w").close()
            time.sleep(300)
        case "crash":
            print("the shelf collapsed", os.environ.get("NOTES_LOGIN"), file=sys.stderr)
            sys.exit(7)
    return arguments


def call(params):
    try:
        value = use(params["name"], params.get("arguments") or {})
    except KeyError:
        return {"isError": True, "content": [{"type": "text", "text": "not found"}]}
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def answer(method, params):
    match method:
        case "initialize":
            hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            return {"result": {"protocolVersion": params["protocolVersion"], **hello}}
        case "tools/list":
            return {"result": {"tools": TOOLS}}
        case "tools/call":
            return {"result": call(params)}
    return {"error": {"code": -32601, "message": "no such method"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params"))}
        print(json.dumps(reply), flush=True)
