"""`assay mcp record`: watching a real client's session, and writing it as a test file."""
