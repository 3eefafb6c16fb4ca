"""Sentences that ask for a call's error, or allow one: `Error with code 11 or message containing "held"`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from assay.formats.desktop.outcome import CallRecord, Decision

_QUOTED = r'`"[^"`]+"`|"[^"]+"|`[^`]+`'
_CODE = rf"(?P<code>{_QUOTED}|\d+|(?-i:[a-z]+(?:_[a-z]+)+|(?:[A-Z][a-z]+){{2,}}))"
_CODE_LABEL = r"(?:error[ _]?)?(?:code|type|number)"
_ERROR = r"(?:(?:the call |it )?(?:returns|gives|fails with) )?(?:an? )?(?:error|failure)(?: response| reply)?"
_WITH = rf"(?:{_ERROR},? (?:with )?(?:an? |the )?)"
_REMARK = re.compile(r" \([^()\"`]*\)$")

CODE_KEYS = ("error_code", "errorType", "error_type", "errorCode")
MESSAGE_KEYS = ("error", "message", "error_message", "errorMessage")

_KEYBOARD_CODES = {
    "1": "invalidaction",
    "2": "missingrequiredparameter",
    "5": "operationtimeout",
    "8": "keynotheld",
    "11": "keyalreadyheld",
    "13": "invalidkey",
}
_BLIND_CODES = ("search_incomplete", "not_responding", "accessibility_unavailable")


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_SUCCESS = _pattern(r"(?:returns )?success(?: response)?|`success`: `true`")
_ANY_ERROR = _pattern(rf"{_ERROR}|(?:the call |it )?fails|`success`: `false`|`success: false`")
_BY_CODE = (
    _pattern(rf"{_WITH}?`?{_CODE_LABEL}`?:? {_CODE}"),
    _pattern(rf'{_ERROR}(?::| with)? (?!"){_CODE}'),
    _pattern(rf'(?:the call |it )?fails with (?!"){_CODE}'),
)
_BY_MESSAGE = (
    _pattern(rf"{_WITH}?(?:error )?message (?:contain(?:s|ing)|includ(?:es|ing)) (?P<text>{_QUOTED})"),
    _pattern(rf'{_ERROR}(?::| with| containing)? (?P<text>"[^"]+")'),
)
_BY_MEANING = _pattern(rf"{_ERROR}(?: message)? (?:indicat(?:es|ing)|includes|about|saying)(?: that)? (?P<text>.+)")
_BARE = _pattern(_CODE)
_OR = _pattern(rf"{_QUOTED}|\([^()]*\)|(?P<or>,? or )")


class ExpectedOutcome(NamedTuple):
    kind: str
    """success, error, code, message, meaning; or other, which is not about the reply."""
    text: str = ""


Expectation = tuple[ExpectedOutcome, ...]


def read_expectation(sentences: Sequence[str], *, is_error: bool = False) -> Expectation | None:
    """The outcomes that the sentences allow, one of which must come. None unless one is an error.

    `is_error` is for the text of an Expected Error, where a code or a quoted message may stand alone.
    """
    branches: list[ExpectedOutcome] = []
    for sentence in sentences:
        for text in _alternatives(re.sub(r"(?i)^either ", "", sentence.strip().rstrip("."))):
            earlier = branches[-1].kind if branches else None
            branch = _branch(text)
            if branch.kind == "other" and _BARE.fullmatch(text) and (is_error or earlier in ("code", "message")):
                is_message = earlier == "message" or (earlier != "code" and text.startswith('"'))
                branch = ExpectedOutcome("message" if is_message else "code", text.strip('`"'))
            branches.append(branch)
    if all(branch.kind in ("success", "other") for branch in branches):
        return None
    return tuple(branches)


def judge_expectation(expectation: Expectation, call: CallRecord, decide: Callable[[str], Decision]) -> Decision:
    """`decide` gets the alternatives that the reply cannot settle, and is asked only if none of the others holds."""
    evidence = describe_outcome(call)
    verdicts = [(branch, _holds(branch, call)) for branch in expectation]
    if any(holds for _, holds in verdicts):
        return Decision(True, evidence)
    undecided = None
    for branch in (branch for branch, holds in verdicts if holds is None):
        if branch.kind == "error":
            undecided = Decision(None, f"{evidence}, which settles nothing")
            continue
        claim = branch.text if branch.kind == "other" else f"The error indicates {branch.text}"
        decision = decide(claim)
        if decision.holds:
            return decision
        if decision.holds is None:
            undecided = Decision(None, f"{evidence}; {decision.evidence}", decision.source)
    missing = "another error was expected" if has_failed(call) else "an error was expected"
    return undecided or Decision(False, f"{missing}: {evidence}")


def has_failed(call: CallRecord) -> bool:
    return call.reply.get("success") is False


def describe_outcome(call: CallRecord) -> str:
    subject = f"{call.name} in step {call.step}"
    if call.succeeded:
        return f"{subject} returned success"
    if not has_failed(call):
        return f"the reply of {subject} does not say whether it succeeded"
    details = ": ".join([*members(call, CODE_KEYS)[:1], *members(call, MESSAGE_KEYS)[:1]])
    return f"{subject} failed ({details[:300] or 'no reason given'})"


def _alternatives(text: str) -> list[str]:
    parts, start = [], 0
    for match in _OR.finditer(text):
        if match["or"]:
            parts.append(text[start : match.start()])
            start = match.end()
    return [_REMARK.sub("", part.strip()) for part in (*parts, text[start:])]


def _branch(text: str) -> ExpectedOutcome:
    if _SUCCESS.fullmatch(text):
        return ExpectedOutcome("success")
    if _ANY_ERROR.fullmatch(text):
        return ExpectedOutcome("error")
    for kind, patterns in (("message", _BY_MESSAGE), ("code", _BY_CODE), ("meaning", (_BY_MEANING,))):
        for pattern in patterns:
            if match := pattern.fullmatch(text):
                named = match["code" if kind == "code" else "text"]
                return ExpectedOutcome(kind, named if kind == "meaning" else named.strip('`"'))
    return ExpectedOutcome("other", text)


def _holds(branch: ExpectedOutcome, call: CallRecord) -> bool | None:
    if branch.kind == "other" or not (call.succeeded or has_failed(call)):
        return None
    if branch.kind == "success" or call.succeeded:
        return call.succeeded and branch.kind == "success"
    if branch.kind == "code":
        return has_code(call, branch.text)
    if branch.kind == "message":
        return has_message(call, branch.text)
    if branch.kind == "meaning":
        # The same words prove it; other words may mean the same, so they do not disprove it.
        is_said = any(_words(branch.text) in _words(message) for message in members(call, MESSAGE_KEYS))
        if is_said or has_code(call, branch.text):
            return True
        return None
    return None if could_not_look(call) else True


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "


def members(call: CallRecord, keys: Sequence[str]) -> list[str]:
    return [str(call.reply[key]) for key in keys if call.reply.get(key) is not None]


def has_code(call: CallRecord, code: object) -> bool:
    """In snake case or Pascal case; and for the keyboard, by number or by name."""
    return _plain(str(code), call) in {_plain(given, call) for given in members(call, CODE_KEYS)}


def has_message(call: CallRecord, fragment: str) -> bool:
    return any(fragment.casefold() in message.casefold() for message in members(call, MESSAGE_KEYS))


def could_not_look(call: CallRecord) -> bool:
    """Such a failure is no proof that what was sought is absent."""
    return any(has_code(call, code) for code in _BLIND_CODES)


def _plain(code: str, call: CallRecord) -> str:
    plain = re.sub(r"[\W_]", "", code).casefold() if not code.startswith("-") else code
    return _KEYBOARD_CODES.get(plain, plain) if call.tool == "keyboard_control" else plain
