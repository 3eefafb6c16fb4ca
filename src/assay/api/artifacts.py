"""What a run does with its cases' directories once every case has ended."""

import os
import tarfile
import zlib
from collections.abc import Callable
from typing import BinaryIO

from assay.files.writing import check_replaceable, discard
from assay.model.events import Event, RunEnding
from assay.model.problems import AssayError, Problem
from assay.model.specs import Plan
from assay.workspace.artifacts import tear_down, write_archive


def check_archive(path: str) -> None:
    """Refuse a place that holds something else. Changes nothing."""
    if os.path.isdir(path):
        raise AssayError("the archive cannot be written: it needs a file's name", path)
    check_replaceable(path, "archive", _is_our_archive)


def discard_archive(path: str) -> None:
    """Once the command is accepted. An old archive must not pass for this run's."""
    check_archive(path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        discard(path)
    except OSError as error:
        raise AssayError(f"the archive cannot be written: {error.strerror}", path) from None


def _is_our_archive(file: BinaryIO) -> bool:
    """Ours hold only files, and their gzip header names no file and no system, unlike those of tar and gzip."""
    header = file.read(10)
    if header[:4] != b"\x1f\x8b\x08\x00" or header[8:] != b"\x02\xff":
        return False
    file.seek(0)
    try:
        with tarfile.open(fileobj=file, mode="r:gz") as archive:
            return all(member.isfile() for member in archive)
    except (tarfile.TarError, EOFError, zlib.error):
        return False


class ArtifactCleanup:
    def __init__(self, plan: Plan, archive: str | None, teardown: bool, fail: Callable[[Problem], None]) -> None:
        self._plan = plan
        self._archive = archive
        self._teardown = teardown
        self._fail = fail

    def __call__(self, event: Event) -> None:
        if not isinstance(event, RunEnding):
            return
        failure = "the archive cannot be written"
        try:
            if self._archive:
                check_archive(self._archive)
                write_archive(self._archive, self._plan, event.report.results)
            failure = "--teardown cannot delete it"
            if self._teardown:
                tear_down(self._plan, event.report.results)
        except OSError as error:
            self._fail(Problem(f"{failure}: {error.strerror or error}", error.filename or self._archive))
        except AssayError as error:
            self._fail(error.problem)
