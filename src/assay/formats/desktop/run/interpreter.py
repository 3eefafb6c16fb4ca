"""Carrying out and deciding the sentences of the phrasebook. The observer finds things; the tool server acts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.decide import attempt, decide_check, unknown_app
from assay.formats.desktop.checks.observer import PhraseValues, TargetMissing, abbreviate
from assay.formats.desktop.checks.symptoms import about_call
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseAction, PhraseCheck
from assay.formats.desktop.scenario import ScenarioStep, Sentence, ToolCall

SentenceKind = Literal["precondition", "verification", "condition", "criterion"]

NEEDS_A_MODEL = Decision(None, "no phrase says this, so it needs a language model", "none")

_Call = tuple[str, dict[str, Any]]


class PhraseInterpreter:
    """Carries out and decides the sentences that the phrasebook has. A subclass may know more."""

    def __init__(self, context: ScenarioContext) -> None:
        self.context = context

    def check_for(self, sentence: Sentence) -> PhraseCheck | None:
        """Tells in advance when a sentence is to be decided, and which calls it is about."""
        return phrases.read_check(sentence.text, self.context.settings)

    def checks_for(self, sentence: Sentence, kind: SentenceKind) -> list[PhraseCheck]:
        """The checks that stand for a sentence, with those that a subclass knows."""
        check = self.check_for(sentence)
        return [check] if check else []

    def after_step(self, number: int) -> None:
        """The moment for whatever a subclass must see before the next step."""

    def do(self, step: ScenarioStep, sentence: Sentence) -> Decision:
        if action := phrases.read_action(sentence.text, self.context.settings):
            return perform_action(action, self.context)
        return self.decide(sentence, "verification")

    def decide(self, sentence: Sentence, kind: SentenceKind) -> Decision:
        check = self.check_for(sentence)
        if check is None:
            return NEEDS_A_MODEL
        return decide_check(check, self.context, poll=kind != "condition")

    def resolve(
        self, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]
    ) -> dict[str, Any] | Decision | None:
        """Values for the arguments that no rule gives, and for those of `call.unreadable`. Else it is left undone."""
        return None


def perform_action(action: PhraseAction, context: ScenarioContext) -> Decision:
    kind, values = action.kind, action.arguments
    if action.until:
        return decide_check(action.until, context, timeout_s=values.get("seconds"))
    if obstacle := unknown_app(context, values):
        return Decision(None, obstacle)
    if kind == "open":
        opened = context.open_app(values["app"])
        if not opened.holds or values.keys() == {"app"}:
            return opened
    planned: list[_Call] = []

    def plan() -> Decision:
        planned.append(_call_for(kind, values, context))
        return Decision(True, "")

    found = attempt(context, plan)
    if not found.holds:
        return found
    tool, arguments = planned[0]
    record = context.call(tool, arguments)
    ending = "succeeded" if record.succeeded else f"replied {abbreviate(record.reply)}"
    return about_call(Decision(record.succeeded, f"{tool} {abbreviate(arguments)} {ending}"), record)


def _call_for(kind: str, values: PhraseValues, context: ScenarioContext) -> _Call:
    if kind == "open":
        handle = context.last_opened["handle"]
        return "window_management", {"action": "move_to_monitor", "handle": handle, **_monitor(context, values)}
    if kind == "type":
        return "keyboard_control", {"action": "type", "text": values["text"]}
    if kind == "press":
        *modifiers, key = values["keys"].split("+")
        held = {"modifiers": ",".join(modifiers)} if modifiers else {}
        return "keyboard_control", {"action": "press", "key": key, **held, "repeat": values.get("count", 1)}
    if kind == "screenshot":
        area: dict[str, Any] = {"target": "all_monitors"}
        if values:
            area = {"target": "monitor", **_monitor(context, values)}
        return "screenshot_control", {"action": "capture", **area}
    window = observer.one_window(context, values)
    if "element" in values:
        if window["state"] == observer.MINIMIZED:
            raise TargetMissing(f"window {observer.titles([window])} is minimized")
        x, y = observer.click_point(context, values, window)
        return "mouse_control", {"action": kind, "x": x, "y": y}
    place = {key: values[key] for key in ("x", "y", "width", "height") if key in values}
    if kind == "move_to_monitor":
        place = _monitor(context, values)
    return "window_management", {"action": kind, "handle": str(window["handle"]), **place}


def _monitor(context: ScenarioContext, values: PhraseValues) -> dict[str, int]:
    return {"monitorIndex": observer.monitor_named(context, values).number}
