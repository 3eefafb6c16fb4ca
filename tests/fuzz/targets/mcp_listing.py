"""A saved listing, and its changes from another."""

from assay.formats.mcp.diff.changes import changes_between
from assay.formats.mcp.listings import read_listing
from fuzz.scratch import saved
from fuzz.verdicts import refusal

PARSER = ["formats/mcp/listings.py", "formats/mcp/diff/*.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [
    b'{"version": 1, "protocol": "2025-06-18", "capabilities": {"tools": {"listChanged": true}}, "tools": [{"name":'
    b' "a", "inputSchema": {"type": "object", "required": ["n"], "$defs": {"d": {"enum": [1, "x"]}}, "properties":'
    b' {"n": {"type": "integer", "minimum": 1}, "m": {"anyOf": [{"$ref": "#/$defs/d"}, {"type": ["array", "null"],'
    b' "items": {"pattern": "a"}}]}}}}], "prompts": [{"name": "p", "arguments": [{"name": "x", "required": true}]}]}',
    b'{"version": 1, "tests": {"t": {"list tools": {"tools": [{"name": "a", "annotations": {"title": "A"}}]}}}}',
]


def read(data):
    return read_listing(saved("listing.json", data), None)


def changes(old, new):
    """None for a schema that is past a limit."""
    found, problem = refusal(lambda: list(changes_between(old, new)), has_file=False)
    assert not problem or "a schema has more than" in problem.message, problem.message
    return found


def check(data):
    listing, problem = refusal(read, data, has_file=False)
    if problem:
        return
    assert not changes(listing, read(data)), "it differs from itself"
    other = read(SEEDS[0])
    changes(listing, other)
    changes(other, listing)
