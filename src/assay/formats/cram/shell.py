"""Running a file's commands in one shell, and telling apart what each printed."""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import assay

from .settings import KEEP_TMPDIR, SHELL, TARGET_SHELL, Settings
from .transcript import Command, to_bytes

_FIXED = {"LANG": "C", "LC_ALL": "C", "LANGUAGE": "C", "TZ": "GMT", "COLUMNS": "80", "CDPATH": "", "GREP_OPTIONS": ""}
_MAX_OUTPUT_BYTES = 64 << 20


@dataclass(slots=True)
class Output:
    printed: bytes = b""
    status: int | None = None
    """None if the shell never said that the command had ended."""


def run(case: assay.TestCase, file: str, commands: Sequence[Command], settings: Settings) -> list[Output]:
    """The output of each command that began, in order. The shell's exit code and all its output become the case's."""
    home = _scratch(case, commands, settings)
    folder, temporary = f"{home}/{os.path.basename(file)}", f"{home}/tmp"
    os.mkdir(folder)
    os.mkdir(temporary)
    shell = _shell(case, settings)
    env = _variables(case, settings)
    env |= {"TESTDIR": os.path.dirname(file), "TESTFILE": os.path.basename(file), "TESTSHELL": shell}
    env |= {"CRAMTMP": home, "PRYSK_TEMP": home, "TMPDIR": temporary, "TEMP": temporary, "TMP": temporary}
    salt = os.urandom(8).hex()
    argv = [shell, *shlex.split(settings.shell_opts), "-"]
    child, printed = case.processes.communicate(
        argv, _script(commands, salt), env=env, cwd=folder, limit=_MAX_OUTPUT_BYTES
    )
    printed = printed.replace(os.fsencode(temporary), b"$TMPDIR")
    if settings.dos2unix:
        printed = printed.replace(b"\r\n", b"\n")
    outputs = _split(printed, salt, len(commands))
    log = assay.Log()
    for output in outputs:
        log.write(output.printed)
    case.stdout = log.text()
    case.exit_code = child.exit_code
    return outputs


def _scratch(case: assay.TestCase, commands: Sequence[Command], settings: Settings) -> str:
    # Tests match their own folder by the name that their runner gives it, as in `*/cramtests-*/it.t (glob)`.
    is_for_cram = any("cramtests" in line for command in commands for line in command.expected)
    prefix = "cramtests-" if is_for_cram else "prysk-tests-"
    if not (settings.keep_tmpdir or case.request.option(KEEP_TMPDIR)):
        return case.workspace.scratch(prefix)
    kept = tempfile.mkdtemp(prefix=prefix)
    case.warn(f"its files are kept in {kept}")
    return kept


def _shell(case: assay.TestCase, settings: Settings) -> str:
    of_target = case.target.settings.get(TARGET_SHELL) if case.target else None
    shell: str = of_target or case.request.option(SHELL) or settings.shell
    return os.path.join(case.request.root, shell) if "/" in shell else shell


def _variables(case: assay.TestCase, settings: Settings) -> dict[str, str]:
    """What is only inherited gives way to the fixed locale. What `--env` or a target sets does not."""
    env = dict(case.env)
    of_target = case.target.env if case.target else {}
    if not settings.preserve_env:
        chosen = {*case.request.variables, *of_target}
        env |= {name: value for name, value in _FIXED.items() if name not in chosen}
    return env


def _script(commands: Sequence[Command], salt: str) -> bytes:
    """A mark, with the last exit status, stands before each command and at the end.

    It takes one line, as in cram, since tests hold the line numbers of the shell's messages. Its quotes keep it from
    counting where it is printed and not run, as by a here-document that was never closed.
    """
    lines = []
    for number, command in enumerate(commands):
        lines += [f"echo {salt}'' {number} $?", *command.source]
    lines.append(f"echo {salt}'' {len(commands)} $?\n")
    return to_bytes("\n".join(lines))


def _split(printed: bytes, salt: str, count: int) -> list[Output]:
    """Stops at the first mark that is missing, since it is not known what ran after that."""
    outputs = [Output()]
    salt_bytes = salt.encode()
    outputs[0].printed, *pieces = printed.split(salt_bytes + b" ")
    reached = 0
    for piece in pieces:
        mark = re.match(rb"(\d+) (\d+)\r?\n", piece)
        # Under `set -x` each mark comes twice.
        if not mark or int(mark[1]) not in (reached, reached + 1):
            break
        if int(mark[1]) > reached:
            reached += 1
            outputs[-1].status = int(mark[2])
            if reached < count:
                outputs.append(Output())
        outputs[-1].printed += piece[mark.end() :]
    return outputs
