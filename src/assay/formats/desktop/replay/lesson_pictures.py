"""The baselines of a plan's lessons. Each is an ordinary baseline check, in a file that belongs to one lesson."""

from __future__ import annotations

import hashlib
import os
import re

from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.recordings import baselines_folder
from assay.formats.desktop.replay.plan_file import PlanKey
from assay.formats.desktop.settings import DesktopSettings

_NO_AREA = (
    "the plan's `by_picture` has no baseline, and none is taken of the whole desktop: put a check such as"
    ' `Notepad matches the baseline "a.png"` in its place, or delete the lesson and record it again'
)


def baseline_check(area: str, settings: DesktopSettings) -> PhraseCheck | None:
    """The check that an element, a window or an area looks as it does now. None if no phrase names it so."""
    return phrases.read_check(f'{area} matches the baseline "new.png"', settings)


def with_own_file(check: PhraseCheck) -> PhraseCheck:
    """A proposal names no file itself, or its picture could stand in for one that a person has accepted."""
    return check._replace(arguments={**check.arguments, "file": f"lesson-{os.urandom(4).hex()}.png"})


def is_lesson_picture(name: str) -> bool:
    return bool(re.fullmatch(r"lesson-[0-9a-f]{8}\.png", name))


def baselines_in(checks: tuple[str, ...], settings: DesktopSettings) -> list[str]:
    read = (phrases.read_check(text, settings) for text in checks)
    return [check.arguments["file"] for check in read if check and check.kind == "baseline"]


def decide_new_check(check: PhraseCheck, context: ScenarioContext, *, poll: bool = True) -> Decision:
    """Decide a check that is being proposed. A baseline is taken now, and is reviewed with its lesson."""
    return _decide(check, context, poll=poll, record=True)


def compare_whole_desktop(key: PlanKey, context: ScenarioContext, *, poll: bool) -> Decision:
    """Decide `by_picture`, which plans of version 1 have."""
    digest = hashlib.sha256("\0".join(map(str, key)).encode(errors="backslashreplace")).hexdigest()
    name = f"{key.topic}-{digest[:12]}.png"
    if not os.path.lexists(os.path.join(baselines_folder(context.path, context.scenario.id, context.settings), name)):
        return Decision(None, _NO_AREA, "replay")
    return _decide(PhraseCheck("baseline", {"file": name}), context, poll=poll, record=False)


def _decide(check: PhraseCheck, context: ScenarioContext, *, poll: bool, record: bool) -> Decision:
    update, context.update = context.update, record
    try:
        return decide_check(check, context, poll=poll)
    finally:
        context.update = update
