"""The code below a `.vvt` file's header: what runs it, and whether it checks anything."""

import re
from collections import Counter

from assay import Problem
from assay.files.text import read_text
from assay.formats.canary.vacuous import blank_script, python_fault

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SHELL_TEST = re.compile(r"(?m)^[ \t]*(?:function[ \t]+(test_\w+)|(test_\w+)[ \t]*\(\))")
# With one of these a shell script can reach a function without spelling its name.
_SHELL_REFLECTION = re.compile(
    r"""(?mx) \b(?:compgen|declare|typeset|eval|functions)\b | \btest_?["']?\$
    | (?:^|[;&|({]|\b(?:then|do|else))[ \t]* (?: "?\$ | (?:source|\.)[ \t]+(?!\S*vvtest_util\.sh) )"""
)


def interpreter_of(script: str) -> tuple[str, ...]:
    """What the `#!` line names, split as the kernel would. Nothing for Python, since the runner's own is used."""
    first_line = script.partition("\n")[0]
    if not first_line.startswith("#!") or any(word.split("/")[-1].startswith("python") for word in first_line.split()):
        return ()
    return tuple(first_line[2:].strip().split(None, 1))


def vvt_fault(file: str, shown: str, arguments: tuple[str, ...] | None = None) -> Problem | None:
    """Why running a `.vvt` script proves nothing."""
    text = read_text(file, shown)
    has_directives = bool(re.search(r"(?m)^[^\S\n]*#\s*VVT\s*:", text))
    interpreter = interpreter_of(text)
    if not interpreter:
        return python_fault(text, shown, may_be_blank=has_directives, arguments=arguments)
    code = re.sub(r"(?m)^[^\S\n]*#.*", "", text)
    if not (has_directives or code.strip()):
        return blank_script(shown)
    if any(word.rpartition("/")[2] in _SHELLS for word in interpreter):
        return _uncalled_shell_test(code, shown)
    return None


def _uncalled_shell_test(code: str, shown: str) -> Problem | None:
    # A here-document may hold another script, whose functions are not this one's to call.
    if "<<" in code or _SHELL_REFLECTION.search(code):
        return None
    mentions = Counter(re.findall(r"\w+", code))
    for definition in _SHELL_TEST.finditer(code):
        name = definition[1] or definition[2]
        if mentions[name] == 1:
            line = code.count("\n", 0, definition.start()) + 1
            message = f"{name}() is defined but never called, so it checks nothing"
            return Problem(message, shown, line, help="call it, or remove it")
    return None
