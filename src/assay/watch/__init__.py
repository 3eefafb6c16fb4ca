"""`assay run --watch`: waiting for saves, and rerunning what they affect."""
