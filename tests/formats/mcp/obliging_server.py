"""A stdio server that answers whatever a call's arguments tell it to, and is a small workbench if given a config."""

import json
import os
import subprocess
import sys
import time

TOOLS = [
    {"name": "say", "title": "Say", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}},
    {"name": "give", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def said(text, **more):
    return {"content": [{"type": "text", "text": text if isinstance(text, str) else json.dumps(text)}], **more}


def call(name, arguments, request):
    match name:
        case "say":
            time.sleep(arguments.get("after_s", 0))
            return said(arguments["text"])
        case "give":
            return arguments
        case "refuse":
            return send(id=request["id"], error=arguments)
        case "ask":
            send(id=f"question {request['id']}", **arguments)
            return said(json.loads(sys.stdin.readline()).get("result"))
        case "tell":
            send(**arguments)
        case "log":
            print(arguments["text"], file=sys.stderr, flush=True)
        case "about":
            return said({"pid": os.getpid(), "cwd": os.getcwd(), "args": sys.argv[1:], "x": os.environ.get("X")})
        case "cat":
            with open(arguments["path"]) as file:
                return said(file.read())
        case "write":
            try:
                open(arguments["path"], "w").close()
            except OSError as error:
                return said(error.strerror, isError=True)
        case "crash":
            print("out of cheese", file=sys.stderr, flush=True)
            sys.exit(7)
        case "hang":
            return None
        case "leak":
            subprocess.Popen(["sleep", "60"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        case "open_toolbox":
            toolbox = arguments["toolbox"]
            if not TOOLBOXES.get(toolbox):
                return said(f"Failed to connect in '{toolbox}'", isError=True)
            return said({"tools": [{**tool, "toolbox": toolbox, "server": "s"} for tool in TOOLS]})
        case "use_tool":
            tool = arguments["tool"]
            if tool["name"] != "say":
                return said("no tool '{name}' in '{server}' of '{toolbox}'".format(**tool), isError=True)
            return call("say", arguments["arguments"], request)
    return said("done")


def answer(request):
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            return {
                "protocolVersion": max(params["protocolVersion"], "2025-06-18"),
                "capabilities": {"tools": {}, "resources": {}, "prompts": {}, "logging": {}},
                "serverInfo": {"name": "obliging", "version": "1"},
                "instructions": "Toolboxes: good-one",
            }
        case "tools/list":
            return {"tools": TOOLS}
        case "tools/call":
            return call(params["name"], params.get("arguments", {}), request)
        case "resources/list":
            return {"resources": [{"name": "note", "uri": "note://a"}]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"name": "notes", "uriTemplate": "note://{id}"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": f"read {params['uri']}"}]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": said(f"Hi {params['arguments']['who']}")["content"][0]}]}
        case "ping":
            return {}
    return send(id=request["id"], error={"code": -32601, "message": "Method not found"})


TOOLBOXES = {}
if "WORKBENCH_CONFIG" in os.environ:
    try:
        with open(os.environ["WORKBENCH_CONFIG"]) as config:
            TOOLBOXES = json.load(config)["toolboxes"]
    except ValueError:
        sys.exit("Invalid JSON in config file")

while line := sys.stdin.readline():
    message = json.loads(line)
    if "id" not in message:
        send(method="notifications/heard", params={"method": message["method"]})
    elif (result := answer(message)) is not None:
        send(id=message["id"], result=result)
