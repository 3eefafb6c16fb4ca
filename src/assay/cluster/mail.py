"""Opening a worker's mail: its files are stored, and its messages put in the coordinator's terms."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assay.cluster.orders import Mail
from assay.cluster.shipping import Shipper
from assay.cluster.stations import Station
from assay.execute.messages import Halt
from assay.model.problems import AssayError, Problem
from assay.model.results import Result
from assay.model.status import Status


class Mailroom:
    def __init__(self, shipper: Shipper, announce: Callable[[Problem | Halt], None]) -> None:
        self._shipper = shipper
        self._announce = announce
        self._worker_numbers: dict[tuple[Station, int], int] = {}

    def open(self, mail: Mail, sender: Station) -> Iterator[tuple[str | None, Any]]:
        """Each message, after its ticket."""
        for ticket, message in self._with_files(mail):
            if not sender.survey.sees_our_files and isinstance(message, Result | Problem):
                message = self._shipper.localise(message)
            yield ticket, message

    def numbered(self, result: Result, sender: Station) -> Result:
        """Each outpost counts its worker processes from 1."""
        if result.worker is None:
            return result
        number = self._worker_numbers.setdefault((sender, result.worker), len(self._worker_numbers) + 1)
        return result if number == result.worker else dataclasses.replace(result, worker=number)

    def _with_files(self, mail: Mail) -> Sequence[tuple[str | None, Any]]:
        """No result stands without its files: its dependents would run without them."""
        try:
            for warning in self._shipper.receive(mail.parcel) if mail.parcel else ():
                self._announce(warning)
        except AssayError as error:
            if not any(isinstance(message, Result) for _, message in mail.items):
                self._announce(Halt(error.problem, "a worker's files could not be received"))
            reason = f"its files did not come back: {error}"
            spoil = functools.partial(dataclasses.replace, status=Status.ERROR, reason=reason, inexcusable=True)
            return [(ticket, spoil(item) if isinstance(item, Result) else item) for ticket, item in mail.items]
        return mail.items
