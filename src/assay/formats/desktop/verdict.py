"""From the decisions of a scenario to its status, and to an account of what was seen."""

from collections.abc import Iterator
from typing import NamedTuple

from assay.formats.desktop.outcome import Judged, Outcome, Status
from assay.formats.desktop.scenario import Scenario

_MOST_NAMED = 8
_LONGEST_QUOTE = 100


class _Finding(NamedTuple):
    place: str
    judged: Judged

    @property
    def holds(self) -> bool | None:
        return self.judged.decision.holds

    def __str__(self) -> str:
        text = " ".join(self.judged.text.split())
        text = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
        word = {True: "holds", False: "is false", None: "is undecided"}[self.holds]
        return f"{self.place} (line {self.judged.line}) {word}: {text}: {self.judged.decision.account}"


def conclude(outcome: Outcome, scenario: Scenario, interruption: str = "") -> None:
    """Set the outcome's status, reason and observations."""
    findings = list(_findings(outcome))
    outcome.status, outcome.reason = _verdict(findings, outcome, scenario, interruption)
    calls = [call for step in outcome.steps for call in step.calls]
    summary = f"Calls: {len(calls)} made, {sum(call.succeeded for call in calls)} successful."
    outcome.observations = "\n".join([summary, *map(str, findings), *([interruption] if interruption else [])])


def is_wrong_answer(outcome: Outcome) -> bool:
    """Whether something was false although all that came before it was done, and the clean-up worked."""
    if any(judged.decision.holds is False for step in outcome.steps if step.cleanup for judged in step.decisions):
        return False
    in_steps = [judged for step in outcome.steps if not step.cleanup for judged in step.decisions]
    for judged in (*outcome.preconditions, *in_steps):
        if not judged.decision.holds:
            return judged.decision.holds is False
    return any(judged.decision.holds is False for judged in outcome.criteria)


def _findings(outcome: Outcome) -> Iterator[_Finding]:
    yield from (_Finding("precondition", judged) for judged in outcome.preconditions)
    for step in outcome.steps:
        yield from (_Finding(f"step {step.number}", judged) for judged in step.decisions)
    yield from (_Finding("criterion", judged) for judged in outcome.criteria)


def _verdict(findings: list[_Finding], outcome: Outcome, scenario: Scenario, interruption: str) -> tuple[Status, str]:
    false = [finding for finding in findings if finding.holds is False]
    if unmet := [finding for finding in false if finding.place == "precondition"]:
        return "BLOCKED", _listed(unmet)
    # What goes wrong after something was left undone proves nothing.
    first_gap = next((index for index, finding in enumerate(findings) if finding.holds is None), len(findings))
    if any(finding.holds is False for finding in findings[:first_gap]) or any(f.place == "criterion" for f in false):
        # A step that was left undone may be why a criterion is false.
        undone = [finding for finding in findings if finding.holds is None and finding.place != "criterion"]
        return "FAIL", _listed([*false, *undone])
    if interruption:
        return "BLOCKED", interruption
    undecided = [finding for finding in findings if finding.holds is None]
    if undecided:
        return "BLOCKED", _listed([*undecided, *false])
    if len(outcome.steps) < len(scenario.steps) or len(outcome.criteria) < max(len(scenario.criteria), 1):
        return "BLOCKED", "it was not carried out to its end"
    return "PASS", ""


def _listed(findings: list[_Finding]) -> str:
    more = [f"and {len(findings) - _MOST_NAMED} more, in result.md"] if len(findings) > _MOST_NAMED else []
    return "\n".join([*map(str, findings[:_MOST_NAMED]), *more])
