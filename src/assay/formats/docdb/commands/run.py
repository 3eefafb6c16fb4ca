"""`assay docdb run`: `assay run` on one folder of suites, with the flags and variables of opendocdb-cts."""

import copy
import os
from typing import Any

import click

from assay.cli.docdb_flags import docdb_flags
from assay.cli.options import hidden
from assay.cli.run import run_command as assay_run
from assay.formats.docdb.commands.options import debug_option, only_dir_option
from assay.model.problems import AssayError

_LISTED_TOO = ("paths", "keywords", "jobs", "targets", "reports")


@click.command("run", cls=type(assay_run))
@only_dir_option
@docdb_flags(hidden=False)
@click.option("--golden", is_flag=True, envvar="CTS_GOLDEN", help="Record the replies as responses: --update.")
@debug_option
@hidden("--continue", "go_on", is_flag=True, expose_value=False)
@hidden("--github-job-name", expose_value=False)
def run_command(folder: str, golden: bool, debug: bool, **given: Any) -> Any:
    """Run suites against a database.

    It takes every option of `assay run` too.
    """
    if not os.path.isdir(folder):
        raise AssayError("there is no such folder", folder, help="name the folder of suites with --dir or CTS_DIR")
    extra = {"docdb_dir": os.path.abspath(folder), "debug": debug, **given.get("extra", {})}
    if os.environ.get("CTS_URI") == "":
        # As from a CI secret that is not set. click takes it for absent, and our own mongod would answer.
        extra.setdefault("uri", "")
    given |= {"extra": extra, "update": given["update"] or golden, "paths": given["paths"] or (folder,)}
    assert assay_run.callback
    return assay_run.callback(**given)


def _borrow_options() -> None:
    own = {parameter.name for parameter in run_command.params}
    for parameter in map(copy.copy, assay_run.params):
        if isinstance(parameter, click.Option):
            parameter.hidden = parameter.name not in _LISTED_TOO
        if parameter.name not in own:
            run_command.params.append(parameter)


_borrow_options()
