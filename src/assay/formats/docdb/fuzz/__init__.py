"""What `assay fuzz` needs to search a database server."""
