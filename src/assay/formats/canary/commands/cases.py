"""`assay location`, `exec` and `rebaseline`: going back to cases that the workspace knows."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

import assay
from assay import AssayError, Command, Console, ExitStatus, KnownCases, Report, RunFinished, Status, TestSpec, Workspace
from assay.files.paths import absolute
from assay.files.terminal import one_line, plural, print_lines, print_problems

_WORST_FIRST = (ExitStatus.BAD_INPUT, ExitStatus.BAD_CASE, ExitStatus.GOOD, ExitStatus.NOTHING_RAN)


@click.command("location", cls=Command, takes=["targets"], hidden=True)
@click.argument("name")
@click.option("-i", "what", flag_value="input", help="Its test file.")
@click.option("-l", "what", flag_value="log", help="Its log.")
@click.option("-s", "what", flag_value="source", help="Its test file's folder.")
@click.option("-x", "what", flag_value="directory", help="The directory that it ran in.  [default]")
def location(name: str, what: str | None, options: dict[str, Any]) -> None:
    """Print where a case's files are."""
    workspace = Workspace(name, **options)
    known = workspace.known_cases(name, **options)
    spec = _the_one(known, name)
    own = absolute(spec.path, workspace.root)
    if what in ("input", "source"):
        print(one_line(own if what == "input" or os.path.isdir(own) else os.path.dirname(own)))
        return
    wanted = known.request.target_names
    keys = [key for key in workspace.latest() if key[0] == spec.id and (key[1] in wanted or wanted == [None])]
    results = workspace.results(keys)
    if not results:
        raise AssayError(f"{spec.name} has no result yet", help="run it first")
    if what == "log":
        paths = [workspace.log_file(result) for result in results]
    else:
        paths = [_existing(result.directory, workspace.root) for result in results]
    if not any(paths):
        raise AssayError(f"{spec.name} has no {what or 'directory'} of its own", help="`assay log` shows its output")
    print_lines(one_line(path) for path in paths if path)


def _existing(directory: str | None, root: str) -> str | None:
    path = directory and absolute(directory, root)
    return path if path and os.path.isdir(path) else None


def _the_one(known: KnownCases, name: str) -> TestSpec:
    if len(known.specs) != 1:
        some = ", ".join(f"{spec.name} ({spec.id[:7]})" for spec in known.specs[:5]) or "`assay find` lists them"
        raise AssayError(f"{name} stands for {len(known.specs)} cases", help=f"name one: {some}")
    return known.specs[0]


@click.command("exec", cls=Command, takes=["targets", "collect", "plan"], hidden=True)
@click.argument("name")
def execute(name: str, options: dict[str, Any]) -> int:
    """Run one case and show its output, reusing its dependencies' good results."""
    known = Workspace(name, **options).known_cases(name, **options)
    selection = known.selection([_the_one(known, name)], name)
    options["targets"] = [target.name for target in known.request.targets]

    def show_output(event: object) -> None:
        if isinstance(event, RunFinished):
            Console().show_output(result for result in event.report.results if not result.bad)

    return assay.run_as_command(selection, listener=show_output, reuse_dependencies=True, **options)


@click.command("rebaseline", cls=Command, takes=["collect", "select"], hidden=True)
@click.argument("paths", metavar="[PATH | NAME]...", nargs=-1)
def rebaseline(paths: tuple[str, ...], options: dict[str, Any]) -> int:
    """Update baselines from what each case's last run left."""
    workspace = Workspace(*paths, **options)
    known = workspace.known_cases(*paths, **options)
    if known.gone:
        raise AssayError(known.gone[0].message, help=known.gone[0].help)
    options["targets"] = [target.name for target in known.request.targets]
    target = assay.make_request(workspace.root, update=True, **options).target_names[0]
    codes = []
    for specs in _with_a_run(workspace, known, target):
        selection = known.selection(specs, "the last run")
        report = assay.run(selection, rebaseline=True, resources=_room_for(specs), **options)
        _show(report)
        codes.append(report.exit_code)
    return min(codes, key=_WORST_FIRST.index)


def _with_a_run(workspace: Workspace, known: KnownCases, target: str | None) -> list[list[TestSpec]]:
    """The cases whose last run is still there, in one list for each way in which they were collected."""
    latest = workspace.latest()
    kinds: defaultdict[object, list[TestSpec]] = defaultdict(list)
    for spec in known.specs:
        last = latest.get((spec.id, target))
        if last and not last.unfinished and (spec.directory is None or _existing(last.directory, workspace.root)):
            kinds[known.collect_options.get(spec.suite)].append(spec)
    if not kinds:
        raise AssayError("none of these cases has a run to take a baseline from", help="run them first")
    return list(kinds.values())


def _room_for(specs: Sequence[TestSpec]) -> dict[str, int]:
    """A case that ran on a bigger pool has baselines too."""
    room = {"cpus": os.cpu_count() or 1}
    for spec in specs:
        for kind in {need.type for need in spec.needs}:
            total = sum(need.count * need.slots for need in spec.needs if need.type == kind)
            room[kind] = max(room.get(kind, 0), total)
    return room


def _show(report: Report) -> None:
    console = Console()
    updated = [result for result in report.results if result.status is not Status.SKIP]
    for result in updated:
        console.show_result(result)
    if skipped := len(report.results) - len(updated):
        print(f"{plural(skipped, 'case')} had nothing to update")
    masked = [entry for entry in report.masked if not entry.filtered]
    print_lines(f"   MASKED {one_line(entry.spec.name)}: {one_line(entry.reason)}" for entry in masked)
    print_problems(report.errors, report.warnings)
