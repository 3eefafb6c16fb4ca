"""One scenario's evidence, gathered as it runs."""

from __future__ import annotations

import os
import re
import time
from typing import TYPE_CHECKING, Any

from assay import AssayError
from assay.compare.pixels import diff
from assay.compare.visual_diff import size_error, visual_diff
from assay.files.writing import write_atomically
from assay.formats.desktop.evidence import documents, previews
from assay.formats.desktop.evidence.batch import write_result
from assay.formats.desktop.evidence.documents import Document, Hide
from assay.formats.desktop.evidence.layout import run_id_of
from assay.formats.desktop.evidence.pictures import Backlog, Pictures
from assay.formats.desktop.evidence.previews import Preview
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.outcome import Outcome

if TYPE_CHECKING:
    from assay import Attachments

_OUR_NAMES = re.compile(r"step-\d+(\.\d+)?-(before|after|diff|response)(-meta)?|final(-meta)?|result", re.IGNORECASE)
_LONGEST_NAME = 60


class Recorder:
    """Pictures are written as they come, by a thread. Texts wait for `finish`, which knows what to hide in them."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        os.makedirs(folder, exist_ok=True)
        self._backlog = Backlog()
        self._screenshots: list[Document] = []
        self._texts: dict[str, Any] = {}
        self._names: set[str] = set()
        self._primary = 0
        # Until `finish`, these belong to the thread.
        self._pictures = Pictures(folder)
        self._diffs: list[Document] = []
        self._previews: dict[int | None, list[Preview]] = {}
        self._overviews: dict[bytes, bytes] = {}

    def call(self, step: int, index: int, before: Frame, after: Frame, reply: dict[str, Any]) -> None:
        """`index` counts a step's calls from 1."""
        stem = f"step-{step}" if index == 1 else f"step-{step}.{index}"
        self._list(f"{stem}-before", before, step, "before the call")
        self._list(f"{stem}-after", after, step, "after the call")
        self._texts[f"{stem}-response.json"] = reply
        self._backlog.add(lambda: self._compare(step, stem, before, after), before.pixels.nbytes + after.pixels.nbytes)

    def named(self, name: str, png: bytes, step: int, description: str | None = None) -> None:
        name = self._own_name(name, ".png")
        self._screenshots.append(documents.screenshot(name, time.time(), self._primary, step, description))
        self._backlog.add(lambda: write_atomically(os.path.join(self.folder, name), png, durable=False), len(png))

    def named_json(self, name: str, value: Any) -> None:
        self._texts[self._own_name(name, ".json")] = value

    def final(self, frame: Frame) -> None:
        def write() -> None:
            overview = self._overview(frame, self._pictures.write("final.png", frame.pixels))
            self._previews[None] = [Preview((overview,), "")]

        self._list("final", frame, None, "at the end")
        self._backlog.add(write, frame.pixels.nbytes)

    def finish(self, outcome: Outcome, hide: Hide) -> None:
        """Write the rest. An outcome that the data model forbids is amended: read its status after this."""
        try:
            self._backlog.finish()
            for name, value in self._texts.items():
                documents.write_json(self.folder, name, documents.hidden(value, hide))
            documents.enforce_validity(outcome, has_screenshot=bool(self._screenshots))
            run = documents.run_document(run_id_of(self.folder), outcome, hide, self._screenshots, self._diffs)
            write_result(self.folder, run)
        except OSError as error:
            raise AssayError(f"the evidence could not be written: {error.strerror}", self.folder) from None

    def attach(self, evidence: Attachments, outcome: Outcome, root: str | None = None) -> None:
        """After `finish`. A report travels, so it names the folder from the project's `root`."""
        folder = os.path.relpath(self.folder, root) if root else self.folder
        previews.attach_steps(evidence, outcome, self._previews, folder)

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
        found, error = diff(before.pixels, after.pixels), size_error(before.pixels, after.pixels)
        if image := f"{stem}-diff.png" if found.changed else None:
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
            self._overviews[digest] = previews.small(frame.pixels)
        return self._overviews[digest]
