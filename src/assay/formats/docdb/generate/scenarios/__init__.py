"""Suites whose cases build on each other. They are written as plain JSON values, as a user would write them."""
