"""Carrying out and deciding the sentences of the phrasebook."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse import phrases
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.run.actions import perform_action
from assay.formats.desktop.scenario import ScenarioStep, Sentence, ToolCall, Verification

SentenceKind = Literal["precondition", "verification", "condition", "criterion"]

NEEDS_A_MODEL = Decision(None, "no phrase says this, so it needs a language model", "none")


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

    def checks_of_step(self, step: ScenarioStep) -> list[PhraseCheck]:
        """Those that are known before it runs, so that the moments which they look back at can be kept."""
        sentences = [part for part in step.body if isinstance(part, Sentence)]
        sentences += [each for part in step.body if isinstance(part, Verification) for each in part.sentences]
        actions = (phrases.read_action(sentence.text, self.context.settings) for sentence in sentences)
        checks = [*map(self.check_for, sentences), *(action.until for action in actions if action)]
        return [check for check in checks if check]

    @property
    def can_learn(self) -> bool:
        """Whether checks may yet be given that nobody knows now."""
        return False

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
