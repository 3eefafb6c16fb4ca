"""`assay fuzz` for MCP servers: an input is a sequence of tool calls, made to a fresh server."""
