"""A failed check or call in words that leave out its step and its values, so that like failures read alike."""

import re

from assay.formats.desktop.checks.expected_errors import CODE_KEYS, MESSAGE_KEYS, has_failed, members
from assay.formats.desktop.checks.naming import describe
from assay.formats.desktop.checks.observer import PhraseValues, abbreviate, names_a_window
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord, Decision
from assay.formats.desktop.parse.comparisons import write_value
from assay.formats.desktop.parse.phrases import PhraseCheck

_SHORTEST_BARE_VALUE = 3
_LONGEST_MESSAGE = 300
# These say what was sought, and two things that are missing are two failures.
_NAMING_ARGUMENTS = ("action", "title", "filter", "name", "automationId", "controlType")

# What is wrong if a check is false, and if its negation is.
_WRONGS = {
    "text_appears": ("lacks a text that should appear", "shows a text that should not appear"),
    "text_is": ("has the wrong text", "has a text that it should not have"),
    "text_selected": ("has the wrong selection", "has a selection that it should not have"),
    "element_exists": ("does not exist", "exists, and should not"),
    "element_state": ("is not {state}", "is {state}, and should not be"),
    "window_open": ("is not open", "is open, and should not be"),
    "window_count": ("has the wrong number of windows", "has a number of windows that it should not have"),
    "window_foreground": ("is not in the foreground", "is in the foreground, and should not be"),
    "window_titled": ("has the wrong title", "has a title that it should not have"),
    "window_maximized": ("is not maximized", "is maximized, and should not be"),
    "window_minimized": ("is not minimized", "is minimized, and should not be"),
    "window_responding": ("is not responding", "is responding, and should not be"),
    "window_monitor": ("is on the wrong monitor", "is on a monitor where it should not be"),
    "window_at": ("is in the wrong place", "is in a place where it should not be"),
    "window_size": ("has the wrong size", "has a size that it should not have"),
    "dialog": ("shows no dialog", "shows a dialog, and should not"),
    "pointer": ("is in the wrong place", "is in a place where it should not be"),
    "monitors": ("has the wrong number of monitors", "has a number of monitors that it should not have"),
    "installed": ("is not installed", "is installed, and should not be"),
    "changed": ("has not changed", "has changed, and should not have"),
    "screenshot_current": ("does not show the screen", "shows the screen, and should not"),
    "screenshot_valid": ("is no valid PNG", "is a valid PNG, and should not be"),
    "screenshot_blank": ("is not blank", "is blank"),
    "screenshots_match": ("differs from another", "is like another, and should not be"),
    "file_exists": ("lacks the file {file}", "has the file {file}, and should not"),
    "compare": ("is not what it should be", "is what it should not be"),
    "baseline": ("differs from the baseline {file}", "matches the baseline {file}, and should not"),
    "reply_field": ("replied with the wrong {field}", "replied with a {field} that it should not have"),
    "reply_count": ("replied with the wrong number of {field}", "replied with a number of {field} that is ruled out"),
}
_SUBJECTS = {"pointer": "the pointer", "monitors": "the desktop"}


def symptom_of_check(check: PhraseCheck, context: ScenarioContext, call: CallRecord | None) -> str:
    """`call` is the one that decided a check about calls."""
    if call and check.kind in ("call_succeeds", "call_fails"):
        return _call_outcome(call, is_error_expected=(check.kind == "call_fails") != check.negated)
    wrong = _WRONGS[check.kind][check.negated].format_map(check.arguments)
    if call:
        return f"{call.name} {wrong}"
    if check.kind == "compare":
        return f"{_value_in_general(check.arguments['left'])} {wrong}"
    if check.kind.startswith("screenshot"):
        return f"a screenshot {wrong}"
    subject = _SUBJECTS.get(check.kind) or _subject(check.arguments, context)
    return f"{subject} {wrong}"


def _value_in_general(value: PhraseValues) -> str:
    timeless = {key: slot for key, slot in value.items() if key != "after"}
    return re.sub(r"\bstep [0-9]+", "a step", write_value(timeless))


def _subject(values: PhraseValues, context: ScenarioContext) -> str:
    """The window or element that a check is about."""
    if app := context.settings.app_named(values.get("app", "")):
        place = app.name
    elif names_a_window(values):
        place = f"window {abbreviate(values.get('app') or values['title'])}"
    elif "region" in values:
        place = "a region"
    elif "monitor" in values or "screen" in values:
        place = "a monitor"
    elif context.scenario.target_app:
        place = f"the desktop with {context.scenario.target_app}"
    else:
        place = "the desktop"
    if "element" in values:
        return f"{describe(values)} in {place}"
    if "title_bar" in values:
        return f"the title bar of {place}"
    return place


def about_call(decision: Decision, call: CallRecord, *, is_error_expected: bool = False) -> Decision:
    """A decision on a call's reply, with the call and its symptom if it is false."""
    if decision.holds is not False:
        return decision
    return decision._replace(symptom=_call_outcome(call, is_error_expected=is_error_expected), call=call.place)


def _call_outcome(call: CallRecord, *, is_error_expected: bool) -> str:
    if call.succeeded:
        return f"{call.name} returned success, where an error was expected"
    if not has_failed(call):
        return f"{call.name} did not say whether it succeeded"
    outcome = f"{call.name} failed in another way than expected" if is_error_expected else f"{call.name} failed"
    if codes := members(call, CODE_KEYS):
        outcome += f" with code {codes[0]}"
    if messages := members(call, MESSAGE_KEYS):
        outcome += f": {_without_arguments(messages[0], call)[:_LONGEST_MESSAGE]}"
    return outcome


def _without_arguments(message: str, call: CallRecord) -> str:
    for name, value in call.arguments.items():
        if name in _NAMING_ARGUMENTS or not isinstance(value, str) or not value:
            continue
        if len(value) >= _SHORTEST_BARE_VALUE:
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "...", message)
        else:
            message = re.sub(rf"(?<=['\"`]){re.escape(value)}(?=['\"`])", "...", message)
    return message
