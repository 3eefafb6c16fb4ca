"""A host's config file, which is JSON with comments."""

import json

from assay.formats.mcp.host_config import host_server
from fuzz.scratch import saved
from fuzz.verdicts import refusal

PARSER = ["formats/mcp/host_config.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [
    b'// Ours.\n{"mcpServers": {"s": {"command": "a b", "args": ["${workspaceFolder}", "//x",], /* c */\n'
    b'"cwd": "d", "env": {"K": "${input:k}", "H": "${env:H}"},}}}',
    b'{"mcp": {"servers": {"s": {"transport": "http", "serverUrl": "http://127.0.0.1/", "headers": {"A": "b"}}}}}',
]


def check(data):
    refusal(host_server, saved("mcp.json", data), "mcp.json", "s")
    word = "a" + data.decode(errors="replace").replace("$", "").replace("\0", "")
    config = json.dumps({"servers": {"s": {"command": "a", "args": [word]}}})
    server = host_server(saved("mcp.json", config.encode()), "mcp.json", "s")
    assert list(server["args"]) == [word], "a string was taken for a comment or a last comma"
