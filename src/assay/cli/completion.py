"""`assay completion`, and what Tab offers. No test file or plugin is ever loaded for it."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
    split_arg_string,
)

from assay.project.config import WORKSPACE_NAME, find_root, read_config
from assay.report.files import KIND_NAMES
from assay.workspace.database import cached_names

VARIABLE = "_ASSAY_COMPLETE"

_BASH_SCRIPT = """\
%(complete_func)s() {
    local line typed=${COMP_LINE:0:COMP_POINT} program=${1/#\\~/$HOME}
    COMPREPLY=()
    while IFS= read -r line; do
        [[ $line ]] && COMPREPLY+=("$line")
    done < <(_ASSAY_LINE=$typed _ASSAY_WORD=$2 %(complete_var)s=bash_complete "$program" 2>/dev/null)
    if [[ ${#COMPREPLY[@]} == 1 && $COMPREPLY == *[/=] ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -F %(complete_func)s %(prog_name)s
"""


class _Bash(BashComplete):
    """click's own script cannot mix names with paths, quotes nothing, and is misled where bash splits at = or :."""

    source_template = _BASH_SCRIPT

    def source(self) -> str:
        # This script needs no recent bash, which click's would insist on.
        return ShellComplete.source(self)

    def complete(self) -> str:
        line, replaced = os.environ["_ASSAY_LINE"], os.environ["_ASSAY_WORD"]
        # The mark keeps an empty last word.
        _, *args, word = split_arg_string(line + "\0")
        word = word[:-1]
        flag = word[: word.find("=") + 1] if word.startswith("-") else ""
        values = [
            flag + value
            for item in self.get_completions(args, word)
            for value in (paths_from(item.value) if item.type == "file" else [item.value])
            if value.isprintable()
        ]
        # bash replaces only what follows the last =, : or opening quote.
        before = line.removesuffix(replaced)
        kept = len(split_arg_string(before + "\0")[-1]) - 1
        return "\n".join(_quoted(value[kept:], before[-1:]) for value in dict.fromkeys(values))


def _quoted(text: str, opening: str) -> str:
    if opening == "'":
        return text.replace("'", "'\\''")
    if opening == '"':
        return re.sub(r'["$`\\]', r"\\\g<0>", text).replace("!", '"\\!"')
    return re.sub(r"(?!^~/)[^\w/.,=:@%+-]", r"\\\g<0>", text)


class _Fish(FishComplete):
    # A name may have commas of its own.
    source_template = FishComplete.source_template.replace('string split ","', 'string split --max 1 ","')


_SHELLS: dict[str, type[ShellComplete]] = {"bash": _Bash, "zsh": ZshComplete, "fish": _Fish}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab work in a shell.

    \b
    bash, in ~/.bashrc:                eval "$(assay completion bash)"
    zsh, in ~/.zshrc after compinit:   eval "$(assay completion zsh)"
    fish, in config.fish:              assay completion fish | source
    """
    print(_SHELLS[shell](context.find_root().command, {}, "assay", VARIABLE).source())


class _WithCandidates(click.Group):
    """Stands in for the real group, so that its commands need not import anything for completion."""

    def __init__(self, real: click.Group) -> None:
        super().__init__(real.name, params=real.params, context_settings=real.context_settings)
        self._real = real

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._real.list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = self._real.get_command(ctx, cmd_name)
        if command is None:
            return None
        for parameter in command.get_params(ctx):
            if completer := completer_for(parameter):
                vars(parameter)["shell_complete"] = completer
        return command


def answer(group: click.Group) -> None:
    """Whatever goes wrong, a message in the middle of the user's line would be worse than no answer."""
    with contextlib.suppress(Exception):
        shell = _SHELLS[os.environ[VARIABLE].removesuffix("_complete")]
        sys.stdout.write(shell(_WithCandidates(group), {}, "assay", VARIABLE).complete() + "\n")
        sys.stdout.flush()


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
    if names:
        names.append("all")
    return _starting(start, [earlier + name for name in names])


def _reports(context: click.Context, start: str) -> list[CompletionItem]:
    kind, equals, path = start.partition("=")
    if equals:
        return _starting(start, [f"{kind}={found}" for found in paths_from(path)])
    return _starting(start, [f"{kind}=" for kind in KIND_NAMES])
