"""`assay mcp list`: all that a server offers, as JSON for `assay mcp diff`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import click

from assay.files.durations import parse_duration
from assay.files.json_text import dump_json
from assay.formats.mcp.commands.server_options import ServerCommand, converted, launch_of, server_options
from assay.formats.mcp.listings import ask_server
from assay.protocols.mcp.protocol import REVISIONS


def parse_timeout(text: str) -> float:
    seconds = parse_duration(text)
    if not 0 < seconds <= 86400:
        raise ValueError("it must be above 0, and at most a day")
    return seconds


def listing_options(function: Callable[..., Any]) -> Callable[..., Any]:
    protocol = click.option("--protocol", metavar="REVISION", type=click.Choice(REVISIONS), help="Insist on this one.")
    timeout = click.option(
        "--timeout",
        metavar="T",
        default="10s",
        show_default=True,
        callback=converted(parse_timeout),
        help="For start-up, and for each listing.",
    )
    return protocol(timeout(function))


@click.command("list", cls=ServerCommand)
@listing_options
@server_options
def list_command(protocol: str | None, timeout: float, **server: Any) -> int:
    """Print a server's tools, resources, templates and prompts as JSON."""
    launch = dataclasses.replace(launch_of(**server), startup_timeout_s=timeout)
    print(dump_json(ask_server(launch, protocol, None), indent="  "))
    return 0
