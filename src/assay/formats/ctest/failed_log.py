"""ctest's list of the tests that failed last, which either program may write for the other's --rerun-failed."""

import glob
import os
import re

from assay import Plan, Report, Status
from assay.files.writing import write_atomically
from assay.formats.ctest.trees import text_of

_FOLDER = "Testing/Temporary"


def failed_last(top: str) -> tuple[str, ...]:
    """Their names. Under a dashboard ctest puts a tag in the file's name, and the newest file counts."""
    paths = glob.glob(os.path.join(glob.escape(top), _FOLDER, "LastTestsFailed*.log"))
    if not paths:
        return ()
    text = text_of(top, max(paths, key=os.path.getmtime))
    return tuple(dict.fromkeys(re.findall(r"(?m)^\d+:(.*?)\r?$", text)))


def note_failures(top: str, plan: Plan, report: Report) -> None:
    """As in ctest, a run without failures leaves the list as it is."""
    failed = {result.id for result in report.results if result.bad and result.status is not Status.CANCELLED}
    tests = [spec.settings for spec in plan.specs if spec.id in failed]
    if not tests:
        return
    lines = [f"{test['number']}:{test['family']}\n" for test in tests]
    folder = os.path.join(top, _FOLDER)
    os.makedirs(folder, exist_ok=True)
    write_atomically(os.path.join(folder, "LastTestsFailed.log"), map(os.fsencode, lines), durable=False)
