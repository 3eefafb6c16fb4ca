"""A recording under way: it watches the desktop, and answers what the person writes in the terminal."""

from __future__ import annotations

import time

from assay import Secrets
from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse.phrases import read_action, read_check
from assay.formats.desktop.record import snapshots
from assay.formats.desktop.record.criteria import proposed_criteria
from assay.formats.desktop.record.listener import InputListener
from assay.formats.desktop.record.steps import steps_of
from assay.formats.desktop.record.timeline import Step, Timeline
from assay.formats.desktop.run.actions import perform_action

# For the last events to come from the X server.
_DELIVERY_S = 0.02


class RecordingSession:
    def __init__(self, context: ScenarioContext, secrets: Secrets) -> None:
        self._context = context
        self._secrets = secrets
        self._timeline = Timeline()
        self._listener = InputListener(context.desktop.env)
        self._last_look = time.monotonic()
        self._timeline.add_snapshot(snapshots.look(context), 0, 0)

    def watch(self) -> None:
        """One more look. A click is named from the look before it, since what it hits may be gone right after."""
        self.take_input()
        since, began = len(self._timeline.entries), time.monotonic()
        windows = snapshots.look(self._context)
        self.pause(_DELIVERY_S)
        self.take_input()
        self._timeline.add_snapshot(windows, since, time.monotonic() - self._last_look)
        self._last_look = began

    def take_input(self) -> None:
        self._timeline.entries += self._listener.take()

    def pause(self, seconds: float) -> None:
        self._context.processes.wait(lambda: False, seconds)

    def settle(self) -> None:
        """Look at the desktop once it has come to rest."""
        self._context.frame_at_rest()
        self.watch()

    def add(self, sentence: str) -> Decision:
        """Carry out an action or decide a check. It becomes a step only if that goes well."""
        context = self._context
        self.settle()
        if self._secrets.found_in(sentence):
            return Decision(None, 'it holds a secret; write Type the secret "VARIABLE"')
        context.note_activity()
        if action := read_action(sentence, context.settings):
            calls = len(context.calls)
            decision = perform_action(action, context)
            if len(context.calls) > calls:
                # These keys and clicks were the action's own.
                self.pause(_DELIVERY_S)
                self._listener.take()
        elif not (check := read_check(sentence, context.settings)):
            return Decision(None, "no phrase says this")
        elif check.is_vacuous:
            return Decision(None, "this could never fail")
        elif check.is_about_calls or check.steps or check.after_step or check.kind in ("changed", "baseline"):
            return Decision(None, "a check of calls, steps or baselines needs a run; add it to the file afterwards")
        else:
            decision = decide_check(check, context)
        if decision.holds:
            self.take_input()
            self._timeline.entries.append(Step(sentence))
        self.watch()
        return decision

    def steps(self) -> list[Step]:
        return steps_of(self._timeline.gestures(), self._secrets)

    def criteria(self) -> list[str]:
        """After `steps`, which finds the passwords. None names the desktop's home, which no replay will have."""
        home = self._context.desktop.env["HOME"]
        proposed = proposed_criteria(self._timeline.snapshots)
        return [text for text in proposed if self._secrets.hide(text) == text and home not in text]

    def holds(self, criterion: str) -> bool:
        check = read_check(criterion, self._context.settings)
        return bool(check and decide_check(check, self._context, poll=False).holds)
