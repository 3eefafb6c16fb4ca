"""Carrying out a recorded step, with no model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assay.formats.desktop.checks.expected_errors import has_failed
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.checks.symptoms import about_call
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision, call_name
from assay.formats.desktop.parse.intent import Intent, read_intent
from assay.formats.desktop.parse.phrases import read_check
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.admission import omission, static_refusal
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import OPEN_APP, PlanKey, PlannedCall, RecordedStep, Topic
from assay.formats.desktop.scenario import ScenarioStep, Sentence
from assay.formats.desktop.settings import DesktopSettings


class Replayed(NamedTuple):
    decision: Decision
    gone_at: int | None = None
    """The index of the call whose target has gone."""


def topic_of_action(plan: ReplayPlan, sentence: Sentence, step: ScenarioStep) -> Topic:
    """Which lesson serves a step's sentence. A whole step's calls never stand for one that asks to verify."""
    if plan.recorded_for("action", sentence, step):
        return "action"
    if plan.recorded_for("verification", sentence, step):
        return "verification"
    whole = plan.recorded_for("step", None, step)
    return "step" if whole and not read_intent(sentence.text).claim else "action"


def replay_refusal(recorded: RecordedStep, key: PlanKey, settings: DesktopSettings) -> str | None:
    """Why a recorded step must not be replayed. A plan is a file that anyone may have edited."""
    if key.topic == "arguments":
        if len(recorded.calls) != 1 or recorded.checks or recorded.by_picture:
            return "the plan must have one call for these arguments, and nothing else"
        return None
    instruction, claim = _intent_of(key)
    if instruction and not recorded.calls:
        return "the plan has no call for this"
    if claim and not (recorded.checks or recorded.by_picture):
        return "the plan has no check for this"
    if recorded.calls and not instruction and key.topic != "precondition":
        return "the plan has calls for this, but it only asks to look"
    checks = []
    for sentence in recorded.checks:
        check = read_check(sentence, settings)
        if check is None:
            return f"the plan's check {abbreviate(sentence)} is refused: no phrase says this"
        if refusal := static_refusal(check, claim or instruction, settings):
            return f"the plan's check {abbreviate(sentence)} is refused: {refusal}"
        checks.append(check)
    if not claim or recorded.by_picture:
        return None
    gap = omission(checks, claim, settings)
    return f"the plan's checks are not enough: {gap}" if gap else None


def _intent_of(key: PlanKey) -> Intent:
    if key.topic == "action":
        return read_intent(key.text)
    if key.topic == "step":
        return Intent(instruction=key.step, claim="")
    return Intent(instruction="", claim=key.text)


def replay_calls(context: ScenarioContext, calls: Sequence[PlannedCall]) -> Replayed:
    for index, planned in enumerate(calls):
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
