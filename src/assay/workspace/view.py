"""The view: `TestResults/`, with a link to each case's latest directory, or a copy of it."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from assay.files.paths import absolute, relative, within
from assay.model.problems import AssayError
from assay.model.results import Latest, Result
from assay.workspace.layout import VIEW_NAME, place_in_run

# In a copy, the list of the files that are ours.
MANIFEST = ".assay-copy"
_IGNORE_ALL = "*\n"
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
        due = self.when in ("always", "on_success" if succeeded else "on_failure")
        wanted = {"all": True, "failed": case.bad, "not_pass": not case.good, "passed": case.good}[self.only]
        return due and wanted and self.mode != "none"


def refresh_view(root: str, cases: Iterable[Result | Latest], settings: ViewSettings, succeeded: bool = True) -> None:
    """A case that is not to be shown loses its entry, which would pass an old run off as the latest.

    Only our own links and copies are ever replaced: what the user put there stays. Nothing is added to a folder of
    the same name that is the user's or another program's. Raises OSError.
    """
    view = os.path.join(root, VIEW_NAME)
    shown: dict[str, bool] = {}
    for case in cases:
        if case.directory:
            shown[case.directory] = shown.get(case.directory) or settings.shows(case, succeeded)
    places = {place: directory for directory in shown if (place := place_in_run(directory))}
    is_ours = _is_ours(view)
    for place, directory in sorted(places.items()):
        entry = os.path.join(view, place)
        parent = os.path.dirname(entry)
        # A case whose directory lies in another's is seen through that one's link.
        if os.path.realpath(parent) != os.path.join(os.path.realpath(view), relative(parent, view)).removesuffix("/."):
            continue
        if shown[directory] and is_ours:
            _make_view(view)
            _show(absolute(directory, root), entry, settings.mode)
        else:
            _remove(entry)
    if not is_ours and any(shown[directory] for directory in places.values()):
        raise OSError(errno.EEXIST, "assay did not make it, and leaves it alone; rename it to get the view", view)


def _is_ours(view: str) -> bool:
    """Whether it is absent, has the .gitignore that we write, or holds nothing but our entries."""
    if not os.path.lexists(view) or _ignores_all(view):
        return True
    if not os.path.isdir(view):
        return False
    for folder, folders, files in os.walk(view):
        paths = [os.path.join(folder, name) for name in folders + files]
        if any(not _is_own_link(path) and (os.path.islink(path) or not os.path.isdir(path)) for path in paths):
            return False
        folders[:] = [name for name in folders if not _is_copy(os.path.join(folder, name))]
    return True


def _ignores_all(view: str) -> bool:
    try:
        with open(os.path.join(view, ".gitignore"), errors="replace") as ignore:
            return ignore.read() == _IGNORE_ALL
    except OSError:
        return False


def _make_view(view: str) -> None:
    if not os.path.isdir(view):
        os.makedirs(view, exist_ok=True)
        with open(os.path.join(view, ".gitignore"), "w") as ignore:
            ignore.write(_IGNORE_ALL)


def _is_own_link(entry: str) -> bool:
    """Ours leads to a case's directory, and has the place in the view that this has in its run."""
    place = os.path.islink(entry) and place_in_run(os.readlink(entry))
    return bool(place) and entry.endswith(f"/{VIEW_NAME}/{place}")


def _is_copy(entry: str) -> bool:
    return not os.path.islink(entry) and os.path.isfile(os.path.join(entry, MANIFEST))


def _show(directory: str, entry: str, mode: str) -> None:
    if mode != "symlink" or _is_copy(entry):
        _remove(entry)
    parent = os.path.dirname(entry)
    if mode != "symlink" and (_is_copy(entry) or not os.path.lexists(entry)):
        make_copy(directory, entry, MANIFEST, linking=mode == "hardlink")
    elif _is_own_link(entry) or not os.path.lexists(entry):
        os.makedirs(parent, exist_ok=True)
        temporary = f"{entry}.{os.getpid()}.new"
        os.symlink(os.path.relpath(directory, os.path.realpath(parent)), temporary)
        os.replace(temporary, entry)


def _remove(entry: str) -> None:
    if _is_own_link(entry):
        os.unlink(entry)
    elif _is_copy(entry):
        remove_copy(entry, MANIFEST)


def _own_entries(view: str) -> Iterator[str]:
    for folder, folders, files in os.walk(view):
        for name in folders + files:
            path = os.path.join(folder, name)
            if _is_copy(path) or _is_own_link(path):
                yield path


def clear_view(root: str) -> None:
    view = os.path.join(root, VIEW_NAME)
    for entry in reversed(list(_own_entries(view))):
        _remove(entry)
        with contextlib.suppress(OSError):
            while (entry := os.path.dirname(entry)) != view:
                os.rmdir(entry)
    with contextlib.suppress(OSError):
        if os.listdir(view) == [".gitignore"] and _ignores_all(view):
            os.unlink(os.path.join(view, ".gitignore"))
            os.rmdir(view)


def drop_dead_links(root: str) -> None:
    for entry in _own_entries(os.path.join(root, VIEW_NAME)):
        if not os.path.exists(entry):
            with contextlib.suppress(OSError):
                os.unlink(entry)


def make_copy(source: str, copy: str, manifest: str, *, linking: bool) -> None:
    found = [os.path.join(top, name) for top, folders, files in os.walk(source) for name in folders + files]
    names = [name for path in found if not os.path.lexists(os.path.join(copy, name := relative(path, source)))]
    os.makedirs(copy, exist_ok=True)
    with open(os.path.join(copy, manifest), "wb") as listing:
        listing.write(b"\0".join(map(os.fsencode, names)))
    for name in names:
        old, new = os.path.join(source, name), os.path.join(copy, name)
        if os.path.islink(old):
            target = os.path.realpath(old)
            inside = within(target, os.path.realpath(source))
            os.symlink(os.path.relpath(target, os.path.realpath(os.path.dirname(old))) if inside else target, new)
        elif os.path.isdir(old):
            os.mkdir(new)
        elif os.path.isfile(old):
            (os.link if linking else shutil.copy2)(old, new)


def remove_copy(copy: str, manifest: str) -> None:
    with open(os.path.join(copy, manifest), "r+b") as listing:
        for name in reversed(listing.read().split(b"\0")):
            path = os.path.join(copy, os.fsdecode(name))
            if within(os.path.realpath(os.path.dirname(path)), os.path.realpath(copy)):
                with contextlib.suppress(OSError):
                    (os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)
        listing.truncate(0)
    if os.listdir(copy) == [manifest]:
        os.unlink(os.path.join(copy, manifest))
        os.rmdir(copy)
