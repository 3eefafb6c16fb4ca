"""`assay docdb` and its subcommands."""
