"""Cram and prysk `.t` files.

It imports only what `assay` exports, and its own modules by relative names, so a copy of this folder is a plugin.

plugin.py declares the format and finds its files, settings.py reads `.cramrc`, and transcript.py reads and rewrites a
file. shell.py runs its commands, matching.py compares their lines, and policy.py gives the verdict.
"""
