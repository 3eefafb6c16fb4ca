"""How a case ended: its result, with the differences and evidence, and its history of verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from assay.model.records import EMPTY, each, restore
from assay.model.specs import TestSpec
from assay.model.status import FAILED, GOOD, Status

# A spec's id and a target's name.
Key = tuple[str, str | None]


# The digest of a result that no later run may reuse.
NOT_REUSABLE = "not reusable"


def fixture_id(name: str) -> str:
    """The id under which a fixture's own result is kept."""
    return f"fixture:{name!a}"


@dataclass(frozen=True, slots=True)
class Difference:
    """One path at which the actual value is not the expected one.

    `path` reads like `items[2].id`, and is `$` for the root. `expected` and `actual` are compact JSON texts
    of bounded size, or None on the side where the path is absent. `note` says why, where that is not plain.
    """

    path: str
    expected: str | None
    actual: str | None
    note: str = ""
    kind: str = ""
    """What is wrong at the path, without the values, where that is more than that it differs: `is a string`."""
    diff: str = ""
    """A unified diff, for documents and for texts of several lines. See `compare/line_diff.py`."""


# Where, in a run's folder, its images are kept.
EVIDENCE_FOLDER = ".evidence"
MAX_IMAGE_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class Evidence:
    title: str
    kind: Literal["text", "json", "image", "pair"]
    text: str = ""
    """The text, the JSON text, or the images' caption."""
    images: tuple[str, ...] = ()
    """One for an image; before and after for a pair. Each is a root-relative path, or a `data:` URI."""
    failed: bool = False
    """It shows what went wrong, so the HTML report opens it."""


# As base64, it stays below the 10 MB that libxml2 takes in one text.
MAX_ATTACHMENT_BYTES = 7 << 20


@dataclass(frozen=True, slots=True)
class AttachedFile:
    """One of a case's artifacts, as it was when the case ended. The file stays where it is."""

    path: str
    """From the root."""
    sha256: str = ""
    withheld: str = ""
    """Why no report may hold it, if none may."""


def media_type(image: bytes) -> str | None:
    """Raster formats only: an SVG file is a program."""
    marks = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
    if image[:4] == b"RIFF" and image[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for mark, kind in marks.items() if image.startswith(mark)), None)


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """One attempt at one case on one target. A fixture that fails has a result of its own too."""

    id: str
    name: str
    format: str
    suite: str
    target: str | None
    status: Status
    reason: str = ""
    attempt: int = 1
    started: float = 0.0
    """Seconds since the epoch."""
    duration_ms: float = 0.0
    cpu_ms: float = 0.0
    peak_memory_bytes: int = 0
    exit_code: int | None = None
    differences: tuple[Difference, ...] = ()
    stdout: str = ""
    stderr: str = ""
    warnings: tuple[str, ...] = ()
    measurements: Mapping[str, Any] = EMPTY
    details: Mapping[str, Any] = EMPTY
    """What the format wants kept for its own result files. Reports read `line`, `excerpt` and `rerun_options`.

    With `untimed`, its duration is kept but not printed. The scoreboard shows `target_version`.
    """
    directory: str | None = None
    digest: str = ""
    """The case's fingerprint when it ran."""
    worker: int | None = None
    excused: bool = False
    """Blocked by a dependency that was itself good or neutral."""
    is_fixture: bool = False
    flaky: bool = False
    """Good, but only after an attempt that was not."""
    unlisted_status: Status | None = None
    """What `status` would be, were the case not among its target's known failures."""
    evidence: tuple[Evidence, ...] = ()
    inexcusable: bool = False
    """Its clean-up failed or its own files are broken, which neither a retry nor a known failure makes good."""
    untried: bool = False
    """Its set-up or a plugin failed. A retry may make that good, but no known failure does."""
    service_lost: bool = False
    """Its target's service went down while it ran, so it is to run again, alone."""
    name_is_shared: bool = False
    """Its name, as an argument, would select other cases too."""
    tags: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = EMPTY
    input_title: str = ""
    input: str = ""
    """What the program was asked: an input, a request or a command. Only a case that went wrong keeps it."""
    reused: bool = False
    """It is an earlier run's result, which still holds since nothing that the case read has changed."""
    observed_in: tuple[str, ...] = ()
    """The ids of the observations that hold what it read."""
    disturbed: bool = False
    """Being observed may have changed how it ended, so it is to run again without."""
    stopped_by: str = ""
    """If it was blocked or cancelled: the name of the case or fixture that stopped it."""
    attached: tuple[AttachedFile, ...] = ()
    features: Mapping[str, Sequence[str]] = EMPTY

    @property
    def key(self) -> Key:
        return self.id, self.target

    @property
    def good(self) -> bool:
        return self.status in GOOD

    @property
    def bad(self) -> bool:
        return not (self.status in GOOD or self.status is Status.SKIP or self.excused)

    @property
    def is_broken_fixture(self) -> bool:
        """Not one that only found a fault in its target, such as a refused document, and let the cases run."""
        return self.is_fixture and (self.unlisted_status or self.status) not in (Status.FAIL, Status.PASS)

    @property
    def was_run(self) -> bool:
        return self.status not in (Status.BLOCKED, Status.CANCELLED)

    @property
    def label(self) -> str:
        return self.name if self.target is None else f"{self.name} [{self.target}]"

    @classmethod
    def of(cls, spec: TestSpec, target: str | None, status: Status, reason: str, **fields: Any) -> Result:
        traits: dict[str, Any] = {"tags": spec.tags, "parameters": spec.parameters, "features": spec.features}
        return cls(spec.id, spec.name, spec.format, spec.suite, target, status, reason, **traits, **fields)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Result:
        return restore(cls, data, **_NESTED)


_NESTED: dict[str, Any] = {
    "status": Status,
    "unlisted_status": Status,
    "differences": each(Difference),
    "evidence": each(Evidence),
    "attached": each(AttachedFile),
}


@dataclass(frozen=True, slots=True)
class Latest:
    """What is known of a case from earlier runs, without the bulk of its result."""

    status: Status | None
    bad: bool = False
    unfinished: bool = False
    """A later run selected it and has not finished it."""
    duration_ms: float = 0.0
    digest: str = ""
    directory: str | None = None
    started: float = 0.0
    fixture_of: str | None = None
    """For a fixture that failed: the path of its suite, or empty if it is a target's service."""

    def is_outdated_by(self, result: Result) -> bool:
        """By a result from a format's own file, whose time may be in whole seconds."""
        contradicts = result.bad and self.status is Status.PASS
        return result.started > self.started or (contradicts and result.started >= int(self.started))

    @property
    def good(self) -> bool:
        return self.status in GOOD and not self.unfinished


PASSED, FAILED_RUN, RETRIED = "p", "f", "r"
REMEMBERED = 20


def letter(result: Result) -> str:
    """Empty for a case that was not judged. A list of known failures changes nothing here."""
    status = result.unlisted_status or result.status
    if result.is_fixture or result.reused:
        return ""
    if result.flaky:
        return RETRIED
    if status in GOOD:
        return PASSED
    return FAILED_RUN if status in FAILED else ""


def changes(history: str) -> int:
    return sum(before != after for before, after in pairwise(history.replace(RETRIED, PASSED)))


def is_flaky(history: str) -> bool:
    """Two changes are a break and its fix."""
    return RETRIED in history or changes(history) > 2
