"""`assay desktop`: the commands for desktops, other than running scenarios."""

import contextlib
import json
import math
import os
import sys

import click

from assay import AssayError, ExitStatus, Request, make_request, suggestion
from assay.files.writing import check_replaceable
from assay.formats.desktop import doctor
from assay.formats.desktop.settings import App, settings_of
from assay.process.isolated import run_guarded
from assay.process.programs import extra_command


@click.group("desktop")
def desktop_command() -> None:
    """Record a scenario, serve the desktop tools, review proposals, or compare two screenshots."""


@desktop_command.command("serve")
@click.option("--app", "names", metavar="NAME", multiple=True, help="Open this application from assay.toml first.")
@click.option("--show", is_flag=True, help="Show the private desktop in a window.")
@click.option("--own-screen", is_flag=True, help="Work on your own screen, $DISPLAY.")
@click.option("--update", is_flag=True, help="Let the assistant propose changes to accepted lessons.")
@click.option("--accept-proposals", "accept", is_flag=True, help="Let the assistant accept its own work, unreviewed.")
def serve_command(names: tuple[str, ...], show: bool, own_screen: bool, update: bool, accept: bool) -> None:
    """Offer an MCP client, on stdio, the five desktop tools and those for executing scenarios.

    They work on a private desktop, which ends when the input does.
    """

    if show and own_screen:
        raise AssayError("--show and --own-screen exclude each other", help="your own screen is already in view")
    # Stdout is the protocol's, and a plugin may print.
    with contextlib.redirect_stdout(sys.stderr):
        request = make_request(update=update, extra={"show": show, "own_screen": own_screen})
    apps = _apps_named(names, request)
    doctor.require([], os.environ)
    # It needs the desktop extra, which is now known to be there.
    from assay.formats.desktop.commands.serve import host

    # A worker is given no stdin.
    input_descriptor = os.dup(0)
    run_guarded(lambda supervisor: host(supervisor, input_descriptor, request, apps, accept=accept))


@desktop_command.command("record")
@click.argument("path")
@click.option("--app", "names", metavar="NAME", multiple=True, help="Open this application from assay.toml first.")
def record_command(path: str, names: tuple[str, ...]) -> None:
    """Show a private desktop, and write what you do on it as a scenario.

    PATH ends in an id or a category, as for `assay new`: scenarios/keyboard gives the next KEYBOARD id.
    """
    request = make_request(extra={"show": True})
    apps = _apps_named(names, request)
    doctor.require([], os.environ)
    from assay.formats.desktop.commands.record import record
    from assay.formats.desktop.record.scenario_file import free_path

    file = free_path(path)
    if not os.environ.get("DISPLAY"):
        raise AssayError("recording needs a display to show the desktop on", help="set DISPLAY")
    input_descriptor = os.dup(0)
    run_guarded(lambda supervisor: record(supervisor, input_descriptor, request, apps, file))


def _apps_named(names: tuple[str, ...], request: Request) -> list[App]:
    settings = settings_of(request)
    apps = []
    for name in names:
        if not (app := settings.app_named(name)):
            remedy = suggestion(name, settings.apps, f"add [desktop.apps.{name}] with a `command` to assay.toml")
            raise AssayError(f"no application is named {name!r}", help=remedy)
        apps.append(app)
    return apps


@desktop_command.command("review")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True))
@click.option("--list", "only_list", is_flag=True, help="Show the proposals, and ask nothing.")
@click.option("--accept", metavar="ID", multiple=True, help="Accept a proposal, a scenario's proposals, or `all`.")
@click.option("--reject", metavar="ID", multiple=True, help="Delete a proposal, a scenario's proposals, or `all`.")
def review_command(paths: tuple[str, ...], only_list: bool, accept: tuple[str, ...], reject: tuple[str, ...]) -> int:
    """Accept or reject what a model or an assistant has proposed for scenarios' prose.

    On a terminal it asks. Elsewhere it lists the proposals, with their ids.
    """
    from assay.formats.desktop.commands.review import review

    if only_list and (accept or reject):
        raise click.UsageError("--list changes nothing, so it excludes --accept and --reject")
    return review(make_request(*paths), accept=accept, reject=reject, only_list=only_list)


@desktop_command.command("diff")
@click.argument("before", type=click.Path(readable=False))
@click.argument("after", type=click.Path(readable=False))
@click.option(
    "--tolerance",
    type=click.IntRange(0, 255),
    default=10,
    metavar="N",
    help="A pixel has changed when its red, green or blue differs by more than N (default 10).",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 100),
    default=1.0,
    metavar="PERCENT",
    help="A change to more than this share of the pixels is significant (default 1).",
)
@click.option("--diff-image", type=click.Path(dir_okay=False), help="Write AFTER here, with the changes in red.")
def diff_command(before: str, after: str, tolerance: int, threshold: float, diff_image: str | None) -> int:
    """Compare two PNG files, and print the result as JSON.

    Exits with 0 if the change is not significant, 1 if it is, and 2 if the sizes differ or a file is unreadable.
    """
    if math.isnan(threshold):
        raise click.BadParameter("it must be a number from 0 to 100", param_hint="--threshold")
    if diff_image and os.path.realpath(diff_image) in map(os.path.realpath, (before, after)):
        raise click.BadParameter("it would overwrite an image that is being compared", param_hint="--diff-image")
    if diff_image:
        check_replaceable(diff_image, "PNG image", lambda file: file.read(4) == b"\x89PNG")
    try:
        from assay.compare.pixels import diff_files
    except ImportError as error:
        raise AssayError(f"comparing images needs {error.name}: {extra_command('desktop')}") from None
    document = diff_files(before, after, image=diff_image, tolerance=tolerance, threshold=threshold)
    click.echo(json.dumps(document, indent=2))
    if "error" in document:
        raise AssayError(document["error"])
    return ExitStatus.BAD_CASE if document["isSignificantChange"] else ExitStatus.GOOD
