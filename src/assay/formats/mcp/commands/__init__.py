"""`assay mcp` and its commands."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from assay import AssayError, Secrets
from assay.files.durations import parse_duration
from assay.files.terminal import Styler, one_line, plural
from assay.files.text import read_bytes
from assay.files.validation import read_document
from assay.files.writing import record
from assay.formats.mcp.commands.check import check_command
from assay.formats.mcp.commands.record import record_command
from assay.formats.mcp.grammar import json_schema
from assay.formats.mcp.inspection import CHECK_TITLES, Findings, Inspection, inspect, report_lines
from assay.formats.mcp.record.proxy import relay
from assay.formats.mcp.record.recording import TEST_NAME, Recording
from assay.formats.mcp.record.traffic import Traffic
from assay.process.http_client import HttpAddress
from assay.process.isolated import run_guarded
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor
from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.server import Launch


@click.group("mcp", commands=[check_command, record_command])
def mcp_command() -> None:
    """Check an MCP server, or record a test of one."""


@mcp_command.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of test files, for editors."""
    print(json.dumps(json_schema(), indent=2))
