"""Staging a case's directory, running its script there, and judging how it ended."""
