"""The command group: finding a command, and turning errors and signals into exit statuses."""

import _thread
import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import NoReturn, TextIO

import click

from assay import __version__
from assay.cli.lazy_group import LazyGroup
from assay.cli.leading import for_command, split_leading
from assay.model.problems import AssayError, Problem, suggestion
from assay.model.status import ExitStatus

# Each command's module is imported only when it is wanted.
_COMMANDS = {
    "run": "run",
    "list": "planning",
    "lint": "planning",
    "explain": "planning",
    "status": "history",
    "log": "history",
    "report": "reporting",
    "known-failures": "known_failures",
    "new": "scaffolding",
    "init": "scaffolding",
    "doctor": "doctor",
    "docdb": "assay.formats.docdb.commands.group",
    "mcp": "assay.formats.mcp.commands.group",
    "desktop": "assay.formats.desktop.commands.group",
}
# Left out of the help, which is to fit one screen, but offered by Tab.
_OCCASIONAL = {"gc": "history", "completion": "completion"}
_UNLISTED = {
    **_OCCASIONAL,
    "tags": "planning",
    **dict.fromkeys(("collect", "select", "find", "describe"), "selecting"),
    **dict.fromkeys(("location", "exec", "rebaseline"), "revisiting"),
    **dict.fromkeys(("info", "view", "rm"), "upkeep"),
}


class _Commands(LazyGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *(_OCCASIONAL if ctx.resilient_parsing else ())]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        leading, args = split_leading(args, _COMMANDS | _UNLISTED)
        if leading and (command := self.get_command(ctx, args[0])):
            args = [args[0], *for_command(leading, command), *args[1:]]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word == "help":
            args = [*args[1:], "--help"]
            if len(args) == 1:
                click.echo(ctx.get_help())
                ctx.exit()
        elif word not in _COMMANDS and word not in _UNLISTED and not ctx.resilient_parsing:
            if not (word.startswith(("@", "-", "git@")) or os.path.exists(word) or os.path.exists(f"tests/{word}")):
                from assay.cli.absent import INSTEAD

                if word in INSTEAD:
                    raise AssayError(f"assay has no `{word}` command: {INSTEAD[word]}")
                remedy = suggestion(word, _COMMANDS | _UNLISTED, "`assay --help` lists the commands")
                raise AssayError(f"there is no command or path named {word!r}", help=remedy)
            args = ["run", *args]
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    modules=_COMMANDS | _UNLISTED,
    context_settings={"help_option_names": ["-h", "--help"], "ignore_unknown_options": True},
)
@click.version_option(__version__, "--version", message="assay %(version)s")
def assay() -> None:
    """Test programs as black boxes. Start with `assay new DIR`, then `assay run`."""


class _Stopped(BaseException):
    """A signal outside a run, which has handlers of its own. click would swallow KeyboardInterrupt."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    raise _Stopped(number)


def _losing_nothing(stream: TextIO) -> TextIO:
    if isinstance(stream, io.TextIOWrapper):
        if isinstance(stream.buffer, io.RawIOBase):
            # Under PYTHONUNBUFFERED, Python drops the rest of a write that a signal cuts short, as Ctrl-Z does.
            raw = io.FileIO(stream.fileno(), "w", closefd=False)
            stream = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)
        stream.reconfigure(errors="backslashreplace")
    return stream


def _without_secrets(problem: Problem) -> Problem:
    from assay.project.config import find_root, read_config
    from assay.project.targets import project_secrets

    try:
        config = read_config(find_root())
    except (AssayError, OSError):
        return project_secrets({}, (), {}).hide_in_problem(problem)
    return project_secrets(config.targets, config.secrets, {}).hide_in_problem(problem)


def start() -> NoReturn:
    if not (sys.stdout and sys.stderr):
        # Started with a stream closed, whose number the next file that we open would get.
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
            pass
        nowhere = os.fdopen(descriptor, "w")
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
    sys.stdout, sys.stderr = _losing_nothing(sys.stdout), _losing_nothing(sys.stderr)
    if os.environ.get("_ASSAY_COMPLETE"):
        from assay.cli.completion import answer

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        answer(assay)
        sys.exit()
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    # A parent that ignores SIGCHLD would have the system throw our children's exit codes away.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        code = assay.main(prog_name="assay", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        code = ExitStatus.BAD_INPUT
    except AssayError as error:
        from assay.files.terminal import Styler

        print(Styler(sys.stderr).problem(_without_secrets(error.problem), is_error=True), file=sys.stderr)
        code = ExitStatus.BAD_INPUT
    except OSError as error:
        print(f"error: {error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr)
        code = ExitStatus.BAD_INPUT
    except _Stopped as stopped:
        print("interrupted", file=sys.stderr)
        code = 128 + stopped.args[0]
    try:
        sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
            code = code or ExitStatus.BAD_INPUT
        # Python would try again on exit, and replace our status with its own.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    _exit(int(code))


def _exit(code: int) -> NoReturn:
    """Taking the interpreter apart is a twentieth of a short run, so it is done only if something may rely on it."""
    if atexit._ncallbacks() or _thread._count() or sys.getprofile() or sys.gettrace():
        gc.freeze()
        sys.exit(code)
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.flush()
    os._exit(code)
