"""`assay known-failures`."""

from typing import Any

import click

from assay.api.known_failures import write_known_failures
from assay.cli.command import Command
from assay.files.terminal import in_brief, one_line, plural

_MOST_NAMED = 10


@click.command("known-failures", cls=Command)
@click.option("--target", "targets", metavar="NAME", multiple=True, help="[default: each that has a file]")
@click.option("--errors", is_flag=True, help="Excuse errors and timeouts too.")
def known_failures_command(targets: tuple[str, ...], errors: bool, options: dict[str, Any]) -> None:
    """Write targets' known failures from the last run."""
    for path, added, removed, left_out, untried in write_known_failures(targets=targets, errors=errors, **options):
        print(f"{one_line(path)}: added {plural(added, 'line')}, removed {removed}")
        if left_out:
            names = in_brief(left_out, _MOST_NAMED)
            print(f"  not listed, since they ended in an error or a timeout (--errors lists them): {names}")
        if untried:
            print(f"  not listed, since they could not be tried: {in_brief(untried, _MOST_NAMED)}")
