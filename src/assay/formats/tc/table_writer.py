"""Writing the lines of tables that --update has recorded."""

import time
from collections import defaultdict
from typing import NamedTuple, Self

from assay import AssayError, Fixture, FixtureContext, PendingRecording
from assay.files.paths import absolute
from assay.files.text import decode, encode_like
from assay.files.writing import SavedMeanwhile, record

_LEAST_REST_S = 1.0
# Each write rewrites whole tables, so the rest after it grows with the time that it took.
_REST_PER_WRITE = 20


class LineChange(NamedTuple):
    number: int | None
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
        path = absolute(table, self._request.root)
        try:
            record(path, lambda present: _changed(present or b"", table, changes), self._request.secrets)
        except AssayError as error:
            for change in changes:
                change.pending.failed(str(error))
        else:
            for change in changes:
                change.pending.written()


def _changed(content: bytes, table: str, changes: list[LineChange]) -> bytes:
    """The table with its new lines. A line is found by its text, since someone may have moved it."""
    lines = decode(content, table).split("\n")
    places = defaultdict[str, set[int]](set)
    for index, line in enumerate(lines):
        places[line.strip(" \t\r")].add(index)
    for number, old, new, _ in changes:
        if alike := places[old]:
            index = number - 1 if number and number - 1 in alike else min(alike)
            lines[index] = lines[index].replace(old, new)
            alike.remove(index)
            places[new].add(index)
        elif not places[new]:
            raise SavedMeanwhile
    return encode_like("\n".join(lines), content)
