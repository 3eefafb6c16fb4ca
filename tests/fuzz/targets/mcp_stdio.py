"""What an MCP server writes to stdout."""

import io
import json
import math
from types import SimpleNamespace

from assay.files.json_text import dump_json
from assay.files.variables import mapped
from assay.model.secrets import Secrets
from assay.protocols.mcp.connection import RpcConnection
from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.protocol import LIST_KEYS
from assay.protocols.mcp.rules.watcher import Watcher
from assay.protocols.mcp.transport import LineBuffer, StdioTransport, TimeLimit, WireTranscript

PARSER = ["protocols/mcp/rules/shapes.py"]
EXAMPLES = None
RUNS = 5_000
_REPLY = b'{"jsonrpc":"2.0","id":1,"result":%b}\n'
SEEDS = [
    _REPLY % b'{"content":[{"type":"text","text":"secret"},{"type":"image","data":"YQ==","mimeType":"a"}]}',
    _REPLY % b'{"tools":[{"name":"a","inputSchema":{}}],"contents":[{"uri":"a","blob":"YQ=="}],"nextCursor":"b"}',
    _REPLY % b'{"messages":[{"role":"user","content":{"type":"resource","resource":{"uri":"a","text":"b"}}}]}',
    b'{"jsonrpc":"2.0","method":"a","params":{"n":1.5}}\n{"jsonrpc":"2.0","id":"s","method":"ping"}\r\n'
    + _REPLY % b"{}",
    b'ready {"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"a"}}\n[{"jsonrpc":"2.0","id":2,"result":{}}]\n',
]
_METHODS = (*LIST_KEYS, "tools/call", "resources/read", "prompts/get", "initialize", "server/discover")


def stdio_reply(data, step, checks):
    """The reply to request 1 and the faults, from a server that writes `data` in pieces and then exits."""
    frames, child, stream = LineBuffer(), SimpleNamespace(exit_code=None), io.BytesIO(data)

    def wait(done, timeout_s):
        while not done():
            frames.write(piece := stream.read(step))
            child.exit_code = None if piece else 0
        return True

    processes = SimpleNamespace(deadline=math.inf, wait=wait, write=lambda child, data, timeout_s: True)
    transport = StdioTransport(processes, child, frames)
    connection = RpcConnection(transport, processes=processes, child=child, transcript=WireTranscript(), checks=checks)
    try:
        reply = connection.request("ping", {}, limit=TimeLimit(processes, None), headers={}, subject="the call")
    except McpFault as fault:
        return None, [fault.message]
    frames.write(stream.read())
    connection.is_closed = True
    faults = [fault.message for fault in connection.final_faults()]
    shown = Secrets(["secret"]).hide(connection.transcript.text())
    assert "secret" not in shown, "the transcript holds a secret"
    return reply, faults


def check(data):
    reply, faults = stdio_reply(data, 1 << 16, Checks())
    assert repr((reply, faults)) == repr(stdio_reply(data, 7, Checks())), "it depends on how the bytes arrive"
    if reply and not faults:
        messages = [json.loads(line) for line in data.split(b"\n")[:-1]]
        (answer,) = (message for message in messages if "method" not in message)
        assert (answer["id"], answer.get("result"), answer.get("error")) == (1, *reply), "this was not the reply"
        dump_json(mapped(reply, str))
    reply, _ = stdio_reply(data, 1 << 16, Checks(stdout=False, replies=False))
    if reply and reply.result is not None:
        for method in _METHODS:
            watcher = Watcher(Checks(collects=True), is_stdio=True, quote=repr)
            watcher.sent({"id": 1, "method": method})
            watcher.received({"jsonrpc": "2.0", "id": 1, "result": reply.result})
