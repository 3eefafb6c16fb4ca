"""Where a run's evidence goes: `results/<run>[/<target>]/<id>`."""

import contextlib
import itertools
import os
import re
import time
from collections.abc import Collection

from assay.files.writing import write_atomically

_RUN_ID = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(-\d+)?")


def claim_run_id(results_folders: Collection[str], started: float) -> str:
    """Make a run's folder, under one name, in each of the folders."""
    stamp = time.strftime("%Y-%m-%dT%H-%M-%S", time.gmtime(started))
    for results in results_folders:
        os.makedirs(results, exist_ok=True)
    names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
    return next(name for name in names if _claim([os.path.join(results, name) for results in results_folders]))


def _claim(folders: list[str]) -> bool:
    for index, folder in enumerate(folders):
        try:
            os.mkdir(folder)
        except FileExistsError:
            for made in folders[:index]:
                os.rmdir(made)
            return False
    return True


def run_id_of(folder: str) -> str:
    """Of a scenario's folder."""
    above = os.path.dirname(folder).split(os.sep)[::-1]
    return next(filter(_RUN_ID.fullmatch, above[:2]), above[0])


def _run_named_by(latest: str) -> str | None:
    name = ""
    if os.path.islink(latest):
        name = os.readlink(latest)
    elif os.path.isfile(latest):
        with contextlib.suppress(OSError), open(latest, errors="replace") as file:
            name = file.read(100).strip()
    return name if _RUN_ID.fullmatch(name) else None


def _start_of(run_id: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", run_id)))


def point_latest_at(results: str, run_id: str) -> None:
    """Unless `latest` is not of our making, or names a run that started later and is still there."""
    latest, new = os.path.join(results, "latest"), os.path.join(results, f".latest-{run_id}")
    if os.path.lexists(latest):
        if not (present := _run_named_by(latest)):
            return
        if _start_of(present) > _start_of(run_id) and os.path.isdir(os.path.join(results, present)):
            return
    try:
        os.symlink(run_id, new, target_is_directory=True)
    except OSError:
        # Without symbolic links, `latest` is a file that holds the run's id.
        write_atomically(new, f"{run_id}\n".encode(), durable=False)
    try:
        os.replace(new, latest)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(new)
        raise OSError(error.errno, error.strerror, latest) from None
