"""Carrying out a recorded step, with no model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assay.formats.desktop.checks.expected_errors import has_failed
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.checks.symptoms import about_call
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision, call_name
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import OPEN_APP, WAIT, PlannedCall, Topic
from assay.formats.desktop.scenario import ScenarioStep, Sentence


class Replayed(NamedTuple):
    decision: Decision
    gone_at: int | None = None
    """The index of the call whose target has gone."""


def topic_of_action(plan: ReplayPlan, sentence: Sentence, step: ScenarioStep) -> Topic:
    """Which lesson serves a step's sentence."""
    if plan.recorded_for("action", sentence, step):
        return "action"
    if plan.recorded_for("verification", sentence, step):
        return "verification"
    return "step" if plan.recorded_for("step", None, step) else "action"


def replay_calls(context: ScenarioContext, calls: Sequence[PlannedCall]) -> Replayed:
    for index, planned in enumerate(calls):
        if planned.tool == WAIT:
            seconds = planned.arguments.get("seconds")
            if not (isinstance(seconds, int | float) and seconds >= 0):
                return Replayed(Decision(None, "the plan's wait needs a number of `seconds`", "replay"))
            context.poll(lambda: Decision(False, ""), seconds)
            continue
        if planned.tool not in (*context.schemas, OPEN_APP):
            return Replayed(Decision(None, f"the tool server has no tool named {planned.tool}", "replay"))
        arguments = anchors.locate(context, planned)
        if isinstance(arguments, Decision):
            return Replayed(arguments, index if arguments.holds is False else None)
        made = anchors.make_call(context, planned.tool, arguments)
        is_as_planned = has_failed(made) if planned.fails else made.succeeded
        if not is_as_planned:
            reply = {name: value for name, value in made.reply.items() if name != "image_data"}
            expected = "should be refused, but " if planned.fails else ""
            evidence = f"{planned.tool} {abbreviate(arguments)} {expected}replied {abbreviate(reply)}"
            decision = Decision(False, evidence, "replay")
            return Replayed(about_call(decision, made, is_error_expected=planned.fails))
    made_calls = ", ".join(call_name(call.tool, call.arguments) for call in calls)
    evidence = f"replayed {made_calls}" if calls else ""
    return Replayed(Decision(True, evidence, "replay"))


def all_of(decisions: Sequence[Decision]) -> Decision:
    """False if any is, else undecided if any is."""
    for holds in (False, None, True):
        if those := [each for each in decisions if each.holds is holds]:
            evidence = "; ".join(each.evidence for each in those if each.evidence)
            return those[0]._replace(evidence=evidence, source="replay")
    return Decision(None, "the plan has nothing for this", "replay")
