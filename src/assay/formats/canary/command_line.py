"""Canary's way to write a command line: options before the command, and commands that assay does without."""

import os
from collections.abc import Callable

from assay import AssayError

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
    """Move the options before a command behind it. Without a command after them, they are `run`'s own."""
    leading, rest = _split_leading(words)
    if rest and rest[0] in _INSTEAD and not any(os.path.exists(path) for path in (rest[0], f"tests/{rest[0]}")):
        raise AssayError(f"assay has no `{rest[0]}` command: {_INSTEAD[rest[0]]}")
    flags = flags_of(rest[0]) if rest and len(rest) < len(words) else None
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
        if word.startswith("--"):
            flag, _, value = word.partition("=")
        else:
            flag, value = word[:2], word[2:]
        if flag in _WITH_VALUE and (value or rest):
            value = value or rest.pop(0)
            leading.append([_WITH_VALUE[flag], value])
            leading += _runner_settings(value) if flag == "-c" else []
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
