"""End-to-end tests of MCP servers, from `*.mcp.yaml` and `*.mcp.json` files."""

import os
from typing import Any

import assay

# The kind of the fixture that holds a file's server.
SHARED_SERVER = "mcp-server"
SNAPSHOT_SUFFIX = ".mcp.snap.json"

TOOL: "assay.Option[Any]" = assay.Option(
    "--tool", metavar="NAME", help="Call this tool of an MCP server. May be repeated.", multiple=True, stage="fuzz"
)
ALL_TOOLS: "assay.Option[bool]" = assay.Option(
    "--all-tools", help="Call every tool that the MCP server lists.", flag=True, stage="fuzz"
)
EXTERNAL_SERVER: "assay.Option[bool]" = assay.Option(
    "--external-server", help="Allow calls to an MCP server that assay did not start.", flag=True, stage="fuzz"
)

# The kind of the fixture that inspects a server for `assay mcp check`, and the option that holds what that was asked.
CHECK_SURVEYS = "mcp-check"
CHECK: "assay.Option[Any]" = assay.Option(
    "mcp_check",
    type=object,
    affects_verdict=False,
    secrets=lambda inspection: inspection.secrets,
    # Its cases come from no file, and without an argument the whole project would be searched.
    implies=lambda inspection: {"paths": (os.devnull,)},
)
