"""The model services' APIs."""
