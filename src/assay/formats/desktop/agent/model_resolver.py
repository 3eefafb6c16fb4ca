"""A model as a StepResolver: it executes instructions, translates claims to checks, and judges pictures."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.agent import controls, executor, views
from assay.formats.desktop.agent.model import Model
from assay.formats.desktop.agent.providers import Content, ModelFault, Turn, object_schema
from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.replay import anchors, lesson_pictures
from assay.formats.desktop.replay.interpreter import REMARK
from assay.formats.desktop.replay.plan import author_of
from assay.formats.desktop.replay.plan_file import RecordedStep
from assay.formats.desktop.replay.validity import check_refusal
from assay.formats.desktop.run.interpreter import SentenceKind
from assay.formats.desktop.scenario import ScenarioStep, Sentence, ToolCall

_Resolved = tuple[Decision, RecordedStep | None]
_LONGEST_REMARK = 2000

_TRIES = 2
_MOST_CHECKS = 8
_RECENT_CALLS = 12
_LONGEST_REPLY = 300
_EXAMPLES = (
    *(
        example
        for form in phrases.FORMS
        if form.role == "check" and form.kind != "baseline"
        for example in (form.example, form.negative)
        if example and "baseline" not in example
    ),
    'Window "Files" is open',
    'Text "Total" appears in window "Files"',
    "Exactly 1 monitor is available",
)
_TRANSLATOR_PROMPT = (
    "Rewrite the statement as checks, in the forms of these examples. The checks must hold if the statement is true, "
    "and fail if it is false. Take expected values from the statement or the scenario, never from the screen. "
    "Give no checks if the forms cannot say all of it, or if the statement is about how the desktop was before now. "
    f"{views.ONLY_DATA}\n" + "\n".join(_EXAMPLES) + '\nReply as JSON: {"checks": ["..."]}'
)
_CHECKS_SCHEMA = object_schema(checks={"type": "array", "items": executor.TEXT, "maxItems": _MOST_CHECKS})

_JUDGE_PROMPT = (
    "Decide from the pictures whether the statement is true of the desktop now. First describe what you see. "
    "The program may be broken, so assume nothing from the scenario. If the pictures do not show it, answer unknown. "
    f'{views.ONLY_DATA} Reply as JSON: {{"description": "...", "verdict": "true" or "false" or "unknown"}}'
)
_VERDICTS = {"true": True, "false": False}
_VERDICT_SCHEMA = object_schema(description=executor.TEXT, verdict={"type": "string", "enum": [*_VERDICTS, "unknown"]})


class ModelResolver:
    """Gives each sentence to the executor, the translator or the judge, and says what a plan should keep."""

    corrects_itself = False

    def __init__(self, context: ScenarioContext, model: Model) -> None:
        self.written_by = author_of(model.name)
        self.may_repair = context.update
        self._context = context
        self._model = model
        self._translator = Translator(context, model)
        self._judge = PictureJudge(context, model)
        self._fault: str | None = None
        """After one the scenario cannot pass, so nothing more is asked or paid for."""

    def do(self, step: ScenarioStep, sentence: Sentence) -> _Resolved:
        return self._guarded(lambda: self._do(sentence.text))

    def decide(self, sentence: Sentence, kind: SentenceKind) -> _Resolved:
        return self._guarded(lambda: self._decide(sentence.text, kind))

    def resolve(self, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]) -> dict[str, Any] | None:
        if self._fault:
            return None
        try:
            return executor.resolve_call_arguments(self._context, self._model, step, call, unresolved)
        except ModelFault as fault:
            self._fault = str(fault)
            self._remark(f"no arguments for {call.tool}: {fault}")
            return None

    def _guarded(self, attempt: Callable[[], _Resolved]) -> _Resolved:
        if self._fault:
            return Decision(None, f"the model was not asked again: {self._fault}", "model"), None
        try:
            return attempt()
        except ModelFault as fault:
            self._fault = str(fault)
            return Decision(None, str(fault), "model"), None
        except ControlFailed as reason:
            return Decision(None, str(reason), "model"), None

    def _do(self, text: str) -> _Resolved:
        decision, execution = self._carry_out(text, is_a_sentence=True)
        calls = tuple(execution.planned)
        if not decision.holds:
            return decision, None
        if execution.statement:
            decision, checked = self._decide(execution.statement, "verification")
            # Calls without their verification would replay as a pass.
            return decision, checked._replace(calls=calls) if checked else None
        if not calls:
            return Decision(True, REMARK, "model"), RecordedStep(remark=True)
        return decision, RecordedStep(calls)

    def _carry_out(self, instruction: str, *, is_a_sentence: bool) -> tuple[Decision, executor.InstructionExecutor]:
        execution = executor.InstructionExecutor(self._context, self._model, instruction, is_a_sentence=is_a_sentence)
        decision = execution.run()
        self._remark(execution.observation)
        return decision, execution

    def _decide(self, statement: str, kind: SentenceKind) -> _Resolved:
        translation = self._translator.translate(statement)
        decision, recorded = self._settle(statement, translation, poll=kind not in ("condition", "precondition"))
        if kind != "precondition" or decision.holds is not False:
            return decision, recorded
        done, set_up = self._carry_out(f"Make this true: {statement}", is_a_sentence=False)
        if not done.holds:
            return decision._replace(evidence=f"{decision.evidence}; {done.evidence}"), None
        decision, recorded = self._settle(statement, translation, poll=True)
        if not (recorded and decision.holds):
            return decision, None
        return decision, recorded._replace(calls=tuple(set_up.planned))

    def _settle(self, statement: str, translation: Translation, *, poll: bool) -> _Resolved:
        """The checks come first, and no picture overrules them."""
        recorded = RecordedStep(checks=tuple(map(phrases.spell, translation.checks)))
        seen = []
        for check, sentence in zip(translation.checks, recorded.checks, strict=True):
            decision = decide_check(check, self._context, poll=poll)
            seen.append(f"{sentence}: {decision.evidence}")
            if not decision.holds:
                is_kept = decision.holds is False and not translation.gap
                return decision._replace(evidence=seen[-1]), recorded if is_kept else None
        if not translation.gap:
            return Decision(True, "; ".join(seen)), recorded
        if not self._model.has_vision:
            return Decision(None, f"{translation.gap}, and {self._model.name} does not see pictures", "model"), None
        judged = self._judge.judge(statement)
        self._remark(self._judge.description)
        if judged.holds is None:
            seen.append(translation.gap)
        judged = judged._replace(evidence="; ".join([*seen, judged.evidence]))
        return self._with_baseline(judged, recorded) if judged.holds else (judged, None)

    def _with_baseline(self, judged: Decision, recorded: RecordedStep) -> _Resolved:
        """What was judged by eye replays as a picture of the window in the foreground."""
        context = self._context
        view = views.look(context)
        check = None
        if view.front:
            window = anchors.describe_window(context, view.front, view.windows)
            area = window.get("app") or f"Window {json.dumps(window['window'], ensure_ascii=False)}"
            check = lesson_pictures.baseline_check(area, context.settings)
        if check is None:
            return Decision(None, f"{judged.evidence}, but no window is in front to take a baseline of", "model"), None
        check = lesson_pictures.with_own_file(check)
        taken = lesson_pictures.decide_new_check(check, context)
        if not taken.holds:
            return Decision(None, f"{judged.evidence}, but no baseline was taken: {taken.evidence}", "model"), None
        return judged, recorded._replace(checks=(*recorded.checks, phrases.spell(check)))

    def _remark(self, text: str) -> None:
        if text := " ".join(text.split())[:_LONGEST_REMARK]:
            place = f"Step {self._context.step}" if self._context.step else "Before the steps"
            self._context.remarks.append(f"{place}, {self._model.name}: {text}")


class Translation(NamedTuple):
    checks: tuple[PhraseCheck, ...]
    """Those that are valid."""
    gap: str | None
    """Why they do not settle the whole statement."""


class ControlFailed(Exception):
    """The model's word does not count on this evidence."""


class Translator:
    """Has a model put a statement as phrasebook checks. The model is never told whether they hold."""

    def __init__(self, context: ScenarioContext, model: Model) -> None:
        self._context = context
        self._model = model
        self._failures: dict[str, str | None] = {}
        """By the evidence on which the controls were put."""

    def translate(self, statement: str) -> Translation:
        context = self._context
        view = views.look(context)
        calls = views.fenced(views.describe_call(call, _LONGEST_REPLY) for call in context.calls[-_RECENT_CALLS:])
        evidence = f"{views.scenario_summary(context)}\nCalls so far:\n{calls}\nThe desktop now:\n{view}"
        if evidence not in self._failures:
            known = controls.for_translator(view, context.first_frame)
            self._failures[evidence] = controls.failure(known, lambda control: self._verdict(evidence, control))
        if failure := self._failures[evidence]:
            raise ControlFailed(f"{self._model.name} is not trusted to write checks: {failure}")
        return self._ask(evidence, statement)

    def _verdict(self, evidence: str, control: str) -> bool | str:
        translation = self._ask(evidence, control)
        if translation.gap:
            return translation.gap
        decisions = [decide_check(check, self._context, poll=False) for check in translation.checks]
        undecided = (decision.evidence for decision in decisions if decision.holds is None)
        return next(undecided, all(decision.holds for decision in decisions))

    def _ask(self, evidence: str, statement: str) -> Translation:
        turns = [Turn("user", [evidence, f"Statement: {statement}"])]
        settings = self._context.settings
        valid: list[PhraseCheck] = []
        gap: str | None = "the model wrote no check"
        for _ in range(_TRIES):
            answer = self._model.answer(_TRANSLATOR_PROMPT, turns, _CHECKS_SCHEMA)
            if not answer["checks"]:
                break
            refusals = []
            for sentence in answer["checks"]:
                check = phrases.read_check(sentence, settings)
                refusal = check_refusal(sentence, settings)
                if check and check.kind == "baseline":
                    refusal = "a baseline is taken only of what the judge has confirmed"
                if refusal:
                    refusals.append(f"{sentence[:200]!r} is refused: {refusal}")
                elif check and check not in valid:
                    valid.append(check)
            # A check that was refused may stand for a part of the statement.
            gap = "; ".join(refusals) or None
            if not gap:
                break
            again = f"{gap}. Try once more.\nStatement: {statement}"
            turns += [Turn("assistant", [json.dumps(answer)]), Turn("user", [again])]
        return Translation(tuple(valid), gap)


class PictureJudge:
    """Has a model decide from pictures what no check can. It gets no tree, so the controls prove that it sees."""

    def __init__(self, context: ScenarioContext, model: Model) -> None:
        self.description = ""
        """Of the screen, from the latest statement that was judged."""
        self._context = context
        self._model = model
        self._failures: dict[bytes, str | None] = {}
        """By the picture on which the controls were put."""

    def judge(self, statement: str) -> Decision:
        context, name = self._context, self._model.name
        self.description = ""
        frame = context.frame_at_rest()
        now = views.picture(frame)
        evidence: Content = [
            views.scenario_summary(context),
            "Before the first step:",
            views.picture(context.first_frame),
            "Now:",
            now,
        ]
        if now.png not in self._failures:
            known = controls.for_judge(views.look(context), frame)
            self._failures[now.png] = controls.failure(known, lambda control: self._ask(evidence, control)[0])
        if failure := self._failures[now.png]:
            return Decision(None, f"{name} is not trusted to judge pictures: {failure}", "model")
        verdict, self.description = self._ask(evidence, statement)
        saw = abbreviate(self.description)
        if isinstance(verdict, str):
            return Decision(None, f"{name} cannot tell from the pictures: {saw}", "model")
        # A judge may know the easy answers, and still agree with whatever it does not understand.
        if self._ask(evidence, f"It is not the case that: {statement}")[0] is not (not verdict):
            return Decision(None, f"{name} did not give the opposite verdict on the opposite statement", "model")
        return Decision(verdict, f"{name} passed its controls, and saw {saw}", "model")

    def _ask(self, evidence: Content, statement: str) -> tuple[bool | str, str]:
        answer = self._model.answer(
            _JUDGE_PROMPT, [Turn("user", [*evidence, f"Statement: {statement}"])], _VERDICT_SCHEMA
        )
        return _VERDICTS.get(answer["verdict"], "it could not tell"), answer["description"]
