"""`assay mcp`: the commands for MCP servers that need no test file."""

import json

import click

from assay.cli.lazy_group import LazyGroup


@click.group(
    "mcp",
    cls=LazyGroup,
    modules={
        "check": "assay.formats.mcp.commands.check",
        "record": "assay.formats.mcp.commands.record",
        "schema": "assay.formats.mcp.commands.group",
    },
)
def mcp_command() -> None:
    """Check an MCP server, or record a test of one."""


@click.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of test files, for editors."""
    from assay.formats.mcp.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))
