"""Reading the variables that a bash file sets."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from assay.files.text import decode, read_bytes
from assay.model.problems import AssayError
from assay.process.capture import Whole
from assay.process.launch import describe_exit, last_line
from assay.process.processes import Processes
from assay.process.tree import OWNER_VARIABLE

_MAX_BYTES = 16 << 20
_END = b"end-of-variables\0"
_BASH_KEEPS = frozenset({"_", "SHLVL", "PWD", "OLDPWD", OWNER_VARIABLE})
_BASH_MISTAKE = r"(?m): line (\d+): .*: (command not found|not a valid identifier|No such file or directory)$"
_MISTAKE_REMEDY = "write NAME='value' with no space round the =, and use only programs and files that exist"

# $0 is the user's file, $1 the same or its clean copy, $2 a prefix. The file's own output goes to stderr,
# and its last command's status is of no account, as when a shell sources it.
_SCRIPT = r"""
__SOURCE=("$0") __file=$1 __prefix=$2
set --
"$BASH" -O extglob -n "$__file" || exit
source "$__file" >&2
set +eux
IFS=$'\n'
command -p env -0
printf 'end-of-exports\0'
for __name in $(compgen -v -- "${__prefix:-__none}"); do printf '%s=%s\0' "$__name" "${!__name}"; done
printf 'end-of-variables\0'
"""


class Variables(NamedTuple):
    exported: dict[str, str]
    """Exported by the file, with a value that they did not have before."""
    prefixed: dict[str, str]
    """Those whose names have the prefix asked for, exported or not."""


def source_file(
    processes: Processes,
    path: str,
    shown: str,
    *,
    env: Mapping[str, str],
    timeout_s: float,
    cwd: str | None = None,
    prefix: str = "",
) -> Variables:
    """Source a file with bash. One saved with a BOM, as UTF-16 or with CRLF reads like a clean one."""
    output = Whole(_MAX_BYTES)
    with _readable_by_bash(path, shown) as readable:
        child = processes.run(
            ["bash", "-c", _SCRIPT, path, readable, prefix],
            env=env,
            cwd=cwd,
            stdout=output,
            timeout_s=timeout_s,
            may_leave_processes=True,
        )
    if child.timed_out:
        raise AssayError(f"was still running after {timeout_s:g} s", shown, help="it should only set variables")
    listing, found, _ = output.data().rpartition(_END)
    if not found:
        raise _failure(child.stderr.text(), child.exit_code or 0, shown)
    # bash goes on after `NAME = value`, and the setting would be lost without a word.
    if mistake := re.search(_BASH_MISTAKE, child.stderr.text()):
        raise AssayError(f"bash says: {mistake[2]}", shown, int(mistake[1]), help=_MISTAKE_REMEDY)
    exports, _, prefixed = listing.rpartition(b"end-of-exports\0")
    changed = {n: value for n, value in _entries(exports).items() if n not in _BASH_KEEPS and env.get(n) != value}
    return Variables(changed, _entries(prefixed))


def _entries(listing: bytes) -> dict[str, str]:
    entries = {}
    for entry in listing.split(b"\0")[:-1]:
        name, _, value = os.fsdecode(entry).partition("=")
        entries[name] = value
    return entries


@contextlib.contextmanager
def _readable_by_bash(path: str, shown: str) -> Iterator[str]:
    saved = read_bytes(path, shown, _MAX_BYTES)
    text = decode(saved, shown).replace("\r\n", "\n")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if text.encode() == saved:
        yield path
        return
    with tempfile.NamedTemporaryFile(prefix="assay-") as copy:
        # The copy must still find the files beside the original, and BASH_SOURCE cannot be assigned.
        copy.write(text.replace("BASH_SOURCE", "__SOURCE").encode())
        copy.flush()
        yield copy.name


def _failure(stderr: str, exit_code: int, shown: str) -> AssayError:
    remedy = "it must be valid bash that runs to its end"
    # Only bash's first complaint: the second quotes the line, which may hold a secret.
    if complaint := re.search(r": line (\d+): (.*)", stderr):
        return AssayError(complaint[2], shown, int(complaint[1]), help=remedy)
    message = f"bash {describe_exit(exit_code)} before its end"
    if said := last_line(stderr):
        message += f": {said}"
    return AssayError(message, shown, help=remedy)
