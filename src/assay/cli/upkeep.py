"""`assay info`, `view` and `rm`."""

import json
from typing import Any

import click

from assay.api.upkeep import info, rebuild_view, remove_workspace
from assay.cli.options import project_options
from assay.files.terminal import one_line, print_lines
from assay.workspace.view import ViewSettings


@click.command("info")
@click.option("-t", "--tag", "selection", metavar="TAG", help="Show this selection.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@project_options
def info_command(selection: str | None, as_json: bool, **options: Any) -> None:
    """Say what the workspace holds."""
    facts = info(selection, **options)
    if as_json:
        print(json.dumps({"schema": 1, **facts}, indent=2))
        return
    for label, value in facts.items():
        rows = [f"{count} {status}" for status, count in value.items()] if isinstance(value, dict) else value
        rows = rows if isinstance(rows, list) else [str(rows)]
        print_lines(f"{'' if index else label + ':':<12}{one_line(row)}" for index, row in enumerate(rows))


@click.command("view")
@click.argument("action", type=click.Choice(["refresh"]), expose_value=False)
@click.option("--mode", default="symlink", help="symlink, hardlink or copy.")
@click.option("--only", default="all", help="all, failed, not_pass or passed.")
@project_options
def view_command(mode: str, only: str, **options: Any) -> None:
    """Build TestResults/ again from the latest results."""
    print(f"refreshed {one_line(rebuild_view(ViewSettings.checked(mode=mode, only=only), **options))}")


@click.command("rm")
@click.argument("path", required=False)
@project_options
def rm_command(path: str | None, **options: Any) -> None:
    """Remove the workspace and the view of the project at PATH."""
    print(f"removed the workspace {one_line(remove_workspace(path, **options))}")
