"""The sentences that a chat assistant must answer, its actions, and what its answers are worth."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.agent import assistant_answers
from assay.formats.desktop.agent.assistant_tools import PICTURE
from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.checks.expected_errors import has_failed, read_expectation
from assay.formats.desktop.checks.observer import abbreviate, may_change_desktop
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord, Decision
from assay.formats.desktop.parse import intent, phrases
from assay.formats.desktop.parse.intent import read_intent
from assay.formats.desktop.parse.phrases import PhraseCheck, read_action, read_check
from assay.formats.desktop.replay import admission, anchors
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import OPEN_APP, PlannedCall, RecordedStep, Topic
from assay.formats.desktop.replay.playback import all_of, topic_of_action
from assay.formats.desktop.run.arguments import unknown_arguments
from assay.formats.desktop.run.interpreter import perform_action
from assay.formats.desktop.scenario import Scenario, ScenarioStep, Sentence, ToolCall, Verification
from assay.formats.desktop.settings import DesktopSettings

Answer = Mapping[str, Any]


class OpenSentence(NamedTuple):
    """A sentence that neither the phrasebook nor the plan settles."""

    id: str
    topic: Topic
    sentence: Sentence
    step: int | None

    @property
    def instruction(self) -> str:
        """The part that asks for something to be done."""
        return read_intent(self.sentence.text).instruction if self.topic == "action" else ""

    @property
    def claim(self) -> str:
        """The part that must be true."""
        if self.topic == "action":
            return read_intent(self.sentence.text).claim
        return "" if self.topic == "arguments" else self.sentence.text

    def shown(self) -> dict[str, Any]:
        wants = {"do": self.instruction, "checks": self.claim, "values": self.topic == "arguments"}
        give = [field for field, is_wanted in wants.items() if is_wanted]
        return {"id": self.id, "kind": self.topic, "text": self.sentence.text, "give": give}


class OpenSentences:
    """A scenario's open sentences by id. One that only the run brings up gets its id then."""

    def __init__(self, scenario: Scenario, plan: ReplayPlan, settings: DesktopSettings) -> None:
        self.open: dict[str, OpenSentence] = {}
        self._all: list[OpenSentence] = []
        for topic, sentence, step in _prose_sentences(scenario):
            question = self._add(topic, sentence, step.number if step else None)
            if topic == "action" and step:
                if read_action(sentence.text, settings):
                    continue
                topic = topic_of_action(plan, sentence, step)
            if not (read_check(sentence.text, settings) or plan.recorded_for(topic, sentence, step)):
                self.open[question.id] = question

    def reach(self, topic: Topic, sentence: Sentence, step: int) -> OpenSentence:
        place = None if topic in ("precondition", "criterion") else step
        known = (each for each in self._all if each[1:] == (topic, sentence, place))
        question = next(known, None) or self._add(topic, sentence, place)
        self.open.setdefault(question.id, question)
        return question

    def pass_step(self, number: int) -> None:
        """A sentence may go unasked, as one about a call that was not made."""
        self.open = {name: each for name, each in self.open.items() if each.step != number}

    def _add(self, topic: Topic, sentence: Sentence, step: int | None) -> OpenSentence:
        start = topic[0] if step is None else f"s{step}."
        number = 1 + sum(each.id.startswith(start) for each in self._all)
        self._all.append(OpenSentence(f"{start}{number}", topic, sentence, step))
        return self._all[-1]


def _prose_sentences(scenario: Scenario) -> Iterator[tuple[Topic, Sentence, ScenarioStep | None]]:
    for sentence in scenario.preconditions:
        yield "precondition", sentence, None
    for step in scenario.steps:
        has_called = False
        for part in step.body:
            has_called |= isinstance(part, ToolCall)
            if isinstance(part, Sentence):
                yield "action", part, step
            elif isinstance(part, Verification):
                for sentence in part.sentences:
                    if not (has_called and read_expectation([sentence.text], is_error=part.label == "expected error")):
                        yield "verification", sentence, step
    for sentence in scenario.criteria:
        yield "criterion", sentence, None


class AnswerRefused(Exception):
    """An answer that does not count. The sentence stays open, and the assistant is told why."""


class RecordingContext(ScenarioContext):
    """A ScenarioContext that notes calls as a plan keeps them."""

    noted: list[PlannedCall] | None = None
    """While it is a list, it takes the calls that succeed."""

    def call(self, tool: str, arguments: Mapping[str, Any]) -> CallRecord:
        if self.noted is None:
            return super().call(tool, arguments)
        planned = anchors.anchor(self, tool, arguments)
        made = super().call(tool, arguments)
        if made.succeeded:
            self.noted.append(planned)
        return made

    def open_app(self, name: str, *, in_advance: bool = False) -> Decision:
        opened = super().open_app(name, in_advance=in_advance)
        if opened.holds and self.noted is not None:
            self.noted.append(PlannedCall(OPEN_APP, {"name": name}))
        return opened


def is_read_only_call(tool: str, arguments: Mapping[str, Any]) -> bool:
    return tool != OPEN_APP and not may_change_desktop(CallRecord(0, tool, dict(arguments), {"success": True}, 0))


def observe_for_assistant(context: ScenarioContext, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """It is no call of the scenario's, so no check and no plan sees it. A screenshot is kept as evidence."""
    reply = context.observe(tool, arguments)
    if image := reply.pop("image_data", None):
        context.recorder.named(
            f"seen-in-step-{context.step}", base64.b64decode(image), context.step, "seen by the assistant"
        )
        reply[PICTURE] = image
    return reply


def call_for_assistant(context: ScenarioContext, tool: str, arguments: Mapping[str, Any]) -> CallRecord:
    if unknown := unknown_arguments(arguments, context.schemas.get(tool, {})):
        raise AnswerRefused(f"{tool} has no argument named {', '.join(unknown)}")
    return anchors.make_call(context, tool, arguments)


def read_action_phrase(text: str, context: ScenarioContext) -> phrases.PhraseAction:
    action = phrases.read_action(text, context.settings)
    if action is None:
        raise AnswerRefused(f"{text!r} is no action phrase")
    if action.until:
        raise AnswerRefused(f"{text!r} is not needed: checks and replayed calls wait by themselves")
    return action


def carry_out_action(context: RecordingContext, instruction: str | Mapping[str, Any]) -> Decision | None:
    """A false Decision if a call that should be refused is not."""
    if isinstance(instruction, str):
        done = perform_action(read_action_phrase(instruction, context), context)
        if not done.holds:
            raise AnswerRefused(f"{instruction!r} was not done: {done.evidence}")
        return None
    tool, arguments = instruction["tool"], instruction["arguments"]
    failing_call = None
    if instruction.get("fails"):
        failing_call = anchors.anchor(context, tool, arguments)._replace(fails=True)
    made = call_for_assistant(context, tool, arguments)
    if failing_call and made.succeeded:
        return Decision(False, f"{tool} {abbreviate(arguments)} should be refused, but succeeded", "check")
    if failing_call and has_failed(made) and context.noted is not None:
        context.noted.append(failing_call)
    elif not made.succeeded:
        raise AnswerRefused(f"{tool} {abbreviate(arguments)} replied {abbreviate(made.reply)}")
    return None


def may_act(question: OpenSentence) -> bool:
    """Whoever may act while judging can make anything true."""
    return question.topic == "precondition" or bool(question.instruction)


def validate_answer(
    question: OpenSentence, answer: Answer, context: RecordingContext, *, has_acted: bool
) -> dict[str, PhraseCheck]:
    """What can be said before its moment. Gives the checks by their text, or raises Refused."""
    if ("values" in answer) != (question.topic == "arguments") and answer.get("holds") is not False:
        raise AnswerRefused("give `values` for a call that lacks arguments, and only for that")
    if answer.get("do") and not may_act(question):
        raise AnswerRefused("this sentence only asks to look: answer it with `checks`")
    for instruction in answer.get("do", ()):
        if isinstance(instruction, str):
            assistant_answers.read_action_phrase(instruction, context)
        elif instruction.get("fails") and not intent.expects_a_refusal(question.instruction):
            raise AnswerRefused("the sentence does not ask for a call that fails")
    if "holds" in answer and not answer.get("description", "").strip():
        raise AnswerRefused("your own verdict needs a `description` of what you saw")
    text, read = question.claim or question.instruction, {}
    for wording in answer.get("checks", ()):
        check = phrases.read_check(wording, context.settings)
        if check is None:
            raise AnswerRefused(f"{wording!r} is refused: no check phrase says this")
        if reason := admission.static_refusal(check, text, context.settings):
            raise AnswerRefused(f"{wording!r} is refused: {reason}")
        read[wording] = check
    if question.instruction and not (has_acted or answer.get("do") or answer.get("holds") is False):
        raise AnswerRefused(
            "this asks for a deed, and no call has succeeded: give `do`, or use the tools while it is `now`"
        )
    gap = None if "holds" in answer else _uncovered_claim(question, read, context)
    if gap:
        raise AnswerRefused(
            f"{gap}: give `checks` for all of it; for what no phrase says, add `holds` and a `description`"
        )
    return read


def _uncovered_claim(question: OpenSentence, read: Mapping[str, PhraseCheck], context: RecordingContext) -> str | None:
    if question.claim:
        return admission.omission(list(read.values()), question.claim, context.settings)
    return None


def apply_answer(
    question: OpenSentence, answer: Answer, context: RecordingContext, decided_early: Mapping[str, Decision]
) -> tuple[Decision, RecordedStep | None]:
    """Carry it out. Raises Refused if that settles nothing."""
    read = validate_answer(question, answer, context, has_acted=bool(context.noted))
    for index, instruction in enumerate(answer.get("do", ())):
        try:
            if false := assistant_answers.carry_out_action(context, instruction):
                return false, None
        except AnswerRefused as refused:
            raise AnswerRefused(f"{refused}; the {index} before it in `do` were done") from None
    try:
        return _decide(question, answer, context, read, decided_early.get)
    except AnswerRefused as refused:
        if answer.get("do"):
            raise AnswerRefused(f"{refused}; `do` was done, so leave it out") from None
        raise


def _decide(
    question: OpenSentence,
    answer: Answer,
    context: RecordingContext,
    read: Mapping[str, PhraseCheck],
    decided_early: Callable[[str], Decision | None],
) -> tuple[Decision, RecordedStep | None]:
    text, calls = question.claim or question.instruction, tuple(context.noted or ())
    for wording, check in read.items():
        if reason := admission.refusal(check, text, context):
            raise AnswerRefused(f"{wording!r} is refused: {reason}")
    decisions = []
    for wording, check in read.items():
        seen = decided_early(wording) or decide_check(check, context, poll=question.topic != "condition")
        decisions.append(seen._replace(evidence=f"{wording} ({seen.evidence})"))
    checked = all_of(decisions)._replace(source="check") if read else Decision(True, "", "agent")
    if checked.holds is None:
        raise AnswerRefused(f"undecided: {checked.evidence}")
    has_acted = not all(assistant_answers.is_read_only_call(call.tool, call.arguments) for call in calls)
    is_unproven = bool(question.instruction) and not (has_acted or intent.only_looks(question.instruction))
    if checked.holds and is_unproven and "holds" not in answer:
        raise AnswerRefused(
            "the calls only looked: act, or if looking is all that it asks, add `holds` and a `description`"
        )
    recorded = RecordedStep(
        calls, tuple(read), by_picture=bool(_uncovered_claim(question, read, context)) or (is_unproven and not read)
    )
    if not checked.holds:
        # Kept without the calls that bring it about, a precondition would block every later attempt.
        is_kept = not (recorded.by_picture or may_act(question))
        return checked, recorded if is_kept else None
    if answer.get("holds") is False:
        return Decision(False, answer["description"], "agent"), None
    if not (question.instruction or recorded.by_picture):
        return checked, recorded
    made = ", ".join(f"{call.tool} {call.arguments.get('action', '')}".strip() for call in calls)
    said = (f"called {made}" if made else "", checked.evidence, answer.get("description"))
    return Decision(True, "; ".join(filter(None, said)), "agent"), recorded
