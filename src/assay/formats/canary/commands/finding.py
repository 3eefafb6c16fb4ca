"""`assay collect`, `select`, `find` and `describe`: looking at tests before a run."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import click

import assay
from assay import Command, Console, ExitStatus, Plan, Workspace
from assay.files.paths import absolute, from_here, within
from assay.files.terminal import one_line, plural, print_lines
from assay.formats.canary.constants import GIT_PREFIX

_paths = click.argument("paths", metavar="[PATH | NAME]...", nargs=-1)
_roots = click.option("-r", "--from-root", "roots", metavar="PATH", multiple=True, help="Search this path.")


@click.command("collect", cls=Command, takes=["collect", "plan"], hidden=True)
@_paths
@_roots
def collect(paths: tuple[str, ...], roots: tuple[str, ...], options: dict[str, Any]) -> int:
    """Find tests, and remember them for commands that are given no path."""
    workspace = Workspace(**options)
    earlier = [path for path in workspace.remembered().outside if os.path.exists(path)]
    words = [*paths, *roots, *options.pop("listed_paths", ())]
    plan = workspace.collect(*(words or [".", *earlier]), **options)
    print(f"collected {plural(len(plan.specs), 'case')} from {plural(len(plan.suites), 'suite')}")
    if plan.suites:
        given = [os.path.abspath(word.removeprefix(GIT_PREFIX)) for word in words]
        new = [path for path in given if os.path.exists(path) and not within(os.path.realpath(path), workspace.root)]
        outside = list(dict.fromkeys([*earlier, *new]))
        workspace.remember(plan, outside)
        print_lines(f"a plain `assay run` also searches {one_line(path)}" for path in outside)
        if plan.collect_options:
            print(f"a plain `assay run` uses {one_line(_spelled(plan.collect_options))}, until the next collect")
    status = Console().conclude(plan)
    if status == ExitStatus.GOOD and not plan.specs:
        return ExitStatus.NOTHING_RAN
    return status


def _spelled(remembered: Mapping[str, Any]) -> str:
    """Options as the flags of this command that give them. Some are other formats', which only the command knows."""
    context = click.get_current_context()
    flags = {flag.name: flag.opts[0] for flag in context.command.get_params(context)}
    words = []
    for name, value in remembered.items():
        values = value if isinstance(value, tuple) else [value]
        words += [f"{flags[name]} {one}" for one in values]
    return " ".join(words)


@click.command("select", cls=Command, takes=["collect", "select", "plan"], hidden=True)
@click.argument("name", metavar="TAG")
@_roots
@click.option("-f", "--from", "sources", metavar="TAG", multiple=True, help="Choose from this selection.")
@click.option("-d", "--delete", is_flag=True, help="Delete the selection.")
@click.option("-m", "--move", "old", metavar="OLD", help="Rename the selection OLD to TAG.")
def select(
    name: str, roots: tuple[str, ...], sources: tuple[str, ...], delete: bool, old: str | None, options: dict[str, Any]
) -> int:
    """Store a set of cases, to run as `assay run TAG`."""
    workspace = Workspace(**options)
    if delete:
        workspace.delete_selection(name)
        print(f"deleted the selection {one_line(name)}")
        return ExitStatus.GOOD
    if old is not None:
        workspace.rename_selection(old, name)
        print(f"renamed the selection {one_line(old)} to {name}")
        return ExitStatus.GOOD
    plan = workspace.plan(*roots, *sources, **options)
    if plan.errors:
        print("nothing is stored")
    else:
        workspace.save_selection(name, plan)
        print(f"selected {plural(len(plan.specs), 'case')} as {name}")
    return Console().conclude(plan)


@click.command("find", cls=Command, takes=["collect", "select", "plan"], hidden=True)
@_paths
@_roots
@click.option("--files", "shape", flag_value="files", help="Print the test files' absolute paths.")
@click.option("--paths", "shape", flag_value="paths", help="Print their paths from here.")
@click.option("--keywords", "shape", flag_value="keywords", help="Print the keywords in use.")
@click.option("-g", "--graph", "shape", flag_value="graph", help="Also print what each case depends on.")
def find(paths: tuple[str, ...], roots: tuple[str, ...], shape: str | None, options: dict[str, Any]) -> int:
    """List cases with their ids."""
    plan = assay.collect(*paths, *roots, **options)
    if shape in ("files", "paths"):
        files = sorted({os.path.normpath(absolute(spec.suite, plan.root)) for spec in plan.specs})
        print_lines(one_line(file if shape == "files" else from_here(file)) for file in files)
    elif shape == "keywords":
        print_lines(map(one_line, sorted({tag for spec in plan.specs for tag in spec.tags})))
    else:
        print_lines(_with_ids(plan, graph=shape == "graph"))
    return Console().conclude(plan)


@click.command("describe", cls=Command, takes=["collect", "plan"], hidden=True)
@click.argument("name", metavar="FILE | NAME | ID")
def describe(name: str, options: dict[str, Any]) -> int:
    """Say what a file or case is, with its ids and dependencies."""
    plan = assay.collect(name, **options)
    console = Console()
    console.explain(plan)
    print_lines(["", *_with_ids(plan, graph=True)])
    return console.conclude(plan)


def _with_ids(plan: Plan, *, graph: bool) -> Iterator[str]:
    """With `graph`, each case is followed by those that it depends on."""
    names = {spec.id: spec.name for spec in plan.collected}
    for spec in plan.specs:
        note = f"  (cannot run here: {one_line(plan.oversized[spec.id])})" if spec.id in plan.oversized else ""
        yield f"{spec.id[:7]}  {one_line(spec.name)}{note}"
        if graph:
            for link in spec.dependencies:
                yield f"  after {link.id[:7]}  {one_line(names.get(link.id, '(masked)'))}"
    for entry in plan.masked:
        if not entry.filtered:
            yield f"{entry.spec.id[:7]}  {one_line(entry.spec.name)}  (masked: {one_line(entry.reason)})"
    yield plural(len(plan.specs), "case")
