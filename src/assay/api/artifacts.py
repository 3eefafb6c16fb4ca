"""What a run does with its cases' directories once every case has ended: `--archive` and `--teardown`."""

import os
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from assay.api.workspace import log_file
from assay.execute.artifacts import artifact_paths, files_in
from assay.files.paths import absolute, within
from assay.files.writing import check_replaceable, discard, unlock_folder, write_atomically
from assay.model.events import Event, RunEnding
from assay.model.problems import AssayError, Problem
from assay.model.results import Result
from assay.model.secrets import Secrets
from assay.model.specs import Plan, TestSpec
from assay.plugins.formats import Format

_CHUNK_BYTES = 1 << 20


def check_archive(path: str) -> None:
    """Refuse a place that holds something else. Changes nothing."""
    if os.path.isdir(path):
        raise AssayError("the archive cannot be written: it needs a file's name", path)
    check_replaceable(path, "archive", _is_our_archive)


def discard_archive(path: str) -> None:
    """Remove an old archive once the command is accepted, so that it cannot pass for this run's."""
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


class _EndedCase(NamedTuple):
    spec: TestSpec
    result: Result
    artifacts: list[str]
    """The absolute paths of the files and folders that are worth keeping."""


class ArtifactCleanup:
    """The listener that packs the cases' artifacts, and clears away what else they left."""

    def __init__(
        self,
        plan: Plan,
        formats: Sequence[Format],
        *,
        secrets: Secrets,
        archive: str | None,
        teardown: bool,
        fail: Callable[[Problem], None],
    ) -> None:
        self._plan = plan
        self._formats = formats
        self._secrets = secrets
        self._archive = archive
        self._teardown = teardown
        self._fail = fail

    def __call__(self, event: Event) -> None:
        if not isinstance(event, RunEnding):
            return
        failure = "the archive cannot be written"
        try:
            cases = list(self._cases(event.report.results))
            if self._archive:
                check_archive(self._archive)
                _write_archive(self._archive, self._plan.root, cases, self._secrets)
            failure = "--teardown cannot delete it"
            if self._teardown:
                _tear_down(self._plan, cases)
        except OSError as error:
            self._fail(Problem(f"{failure}: {error.strerror or error}", error.filename or self._archive))
        except AssayError as error:
            self._fail(error.problem)

    def _cases(self, results: Sequence[Result]) -> Iterator[_EndedCase]:
        specs = {spec.id: spec for spec in self._plan.specs}
        for result in results:
            if spec := specs.get(result.id):
                yield _EndedCase(spec, result, self._artifacts(spec, result))

    def _artifacts(self, spec: TestSpec, result: Result) -> list[str]:
        root = self._plan.root
        directory = absolute(result.directory, root) if result.directory else None
        paths = artifact_paths(spec.artifacts, result, directory)
        if log := log_file(result, root, self._formats):
            paths.append(log)
        return paths


def _write_archive(path: str, root: str, cases: Sequence[_EndedCase], secrets: Secrets) -> None:
    """Write a gzipped tar file with a folder for each case."""
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as packed:
        # Links in a case's directory lead into the source tree, which whoever unpacks this may not have.
        with tarfile.open(fileobj=packed, mode="w:gz", dereference=True) as archive:
            for spec, result, artifacts in cases:
                directory = absolute(result.directory or ".", root)
                folder = os.path.normpath(f"/{result.target or ''}/{spec.name}").lstrip("/")
                secrets.learn(spec.env)
                for file in files_in(artifacts):
                    inside = os.path.relpath(file, directory) if within(file, directory) else file.lstrip("/")
                    _add_without_secrets(archive, file, f"{folder}/{inside}", secrets)
        packed.seek(0)
        write_atomically(path, iter(lambda: packed.read(_CHUNK_BYTES), b""))


def _add_without_secrets(archive: tarfile.TarFile, file: str, name: str, secrets: Secrets) -> None:
    if not secrets:
        archive.add(file, name)
        return
    member = archive.gettarinfo(file, name)
    # A member's size comes before its content, and hiding changes that.
    with open(file, "rb") as source, tempfile.TemporaryFile() as hidden:
        held = b""
        while chunk := source.read(_CHUNK_BYTES):
            ready, held = secrets.hide_stream(held + chunk, last=False)
            hidden.write(ready)
        hidden.write(secrets.hide_stream(held, last=True)[0])
        member.size = hidden.tell()
        hidden.seek(0)
        archive.addfile(member, hidden)


def _tear_down(plan: Plan, cases: Sequence[_EndedCase]) -> None:
    """Empty good cases' directories, but for their artifacts.

    A case that others depend on keeps its files, since a later run may reuse its result.
    """
    needed = {link.id for spec in plan.collected for link in spec.dependencies}
    kept: set[str] = set()
    emptied: set[str] = set()
    for spec, result, artifacts in cases:
        if not result.directory:
            continue
        directory = absolute(result.directory, plan.root)
        if result.good and spec.id not in needed:
            emptied.add(directory)
            kept.update(artifacts)
        else:
            kept.add(directory)
    # One case's directory may lie in another's, and is emptied in its own turn.
    spared = kept | emptied
    for directory in emptied - kept:
        _empty(directory, spared)


def _empty(folder: str, spared: set[str]) -> None:
    unlock_folder(folder)
    for entry in list(os.scandir(folder)):
        if entry.path in spared:
            continue
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.path)
            continue
        _empty(entry.path, spared)
        if not os.listdir(entry.path):
            os.rmdir(entry.path)
