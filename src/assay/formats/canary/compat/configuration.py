"""The parser and the configuration that Canary's plugins get, and how their flags become assay's options."""

import argparse
import copy
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import click
import pluggy

from assay import AssayError, Option
from assay.files.words import split_words
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.config_file import set_environment
from assay.formats.canary.options import CONFIG, PLUGIN_OPTIONS, SETTINGS, merged

# Canary's names for the options that a plugin may read and change, with ours and the value of one that is not given.
_SHARED: dict[str, tuple[str, Any]] = {
    "on_options": ("options", []),
    "script_args": ("arguments", []),
    "keyword_exprs": ("keywords", []),
    "owners": ("owners", []),
    "regex_filter": ("regex", None),
    "workers": ("jobs", None),
    "fail_fast": ("fail_fast", False),
    "timeout": ("timeouts", {}),
    "only": ("only", None),
}
# Canary's other options that decide what runs, or where.
_REFUSED = ("scanpaths", "parameter_expr", "runtag", "specids", "config_mods", "hpc_backend", "hpc_scheduler")
_DEFAULTS = {"run": {"timeout": {"multiplier": 1.0, "fast": 120.0, "default": 300.0, "long": 900.0}}}


class Parser(argparse.ArgumentParser):
    """A flag is for every command that collects cases, whichever `command` and `group` it names."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **{"add_help": False, **named})
        self.commands: list[Any] = []

    def add_argument(self, *names: Any, command: Any = None, group: Any = None, **named: Any) -> argparse.Action:
        return super().add_argument(*names, **named)

    add_plugin_argument = add_argument

    def add_plugin_argument_group(self, *arguments: Any, command: Any = None, **named: Any) -> Any:
        return self.add_argument_group(*arguments, **named)

    def add_command(self, command: Any, add_help_override: bool = False) -> None:
        self.commands.append(command)

    def error(self, message: str) -> NoReturn:
        raise AssayError(message)

    def options(self) -> list[Option[Any]]:
        """They only gather the texts, which argparse then reads as the plugin meant."""
        return [_as_option(action) for action in self._actions]

    def read(self, options: Mapping[str, Any], command: str | None) -> argparse.Namespace:
        words: list[str] = []
        for action in self._actions:
            # A command that only looks at results has no way to be given it.
            action.required = action.required and command == "run"
            option = _as_option(action)
            if option.name in options:
                words += _words(action, option.spelling, options[option.name])
        return self.parse_args(words)


def _as_option(action: argparse.Action) -> Option[Any]:
    if not action.option_strings:
        raise AssayError(f"a Canary plugin adds the argument {action.dest!r}", help="make it a flag")
    spelling, *others = sorted(action.option_strings, key=len, reverse=True)
    return Option(
        spelling,
        also=others,
        help=(action.help or "").replace("%(default)s", str(action.default)),
        flag=action.nargs == 0,
        type=int if action.nargs == 0 else None,
        multiple=action.nargs != 0,
        metavar=None if action.nargs == 0 else str(action.metavar or "VALUE"),
        optional_value=("[^-].*", "") if action.nargs == "?" else None,
        stage="collect",
        remembered=False,
        all_formats=True,
    )


def _words(action: argparse.Action, flag: str, given: Any) -> Iterator[str]:
    if action.nargs == 0:
        yield from [flag] * int(given)
    elif action.nargs in (None, "?", 1):
        yield from (flag if action.nargs == "?" and not text else f"{flag}={text}" for text in given)
    else:
        yield flag
        yield from (word for text in given for word in split_words(text))


class Config:
    def __init__(self, plugins: pluggy.PluginManager, parser: Parser, options: Mapping[str, Any]) -> None:
        self.pluginmanager = plugins
        self.invocation_dir = os.getcwd()
        self.data = copy.deepcopy(merged(_DEFAULTS, _plain(options.get(SETTINGS.name, {}))))
        self.data = merged(self.data, _plain(options.get(CONFIG.name, {})))
        context = click.get_current_context(silent=True)
        command = context.command.name if context else "run"
        self.options = parser.read(options, command)
        self.options.command = command
        for theirs, (ours, unset) in _SHARED.items():
            vars(self.options).setdefault(theirs, _plain(options.get(ours, unset)))
        for name, value in options.get(PLUGIN_OPTIONS.name, {}).items():
            # In a worker: what the hooks made of them. A value that JSON could not hold stays as argparse made it.
            if _plain(self.getoption(name)) != _plain(value):
                setattr(self.options, name, _plain(value))
        self._given_variables = options.get("variables", {})
        self._data_before, self._options_before = _plain(self.data), _plain(vars(self.options))
        with canary_importable():
            import canary.config

            # As in Canary, the module stands for the configuration.
            names = ("get", "getoption", "set", "add_section", "data", "options", "pluginmanager", "invocation_dir")
            vars(canary.config).update({name: getattr(self, name) for name in names})

    def getoption(self, name: str, default: Any = None) -> Any:
        return getattr(self.options, name, default)

    def get(self, path: str, default: Any = None) -> Any:
        value: Any = self.data
        for key in path.removeprefix("config:").split(":"):
            if not isinstance(value, dict) or key not in value:
                return default
            value = value[key]
        return value

    def set(self, path: str, value: Any, *, replace: bool = False) -> None:
        *sections, key = path.removeprefix("config:").split(":")
        table = self.data
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = value if replace else merged(table, {key: value})[key]
        if path.startswith("environment"):
            set_environment(self.data["environment"], self._given_variables)

    def add_section(self, name: str, schema: Any) -> None:
        if name in self.data:
            self.data[name] = schema.validate(self.data[name])

    def write_back(self, options: dict[str, Any]) -> None:
        """Put what the hooks have changed into assay's options, so that the run and its scripts have it."""
        if changes := _changes(self._data_before, _plain(self.data)):
            options[SETTINGS.name] = merged(options.get(SETTINGS.name, {}), changes)
        values = _plain(vars(self.options))
        for name, value in values.items():
            if value == self._options_before.get(name):
                continue
            if name in _REFUSED:
                remedy = f"give it on the command line; a plugin may set its own options and {', '.join(_SHARED)}"
                raise AssayError(f"a Canary plugin sets the option {name}, which assay cannot take over", help=remedy)
            if name in _SHARED and value:
                options[_SHARED[name][0]] = tuple(value) if isinstance(value, list) else value
            elif name in _SHARED:
                options.pop(_SHARED[name][0], None)
        if own := {name: value for name, value in values.items() if name not in (*_SHARED, "command")}:
            options[PLUGIN_OPTIONS.name] = own


def _plain(value: Any) -> Any:
    """A copy that JSON can hold."""
    return json.loads(json.dumps(value, default=lambda other: sorted(other) if isinstance(other, set) else str(other)))


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    changed = {}
    for key, value in after.items():
        if key in before and before[key] == value:
            continue
        both_tables = isinstance(value, dict) and isinstance(before.get(key), dict)
        changed[key] = _changes(before[key], value) if both_tables else value
    return changed
