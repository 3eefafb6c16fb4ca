"""What Tab offers for an option or argument. No test file or plugin is ever loaded."""

import contextlib
import os
from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

from assay.project.config import WORKSPACE_NAME, find_root, read_config

Completer = Callable[[click.Context, str], list[CompletionItem]]


def completer_for(parameter: click.Parameter) -> Completer | None:
    """None where click knows best, as for choices."""
    if isinstance(parameter.type, click.Choice):
        return None
    if isinstance(parameter, click.Argument):
        return _paths if parameter.name in ("path", "folder") else _paths_and_names
    return {"targets": _targets, "reports": _reports, "workspace": _paths, "plugins": _paths}.get(parameter.name or "")


def paths_from(start: str) -> list[str]:
    """A folder ends in a slash."""
    folder, name = start[: start.rfind("/") + 1], start[start.rfind("/") + 1 :]
    with contextlib.suppress(OSError), os.scandir(os.path.expanduser(folder) or ".") as listing:
        fitting = (entry for entry in listing if entry.name.startswith(name) and (name or entry.name[0] != "."))
        return sorted(folder + entry.name + ("/" if entry.is_dir() else "") for entry in fitting)
    return []


def _starting(start: str, words: Iterable[str]) -> list[CompletionItem]:
    return [CompletionItem(word) for word in words if word.startswith(start) and word.isprintable()]


def _paths(context: click.Context, start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def _paths_and_names(context: click.Context, start: str) -> list[CompletionItem]:
    from assay.workspace.database import cached_names

    names = []
    # Paths are still worth offering when the workspace is damaged.
    with contextlib.suppress(Exception):
        root = find_root()
        names = cached_names(context.params.get("workspace") or os.path.join(root, WORKSPACE_NAME), root)
    return _paths(context, start) + _starting(start, sorted(names))


def _targets(context: click.Context, start: str) -> list[CompletionItem]:
    top = read_config(find_root()).top
    names = top.table("targets").names() if top else []
    earlier = start[: start.rfind(",") + 1]
    return _starting(start, [earlier + name for name in (*names, "all")] if names else ())


def _reports(context: click.Context, start: str) -> list[CompletionItem]:
    from assay.report.files import KINDS

    kind, equals, path = start.partition("=")
    return _starting(start, [f"{kind}={p}" for p in paths_from(path)] if equals else [f"{k}=" for k in KINDS])
