"""`assay docdb`: the commands for suites that test MongoDB-compatible databases."""

import click

from assay.formats.docdb.commands.files import convert_command, fmt_command
from assay.formats.docdb.commands.generate import generate_command
from assay.formats.docdb.commands.options import debug_option, only_dir_option
from assay.formats.docdb.commands.run import run_command


@click.group("docdb", commands=[run_command, fmt_command, convert_command, generate_command])
@only_dir_option
@debug_option
def docdb_command(folder: str, debug: bool) -> None:
    """Run, format, convert and generate database suites."""
