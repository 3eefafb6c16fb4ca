"""Checks of what the tools replied."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from assay.formats.desktop.checks.expected_errors import CODE_KEYS, MESSAGE_KEYS, could_not_look, has_code, has_message
from assay.formats.desktop.checks.observer import (
    Finding,
    PhraseValues,
    TargetMissing,
    Undecided,
    abbreviate,
    within,
)
from assay.formats.desktop.checks.replies import follow
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord
from assay.formats.desktop.parse.phrases import PhraseCheck

_ABSENT = object()


def judge_calls(context: ScenarioContext, check: PhraseCheck) -> Finding:
    values = check.arguments
    calls = [call for call in calls_named(context, values) if call.step <= (check.after_step or call.step)]
    if not calls:
        raise Undecided("no such call has run")
    answers = [_judge(call, check) for call in calls]
    contrary = [answer for answer in answers if answer.true == check.negated]
    if contrary and len(contrary) < len(answers) and not values.get("every"):
        steps = ", ".join(str(call.step) for call in calls)
        raise Undecided(f"calls of steps {steps} fit, and they differ: say `in step N` or `every`")
    deciding = contrary or answers
    more = f"; and {len(deciding) - 3} more" if len(deciding) > 3 else ""
    return Finding(deciding[0].true, "; ".join(answer.evidence for answer in deciding[:3]) + more, deciding[0].call)


def calls_named(context: ScenarioContext, values: PhraseValues) -> list[CallRecord]:
    return [call for call in context.calls if _fits(call, values)]


def _judge(call: CallRecord, check: PhraseCheck) -> Finding:
    """A look that failed or was cut short shows what is there, and never what is not."""
    values = check.arguments
    seen = _JUDGES[check.kind](call, values)
    if could_not_look(call):
        names_the_error = seen.true and bool(values.keys() & {"code", "fragment", "field"})
        if not names_the_error and (check.negated or seen.true):
            raise Undecided(f"{_ending(call)}, which settles nothing")
    elif call.reply.get("truncated") is True and "field" in values and _could_differ_if_whole(check, seen):
        raise Undecided(f"{seen.evidence}, but the reply is truncated")
    return seen._replace(call=call)


def _could_differ_if_whole(check: PhraseCheck, seen: Finding) -> bool:
    values = check.arguments
    if check.kind == "reply_count":
        return not (seen.true and values.get("bound") == "at least")
    if "value" in values:
        return values["field"] in ("count", "text")
    return not seen.true


def _fits(call: CallRecord, values: PhraseValues) -> bool:
    actual = {"tool": call.tool, "action": _action(call), "step": call.step}
    return all(values.get(key, value) == value for key, value in actual.items())


def _action(call: CallRecord) -> str:
    default = "capture" if call.tool == "screenshot_control" else ""
    return str(call.arguments.get("action", default)).lower()


def _replied(call: CallRecord, what: str) -> str:
    return f"step {call.step}: {call.tool} {_action(call)} replied {what}"


def _ending(call: CallRecord) -> str:
    fields = {key: call.reply[key] for key in ("success", *CODE_KEYS, *MESSAGE_KEYS) if key in call.reply}
    return _replied(call, abbreviate(fields))


def _succeeds(call: CallRecord, values: PhraseValues) -> Finding:
    return Finding(call.succeeded, _ending(call))


def _fails(call: CallRecord, values: PhraseValues) -> Finding:
    if not isinstance(call.reply.get("success"), bool):
        raise Undecided(_replied(call, "neither success nor failure"))
    fits_code = "code" not in values or has_code(call, values["code"])
    fits_fragment = "fragment" not in values or has_message(call, values["fragment"])
    return Finding(not call.succeeded and fits_code and fits_fragment, _ending(call))


def _field(call: CallRecord, path: str) -> Any:
    try:
        return follow(call.reply, path)[0]
    except TargetMissing:
        return _ABSENT


def _present(call: CallRecord, path: str) -> Any:
    if (value := _field(call, path)) is _ABSENT:
        raise TargetMissing(f"{_ending(call)}, without {path}", f"{call.name} replied without {path}")
    return value


def _has_field(call: CallRecord, values: PhraseValues) -> Finding:
    path = values["field"]
    if "value" not in values and "fragment" not in values:
        is_there = _field(call, path) is not _ABSENT
        return Finding(is_there, _replied(call, f"with the fields {', '.join(call.reply)}"))
    value = _present(call, path)
    if "value" in values:
        fits = value == values["value"] and isinstance(value, bool) == isinstance(values["value"], bool)
    elif isinstance(value, str | list):
        fits = values["fragment"] in value
    else:
        raise TargetMissing(_replied(call, f"{path} = {abbreviate(value)}, which is no text or list"))
    return Finding(fits, _replied(call, f"{path} = {abbreviate(value)}"))


def _has_count(call: CallRecord, values: PhraseValues) -> Finding:
    items = _present(call, values["field"])
    if not isinstance(items, list):
        raise TargetMissing(_replied(call, f"{values['field']} = {abbreviate(items)}, which is no list"))
    return Finding(within(len(items), values), _replied(call, f"{len(items)} in {values['field']}"))


_JUDGES: dict[str, Callable[[CallRecord, PhraseValues], Finding]] = {
    "call_succeeds": _succeeds,
    "call_fails": _fails,
    "reply_field": _has_field,
    "reply_count": _has_count,
}
