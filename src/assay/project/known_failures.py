"""The known-failures file: a name or glob on each line, with optional marks before it and a reason after it."""

import json
import re
from collections.abc import Iterable

from assay.files.paths import check_glob
from assay.model.problems import AssayError, suggestion
from assay.model.request import KnownFailure, KnownFailures

_MARKS = ("fail", "diff", "error", "timeout", "flaky", "skip")
_LINE = re.compile(
    r"""(?:(?P<marks>[A-Za-z]+(?:[ \t]*,[ \t]*[A-Za-z]+)*):[ \t]+)?
        (?:(?P<quoted>"(?:[^"\\]|\\.)*")[ \t]*(?:\#(?P<after>.*))?|(?P<plain>[^"].*))""",
    re.X,
)


def parse_known_failures(text: str, shown: str) -> KnownFailures:
    by_name: dict[str, KnownFailure] = {}
    globs = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        entry, is_glob = _entry(line, shown, number)
        if earlier := by_name.get(entry.pattern):
            message = f"{entry.pattern!r} is on line {earlier.line} already"
            raise AssayError(message, shown, number, help="keep one line, with marks like `error,flaky: NAME`")
        by_name[entry.pattern] = entry
        if is_glob:
            globs.append(entry)
    return KnownFailures(shown, by_name, tuple(globs))


def _entry(line: str, shown: str, number: int) -> tuple[KnownFailure, bool]:
    match = _LINE.fullmatch(line)
    try:
        name = match and (json.loads(match["quoted"]) if match["quoted"] else match["plain"])
    except ValueError:
        name = None
    if not (match and name) or (name.startswith("#") and not match["quoted"]):
        raise AssayError("this line names no case", shown, number, help="write NAME or GLOB, then # and the reason")
    marks = set((match["marks"] or "").lower().replace(",", " ").split())
    for mark in marks.difference(_MARKS):
        remedy = suggestion(mark, _MARKS, f"the marks are {', '.join(_MARKS)}; quote a name that begins like one")
        raise AssayError(f"{mark!r} is not a mark", shown, number, help=remedy)
    reason = match["after"] or ""
    if not match["quoted"]:
        name, reason = [*re.split(r"[ \t]#", name, maxsplit=1), ""][:2]
        name = name.rstrip()
        check_glob(name, shown, number)
    is_glob = not match["quoted"] and any(sign in name for sign in "*?[")
    return KnownFailure(name, frozenset(marks - {"fail", "diff"}), reason.strip(), number), is_glob


def format_line(name: str, marks: Iterable[str], reason: str) -> str:
    """A line that means exactly this name."""
    plain = name.isprintable() and name == name.strip() and not re.search(r'^"|(^| )#|: |[*?[]', name)
    prefix = f"{','.join(sorted(marks))}: " if marks else ""
    reason = " ".join("".join(c if c.isprintable() else " " for c in reason).split())
    return prefix + (name if plain else json.dumps(name)) + (f"  # {reason}" if reason else "")
