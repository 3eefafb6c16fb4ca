"""`assay collect`, `select`, `find` and `describe`: Canary's ways to look at tests before a run."""

import sys
from typing import Any

import click

from assay.api.planning import collect
from assay.api.selecting import collect_ahead, delete_selection, rename_selection, select
from assay.cli.options import (
    generation_options,
    narrowing_options,
    path_file_option,
    paths_argument,
    pool_options,
    project_options,
    timeout_option,
    together,
)
from assay.cli.planning import conclude
from assay.files.terminal import Styler, one_line, plural, print_lines
from assay.model.request import CollectOptions
from assay.model.status import ExitStatus
from assay.report import findings
from assay.report.plans import explain_plan

_roots = click.option("-r", "--from-root", "roots", metavar="PATH", multiple=True, help="Search this path.")
_search_options = together(paths_argument, _roots, path_file_option, generation_options, pool_options())


@click.command("collect")
@_search_options
@project_options
def collect_command(paths: tuple[str, ...], roots: tuple[str, ...], listed: list[str], **options: Any) -> int:
    """Find tests, and remember them for commands that are given no path."""
    plan, collected = collect_ahead(*paths, *roots, *listed, **options)
    print(f"collected {plural(len(plan.specs), 'case')} from {plural(len(plan.suites), 'suite')}")
    if plan.suites:
        print_lines(f"a plain `assay run` also searches {one_line(path)}" for path in collected.outside)
        if collected.generation != CollectOptions():
            print(f"a plain `assay run` uses {one_line(str(collected.generation))}, until the next collect")
    return conclude(plan) or (ExitStatus.GOOD if plan.specs else ExitStatus.NOTHING_RAN)


@click.command("select")
@click.argument("name", metavar="TAG")
@_roots
@click.option("-f", "--from", "sources", metavar="TAG", multiple=True, help="Choose from this selection.")
@click.option("-d", "--delete", is_flag=True, help="Delete the selection.")
@click.option("-m", "--move", "old", metavar="OLD", help="Rename the selection OLD to TAG.")
@narrowing_options
@generation_options
@pool_options()
@project_options
def select_command(
    name: str, roots: tuple[str, ...], sources: tuple[str, ...], delete: bool, old: str | None, **options: Any
) -> int:
    """Store a set of cases, to run as `assay run TAG`."""
    if delete:
        delete_selection(name, **options)
        print(f"deleted the selection {one_line(name)}")
    elif old is not None:
        rename_selection(old, name, **options)
        print(f"renamed the selection {one_line(old)} to {name}")
    else:
        plan = select(name, *roots, *sources, **options)
        print("nothing is stored" if plan.errors else f"selected {plural(len(plan.specs), 'case')} as {name}")
        return conclude(plan)
    return ExitStatus.GOOD


@click.command("find")
@_search_options
@narrowing_options
@timeout_option
@click.option("--files", "shape", flag_value="files", help="Print the test files' absolute paths.")
@click.option("--paths", "shape", flag_value="paths", help="Print their paths from here.")
@click.option("--keywords", "shape", flag_value="keywords", help="Print the keywords in use.")
@click.option("-g", "--graph", "shape", flag_value="graph", help="Also print what each case depends on.")
@project_options
def find_command(
    paths: tuple[str, ...], roots: tuple[str, ...], listed: list[str], shape: str | None, **options: Any
) -> int:
    """List cases with their ids."""
    plan = collect(*paths, *roots, *listed, **options)
    if shape in ("files", "paths"):
        print_lines(findings.files(plan, in_full=shape == "files"))
    else:
        print_lines(findings.keywords(plan) if shape == "keywords" else findings.with_ids(plan, graph=shape == "graph"))
    return conclude(plan)


@click.command("describe")
@click.argument("name", metavar="FILE | NAME | ID")
@generation_options
@pool_options("-r")
@project_options
def describe_command(name: str, **options: Any) -> int:
    """Say what a file or case is, with its ids and dependencies."""
    plan = collect(name, **options)
    print_lines([*explain_plan(plan, Styler(sys.stdout)), "", *findings.with_ids(plan, graph=True)])
    return conclude(plan)
