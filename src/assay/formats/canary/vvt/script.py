"""The code below a `.vvt` file's header: what runs it, and whether it checks anything."""

import re

from assay import Problem
from assay.files.text import read_text
from assay.formats.canary.vacuous import blank_script, python_fault


def interpreter_of(script: str) -> tuple[str, ...]:
    """What the `#!` line names, split as the kernel would. Nothing for Python, since the runner's own is used."""
    first_line = script.partition("\n")[0]
    if not first_line.startswith("#!") or any(word.split("/")[-1].startswith("python") for word in first_line.split()):
        return ()
    return tuple(first_line[2:].strip().split(None, 1))


def vvt_fault(file: str, shown: str) -> Problem | None:
    """Why running the script proves nothing."""
    text = read_text(file, shown)
    has_directives = bool(re.search(r"(?m)^[^\S\n]*#\s*VVT\s*:", text))
    if not interpreter_of(text):
        return python_fault(text, shown, may_be_blank=has_directives)
    if has_directives or re.search(r"(?m)^[^\S\n]*[^#\s]", text):
        return None
    return blank_script(shown)
