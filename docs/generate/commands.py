"""The page of commands and options, from the click commands that assay runs."""

import inspect
from collections import defaultdict
from collections.abc import Iterator

import click
from markup import code, escaped, paragraph, prose, table

from assay.cli.main import assay

INTRODUCTION = """\
This page lists every command with its options, as `assay COMMAND --help` does. To learn what the commands are for,
start with [Commands](../commands.md). The Python column gives an option's keyword argument in the
[Python API](api.md). A plugin may add commands and options, which only `--help` shows."""


def page() -> Iterator[str]:
    top = click.Context(assay, info_name="assay", **assay.context_settings)
    contexts = list(_below(top))
    run = next(context for context in contexts if context.command_path == "assay run")
    yield "# Command reference"
    yield INTRODUCTION
    yield table(["Command", "What it does"], map(_summary, contexts))
    for context in contexts:
        yield from _command(context, set() if context is run else {_row(one, run) for one in _options(run)})


def _below(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if not isinstance(group, click.Group):
        return
    # Only completion is offered the commands that the help leaves out.
    for name in group.list_commands(click.Context(group, resilient_parsing=True)):
        command = group.get_command(context, name)
        assert command
        child = click.Context(command, context, name)
        yield child
        yield from _below(child)


def _summary(context: click.Context) -> list[str]:
    name = context.command_path
    return [f"[`{name}`](#{name.replace(' ', '-')})", escaped(context.command.get_short_help_str(200))]


def _options(context: click.Context) -> list[click.Option]:
    options = [one for one in context.command.get_params(context) if isinstance(one, click.Option)]
    return [option for option in options if not option.hidden and "--help" not in option.opts]


def _row(option: click.Option, context: click.Context) -> tuple[str, str, str]:
    record = option.get_help_record(context)
    assert record
    assert option.help, f"{context.command_path} {option.opts[0]} has no help text"
    spelling, meaning = record[0], escaped(record[1])
    if option.multiple and "repeated" not in meaning:
        meaning += " It may be repeated."
    if option.envvar:
        variables = [option.envvar] if isinstance(option.envvar, str) else option.envvar
        meaning += f" The variable {' or '.join(f'`{name}`' for name in variables)} sets it too."
    declared = getattr(option, "options", ())
    keywords = [f"`{one.name}`" for one in declared if one.stage != "show"]
    return f"`{spelling}`", meaning, ", ".join(keywords)


def _command(context: click.Context, of_run: set[tuple[str, str, str]]) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}"
    yield code(" ".join([context.command_path, *command.collect_usage_pieces(context)]), "text")
    yield from prose(inspect.cleandoc(command.help or ""))
    sections, shared = defaultdict(list), []
    for option in _options(context):
        row = _row(option, context)
        if row in of_run:
            shared.append(f"`{max(option.opts, key=len)}`")
        else:
            sections[getattr(option, "section", "Options") if not of_run else "Options"].append(row)
    for title, rows in sections.items():
        if len(sections) > 1:
            yield f"### {title}"
        width = 3 if any(row[2] for row in rows) else 2
        yield table(["Option", "Meaning", "Python"][:width], (row[:width] for row in rows))
    if shared:
        yield paragraph(f"It takes these options of [`assay run`](#assay-run): {', '.join(shared)}.")
    yield from prose(inspect.cleandoc(command.epilog or ""))
