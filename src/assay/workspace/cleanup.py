"""Keeping the workspace bounded, and emptying it.

Pruning spares whatever a latest result points to. The workspace may be a folder of the user's, so only what we can
name as ours is ever deleted.
"""

import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from assay.files.paths import absolute, within
from assay.files.writing import remove_tree, unlock_folder
from assay.model.problems import AssayError
from assay.model.results import EVIDENCE_FOLDER
from assay.workspace.database import IGNORE_ALL, transaction, workspace_errors
from assay.workspace.layout import COLLECTED_NAME, DATABASE_NAME, GAP_NAME, LIVE_FOLDER, RUN_ID, RUNS_FOLDER, VIEW_NAME
from assay.workspace.store import Store, writing
from assay.workspace.view import clear_view


class Pruned(NamedTuple):
    runs: int
    results: int


def prune(store: Store, root: str, keep: int) -> Pruned:
    """Remove what runs other than the newest `keep`, and those still going, have left."""
    query = "SELECT number, run_id FROM runs ORDER BY number DESC LIMIT -1 OFFSET ?"
    old: dict[int, str] = dict(store.connection.execute(query, (keep,)).fetchall())
    if not old:
        return Pruned(runs=0, results=0)
    for number in store.live_runs():
        old.pop(number, None)
    pruned = _delete_rows(store, old)
    kept = _paths_in_use(store, root, old)
    above_kept = {folder for path in kept for folder in _folders_above(path, store.directory)}
    for run_id in old.values():
        _remove_all_but(store.run_directory(run_id), kept, above_kept)
        with contextlib.suppress(OSError):
            os.unlink(store.lock_file(run_id))
    return pruned


def _delete_rows(store: Store, runs: Collection[int]) -> Pruned:
    connection = store.connection
    with transaction(connection):
        pointed_to = defaultdict[int, list[int]](list)
        query = "SELECT run, number FROM latest JOIN results ON number = result"
        query += " WHERE run IN (SELECT value FROM json_each(?))"
        for run, result in connection.execute(query, (json.dumps(list(runs)),)):
            pointed_to[run].append(result)
        results = 0
        for run in runs:
            delete = "DELETE FROM results WHERE run = ? AND number NOT IN (SELECT value FROM json_each(?))"
            removed = connection.execute(delete, (run, json.dumps(pointed_to[run]))).rowcount
            if removed:
                connection.execute("UPDATE runs SET pruned = 1, selection = NULL WHERE number = ?", (run,))
            results += removed
        delete = "DELETE FROM runs WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM results WHERE run = ?1)"
        emptied = connection.executemany(delete, zip(runs)).rowcount
    return Pruned(runs=max(emptied, 0), results=results)


def _paths_in_use(store: Store, root: str, runs: Collection[int]) -> set[str]:
    """The directories of the latest results, and the images of those results that are left of these runs."""
    directories = store.connection.execute("SELECT directory FROM latest WHERE directory NOT NULL")
    paths = {absolute(os.fsdecode(directory), root) for (directory,) in directories}
    query = (
        "SELECT json_extract(data, '$.evidence') FROM results"
        " WHERE run IN (SELECT value FROM json_each(?)) AND instr(data, '\"images\":')"
    )
    for (evidence,) in store.connection.execute(query, (json.dumps(list(runs)),)):
        for item in json.loads(evidence or "[]"):
            paths.update(absolute(image, root) for image in item.get("images", ()))
    return paths


def _folders_above(path: str, top: str) -> Iterator[str]:
    folder = os.path.dirname(path)
    while within(folder, top) and folder != "/":
        yield folder
        folder = os.path.dirname(folder)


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


def forget_missing_suites(store: Store, root: str) -> None:
    with transaction(store.connection):
        for path, specs in store.connection.execute("SELECT path, specs FROM suites").fetchall():
            if not os.path.exists(absolute(os.fsdecode(path), root)):
                store.forget(spec["id"] for spec in json.loads(specs))
                store.connection.execute("DELETE FROM latest WHERE fixture_of = ?", (path,))
                store.connection.execute("DELETE FROM suites WHERE path = ?", (path,))


def wipe(workspace: str, root: str) -> None:
    """Empty the workspace and the view. The folder itself stays, since it marks the project root."""
    for folder in (os.path.join(workspace, RUNS_FOLDER), os.path.join(root, VIEW_NAME)):
        if within(os.getcwd(), os.path.realpath(folder)):
            raise AssayError("the current folder is among those to be deleted", help=f"change to {root}")
    with workspace_errors(workspace):
        if os.path.exists(os.path.join(workspace, DATABASE_NAME)):
            for path in _forget_everything(workspace):
                remove_tree(path, strict=True)
        clear_view(root)


def _forget_everything(workspace: str) -> list[str]:
    """Empty the tables, and give the files to delete. A run that begins meanwhile waits, so none of them is its."""
    with writing(workspace) as store, transaction(store.connection):
        if store.live_runs():
            raise AssayError("another run is using the workspace", workspace, help="wait for it, or stop it")
        for table in ("runs", "suites", "results", "latest", "selections", "records", "input_sets", "measurements"):
            store.connection.execute(f"DELETE FROM {table}")
        paths = [os.path.join(workspace, name) for name in (COLLECTED_NAME, GAP_NAME)]
        for name in (RUNS_FOLDER, LIVE_FOLDER):
            folder = os.path.join(workspace, name)
            if os.path.isdir(folder):
                paths += [entry.path for entry in os.scandir(folder) if re.fullmatch(RUN_ID, entry.name)]
        return [path for path in paths if os.path.lexists(path)]


def remove(workspace: str, root: str) -> None:
    """Delete the workspace and the view."""
    database = os.path.join(workspace, DATABASE_NAME)
    if not os.path.exists(database):
        raise AssayError("there is no workspace here", workspace, help="name the folder that holds .assay/")
    wipe(workspace, root)
    with workspace_errors(workspace):
        for path in (database, f"{database}-wal", f"{database}-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
    for name in (RUNS_FOLDER, LIVE_FOLDER):
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(workspace, name))
    with contextlib.suppress(OSError), open(os.path.join(workspace, ".gitignore"), "rb") as ignore:
        if os.listdir(workspace) == [".gitignore"] and ignore.read() == IGNORE_ALL:
            os.unlink(ignore.name)
            os.rmdir(workspace)
