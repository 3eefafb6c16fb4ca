"""`assay mcp diff`: what two versions of a server offer, and which changes break its clients."""
