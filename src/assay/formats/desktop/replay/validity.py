"""What a lesson must have to be replayed. Whether it says what its sentence says is for a person to judge."""

from __future__ import annotations

from assay.formats.desktop.parse.phrases import read_check
from assay.formats.desktop.replay.plan_file import RecordedStep, Topic
from assay.formats.desktop.scenario import shorten
from assay.formats.desktop.settings import DesktopSettings

# Whoever may act while judging can make anything true.
MAY_ACT = ("precondition", "action", "step")
MAY_BE_A_REMARK = (*MAY_ACT, "verification")


def check_refusal(text: str, settings: DesktopSettings) -> str | None:
    check = read_check(text, settings)
    if check is None:
        return "no check phrase says this"
    return "it cannot fail" if check.is_vacuous else None


def replay_refusal(recorded: RecordedStep, topic: Topic, settings: DesktopSettings) -> str | None:
    """Why a recorded step must not be replayed. A plan is a file that anyone may have edited."""
    has_checks = bool(recorded.checks or recorded.by_picture)
    if recorded.remark:
        if topic not in MAY_BE_A_REMARK:
            return f"the plan calls this a remark, which no {topic} can be"
        return "the plan calls this a remark, but has calls or checks for it" if has_checks or recorded.calls else None
    if topic == "arguments":
        if len(recorded.calls) != 1 or has_checks:
            return "the plan must have one call for these arguments, and nothing else"
        return None
    if topic in MAY_ACT:
        if not (recorded.calls or has_checks):
            return "the plan has no call or check for this"
    elif not has_checks:
        return "the plan has no check for this"
    elif recorded.calls:
        return f"the plan has calls for this, but a {topic} may only look"
    for text in recorded.checks:
        if refusal := check_refusal(text, settings):
            return f"the plan's check {shorten(text)!r} is refused: {refusal}"
    return None
