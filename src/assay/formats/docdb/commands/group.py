"""`assay docdb`: the commands for suites that test MongoDB-compatible databases."""

import click

from assay.cli.lazy_group import LazyGroup
from assay.formats.docdb.commands.options import debug_option, only_dir_option

_MODULES = {
    "run": "assay.formats.docdb.commands.run",
    "fmt": "assay.formats.docdb.commands.files",
    "convert": "assay.formats.docdb.commands.files",
    "generate": "assay.formats.docdb.commands.generate",
}


@click.group("docdb", cls=LazyGroup, modules=_MODULES)
@only_dir_option
@debug_option
def docdb_command(folder: str, debug: bool) -> None:
    """Run, format, convert and generate database suites."""
