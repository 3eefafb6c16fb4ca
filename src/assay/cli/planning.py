"""`assay list`, `lint`, `explain` and `tags`: looking at tests without running them."""

import sys
from typing import Any

import click

from assay.api.planning import collect, lint
from assay.api.project import Project
from assay.cli.options import project_options, select_options
from assay.files.terminal import Styler, plural, print_lines, print_problems
from assay.model.specs import Plan
from assay.model.status import ExitStatus
from assay.report import findings
from assay.report.json_report import render_plan
from assay.report.plans import explain_plan, list_plan


def conclude(plan: Plan) -> int:
    print_problems(plan.errors, plan.warnings)
    return ExitStatus.BAD_INPUT if plan.errors else ExitStatus.GOOD


@click.command("list")
@select_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@project_options
def list_command(paths: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """List the cases that `run` would run."""
    plan = collect(*paths, **options)
    if as_json:
        sys.stdout.writelines(render_plan(plan, Project(options, paths).request(paths, options).target_names))
    else:
        print_lines(list_plan(plan, Styler(sys.stdout)))
    return conclude(plan)


@click.command("lint")
@select_options
@project_options
def lint_command(paths: tuple[str, ...], **options: Any) -> int:
    """Check tests without running them."""
    plan = lint(*paths, **options)
    code = conclude(plan)
    checked = f"{plural(len(plan.specs), 'case')} in {plural(len(plan.suites), 'suite')}"
    print(f"{checked}: {plural(len(plan.errors), 'error')}, {plural(len(plan.warnings), 'warning')}")
    return code


@click.command("explain")
@select_options
@project_options
def explain_command(paths: tuple[str, ...], **options: Any) -> int:
    """Say what a suite or case is, and how it would run."""
    plan = collect(*paths, **options)
    print_lines(explain_plan(plan, Styler(sys.stdout)))
    return conclude(plan)


@click.command("tags")
@select_options
@project_options
def tags_command(paths: tuple[str, ...], **options: Any) -> int:
    """List the tags in use."""
    options["recursive"] = True
    plan = collect(*paths, **options)
    print_lines(findings.keywords(plan))
    return conclude(plan)
