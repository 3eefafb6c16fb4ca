"""A recording that is written after its case has ended."""

from collections.abc import Callable

from assay.execute.messages import RecordingEnded


class PendingRecording:
    """What `case.record_later()` gives. The case's pass is not shown until `written` is called."""

    def __init__(self, token: str, case_id: str, send: Callable[[RecordingEnded], None]) -> None:
        self._token = token
        self._case_id = case_id
        self._send = send

    def written(self) -> None:
        """The file now holds the recording, so the case passes."""
        self._send(RecordingEnded(self._token, self._case_id))

    def failed(self, reason: str) -> None:
        """The recording will not be written, so the case is an `error`."""
        self._send(RecordingEnded(self._token, self._case_id, reason))
