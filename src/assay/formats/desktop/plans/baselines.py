"""Approved pictures, for the sentences that no check can decide."""

from __future__ import annotations

import hashlib
import os
from typing import TYPE_CHECKING

from assay.compare import png
from assay.formats.desktop.checks import pictures
from assay.formats.desktop.checks.deciding import attempt
from assay.formats.desktop.outcome import Decision, Outcome
from assay.formats.desktop.plans.places import baselines_folder, refusal_to_write

if TYPE_CHECKING:
    from assay.formats.desktop.plans.storage import Key
    from assay.formats.desktop.stage import Stage

_UNJUDGED = "nobody has judged this: --update keeps the screen as a baseline, so look at that and run again"


class Baselines:
    """One that exists is never replaced: a repair with --update would approve whatever else has broken."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._folder = baselines_folder(stage.path, stage.scenario.id, stage.settings)

    def has(self, key: Key) -> bool:
        return os.path.lexists(os.path.join(self._folder, _name(key)))

    def compare(self, key: Key, *, poll: bool = True) -> Decision:
        if not self.has(key):
            return Decision(None, "only a picture decides this: approve one with --update", "replay")
        stage, named = self._stage, {"file": _name(key)}
        return attempt(stage, lambda: Decision(*pictures.baseline(stage, named)), None if poll else 0)

    def approve(self, key: Key) -> Decision:
        """The screen as it is now. It is written by `save`. Keeping a picture does not make a sentence true."""
        if refusal := refusal_to_write(self._folder, self._stage.settings):
            return Decision(None, f"no baseline can be kept: {refusal}", "replay")
        if not self.has(key):
            self._stage.new_baselines.pending[_name(key)] = png.encode(self._stage.frame_at_rest().pixels)
        return Decision(None, _UNJUDGED, "replay")

    def save(self, outcome: Outcome) -> list[str]:
        """Those that phrases name too. Says what was written, or why not. Raises NotRecorded."""
        new = self._stage.new_baselines
        if not new.changed:
            return []
        if outcome.status == "FAIL":
            return ["no baseline was saved, since the scenario failed"]
        done = [*outcome.preconditions, *(judged for step in outcome.steps for judged in step.decisions)]
        if any(not each.decision.holds and each.decision.evidence != _UNJUDGED for each in done):
            return ["no baseline was saved, since a precondition or a step was left undone"]
        return [f"review the new baseline {os.path.relpath(path, self._stage.settings.root)}" for path in new.write()]


def _name(key: Key) -> str:
    digest = hashlib.sha256("\0".join(map(str, key)).encode(errors="backslashreplace")).hexdigest()
    return f"{key.topic}-{digest[:12]}.png"
