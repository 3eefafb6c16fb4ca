"""Writing the lines of tables that --update has recorded."""

import time
from collections import defaultdict
from typing import NamedTuple, Self

from assay import AssayError, Fixture, FixtureContext, PendingRecording
from assay.files.paths import absolute
from assay.files.text import decode, encode_like
from assay.files.writing import SavedMeanwhile, record, saved_meanwhile

_LEAST_REST_S = 1.0
# Each write rewrites whole tables, so the rest after it grows with the time that it took.
_REST_PER_WRITE = 20


class LineChange(NamedTuple):
    old: str
    new: str
    pending: PendingRecording


class TableWriter(Fixture):
    """Writes a worker's recordings now and then. Rewriting a table for each of its lines would take too long."""

    def __init__(self, context: FixtureContext) -> None:
        self._request = context.request
        self._changes = defaultdict[str, list[LineChange]](list)
        self._resting_until = time.monotonic() + _LEAST_REST_S
        self._has_ended = False

    def setup(self) -> Self:
        return self

    def add(self, table: str, change: LineChange) -> None:
        self._changes[table].append(change)
        if self._has_ended or time.monotonic() >= self._resting_until:
            self._write_all()

    def teardown(self) -> None:
        self._has_ended = True
        self._write_all()

    def _write_all(self) -> None:
        began = time.monotonic()
        for table in list(self._changes):
            self._write(table, self._changes[table])
            del self._changes[table]
        ended = time.monotonic()
        self._resting_until = ended + max((ended - began) * _REST_PER_WRITE, _LEAST_REST_S)

    def _write(self, table: str, changes: list[LineChange]) -> None:
        failures: dict[LineChange, str] = {}

        def edit(present: bytes | None) -> bytes:
            content, unplaced = _changed(present or b"", table, changes)
            reason = str(saved_meanwhile(table))
            failures.clear()
            failures.update(dict.fromkeys(unplaced, reason))
            return content

        try:
            record(absolute(table, self._request.root), edit, self._request.secrets)
        except AssayError as error:
            failures = dict.fromkeys(changes, str(error))
        for change in changes:
            if change in failures:
                change.pending.failed(failures[change])
            else:
                change.pending.written()


def _changed(content: bytes, table: str, changes: list[LineChange]) -> tuple[bytes, list[LineChange]]:
    """The table with its new lines, and the changes whose lines are gone. Someone may have moved the others."""
    lines = decode(content, table).split("\n")
    places = {line.strip(" \t\r"): index for index, line in enumerate(lines)}
    unplaced = []
    for change in changes:
        if change.old in places:
            index = places[change.new] = places.pop(change.old)
            lines[index] = lines[index].replace(change.old, change.new)
        elif change.new not in places:
            unplaced.append(change)
    if len(unplaced) == len(changes):
        raise SavedMeanwhile
    return encode_like("\n".join(lines), content), unplaced
