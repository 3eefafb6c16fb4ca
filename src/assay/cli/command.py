"""A command whose flags come from the options that assay and the formats declare."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import click

from assay.api.options import declared_options
from assay.model.options import REST, Option, Stage
from assay.model.problems import AssayError
from assay.plugins.formats import Format
from assay.plugins.manager import built_in_formats
from assay.project.config import find_root
from assay.project.project import Project

# In a context's `meta`: whether -C changed the folder, and the project that was opened to learn its formats.
MOVED = "assay.moved"
_PROJECT = "assay.project"
_COMMON, _OTHER = "Options", "More options"


class _Flag(click.Option):
    """One flag of a command, for the options that share its spelling."""

    def __init__(self, options: Sequence[Option[Any]], spellings: Sequence[str], section: str) -> None:
        first = options[0]
        settings: dict[str, Any] = {"help": first.help, "metavar": first.metavar, "envvar": first.envvar}
        if first.flag and first.type is int:
            settings["count"] = True
        elif first.flag:
            settings |= {"is_flag": True, "default": None}
        if first.choices:
            settings["type"] = click.Choice(first.choices)
        super().__init__([*spellings, first.name], multiple=first.multiple, **settings)
        self.options = options
        self.section = section

    def values(self, given: Any, context: click.Context) -> dict[str, Any]:
        """By the options' names, those that the flag sets."""
        if given is None or given == () or (self.count and not given):
            return {}
        try:
            values = {option.name: option.from_text(given) for option in self.options}
        except ValueError as error:
            raise click.BadParameter(str(error), context, self) from None
        return {name: value for name, value in values.items() if value is not None}


class Command(click.Command):
    """For `click.command(cls=assay.Command)`. Its function gets `options`, to hand on to `assay.run` and the like.

    `takes` names stages, whose options it takes, or single options. Every such command takes the stage `project`.
    Its help lists the sections in `lists`, by default all. Its own flags win over those that are declared.
    """

    def __init__(
        self, *args: Any, takes: Collection[Stage | str] = (), lists: Collection[str] | None = None, **settings: Any
    ) -> None:
        super().__init__(*args, **settings)
        self._takes = {"project", *takes}
        self._lists = lists
        self._formats: Sequence[Format] = ()
        self._flags: list[_Flag] = []
        self._rest: Option[Any] | None = None
        self._folder = click.Option(["-C", "working_folder"], metavar="DIR", help="Start in this folder.")

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._formats:
            self._declare(built_in_formats())
        return [*self.params, *self._flags, self._folder, *filter(None, [self.get_help_option(ctx)])]

    def _declare(self, formats: Sequence[Format]) -> None:
        if [format.name for format in formats] == [format.name for format in self._formats]:
            return
        taken = {word for own in self.params for word in (own.name, *own.opts)}
        by_spelling: defaultdict[tuple[str, str], list[Option[Any]]] = defaultdict(list)
        for format, option in declared_options(formats):
            stages = (option.stage, "fuzz") if option.also_fuzz else (option.stage,)
            if self._takes.isdisjoint((*stages, option.name)) or option.name in taken:
                continue
            if option.spelling == REST:
                self._rest = option
            elif option.spelling.startswith("-"):
                by_spelling[option.spelling, f"Options of {format.name}" if format else ""].append(option)
        self._formats, self._flags = formats, []
        for (_, section), options in by_spelling.items():
            first = options[0]
            if spellings := [word for word in (first.spelling, *first.also) if word not in taken]:
                self._flags.append(_Flag(options, spellings, _COMMON if first.common else section or _OTHER))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Completion loads no plugin.
        failure = None if ctx.resilient_parsing else self._open_project(ctx, args)
        args, rest = self._split_rest(ctx, args)
        try:
            left = super().parse_args(ctx, self._with_optional_values(args))
        except click.UsageError:
            # The flag may be that of a plugin which could not be loaded.
            if failure:
                raise failure from None
            raise
        if ctx.resilient_parsing:
            return left
        ctx.params.pop("working_folder")
        options = {self._rest.name: tuple(rest)} if self._rest and rest else {}
        for flag in self._flags:
            options |= flag.values(ctx.params.pop(flag.options[0].name), ctx)
        ctx.params["options"] = options
        return left

    def _open_project(self, context: click.Context, args: list[str]) -> AssayError | None:
        """Read just enough of the line to load the plugins, whose formats may have flags of their own."""
        parser = self.make_parser(context)
        parser.ignore_unknown_options = True
        given = parser.parse_args(self._with_optional_values(self._split_rest(context, args)[0]))[0]
        # What is left out is a sentinel, or None.
        given = {name: value for name, value in given.items() if isinstance(value, str | list | tuple)}
        context.meta[MOVED] = "working_folder" in given
        if "working_folder" in given:
            _change_folder(given["working_folder"])
        options: dict[str, Any] = {}
        for flag in self._flags:
            if flag.options[0].stage == "project":
                options |= flag.values(given.get(flag.options[0].name) or flag.resolve_envvar_value(context), context)
        # A word that cannot be a path is the value of a flag that is not known yet.
        paths = [word for word in given.get("paths", ()) if os.path.exists(word) or "/" in word]
        try:
            project = Project(paths, options)
            self._declare(project.plugins.formats)
        except AssayError as error:
            return error
        context.meta[_PROJECT] = project
        return None

    def _split_rest(self, context: click.Context, args: list[str]) -> tuple[list[str], list[str]]:
        self.get_params(context)
        if self._rest and REST in args:
            return args[: args.index(REST)], args[args.index(REST) + 1 :]
        return list(args), []

    def _with_optional_values(self, args: list[str]) -> list[str]:
        """click would take the path after such a flag for its value."""
        optional = {word: flag.options[0].optional_value for flag in self._flags for word in flag.opts}
        words = []
        for word, following in zip(args, [*args[1:], ""], strict=False):
            words.append(word)
            if (value := optional.get(word)) and not re.fullmatch(value[0], following):
                words.append(value[1])
        return words

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[click.Parameter]] = {_COMMON: [], _OTHER: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Argument):
                continue
            section = parameter.section if isinstance(parameter, _Flag) else _COMMON
            sections.setdefault(_OTHER if parameter is self._folder else section, []).append(parameter)
        for title, parameters in sections.items():
            rows = list(filter(None, (parameter.get_help_record(ctx) for parameter in parameters)))
            if rows and (title == _COMMON or self._lists is None or title.split()[-1] in self._lists):
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=26)


def _change_folder(path: str) -> None:
    try:
        os.chdir(path)
    except OSError as error:
        raise AssayError(f"-C cannot change to {path!r}: {error.strerror}") from None


def open_project(paths: Iterable[object], options: Mapping[str, Any]) -> Project:
    """The one that the command has opened already, if that governs these paths."""
    context = click.get_current_context(silent=True)
    project: Project | None = context.meta.get(_PROJECT) if context else None
    with contextlib.suppress(AssayError):
        if project and project.root == find_root(list(paths)):
            return project
    return Project(list(paths), options)


def has_moved() -> bool:
    """Whether -C changed the folder, which a printed command must then do too."""
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(MOVED))


paths_argument = click.argument("paths", metavar="[PATH | NAME]...", nargs=-1)
