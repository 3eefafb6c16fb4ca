"""What keeps a scenario from passing, as a report tells it: in one line, and with what was asked."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from assay.formats.desktop.frames import Box, Frame
from assay.formats.desktop.outcome import Judged, ScenarioOutcome, StepRecord
from assay.formats.desktop.scenario import Scenario


class Scene(NamedTuple):
    """The desktop at the moment when something turned out false or undecided."""

    frame: Frame
    area: Box | None
    """The window or region that matters, if one is known."""
    monitor: Box
    call: tuple[int, int] | None
    """The step and the number in it of the call that failed, or else of the last before the check."""
    is_after_call: bool = False
    """It is about the call's reply, so the picture after that call stands in for `frame`."""


class Failure(NamedTuple):
    """The one decision that a report leads with."""

    kind: str
    """precondition, step or criterion."""
    judged: Judged
    step: StepRecord | None = None


def first_failure(outcome: ScenarioOutcome) -> Failure | None:
    """What follows a failure is mostly its consequence."""
    if outcome.status == "PASS":
        return None
    preconditions = [Failure("precondition", judged) for judged in outcome.preconditions]
    in_steps = [Failure("step", judged, step) for step in outcome.steps for judged in step.decisions]
    failures = [*preconditions, *in_steps, *(Failure("criterion", judged) for judged in outcome.criteria)]
    false = [one for one in failures if one.judged.decision.holds is False]
    if false and (outcome.status == "FAIL" or false[0].kind == "precondition"):
        return false[0]
    if outcome.interrupted_in:
        return next((one for one in in_steps if one.judged == outcome.interrupted_in), None)
    return next((one for one in failures if one.judged.decision.holds is None), None)


def headline(failure: Failure, outcome: ScenarioOutcome, hide: Callable[[str], str]) -> str:
    """One line without the step's number or the values. Reports group failures by it."""
    text, _, decision = failure.judged
    if decision.symptom:
        line = decision.symptom
    elif decision.holds is None:
        line = f"undecided: {decision.evidence}"
    elif decision.source == "check":
        line = f"{text}: {decision.evidence}"
    else:
        # A model words the same thing differently each time.
        line = f"this is false: {text}"
    if failure.kind == "criterion" and decision.holds is False and _has_undone_step(outcome):
        line = f"after a step was left undone, {line}"
    # Once its spaces have changed, a secret would not be recognised.
    return " ".join(hide(line).split())


def _has_undone_step(outcome: ScenarioOutcome) -> bool:
    steps = [step for step in outcome.steps if not step.cleanup]
    return any(judged.decision.holds is None for step in steps for judged in step.decisions)


def what_was_asked(
    failure: Failure, scene: Scene | None, scenario: Scenario, outcome: ScenarioOutcome
) -> tuple[str, str]:
    """A title and a text: the failing step as it was written, and its call."""
    call_step, call_index = (scene and scene.call) or (0, 0)
    number = failure.step.number if failure.step else call_step
    lines = [step.source.strip() for step in scenario.steps if step.number == number]
    if scene and call_step and number == call_step:
        calls = next(record.calls for record in outcome.steps if record.number == number)
        call = calls[call_index - 1]
        label = f"Call {call_index} of {len(calls)}" if scene.is_after_call else "Last call before the check"
        lines += ["", f"{label}: {call_text(call.tool, call.arguments)}"]
    if failure.step:
        if outcome.unanswered_call and failure.judged == outcome.interrupted_in:
            lines += ["", f"Not answered: {call_text(*outcome.unanswered_call)}"]
        return f"step {number}", "\n".join(lines)
    sentence = f"{failure.kind.capitalize()}: {failure.judged.text}"
    if not lines:
        return failure.kind, sentence
    return f"step {number} and the {failure.kind}", "\n".join([*lines, "", sentence])


def call_text(tool: str, arguments: dict[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}"
