"""Deciding checks from replies, window state, the accessibility tree and pixels."""
