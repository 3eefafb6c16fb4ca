"""`assay new` and `assay init`."""

import shlex
from collections.abc import Sequence
from typing import Any

import click

from assay.api.scaffolding import Written, init, scaffolds, write_test
from assay.cli.command import Command
from assay.files.terminal import one_line, print_lines
from assay.plugins.manager import built_in_formats
from assay.plugins.templates import NewTest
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
@click.option("--priority", type=click.Choice(["high", "medium", "low"], case_sensitive=False), default="medium")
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
