"""`assay mcp` and its commands."""

import json

import click

from assay.formats.mcp.commands.check import check_command
from assay.formats.mcp.commands.diff import diff_command
from assay.formats.mcp.commands.listing import list_command
from assay.formats.mcp.commands.record import record_command
from assay.formats.mcp.grammar import json_schema


@click.group("mcp", commands=[check_command, record_command, list_command, diff_command])
def mcp_command() -> None:
    """Check an MCP server, record a test of one, or compare two."""


@mcp_command.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of test files, for editors."""
    print(json.dumps(json_schema(), indent=2))
