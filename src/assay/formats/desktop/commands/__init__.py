"""`assay desktop` and its subcommands."""
