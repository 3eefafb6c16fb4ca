"""End-to-end tests of MCP servers, from `*.mcp.yaml` and `*.mcp.json` files."""

# The kind of the fixture that holds a file's server.
SHARED_SERVER = "mcp-server"
SNAPSHOT_SUFFIX = ".mcp.snap.json"
