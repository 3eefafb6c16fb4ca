"""What `assay collect` leaves for commands that are given no path.

It is a file beside the database, so that they learn of its absence without opening that.
"""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from assay.files.writing import write_atomically
from assay.model.problems import AssayError
from assay.model.request import CollectOptions
from assay.workspace.database import workspace_errors
from assay.workspace.layout import COLLECTED_NAME


class Collected(NamedTuple):
    outside: Sequence[str] = ()
    """Absolute paths outside the project."""
    generation: CollectOptions = CollectOptions()


def read_collected(workspace: str) -> Collected:
    path = os.path.join(workspace, COLLECTED_NAME)
    if not os.path.exists(path):
        return Collected()
    with workspace_errors(workspace), open(path, errors="replace") as file:
        match json.load(file):
            case {"version": 1, "outside": [*outside], "generation": [[*options], ctest_config]}:
                return Collected(outside, CollectOptions(tuple(options), ctest_config))
    raise AssayError("is damaged, or from a newer assay", path, help="delete it, and collect again")


def write_collected(workspace: str, collected: Collected) -> None:
    text = json.dumps({"version": 1, **collected._asdict()})
    write_atomically(os.path.join(workspace, COLLECTED_NAME), text.encode())
