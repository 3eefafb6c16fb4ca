"""Telling from a program's output that it crashed."""

import re

# How Python, Rust, Go, Java, .NET, Node, Ruby and the sanitizers report an error that nothing caught.
_REPORTS = "(?m)" + "|".join(
    [
        r"^Traceback \(most recent call last\):$",
        r'^  File ".+", line \d+, in .+\n(?:    .*\n){0,9}[\w.]+(?::|$)',
        r"^thread '.*panicked at ",
        r"^goroutine \d+ .*\[running\]:$",
        r'^Exception in thread "',
        r"^Unhandled [Ee]xception",
        r"^Node\.js v\d+\.",
        r"^\S+:\d+:in [`'].+\(\w+(?:::\w+)*\)$",
        r"^(?:==\d+==ERROR|SUMMARY): \w+Sanitizer",
        # A shell says this of a program in a pipeline too, whose exit code is lost.
        r"^(?:.{0,300}: line \d+:)? *(?:\d+ )?"
        r"(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception|Aborted \(core dumped\))",
    ]
)
_MOST_SEARCHED_CHARACTERS = 8000


def reports_a_crash(output: str) -> bool:
    """Whether it ends with a traceback, a panic, or a shell's word of a deadly signal."""
    return re.search(_REPORTS, output[-_MOST_SEARCHED_CHARACTERS:]) is not None
