"""The side of tc suites in `assay fuzz`."""
