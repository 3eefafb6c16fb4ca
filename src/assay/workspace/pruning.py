"""Keeping the workspace bounded. Whatever a latest result points to stays."""

import contextlib
import json
import os
from collections import defaultdict
from typing import NamedTuple

from assay.files.paths import absolute, within
from assay.files.writing import remove_tree, unlock_folder
from assay.model.results import EVIDENCE_FOLDER
from assay.workspace.database import transaction
from assay.workspace.store import Store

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
