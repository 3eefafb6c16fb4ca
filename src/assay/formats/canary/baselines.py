"""Recording what a case wrote as its baseline."""

import hashlib
import sys

from assay import TestCase
from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.files.writing import SavedMeanwhile, record


def digests(case: TestCase) -> dict[str, str | None]:
    """Of each baseline as it is now, by its path from the project root. None if there is no such file."""
    found: dict[str, str | None] = {}
    for _, destination, flag in case.spec.settings.get("baselines", ()):
        if flag:
            continue
        try:
            with open(absolute(destination, case.request.root), "rb") as file:
                found[destination] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            found[destination] = None
    return found


def record_baseline(case: TestCase, made: str, destination: str, seen: str | None) -> bool:
    """Whether the baseline had to change. `seen` is its digest from when the case began. Raises NotRecorded."""
    content = read_bytes(made, made, sys.maxsize)
    changed = False

    def edit(present: bytes | None) -> bytes:
        nonlocal changed
        changed = present != content
        digest = None if present is None else hashlib.sha256(present).hexdigest()
        if changed and digest != seen:
            raise SavedMeanwhile
        return content

    record(absolute(destination, case.request.root), edit, case.request.secrets)
    return changed
