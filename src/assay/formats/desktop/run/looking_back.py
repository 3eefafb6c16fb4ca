"""Keeping, after each step, what later sentences will ask about that moment."""

from __future__ import annotations

import contextlib
import time
from functools import partial

from assay.formats.desktop.checks.decide import attempt, decide_check
from assay.formats.desktop.checks.moments import Moment
from assay.formats.desktop.checks.observer import TargetMissing, Undecided
from assay.formats.desktop.checks.relations import read_side
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse.comparisons import Comparison, Value, sides
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.run.interpreter import PhraseInterpreter


class MomentKeeper:
    def __init__(self, interpreter: PhraseInterpreter) -> None:
        self._interpreter = interpreter
        self._context = context = interpreter.context
        self._of_steps = [
            (step.number, check) for step in context.scenario.steps for check in interpreter.checks_of_step(step)
        ]

    def keep(self) -> None:
        """Call it before the first step, and after each."""
        context = self._context
        if context.step == context.scenario.steps[-1].number:
            return
        checks = [check for number, check in self._of_steps if number > context.step]
        for check in checks:
            if check.after_step == context.step:
                context.decided_early[repr(check)] = decide_check(check, context)
        for criterion in context.scenario.criteria:
            checks += self._interpreter.checks_for(criterion, "criterion")
        wanted = _values_after(context.step, checks)
        if not wanted and not self._interpreter.can_learn:
            return
        for comparison, value in wanted:
            # A window that has just opened shows no elements yet.
            attempt(context, partial(_read, context, comparison, value))
        moment = context.moments[context.step] = Moment(context)
        try:
            for comparison, value in wanted:
                with contextlib.suppress(Undecided, TargetMissing, KeyError):
                    _read(moment, comparison, value)
            if self._interpreter.can_learn:
                self._look_at_everything(moment)
        finally:
            moment.close()

    def _look_at_everything(self, moment: Moment) -> None:
        """A replay will not do this, so it does not count against the time limit."""
        began = time.monotonic()
        moment.look_at_everything()
        taken_s = time.monotonic() - began
        self._context.deadline += taken_s
        self._context.processes.deadline += taken_s


def _values_after(step: int, checks: list[PhraseCheck]) -> list[tuple[Comparison, Value]]:
    compared = [check.arguments for check in checks if check.kind == "compare"]
    return [(each, value) for each in compared for value in sides(each) if value.get("after") == step]


def _read(context: ScenarioContext, comparison: Comparison, value: Value) -> Decision:
    read_side(context, comparison, value)
    return Decision(True, "")
