"""Emptying the workspace. It may be a folder of the user's, so only what we can name as ours is deleted."""

import contextlib
import os
import re

from assay.files.paths import within
from assay.files.writing import remove_tree
from assay.model.problems import AssayError
from assay.workspace.database import FILE_NAME, open_for_writing, transaction, workspace_errors
from assay.workspace.layout import COLLECTED_NAME, GAP_NAME, RUN_ID, VIEW_NAME
from assay.workspace.store import Store
from assay.workspace.view import clear_view


def wipe(workspace: str, root: str) -> None:
    """The folder itself stays, since it marks the project root."""
    if any(within(os.getcwd(), os.path.realpath(path)) for path in (f"{workspace}/runs", f"{root}/{VIEW_NAME}")):
        raise AssayError("the current folder is among those to be deleted", help=f"change to {root}")
    with workspace_errors(workspace):
        if os.path.exists(os.path.join(workspace, FILE_NAME)):
            for path in _forget_everything(workspace):
                remove_tree(path, strict=True)
        clear_view(root)


def _forget_everything(workspace: str) -> list[str]:
    """Gives the files to delete. A run that begins meanwhile waits for the transaction, so none is its."""
    with contextlib.closing(Store(workspace, open_for_writing(workspace))) as store, transaction(store.connection):
        if store.live_runs():
            raise AssayError("another run is using the workspace", workspace, help="wait for it, or stop it")
        for table in ("runs", "suites", "results", "latest", "selections"):
            store.connection.execute(f"DELETE FROM {table}")
        folders = filter(os.path.isdir, (os.path.join(workspace, name) for name in ("runs", "live")))
        paths = [entry.path for folder in folders for entry in os.scandir(folder) if re.fullmatch(RUN_ID, entry.name)]
        files = (os.path.join(workspace, name) for name in (COLLECTED_NAME, GAP_NAME))
        return [*paths, *filter(os.path.exists, files)]


def remove(workspace: str, root: str) -> None:
    if not os.path.exists(os.path.join(workspace, FILE_NAME)):
        raise AssayError("there is no workspace here", workspace, help="name the folder that holds .assay/")
    wipe(workspace, root)
    with workspace_errors(workspace):
        for name in (FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(workspace, name))
    for name in ("runs", "live"):
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(workspace, name))
    with contextlib.suppress(OSError), open(os.path.join(workspace, ".gitignore"), "rb") as ignore:
        if os.listdir(workspace) == [".gitignore"] and ignore.read() == b"*\n":
            os.unlink(ignore.name)
            os.rmdir(workspace)
