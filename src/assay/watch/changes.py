"""Telling the user's saves from everything else that changes in a tree."""

import contextlib
import fnmatch
import os
import subprocess
import time
from collections.abc import Collection, Iterable, Iterator, Sequence

from assay.files.paths import ENVIRONMENT_MARKS, SKIPPED_FOLDERS, relative, within
from assay.watch.affected import Watched, and_folders_above

_TOOLS_OWN = (*SKIPPED_FOLDERS, ".assay-*.tmp", ".*_cache", ".hypothesis", ".idea")
# vim makes a file named 4913 to see whether it may write in a folder.
_EDITORS_FILES = (".*.sw?", "*~", ".#*", "[#]*#", "4913", "*___jb_*", "*.kate-swp", ".goutputstream-*", ".DS_Store")

WRITES_IN_A_ROW = 3
ROUNDS_IN_A_ROW = 10
# What we print may reach a file a moment later, through `tee`.
_AFTERMATH_NS = 1_000_000_000


class ChangeFilter:
    """Leaves out what is known to be no source."""

    def __init__(self, folders: Sequence[str], outputs: Sequence[str]) -> None:
        self._folders = folders
        self._outputs = outputs
        self._streams = {(about.st_dev, about.st_ino) for about in map(os.fstat, (1, 2))}

    def among(self, changed: Collection[str], added: Collection[str], watched: Watched) -> set[str]:
        def is_named(path: str) -> bool:
            return path in watched.claims or path in watched.shared

        def is_written(path: str) -> bool:
            # A link such as `latest` shows written files under another name.
            return _matches(path, watched.written) or _matches(os.path.realpath(path), watched.written)

        paths: set[str] = set()
        for path in filter(self._may_be_source, changed):
            if os.path.isdir(path):
                # Its files may have come before it was watched.
                paths.update(self._files_in(path) if path in added else ())
            elif os.path.lexists(path) or path not in added or is_named(path):
                paths.add(path)
        paths = {path for path in paths if is_named(path) or not is_written(path)}
        # A case's own file counts even if git ignores it, as it does a built program.
        unclaimed = [path for path in paths if not any(map(is_named, and_folders_above(path)))]
        return paths - self._ignored_by_git(unclaimed)

    def _may_be_source(self, path: str) -> bool:
        if any(within(path, output) for output in self._outputs) or _matches(path, _EDITORS_FILES):
            return False
        for place in and_folders_above(path):
            if place in self._folders:
                break
            if _matches(place, _TOOLS_OWN) or any(os.path.exists(f"{place}/{mark}") for mark in ENVIRONMENT_MARKS):
                return False
        with contextlib.suppress(OSError):
            about = os.stat(path)
            return (about.st_dev, about.st_ino) not in self._streams
        return True

    def _files_in(self, top: str) -> Iterator[str]:
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if self._may_be_source(f"{folder}/{name}")]
            yield from filter(self._may_be_source, (f"{folder}/{name}" for name in names))

    def _ignored_by_git(self, paths: Sequence[str]) -> set[str]:
        root = self._folders[0]
        inside = [path for path in paths if within(path, root)]
        ignored = _git(root, "check-ignore", "--stdin", given=[root, *inside]) if inside else set()
        # A project that lies in an ignored folder would have no sources at all.
        return set() if root in ignored else ignored


class FeedbackLoopGuard:
    """Ends the loop that a test which writes into the tree would cause.

    Nothing tells who changed a file during a run, so it counts as a save until that happens run after run.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._users_own = _git(root, "ls-files")
        self._written: set[str] = set()
        self._streaks: dict[str, int] = {}
        self._earlier_streaks: dict[str, int] = {}
        self._rounds_without_rest = 0
        self._ended_ns = 0

    def round_ended(self) -> None:
        self._ended_ns = time.time_ns()
        self._earlier_streaks, self._streaks = self._streaks, {}
        self._rounds_without_rest += 1

    def saves(self, paths: Iterable[str], *, just_ended: bool) -> set[str]:
        saves = set()
        for path in paths:
            try:
                changed_ns = os.lstat(path).st_ctime_ns
            except OSError:
                changed_ns = self._ended_ns if just_ended else time.time_ns()
            if changed_ns > self._ended_ns + (_AFTERMATH_NS if path in self._written else 0):
                self._users_own.add(relative(path, self._root))
                self._written.discard(path)
                self._rounds_without_rest = 0
                saves.add(path)
                continue
            self._streaks[path] = self._earlier_streaks.get(path, 0) + 1
            repeats = self._streaks[path] >= WRITES_IN_A_ROW and relative(path, self._root) not in self._users_own
            if repeats or self._rounds_without_rest >= ROUNDS_IN_A_ROW:
                self._written.add(path)
            if path not in self._written:
                saves.add(path)
        return saves


def _matches(path: str, globs: Iterable[str]) -> bool:
    name = os.path.basename(path)
    return any(fnmatch.fnmatchcase(path if "/" in glob else name, glob) for glob in globs)


def _git(root: str, *arguments: str, given: Sequence[str] = ()) -> set[str]:
    """The paths that it prints: none without git, or outside a repository."""
    listed = b"".join(os.fsencode(path) + b"\0" for path in given)
    try:
        output = subprocess.run(["git", *arguments, "-z"], cwd=root, input=listed, capture_output=True).stdout
    except OSError:
        return set()
    return {os.fsdecode(path) for path in output.split(b"\0") if path}
