"""`assay list`, `lint`, `explain` and `tags`: looking at tests without running them."""

import sys
from typing import Any

import click

from assay.api.planning import collect, explain, lint
from assay.api.request import make_request
from assay.cli.command import Command, paths_argument
from assay.files.terminal import Styler, one_line, plural, print_lines
from assay.report.console import Console, list_plan

_STAGES = ("collect", "select", "plan")


@click.command("list", cls=Command, takes=[*_STAGES, "only"])
@paths_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_command(paths: tuple[str, ...], as_json: bool, options: dict[str, Any]) -> int:
    """List the cases that `run` would run."""
    plan = collect(*paths, **options)
    if as_json:
        from assay.report.json_report import render_plan

        sys.stdout.writelines(render_plan(plan, make_request(*paths, **options).target_names))
    else:
        print_lines(list_plan(plan, Styler(sys.stdout)))
    return Console().conclude(plan)


@click.command("lint", cls=Command, takes=_STAGES)
@paths_argument
def lint_command(paths: tuple[str, ...], options: dict[str, Any]) -> int:
    """Check tests without running them."""
    plan = lint(*paths, **options)
    code = Console().conclude(plan)
    checked = f"{plural(len(plan.specs), 'case')} in {plural(len(plan.suites), 'suite')}"
    print(f"{checked}: {plural(len(plan.errors), 'error')}, {plural(len(plan.warnings), 'warning')}")
    return code


@click.command("explain", cls=Command, takes=_STAGES)
@paths_argument
def explain_command(paths: tuple[str, ...], options: dict[str, Any]) -> int:
    """Say what a suite or case is, how it would run, and whether it has changed."""
    plan = explain(*paths, **options)
    console = Console()
    console.explain(plan)
    return console.conclude(plan)


@click.command("tags", cls=Command, takes=_STAGES, hidden=True)
@paths_argument
def tags_command(paths: tuple[str, ...], options: dict[str, Any]) -> int:
    """List the tags in use."""
    options["recursive"] = True
    plan = collect(*paths, **options)
    print_lines(map(one_line, sorted({tag for spec in plan.specs for tag in spec.tags})))
    return Console().conclude(plan)
