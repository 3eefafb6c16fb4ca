"""`assay mcp check`: check a server without a test file."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from assay import Secrets
from assay.files.durations import parse_duration
from assay.files.terminal import Styler
from assay.formats.mcp.commands.server_options import ServerCommand, converted, launch_of, server_options
from assay.formats.mcp.inspection import CHECK_TITLES, Findings, Inspection, inspect, report_lines
from assay.process.isolated import run_guarded
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor
from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import REVISIONS


def _parse_calls(texts: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    calls = []
    for text in texts:
        name, equals, written = text.partition("=")
        try:
            arguments = json.loads(written) if equals else {}
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the arguments of {name!r} are not valid JSON: {error}") from None
        if not (name and isinstance(arguments, dict)):
            raise ValueError("""it should look like NAME, or NAME='{"key": "value"}'""")
        calls.append((name, arguments))
    return calls


def _parse_timeout(text: str) -> float:
    seconds = parse_duration(text)
    if not 0 < seconds <= 86400:
        raise ValueError("it must be above 0, and at most a day")
    return seconds


def _check_switches(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, demand in reversed(CHECK_TITLES.items()):
        flag = f"--no-{name.replace('_', '-')}-check"
        function = click.option(flag, name, is_flag=True, help=f"Skip the check: {demand}.")(function)
    return function


@click.command("check", cls=ServerCommand)
@click.option(
    "--call",
    "calls",
    metavar="NAME[=JSON]",
    multiple=True,
    callback=converted(_parse_calls),
    help="Call this tool, which must succeed.",
)
@click.option(
    "--protocol", metavar="REVISION", type=click.Choice(REVISIONS), help=f"Insist on one of {', '.join(REVISIONS)}."
)
@click.option(
    "--timeout",
    metavar="T",
    default="10s",
    show_default=True,
    callback=converted(_parse_timeout),
    help="For start-up, and for each listing and call.",
)
@_check_switches
@server_options
def check_command(
    server: tuple[str, ...],
    headers: dict[str, str],
    variables: dict[str, str],
    calls: list[tuple[str, dict[str, Any]]],
    protocol: str | None,
    timeout: float,
    **switched_off: bool,
) -> int:
    """Check a server without a test file.

    No tool is called unless you ask. Exits 0 with at most warnings, else 1.
    """
    launch = dataclasses.replace(launch_of(server, headers, variables), startup_timeout_s=timeout)
    checks = Checks(**{name: not off for name, off in switched_off.items()})
    inspection = Inspection(launch=launch, checks=checks, revision=protocol, calls=calls, timeout_s=timeout)

    def job(supervisor: Supervisor) -> Findings:
        with contextlib.closing(Processes(supervisor)) as processes:
            return inspect(inspection, processes)

    findings = run_guarded(job)
    secrets = Secrets(launch.secrets())
    given = {"env": os.environ, "arguments": [arguments for _, arguments in calls], "secrets": list(variables.values())}
    secrets.learn(given)
    print("\n".join(report_lines(findings, inspection, secrets, Styler(sys.stdout))))
    return 1 if findings.errors else 0
