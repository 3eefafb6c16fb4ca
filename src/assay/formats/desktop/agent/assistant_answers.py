"""The sentences that a chat assistant must answer, its actions, and what its answers are worth."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.agent.assistant_tools import PICTURE
from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.checks.expected_errors import has_failed, read_expectation
from assay.formats.desktop.checks.observer import abbreviate, may_change_desktop
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord, Decision, call_name
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseCheck, read_action, read_check
from assay.formats.desktop.replay import anchors, lesson_pictures
from assay.formats.desktop.replay.interpreter import REMARK
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import OPEN_APP, WAIT, PlanKey, PlannedCall, RecordedStep, Topic
from assay.formats.desktop.replay.playback import all_of, topic_of_action
from assay.formats.desktop.replay.validity import MAY_ACT, MAY_BE_A_REMARK, check_refusal
from assay.formats.desktop.run.actions import perform_action
from assay.formats.desktop.run.arguments import unknown_arguments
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
    def fields(self) -> list[str]:
        """Those that its answer may have, of which it needs one."""
        if self.topic == "arguments":
            return ["values"]
        allowed = {"do": self.topic in MAY_ACT, "checks": True, "remark": self.topic in MAY_BE_A_REMARK}
        return [field for field, is_allowed in allowed.items() if is_allowed]

    def shown(self) -> dict[str, Any]:
        return {"id": self.id, "kind": self.topic, "text": self.sentence.text, "give": self.fields}


class OpenSentences:
    """A scenario's open sentences by id. One that only the run brings up gets its id then."""

    def __init__(self, scenario: Scenario, plan: ReplayPlan, settings: DesktopSettings) -> None:
        self.open: dict[str, OpenSentence] = {}
        self.keys: dict[str, PlanKey] = {}
        """Where the plan would have each sentence that is known before the run."""
        self._all: list[OpenSentence] = []
        for topic, sentence, step in _prose_sentences(scenario):
            question = self._add(topic, sentence, step.number if step else None)
            if topic == "action" and step:
                if read_action(sentence.text, settings):
                    continue
                topic = topic_of_action(plan, sentence, step)
            self.keys[question.id] = plan.key_for(topic, sentence, step)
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
        if context.recorder.has_met_a_secret():
            reply["message"] = "The picture is withheld, since the screen may show a secret."
        else:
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
    if action.kind == "remember":
        raise AnswerRefused(f"{text!r} cannot be kept in a plan: have a check name the moment, as in `before step 3`")
    return action


def carry_out_action(context: RecordingContext, instruction: str | Mapping[str, Any]) -> Decision | None:
    """A false Decision if a call that should be refused is not."""
    if isinstance(instruction, str):
        action = read_action_phrase(instruction, context)
        done = perform_action(action, context)
        if not done.holds:
            raise AnswerRefused(f"{instruction!r} was not done: {done.evidence}")
        # It makes no call, and without it a replay would miss what changes meanwhile.
        if action.kind == "pause" and context.noted is not None:
            context.noted.append(PlannedCall(WAIT, {"seconds": action.arguments["pause"]}))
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
        remedy = 'if the sentence asks for that, add "fails": true'
        raise AnswerRefused(f"{tool} {abbreviate(arguments)} replied {abbreviate(made.reply)} ({remedy})")
    return None


def try_check(text: str, context: ScenarioContext) -> dict[str, Any]:
    """What a check would give now."""
    if refusal := check_refusal(text, context.settings):
        return {"check": text, "refused": refusal}
    check = phrases.read_check(text, context.settings)
    assert check
    if check.kind == "baseline":
        return {"check": text, "holds": None, "evidence": "it is valid, and its picture is taken when you answer"}
    decision = decide_check(check, context, poll=False)
    return {"check": text, "holds": decision.holds, "evidence": decision.evidence}


def read_answer(question: OpenSentence, answer: Answer, context: RecordingContext, *, has_acted: bool) -> Answer:
    """All that can be said before its moment. Raises AnswerRefused.

    In what it gives, `checks` has the checks by their text, with that of `by_picture`.
    """
    if answer.get("holds") is False and not answer.get("description", "").strip():
        raise AnswerRefused("`holds: false` needs a `description` of what you saw")
    given = [field for field in ("do", "checks", "remark") if answer.get(field)]
    if answer.get("by_picture"):
        given.append("checks")
    if "values" in answer:
        given.append("values")
    wanted = " or ".join(f"`{field}`" for field in question.fields)
    if wrong := [field for field in given if field not in question.fields]:
        raise AnswerRefused(f"`{wrong[0]}` is not for this {question.topic}: give {wanted}")
    if "remark" in given and (len(given) > 1 or has_acted):
        raise AnswerRefused("a remark has no calls and no checks")
    if not (given or has_acted or (answer.get("holds") is False and question.topic != "condition")):
        raise AnswerRefused(f"your word alone cannot be replayed: give {wanted}; `by_picture` can stand for a check")
    for instruction in answer.get("do", ()):
        if isinstance(instruction, str):
            read_action_phrase(instruction, context)
    return {**answer, "checks": _read_checks(answer, context.settings)}


def _read_checks(answer: Answer, settings: DesktopSettings) -> dict[str, PhraseCheck]:
    read: dict[str, PhraseCheck] = {}
    pictured = []
    for wording in answer.get("checks", ()):
        if refusal := check_refusal(wording, settings):
            raise AnswerRefused(f"{wording!r} is refused: {refusal}")
        check = phrases.read_check(wording, settings)
        assert check
        if check.kind != "baseline":
            read[wording] = check
        elif check.negated:
            raise AnswerRefused(f"{wording!r} is refused: its baseline is taken now, so it cannot differ")
        else:
            pictured.append(check)
    if area := answer.get("by_picture"):
        check = lesson_pictures.baseline_check(area, settings)
        if check is None:
            examples = 'Notepad, window "Save As", the "OK" button or the region (0, 0, 400, 300)'
            raise AnswerRefused(f"`by_picture` must name an element, a window or an area, such as {examples}")
        pictured.append(check)
    for check in map(lesson_pictures.with_own_file, pictured):
        read[phrases.spell(check)] = check
    return read


def apply_answer(
    question: OpenSentence, answer: Answer, context: RecordingContext, decided_early: Mapping[str, Decision]
) -> tuple[Decision, RecordedStep | None]:
    """Carry out what `read_answer` gave. Raises AnswerRefused if that settles nothing."""
    if answer.get("remark") and answer.get("holds") is not False:
        return Decision(True, REMARK, "agent"), RecordedStep(remark=True)
    for index, instruction in enumerate(answer.get("do", ())):
        try:
            if false := carry_out_action(context, instruction):
                return false, None
        except AnswerRefused as refused:
            if not index:
                raise
            raise AnswerRefused(f"{refused}; the {index} before it in `do` were done, so leave those out") from None
    try:
        return _decide(question, answer, context, decided_early)
    except AnswerRefused as refused:
        if answer.get("do"):
            raise AnswerRefused(f"{refused}; `do` was done, so leave it out") from None
        raise


def _decide(
    question: OpenSentence, answer: Answer, context: RecordingContext, decided_early: Mapping[str, Decision]
) -> tuple[Decision, RecordedStep | None]:
    decisions = []
    poll = question.topic != "condition"
    for wording, check in answer["checks"].items():
        seen = decided_early.get(wording) or lesson_pictures.decide_new_check(check, context, poll=poll)
        decisions.append(seen._replace(evidence=f"{wording} ({seen.evidence})"))
    checked = all_of(decisions)._replace(source="check") if decisions else Decision(True, "", "agent")
    if checked.holds is None:
        raise AnswerRefused(f"undecided: {checked.evidence}")
    if checked.holds and answer.get("holds") is False:
        return Decision(False, answer["description"], "agent"), None
    is_precondition = question.topic == "precondition"
    if is_precondition and not checked.holds:
        if answer.get("holds") is False:
            return checked, None
        raise AnswerRefused(f"it does not hold: {checked.evidence}; bring it about with `do`, or say `holds: false`")
    calls = tuple(context.noted or ())
    # Its checks may cover only a part of a precondition, so they must not spare a replay the calls.
    recorded = RecordedStep(calls, tuple(answer["checks"]), always=is_precondition and bool(calls))
    if not (calls and checked.holds):
        return checked, recorded
    made = ", ".join(call_name(call.tool, call.arguments) for call in calls)
    return Decision(True, "; ".join(filter(None, (f"called {made}", checked.evidence))), "agent"), recorded
