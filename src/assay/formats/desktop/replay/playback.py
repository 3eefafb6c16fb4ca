"""Carrying out a recorded step, with no model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assay.formats.desktop.checks.expected_errors import has_failed
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse.intent import read_intent
from assay.formats.desktop.parse.phrases import read_check
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.admission import omission, static_refusal
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import OPEN_APP, PlanKey, PlannedCall, RecordedStep, Topic
from assay.formats.desktop.scenario import Sentence, Step
from assay.formats.desktop.settings import DesktopSettings


class Replayed(NamedTuple):
    decision: Decision
    gone_at: int | None = None
    """The index of the call whose target has gone."""


def topic_of_action(plan: ReplayPlan, sentence: Sentence, step: Step) -> Topic:
    """Which lesson serves a step's sentence. A whole step's calls never stand for one that asks to verify."""
    if plan.recorded_for("action", sentence, step):
        return "action"
    if plan.recorded_for("verification", sentence, step):
        return "verification"
    whole = plan.recorded_for("step", None, step)
    return "step" if whole and not read_intent(sentence.text)[1] else "action"


def replay_refusal(recorded: RecordedStep, key: PlanKey, settings: DesktopSettings) -> str | None:
    """Why it must not be replayed. A plan is a file that anyone may have edited."""
    topic = key.topic
    if topic == "arguments":
        is_sound = len(recorded.calls) == 1 and not (recorded.checks or recorded.by_picture)
        return None if is_sound else "the plan must have one call for these arguments, and nothing else"
    instruction, claim = (
        read_intent(key.text) if topic == "action" else (key.step, "") if topic == "step" else ("", key.text)
    )
    if instruction and not recorded.calls:
        return "the plan has no call for this"
    if claim and not (recorded.checks or recorded.by_picture):
        return "the plan has no check for this"
    if recorded.calls and not instruction and topic != "precondition":
        return "the plan has calls for this, but it only asks to look"
    checks = []
    for sentence in recorded.checks:
        check = read_check(sentence, settings)
        if not check or (refusal := static_refusal(check, claim or instruction, settings)):
            return f"the plan's check {abbreviate(sentence)} is refused: {refusal if check else 'no phrase says this'}"
        checks.append(check)
    if claim and not recorded.by_picture and (gap := omission(checks, claim, settings)):
        return f"the plan's checks are not enough: {gap}"
    return None


def replay_calls(context: ScenarioContext, calls: Sequence[PlannedCall]) -> Replayed:
    for index, planned in enumerate(calls):
        if planned.tool not in (*context.schemas, OPEN_APP):
            return Replayed(Decision(None, f"the tool server has no tool named {planned.tool}", "replay"))
        arguments = anchors.locate(context, planned)
        if isinstance(arguments, Decision):
            return Replayed(arguments, index if arguments.holds is False else None)
        made = anchors.make_call(context, planned.tool, arguments)
        if not (has_failed(made) if planned.fails else made.succeeded):
            reply = {name: value for name, value in made.reply.items() if name != "image_data"}
            expected = "should be refused, but " if planned.fails else ""
            evidence = f"{planned.tool} {abbreviate(arguments)} {expected}replied {abbreviate(reply)}"
            return Replayed(Decision(False, evidence, "replay"))
    made_calls = ", ".join(f"{call.tool} {call.arguments.get('action', '')}".strip() for call in calls)
    return Replayed(Decision(True, made_calls and f"replayed {made_calls}", "replay"))


def all_of(decisions: Sequence[Decision]) -> Decision:
    """False if any is, else undecided if any is."""
    for holds in (False, None, True):
        if those := [each for each in decisions if each.holds is holds]:
            return Decision(holds, "; ".join(each.evidence for each in those if each.evidence), "replay")
    return Decision(None, "the plan has nothing for this", "replay")
