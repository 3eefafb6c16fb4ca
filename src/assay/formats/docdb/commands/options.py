"""Options that the `assay docdb` commands share. Each may also come before the command's name."""

from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource


def _or_the_groups(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    name = parameter.name or ""
    if context.parent and context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
        return context.parent.params.get(name, value)
    return value


debug_option = click.option(
    "--debug", is_flag=True, envvar="CTS_DEBUG", callback=_or_the_groups, help="Log every message on the wire."
)
only_dir_option = click.option(
    "--dir",
    "folder",
    metavar="DIR",
    envvar="CTS_DIR",
    default="cts",
    show_default=True,
    callback=_or_the_groups,
    help="The folder of fixtures and suites.",
)
# Scripts pass --debug to every command, also to those that have nothing to log.
_ignored_debug = click.option("--debug", "ignored_debug", is_flag=True, hidden=True, expose_value=False)


def dir_option(function: Callable[..., Any]) -> Callable[..., Any]:
    return only_dir_option(_ignored_debug(function))
