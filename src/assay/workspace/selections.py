"""Stored, named sets of cases, and what commands that are given no path are to remember."""

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from assay.files.writing import write_atomically
from assay.model.problems import AssayError
from assay.model.records import EMPTY, freeze
from assay.model.request import CollectOptions, SelectedCase, Selection
from assay.model.specs import Plan
from assay.workspace.database import named_collect_options, workspace_errors
from assay.workspace.layout import COLLECTED_NAME
from assay.workspace.store import Store


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+:-]*", name):
        raise AssayError(f"{name!r} cannot be a selection's name", help="use letters, digits and _ . + : -")
    if os.path.exists(name):
        raise AssayError(f"`assay run {name}` would mean the path of that name", help="name the selection otherwise")


def selection_names(store: Store) -> list[str]:
    return [os.fsdecode(name) for (name,) in store.connection.execute("SELECT name FROM selections ORDER BY name")]


def read_selection(store: Store, name: str) -> Selection:
    query = "SELECT cases, generation FROM selections WHERE name = ?"
    cases, options = map(json.loads, store.connection.execute(query, (os.fsencode(name),)).fetchone())
    selected = {identity: SelectedCase(*case) for identity, case in cases.items()}
    return Selection(name, selected, frozenset([freeze(options)]))


def write_selection(store: Store, name: str, plan: Plan) -> None:
    """Store a plan's cases under a name."""
    if plan.errors:
        raise AssayError(f"the selection {name!r} is not stored: it would lack the cases that could not be loaded")
    if not plan.specs:
        raise AssayError(f"the selection {name!r} is not stored: no case matches", help="`assay list` shows the cases")
    bases = {suite.path: suite.base for suite in plan.suites}
    cases = {spec.id: SelectedCase(spec.name, spec.suite, bases.get(spec.suite, "")) for spec in plan.specs}
    store.cache(plan)
    row = (os.fsencode(name), json.dumps(cases), json.dumps(plan.collect_options))
    store.connection.execute("INSERT OR REPLACE INTO selections VALUES (?, ?, ?)", row)


def delete_selection(store: Store, name: str) -> None:
    store.connection.execute("DELETE FROM selections WHERE name = ?", (os.fsencode(name),))


def rename_selection(store: Store, old: str, new: str) -> None:
    store.connection.execute("UPDATE selections SET name = ? WHERE name = ?", (os.fsencode(new), os.fsencode(old)))


class Remembered(NamedTuple):
    """The paths and options of commands that are given no path.

    It is kept in a file beside the database, so that commands learn of its absence without opening that.
    """

    outside: Sequence[str] = ()
    """Absolute paths outside the project, which are searched too."""
    options: CollectOptions = EMPTY


def read_remembered(workspace: str) -> Remembered:
    path = os.path.join(workspace, COLLECTED_NAME)
    if not os.path.exists(path):
        return Remembered()
    with workspace_errors(workspace), open(path, errors="replace") as file:
        match json.load(file):
            case {"version": 1, "outside": [*outside], "generation": [_, _] as values}:
                return Remembered(outside, freeze(named_collect_options(values)))
            case {"version": 2, "outside": [*outside], "options": {**options}}:
                return Remembered(outside, freeze(options))
    raise AssayError("is damaged, or from a newer assay", path, help="delete it, and collect again")


def write_remembered(workspace: str, remembered: Remembered) -> None:
    text = json.dumps({"version": 2, **remembered._asdict()})
    write_atomically(os.path.join(workspace, COLLECTED_NAME), text.encode())
