"""How a command is told which server to reach."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from assay import AssayError
from assay.files.durations import parse_duration
from assay.files.located import Origin, new_map
from assay.files.variables import UnsetVariable, expand, mapped
from assay.formats.mcp.grammar import DURATION, OAUTH
from assay.formats.mcp.host_config import host_server
from assay.formats.mcp.settings import checked_oauth, merged_server
from assay.process.http_client import HttpAddress
from assay.protocols.mcp.oauth import OAuth
from assay.protocols.mcp.server import Launch


class ServerCommand(click.Command):
    """A command whose last argument is a server. A URL takes no arguments, so options may follow it too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = bool(args) and "--" not in args and _first_word_is_url(self, ctx, args)
        return super().parse_args(ctx, args)


def _first_word_is_url(command: click.Command, context: click.Context, args: list[str]) -> bool:
    context.allow_interspersed_args = False
    values, _, _ = command.make_parser(context).parse_args(list(args))
    words = values.get("server")
    return isinstance(words, tuple) and bool(words) and _is_url(words[0])


def _is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


def converted(convert: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A click callback from a function that raises ValueError."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


# Neither message repeats what was given, which may be a secret.
def _parse_headers(texts: Iterable[str]) -> dict[str, str]:
    headers = {}
    for text in texts:
        match = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*[:=]\s*([\t -~]*?)\s*", text, re.ASCII)
        if not match:
            raise ValueError("it should look like 'Name: value', on one line of ASCII")
        headers[match[1]] = match[2]
    return headers


def _parse_variables(texts: Sequence[str]) -> dict[str, str]:
    if any(text.find("=") < 1 for text in texts):
        raise ValueError("it should look like NAME=value")
    return dict(text.split("=", 1) for text in texts)


def _parse_oauth(texts: Sequence[str]) -> dict[str, Any] | None:
    if not texts:
        return None
    given = _parse_variables(texts)
    written = new_map(given, Origin("--oauth", "--oauth"), 1, dict.fromkeys(given, 1))
    try:
        OAUTH.check(written)
        return checked_oauth(written)
    except AssayError as error:
        raise ValueError(f"{error.problem.message}; {error.problem.help}") from None


def _parse_exit_timeout(text: str) -> str:
    limit = f"{parse_duration(text):g}s"
    DURATION.check(limit)
    return limit


def _reach_option(flag: str, convert: Callable[[Any], Any] = str, **details: Any) -> Callable[..., Any]:
    """An option that no command has to pass on: it is kept for `launch_of`."""

    def keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        if (value := converted(convert)(context, parameter, value)) is not None:
            context.meta.setdefault(__name__, {})[parameter.name] = value

    return click.option(flag, callback=keep, expose_value=False, **details)


_REACH_PARAMETERS = (
    click.option(
        "--header",
        "headers",
        metavar="'NAME: VALUE'",
        multiple=True,
        callback=converted(_parse_headers),
        help="Send this to a URL.",
    ),
    click.option(
        "--env",
        "variables",
        metavar="NAME=VALUE",
        multiple=True,
        callback=converted(_parse_variables),
        help="Add this to a command's environment.",
    ),
    _reach_option("--host-config", metavar="FILE", help="Take the server NAME from this config of a host."),
    _reach_option("--type", type=click.Choice(["http", "sse"]), help="Insist on this transport for a URL."),
    _reach_option(
        "--oauth", _parse_oauth, metavar="KEY=VALUE", multiple=True, help="Sign in, as with grant=authorization_code."
    ),
    _reach_option("--exit-timeout", _parse_exit_timeout, metavar="T", help="The time that a command has to exit."),
)


def server_options(function: Callable[..., Any]) -> Callable[..., Any]:
    return reach_parameters(click.argument("server", metavar="-- COMMAND... | URL | NAME", nargs=-1)(function))


def reach_parameters(function: Callable[..., Any]) -> Callable[..., Any]:
    """The options of `server_options`, for a command that names its servers in its own way."""
    for decorator in reversed(_REACH_PARAMETERS):
        function = decorator(function)
    return function


def launch_of(server: tuple[str, ...], headers: dict[str, str], variables: dict[str, str]) -> Launch:
    """The server that the command line names, with all the options of `server_options`."""
    options = reach_options()
    try:
        launch = _named_launch(server, options.get("host_config"))
        oauth = OAuth.of(mapped(options["oauth"], _expanded)) if "oauth" in options else None
    except UnsetVariable as unset:
        raise AssayError(f"${{{unset.args[0]}}} is not set", help="set it in the environment") from None
    if launch.url is None:
        for flag, given in (("--header", headers), ("--oauth", oauth), ("--type", options.get("type"))):
            if given:
                raise AssayError(f"{flag} is for a URL, and this server is a command", help="use --env")
        exit_timeout_s = parse_duration(options["exit_timeout"]) if "exit_timeout" in options else launch.exit_timeout_s
        return dataclasses.replace(launch, env={**launch.env, **variables}, exit_timeout_s=exit_timeout_s)
    if variables:
        raise AssayError("--env is for a command, and this server is a URL", help="use --header")
    if "exit_timeout" in options:
        raise AssayError("--exit-timeout is for a command, and this server is a URL", help="take it out")
    headers = {**launch.headers, **headers}
    HttpAddress(launch.url, headers)  # Refuses a malformed URL or header.
    return dataclasses.replace(launch, headers=headers, oauth=oauth, type=options.get("type", launch.type))


def reach_options() -> dict[str, Any]:
    """Those of `host_config`, `type`, `oauth` and `exit_timeout` that were given, as a test file would have them."""
    options: dict[str, Any] = click.get_current_context().meta.setdefault(__name__, {})
    return options


def _named_launch(server: tuple[str, ...], host_config: str | None) -> Launch:
    if not server:
        raise AssayError("no server is named", help="give a URL, `--` and a command, or a name in --host-config")
    if host_config:
        if len(server) > 1:
            raise AssayError("--host-config takes a server's name, and no arguments", help="give only the name")
        return _host_launch(host_config, server[0])
    if not _is_url(server[0]):
        return Launch(command=server, env=dict(os.environ))
    if len(server) > 1:
        raise AssayError("a URL takes no arguments", help="give either a URL, or `--` and a command")
    return Launch(url=server[0])


def _host_launch(file: str, name: str) -> Launch:
    written = mapped(merged_server([host_server(os.path.abspath(file), file, name)]), _expanded)
    if "command" not in written:
        return Launch(url=written["url"], headers=written.get("headers", {}), type=written.get("type"))
    if "url" in written:
        raise AssayError(f"the server {name!r} has both a `command` and a `url`", file, help="keep one")
    return Launch(command=tuple(written["command"]), env=os.environ | written.get("env", {}), cwd=written.get("cwd"))


def _expanded(text: str) -> str:
    return expand(text, os.environ)
