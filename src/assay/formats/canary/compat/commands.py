"""The commands and reporters of Canary's plugins, as commands of assay."""

import argparse
from collections.abc import Callable
from typing import Any

import click

import assay
from assay.files.exceptions import plugin_errors
from assay.formats.canary.compat.configuration import Parser
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.constants import REPORTER_PREFIX


def plugin_commands(hook: Any, parser: Parser) -> dict[str, click.Command]:
    hook.canary_addcommand(parser=parser)
    commands = {}
    for command in (*parser.commands, *hook.canary_subcommand()):
        # Canary's examples name this method after the command.
        execute = getattr(command, command.name.replace("-", "_"), command.execute)
        commands[command.name] = _as_command(command.name, command, execute)
    for reporter in (*hook.canary_reporter(), *hook.canary_session_reporter()):
        name = REPORTER_PREFIX + reporter.type
        commands[name] = _as_command(name, reporter, reporter.run_from_args)
    return commands


def _as_command(name: str, theirs: Any, execute: Callable[[argparse.Namespace], int | None]) -> click.Command:
    settings = {"ignore_unknown_options": True}

    @click.command(name, help=theirs.description, context_settings=settings, add_help_option=False)
    @click.argument("words", nargs=-1, type=click.UNPROCESSED)
    def command(words: tuple[str, ...]) -> int:
        # This reads the configuration, and calls the hooks for that.
        assay.make_request()
        parser = Parser(prog=f"assay {name}", description=theirs.description, add_help=True)
        with plugin_errors(f"the command {name} failed"), canary_importable():
            theirs.setup_parser(parser)
            try:
                return execute(parser.parse_args(words)) or 0
            except SystemExit as ending:
                if isinstance(ending.code, str):
                    raise
                return ending.code or 0

    return command
