"""One scenario's evidence, gathered as it runs."""

from __future__ import annotations

import json
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from assay import AssayError, Attachments, Secrets
from assay.compare.pixels import diff, size_error, visual_diff
from assay.files.writing import write_atomically
from assay.formats.desktop.evidence import documents, filmstrip, previews
from assay.formats.desktop.evidence.documents import Document, Hide
from assay.formats.desktop.evidence.failure import Scene, first_failure
from assay.formats.desktop.evidence.filmstrip import Moment
from assay.formats.desktop.evidence.folders import run_id_of, write_result
from assay.formats.desktop.evidence.picture_folder import PictureFolder
from assay.formats.desktop.evidence.previews import Preview
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.outcome import Judged, ScenarioOutcome

_OUR_NAMES = re.compile(r"step-\d+(\.\d+)?-(before|after|diff|response)(-meta)?|final(-meta)?|result", re.IGNORECASE)
_LONGEST_NAME = 60

# With this much waiting to be encoded, the steps wait too.
MAX_WAITING_BYTES = 256 << 20


class EvidenceRecorder:
    """One scenario's evidence. A thread writes pictures as they come; texts wait for `finish`, which hides secrets."""

    def __init__(self, folder: str, secrets: Secrets) -> None:
        self.folder = folder
        self.secrets = secrets
        os.makedirs(folder, exist_ok=True)
        self.scenes: dict[Judged, Scene] = {}
        self._backlog = _BackgroundWriter()
        self._screenshots: list[Document] = []
        self._texts: dict[str, Any] = {}
        self._names: set[str] = set()
        self._primary = 0
        self._has_met_a_secret = False
        self._filmstrip: bytes | None = None
        # Until `finish`, these belong to the thread.
        self._pictures = PictureFolder(folder)
        self._diffs: list[Document] = []
        self._previews: dict[int | None, list[Preview]] = {}
        self._overviews: dict[bytes, bytes] = {}

    def watch(self, data: Mapping[str, Any]) -> None:
        """Look for a secret in what is sent to the desktop or read from it. One withholds all the pictures."""
        if self._has_met_a_secret or not self.secrets:
            return
        if self.secrets.found_in(json.dumps(_without_image(data), ensure_ascii=False, default=str)):
            self._has_met_a_secret = True
            self._backlog.add(self._pictures.withhold, 0)

    def has_met_a_secret(self) -> bool:
        """Whether one was typed or read so far, so that a picture may show it."""
        return self._has_met_a_secret

    def call(self, step: int, index: int, before: Frame, after: Frame, reply: dict[str, Any]) -> None:
        """`index` counts a step's calls from 1."""
        self.watch(reply)
        stem = _stem(step, index)
        self._list(f"{stem}-before", before, step, "before the call")
        self._list(f"{stem}-after", after, step, "after the call")
        self._texts[f"{stem}-response.json"] = reply
        self._backlog.add(lambda: self._compare(step, stem, before, after), before.pixels.nbytes + after.pixels.nbytes)

    def named(self, name: str, png: bytes, step: int, description: str | None = None) -> None:
        name = self._own_name(name, ".png")
        self._screenshots.append(documents.screenshot(name, time.time(), self._primary, step, description))
        self._backlog.add(lambda: self._pictures.write_encoded(name, png), len(png))

    def named_json(self, name: str, value: Any) -> None:
        self._texts[self._own_name(name, ".json")] = value

    def final(self, frame: Frame) -> None:
        def write() -> None:
            overview = self._overview(frame, self._pictures.write("final.png", frame.pixels))
            self._previews[None] = [Preview((overview,), "")]

        self._list("final", frame, None, "at the end")
        self._backlog.add(write, frame.pixels.nbytes)

    def finish(self, outcome: ScenarioOutcome, hide: Hide) -> None:
        """Write the rest. An outcome that the data model forbids is amended: read its status after this."""
        self.watch({"seen": _all_that_was_seen(outcome)})
        try:
            self._backlog.finish()
            self._write_filmstrip(outcome)
            for name, value in self._texts.items():
                if self._has_met_a_secret and isinstance(value, dict):
                    value = _without_image(value)
                documents.write_json(self.folder, name, documents.hide_secrets(value, hide))
            documents.enforce_validity(outcome, has_screenshot=bool(self._screenshots))
            run = documents.run_document(run_id_of(self.folder), outcome, hide, self._screenshots, self._diffs)
            write_result(self.folder, run)
        except OSError as error:
            raise AssayError(f"the evidence could not be written: {error.strerror}", self.folder) from None

    def abandon(self) -> None:
        """In the place of `finish`, for evidence that is not kept: nothing is written after this."""
        self._backlog.finish()

    def attach(self, evidence: Attachments, outcome: ScenarioOutcome, root: str | None = None) -> None:
        """After `finish`. A report travels, so it names the folder from the project's `root`."""
        folder = os.path.relpath(self.folder, root) if root else self.folder
        if self._has_met_a_secret:
            evidence.add_text("Pictures", "They are left out, since they may show a secret.")
            previews.attach_steps(evidence, outcome, {}, folder, None)
        else:
            of_failure = self._picture_of_failure(outcome)
            previews.attach_steps(evidence, outcome, self._previews, folder, of_failure, self._filmstrip)

    def _scene_of_failure(self, outcome: ScenarioOutcome) -> Scene | None:
        failure = first_failure(outcome)
        return self.scenes.get(failure.judged) if failure else None

    def _write_filmstrip(self, outcome: ScenarioOutcome) -> None:
        """From the pictures on disk, so that a scenario which passes pays nothing for it."""
        scene = self._scene_of_failure(outcome)
        if scene is None or self._has_met_a_secret or not (outcome.status == "FAIL" or outcome.interrupted_in):
            return
        calls = [call for step in outcome.steps for call in step.calls]
        calls = [call for call in calls if f"{_stem(*call.place)}-response.json" in self._texts]
        if scene.call:
            calls = [call for call in calls if call.place <= scene.call]
        else:
            taken = {shot["filename"]: shot["captureTime"] for shot in self._screenshots}
            moment = documents.timestamp(scene.frame.captured)
            calls = [call for call in calls if taken[f"{_stem(*call.place)}-after.png"] <= moment]
        calls = calls[-filmstrip.MOST_CALLS :]
        if not calls:
            return
        read = self._pictures.read
        moments = [Moment(f"Step {calls[0].step}: before", read(f"{_stem(*calls[0].place)}-before.png"))]
        for call in calls:
            caption = f"Step {call.step}: after {call.arguments.get('action', call.tool)!s:.20}"
            moments.append(Moment(caption, read(f"{_stem(*call.place)}-after.png")))
        if not scene.is_after_call:
            moments.append(Moment("At the failure", scene.frame.pixels))
        self._filmstrip = filmstrip.filmstrip(moments, scene)
        write_atomically(os.path.join(self.folder, filmstrip.FILE_NAME), self._filmstrip, durable=False)

    def _picture_of_failure(self, outcome: ScenarioOutcome) -> Preview | None:
        scene = self._scene_of_failure(outcome)
        if scene is None:
            return None
        # A fault may come between a call's reply and its pictures.
        if scene.call is None or f"{_stem(*scene.call)}-response.json" not in self._texts:
            return previews.picture_of_failure(scene._replace(call=None), None, scene.frame.pixels)
        # Read back, since any call may turn out to matter, and all their frames would fill the memory.
        stem = _stem(*scene.call)
        after = self._pictures.read(f"{stem}-after.png") if scene.is_after_call else scene.frame.pixels
        return previews.picture_of_failure(scene, self._pictures.read(f"{stem}-before.png"), after)

    def _list(self, stem: str, frame: Frame, step: int | None, description: str) -> None:
        self._primary = next((monitor.number for monitor in frame.monitors if monitor.is_primary), 0)
        self._screenshots.append(documents.screenshot(f"{stem}.png", frame.captured, self._primary, step, description))
        self._texts[f"{stem}-meta.json"] = documents.composite(stem, frame)

    def _own_name(self, name: str, suffix: str) -> str:
        """A name that stays in the folder, and takes no other file's place."""
        stem = name[: -len(suffix)] if name.lower().endswith(suffix) else name
        stem = re.sub(r"[^\w. -]+", "-", stem).strip(". -")[:_LONGEST_NAME] or "saved"
        stem = f"saved-{stem}" if _OUR_NAMES.fullmatch(stem) else stem
        name, number = stem + suffix, 1
        while name.casefold() in self._names:
            number += 1
            name = f"{stem}-{number}{suffix}"
        self._names.add(name.casefold())
        return name

    def _compare(self, step: int, stem: str, before: Frame, after: Frame) -> None:
        names = f"{stem}-before.png", f"{stem}-after.png"
        self._pictures.write(names[0], before.pixels)
        digest = self._pictures.write(names[1], after.pixels)
        found = diff(before.pixels, after.pixels)
        error = size_error(before.pixels, after.pixels)
        image = None
        if found.changed:
            image = f"{stem}-diff.png"
            self._pictures.write(image, found.diff_image(after.pixels))
            caption = f"{found.changed:,} pixels changed ({found.rounded_percentage:.2f}%)"
            preview = Preview(previews.close_up(before.pixels, after.pixels, found.regions), caption)
        else:
            preview = Preview((self._overview(after, digest),), error or "No pixel changed.")
        self._previews.setdefault(step, []).append(preview)
        self._diffs.append(visual_diff(names, found, image=image, error=error))
        documents.write_json(self.folder, f"{stem}-diff.json", self._diffs[-1])

    def _overview(self, frame: Frame, digest: bytes) -> bytes:
        if digest not in self._overviews:
            self._overviews[digest] = previews.thumbnail_of(frame.pixels)
        return self._overviews[digest]


def _all_that_was_seen(outcome: ScenarioOutcome) -> list[str]:
    """With what commands printed, which passes no call."""
    in_steps = [judged for step in outcome.steps for judged in step.decisions]
    return [judged.decision.evidence for judged in (*outcome.preconditions, *in_steps, *outcome.criteria)]


def _without_image(reply: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in reply.items() if key != "image_data"}


def _stem(step: int, index: int) -> str:
    return f"step-{step}" if index == 1 else f"step-{step}.{index}"


class _BackgroundWriter:
    """Does jobs in order, on another thread."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "evidence")
        self._room = threading.Condition()
        self._waiting_bytes = 0
        self._jobs: list[Future[Any]] = []

    def add(self, job: Callable[[], object], size: int) -> None:
        """`size` is how many bytes the job holds on to."""
        with self._room:
            self._room.wait_for(lambda: self._waiting_bytes < MAX_WAITING_BYTES)
            self._waiting_bytes += size
        self._jobs.append(self._thread.submit(self._do, job, size))

    def _do(self, job: Callable[[], object], size: int) -> None:
        try:
            job()
        finally:
            with self._room:
                self._waiting_bytes -= size
                self._room.notify()

    def finish(self) -> None:
        """Wait for all jobs. Raises what the first to fail raised."""
        self._thread.shutdown()
        for job in self._jobs:
            job.result()
