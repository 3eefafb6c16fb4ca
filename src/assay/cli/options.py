"""Options that several commands share. Those that exist for Canary's users are hidden from the help."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from assay.cli import values

Function = TypeVar("Function", bound=Callable[..., Any])
Callback = Callable[[click.Context, click.Parameter, Any], Any]
# In a context's `meta`: whether -C changed the folder.
MOVED = "assay.moved"
COLOURS = {"auto": None, "always": True, "never": False}


def converted(convert: Callable[[Any], Any]) -> Callback:
    """A click callback from a function that raises ValueError."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def hidden(*names: str, **settings: Any) -> Callable[[Function], Function]:
    return click.option(*names, hidden=True, **settings)


def spread(convert: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Settings for an option that, if given, stands for the keyword arguments that `convert` makes of it."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        for name, made in converted(convert)(context, parameter, value).items() if value else ():
            context.params[name] = context.params.get(name, {}) | made if name == "extra" else made

    return {"callback": callback, "expose_value": False}


def as_extra(key: str, convert: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
    return spread(lambda value: {"extra": {key: convert(value)}})


def _any_of(key: str) -> dict[str, Any]:
    return as_extra(key, lambda texts: ",".join(texts).upper())


def together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class WithOptionalValues(click.Command):
    """click would take the path after such a flag for its value."""

    _PATTERNS_AND_DEFAULTS = (("--durations", r"-?[0-9]+", "10"), ("--show-capture", "o|e|oe|no", "oe"))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for flag, pattern, default in self._PATTERNS_AND_DEFAULTS:
            args = [
                f"{flag}={default}" if word == flag and not re.fullmatch(pattern, following) else word
                for word, following in zip(args, [*args[1:], ""], strict=False)
            ]
        return super().parse_args(ctx, args)


def _move(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    context.meta[MOVED] = bool(converted(values.change_folder)(context, parameter, value))


project_options = together(
    click.option(
        "--workspace",
        metavar="DIR",
        envvar="ASSAY_WORKSPACE",
        help="Keep results here, not in .assay/.",
    ),
    click.option("--plugin", "plugins", metavar="MODULE", multiple=True, help="Load a plugin: a module or a .py file."),
    hidden("-C", "working_folder", is_eager=True, expose_value=False, callback=_move),
    hidden("--env", "variables", multiple=True, callback=converted(values.set_variables)),
)

generation_options = together(
    hidden("-o", "options", multiple=True),
    hidden("--config", multiple=True, **as_extra("config", values.nested_settings)),
    hidden("--ctest-config", **as_extra("ctest_config")),
)

narrowing_options = together(
    click.option("-k", "keywords", metavar="EXPR", multiple=True, help="Select by name or tag: 'login and not slow'."),
    click.option("--tags", metavar="TAG", multiple=True, help="Select cases with this tag (any of a,b)."),
    click.option("--category", metavar="A,B", multiple=True, help="Select scenarios: MOUSE.", **_any_of("category")),
    click.option("--priority", metavar="A,B", multiple=True, help="Select scenarios: P1.", **_any_of("priority")),
    hidden("-p", "parameters", multiple=True),
    hidden("--owner", "owners", multiple=True),
    hidden("--regex"),
)

path_file_option = hidden("-f", "listed", multiple=True, callback=converted(values.listed_paths))
paths_argument = click.argument("paths", metavar="[PATH | NAME]...", nargs=-1)
target_option = click.option(
    "--target", "targets", metavar="NAME", multiple=True, help="A target from assay.toml, or all."
)
filter_options = together(paths_argument, narrowing_options, target_option)


def pool_options(*short: str) -> Callable[[Function], Function]:
    """Without `-r` for the commands in which Canary gives that letter to a path."""
    return together(
        click.option("-j", "--workers", "jobs", metavar="N", type=int, help="Cases at a time.  [default: all cores]"),
        click.option(
            *short,
            "--resource",
            "resources",
            metavar="TYPE=N",
            multiple=True,
            callback=converted(values.counts),
            help="Size the resource pool.",
        ),
        hidden("--resource-pool-file", "--ctest-resource-spec-file", "pool_file"),
        hidden("--oversubscribe", multiple=True, callback=converted(values.counts)),
        hidden("--gpu-backend", **spread(lambda name: {"gpu_backend": name.lower()})),
    )


select_options = together(
    filter_options,
    generation_options,
    click.option("--all", "recursive", is_flag=True, help="Also search below a suite that is named."),
    click.option("--shard", metavar="I/N", callback=converted(values.shard), help="Take the I-th of N parts."),
    pool_options("-r"),
)

timeout_option = click.option(
    "--timeout",
    "limits",
    metavar="T",
    multiple=True,
    help="Each case's limit: 30, 0.5s, 5m.",
    **spread(values.time_limits),
)


color_option = click.option("--color", type=click.Choice(list(COLOURS)), help="When to use colour.")
