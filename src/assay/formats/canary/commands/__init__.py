"""Canary's commands. They work for every format, and `assay --help` leaves them out."""
