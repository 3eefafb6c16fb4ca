"""Sentences by the phrasebook, else by the plan, else by a resolver, whose findings are added to the plan."""

from __future__ import annotations

import contextlib
import difflib
import hashlib
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from assay import Secrets
from assay.compare import png
from assay.files.writing import NotRecorded
from assay.formats.desktop.checks import pictures
from assay.formats.desktop.checks.decide import attempt, decide_check
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision, ScenarioOutcome
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.intent import read_intent
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.recordings import baselines_folder, refusal_to_write
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.plan import ReplayPlan, sentence_of
from assay.formats.desktop.replay.plan_file import PlanKey, PlannedCall, RecordedStep, Topic, call_in_a_line
from assay.formats.desktop.replay.playback import all_of, replay_calls, replay_refusal, topic_of_action
from assay.formats.desktop.run.interpreter import NEEDS_A_MODEL, PhraseInterpreter, SentenceKind
from assay.formats.desktop.scenario import ScenarioStep, Sentence, ToolCall, Verification


class StepResolver(Protocol):
    """A model or an assistant, asked about a sentence. It gives no RecordedStep where nothing is worth keeping."""

    def do(self, step: ScenarioStep, sentence: Sentence) -> tuple[Decision, RecordedStep | None]: ...

    def decide(self, sentence: Sentence, kind: SentenceKind) -> tuple[Decision, RecordedStep | None]:
        """A precondition may be brought about by calls first."""

    def resolve(self, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]) -> dict[str, Any] | None: ...


_Ask = Callable[[StepResolver], tuple[Decision, RecordedStep | None]]
_HOW_TO_REPAIR = "if that is intended, repair the plan with --update and a model"

_UNJUDGED = "nobody has judged this: --update keeps the screen as a baseline, so look at that and run again"


class PlanInterpreter(PhraseInterpreter):
    """A PhraseInterpreter that replays the plan for other sentences, and asks a resolver about the rest."""

    def __init__(self, context: ScenarioContext, plan: ReplayPlan, resolver: StepResolver | None = None) -> None:
        super().__init__(context)
        self.plan = plan
        self.baselines = ApprovedPictures(context)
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
                    self._decided_early[text] = decide_check(check, self.context)
        later_steps = [step for step in scenario.steps if step.number > number]
        for step in later_steps:
            for topic, sentence in _sentences_of(step):
                for text, check in self._replayable_checks(topic, sentence, step).items():
                    if check.after_step == number:
                        self._looked_back[text] = decide_check(check, self.context)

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
        gone: Decision | None = None
        if recorded := self.plan.recorded_for("arguments", sentence, step):
            if refusal := replay_refusal(
                recorded, self.plan.key_for("arguments", sentence, step), self.context.settings
            ):
                return Decision(None, refusal, "replay")
            found = anchors.locate(self.context, recorded.calls[0])
            if not isinstance(found, Decision) or found.holds is None:
                return found
            gone = _with_remedy(found)
        if not self._resolver or (gone and not self.context.update):
            return gone
        with self._deadline_paused():
            supplied = self._resolver.resolve(step, call, unresolved)
        if not isinstance(supplied, dict) or not supplied.keys() >= unresolved.keys():
            return gone or supplied
        # The action says whether the window that has the focus is a target.
        action = {} if call.action is None else {"action": call.action}
        calls = (anchors.anchor(self.context, call.tool, action | supplied),)
        self.plan.add_recording("arguments", sentence, step, RecordedStep(calls))
        if recorded:
            self._note_repair(sentence, recorded.calls, calls)
        return supplied

    def save(self, written_by: str, secrets: Secrets, outcome: ScenarioOutcome) -> list[str]:
        """Gives what the user should be told. Raises NotRecorded, and `outcome` is then no PASS."""
        if outcome.status == "FAIL":
            self.plan.forget_new_calls()
            self._repairs.clear()
        try:
            warnings = self.plan.save(written_by, secrets, update=self.context.update)
            return [*self._repairs, *warnings, *self.baselines.save(outcome)]
        except NotRecorded as error:
            if outcome.status == "PASS":
                outcome.status, outcome.reason = "BLOCKED", str(error)
            raise

    @property
    def _step(self) -> ScenarioStep | None:
        return next((step for step in self.context.scenario.steps if step.number == self.context.step), None)

    def _replayable_checks(
        self, kind: Topic, sentence: Sentence, step: ScenarioStep | None = None
    ) -> dict[str, PhraseCheck]:
        step = step or self._step
        recorded, settings = self.plan.recorded_for(kind, sentence, step), self.context.settings
        if (
            not recorded
            or self.check_for(sentence)
            or replay_refusal(recorded, self.plan.key_for(kind, sentence, step), settings)
        ):
            return {}
        return {text: check for text in recorded.checks if (check := phrases.read_check(text, settings))}

    def _replay_or_resolve(self, topic: Topic, sentence: Sentence, ask: _Ask) -> Decision:
        step = self._step
        key = self.plan.key_for(topic, sentence, step)
        if (recorded := self.plan.recorded_for(topic, sentence, step)) is None:
            decision, recorded = self._ask(ask)
            if recorded and decision.holds is not None:
                self.plan.add_recording(topic, sentence, step, recorded)
                if recorded.by_picture and decision.holds and self.context.update:
                    self.baselines.approve(key)
            return decision
        if refusal := replay_refusal(recorded, key, self.context.settings):
            return Decision(None, refusal, "replay")
        poll = topic != "condition"
        may_hold_already = topic == "precondition" and recorded.calls and not recorded.by_picture
        if may_hold_already:
            held = all_of(self._check(recorded, topic, poll=False))
            if held.holds:
                return held
        done, gone_at = replay_calls(self.context, recorded.calls)
        if gone_at is not None:
            done = self._repair(topic, sentence, recorded, gone_at, ask) or _with_remedy(done)
        if not done.holds:
            return done
        decision = all_of([done, *self._check(recorded, topic, poll=poll)])
        source = done.source
        if recorded.by_picture and decision.holds:
            seen = self._decide_by_picture(key, sentence, ask, poll=poll)
            decision = all_of([decision, seen])
            if seen.source in ("model", "agent"):
                source = seen.source
        return decision._replace(source=source)

    def _check(self, recorded: RecordedStep, topic: Topic, *, poll: bool) -> list[Decision]:
        decisions = []
        for text in recorded.checks:
            check = phrases.read_check(text, self.context.settings)
            assert check
            decided = self._decided_early if topic == "criterion" else self._looked_back
            decision = decided.get(text) or decide_check(check, self.context, poll=poll)
            decisions.append(decision._replace(evidence=f"{text} ({decision.evidence})"))
        return decisions

    def _decide_by_picture(self, key: PlanKey, sentence: Sentence, ask: _Ask, *, poll: bool) -> Decision:
        """Decide what only a picture can: by its baseline, or with --update by approving one."""
        if self.baselines.has(key) or not self.context.update:
            return self.baselines.compare(key, poll=poll)
        if not self._resolver:
            return self.baselines.approve(key)
        if key.topic in ("action", "step"):
            # Only an action's claim is asked about, or its instruction would be carried out again.
            claim = Sentence(read_intent(key.text).claim, sentence.line)
            if not claim.text:
                return self.baselines.approve(key)
            judged, _ = self._ask(lambda resolver: resolver.decide(claim, "verification"))
        else:
            judged, _ = self._ask(ask)
        if judged.holds:
            self.baselines.approve(key)
        return judged

    def _repair(
        self, topic: Topic, sentence: Sentence, recorded: RecordedStep, gone_at: int, ask: _Ask
    ) -> Decision | None:
        """The resolver goes on from where the replay stopped. The recorded checks are then decided as ever."""
        if not self.context.update:
            return None
        decision, resolved = self._ask(ask)
        if not (decision.holds and resolved and resolved.calls):
            if self._resolver:
                self.context.remarks.append(f"The plan was not repaired: {decision.evidence}")
            return None
        calls = (*recorded.calls[:gone_at], *resolved.calls)
        self.plan.add_recording(topic, sentence, self._step, recorded._replace(calls=calls))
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


class ApprovedPictures:
    """The baselines of sentences that only a picture decides.

    One that exists is never replaced: a repair with --update would approve whatever else has broken.
    """

    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._folder = baselines_folder(context.path, context.scenario.id, context.settings)

    def has(self, key: PlanKey) -> bool:
        return os.path.lexists(os.path.join(self._folder, _picture_name(key)))

    def compare(self, key: PlanKey, *, poll: bool = True) -> Decision:
        if not self.has(key):
            return Decision(None, "only a picture decides this: approve one with --update", "replay")
        context, named = self._context, {"file": _picture_name(key)}

        def decide() -> Decision:
            finding = pictures.baseline(context, named)
            return Decision(finding.true, finding.evidence)

        return attempt(context, decide, None if poll else 0)

    def approve(self, key: PlanKey) -> Decision:
        """The screen as it is now. It is written by `save`. Keeping a picture does not make a sentence true."""
        if refusal := refusal_to_write(self._folder, self._context.settings):
            return Decision(None, f"no baseline can be kept: {refusal}", "replay")
        if not self.has(key):
            self._context.new_baselines.pending[_picture_name(key)] = png.encode(self._context.frame_at_rest().pixels)
        return Decision(None, _UNJUDGED, "replay")

    def save(self, outcome: ScenarioOutcome) -> list[str]:
        """Those that phrases name too. Says what was written, or why not. Raises NotRecorded."""
        new = self._context.new_baselines
        if not new.changed:
            return []
        if outcome.status == "FAIL":
            return ["no baseline was saved, since the scenario failed"]
        done = [*outcome.preconditions, *(judged for step in outcome.steps for judged in step.decisions)]
        if any(not each.decision.holds and each.decision.evidence != _UNJUDGED for each in done):
            return ["no baseline was saved, since a precondition or a step was left undone"]
        return [f"review the new baseline {os.path.relpath(path, self._context.settings.root)}" for path in new.write()]


def _picture_name(key: PlanKey) -> str:
    digest = hashlib.sha256("\0".join(map(str, key)).encode(errors="backslashreplace")).hexdigest()
    return f"{key.topic}-{digest[:12]}.png"
