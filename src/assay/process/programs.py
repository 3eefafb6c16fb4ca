"""Finding programs: those of a target's command, and those that assay needs, with how to install them."""

import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence

from assay.model.problems import Check

# For a Python that runs a part of assay. It must read paths as we do, even in a C locale.
PYTHON_FLAGS = ("-P", "-Xutf8") if sys.flags.utf8_mode else ("-P",)

_INSTALLERS = ("apt install", "dnf install", "zypper install", "pacman -S", "apk add", "brew install")


def install_command(package: str) -> str:
    installer = next((words for words in _INSTALLERS if shutil.which(words.split()[0])), _INSTALLERS[0])
    return f"{installer} {package}"


def check_program(subject: str, program: str, purpose: str) -> Check:
    """For a program whose package has the same name."""
    if path := shutil.which(program):
        return Check(subject, f"{path}, for {purpose}")
    return Check(subject, f"{program} is not on PATH; it is needed only for {purpose}", install_command(program))


def extra_command(extra: str) -> str:
    """Names the extra's own requirements: on a package index, the name assay belongs to another project."""
    from importlib import metadata

    try:
        declared = metadata.requires("assay") or []
    except metadata.PackageNotFoundError:
        declared = []
    wanted = [match[1] for line in declared if (match := re.fullmatch(rf"(.+?) *; *extra == ['\"]{extra}['\"]", line))]
    # A bare `pip` may be another Python's, and some environments have none of their own.
    pip = [sys.executable, "-m", "pip"] if importlib.util.find_spec("pip") else ["pip", "--python", sys.executable]
    command = shlex.join([*pip, "install", *(wanted or [f".[{extra}]"])])
    return command if wanted else f"{command}  # in a clone of assay"


def resolve_command(words: Sequence[str], root: str, *, cwd: str | None = None) -> list[str]:
    """A target's command, whose paths start at the project's root, as it must be spelled to run in `cwd`.

    The program is a path if it has a slash. An argument is a path if it names a file, or has a slash and names a
    folder: a bare `test` or `build` is more often a subcommand.
    """
    program, *arguments = words
    if "/" in program:
        program = os.path.normpath(os.path.join(root, program))
    if cwd == root:
        return [program, *arguments]
    return [program, *(_resolve_argument(argument, root) for argument in arguments)]


def _resolve_argument(word: str, root: str) -> str:
    path = os.path.join(root, word)
    if os.path.isfile(path):
        return os.path.normpath(path)
    if "/" in word and os.path.isdir(path):
        return path
    return word
