"""Stored, named sets of cases."""

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

from assay.model.request import CollectOptions, SelectedCase
from assay.workspace.store import Store, generation_from


class StoredSelection(NamedTuple):
    cases: Mapping[str, SelectedCase]
    generation: CollectOptions


def selection_names(store: Store) -> list[str]:
    return [os.fsdecode(name) for (name,) in store.connection.execute("SELECT name FROM selections ORDER BY name")]


def read_selection(store: Store, name: str) -> StoredSelection:
    query = "SELECT cases, generation FROM selections WHERE name = ?"
    cases, generation = store.connection.execute(query, (os.fsencode(name),)).fetchone()
    return StoredSelection(
        {key: SelectedCase(*case) for key, case in json.loads(cases).items()}, generation_from(generation)
    )


def write_selection(store: Store, name: str, selection: StoredSelection) -> None:
    row = (os.fsencode(name), json.dumps(selection.cases), json.dumps(selection.generation))
    store.connection.execute("INSERT OR REPLACE INTO selections VALUES (?, ?, ?)", row)


def delete_selection(store: Store, name: str) -> None:
    store.connection.execute("DELETE FROM selections WHERE name = ?", (os.fsencode(name),))


def rename_selection(store: Store, old: str, new: str) -> None:
    store.connection.execute("UPDATE selections SET name = ? WHERE name = ?", (os.fsencode(new), os.fsencode(old)))
