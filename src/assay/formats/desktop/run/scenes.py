"""Keeping the desktop as it is when something goes wrong, for the report."""

import contextlib

from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import PhraseValues, TargetMissing, Undecided
from assay.formats.desktop.context import OutOfTime, ScenarioContext
from assay.formats.desktop.evidence.failure import Scene
from assay.formats.desktop.frames import Box
from assay.formats.desktop.outcome import Judged
from assay.formats.desktop.run.interpreter import PhraseInterpreter
from assay.formats.desktop.scenario import Sentence
from assay.formats.desktop.tool_server import ToolFault


def keep_scene(interpreter: PhraseInterpreter, judged: Judged) -> None:
    """For whatever is false, and for the first thing that is undecided."""
    context, decision = interpreter.context, judged.decision
    scenes = context.recorder.scenes
    if decision.holds or (decision.holds is None and scenes):
        return
    check = interpreter.check_for(Sentence(judged.text, judged.line))
    area = None
    # Only the picture suffers. What broke is met again by whatever comes next.
    with contextlib.suppress(ToolFault, OutOfTime):
        if decision.call is None:
            context.frame()
        area = _area(context, check.arguments if check else {})
    call = decision.call or context.last_call
    scenes[judged] = Scene(context.latest_frame, area, context.monitor().box, call, decision.call is not None)


def keep_last_scene(context: ScenarioContext, judged: Judged) -> None:
    """After an interruption, when the desktop cannot be asked any more."""
    context.recorder.scenes[judged] = Scene(context.latest_frame, None, context.monitor().box, None)


def _area(context: ScenarioContext, values: PhraseValues) -> Box | None:
    """What a sentence names, or else the window in the foreground."""
    if "region" in values:
        return Box(*values["region"])
    try:
        window = observer.one_window(context, values)
        if window["state"] == observer.MINIMIZED:
            return None
        return Box(*map(int, observer.box_of(window)))
    except (TargetMissing, Undecided, KeyError, TypeError, ValueError):
        # Another tool server's replies may lack what ours have.
        return None
