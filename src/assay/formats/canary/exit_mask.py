"""Canary's exit status: a bit for each way in which cases went wrong."""

from collections.abc import Mapping
from typing import Any

from assay import Report, Status
from assay.formats.canary.options import EXIT_STATUS

NOT_LOADED = 3
NOTHING_RAN = 7
_UNRECOGNISED = 64
_BITS = {Status.DIFF: 2, Status.TIMEOUT: 4, Status.FAIL: 8, Status.ERROR: 8, Status.CANCELLED: 16}


def exit_status(options: Mapping[str, Any], report: Report | None) -> int | None:
    if options.get(EXIT_STATUS.name) != "canary":
        return None
    # Our own status for a refused command would read as a diff.
    return _exit_mask(report) if report else NOT_LOADED


def _exit_mask(report: Report) -> int:
    if report.signal is not None:
        return report.exit_code
    if report.errors:
        return NOT_LOADED
    if not report.results:
        return NOTHING_RAN
    bad = [result for result in report.results if result.bad]
    # A blocked case has no bit, but a run with a bad one must not exit 0.
    return sum({_BITS.get(result.status, 0) for result in bad}) or _UNRECOGNISED * bool(bad)
