"""Prose by the phrasebook, else by the plan, else by a teacher, who adds to the plan."""

from __future__ import annotations

import contextlib
import difflib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from assay import Secrets
from assay.files.writing import NotRecorded
from assay.formats.desktop import checks, phrases
from assay.formats.desktop.checks.model import Check
from assay.formats.desktop.outcome import Decision, Outcome
from assay.formats.desktop.plans import anchors
from assay.formats.desktop.plans.baselines import Baselines
from assay.formats.desktop.plans.lessons import Lesson, PlannedCall, Teacher, Topic
from assay.formats.desktop.plans.plan import Plan, sentence_of
from assay.formats.desktop.plans.replay import all_of, flaw_in, replay_calls, topic_of_action
from assay.formats.desktop.plans.storage import Key, call_in_a_line
from assay.formats.desktop.prose import NEEDS_A_MODEL, Kind, Prose
from assay.formats.desktop.scenario import Call, Sentence, Step, Verification
from assay.formats.desktop.teaching.requests import read_request

if TYPE_CHECKING:
    from assay.formats.desktop.stage import Stage

_Ask = Callable[[Teacher], tuple[Decision, Lesson | None]]
_HOW_TO_REPAIR = "if that is intended, repair the plan with --update and a model"


class Planned(Prose):
    def __init__(self, stage: Stage, plan: Plan, teacher: Teacher | None = None) -> None:
        super().__init__(stage)
        self.plan = plan
        self.baselines = Baselines(stage)
        self._teacher = teacher
        self._repairs: list[str] = []
        self._whole_steps: dict[int, Decision] = {}
        self._decided_early: dict[str, Decision] = {}
        self._looked_back: dict[str, Decision] = {}
        """For the checks of a step that are about an earlier one."""

    def checks_for(self, sentence: Sentence, kind: Kind) -> list[Check]:
        if known := super().checks_for(sentence, kind):
            return known
        return list(self._sound_checks(kind, sentence).values())

    def after_step(self, number: int) -> None:
        scenario = self.stage.scenario
        last = max((step.number for step in scenario.steps if not step.cleanup), default=0)
        for criterion in scenario.criteria:
            planned = self._sound_checks("criterion", criterion)
            # A criterion that waits for the clean-up must still see the desktop as it was before that.
            waits = any((check.after_step or 0) > last for check in planned.values())
            for text, check in planned.items():
                if number == (check.after_step or (last if waits and not check.is_about_calls else None)):
                    self._decided_early[text] = checks.decide(check, self.stage)
        for step in (step for step in scenario.steps if step.number > number):
            for topic, sentence in _sentences_of(step):
                for text, check in self._sound_checks(topic, sentence, step).items():
                    if check.after_step == number:
                        self._looked_back[text] = checks.decide(check, self.stage)

    def do(self, step: Step, sentence: Sentence) -> Decision:
        if phrases.read_action(sentence.text, self.stage.settings) or self.check_for(sentence):
            return super().do(step, sentence)
        topic = topic_of_action(self.plan, sentence, step)
        if topic == "verification":
            return self.decide(sentence, topic)
        if topic == "action":
            return self._settle(topic, sentence, lambda teacher: teacher.do(step, sentence))
        if step.number not in self._whole_steps:
            texts = [part.text for part in step.parts if isinstance(part, Sentence)]
            whole = Sentence("\n".join(texts) or sentence.text, sentence.line)
            self._whole_steps[step.number] = self._settle(topic, whole, lambda teacher: teacher.do(step, whole))
        return self._whole_steps[step.number]

    def decide(self, sentence: Sentence, kind: Kind) -> Decision:
        if self.check_for(sentence):
            return super().decide(sentence, kind)
        return self._settle(kind, sentence, lambda teacher: teacher.decide(sentence, kind))

    def resolve(self, step: Step, call: Call, unresolved: Mapping[str, str]) -> dict[str, Any] | Decision | None:
        sentence = sentence_of(call)
        gone: Decision | None = None
        if lesson := self.plan.lesson_for("arguments", sentence, step):
            if flaw := flaw_in(lesson, self.plan.key_for("arguments", sentence, step), self.stage.settings):
                return Decision(None, flaw, "replay")
            found = anchors.locate(self.stage, lesson.calls[0])
            if not isinstance(found, Decision) or found.holds is None:
                return found
            gone = _with_remedy(found)
        if not self._teacher or (gone and not self.stage.update):
            return gone
        with self._off_the_clock():
            supplied = self._teacher.resolve(step, call, unresolved)
        if not isinstance(supplied, dict) or not supplied.keys() >= unresolved.keys():
            return gone or supplied
        # The action says whether the window that has the focus is a target.
        action = {each.name: each.text.strip('"') for each in call.arguments if each.name == "action"}
        calls = (anchors.anchor(self.stage, call.tool, action | supplied),)
        self.plan.learn("arguments", sentence, step, Lesson(calls))
        if lesson:
            self._note_repair(sentence, lesson.calls, calls)
        return supplied

    def save(self, written_by: str, secrets: Secrets, outcome: Outcome) -> list[str]:
        """Gives what the user should be told. Raises NotRecorded, and `outcome` is then no PASS."""
        if outcome.status == "FAIL":
            self.plan.forget_new_calls()
            self._repairs.clear()
        try:
            warnings = self.plan.save(written_by, secrets, update=self.stage.update)
            return [*self._repairs, *warnings, *self.baselines.save(outcome)]
        except NotRecorded as error:
            if outcome.status == "PASS":
                outcome.status, outcome.reason = "BLOCKED", str(error)
            raise

    @property
    def _step(self) -> Step | None:
        return next((step for step in self.stage.scenario.steps if step.number == self.stage.step), None)

    def _sound_checks(self, kind: Topic, sentence: Sentence, step: Step | None = None) -> dict[str, Check]:
        step = step or self._step
        lesson, settings = self.plan.lesson_for(kind, sentence, step), self.stage.settings
        if not lesson or self.check_for(sentence) or flaw_in(lesson, self.plan.key_for(kind, sentence, step), settings):
            return {}
        return {text: check for text in lesson.checks if (check := phrases.read_check(text, settings))}

    def _settle(self, topic: Topic, sentence: Sentence, ask: _Ask) -> Decision:
        step = self._step
        key = self.plan.key_for(topic, sentence, step)
        if (lesson := self.plan.lesson_for(topic, sentence, step)) is None:
            decision, lesson = self._ask(ask)
            if lesson and decision.holds is not None:
                self.plan.learn(topic, sentence, step, lesson)
                if lesson.by_picture and decision.holds and self.stage.update:
                    self.baselines.approve(key)
            return decision
        if flaw := flaw_in(lesson, key, self.stage.settings):
            return Decision(None, flaw, "replay")
        poll = topic != "condition"
        may_hold_already = topic == "precondition" and lesson.calls and not lesson.by_picture
        if may_hold_already and (held := all_of(self._check(lesson, topic, poll=False))).holds:
            return held
        done, gone_at = replay_calls(self.stage, lesson.calls)
        if gone_at is not None:
            done = self._repair(topic, sentence, lesson, gone_at, ask) or _with_remedy(done)
        if not done.holds:
            return done
        decision = all_of([done, *self._check(lesson, topic, poll=poll)])
        source = done.source
        if lesson.by_picture and decision.holds:
            seen = self._look(key, sentence, ask, poll=poll)
            decision = all_of([decision, seen])
            source = seen.source if seen.source in ("model", "agent") else source
        return decision._replace(source=source)

    def _check(self, lesson: Lesson, topic: Topic, *, poll: bool) -> list[Decision]:
        decisions = []
        for text in lesson.checks:
            check = phrases.read_check(text, self.stage.settings)
            assert check
            early = (self._decided_early if topic == "criterion" else self._looked_back).get(text)
            decision = early or checks.decide(check, self.stage, poll=poll)
            decisions.append(decision._replace(evidence=f"{text} ({decision.evidence})"))
        return decisions

    def _look(self, key: Key, sentence: Sentence, ask: _Ask, *, poll: bool) -> Decision:
        if self.baselines.has(key) or not self.stage.update:
            return self.baselines.compare(key, poll=poll)
        # Only an action's claim is asked about, or its deed would be done again.
        acts, claim = key.topic in ("action", "step"), Sentence(read_request(key.text).claim, sentence.line)
        if not self._teacher or (acts and not claim.text):
            return self.baselines.approve(key)
        judged, _ = self._ask((lambda teacher: teacher.decide(claim, "verification")) if acts else ask)
        if judged.holds:
            self.baselines.approve(key)
        return judged

    def _repair(self, topic: Topic, sentence: Sentence, lesson: Lesson, gone_at: int, ask: _Ask) -> Decision | None:
        """The teacher goes on from where the replay stopped. The lesson's checks are then decided as ever."""
        if not self.stage.update:
            return None
        decision, taught = self._ask(ask)
        if not (decision.holds and taught and taught.calls):
            if self._teacher:
                self.stage.remarks.append(f"The plan was not repaired: {decision.evidence}")
            return None
        calls = (*lesson.calls[:gone_at], *taught.calls)
        self.plan.learn(topic, sentence, self._step, lesson._replace(calls=calls))
        self._note_repair(sentence, lesson.calls, calls)
        return decision._replace(source="model")

    def _note_repair(self, sentence: Sentence, old: tuple[PlannedCall, ...], new: tuple[PlannedCall, ...]) -> None:
        lines = difflib.ndiff([*map(call_in_a_line, old)], [*map(call_in_a_line, new)])
        change = "\n".join(line for line in lines if not line.startswith("?"))
        self._repairs.append(f"the plan is repaired for line {sentence.line}, {sentence.text}:\n{change}")

    def _ask(self, ask: _Ask) -> tuple[Decision, Lesson | None]:
        if self._teacher is None:
            return NEEDS_A_MODEL, None
        with self._off_the_clock():
            return ask(self._teacher)

    @contextlib.contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """The model's budget bounds its turn, and no one call to a tool may outlast the scenario's limit."""
        stage, began = self.stage, time.monotonic()
        stage.time_left()
        before = stage.deadline, stage.processes.deadline, stage.longest_wait_s
        stage.deadline = stage.processes.deadline = math.inf
        stage.longest_wait_s = stage.scenario.timeout_s
        try:
            yield
        finally:
            taken_s = time.monotonic() - began
            stage.deadline, stage.processes.deadline = before[0] + taken_s, before[1] + taken_s
            stage.longest_wait_s = before[2]


def _sentences_of(step: Step) -> Iterator[tuple[Topic, Sentence]]:
    for part in step.parts or (Sentence(step.title, step.line),):
        if isinstance(part, Sentence):
            yield "action", part
        elif isinstance(part, Verification):
            yield from (("verification", sentence) for sentence in part.sentences)


def _with_remedy(gone: Decision) -> Decision:
    return gone._replace(evidence=f"{gone.evidence}; {_HOW_TO_REPAIR}")
