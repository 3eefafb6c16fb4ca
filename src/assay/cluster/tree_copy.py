"""A copy of the test tree, on a worker that does not see the coordinator's files. `file_sync` is the other side."""

from __future__ import annotations

import dataclasses
import filecmp
import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import TypeVar

from assay.cluster.archives import Archive, ArchiveItem, pack, remove, walk
from assay.cluster.layout import (
    CaseDirectories,
    SharedFilesProbe,
    Stamp,
    TreeLayout,
    by_directory,
    edit_strings,
    inode_of,
    mirror_in,
    outermost,
    path_mover,
    stamp,
)
from assay.execute.messages import Batch, Configure, HostFixture, Task, Upstream
from assay.files.paths import ENVIRONMENT_MARKS, absolute, within
from assay.files.writing import remove_tree
from assay.model.problems import AssayError
from assay.model.results import Result
from assay.model.specs import TestSpec

T = TypeVar("T")

# Sent, since servers need it, but too large to be searched for changes after every batch.
_UNWATCHED = "node_modules"
_FOLDER = (0, 0, 0, 0)


class TreeCopy:
    """One run's copy on one worker. Its methods may be called from any thread, and raise AssayError."""

    def __init__(self, probe: SharedFilesProbe, tree: bytes, folder: str) -> None:
        archive = Archive(tree)
        layout = TreeLayout(**archive.manifest["layout"])
        self._layout = layout
        self._origin = os.urandom(4).hex()
        mirror = mirror_in(os.path.realpath(folder), archive.manifest["mark"], self._origin)
        self._mirror = mirror
        self._directories = CaseDirectories(layout, mirror)
        self._move = path_mover([*layout.sources, *layout.outputs, layout.runs], mirror)
        self._depended_on = frozenset(layout.depended_on)
        self._lock = threading.Lock()
        self._specs: dict[str, TestSpec] = {}
        self._serials: dict[str, int] = {}
        """The version of each file and case directory that we were last sent."""
        self._known: dict[str, dict[str, Stamp | None]] = {}
        """What each folder of the tree held when the coordinator last heard of it."""
        self._sent_images: set[str] = set()
        self.cwd = mirror + layout.cwd.rstrip("/")
        try:
            os.makedirs(mirror, mode=0o700)
            for name in archive.members:
                archive.put(name, mirror + name, mirror)
                self._remember(name)
            for path in (layout.cwd, *layout.outputs):
                os.makedirs(mirror + path, exist_ok=True)
            self._refuse_another_checkout(probe, outermost(archive.members))
        except OSError as error:
            self.close()
            raise AssayError(f"the test tree cannot be unpacked: {error.strerror}", folder) from None
        except BaseException:
            self.close()
            raise

    def _refuse_another_checkout(self, probe: SharedFilesProbe, sources: Sequence[str]) -> None:
        """Absolute paths inside files, such as an RPATH, are not moved, so they must lead to nobody else's files."""
        for source in sources:
            if path := self._foreign_file(probe, source):
                raise AssayError(
                    f"it has files of its own at {source}, such as {path}; "
                    "an absolute path in a script or a program would test those in place of yours",
                    help="remove them there, mount your own files at that path, or move the project to another path",
                )

    def _foreign_file(self, probe: SharedFilesProbe, source: str) -> str | None:
        """A file that this machine has at the path of one of the tree's sources, and that is not the coordinator's."""
        sees_token = probe.token is not None and os.path.exists(probe.token)
        has_our_inode = source in probe.inodes and inode_of(source) == probe.inodes[source]
        if sees_token and (has_our_inode or within(self._layout.run_directory, source)):
            return None
        # The run may rebuild the project, after which even an equal checkout is stale. What lies outside may well be
        # installed on both machines.
        may_be_equal = has_our_inode or not within(self._layout.root, source)
        for path in self._files_at(source):
            copy = self._mirror + path
            if not (may_be_equal and os.path.isfile(copy) and filecmp.cmp(path, copy, shallow=False)):
                return path
        return None

    def _files_at(self, source: str) -> Iterator[str]:
        """This machine's own readable files there. Python environments are meant to be the worker's own."""

        def skip(entry: os.DirEntry[str]) -> bool:
            is_environment = any(os.path.exists(f"{entry.path}/{mark}") for mark in ENVIRONMENT_MARKS)
            return is_environment or self._layout.is_left_out(entry.path)

        paths = itertools.chain([source], (entry.path for entry in walk(source, skip)))
        return (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))

    def move(self, value: T) -> T:
        """A value with the copy's paths in place of the coordinator's: for environment variables, say."""
        return edit_strings(value, self._move)

    def configure(self, configure: Configure) -> Configure:
        request = configure.request
        request = dataclasses.replace(
            request,
            root=self._mirror + request.root.rstrip("/"),
            targets=[
                dataclasses.replace(self.move(target), known_failures=target.known_failures)
                for target in request.targets
            ],
            extra=self.move(request.extra),
            own_files=self.move(request.own_files),
            secrets=request.secrets.also_as(self._move),
        )
        return configure._replace(
            request=request, run_directory=self._mirror + configure.run_directory, shared=self.move(configure.shared)
        )

    def prepare(self, task: Task, packed_files: bytes | None) -> Task:
        """Unpack what the task needs, and give it the copy's paths."""
        with self._lock:
            if packed_files:
                try:
                    self._unpack(Archive(packed_files))
                except OSError as error:
                    raise AssayError(f"it cannot be unpacked: {error.strerror}", error.filename) from None
            self._specs.update((spec.id, spec) for spec in _specs_of(task))
        shared = {
            self._move_if_present(fixture): self._move_if_present(value) for fixture, value in task.shared.items()
        }
        if isinstance(task, HostFixture):
            return task._replace(
                fixture=self._move_if_present(task.fixture), spec=self._moved_spec(task.spec), shared=shared
            )
        if not isinstance(task, Batch):
            return task._replace(spec=self._moved_spec(task.spec), shared=shared)
        upstream = {}
        for identity, (spec, result) in task.upstream.items():
            moved_result = dataclasses.replace(result, directory=self.move(result.directory))
            upstream[identity] = Upstream(self._moved_spec(spec), moved_result)
        specs = [self._moved_spec(spec) for spec in task.specs]
        return task._replace(
            specs=specs, shared=shared, upstream=upstream, earlier_directories=self.move(task.earlier_directories)
        )

    def _moved_spec(self, spec: TestSpec) -> TestSpec:
        return dataclasses.replace(
            spec,
            suite=self._move(spec.suite),
            path=self._move(spec.path),
            command=self.move(spec.command),
            env=self.move(spec.env),
            inputs=self.move(spec.inputs),
            fixtures=self._move_if_present(spec.fixtures),
            settings=self._move_if_present(spec.settings),
        )

    def _move_if_present(self, value: T) -> T:
        """Settings hold tests' data too, so a text is moved only if the whole of it names something in the copy."""

        def move(text: str) -> str:
            if not text.startswith("/"):
                return text
            moved = self._move(text)
            return moved if os.path.lexists(moved) else text

        return edit_strings(value, move)

    def _unpack(self, archive: Archive) -> None:
        mirror, manifest = self._mirror, archive.manifest
        for name in sorted(manifest["removed"], reverse=True):
            if self._is_newer(name, *manifest["removed"][name]):
                remove(mirror + name, mirror)
                self._remember(name)
        held, rest = by_directory(archive.members, manifest["directories"])
        for name in rest:
            if self._is_newer(name, *manifest["changed"][name]):
                archive.put(name, mirror + name, mirror, self._move)
                self._remember(name)
        for directory, names in held.items():
            if self._is_newer(directory, *manifest["directories"][directory]):
                self._directories.replace(directory, archive, names, self._move)

    def _is_newer(self, name: str, serial: int, origin: str) -> bool:
        known = self._serials.get(name, -1)
        self._serials[name] = max(known, serial)
        return serial > known and origin != self._origin

    def _remember(self, name: str) -> None:
        folder, leaf = os.path.split(name)
        self._known.setdefault(folder, {})[leaf] = self._stamp(name)

    def _stamp(self, name: str) -> Stamp | None:
        path = self._mirror + name
        return _FOLDER if os.path.isdir(path) and not os.path.islink(path) else stamp(path)

    def pack_written(
        self, results: Sequence[Result], ended: Sequence[Task] = (), recorded: Sequence[str] = ()
    ) -> bytes | None:
        """What these cases wrote, and the fixtures of the tasks that have ended. If it cannot be sent, it says why.

        `recorded` are the ids of earlier cases whose recordings have been written since.
        """
        try:
            return self._pack(results, ended, recorded)
        except AssayError as error:
            return pack("an error", {"failure": dataclasses.asdict(error.problem)}, ())

    def _pack(self, results: Sequence[Result], ended: Sequence[Task], recorded: Sequence[str]) -> bytes | None:
        root = self._mirror + self._layout.root.rstrip("/")

        def ours(path: str) -> str:
            return absolute(path, root).removeprefix(self._mirror)

        with self._lock:
            directories = sorted({ours(result.directory) for result in results if result.directory})
            directories = [name for name in directories if os.path.isdir(self._mirror + name)]
            shown = (image for result in results for item in result.evidence for image in item.images)
            images = {ours(image) for image in shown if not image.startswith("data:")} - self._sent_images
            images = {name for name in images if within(name, self._layout.run_directory)}
            changed, removed = self._changes(self._watched_for(results, ended, recorded))
            if not (directories or images or changed or removed):
                return None
            manifest = {
                "origin": self._origin,
                "directories": directories,
                "changed": {name: self._serials.get(name, 0) for name in changed},
                "removed": {name: self._serials.get(name, 0) for name in removed},
            }
            names = [*(name for one in directories for name in self._directories.content(one)), *images, *changed]
            items = (ArchiveItem(name, self._mirror + name) for name in names)
            packed_files = pack("what the case wrote", manifest, items, lambda text: text.replace(self._mirror, ""))
            self._sent_images |= images
            for name, now in (changed | dict.fromkeys(removed)).items():
                self._known.setdefault(os.path.dirname(name), {})[os.path.basename(name)] = now
            return packed_files

    def _watched_for(self, results: Sequence[Result], ended: Sequence[Task], recorded: Sequence[str]) -> list[str]:
        """The folders to search for changes. The whole tree after every batch would cost more than short cases do."""
        layout = self._layout
        # These must not wait for the end of their batch: a result is acted on as it arrives.
        ids = {result.id for result in results if layout.updating or result.id in self._depended_on}
        ids.update(recorded)
        ids.update(spec.id for task in ended for spec in _specs_of(task))
        specs = [self._specs[identity] for identity in ids & self._specs.keys()]
        may_record_anywhere = layout.updating and any(spec.directory is not None for spec in specs)
        if (
            may_record_anywhere
            or not ids.isdisjoint(self._depended_on)
            or any(isinstance(task, HostFixture) for task in ended)
        ):
            return outermost([*layout.outputs, *layout.sources])
        suites = {spec.suite: spec for spec in specs if spec.directory is None}.values()
        return outermost([*layout.outputs, *(layout.suite_folder(spec, self._mirror) for spec in suites)])

    def _changes(self, folders: list[str]) -> tuple[dict[str, Stamp | None], list[str]]:
        mirror = self._mirror

        def skip(entry: os.DirEntry[str]) -> bool:
            name = entry.path.removeprefix(mirror)
            # The workspace's own folders appear here only as the way to the run's.
            towards_runs = within(self._layout.runs, name) and name not in self._known
            return entry.name == _UNWATCHED or towards_runs or self._layout.is_left_out(name)

        names = [entry.path.removeprefix(mirror) for folder in folders for entry in walk(mirror + folder, skip)]
        now = {name: self._stamp(name) for name in names}
        changed = {}
        for name, found in now.items():
            folder, leaf = os.path.split(name)
            if found != self._known.get(folder, {}).get(leaf):
                changed[name] = found
        removed = []
        pending = list(folders)
        while pending:
            folder = pending.pop()
            for leaf, was in self._known.get(folder, {}).items():
                name = f"{folder}/{leaf}"
                if was is not None and name not in now and not os.path.lexists(mirror + name):
                    removed.append(name)
                if was is _FOLDER and leaf != _UNWATCHED:
                    pending.append(name)
        return changed, removed

    def close(self) -> None:
        remove_tree(self._mirror)


def _specs_of(task: Task) -> Sequence[TestSpec]:
    return task.specs if isinstance(task, Batch) else (task.spec,)
