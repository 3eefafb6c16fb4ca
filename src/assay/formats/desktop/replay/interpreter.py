"""Sentences by the phrasebook, else by the plan, else by a resolver, whose findings are added to the plan."""

from __future__ import annotations

import contextlib
import difflib
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from assay import Secrets
from assay.compare import png
from assay.files.terminal import plural
from assay.files.writing import NotRecorded
from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.outcome import Decision, ScenarioOutcome
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.lesson_pictures import compare_whole_desktop, is_lesson_picture
from assay.formats.desktop.replay.plan import ReplayPlan, sentence_of
from assay.formats.desktop.replay.plan_file import PlanKey, PlannedCall, RecordedStep, Topic, call_in_a_line
from assay.formats.desktop.replay.playback import all_of, replay_calls, topic_of_action
from assay.formats.desktop.replay.validity import replay_refusal
from assay.formats.desktop.run.interpreter import NEEDS_A_MODEL, PhraseInterpreter, SentenceKind
from assay.formats.desktop.scenario import ScenarioStep, Sentence, ToolCall, Verification


class StepResolver(Protocol):
    """A model or an assistant, asked about a sentence. It gives no RecordedStep where nothing is worth keeping."""

    written_by: str
    may_repair: bool
    corrects_itself: bool
    """It can replace a proposal of its own, so its calls are worth keeping even from a run that failed."""

    def do(self, step: ScenarioStep, sentence: Sentence) -> tuple[Decision, RecordedStep | None]: ...

    def decide(self, sentence: Sentence, kind: SentenceKind) -> tuple[Decision, RecordedStep | None]:
        """A precondition may be brought about by calls first."""

    def resolve(self, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]) -> dict[str, Any] | None: ...


_Ask = Callable[[StepResolver], tuple[Decision, RecordedStep | None]]
_HOW_TO_REPAIR = "if that is intended, repair the plan with --update and a model"

REMARK = "a remark: there is nothing to do or to check"


class PlanInterpreter(PhraseInterpreter):
    """A PhraseInterpreter that replays the plan for other sentences, and asks a resolver about the rest."""

    def __init__(self, context: ScenarioContext, plan: ReplayPlan, resolver: StepResolver | None = None) -> None:
        super().__init__(context)
        self.plan = plan
        self.sightings: dict[PlanKey, tuple[str, tuple[str, ...]]] = {}
        """For each proposal that this run reached: what was seen, and the names of its pictures."""
        self._resolver = resolver
        self._repairs: list[str] = []
        self._whole_steps: dict[int, Decision] = {}
        self._decided_early: dict[str, Decision] = {}
        self._looked_back: dict[str, Decision] = {}
        """For the checks of a step that are about an earlier one."""

    def checks_for(self, sentence: Sentence, kind: SentenceKind) -> list[PhraseCheck]:
        if known := super().checks_for(sentence, kind):
            return known
        return list(self._replayable_checks(kind, sentence).values())

    def checks_of_step(self, step: ScenarioStep) -> list[PhraseCheck]:
        checks = super().checks_of_step(step)
        for topic, sentence in _sentences_of(step):
            served_by = topic_of_action(self.plan, sentence, step) if topic == "action" else topic
            checks += self._replayable_checks(served_by, sentence, step).values()
        return checks

    @property
    def can_learn(self) -> bool:
        return self._resolver is not None

    def after_step(self, number: int) -> None:
        """Decide the plan's checks that are about this moment, for sentences that come later."""
        scenario = self.context.scenario
        last = max((step.number for step in scenario.steps if not step.cleanup), default=0)
        for criterion in scenario.criteria:
            planned = self._replayable_checks("criterion", criterion)
            # A criterion that waits for the clean-up must still see the desktop as it was before that.
            waits = any((check.after_step or 0) > last for check in planned.values())
            for text, check in planned.items():
                moment = check.after_step
                if not moment and waits and not check.is_about_calls:
                    moment = last
                if moment == number:
                    key = self.plan.key_for("criterion", criterion, None)
                    self._decided_early[text] = self.decide_planned(key, text, check)
        later_steps = [step for step in scenario.steps if step.number > number]
        for step in later_steps:
            for topic, sentence in _sentences_of(step):
                for text, check in self._replayable_checks(topic, sentence, step).items():
                    if check.after_step == number:
                        key = self.plan.key_for(topic, sentence, step)
                        self._looked_back[text] = self.decide_planned(key, text, check)

    def decide_planned(self, key: PlanKey, text: str, check: PhraseCheck, *, poll: bool = True) -> Decision:
        """Decide one of a lesson's checks."""
        return decide_check(check, self.context, poll=poll)

    def do(self, step: ScenarioStep, sentence: Sentence) -> Decision:
        if phrases.read_action(sentence.text, self.context.settings) or self.check_for(sentence):
            return super().do(step, sentence)
        topic = topic_of_action(self.plan, sentence, step)
        if topic == "verification":
            return self.decide(sentence, topic)
        if topic == "action":
            return self._replay_or_resolve(topic, sentence, lambda resolver: resolver.do(step, sentence))
        if step.number not in self._whole_steps:
            texts = [part.text for part in step.parts if isinstance(part, Sentence)]
            whole = Sentence("\n".join(texts) or sentence.text, sentence.line)
            self._whole_steps[step.number] = self._replay_or_resolve(
                topic, whole, lambda resolver: resolver.do(step, whole)
            )
        return self._whole_steps[step.number]

    def decide(self, sentence: Sentence, kind: SentenceKind) -> Decision:
        if self.check_for(sentence):
            return super().decide(sentence, kind)
        return self._replay_or_resolve(kind, sentence, lambda resolver: resolver.decide(sentence, kind))

    def resolve(
        self, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]
    ) -> dict[str, Any] | Decision | None:
        sentence = sentence_of(call)
        key = self.plan.key_for("arguments", sentence, step)
        gone: Decision | None = None
        if recorded := self.plan.recorded_for("arguments", sentence, step):
            if refusal := replay_refusal(recorded, "arguments", self.context.settings):
                return Decision(None, refusal, "replay")
            found = anchors.locate(self.context, recorded.calls[0])
            if not isinstance(found, Decision):
                self._note_sighting(key, abbreviate(found))
                return found
            if found.holds is None:
                return found
            gone = _with_remedy(found)
        if not self._resolver or (gone and not self._resolver.may_repair):
            return gone
        with self._deadline_paused():
            supplied = self._resolver.resolve(step, call, unresolved)
        if not isinstance(supplied, dict) or not supplied.keys() >= unresolved.keys():
            return gone or supplied
        # The action says whether the window that has the focus is a target.
        action = {} if call.action is None else {"action": call.action}
        calls = (anchors.anchor(self.context, call.tool, action | supplied),)
        self.plan.add_recording(key, RecordedStep(calls), self._resolver.written_by)
        self._note_sighting(key, abbreviate(supplied))
        if recorded:
            self._note_repair(sentence, recorded.calls, calls)
        return supplied

    def forget_failed_attempts(self) -> None:
        self.plan.forget_failed_attempts(keep_calls=bool(self._resolver and self._resolver.corrects_itself))
        self._repairs.clear()

    def save(self, secrets: Secrets, outcome: ScenarioOutcome) -> list[str]:
        """Gives what the user should be told. Raises NotRecorded, and `outcome` is then no PASS."""
        if outcome.status == "FAIL":
            self.forget_failed_attempts()
        old_pictures = self.plan.pictures
        try:
            warnings = self.plan.save(secrets, update=self.context.update or outcome.accepted > 0)
            if outcome.accepted:
                warnings.append(f"accepted {plural(outcome.accepted, 'proposal')} in {self._shown(self.plan.path)}")
            return [*self._repairs, *warnings, *self._save_baselines(outcome, old_pictures)]
        except NotRecorded as error:
            if outcome.status == "PASS":
                outcome.status, outcome.reason = "BLOCKED", str(error)
            raise

    def _save_baselines(self, outcome: ScenarioOutcome, old_pictures: set[str]) -> list[str]:
        """Says what was written, or why not. A new lesson's picture is saved if, and only if, that lesson was."""
        new = self.context.new_baselines
        proposed = [name for name in new.changed if is_lesson_picture(name) and name not in old_pictures]
        paths = new.write(self.plan.pictures.intersection(proposed))
        updated = [name for name in new.changed if name not in proposed]
        done = [*outcome.preconditions, *(judged for step in outcome.steps for judged in step.decisions)]
        warnings = []
        if updated and outcome.status == "FAIL":
            warnings.append("no baseline was saved, since the scenario failed")
        elif updated and not all(each.decision.holds for each in done):
            warnings.append("no baseline was saved, since a precondition or a step was left undone")
        else:
            paths += new.write(updated)
        return [*warnings, *(f"review the new baseline {self._shown(path)}" for path in paths)]

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self.context.settings.root)

    @property
    def _step(self) -> ScenarioStep | None:
        return next((step for step in self.context.scenario.steps if step.number == self.context.step), None)

    def _replayable_checks(
        self, kind: Topic, sentence: Sentence, step: ScenarioStep | None = None
    ) -> dict[str, PhraseCheck]:
        step = step or self._step
        recorded, settings = self.plan.recorded_for(kind, sentence, step), self.context.settings
        if not recorded or self.check_for(sentence) or replay_refusal(recorded, kind, settings):
            return {}
        return {text: check for text in recorded.checks if (check := phrases.read_check(text, settings))}

    def _replay_or_resolve(self, topic: Topic, sentence: Sentence, ask: _Ask) -> Decision:
        key = self.plan.key_for(topic, sentence, self._step)
        before, calls_before = self.context.latest_frame, len(self.context.calls)
        if recorded := self.plan.recorded_for(topic, sentence, self._step):
            decision = self._replay(key, sentence, recorded, ask)
        else:
            decision = self._learn(key, ask)
        self._note_sighting(key, decision.evidence, before if len(self.context.calls) > calls_before else None)
        return decision

    def _learn(self, key: PlanKey, ask: _Ask) -> Decision:
        decision, recorded = self._ask(ask)
        if self._resolver is None or decision.holds is None:
            return decision
        if recorded and not replay_refusal(recorded, key.topic, self.context.settings):
            self.plan.add_recording(key, recorded, self._resolver.written_by)
        elif decision.holds or key.topic == "condition":
            # The scenario could pass on this word, and there would be nothing to review.
            return decision._replace(holds=None, evidence=f"nothing can replay this: {decision.evidence}")
        return decision

    def _replay(self, key: PlanKey, sentence: Sentence, recorded: RecordedStep, ask: _Ask) -> Decision:
        if refusal := replay_refusal(recorded, key.topic, self.context.settings):
            return Decision(None, refusal, "replay")
        if recorded.remark:
            return Decision(True, REMARK, "replay")
        poll = key.topic != "condition"
        if key.topic == "precondition" and recorded.calls and not (recorded.always or recorded.by_picture):
            held = all_of(self._check(key, recorded, poll=False))
            if held.holds:
                return held
        done, gone_at = replay_calls(self.context, recorded.calls)
        if gone_at is not None:
            done = self._repair(key, sentence, recorded, gone_at, ask) or _with_remedy(done)
        if not done.holds:
            return done
        decision = all_of([done, *self._check(key, recorded, poll=poll)])
        if recorded.by_picture and decision.holds:
            decision = all_of([decision, compare_whole_desktop(key, self.context, poll=poll)])
        return decision._replace(source=done.source)

    def _check(self, key: PlanKey, recorded: RecordedStep, *, poll: bool) -> list[Decision]:
        decisions = []
        for text in recorded.checks:
            check = phrases.read_check(text, self.context.settings)
            assert check
            decided = self._decided_early if key.topic == "criterion" else self._looked_back
            decision = decided.get(text) or self.decide_planned(key, text, check, poll=poll)
            decisions.append(decision._replace(evidence=f"{text} ({decision.evidence})"))
        return decisions

    def _note_sighting(self, key: PlanKey, seen: str, before: Frame | None = None) -> None:
        """Keep what a proposal's reviewer will want to see."""
        if not self.plan.is_proposed(key) or key in self.sightings:
            return
        stem = f"proposal-{len(self.sightings) + 1}"
        pictures = {f"{stem}-before.png": before} if before else {}
        pictures[f"{stem}.png"] = self.context.frame()
        for name, frame in pictures.items():
            self.context.recorder.named(name, png.encode(frame.pixels), self.context.step, "for a proposal's review")
        self.sightings[key] = seen, tuple(pictures)

    def _repair(
        self, key: PlanKey, sentence: Sentence, recorded: RecordedStep, gone_at: int, ask: _Ask
    ) -> Decision | None:
        """The resolver goes on from where the replay stopped. The recorded checks are then decided as ever."""
        if not (self._resolver and self._resolver.may_repair):
            return None
        decision, resolved = self._ask(ask)
        if not (decision.holds and resolved and resolved.calls):
            self.context.remarks.append(f"The plan was not repaired: {decision.evidence}")
            return None
        calls = (*recorded.calls[:gone_at], *resolved.calls)
        self.plan.add_recording(key, recorded._replace(calls=calls), self._resolver.written_by)
        self._note_repair(sentence, recorded.calls, calls)
        return decision._replace(source="model")

    def _note_repair(self, sentence: Sentence, old: tuple[PlannedCall, ...], new: tuple[PlannedCall, ...]) -> None:
        lines = difflib.ndiff([*map(call_in_a_line, old)], [*map(call_in_a_line, new)])
        change = "\n".join(line for line in lines if not line.startswith("?"))
        self._repairs.append(f"the plan is repaired for line {sentence.line}, {sentence.text}:\n{change}")

    def _ask(self, ask: _Ask) -> tuple[Decision, RecordedStep | None]:
        if self._resolver is None:
            return NEEDS_A_MODEL, None
        with self._deadline_paused():
            return ask(self._resolver)

    @contextlib.contextmanager
    def _deadline_paused(self) -> Iterator[None]:
        """Stop the scenario's clock. The model's budget bounds its turn, and the scenario's limit each tool call."""
        context = self.context
        began = time.monotonic()
        context.time_left()
        deadline = context.deadline
        processes_deadline = context.processes.deadline
        longest_wait_s = context.longest_wait_s
        context.deadline = context.processes.deadline = math.inf
        context.longest_wait_s = context.scenario.timeout_s
        try:
            yield
        finally:
            taken_s = time.monotonic() - began
            context.deadline = deadline + taken_s
            context.processes.deadline = processes_deadline + taken_s
            context.longest_wait_s = longest_wait_s


def _sentences_of(step: ScenarioStep) -> Iterator[tuple[Topic, Sentence]]:
    for part in step.body:
        if isinstance(part, Sentence):
            yield "action", part
        elif isinstance(part, Verification):
            yield from (("verification", sentence) for sentence in part.sentences)


def _with_remedy(gone: Decision) -> Decision:
    return gone._replace(evidence=f"{gone.evidence}; {_HOW_TO_REPAIR}")
