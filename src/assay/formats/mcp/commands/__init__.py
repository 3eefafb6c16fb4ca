"""`assay mcp` and its subcommands."""
