"""Removing folders."""

import contextlib
import os
import shutil
import stat


def remove_tree(path: str, *, strict: bool = False) -> None:
    """Remove a file, a link or a folder, even one that a test has left without permissions. No link is followed.

    What cannot be removed stays, and raises OSError only if `strict`.
    """
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
            return
        shutil.rmtree(path, ignore_errors=True)
        if os.path.isdir(path):
            _unlock_tree(path)
            shutil.rmtree(path, ignore_errors=not strict)
    except FileNotFoundError:
        pass
    except OSError:
        if strict:
            raise


def unlock_folder(folder: str) -> None:
    """Give its owner back the right to list and change it."""
    with contextlib.suppress(OSError):
        mode = os.lstat(folder).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, mode | stat.S_IRWXU)


def _unlock_tree(top: str) -> None:
    unlock_folder(top)
    for parent, folders, _ in os.walk(top):
        for name in folders:
            unlock_folder(os.path.join(parent, name))
