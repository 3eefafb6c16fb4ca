"""Finding the modules beside a script that it imports, wherever in its text it does so."""

import os
import re
from collections.abc import Iterator, Sequence

from assay import AssayError
from assay.files.text import read_text

# Not the syntax tree: a match too many costs only a rerun, and a script may be in another language.
_IMPORT = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import\b|import[ \t]+([\w., \t]+))")


def imported_files(scripts: Sequence[str]) -> list[str]:
    """What the scripts import from their own folders, directly or not. A package counts with all its modules."""
    found = dict.fromkeys(scripts)
    pending = [(script, os.path.dirname(os.path.realpath(script))) for script in scripts]
    for file, folder in pending:
        for name in _imported_names(file):
            for module in _files_of(os.path.join(folder, name)):
                if module not in found:
                    found[module] = None
                    pending.append((module, folder))
    return [file for file in found if file not in scripts]


def _imported_names(file: str) -> list[str]:
    try:
        text = read_text(file, file)
    except AssayError:
        return []
    clauses = [clause for origin, listed in _IMPORT.findall(text) for clause in (origin or listed).split(",")]
    return list(dict.fromkeys(name[0] for clause in clauses if (name := re.match(r"\w+", clause.strip()))))


def _files_of(module: str) -> Iterator[str]:
    if os.path.isfile(f"{module}.py"):
        yield f"{module}.py"
    for folder, _, names in sorted(os.walk(module)):
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".py"))
