"""What a result holds beside its verdict, as CDash's named measurements: facts, values, evidence and files."""

import base64
import hashlib
import io
import json
import os
import tarfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.model.measurements import is_number
from assay.model.problems import AssayError
from assay.model.records import EMPTY
from assay.model.results import MAX_ATTACHMENT_BYTES, AttachedFile, Evidence, Result, media_type
from assay.model.status import Status
from assay.report.json_report import read_image

# CDash takes these out of the measurements, and shows them as the test's own time and status.
_RESERVED = ("Execution Time", "Completion Status", "Exit Code", "Command Line")


class Measurement(NamedTuple):
    name: str
    type: str
    value: str
    attributes: Mapping[str, str] = EMPTY


def measurements_of(result: Result, root: str) -> Iterator[Measurement]:
    yield from _facts(result)
    for name, value in result.measurements.items():
        yield _measurement(_unreserved(name), value)
    for evidence in result.evidence:
        yield from _evidence(evidence, root)
    for file in result.attached:
        yield _attachment(file, root)


def _unreserved(name: str) -> str:
    return f"{name} (recorded)" if name in _RESERVED else name


def _facts(result: Result) -> Iterator[Measurement]:
    """What CDash shows as the test's details, and what assay measures of every case."""
    if result.bad and result.was_run:
        word = "Failed" if result.status is Status.FAIL else result.status.title()
        yield Measurement("Exit Code", "text/string", word)
    if result.bad and result.exit_code is not None:
        yield Measurement("Exit Value", "text/string", str(result.exit_code))
    yield _measurement("Execution Time", round(result.duration_ms / 1000, 6))
    yield Measurement("Completion Status", "text/string", _completion(result))
    if result.peak_memory_bytes:
        yield _measurement("CPU Time", round(result.cpu_ms / 1000, 6))
        yield _measurement("Peak Memory (MiB)", round(result.peak_memory_bytes / (1 << 20), 1))
    if result.attempt > 1:
        yield _measurement("Attempts", result.attempt)
    if result.parameters:
        yield _measurement("Parameters", result.parameters)


def _completion(result: Result) -> str:
    if result.details.get("masked"):
        # The one word for which CDash does not warn of a test that was not run.
        return "Disabled"
    if result.status is Status.SKIP:
        return "Skipped"
    if not result.was_run:
        return result.status.title()
    if result.status in (Status.XFAIL, Status.XDIFF):
        return "Failed as expected"
    if result.reused:
        return "Reused"
    return "Flaky" if result.flaky else "Completed"


def _measurement(name: str, value: object) -> Measurement:
    if is_number(value):
        return Measurement(name, "numeric/double", str(value))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Measurement(name, "text/preformatted" if "\n" in text else "text/string", text)


def _evidence(evidence: Evidence, root: str) -> Iterator[Measurement]:
    title = _unreserved(evidence.title)
    if evidence.text:
        yield Measurement(title, "text/preformatted", evidence.text)
    names = [f"{title} (before)", f"{title} (after)"] if evidence.kind == "pair" else [title]
    for name, source in zip(names, evidence.images, strict=False):
        content = read_image(source, root)
        if content is None:
            yield _left_out(name, "it is gone")
        elif len(content) > MAX_ATTACHMENT_BYTES:
            yield _left_out(name, "it is too large")
        else:
            yield _image_or_file(name, content)


def _attachment(file: AttachedFile, root: str) -> Measurement:
    name = os.path.basename(file.path)
    if file.withheld:
        return _left_out(name, file.withheld)
    try:
        content = read_bytes(absolute(file.path, root), file.path, MAX_ATTACHMENT_BYTES)
    except AssayError as error:
        return _left_out(name, error.problem.message)
    if hashlib.sha256(content).hexdigest() != file.sha256:
        return _left_out(name, "it has changed since the case ended")
    return _image_or_file(_unreserved(name), content)


def _image_or_file(name: str, content: bytes) -> Measurement:
    kind = media_type(content)
    # CDash shows no other kind.
    if kind not in ("image/png", "image/jpeg", "image/gif"):
        return _packed(name, content)
    return Measurement(name, kind, base64.b64encode(content).decode(), {"encoding": "base64"})


def _packed(name: str, content: bytes) -> Measurement:
    packed = io.BytesIO()
    member = tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    attributes = {"encoding": "base64", "compression": "tar/gzip", "filename": name}
    return Measurement("Attached File", "file", base64.b64encode(packed.getvalue()).decode(), attributes)


def _left_out(name: str, why: str) -> Measurement:
    return Measurement("Not attached", "text/string", f"{name}: {why}")
