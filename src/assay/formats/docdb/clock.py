"""Telling which values of a reply came from the server's clock, though every replay may agree on them."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from assay.formats.docdb.comparing import leaves
from assay.formats.docdb.cursors import Document
from assay.protocols.mongo.bson import DateTime, ObjectId, Timestamp

_VARIABLES = ("$$NOW", "$$CLUSTER_TIME")
# The server's clock may be set wrongly by this much.
_SKEW_S = 600
# A suite that computes with the time may cut it to a day, in any zone.
_COMPUTED_S = 2 * 86_400


def reads_the_clock(request: Document) -> bool:
    return any(leaf in _VARIABLES for _, leaf in leaves(request))


def _seconds_in(leaf: Any) -> float | None:
    match leaf:
        case DateTime():
            return leaf.milliseconds / 1000
        case Timestamp():
            return leaf.seconds
        case ObjectId():
            return int.from_bytes(leaf.data[:4])
    return None


class Clock:
    def __init__(self, requests: Sequence[Document], fixtures: Sequence[Document]) -> None:
        self._inputs = [*requests, *fixtures]
        self._began = time.time()
        self._is_computed = any(map(reads_the_clock, requests))

    @cached_property
    def _given(self) -> set[Any]:
        """What the suite and its fixtures wrote themselves, perhaps a moment ago."""
        return {leaf for _, leaf in leaves(self._inputs) if type(leaf) not in (dict, list)}

    def gave(self, leaf: Any) -> bool:
        if type(leaf) is str:
            return self._is_computed and datetime.now(UTC).date().isoformat() in leaf and leaf not in self._given
        seconds = _seconds_in(leaf)
        margin = _COMPUTED_S if self._is_computed else _SKEW_S
        is_recent = seconds is not None and self._began - margin <= seconds <= time.time() + margin
        return is_recent and leaf not in self._given
