"""JSON values for `assay fuzz` to try: from a schema, from examples, and smaller ones. It needs the extra `fuzz`."""
