"""`assay info`, `view` and `rm`: the workspace as a whole."""

import json
from collections import Counter
from typing import Any

import click

from assay import Command, Workspace
from assay.files.terminal import one_line
from assay.formats.canary.options import ON_OPTIONS


@click.command("info", cls=Command, hidden=True)
@click.option("-t", "--tag", "selection", metavar="TAG", help="Show this selection.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(selection: str | None, as_json: bool, options: dict[str, Any]) -> None:
    """Say what the workspace holds."""
    workspace = Workspace(**options)
    facts = _of_workspace(workspace) if selection is None else _of_selection(workspace, selection)
    if as_json:
        print(json.dumps({"schema": 1, **facts}, indent=2))
        return
    for label, value in facts.items():
        if isinstance(value, dict):
            rows = [f"{count} {status}" for status, count in value.items()]
        elif isinstance(value, list):
            rows = value
        else:
            rows = [str(value)]
        heading = f"{label}:"
        for row in rows:
            print(f"{heading:<12}{one_line(row)}")
            heading = ""


def _of_workspace(workspace: Workspace) -> dict[str, Any]:
    remembered = workspace.remembered()
    statuses = ("not_run" if last.unfinished else str(last.status) for last in workspace.latest().values())
    return {
        "root": workspace.root,
        "workspace": workspace.directory,
        "cases": workspace.count_cases(),
        "results": dict(Counter(sorted(statuses))),
        "selections": workspace.selection_names(),
        "collected": list(remembered.outside),
        "options": list(remembered.options.get(ON_OPTIONS.name, ())),
    }


def _of_selection(workspace: Workspace, name: str) -> dict[str, Any]:
    selection = workspace.selection(name)
    return {
        "selection": name,
        "options": [word for options in selection.collect_options for word in options.get(ON_OPTIONS.name, ())],
        "cases": [f"{identity[:7]} {case.name}" for identity, case in selection.cases.items()],
    }


@click.command("view", cls=Command, hidden=True)
@click.argument("action", type=click.Choice(["refresh"]), expose_value=False)
@click.option("--mode", default="symlink", help="symlink, hardlink or copy.")
@click.option("--only", default="all", help="all, failed, not_pass or passed.")
def view(mode: str, only: str, options: dict[str, Any]) -> None:
    """Build TestResults/ again from the latest results."""
    print(f"refreshed {one_line(Workspace(**options).rebuild_view(mode=mode, only=only))}")


@click.command("rm", cls=Command, hidden=True)
@click.argument("path", required=False)
def remove(path: str | None, options: dict[str, Any]) -> None:
    """Remove the workspace and the view of the project at PATH."""
    print(f"removed the workspace {one_line(Workspace(**options).remove(path))}")
