"""Turning what a person does on a desktop into a scenario."""
