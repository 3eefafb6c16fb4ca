"""One run of a scenario, and the verdict that its decisions add up to."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from assay.formats.desktop.checks.observer import look_for_secrets
from assay.formats.desktop.context import OutOfTime
from assay.formats.desktop.outcome import Decision, Judged, ScenarioOutcome, ScenarioStatus, StepRecord
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.run.interpreter import PhraseInterpreter, SentenceKind
from assay.formats.desktop.run.looking_back import MomentKeeper
from assay.formats.desktop.run.placeholders import Placeholders
from assay.formats.desktop.run.scenes import keep_last_scene, keep_scene
from assay.formats.desktop.run.step import StepRunner, is_about
from assay.formats.desktop.scenario import Scenario, ScenarioStep, Sentence, shorten
from assay.formats.desktop.tool_server import ToolFault

CLEANUP_S = 20.0
_NOT_REACHED = Decision(None, "not reached", "none")

_MOST_NAMED = 8


class ScenarioRunner:
    """Runs a scenario: `run` and `finish`, or step by step with `begin`, `run_step` and `decide_criteria`.

    A tool server's fault or the time limit raises nothing here: it sets `interruption`, and ends the run.
    """

    def __init__(
        self, interpreter: PhraseInterpreter, outcome: ScenarioOutcome, *, allow_commands: bool = False
    ) -> None:
        self.interpreter = interpreter
        self.context = interpreter.context
        self.scenario = self.context.scenario
        self.outcome = outcome
        self.placeholders = Placeholders(self.context)
        self.interruption = ""
        self.timed_out = False
        self.fault = ""
        """What the tool server or the desktop did to interrupt it."""
        self._allow_commands = allow_commands
        self._moments = MomentKeeper(interpreter)
        self._step_runners: list[StepRunner] = []
        self._criteria: dict[int, Decision] = {}
        steps = list(self.scenario.steps)
        while steps and steps[-1].cleanup:
            steps.pop()
        self.main_steps = tuple(steps)
        """All but the clean-up at the end, which `finish` runs."""

    @property
    def can_continue(self) -> bool:
        return not self.interruption and all(each.decision.holds is not False for each in self.outcome.preconditions)

    def open_apps(self) -> None:
        """The Target Apps, but for one that a precondition wants closed."""
        context = self.context
        if not context.desktop.is_local:
            return
        unwanted = {
            str(check.arguments.get("app") or check.arguments.get("title")).casefold()
            for sentence in self.scenario.preconditions
            for check in self.interpreter.checks_for(sentence, "precondition")
            if check.kind == "window_open" and check.negated
        }
        if unknown := context.settings.unknown_target(self.scenario.target_app):
            reason = "it names no application in [desktop.apps] of assay.toml; add it there, or write None"
            self.outcome.preconditions.append(Judged(f"Open {unknown}", 1, Decision(None, reason, "none")))
        with self._guarded("opening the Target App"):
            for app in context.settings.apps_in(self.scenario.target_app or ""):
                if app.name.casefold() not in unwanted:
                    opened = context.open_app(app.name, in_advance=True)
                    self.outcome.preconditions.append(Judged(f"Open {app.name}", 1, opened))
                    keep_scene(self.interpreter, self.outcome.preconditions[-1])
            context.first_frame = context.frame()

    def begin(self) -> None:
        """Decide the preconditions."""
        if not self.can_continue:
            return
        with self._guarded("the preconditions"):
            for sentence in self.scenario.preconditions:
                decision = self._decide(sentence, "precondition")
                self.outcome.preconditions.append(Judged(sentence.text, sentence.line, decision))
            if self.can_continue:
                self._moments.keep()

    def run_step(self, step: ScenarioStep) -> StepRecord:
        """Carry out a step, and decide the criteria that ask for the moment after it."""
        record = StepRecord(step.number, step.title, step.cleanup, explicit_calls=len(step.calls))
        self.outcome.steps.append(record)
        self.context.step = step.number
        step_runner = StepRunner(step, record, self.interpreter, self.placeholders, allow_commands=self._allow_commands)
        self._step_runners.append(step_runner)
        is_done = False
        try:
            with self._guarded(f"step {step.number}"):
                step_runner.run()
                is_done = True
                self.interpreter.after_step(step.number)
                self._decide_criteria_after(step.number)
                self._moments.keep()
        finally:
            record.calls = [call for call in self.context.calls if call.step == step.number]
            if not is_done:
                self._mark_unfinished(step, record)
        return record

    def _mark_unfinished(self, step: ScenarioStep, record: StepRecord) -> None:
        mark = Judged(step.title, step.line, Decision(None, "not finished", "none"))
        record.decisions.append(mark)
        if not self.outcome.interrupted_in:
            self.outcome.interrupted_in = mark
            self.outcome.unanswered_call = self.context.pending_call
            keep_last_scene(self.context, mark)

    def _decide(self, sentence: Sentence, kind: SentenceKind) -> Decision:
        decision = self.interpreter.decide(sentence, kind)
        keep_scene(self.interpreter, Judged(sentence.text, sentence.line, decision))
        return decision

    def _decide_criteria_after(self, number: int) -> None:
        for index, sentence in enumerate(self.scenario.criteria):
            check = self.interpreter.check_for(sentence)
            if self.can_continue and check and check.after_step == number:
                self._criteria[index] = self._decide(sentence, "criterion")

    def decide_criteria(self) -> None:
        """Those that are due. One about a step still to come, or about its calls, is left for later."""
        with self._guarded("the criteria"):
            for index, sentence in enumerate(self.scenario.criteria):
                if self.can_continue and index not in self._criteria and not self._must_wait(sentence):
                    self._criteria[index] = self._decide(sentence, "criterion")

    def run(self) -> None:
        """All that the scenario's time limit is for."""
        self.begin()
        for step in self.main_steps:
            if self.can_continue:
                self.run_step(step)
        self.decide_criteria()

    def finish(self) -> ScenarioOutcome:
        """Run the clean-up steps that are left, whatever came before, and give the verdict."""
        self.context.deadline = time.monotonic() + CLEANUP_S
        if all(step.cleanup for step in self._remaining_steps()):
            self.decide_criteria()
        with contextlib.suppress(ToolFault, OutOfTime):
            if not self.interruption:
                self.context.recorder.final(self.context.frame())
                look_for_secrets(self.context)
        for step in self._remaining_steps():
            if step.cleanup:
                self.context.deadline = time.monotonic() + CLEANUP_S
                self.run_step(step)
        if not self._remaining_steps():
            self.decide_criteria()
        if not self.context.desktop.is_private and not self.interruption:
            with contextlib.suppress(ToolFault):
                self.context.desktop.release_keys()
        return self.conclude()

    def conclude(self) -> ScenarioOutcome:
        self.outcome.criteria = [
            Judged(sentence.text, sentence.line, self._criteria.get(index, _NOT_REACHED))
            for index, sentence in enumerate(self.scenario.criteria)
        ]
        self.outcome.ended = max(time.time(), self.outcome.started)
        set_verdict(self.outcome, self.scenario, self.interruption)
        self.outcome.remarks = list(self.context.remarks)
        return self.outcome

    def measurements(self) -> dict[str, int]:
        """Counts of the explicit calls. A step has run if each of its calls was made, or was not needed."""
        steps_run = 0
        for record, step_runner in zip(self.outcome.steps, self._step_runners, strict=True):
            accounted_for = record.explicit_calls_run + step_runner.calls_not_needed
            if record.explicit_calls and accounted_for == record.explicit_calls:
                steps_run += 1
        return {
            "explicit_steps": sum(1 for step in self.scenario.steps if step.calls),
            "explicit_steps_run": steps_run,
            "explicit_calls": sum(len(step.calls) for step in self.scenario.steps),
            "explicit_calls_run": sum(record.explicit_calls_run for record in self.outcome.steps),
            "explicit_calls_not_needed": sum(step_runner.calls_not_needed for step_runner in self._step_runners),
        }

    def _remaining_steps(self) -> list[ScenarioStep]:
        done_steps = {record.number for record in self.outcome.steps}
        return [step for step in self.scenario.steps if step.number not in done_steps]

    def _must_wait(self, criterion: Sentence) -> bool:
        check = self.interpreter.check_for(criterion)
        if check and check.after_step is not None:
            # Its moment is in `run_step`. After a step that does not exist, it never comes.
            return True
        return any(map(self._is_about_a_later_step, self.interpreter.checks_for(criterion, "criterion")))

    def _is_about_a_later_step(self, check: PhraseCheck) -> bool:
        for step in self._remaining_steps():
            if step.number in check.steps:
                return True
            if any(is_about(check, step.number, call.tool, call.action) for call in step.calls):
                return True
        return False

    @contextlib.contextmanager
    def _guarded(self, place: str) -> Iterator[None]:
        try:
            yield
        except (ToolFault, OutOfTime) as fault:
            is_late = time.monotonic() >= self.context.deadline
            if not self.interruption:
                self.timed_out = is_late
                self.fault = "" if is_late else str(fault)
                self.interruption = f"timed out in {place}" if is_late else f"stopped in {place}: {fault}"


class _Finding(NamedTuple):
    place: str
    judged: Judged

    @property
    def holds(self) -> bool | None:
        return self.judged.decision.holds

    def __str__(self) -> str:
        text = shorten(" ".join(self.judged.text.split()))
        word = {True: "holds", False: "is false", None: "is undecided"}[self.holds]
        return f"{self.place} (line {self.judged.line}) {word}: {text}: {self.judged.decision.account}"


def set_verdict(outcome: ScenarioOutcome, scenario: Scenario, interruption: str = "") -> None:
    """Set the outcome's status, reason and observations."""
    findings = list(_findings(outcome))
    outcome.status, outcome.reason = _verdict(findings, outcome, scenario, interruption)
    calls = [call for step in outcome.steps for call in step.calls]
    summary = f"Calls: {len(calls)} made, {sum(call.succeeded for call in calls)} successful."
    lines = [summary, *map(str, findings)]
    if interruption:
        lines.append(interruption)
    outcome.observations = "\n".join(lines)


def is_wrong_answer(outcome: ScenarioOutcome) -> bool:
    """Whether something was false although all that came before it was done, and the clean-up worked."""
    if any(judged.decision.holds is False for step in outcome.steps if step.cleanup for judged in step.decisions):
        return False
    in_steps = [judged for step in outcome.steps if not step.cleanup for judged in step.decisions]
    for judged in (*outcome.preconditions, *in_steps):
        if not judged.decision.holds:
            return judged.decision.holds is False
    return any(judged.decision.holds is False for judged in outcome.criteria)


def _findings(outcome: ScenarioOutcome) -> Iterator[_Finding]:
    yield from (_Finding("precondition", judged) for judged in outcome.preconditions)
    for step in outcome.steps:
        yield from (_Finding(f"step {step.number}", judged) for judged in step.decisions)
    yield from (_Finding("criterion", judged) for judged in outcome.criteria)


def _verdict(
    findings: list[_Finding], outcome: ScenarioOutcome, scenario: Scenario, interruption: str
) -> tuple[ScenarioStatus, str]:
    false = [finding for finding in findings if finding.holds is False]
    if unmet := [finding for finding in false if finding.place == "precondition"]:
        return "BLOCKED", _listed(unmet)
    # What goes wrong after something was left undone proves nothing.
    first_gap = next((index for index, finding in enumerate(findings) if finding.holds is None), len(findings))
    is_false_before_any_gap = any(finding.holds is False for finding in findings[:first_gap])
    if is_false_before_any_gap or any(finding.place == "criterion" for finding in false):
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
    lines = [str(finding) for finding in findings[:_MOST_NAMED]]
    if len(findings) > _MOST_NAMED:
        lines.append(f"and {len(findings) - _MOST_NAMED} more, in result.md")
    return "\n".join(lines)
