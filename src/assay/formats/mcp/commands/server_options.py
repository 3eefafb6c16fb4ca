"""How a command is told which server to reach."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from assay import AssayError
from assay.process.http_client import HttpAddress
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


_SERVER_PARAMETERS = (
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
    click.argument("server", metavar="-- COMMAND... | URL", nargs=-1, required=True),
)


def server_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for decorator in reversed(_SERVER_PARAMETERS):
        function = decorator(function)
    return function


def launch_of(server: tuple[str, ...], headers: dict[str, str], variables: dict[str, str]) -> Launch:
    if not _is_url(server[0]):
        if headers:
            raise AssayError("--header is for a URL, and this server is a command", help="use --env")
        return Launch(command=server, env=os.environ | variables)
    if len(server) > 1:
        raise AssayError("a URL takes no arguments", help="give either a URL, or `--` and a command")
    if variables:
        raise AssayError("--env is for a command, and this server is a URL", help="use --header")
    HttpAddress(server[0], headers)  # Refuses a malformed URL or header.
    return Launch(url=server[0], headers=headers)
