"""`assay mcp record`: write what a real client does as a test file."""

import contextlib
import itertools
import json
import os
import re
import sys
from typing import Any

import click

from assay import AssayError, Secrets
from assay.files.terminal import one_line, plural
from assay.files.text import read_bytes
from assay.files.validation import read_document
from assay.files.writing import record
from assay.formats.mcp.commands.server_options import ServerCommand, launch_of, reach_options, server_options
from assay.formats.mcp.record.proxy import relay
from assay.formats.mcp.record.recording import TEST_NAME, Recording
from assay.formats.mcp.record.traffic import Traffic
from assay.process.isolated import run_guarded
from assay.process.supervisor import Supervisor

_SUFFIXES = (".mcp.yaml", ".mcp.json")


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
    options = reach_options()
    folder = os.path.realpath(os.path.dirname(output))
    _require_writable(output, folder, force)
    replaceable = _earlier_recording(output) if os.path.lexists(output) else None
    client_input = os.dup(0)

    def job(supervisor: Supervisor) -> int:
        traffic = Traffic()
        saved = False

        def save() -> None:
            nonlocal saved
            recording = Recording(traffic, launch, variables, folder)
            _add_options(recording, options, server[0], headers, folder)
            saved = _save(recording, output, replaceable)

        ended_well = relay(launch, supervisor, client=client_input, traffic=traffic, save=save)
        return 0 if saved and ended_well else 1

    return run_guarded(job)


def _add_options(
    recording: Recording, options: dict[str, Any], name: str, headers: dict[str, str], folder: str
) -> None:
    """Have the test reach the server as the command line did."""
    server = recording.document["server"]
    server |= options
    if "host_config" in options:
        # What the host's config says stays there, with its secrets.
        own_headers = {key: value for key, value in server.get("headers", {}).items() if key in headers}
        for key in ("command", "cwd", "url", "headers"):
            server.pop(key, None)
        server |= {"host_config": os.path.relpath(os.path.realpath(options["host_config"]), folder), "name": name}
        if own_headers:
            server["headers"] = own_headers
        rest = json.dumps(recording.document)
        recording.variables_needed = [
            needed for needed in recording.variables_needed if not needed.startswith("MCP_") or needed in rest
        ]
    if secret := options.get("oauth", {}).get("client_secret"):
        named = re.fullmatch(r"\$\{(\w+)\}", secret)
        variable = named[1] if named else "MCP_CLIENT_SECRET"
        server["oauth"] = options["oauth"] | {"client_secret": f"${{{variable}}}"}
        recording.variables_needed = sorted({*recording.variables_needed, variable})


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
