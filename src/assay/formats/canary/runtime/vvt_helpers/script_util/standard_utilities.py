"""Diffs, files and commands. As in vvtest, most other helpers can be imported from here too."""

import atexit
import difflib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .deputils import read_test_data as read_test_data, save_test_data as save_test_data
from .exprutils import (
    current_case,
    option_expr as option_expr,
    parameter_expr as parameter_expr,
    platform_expr as platform_expr,
)
from .flush_streams import flush_streams
from .paths import (
    change_filemode as change_filemode,
    change_permissions as change_permissions,
    fault_tolerant_remove as fault_tolerant_remove,
    filemode as filemode,
    get_permissions as get_permissions,
    move_aside_existing_path as move_aside_existing_path,
)
from .tracing import set_python_trace as set_python_trace

have_diff = False
_at_exit: Callable[[], object] | None = None


def analyze_only() -> bool:
    return bool(current_case().opt_analyze)


def print3(*values: object, **named: object) -> None:
    print(*values, *(f"{name}={value}" for name, value in named.items()), flush=True)


def set_have_diff() -> None:
    global have_diff
    have_diff = True


def exit_diff() -> NoReturn:
    print("exiting diff")
    flush_streams()
    # An exception could be caught, and sets no exit code in a termination function.
    os._exit(current_case().diff_exit_status)


def if_diff_exit_diff() -> None:
    if have_diff:
        exit_diff()


def register_termination_function(function: Callable[[], object] | None) -> None:
    """Call it when the script ends, unless by an uncaught exception."""
    global _at_exit
    _at_exit = function


@atexit.register
def _terminate() -> None:
    if _at_exit is None or hasattr(sys, "last_value"):
        return
    try:
        _at_exit()
    except BaseException as error:
        # Python would print this and still exit 0.
        code = error.code if isinstance(error, SystemExit) else 1
        if code:
            sys.excepthook(type(error), error, error.__traceback__)
            flush_streams()
            os._exit(code if isinstance(code, int) else 1)


def prependPATH(folder: str) -> None:
    os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])


def appendPATH(folder: str) -> None:
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), folder])


def which(program: str) -> str | None:
    return shutil.which(program)


def readfile(filename: str) -> str:
    return Path(filename).read_text()


def catfile(filename: str) -> None:
    print(readfile(filename), end="", flush=True)


def grepfile(regex_pattern: str, filename: str) -> list[str]:
    with open(filename) as file:
        return list(filter(re.compile(regex_pattern).search, map(str.rstrip, file)))


def sedfile(filename: str, pattern: str, replacement: str, *more: str) -> None:
    """Replace on each line. A link becomes a file, so that its target stays as it is."""
    lines = readfile(filename).splitlines(keepends=True)
    for old, new in zip((pattern, *more[::2]), (replacement, *more[1::2]), strict=True):
        lines = [re.sub(old, new, line) for line in lines]
    os.unlink(filename)
    Path(filename).write_text("".join(lines))


def unixdiff(file1: str, file2: str) -> bool:
    """Whether they differ, which is printed and sets `have_diff`."""
    contents = [Path(name).read_bytes() for name in (file1, file2)]
    if contents[0] == contents[1]:
        return False
    old, new = (content.decode(errors="replace").splitlines(keepends=True) for content in contents)
    print(f"the files are different: {file1} and {file2}")
    print("".join(difflib.unified_diff(old, new, str(file1), str(file2))), flush=True)
    set_have_diff()
    return True


def nlinesdiff(filename: str, maxlines: int) -> bool:
    """Whether the file has more lines, which sets `have_diff`."""
    count = len(Path(filename).read_bytes().splitlines())
    if count > maxlines:
        print(f"number of lines exceeded: {filename} has {count}, more than {maxlines}", flush=True)
        set_have_diff()
    return count > maxlines


def runcmd(
    cmd: str | Sequence[str],
    echo: bool = True,
    ignore_exit: bool = False,
    capture_output: bool = False,
    redirect: str | None = None,
    append: bool = False,
) -> str | int:
    """Run a shell command. Gives its output with `capture_output`, else its exit code."""
    line = cmd if isinstance(cmd, str) else shlex.join(cmd)
    if echo:
        print(line, flush=True)
    # mpiexec may wait for ever on an input that it inherits.
    options: dict[str, Any] = {"shell": True, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
    if redirect is not None:
        with open(redirect, "ab" if append else "wb") as file:
            done = subprocess.run(line, stdout=file, check=False, **options)
    else:
        done = subprocess.run(line, stdout=subprocess.PIPE if capture_output else None, check=False, **options)
    if done.returncode and not ignore_exit:
        print(f"command failed: {line}", flush=True)
        done.check_returncode()
    if done.stdout is not None:
        return str(done.stdout.decode(errors="replace"))
    return done.returncode
