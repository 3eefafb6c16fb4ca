"""The names of what assay keeps in the workspace and beside it, and the mark of a run that could not be stored."""

import contextlib
import os
import re
import time

DATABASE_NAME = "workspace.sqlite3"
VIEW_NAME = "TestResults"
COLLECTED_NAME = "collected.json"
GAP_NAME = "last-unstored-run"
# One holds a folder for each run, and the other a locked file for each run that is still going.
RUNS_FOLDER = "runs"
LIVE_FOLDER = "live"
KEEP_RUNS = 20
RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"


def place_in_run(path: str) -> str | None:
    """Where a path lies below its run's folder, which is also its place in the view."""
    match = re.fullmatch(rf"(?:.*/)?{RUNS_FOLDER}/{RUN_ID}/(.+)", path, re.S)
    return match[1] if match else None


def mark_gap(workspace: str) -> None:
    """Note that a run could not be stored. Any case may have failed in it, so no earlier result counts as good.

    The mark is an empty file's time, since that needs no room on a full disk.
    """
    path = os.path.join(workspace, GAP_NAME)
    with contextlib.suppress(OSError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
        # By our clock, as results are, rather than a file server's.
        os.utime(path, (time.time(), time.time()))


def last_gap(workspace: str) -> float:
    """When a run last could not be stored, or 0."""
    try:
        return os.path.getmtime(os.path.join(workspace, GAP_NAME))
    except OSError:
        return 0.0
