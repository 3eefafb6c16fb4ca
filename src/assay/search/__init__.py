"""The search of `assay fuzz`, for every format."""
