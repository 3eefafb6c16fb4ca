"""Recording the baseline files of a `.pyt` or `.vvt` case."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from assay import Secrets, TestCase
from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.files.writing import SavedMeanwhile, locked, record, replacing, write_atomically

_CLAIMS_FOLDER = ".baselines"


def baseline_digests(case: TestCase) -> dict[str, str | None]:
    """The digest of each baseline, by its path from the project root. None if there is no such file."""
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


class BaselineBackup:
    """What baselines held before a case recorded them. Closing puts that back, since a crash leaves output too."""

    def __init__(self, case: TestCase) -> None:
        self._case = case
        self._versions: dict[str, tuple[bytes, bytes]] = {}

    @property
    def destinations(self) -> list[str]:
        return list(self._versions)

    def add(self, destination: str, old: bytes, new: bytes) -> None:
        self._versions[destination] = old, new

    def discard(self) -> None:
        self._versions = {}

    def close(self) -> None:
        for destination, (old, new) in self._versions.items():
            # Any secret in it is the user's own doing.
            record(absolute(destination, self._case.request.root), replacing(new, old), Secrets())


def record_baseline(
    case: TestCase, made: str, destination: str, seen: str | None, backup: BaselineBackup | None
) -> bool:
    """Whether the baseline had to change. `seen` is its digest from when the case began. Raises NotRecorded."""
    content = read_bytes(made, made, sys.maxsize)
    old: bytes | None = None

    def edit(present: bytes | None) -> bytes:
        nonlocal old
        old = present
        digest = None if present is None else hashlib.sha256(present).hexdigest()
        if present != content and digest != seen:
            raise SavedMeanwhile
        return content

    record(absolute(destination, case.request.root), edit, case.request.secrets)
    if backup and old not in (None, content):
        backup.add(destination, old or b"", content)
    return old != content


@contextlib.contextmanager
def claiming(case: TestCase, destination: str) -> Iterator[str | None]:
    """Give the name of the case that has settled this baseline in this run. If None, this case settles it now.

    If a second case could record it too, the first would have passed against a file that is no longer there.
    """
    folder = absolute(os.path.join(case.run_directory, _CLAIMS_FOLDER), case.request.root)
    baseline = os.path.realpath(absolute(destination, case.request.root))
    claim = Path(folder, _digest_of_path(baseline))
    # The stages of a case, and its attempts, share a directory and count as one.
    directory = _digest_of_path(str(case.workspace.directory))
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        if claim.exists():
            first = json.loads(claim.read_bytes())
            yield None if first["directory"] == directory else first["name"]
            return
        yield None
        mine = {"name": case.request.secrets.hide(case.spec.name), "directory": directory}
        write_atomically(str(claim), json.dumps(mine).encode(), durable=False)


def _digest_of_path(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()
