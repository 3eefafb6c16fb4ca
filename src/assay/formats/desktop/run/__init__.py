"""Carrying out a scenario: its steps, their calls and sentences, and its verdict."""
