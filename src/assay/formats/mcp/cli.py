"""`assay mcp`: the commands that check a server, record a test of one, and print the files' schema."""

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

_SUFFIXES = (".mcp.yaml", ".mcp.json")


class ServerCommand(click.Command):
    """A command whose last argument is a server. A URL takes no arguments, so options may follow it too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = bool(args) and "--" not in args and _first_word_is_url(self, ctx, args)
        return super().parse_args(ctx, args)


def _first_word_is_url(command: click.Command, context: click.Context, args: list[str]) -> bool:
    context.allow_interspersed_args = False
    values, _, _ = command.make_parser(context).parse_args(list(args))
    words = values.get("server")
    return isinstance(words, tuple) and bool(words) and _is_url(words[0])


def _is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


def converted(convert: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A click callback from a function that raises ValueError."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


# Neither message repeats what was given, which may be a secret.
def _parse_headers(texts: Iterable[str]) -> dict[str, str]:
    headers = {}
    for text in texts:
        match = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*[:=]\s*([\t -~]*?)\s*", text, re.ASCII)
        if not match:
            raise ValueError("it should look like 'Name: value', on one line of ASCII")
        headers[match[1]] = match[2]
    return headers


def _parse_variables(texts: Sequence[str]) -> dict[str, str]:
    if any(text.find("=") < 1 for text in texts):
        raise ValueError("it should look like NAME=value")
    return dict(text.split("=", 1) for text in texts)


_SERVER_PARAMETERS = (
    click.option(
        "--header",
        "headers",
        metavar="'NAME: VALUE'",
        multiple=True,
        callback=converted(_parse_headers),
        help="Send this to a URL.",
    ),
    click.option(
        "--env",
        "variables",
        metavar="NAME=VALUE",
        multiple=True,
        callback=converted(_parse_variables),
        help="Add this to a command's environment.",
    ),
    click.argument("server", metavar="-- COMMAND... | URL", nargs=-1, required=True),
)


def server_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for decorator in reversed(_SERVER_PARAMETERS):
        function = decorator(function)
    return function


def launch_of(server: tuple[str, ...], headers: dict[str, str], variables: dict[str, str]) -> Launch:
    if not _is_url(server[0]):
        if headers:
            raise AssayError("--header is for a URL, and this server is a command", help="use --env")
        return Launch(command=server, env=os.environ | variables)
    if len(server) > 1:
        raise AssayError("a URL takes no arguments", help="give either a URL, or `--` and a command")
    if variables:
        raise AssayError("--env is for a command, and this server is a URL", help="use --header")
    HttpAddress(server[0], headers)  # Refuses a malformed URL or header.
    return Launch(url=server[0], headers=headers)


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


class _NameTaken(Exception):
    """A file that is not ours to replace has the name."""


@click.command("record", cls=ServerCommand)
@click.option("-o", "--output", metavar="FILE", required=True, help="The test file to write, such as notes.mcp.yaml.")
@click.option("--force", is_flag=True, help="Replace FILE if it is an earlier recording.")
@server_options
def record_command(
    output: str, force: bool, server: tuple[str, ...], headers: dict[str, str], variables: dict[str, str]
) -> int:
    """Write what a real client does as a test file.

    Give this command to the client as a stdio server, in place of the real one. FILE is written when the client
    disconnects.
    """
    launch = launch_of(server, headers, variables)
    folder = os.path.realpath(os.path.dirname(output))
    _require_writable(output, folder, force)
    replaceable = _earlier_recording(output) if os.path.lexists(output) else None
    client_input = os.dup(0)

    def job(supervisor: Supervisor) -> int:
        traffic = Traffic()
        saved = False

        def save() -> None:
            nonlocal saved
            saved = _save(Recording(traffic, launch, variables, folder), output, replaceable)

        ended_well = relay(launch, supervisor, client=client_input, traffic=traffic, save=save)
        return 0 if saved and ended_well else 1

    return run_guarded(job)


def _require_writable(output: str, folder: str, force: bool) -> None:
    if not output.endswith(_SUFFIXES):
        raise AssayError(
            "`assay run` would not find a test by this name", output, help="end it in .mcp.yaml or .mcp.json"
        )
    if os.path.isdir(output):
        raise AssayError("is a folder", output, help="choose another name")
    if os.path.lexists(output) and not force:
        raise AssayError("already exists", output, help="choose another name, or give --force to replace it")
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise AssayError(
            "its folder does not exist, or cannot be written to", output, help="create it, or choose another"
        )


def _earlier_recording(output: str) -> bytes:
    """The content of the file that --force may replace."""
    content = read_bytes(output, output)
    if not content.strip():
        return content
    with contextlib.suppress(AssayError):
        match read_document(output, output):
            case {"tests": [{"name": name}]} if name == TEST_NAME:
                return content
    raise AssayError("is not a recording, so --force does not replace it", output, help="choose another name")


def _save(recording: Recording, output: str, replaceable: bytes | None) -> bool:
    lines = [f"warning: {warning}" for warning in recording.warnings]
    if recording.steps:
        text = recording.text(as_json=output.endswith(".json"))
        path = _write(output, text.encode(errors="backslashreplace"), replaceable)
        needs = f"; set {', '.join(recording.variables_needed)} to run it" if recording.variables_needed else ""
        lines.append(f"recorded {plural(len(recording.steps), 'step')} in {path}{needs}")
    else:
        lines.append(f"error: no request but the handshake was answered, so {output} was not written")
    print(*map(one_line, lines), sep="\n", file=sys.stderr, flush=True)
    return bool(recording.steps)


def _write(output: str, content: bytes, replaceable: bytes | None) -> str:
    """Write under the first free name, and give it: some hosts start a server twice, and a person may save too."""

    def edit(present: bytes | None) -> bytes:
        may_replace = path == output and present == replaceable
        if present is not None and not may_replace:
            raise _NameTaken
        return content

    stem, dot, suffix = output.rpartition(".mcp.")
    path = output
    for number in itertools.count(2):
        try:
            record(path, edit, Secrets())
            break
        except _NameTaken:
            path = f"{stem}-{number}{dot}{suffix}"
    return path


@click.group("mcp", commands=[check_command, record_command])
def mcp_command() -> None:
    """Check an MCP server, or record a test of one."""


@mcp_command.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of test files, for editors."""
    print(json.dumps(json_schema(), indent=2))
