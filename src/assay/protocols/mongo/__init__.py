"""BSON, and a connection to a MongoDB-compatible server that adds nothing to a command."""
