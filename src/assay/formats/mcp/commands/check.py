"""`assay mcp check`: check a server without a test file."""

import dataclasses
import fnmatch
import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import click

import assay
from assay.files.terminal import Styler, print_problems
from assay.formats.mcp import CHECK
from assay.formats.mcp.check.printing import report_lines
from assay.formats.mcp.check.survey import OPTIONAL_PROBES, RESPONDS, Inspection
from assay.formats.mcp.commands.listing import parse_timeout
from assay.formats.mcp.commands.server_options import ServerCommand, converted, launch_of, reach_options, server_options
from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.rules.catalogue import RULES, checks_of
from assay.protocols.mcp.server import Launch

_SWITCHES = {
    "stdout": "only protocol on stdout",
    "eof": "exit on end of input",
    "leaks": "no leaked child",
    "output_schema": "output that fits its schema",
    "pagination": "pagination that ends",
    "replies": "well-formed replies",
}
_ALL = "all"


class _CheckCommand(ServerCommand, assay.Command):
    """Takes a server last, and some of the options of `assay run`."""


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


def _parse_rules(patterns: Iterable[str]) -> frozenset[str]:
    ids: set[str] = set()
    for pattern in patterns:
        matched = set(fnmatch.filter(RULES, pattern)) - {RESPONDS}
        if not matched:
            remedy = assay.suggestion(pattern, RULES.keys() - {RESPONDS}, "-v lists the rules")
            raise ValueError(f"no rule that can be skipped is named {pattern!r}; {remedy}")
        ids |= matched
    return frozenset(ids)


def _check_switches(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, demand in reversed(_SWITCHES.items()):
        flag = f"--no-{name.replace('_', '-')}-check"
        function = click.option(flag, f"no_{name}", is_flag=True, help=f"Skip the check: {demand}.")(function)
    return function


@click.command("check", cls=_CheckCommand, takes=["targets", "reports", "verbose"])
@click.option(
    "--call",
    "calls",
    metavar="NAME[=JSON]",
    multiple=True,
    callback=converted(_parse_calls),
    help="Call this tool, which must succeed, and must refuse invalid arguments.",
)
@click.option(
    "--protocol",
    "protocols",
    metavar="REVISION",
    multiple=True,
    type=click.Choice([*REVISIONS, _ALL]),
    help=f"Insist on one of {', '.join(REVISIONS)}; or all that it speaks.",
)
@click.option(
    "--timeout",
    metavar="T",
    default="10s",
    show_default=True,
    callback=converted(parse_timeout),
    help="For start-up, for each request and for the exit.",
)
@click.option(
    "--skip",
    metavar="RULE",
    multiple=True,
    callback=converted(_parse_rules),
    help="Leave out a rule, or a glob of them.",
)
@click.option("--no-probes", is_flag=True, help="Only connect, list and make the named calls.")
@_check_switches
@server_options
def check_command(
    calls: list[tuple[str, dict[str, Any]]],
    protocols: tuple[str, ...],
    timeout: float,
    skip: frozenset[str],
    no_probes: bool,
    options: dict[str, Any],
    **rest: Any,
) -> int:
    """Check a server against the specification, without a test file.

    No tool is called unless you ask. Exits 0 with at most warnings, else 1.
    """
    switches = {name: not rest.pop(f"no_{name}") for name in _SWITCHES}
    launch = _launch(rest, timeout, has_targets="targets" in options)
    inspection = Inspection(
        launch=launch,
        checks=checks_of(switches | dict.fromkeys(skip | OPTIONAL_PROBES if no_probes else skip, False)),
        revisions=REVISIONS if _ALL in protocols else sorted(set(protocols)) or [None],
        skips_unspoken=_ALL in protocols,
        calls=calls,
        timeout_s=timeout,
        secrets=_secrets(launch, rest["variables"], calls),
        command_line=["assay", *sys.argv[1:]],
    )
    verbose = bool(options.pop("verbose", 0))
    report = _run(inspection, options)
    takes_stdout = any(path in ("-", "/dev/stdout") for _, path in options.get("reports", ()))
    stream = sys.stderr if takes_stdout else sys.stdout
    print_problems(report.errors, report.warnings)
    print(*report_lines(report, Styler(stream), verbose=verbose), sep="\n", file=stream)
    return report.exit_code


def _launch(given: dict[str, Any], timeout: float, *, has_targets: bool) -> Launch:
    if has_targets and not (given["server"] or reach_options()):
        launch = Launch(env=os.environ | given["variables"], headers=given["headers"])
    else:
        launch = launch_of(**given)
    if _is_given("timeout") and "exit_timeout" not in reach_options():
        launch = dataclasses.replace(launch, exit_timeout_s=max(launch.exit_timeout_s, timeout))
    return dataclasses.replace(launch, startup_timeout_s=timeout, cwd=launch.cwd or os.getcwd())


def _secrets(launch: Launch, variables: dict[str, str], calls: list[tuple[str, dict[str, Any]]]) -> list[str]:
    given = {"arguments": [arguments for _, arguments in calls], "secrets": list(variables.values())}
    # Headers count only beside a URL, which a target may be going to give.
    with_url = dataclasses.replace(launch, url=launch.url or "http://target")
    return [*with_url.secrets(), *assay.secrets_in(given)]


def _is_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE


def _run(inspection: Inspection, options: dict[str, Any]) -> assay.Report:
    """A check leaves no workspace behind, and no result in one."""
    # A run that is stopped lets the signal take its course, which would leave the folder.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="assay-check-") as workspace:
        options = {**options, CHECK.name: inspection, "workspace": workspace, "unstored": True}
        return assay.run(**options)
