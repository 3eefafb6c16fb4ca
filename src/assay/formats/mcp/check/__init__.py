"""`assay mcp check`: what can be learnt of a server without a test file."""
