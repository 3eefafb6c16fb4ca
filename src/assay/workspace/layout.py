"""The names of what assay keeps in the workspace and beside it."""

import contextlib
import os
import re
import time

VIEW_NAME = "TestResults"
COLLECTED_NAME = "collected.json"
GAP_NAME = "last-unstored-run"
RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"


def place_in_run(path: str) -> str | None:
    """Where a path lies below its run's folder, which is also its place in the view."""
    match = re.fullmatch(rf"(?:.*/)?runs/{RUN_ID}/(.+)", path, re.S)
    return match[1] if match else None


# The mark of a run that could not be stored. Any case may have failed in it, so no earlier result counts as good.
#
# It is an empty file's time, since that needs no room on a full disk.
def mark_gap(workspace: str) -> None:
    path = os.path.join(workspace, GAP_NAME)
    with contextlib.suppress(OSError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
        # By our clock, as results are, rather than a file server's.
        os.utime(path, (time.time(), time.time()))


def last_gap(workspace: str) -> float:
    """0 if there has been none."""
    try:
        return os.path.getmtime(os.path.join(workspace, GAP_NAME))
    except OSError:
        return 0.0
