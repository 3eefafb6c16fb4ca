"""What may be asked for after a run's summary: whole outputs, and the slowest cases."""

import dataclasses
from collections.abc import Iterable, Iterator

from assay.files.terminal import Styler
from assay.model.results import Result
from assay.report.failures import explain_result
from assay.report.tables import result_line


def captures(results: Iterable[Result], streams: str, paint: Styler) -> Iterator[str]:
    """`streams` holds o for stdout and e for stderr."""
    for result in results:
        stdout, stderr = result.stdout * ("o" in streams), result.stderr * ("e" in streams)
        if (stdout + stderr).strip():
            bare = dataclasses.replace(result, reason="", differences=(), stdout=stdout, stderr=stderr)
            yield from ["", result_line(result, paint).lstrip(), *explain_result(bare, paint, whole=True)]


def slowest(results: Iterable[Result], count: int, paint: Styler) -> Iterator[str]:
    """All of them if `count` is negative."""
    ordered = sorted(results, key=lambda result: -result.duration_ms)[: None if count < 0 else count]
    if ordered:
        yield from ["", paint("slowest cases:", "bold"), *(result_line(result, paint) for result in ordered)]
