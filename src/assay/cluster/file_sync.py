"""The coordinator's side of working with machines that do not see its files. `tree_copy` is the worker's side.

An archive names every file by its path on the coordinator. Its manifest has `directories` (case directories, each sent
whole), `changed` and `removed` (files of the tree). Each comes with a version: a serial number, and the copy that made
it. So a worker unpacks only what is news to it, and two workers that change one file are found out.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from assay.cluster.archives import Archive, ArchiveItem, is_plain, pack, refusal, remove, walk
from assay.cluster.layout import (
    MIRROR_PREFIX,
    CaseDirectories,
    SharedFilesProbe,
    Stamp,
    TreeLayout,
    by_directory,
    holder,
    parents,
    place_of,
    stamp,
    without_mirror,
)
from assay.execute.messages import Batch
from assay.files.paths import ENVIRONMENT_MARKS, absolute, from_here, within
from assay.model.problems import AssayError, Problem
from assay.model.records import EMPTY
from assay.model.request import Request
from assay.model.results import EVIDENCE_FOLDER
from assay.model.specs import Plan

T = TypeVar("T")

_AS_FOUND = (0, "")


class FileSync:
    """Packs what workers need and stores what they wrote, for one run.

    Its methods may be called from any thread, and raise AssayError.
    """

    def __init__(self, request: Request, plan: Plan, run_directory: str, shared: Mapping[str, Any] = EMPTY) -> None:
        """Plugins' files are sent wherever they are, and so are the empty folders that `shared` names."""
        layout = TreeLayout.of(request, plan, run_directory, shared)
        self._layout = layout
        self._directories = CaseDirectories(layout)
        self._specs = {spec.id: spec for spec in plan.specs}
        self._lock = threading.Lock()
        self._tree: bytes | None = None
        self._sources = list(layout.sources)
        self._environments: set[str] = set()
        self._stamps: dict[str, Stamp | None] = {}
        """Each file of the tree, as it was when we last sent or wrote it."""
        self._created: set[str] = set()
        self._file_versions: dict[str, tuple[int, str]] = {}
        self._directory_versions: dict[str, tuple[int, str]] = {}
        self._fingerprints: dict[str, int] = {}
        self._earlier_directories: set[str] = set()
        self._serials = itertools.count(1)
        self._mark = MIRROR_PREFIX + os.urandom(6).hex()
        self._made_run_directory = not os.path.exists(run_directory)
        inodes = {path: os.stat(path).st_ino for path in layout.sources if not within(run_directory, path)}
        self.probe = SharedFilesProbe(self._leave_token(), inodes, request.cluster.files if request.cluster else "auto")

    def _leave_token(self) -> str | None:
        token = os.path.join(self._layout.run_directory, f".token-{os.urandom(12).hex()}")
        with contextlib.suppress(OSError):
            os.makedirs(self._layout.run_directory, exist_ok=True)
            with open(token, "x"):
                return token
        return None

    def tree(self) -> bytes:
        with self._lock:
            if self._tree is None:
                manifest = {"layout": self._layout._asdict(), "mark": self._mark}
                self._tree = pack("the test tree", manifest, self._tree_items())
            return self._tree

    def _tree_items(self) -> Iterator[ArchiveItem]:
        layout = self._layout
        workspace = os.path.dirname(layout.runs) if layout.runs != layout.run_directory else None

        def skip(entry: os.DirEntry[str]) -> bool:
            in_environment = os.path.dirname(entry.path) in self._environments
            unreadable = not entry.is_symlink() and not os.access(entry.path, os.R_OK)
            return in_environment or unreadable or entry.path == workspace or layout.is_left_out(entry.path)

        # The list grows as links are found that lead out of it.
        for source in self._sources:
            if os.path.isdir(source):
                yield ArchiveItem(source, f"{source}/.")
            else:
                self._stamps[source] = stamp(source)
                yield ArchiveItem(source, os.path.realpath(source))
            for entry in walk(source, skip):
                self._stamps[entry.path] = stamp(entry.path)
                yield ArchiveItem(entry.path, entry.path, self._link_for(entry))

    def _link_for(self, entry: os.DirEntry[str]) -> str | None:
        if not entry.is_symlink():
            if entry.is_dir() and any(os.path.exists(f"{entry.path}/{mark}") for mark in ENVIRONMENT_MARKS):
                # It would not work elsewhere. The link does, on a worker that has one at the same path.
                self._environments.add(entry.path)
                return entry.path
            return None
        written = os.readlink(entry.path)
        target = os.path.normpath(os.path.join(os.path.dirname(entry.path), written))
        if written.startswith("/"):
            if holder(target, self._sources):
                return os.path.relpath(target, os.path.dirname(entry.path))
            return None
        if not holder(target, self._sources) and os.path.exists(target) and target != "/":
            self._sources.append(target)
        return None

    def pack_for(self, batch: Batch, *, tree_is_shared: bool = False) -> bytes | None:
        """What the batch needs that the tree did not have. `tree_is_shared` if some worker writes in our own."""
        with self._lock:
            directories = self._needed_by(batch)
            linked = batch.shared or any(spec.dependencies for spec in batch.specs)
            if linked and tree_is_shared:
                self._look_for_changes()
            folders = self._sources if linked else {self._layout.suite_folder(spec) for spec in batch.specs}
            files = {name: version for name, version in self._file_versions.items() if holder(name, folders)}
            if not (directories or files):
                return None
            changed = {name: version for name, version in files.items() if os.path.lexists(name)}
            manifest = {
                "directories": {name: self._version_of(name, content) for name, content in directories.items()},
                "changed": changed,
                "removed": {name: version for name, version in files.items() if name not in changed},
            }
            names = [*sorted(changed), *itertools.chain.from_iterable(directories.values())]
            return pack("what its dependencies wrote", manifest, (ArchiveItem(name, name) for name in names))

    def _look_for_changes(self) -> None:
        """A worker that shares our files changes them without telling us, and a copy would go on with the old."""
        before, self._stamps = self._stamps, {}
        present = {item.name for item in self._tree_items()}
        for name in before.keys() - present:
            if before[name] is not None and not os.path.lexists(name):
                self._note_change(name, "")
        for name in present - self._environments:
            # A folder's time changes with its files, which are noted themselves.
            is_folder = os.path.isdir(name) and not os.path.islink(name)
            is_old_folder = is_folder and (name in before or name in self._sources)
            if not is_old_folder and self._stamps.get(name) != before.get(name):
                self._note_change(name, "")
        self._stamps = before | self._stamps

    def _version_of(self, directory: str, content: list[str], origin: str = "") -> tuple[int, str]:
        """A directory's version, by what is in it: a worker that shares our files changes it without telling us."""
        fingerprint = hash(frozenset((name, stamp(name)) for name in content if not os.path.isdir(name)))
        if origin or self._fingerprints.get(directory) != fingerprint:
            self._fingerprints[directory] = fingerprint
            self._directory_versions[directory] = (next(self._serials), origin)
        return self._directory_versions[directory]

    def _needed_by(self, batch: Batch) -> dict[str, list[str]]:
        """Directories and their content: a dependency's own dependencies too, which its files may name or link to."""
        layout = self._layout
        earlier_directories = [
            batch.earlier_directories[spec.id] for spec in batch.specs if spec.id in batch.earlier_directories
        ]
        self._earlier_directories.update(earlier_directories)
        pending = [absolute(up.result.directory, layout.root) for up in batch.upstream.values() if up.result.directory]
        pending += earlier_directories
        # The batch's own are among them, since cases may share a directory.
        specs = list(batch.specs)
        seen: set[str] = set()
        for spec in specs:
            if spec.directory is not None:
                pending.append(os.path.join(layout.run_directory, place_of(spec, batch.target)).rstrip("/"))
            new = {link.id for link in spec.dependencies if link.id in self._specs} - seen
            seen |= new
            specs += [self._specs[identity] for identity in new]
        needed: dict[str, list[str]] = {}
        while pending:
            directory = pending.pop()
            if directory in needed or not (within(directory, layout.runs) and os.path.isdir(directory)):
                continue
            needed[directory] = self._directories.content(directory)
            for link in filter(os.path.islink, needed[directory]):
                target = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
                if within(target, layout.runs) and not within(target, directory):
                    known = (path for path in (target, *parents(target)) if path in self._directory_versions)
                    pending.append(next(known, target if os.path.isdir(target) else os.path.dirname(target)))
        return dict(sorted(needed.items()))

    def receive(self, packed_files: bytes) -> list[Problem]:
        """Store what a worker sent, before the results that it belongs to are reported. Gives warnings."""
        archive = Archive(packed_files)
        if failure := archive.manifest.get("failure"):
            raise AssayError(**self.to_local_paths(failure))
        with self._lock:
            try:
                return self._receive(archive)
            except OSError as error:
                raise AssayError(f"a worker's files cannot be stored: {error.strerror}", error.filename) from None

    def _receive(self, archive: Archive) -> list[Problem]:
        layout, manifest = self._layout, archive.manifest
        origin = manifest["origin"]
        changed = manifest["changed"]
        removed = manifest["removed"]
        held, rest = by_directory(archive.members, manifest["directories"])
        for directory in held:
            is_ours = is_plain(directory) and within(directory, layout.run_directory)
            if not (is_ours or directory in self._earlier_directories):
                raise refusal(directory, "it is no case directory of this run")
            if directory not in archive.members or not archive.members[directory].isdir():
                raise refusal(directory, "it is not a folder")
        places = {name: self._place_for(name, in_tree=name in changed) for name in rest}
        places |= {name: self._place_for(name, in_tree=True) for name in removed}
        for directory, names in held.items():
            self._directories.replace(directory, archive, names)
            self._version_of(directory, names, origin)
        for name in sorted(removed, reverse=True):
            # Only what this run made: no worker deletes a file of the user's.
            ours = name in self._created and self._is_as_known(name, removed[name], origin)
            if holder(name, layout.outputs) or ours:
                remove(name, places[name])
                self._note_change(name, origin)
        clashes = []
        for name in rest:
            if name not in changed or holder(name, layout.outputs) or archive.members[name].isdir():
                archive.put(name, name, places[name])
            elif self._is_as_known(name, changed[name], origin):
                if not os.path.lexists(name) and name not in self._stamps:
                    self._created.add(name)
                archive.put(name, name, places[name])
            else:
                if not archive.put(name, name, places[name], unless_different=True):
                    clashes.append(name)
                continue
            if name in changed:
                self._note_change(name, origin)
        return self._clash_warnings(clashes)

    def _place_for(self, name: str, *, in_tree: bool) -> str:
        """The folder within which this may be written."""
        layout = self._layout
        if not in_tree:
            if os.path.dirname(name) != os.path.join(layout.run_directory, EVIDENCE_FOLDER):
                raise refusal(name, "it is neither in a case's directory nor evidence")
            return layout.run_directory
        source = holder(name, (*layout.outputs, *self._sources)) if is_plain(name) else None
        if source is None:
            raise refusal(name, "it lies outside the test tree")
        steps = [path for path in (name, *parents(name)) if within(path, source) and path != source]
        if any(layout.is_left_out(path) or path in self._environments for path in steps):
            raise refusal(name, "it lies in a folder that is no part of the test tree")
        return source if steps else os.path.dirname(source)

    def _is_as_known(self, name: str, base: int, origin: str) -> bool:
        """Whether the worker changed the version that is here now."""
        serial, writer = self._file_versions.get(name, _AS_FOUND)
        return stamp(name) == self._stamps.get(name) and (writer == origin or serial == base)

    def _note_change(self, name: str, origin: str) -> None:
        if not holder(name, self._layout.outputs):
            self._stamps[name] = stamp(name)
            self._file_versions[name] = (next(self._serials), origin)

    def _clash_warnings(self, clashes: list[str]) -> list[Problem]:
        message = "a worker's change is not kept: the file was also changed here, or on another worker"
        if clashes and self._layout.updating:
            raise AssayError(message, from_here(clashes[0]), help="update again, or without --cluster")
        remedy = "let each case write files of its own, or use a shared filesystem"
        return [Problem(message, from_here(name), help=remedy) for name in clashes]

    def to_local_paths(self, message: T) -> T:
        """A message from a worker with a copy, with our paths in place of the copy's."""
        return without_mirror(message, self._mark)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self.probe.token:
                os.unlink(self.probe.token)
            if self._made_run_directory:
                os.rmdir(self._layout.run_directory)
