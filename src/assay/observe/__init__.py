"""Seeing what cases read, so that `--only changed` can skip those that nothing has changed for."""
