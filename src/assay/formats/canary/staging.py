"""Putting a case's files into its directory."""

import os

from assay import AssayError
from assay.files.paths import absolute, within
from assay.files.writing import remove_tree, write_atomically

LOCK = "testcase.lock"


def stage(action: str, shown: str, name: str, root: str, directory: str, *, keep: bool) -> None:
    """Copy or link one file or folder. With `keep`, what is there already stays."""
    source, destination = absolute(shown, root), os.path.join(directory, name)
    if not os.path.exists(source):
        remedy = "create it, or correct its name: paths are relative to the test file"
        raise AssayError(f"cannot {action} it into the case's directory: it does not exist", shown, help=remedy)
    if name in ("", ".", ".."):
        raise AssayError(f"cannot {action} it under the name {name!r}", shown, help="give dst a file's name")
    if os.path.lexists(destination):
        if keep:
            return
        # Copying onto a link would write to the user's own file.
        remove_tree(destination, strict=True)
    if action == "link":
        os.symlink(source, destination)
        return
    import shutil

    if not os.path.isdir(source):
        shutil.copy2(source, destination)
    elif within(os.path.realpath(directory), os.path.realpath(source)):
        raise AssayError("cannot be copied: it holds the case's own directory", shown, help="link it instead")
    else:
        shutil.copytree(source, destination)


def write_own(path: str, data: bytes) -> None:
    """Write one of assay's files in a case's directory."""
    # Writing through a link would change the user's own file.
    if os.path.islink(path):
        os.unlink(path)
    write_atomically(path, data, durable=False)


def clear(directory: str) -> None:
    """Remove what an earlier attempt left. The directories of other cases may lie below, and stay."""
    for entry in list(os.scandir(directory)):
        if not (entry.is_dir(follow_symlinks=False) and any(LOCK in files for _, _, files in os.walk(entry))):
            remove_tree(entry.path, strict=True)
