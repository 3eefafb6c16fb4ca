"""Starting a program, and saying in plain words why it would not start, or how it ended."""

import contextlib
import errno
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence

from assay.model.problems import BrokenTest, Problem

# Python ignores some, and a program would inherit that. Naming them all also spares libc a look at each.
_ALL_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))


def launch(argv: Sequence[str], env: Mapping[str, str], cwd: str | None, streams: tuple[int, int, int]) -> int:
    """Start a program in a session of its own, with `streams` as its stdin, stdout and stderr. The caller reaps it."""
    program = argv[0] if "/" in argv[0] else _find(argv[0], env, cwd)
    try:
        return _spawn(program, argv, env, cwd, streams)
    except ValueError as error:
        raise BrokenTest(f"cannot be started: {error}", program) from None
    except OSError as error:
        if cwd is not None and not (os.path.isdir(cwd) and os.access(cwd, os.X_OK)):
            raise BrokenTest(f"cannot run in this folder: {error.strerror}", cwd) from None
        path = os.path.join(cwd or "", program)
        problem = why_not_runnable(path, program)
        if problem is None and error.errno == errno.ENOEXEC and b"\0" not in _start_of(path):
            # As in a shell, a text file without a #! line is a shell script.
            shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
            return launch([shell, program, *argv[1:]], env, cwd, streams)
        problem = problem or Problem(f"cannot be started: {error.strerror}")
        raise BrokenTest(problem.message, program, problem.line, help=problem.help) from None


def _spawn(program: str, argv: Sequence[str], env: Mapping[str, str], cwd: str | None, streams: Sequence[int]) -> int:
    # posix_spawn costs a short case a tenth less. But it cannot change folder, and conda-forge's lacks `setsid`.
    if cwd is None:
        actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(streams)]
        with contextlib.suppress(NotImplementedError):
            return os.posix_spawn(program, list(argv), env, file_actions=actions, setsid=True, setsigdef=_ALL_SIGNALS)
    stdin, stdout, stderr = streams
    process = subprocess.Popen(
        argv,
        executable=program,
        env=env,
        cwd=cwd,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        close_fds=False,
        start_new_session=True,
    )
    # Otherwise subprocess would reap it some day, and take its exit status from the supervisor.
    process.returncode = 0
    return process.pid


def _find(name: str, env: Mapping[str, str], cwd: str | None) -> str:
    for folder in os.get_exec_path(env):
        program = os.path.join(folder or ".", name)
        path = os.path.join(cwd or "", program)
        if os.access(path, os.X_OK) and not os.path.isdir(path):
            return program
    raise BrokenTest(f"no program named {name!r} is on PATH", help="install it, or give its full path")


def _start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(512)
    except OSError:
        return b""


def why_not_runnable(path: str, display_path: str) -> Problem | None:
    """What would keep this file from starting, as far as a look at it can tell."""
    if not os.path.isfile(path):
        return Problem("is not a file" if os.path.exists(path) else "does not exist", display_path)
    if not os.access(path, os.X_OK):
        if os.stat(path).st_mode & 0o111:
            return Problem("may not be executed here", display_path, help="check its owner, and for a noexec mount")
        return Problem(
            "is not executable: it has no execute bit", display_path, help=f"chmod +x {shlex.quote(display_path)}"
        )
    start = _start_of(path)
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"#\0!\0", b"\0#\0!")):
        return Problem("is saved as UTF-16, which cannot be executed", display_path, 1, help="save it as UTF-8")
    if start.startswith(b"\xef\xbb\xbf"):
        remedy = "save it as UTF-8 without a BOM"
        return Problem("begins with a byte order mark (BOM), which hides its #! line", display_path, 1, help=remedy)
    first_line = start.partition(b"\n")[0]
    if not first_line.startswith(b"#!"):
        return None
    if b"\r" in first_line:
        remedy = "save it with LF line ends (dos2unix does it; `eol=lf` in .gitattributes keeps it so)"
        return Problem("its shebang (#!) line ends in CRLF, a Windows line end", display_path, 1, help=remedy)
    words = first_line[2:].split()
    interpreter = os.fsdecode(words[0]) if words else ""
    if interpreter.startswith("/") and not os.path.exists(interpreter):
        remedy = f"install it, or write #!/usr/bin/env {os.path.basename(interpreter)}"
        return Problem(f"its interpreter {interpreter} does not exist", display_path, 1, help=remedy)
    return None


def last_line(output: str) -> str:
    """Where a program most often says why it gave up. Short enough for a message."""
    return output.strip().rpartition("\n")[2][:300]


def last_words(output: str) -> str:
    """The end of the output on one line, for programs whose complaint takes several."""
    return " ".join(output.split())[-400:]


def describe_exit(code: int) -> str:
    """`exited with status 3`, or `was killed by SIGSEGV` for a negative code."""
    if code >= 0:
        return f"exited with status {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"
