"""The command group: finding a command, and turning errors and signals into exit statuses."""

import contextlib
import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import Any, NoReturn, TextIO

import click

from assay.api.arguments import meaning_of
from assay.files.terminal import Styler
from assay.model.problems import AssayError, suggestion
from assay.model.status import ExitStatus
from assay.plugins.formats import Format, imported
from assay.plugins.manager import built_in_formats
from assay.project.config import secrets_here
from assay.project.project import Project
from assay.version import __version__

# Each command's module is imported only when it is wanted. Formats add theirs.
_COMMANDS = {
    "run": "assay.cli.run:run_command",
    "fuzz": "assay.cli.fuzz:fuzz_command",
    "list": "assay.cli.planning:list_command",
    "lint": "assay.cli.planning:lint_command",
    "explain": "assay.cli.planning:explain_command",
    "tags": "assay.cli.planning:tags_command",
    "status": "assay.cli.history:status_command",
    "log": "assay.cli.history:log_command",
    "report": "assay.cli.reporting:report_command",
    "scoreboard": "assay.cli.scoreboard:scoreboard_command",
    "submit": "assay.cli.submitting:submit_command",
    "compare": "assay.cli.comparing:compare_command",
    "known-failures": "assay.cli.project:known_failures_command",
    "new": "assay.cli.project:new_command",
    "init": "assay.cli.project:init_command",
    "doctor": "assay.cli.project:doctor_command",
    "gc": "assay.cli.history:gc_command",
    "completion": "assay.cli.completion:completion_command",
}
# The help only names these, so that it stays short.
_OCCASIONAL = ("known-failures", "submit", "gc", "completion")


def _commands(formats: list[Format]) -> dict[str, Any]:
    return _COMMANDS | {name: command for format in formats for name, command in format.commands.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _commands(built_in_formats()) if ctx.resilient_parsing or name not in _OCCASIONAL]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        commands = _commands(built_in_formats())
        # Completion loads no plugin.
        if cmd_name not in commands and not (ctx.resilient_parsing or os.path.exists(cmd_name)):
            with contextlib.suppress(AssayError):
                commands = _commands(Project((), {}).plugins.formats)
        command: click.Command | None = imported(commands.get(cmd_name))
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def flags_of(name: str) -> set[str] | None:
            command = self.get_command(ctx, name)
            if command is None:
                return None
            return {flag for parameter in command.get_params(ctx) for flag in parameter.opts}

        for format in built_in_formats():
            if format.rewrite_command_line:
                args = format.rewrite_command_line(args, flags_of)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if args == ["help"]:
            click.echo(ctx.get_help())
            ctx.exit()
        if word == "help":
            args = [*args[1:], "--help"]
        elif not (ctx.resilient_parsing or self.get_command(ctx, word)):
            _check_meant_for_run(word)
            args = ["run", *args]
        return super().resolve_command(ctx, args)


def _check_meant_for_run(word: str) -> None:
    """`assay PATH` is short for `assay run PATH`, but a mistyped command is not."""
    formats = built_in_formats()
    folders = [".", *(folder for format in formats for folder in format.search_folders)]
    is_path = any(os.path.exists(os.path.join(folder, word)) for folder in folders)
    if not (is_path or word.startswith("-") or meaning_of(word, formats)):
        remedy = suggestion(word, _commands(formats), "`assay --help` lists the commands")
        raise AssayError(f"there is no command or path named {word!r}", help=remedy)


@click.group(
    cls=_Commands,
    epilog=f"Further commands: {', '.join(_OCCASIONAL)}.",
    context_settings={"help_option_names": ["-h", "--help"], "ignore_unknown_options": True},
)
@click.version_option(__version__, "--version", message="assay %(version)s")
def assay() -> None:
    """Test programs as black boxes. Start with `assay new DIR`, then `assay run`."""


class _Stopped(BaseException):
    """A signal outside a run, which has handlers of its own. click would swallow KeyboardInterrupt."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    raise _Stopped(number)


def _repeat_swallowed_stop(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python ignores what a finalizer raises, as in an import's last step, so the signal must come again after it."""
    if isinstance(unraisable.exc_value, _Stopped):
        import threading

        threading.Timer(0.01, os.kill, (os.getpid(), unraisable.exc_value.args[0])).start()
    else:
        sys.__unraisablehook__(unraisable)


def _losing_nothing(stream: TextIO) -> TextIO:
    if isinstance(stream, io.TextIOWrapper):
        if isinstance(stream.buffer, io.RawIOBase):
            # Under PYTHONUNBUFFERED, Python drops the rest of a write that a signal cuts short, as Ctrl-Z does.
            raw = io.FileIO(stream.fileno(), "w", closefd=False)
            stream = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)
        stream.reconfigure(errors="backslashreplace")
    return stream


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
    sys.unraisablehook = _repeat_swallowed_stop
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
        print(Styler(sys.stderr).problem(secrets_here().hide_in_problem(error.problem), is_error=True), file=sys.stderr)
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
    # Searching all that is left for garbage would take a twentieth of a short run.
    gc.freeze()
    sys.exit(int(code))
