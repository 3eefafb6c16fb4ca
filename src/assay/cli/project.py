"""`assay new`, `init`, `doctor` and `known-failures`: setting a project up, and keeping it so."""

import shlex
import sys
from collections.abc import Sequence
from typing import Any

import click

from assay.api.doctor import diagnose
from assay.api.known_failures import write_known_failures
from assay.api.scaffolding import Written, init, scaffolds, write_test
from assay.cli.command import Command
from assay.files.terminal import Styler, in_brief, one_line, plural, print_lines, print_problems
from assay.model.status import ExitStatus
from assay.plugins.formats import NewTest
from assay.plugins.manager import built_in_formats
from assay.project.project import Project

_FORMATS = ", ".join(format.name for format in built_in_formats() if format.templates)
_format_option = click.option("--format", metavar="FORMAT", help=f"One of {_FORMATS}.")


def _words(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return text.replace(",", " ").split()


@click.command("new", cls=Command)
@click.argument("path", required=False)
@_format_option
@click.option("--from", "--template", "template", metavar="TEMPLATE", default="default", help="What to start from.")
@click.option("--list-examples", is_flag=True, help="List the templates.")
@click.option("--tags", metavar="A,B", default="", callback=_words, help="Tags for the test.")
@click.option(
    "--priority",
    type=click.Choice(["high", "medium", "low"], case_sensitive=False),
    default="medium",
    help="The test's priority.  [default: medium]",
)
@click.option("--description", metavar="TEXT", default="", help="What it tests, in a line.")
@click.option("--depends", metavar='"P Q"', default="", callback=_words, help="What it relies on, for readers.")
@click.option("--force", is_flag=True, help="Overwrite the template's files if PATH is a test.")
def new_command(
    path: str | None, list_examples: bool, format: str | None, force: bool, options: dict[str, Any], **about: Any
) -> None:
    """Write a test from a template."""
    if list_examples:
        for scaffold in scaffolds(Project((), options)).values():
            print_lines(f"{name:<10} {scaffold.format:<7} {about}" for name, about in scaffold.templates.items())
    elif path is None:
        raise click.UsageError("give a PATH for the new test, such as tests/login")
    else:
        test = NewTest(path, **about)
        written = write_test(Project((), options), test, format, force)
        print_lines(f"wrote {one_line(file)}" for file in written.files)
        if advice := (written.scaffold.stubs or {}).get(test.template):
            print(advice)
        print(f"run it with: {one_line(_next_command(written, options.get('plugins', ())))}")


def _next_command(written: Written, plugins: Sequence[str]) -> str:
    path = f"./{written.path}" if written.path.startswith(("-", "@")) else written.path
    build, path = written.scaffold.build(path) if written.scaffold.build else ("", path)
    run = shlex.join(["assay", "run", path, *(f"--plugin={plugin}" for plugin in plugins)])
    return f"{build} && {run}" if build else run


@click.command("init", cls=Command)
@click.argument("folder", metavar="[DIR]", default="tests")
@_format_option
def init_command(folder: str, format: str | None, options: dict[str, Any]) -> None:
    """Lay out a folder for tests. Overwrites nothing."""
    written = init(folder, format=format, **options)
    print_lines([f"wrote {one_line(path)}" for path in written] or [f"{one_line(folder)} is laid out already"])


@click.command("doctor", cls=Command)
def doctor_command(options: dict[str, Any]) -> int:
    """Say what can run here, and how to get what is missing."""
    diagnosis, styler = diagnose(options), Styler(sys.stdout)

    def shown(text: str) -> str:
        return one_line(diagnosis.secrets.hide(text))

    width = max(len(shown(check.subject)) for checks in diagnosis.sections.values() for check in checks)
    for title, checks in diagnosis.sections.items():
        if checks:
            print(styler(title, "bold"))
        for check in checks:
            mark = styler("missing", "yellow", "bold") if check.remedy else styler("ok     ", "green")
            print(f"  {mark}  {shown(check.subject):{width}}  {shown(check.finding)}")
            if check.remedy:
                print(f"{'':{width + 13}}{styler('help:', 'cyan')} {shown(check.remedy)}")
    print_problems(map(diagnosis.secrets.hide_in_problem, diagnosis.errors), ())
    return ExitStatus.BAD_INPUT if diagnosis.errors else ExitStatus.GOOD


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
