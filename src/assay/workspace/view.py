"""The view: `TestResults/`, with a link to each case's latest directory, or a copy of it.

Only our own links and copies are ever replaced: what the user put there stays.
"""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from assay.files.paths import absolute, relative, within
from assay.model.problems import AssayError
from assay.model.results import Latest, Result
from assay.workspace.database import IGNORE_ALL
from assay.workspace.layout import VIEW_NAME, place_in_run

# In a copy, the list of the files that are ours.
MANIFEST = ".assay-copy"
_CHOICES = {
    "mode": ("symlink", "hardlink", "copy", "none"),
    "only": ("all", "failed", "not_pass", "passed"),
    "when": ("always", "on_success", "on_failure", "never"),
}


class ViewSettings(NamedTuple):
    mode: str = "symlink"
    only: str = "all"
    when: str = "always"

    @classmethod
    def checked(cls, /, **given: str) -> "ViewSettings":
        for key, value in given.items():
            if value not in _CHOICES.get(key, ()):
                known = " or ".join(f"{name}={'|'.join(choices)}" for name, choices in _CHOICES.items())
                raise AssayError(f"the view has no setting {key}={value}", help=f"use {known}")
        return cls(**given)

    def shows(self, case: Result | Latest, succeeded: bool) -> bool:
        due = {"always": True, "on_success": succeeded, "on_failure": not succeeded, "never": False}
        wanted = {"all": True, "failed": case.bad, "not_pass": not case.good, "passed": case.good}
        return due[self.when] and wanted[self.only] and self.mode != "none"


def refresh_view(
    root: str, cases: Iterable[Result | Latest], settings: ViewSettings, *, succeeded: bool = True
) -> None:
    """Bring these cases' entries up to date. Raises OSError.

    A case that is not to be shown loses its entry, which would pass an old run off as the latest. Nothing is added to
    a folder of the view's name that is the user's or another program's.
    """
    view = os.path.join(root, VIEW_NAME)
    places: dict[str, str] = {}
    shown: set[str] = set()
    for case in cases:
        place = place_in_run(case.directory or "")
        if case.directory and place:
            places[place] = case.directory
            if settings.shows(case, succeeded):
                shown.add(case.directory)
    is_ours = _is_ours(view)
    for place, directory in sorted(places.items()):
        entry = os.path.join(view, place)
        # A case whose directory lies in another's is seen through that one's link.
        if _lies_behind_a_link(entry, view):
            continue
        if directory in shown and is_ours:
            _make_view(view)
            _show(absolute(directory, root), entry, settings.mode)
        else:
            _remove(entry)
    if not is_ours and not shown.isdisjoint(places.values()):
        raise OSError(errno.EEXIST, "assay did not make it, and leaves it alone; rename it to get the view", view)


def clear_view(root: str) -> None:
    """Remove our entries, and the folders that this leaves empty."""
    view = os.path.join(root, VIEW_NAME)
    for entry in reversed(list(_own_entries(view))):
        _remove(entry)
        folder = os.path.dirname(entry)
        with contextlib.suppress(OSError):
            while folder != view:
                os.rmdir(folder)
                folder = os.path.dirname(folder)
    with contextlib.suppress(OSError):
        if os.listdir(view) == [".gitignore"] and _ignores_all(view):
            os.unlink(os.path.join(view, ".gitignore"))
            os.rmdir(view)


def drop_dead_links(root: str) -> None:
    for entry in _own_entries(os.path.join(root, VIEW_NAME)):
        if not os.path.exists(entry):
            with contextlib.suppress(OSError):
                os.unlink(entry)


# Telling what is ours.


def _is_ours(view: str) -> bool:
    """Whether the view is absent, has the .gitignore that we write, or holds nothing but our entries."""
    if not os.path.lexists(view) or _ignores_all(view):
        return True
    if not os.path.isdir(view):
        return False
    for folder, folders, files in os.walk(view):
        for name in folders + files:
            path = os.path.join(folder, name)
            if not (_is_own_link(path) or _is_real_folder(path)):
                return False
        folders[:] = [name for name in folders if not _is_copy(os.path.join(folder, name))]
    return True


def _ignores_all(view: str) -> bool:
    try:
        with open(os.path.join(view, ".gitignore"), "rb") as ignore:
            return ignore.read() == IGNORE_ALL
    except OSError:
        return False


def _own_entries(view: str) -> Iterator[str]:
    return (path for path in _paths_below(view) if _is_copy(path) or _is_own_link(path))


def _is_own_link(entry: str) -> bool:
    """Ours leads to a case's directory, and has the place in the view that this has in its run."""
    if not os.path.islink(entry):
        return False
    place = place_in_run(os.readlink(entry))
    return place is not None and entry.endswith(f"/{VIEW_NAME}/{place}")


def _is_copy(entry: str) -> bool:
    return not os.path.islink(entry) and os.path.isfile(os.path.join(entry, MANIFEST))


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _lies_behind_a_link(entry: str, view: str) -> bool:
    parent = os.path.dirname(entry)
    return os.path.realpath(parent) != absolute(relative(parent, view), os.path.realpath(view))


def _paths_below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            yield os.path.join(folder, name)


# Making and removing entries.


def _make_view(view: str) -> None:
    if not os.path.isdir(view):
        os.makedirs(view, exist_ok=True)
        with open(os.path.join(view, ".gitignore"), "wb") as ignore:
            ignore.write(IGNORE_ALL)


def _show(directory: str, entry: str, mode: str) -> None:
    if mode != "symlink":
        _remove(entry)
        if _is_copy(entry) or not os.path.lexists(entry):
            _make_copy(directory, entry, linking=mode == "hardlink")
        return
    if _is_copy(entry):
        _remove_copy(entry)
    if _is_own_link(entry) or not os.path.lexists(entry):
        parent = os.path.dirname(entry)
        os.makedirs(parent, exist_ok=True)
        temporary = f"{entry}.{os.getpid()}.new"
        os.symlink(os.path.relpath(directory, os.path.realpath(parent)), temporary)
        os.replace(temporary, entry)


def _remove(entry: str) -> None:
    if _is_own_link(entry):
        os.unlink(entry)
    elif _is_copy(entry):
        _remove_copy(entry)


def _make_copy(source: str, copy: str, *, linking: bool) -> None:
    """A copy lists its own files, so that removing it spares what the user has added."""
    names = [relative(path, source) for path in _paths_below(source)]
    names = [name for name in names if not os.path.lexists(os.path.join(copy, name))]
    os.makedirs(copy, exist_ok=True)
    with open(os.path.join(copy, MANIFEST), "wb") as manifest:
        manifest.write(b"\0".join(map(os.fsencode, names)))
    copy_file = os.link if linking else shutil.copy2
    for name in names:
        old, new = os.path.join(source, name), os.path.join(copy, name)
        if os.path.islink(old):
            target = os.path.realpath(old)
            if within(target, os.path.realpath(source)):
                target = os.path.relpath(target, os.path.realpath(os.path.dirname(old)))
            os.symlink(target, new)
        elif os.path.isdir(old):
            os.mkdir(new)
        elif os.path.isfile(old):
            copy_file(old, new)


def _remove_copy(copy: str) -> None:
    with open(os.path.join(copy, MANIFEST), "r+b") as manifest:
        for name in reversed(manifest.read().split(b"\0")):
            path = os.path.join(copy, os.fsdecode(name))
            if not within(os.path.realpath(os.path.dirname(path)), os.path.realpath(copy)):
                continue
            with contextlib.suppress(OSError):
                if _is_real_folder(path):
                    os.rmdir(path)
                else:
                    os.unlink(path)
        manifest.truncate(0)
    if os.listdir(copy) == [MANIFEST]:
        os.unlink(os.path.join(copy, MANIFEST))
        os.rmdir(copy)
