"""Deciding a check: when to look, for how long, and what a look means for the check or its negation."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

from assay.formats.desktop.checks import relations, windows
from assay.formats.desktop.checks.calls import judge_calls
from assay.formats.desktop.checks.observer import (
    Finding,
    NotYet,
    PhraseValues,
    TargetMissing,
    Undecided,
    may_change_desktop,
)
from assay.formats.desktop.checks.symptoms import symptom_of_check
from assay.formats.desktop.checks.values import file_exists
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import Decision
from assay.formats.desktop.parse.phrases import PhraseCheck, parts_of

_Look = Callable[["ScenarioContext", PhraseValues], Finding]
_OBSERVERS: dict[str, _Look] = {
    "text_is": windows.text_is,
    "text_selected": windows.text_selected,
    "element_exists": windows.element_exists,
    "element_state": windows.element_state,
    "window_open": windows.window_open,
    "window_count": windows.window_count,
    "window_foreground": windows.window_foreground,
    "window_titled": windows.window_titled,
    "window_maximized": windows.window_maximized,
    "window_minimized": windows.window_minimized,
    "window_responding": windows.window_responding,
    "window_monitor": windows.window_monitor,
    "window_at": windows.window_at,
    "window_size": windows.window_size,
    "dialog": windows.dialog,
    "pointer": windows.pointer,
    "monitors": windows.monitors,
    "installed": windows.installed,
    "file_exists": file_exists,
}
_OF_SCREENSHOTS = ("screenshot_current", "screenshot_valid", "screenshot_blank", "screenshots_match")
# No later look could say otherwise.
_SETTLED = (*_OF_SCREENSHOTS, "monitors", "installed")


def decide_check(
    check: PhraseCheck, context: ScenarioContext, *, poll: bool = True, timeout_s: float | None = None
) -> Decision:
    """Whether a check holds. Without `poll`, what is false now is false. A claim of absence is watched either way."""
    if obstacle := unknown_app(context, check.arguments):
        return Decision(None, obstacle)
    if check.after_step is not None and context.step < check.after_step:
        return Decision(None, f"step {check.after_step} has not run")
    if early := context.decided_early.get(repr(check)):
        return early
    if (moment := _bygone_moment(check, context)) is not None:
        return _decide_in_the_past(check, context, moment)
    if check.is_about_calls:
        return attempt(context, lambda: _meaning(check, context, judge_calls(context, check)), 0)
    look = _observer_for(check, update=context.update)

    def probe() -> Decision:
        return _meaning(check, context, look(context, check.arguments))

    if check.kind in _SETTLED or (check.kind == "compare" and relations.is_settled(context, check.arguments)):
        return attempt(context, probe, 0)
    decision = attempt(context, probe, timeout_s if poll else 0)
    if decision.holds and _claims_absence(check):
        return _watch(context, probe, decision)
    return decision


def attempt(context: ScenarioContext, probe: Callable[[], Decision], timeout_s: float | None = None) -> Decision:
    """Poll a probe that may raise Missing, NotYet or Undecided."""
    last = Decision(None, "nothing was observed")

    def once() -> Decision:
        nonlocal last
        try:
            last = probe()
        except TargetMissing as missing:
            last = Decision(False, str(missing), symptom=missing.symptom)
        except Undecided as reason:
            last = Decision(None, str(reason))
            if isinstance(reason, NotYet):
                return last._replace(holds=False)
        except KeyError as key:
            # Another tool server's replies may lack what ours have.
            last = Decision(None, f"what was observed has no {key}")
        return last

    context.poll(once, timeout_s)
    return last


def unknown_app(context: ScenarioContext, values: PhraseValues) -> str | None:
    """A capitalised word need not be a program: "Sidebar is closed" must not hold for want of such a window."""
    for name in (part["app"] for part in parts_of(values) if "app" in part):
        if not context.settings.app_named(name):
            return f'{name} is no configured application: add it to [desktop.apps], or write window "{name}"'
    return None


def _bygone_moment(check: PhraseCheck, context: ScenarioContext) -> int | None:
    """The step after which it was due, if later steps have acted since."""
    if check.is_about_calls or check.kind in _SETTLED:
        return None
    moment = check.after_step
    if check.kind == "compare" and moment != context.step and relations.is_settled(context, check.arguments):
        return None
    if check.kind == "changed":
        moment = check.arguments.get("step", check.arguments.get("until", moment))
    if moment is not None and any(may_change_desktop(call) and call.step > moment for call in context.calls):
        return moment
    return None


def _decide_in_the_past(check: PhraseCheck, context: ScenarioContext, step: int) -> Decision:
    """For a check that a model or an assistant gives late. A replay knows it in advance, and can wait for it."""
    if step not in context.moments:
        return Decision(None, f"later steps have changed the desktop since step {step}: say this as a criterion")
    look = _observer_for(check, update=context.update)
    return attempt(context, lambda: _meaning(check, context, look(context.moments[step], check.arguments)), 0)


def _meaning(check: PhraseCheck, context: ScenarioContext, seen: Finding) -> Decision:
    if check.negated and not seen.true and not seen.is_complete:
        raise Undecided(f"{seen.evidence}, which cannot show that anything is absent")
    if seen.true != check.negated:
        return Decision(True, seen.evidence)
    symptom = symptom_of_check(check, context, seen.call)
    return Decision(False, seen.evidence, symptom=symptom, call=seen.call.place if seen.call else None)


def _claims_absence(check: PhraseCheck) -> bool:
    values = check.arguments
    if check.kind == "compare":
        return relations.claims_absence(values, negated=check.negated)
    return check.negated or values.get("whole") == "" or values.get("count") == 0 or values.get("bound") == "at most"


def _watch(context: ScenarioContext, probe: Callable[[], Decision], decision: Decision) -> Decision:
    """A change has `wait_s` after the last action to come, so its absence is known only when that time is over."""
    acted = [context.frames_of(call.step) for call in context.calls if may_change_desktop(call)]
    if not acted or acted[-1] is None:
        return decision
    left_s = min(acted[-1][1].captured - time.time(), 0) + context.settings.wait_s

    def is_refuted() -> Decision:
        nonlocal decision
        decision = attempt(context, probe, 0)
        return decision._replace(holds=decision.holds is False)

    if left_s > 0:
        context.poll(is_refuted, left_s)
    return decision


def _observer_for(check: PhraseCheck, *, update: bool) -> _Look:
    """The function that observes a check."""
    if check.kind == "compare":
        return relations.compare_negated if check.negated else relations.compare
    if check.kind == "text_appears":
        return functools.partial(windows.text_appears, negated=check.negated)
    if check.kind in _OBSERVERS:
        return _OBSERVERS[check.kind]
    # Linting must not need numpy.
    from assay.formats.desktop.checks import pictures, screenshots

    if check.kind == "changed":
        return pictures.changed
    if check.kind in _OF_SCREENSHOTS:
        look: _Look = getattr(screenshots, check.kind)
        return look
    if update and not check.negated:
        return pictures.record_baseline
    return pictures.baseline
