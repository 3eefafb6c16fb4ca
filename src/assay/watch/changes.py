"""Telling the user's saves from everything else that changes in a tree."""

import contextlib
import fnmatch
import os
import subprocess
import time
from collections.abc import Collection, Iterable, Iterator, Sequence

from assay.files.paths import ENVIRONMENT_MARKS, SKIPPED_FOLDERS, relative, within
from assay.observe.states import BYTECODE_FOLDER
from assay.watch.known_paths import KnownPaths, and_folders_above

_TOOLS_OWN = (*SKIPPED_FOLDERS, ".assay-*.tmp", ".*_cache", ".hypothesis", ".idea")
# vim makes a file named 4913 to see whether it may write in a folder.
_EDITORS_FILES = (".*.sw?", "*~", ".#*", "[#]*#", "4913", "*___jb_*", "*.kate-swp", ".goutputstream-*", ".DS_Store")

WRITES_IN_A_ROW = 3
ROUNDS_IN_A_ROW = 10
# What we print may reach a file a moment later, through `tee`.
_AFTERMATH_NS = 1_000_000_000


class ChangeFilter:
    """Keeps what may be a reason for a case to run. The round finds out whether it is."""

    def __init__(self, folders: Sequence[str], outputs: Sequence[str], output_globs: Iterable[str]) -> None:
        self._folders = folders
        self._outputs = outputs
        self._output_globs = list(output_globs)
        self._streams = {(about.st_dev, about.st_ino) for about in map(os.fstat, (1, 2))}

    def among(self, changed: Collection[str], added: Collection[str], known: KnownPaths) -> set[str]:
        paths = set(changed)
        for folder in filter(os.path.isdir, added):
            # Its files may have come before it was watched.
            paths.update(self._files_in(folder))
        inputs, unknown, written = set(), set(), set()
        for path in paths:
            # The watcher follows links, and may give a file under any of its names.
            names = {path, os.path.realpath(path)}
            has_come_and_gone = path in added and not os.path.lexists(path)
            if self._is_output(path) or _is_written(names, known, has_come_and_gone=has_come_and_gone):
                written.add(path)
            elif names & known.used:
                inputs.add(path)
            elif _is_by_product(names, known) or has_come_and_gone:
                continue
            elif _is_in_an_input(path, known, is_new=path in added):
                inputs.add(path)
            elif not (os.path.isdir(path) or self._is_skipped(path)):
                # It may be a new test, or what a case that cannot be observed reads.
                unknown.add(path)
        kept = inputs | (unknown - self._ignored_by_git(list(unknown)))
        # A new folder is judged by what is in it.
        return kept - {folder for path in kept | written for folder in and_folders_above(os.path.dirname(path))}

    def _is_output(self, path: str) -> bool:
        if any(within(path, output) or within(output, path) for output in self._outputs):
            return True
        if any(fnmatch.fnmatchcase(path, pattern) for pattern in self._output_globs):
            return True
        with contextlib.suppress(OSError):
            about = os.stat(path)
            return (about.st_dev, about.st_ino) in self._streams
        return False

    def _is_skipped(self, path: str) -> bool:
        for place in and_folders_above(path):
            if place in self._folders:
                break
            if _matches(place, _TOOLS_OWN) or any(os.path.exists(f"{place}/{mark}") for mark in ENVIRONMENT_MARKS):
                return True
        return False

    def _files_in(self, top: str) -> Iterator[str]:
        if self._is_skipped(top):
            return
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if not self._is_skipped(f"{folder}/{name}")]
            yield from (f"{folder}/{name}" for name in names)

    def _ignored_by_git(self, paths: Sequence[str]) -> set[str]:
        root = self._folders[0]
        inside = [path for path in paths if within(path, root)]
        ignored = _git(root, "check-ignore", "--stdin", given=[root, *inside]) if inside else set()
        # A project that lies in an ignored folder would have no sources at all.
        return set() if root in ignored else ignored


def _is_written(names: set[str], known: KnownPaths, *, has_come_and_gone: bool) -> bool:
    """Whether cases or formats write it, and read it at most as a scratch file."""
    if names & known.only_written or (has_come_and_gone and names & known.written):
        return True
    # A snapshot is a format's own file, and an input too.
    if names & known.trees and not names & known.written:
        return False
    # With a slash, a folder matches a glob for all that is in it.
    return any(_matches(name, known.own_files) or _matches(f"{name}/", known.own_files) for name in names)


def _is_by_product(names: set[str], known: KnownPaths) -> bool:
    """Whether an editor or Python wrote it, or it lies in a folder that a case made."""
    for name in names:
        if _matches(name, _EDITORS_FILES) or BYTECODE_FOLDER in name.split("/"):
            return True
        if not known.only_written.isdisjoint(and_folders_above(name)):
            return True
    return False


def _is_in_an_input(path: str, known: KnownPaths, *, is_new: bool) -> bool:
    if os.path.dirname(path) in known.listed and (is_new or not os.path.lexists(path)):
        return True
    return not known.trees.isdisjoint(and_folders_above(path))


class FeedbackLoopGuard:
    """Ends the loop that a case would cause which rewrites an input, or writes where it is not observed.

    Nothing tells who changed such a file during a run, so it counts as a save until that happens run after run.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._users_own = _git(root, "ls-files")
        self._known = KnownPaths()
        self._written: set[str] = set()
        self._streaks: dict[str, int] = {}
        self._earlier_streaks: dict[str, int] = {}
        self._rounds_without_rest = 0
        self._ended_ns = 0

    def round_ended(self, known: KnownPaths) -> None:
        self._known = known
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
            repeats = self._streaks[path] >= WRITES_IN_A_ROW and not self._is_users_own(path)
            if repeats or self._rounds_without_rest >= ROUNDS_IN_A_ROW:
                self._written.add(path)
            if path not in self._written:
                saves.add(path)
        return saves

    def _is_users_own(self, path: str) -> bool:
        is_only_read = path in self._known.used and path not in self._known.written
        return is_only_read or relative(path, self._root) in self._users_own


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
