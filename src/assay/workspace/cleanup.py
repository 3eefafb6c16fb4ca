"""Keeping the workspace bounded. Whatever a latest result points to stays."""

import contextlib
import json
import os
import re
from collections import defaultdict
from typing import NamedTuple

from assay.files.paths import absolute, within
from assay.files.writing import remove_tree, unlock_folder
from assay.model.problems import AssayError
from assay.model.results import EVIDENCE_FOLDER
from assay.workspace.database import FILE_NAME, open_for_writing, transaction, workspace_errors
from assay.workspace.layout import COLLECTED_NAME, GAP_NAME, RUN_ID, VIEW_NAME
from assay.workspace.store import Store
from assay.workspace.view import clear_view

KEEP_RUNS = 20


class Pruned(NamedTuple):
    runs: int
    results: int


def prune(store: Store, root: str, keep: int) -> Pruned:
    """Remove what runs other than the newest `keep`, and those still going, have left."""
    connection = store.connection
    runs = connection.execute("SELECT number, run_id FROM runs ORDER BY number DESC LIMIT -1 OFFSET ?", (keep,))
    old = dict(runs.fetchall())
    if not old:
        return Pruned(0, 0)
    for number in store.live_runs():
        old.pop(number, None)
    with transaction(connection):
        pointed_to = defaultdict[int, list[int]](list)
        for number, result in connection.execute(
            "SELECT run, number FROM latest JOIN results ON number = result"
            " WHERE run IN (SELECT value FROM json_each(?))",
            (json.dumps(list(old)),),
        ):
            pointed_to[number].append(result)
        results = 0
        for number in old:
            removed = connection.execute(
                "DELETE FROM results WHERE run = ? AND number NOT IN (SELECT value FROM json_each(?))",
                (number, json.dumps(pointed_to[number])),
            ).rowcount
            if removed:
                connection.execute("UPDATE runs SET pruned = 1, selection = NULL WHERE number = ?", (number,))
            results += removed
        emptied = connection.executemany(
            "DELETE FROM runs WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM results WHERE run = ?1)",
            zip(old),
        ).rowcount
    rows = connection.execute("SELECT directory FROM latest WHERE directory NOT NULL")
    kept = {absolute(os.fsdecode(directory), root) for (directory,) in rows}
    with_results = connection.execute(
        "SELECT json_extract(data, '$.evidence') FROM results"
        " WHERE run IN (SELECT value FROM json_each(?)) AND instr(data, '\"images\":')",
        (json.dumps(list(old)),),
    )
    kept |= {
        absolute(image, root)
        for (evidence,) in with_results
        for item in json.loads(evidence or "[]")
        for image in item.get("images", ())
    }
    above_kept = {folder for directory in kept for folder in _folders_above(directory, store.directory)}
    for run_id in old.values():
        _remove_all_but(store.run_directory(run_id), kept, above_kept)
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(store.directory, "live", run_id))
    return Pruned(max(emptied, 0), results)


def forget_missing_suites(store: Store, root: str) -> None:
    with transaction(store.connection):
        for path, specs in store.connection.execute("SELECT path, specs FROM suites").fetchall():
            if not os.path.exists(absolute(os.fsdecode(path), root)):
                store.forget(spec["id"] for spec in json.loads(specs))
                store.connection.execute("DELETE FROM latest WHERE fixture_of = ?", (path,))
                store.connection.execute("DELETE FROM suites WHERE path = ?", (path,))


def _folders_above(path: str, top: str) -> list[str]:
    folders = []
    while within(path := os.path.dirname(path), top) and path != "/":
        folders.append(path)
    return folders


def _remove_all_but(path: str, kept: set[str], above_kept: set[str]) -> None:
    if path in kept or os.path.islink(path):
        return
    if os.path.basename(os.path.dirname(path)) == EVIDENCE_FOLDER:
        os.unlink(path)
    elif path in above_kept:
        unlock_folder(path)
        for name in os.listdir(path):
            _remove_all_but(os.path.join(path, name), kept, above_kept)
    elif os.path.lexists(path):
        remove_tree(path)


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
