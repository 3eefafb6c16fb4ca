"""What `assay doctor` reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Check:
    """One fact about a subject, such as a format. With a `remedy`, it is about something that is missing."""

    subject: str
    finding: str
    remedy: str | None = None
