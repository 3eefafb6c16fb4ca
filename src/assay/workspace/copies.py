"""Copies of a folder that list their own files, so that removing one spares what the user has added."""

import contextlib
import os
import shutil

from assay.files.paths import relative, within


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
