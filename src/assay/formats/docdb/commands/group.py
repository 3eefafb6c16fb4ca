"""`assay docdb`, and `assay docdb run`: `assay run` on one folder, with the flags and variables of opendocdb-cts."""

import os
from typing import Any

import click

import assay
from assay.formats.docdb.commands.files import convert_command, fmt_command
from assay.formats.docdb.commands.generate import generate_command
from assay.formats.docdb.commands.options import debug_option, only_dir_option
from assay.formats.docdb.options import DEBUG, FOLDER, URI


@click.command("run", cls=assay.Command, takes=["collect", "select", "plan", "run", "show"], lists=["docdb"])
@click.argument("paths", metavar="[PATH | NAME]...", nargs=-1)
@only_dir_option
@click.option("--golden", is_flag=True, envvar="CTS_GOLDEN", help="Record the replies as responses: --update.")
@debug_option
@click.option("--continue", "go_on", is_flag=True, expose_value=False, hidden=True)
@click.option("--github-job-name", expose_value=False, hidden=True)
def run_command(paths: tuple[str, ...], folder: str, golden: bool, debug: bool, options: dict[str, Any]) -> int:
    """Run suites against a database.

    It takes every option of `assay run` too. CTS_URI stands for --uri.
    """
    if not os.path.isdir(folder):
        remedy = "name the folder of suites with --dir or CTS_DIR"
        raise assay.AssayError("there is no such folder", folder, help=remedy)
    # An empty CTS_URI, as from a CI secret that is not set, is given too: else our own mongod would answer.
    defaults = {FOLDER.name: os.path.abspath(folder), DEBUG.name: debug, URI.name: os.environ.get("CTS_URI")}
    return assay.run_as_command(*(paths or [folder]), **{"update": golden, **defaults, **options})


@click.group("docdb", commands=[run_command, fmt_command, convert_command, generate_command])
@only_dir_option
@debug_option
def docdb_command(folder: str, debug: bool) -> None:
    """Run, format, convert and generate database suites."""
