"""Canary's way to write a command line: options before the command, and commands that assay does without."""

import os
import re
from collections.abc import Callable

from assay import AssayError
from assay.formats.canary.dashboard_commands import dashboard_command

# Several of these letters mean something else after the command.
_WITH_VALUE = {
    "-C": "-C",
    "-e": "--env",
    "-c": "--config",
    "-p": "--plugin",
    "-r": "--resource",
    "--canary-dir": "--workspace",
    **{flag: flag for flag in ("--resource-pool-file", "--oversubscribe", "--gpu-backend", "--color")},
    **{flag: flag for flag in ("--plugin", "--workspace", "--timeout")},
}
_SWITCHES = {"-v": "--verbose", "-q": "--quiet"}
_WITHOUT_EFFECT = ("-d", "--debug", "-P", "--no-pager", "--banner", "--no-banner", "--enable-hyperthreads")
# The `-c` settings that change how Canary itself runs a case.
_RUNNER_SETTINGS = {"run:timeout:": "--timeout", "environment:set:": "--env"}

REPORT_FILES = {"html": "HTML/index.html", "markdown": "MARKDOWN/index.md", "json": "canary.json"}
_REPORT_KINDS = (*REPORT_FILES, "junit", "events")
_OUTPUT_FLAGS = ("-o", "--output", "--output-dir", "--dest")
# By command, Canary's flags and what assay calls them.
_RENAMED: dict[str, dict[str, tuple[str, ...]]] = {
    "log": dict.fromkeys(("-l", "--lock"), ("--file", "testcase.lock")),
    "status": {"--failed": ("--status", "bad,not_run"), "-a": (), "--all": ()},
}
# The flags of `assay report` that no value follows.
_REPORT_SWITCH = r"-[vq]+|--(verbose|quiet|open|list|compare|across-runs|help)|--.*=.*|-[^-].+"

_CLUSTER = "use `assay run --cluster slurm`, or run assay inside an allocation, whose nodes become its pool"
_INSTEAD = {
    "config": "edit assay.toml, or give -c section:key:value",
    "query": "use `assay status --json` or `assay info --json`",
    "fetch": "`assay new PATH` writes an example",
    "edit": 'use $EDITOR "$(assay location -i NAME)"',
    "tui": "use `assay status` and `assay log NAME`",
    **dict.fromkeys(("docs", "learn"), "see `assay --help` and the docs/ folder"),
    **dict.fromkeys(("hpc", "batch", "flux", "dist"), _CLUSTER),
}


def rewrite(words: list[str], flags_of: Callable[[str], set[str] | None]) -> list[str]:
    """The same command line, as assay has it."""
    words = _with_options_behind_the_command(words, flags_of)
    if not words:
        return words
    command, *arguments = words
    if command == "report":
        return dashboard_command(arguments) or [command, *_report_arguments(arguments)]
    renamed = _RENAMED.get(command, {})
    return [command, *(new for word in arguments for new in renamed.get(word, [word]))]


def _with_options_behind_the_command(words: list[str], flags_of: Callable[[str], set[str] | None]) -> list[str]:
    """Without a command after them, the options are `run`'s own."""
    leading, rest = _split_leading(words)
    if rest and rest[0] in _INSTEAD and not any(os.path.exists(path) for path in (rest[0], f"tests/{rest[0]}")):
        raise AssayError(f"assay has no `{rest[0]}` command: {_INSTEAD[rest[0]]}")
    if not rest or rest == words:
        return words
    flags = flags_of(rest[0])
    if flags is None:
        return words
    # A command that has no use for the pool, say, goes without.
    moved = [word for option in leading if option[0] in flags for word in option]
    return [rest[0], *moved, *rest[1:]]


def _split_leading(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """The options, as the command itself would take them, and what follows them."""
    leading = []
    rest = list(words)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        flag, value = _split_flag(word)
        if flag in _WITH_VALUE and (value or rest):
            value = value or rest.pop(0)
            leading.append([_WITH_VALUE[flag], value])
            if flag == "-c":
                leading += _runner_settings(value)
        elif word in _SWITCHES:
            leading.append([_SWITCHES[word]])
        elif word not in _WITHOUT_EFFECT:
            return [], words
    return leading, rest


def _runner_settings(setting: str) -> list[list[str]]:
    return [
        [flag, setting.removeprefix(prefix).replace(":", "=", 1)]
        for prefix, flag in _RUNNER_SETTINGS.items()
        if setting.startswith(prefix)
    ]


def _report_arguments(words: list[str]) -> list[str]:
    """Canary's `report KIND [create] [-o PLACE]` covers the latest result of every case, unless a run is named."""
    options, sources, place = _split_report_arguments(words)
    if not sources or sources[0] not in _REPORT_KINDS:
        if place:
            raise AssayError("-o needs a kind of report before it", help="write --report KIND=FILE")
        return words
    kind = sources.pop(0)
    if sources[:1] == ["create"]:
        del sources[0]
    report = f"{kind}={_report_file(kind, place)}" if place else kind
    return ["--report", report, *options, *(sources or ["--across-runs"])]


def _split_report_arguments(words: list[str]) -> tuple[list[str], list[str], str | None]:
    """The options with their values, the other words, and the value of `-o`."""
    options, others, place = [], [], None
    rest = list(words)
    while rest:
        word = rest.pop(0)
        flag, value = _split_flag(word)
        if flag in _OUTPUT_FLAGS and (value or rest):
            place = value or rest.pop(0)
        elif word.startswith("-"):
            options.append(word)
            if rest and not re.fullmatch(_REPORT_SWITCH, word):
                options.append(rest.pop(0))
        else:
            others.append(word)
    return options, others, place


def _report_file(kind: str, place: str) -> str:
    """For HTML and Markdown, a place is a folder unless it is named like such a file."""
    folder, name = os.path.split(REPORT_FILES.get(kind, ""))
    if folder and place != "-" and not place.endswith(os.path.splitext(name)[1]):
        return os.path.join(place, name)
    return place


def _split_flag(word: str) -> tuple[str, str]:
    """A flag, and the value that is joined to it."""
    if word.startswith("--"):
        flag, _, value = word.partition("=")
        return flag, value
    return word[:2], word[2:]
