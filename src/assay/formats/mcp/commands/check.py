"""`assay mcp check`."""

import contextlib
import dataclasses
import json
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from assay import Secrets
from assay.files.durations import parse_duration
from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.formats.mcp.commands.options import ServerCommand, converted, launch_of, server_options
from assay.formats.mcp.inspection import Findings, Inspection, inspect
from assay.process.capture import shorten
from assay.process.isolated import run_guarded
from assay.process.launch import describe_exit
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor
from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import REVISIONS

_CHECKS = {
    "stdout": "only protocol on stdout",
    "eof": "exit on end of input",
    "leaks": "no leaked child",
    "output_schema": "output that fits its schema",
    "pagination": "pagination that ends",
    "replies": "well-formed replies",
}
_EXCERPT_LENGTH = 4000


def _calls(texts: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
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


def _limit(text: str) -> float:
    if not 0 < (seconds := parse_duration(text)) <= 86400:
        raise ValueError("it must be above 0, and at most a day")
    return seconds


def _check_switches(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, demand in reversed(_CHECKS.items()):
        flag = f"--no-{name.replace('_', '-')}-check"
        function = click.option(flag, name, is_flag=True, help=f"Skip the check: {demand}.")(function)
    return function


@click.command("check", cls=ServerCommand)
@click.option(
    "--call",
    "calls",
    metavar="NAME[=JSON]",
    multiple=True,
    callback=converted(_calls),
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
    callback=converted(_limit),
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
    print("\n".join(_lines(findings, inspection, secrets, Styler(sys.stdout))))
    return 1 if findings.errors else 0


def _lines(findings: Findings, inspection: Inspection, secrets: Secrets, paint: Styler) -> Iterator[str]:
    if findings.server:
        counts = ", ".join(plural(count, noun) for noun, count in findings.counts.items())
        yield one_line(secrets.hide(f"{findings.server}: {counts}" if counts else findings.server))
    for name in findings.called:
        yield f"called {one_line(name)}"
    for label, colour, texts in (("warning:", "yellow", findings.warnings), ("error:", "red", findings.errors)):
        for text in texts:
            yield f"{paint(label, colour, 'bold')} {sanitize(secrets.hide(text))}"
    if findings.errors:
        if findings.exit_code is not None:
            yield f"the server {describe_exit(findings.exit_code)}"
        for title, text in (("stderr", findings.stderr), ("wire", findings.transcript)):
            if text.strip():
                yield paint(f"{title}:", "bold")
                yield textwrap.indent(sanitize(shorten(secrets.hide(text.rstrip()), _EXCERPT_LENGTH)), "    ")
    elif unchecked := _unchecked(inspection):
        yield f"not checked: {unchecked}"
    verdict = paint("failed", "red", "bold") if findings.errors else paint("passed", "green", "bold")
    yield f"{verdict}: {plural(len(findings.errors), 'error')}, {plural(len(findings.warnings), 'warning')}"


def _unchecked(inspection: Inspection) -> str:
    reasons = {} if inspection.calls else {"output_schema": "needs --call"}
    if inspection.launch.url:
        reasons |= dict.fromkeys(("stdout", "eof", "leaks"), "needs a command")
    reasons |= {name: "switched off" for name, on in inspection.checks._asdict().items() if not on}
    return ", ".join(f"{_CHECKS[name]} ({reason})" for name, reason in reasons.items())
