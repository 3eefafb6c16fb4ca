"""`assay desktop`: the commands for desktops that need no scenario."""

import click

from assay import AssayError, make_request, suggestion
from assay.formats.desktop.commands.diff import diff_command


@click.group("desktop", commands=[diff_command])
def desktop_command() -> None:
    """Serve the desktop tools, or compare two screenshots."""


@desktop_command.command("serve")
@click.option("--app", "names", metavar="NAME", multiple=True, help="Open this application from assay.toml first.")
@click.option("--show", is_flag=True, help="Show the private desktop in a window.")
@click.option("--own-screen", is_flag=True, help="Work on your own screen, $DISPLAY.")
@click.option("--update", is_flag=True, help="Let the assistant repair plans, and approve baselines.")
def serve_command(names: tuple[str, ...], show: bool, own_screen: bool, update: bool) -> None:
    """Offer an MCP client, on stdio, the five desktop tools and those for executing scenarios.

    They work on a private desktop, which ends when the input does.
    """
    import contextlib
    import os
    import sys

    from assay.formats.desktop import doctor
    from assay.formats.desktop.hosting import host
    from assay.formats.desktop.settings import read_settings
    from assay.process.isolated import run_guarded

    if show and own_screen:
        raise AssayError("--show and --own-screen exclude each other", help="your own screen is already in view")
    # Stdout is the protocol's, and a plugin may print.
    with contextlib.redirect_stdout(sys.stderr):
        options = make_request(update=update, extra={"show": show, "own_screen": own_screen})
    settings = read_settings(options.root)
    apps = []
    for name in names:
        if not (app := settings.app_named(name)):
            remedy = suggestion(name, settings.apps, f"add [desktop.apps.{name}] with a `command` to assay.toml")
            raise AssayError(f"no application is named {name!r}", help=remedy)
        apps.append(app)
    doctor.require([], os.environ)
    # A worker is given no stdin.
    requests = os.dup(0)
    run_guarded(lambda supervisor: host(supervisor, requests, options, apps))
