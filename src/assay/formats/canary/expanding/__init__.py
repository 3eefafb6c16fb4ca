"""Expanding what a script declares into specs, one for each case, and linking those of different files."""
