"""`assay completion`, and the answers that its scripts ask for."""

import contextlib
import os
import re
import sys

import click
from click.shell_completion import (
    BashComplete,
    FishComplete,
    ShellComplete,
    ZshComplete,
    split_arg_string,
)

from assay.cli.candidates import completer_for, paths_from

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
        for parameter in command.get_params(ctx) if command else ():
            if completer := completer_for(parameter):
                vars(parameter)["shell_complete"] = completer
        return command


def answer(group: click.Group) -> None:
    """Whatever goes wrong, a message in the middle of the user's line would be worse than no answer."""
    with contextlib.suppress(Exception):
        shell = _SHELLS[os.environ[VARIABLE].removesuffix("_complete")]
        sys.stdout.write(shell(_WithCandidates(group), {}, "assay", VARIABLE).complete() + "\n")
        sys.stdout.flush()
