"""Carrying out one step: its calls, sentences, code fences and verifications, in the order written."""

from __future__ import annotations

import base64
import re
import shutil
from collections.abc import Sequence
from typing import Any

from assay.formats.desktop.checks.expected_errors import (
    Expectation,
    could_not_look,
    describe_outcome,
    has_failed,
    judge_expectation,
    read_expectation,
)
from assay.formats.desktop.checks.symptoms import about_call
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord, Decision, Judged, StepRecord
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.run.arguments import resolve_arguments, unknown_arguments
from assay.formats.desktop.run.interpreter import PhraseInterpreter
from assay.formats.desktop.run.placeholders import Placeholders
from assay.formats.desktop.run.scenes import keep_scene
from assay.formats.desktop.scenario import CallArgument, Fence, Part, ScenarioStep, Sentence, ToolCall, Verification
from assay.process.launch import describe_exit, last_words

_IF_NOT_FOUND = re.compile(r"if (?:it is )?not found|if nothing is found", re.IGNORECASE)
_IF_IT_FAILED = re.compile(r"if (?:it|that|this|the call) fail(?:s|ed)|alternative\b.*", re.IGNORECASE)
_IF_FOUND = re.compile(r"if (?:it is )?found", re.IGNORECASE)
_ONE_OF = re.compile(r"(?:one of|any of|either)(?: these| the following)?:?", re.IGNORECASE)
_HINTS_AT_AN_ERROR = re.compile(r"error|fail|reject|refus|denied", re.IGNORECASE)
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_NOT_NEEDED = Decision(True, "not needed: the call's condition does not hold")

_POWERSHELL = ("pwsh", "-NoProfile", "-NonInteractive", "-Command")
# -e: a line that fails must not be hidden by the next.
_SHELLS = {
    "sh": ("sh", "-ec"),
    "shell": ("sh", "-ec"),
    "bash": ("bash", "-o", "pipefail", "-ec"),
    "powershell": _POWERSHELL,
    "pwsh": _POWERSHELL,
}


class StepRunner:
    """Runs one step, and adds a decision to its record for each part."""

    def __init__(
        self,
        step: ScenarioStep,
        record: StepRecord,
        interpreter: PhraseInterpreter,
        placeholders: Placeholders,
        *,
        allow_commands: bool,
    ) -> None:
        self.calls_not_needed = 0
        self._step = step
        self._record = record
        self._interpreter = interpreter
        self._context = interpreter.context
        self._placeholders = placeholders
        self._allow_commands = allow_commands
        self._conditions: dict[str, Decision] = {}
        self._subject: CallRecord | Decision | None = None
        """The latest explicit call, or why it was not made."""

    def run(self) -> None:
        step = self._step
        parts = step.body
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                self._call(part, parts[index + 1 :])
            elif isinstance(part, Verification):
                self._verify(part)
            elif isinstance(part, Fence):
                self._note(part.code, part.line, run_fence(part, self._context, allowed=self._allow_commands))
            else:
                self._note(part.text, part.line, self._interpreter.do(step, part))

    def _note(self, text: str, line: int, decision: Decision) -> None:
        judged = Judged(text, line, decision)
        self._record.decisions.append(judged)
        keep_scene(self._interpreter, judged)

    def _call(self, call: ToolCall, later: Sequence[Part]) -> None:
        title = f"Call {call.tool} {call.action or ''}".strip()
        made = self._reason_not_to_call(call) or self._make(call, call.arguments)
        if made is _NOT_NEEDED:
            self.calls_not_needed += 1
        elif isinstance(made, CallRecord):
            self._record.explicit_calls_run += 1
            if call.alternative is not None and _came_to_nothing(made):
                made = self._make(call, call.alternative)
        self._subject = made
        if isinstance(made, Decision):
            self._note(title, call.line, made)
            return
        self._note(title, call.line, about_call(self._judge(made, later), made))
        unknown = unknown_arguments(made.arguments, self._context.schemas[call.tool])
        if made.succeeded and unknown:
            reason = f"{call.tool} has no argument named {', '.join(unknown)}, so it may have done something else"
            self._note(title, call.line, Decision(None, reason))
        for name, reason in self._placeholders.record(call.record, made).items():
            self._note(f"Record {name}", call.line, Decision(None, reason))
        if made.succeeded:
            self._save(call, made)

    def _reason_not_to_call(self, call: ToolCall) -> Decision | None:
        if call.condition is not None:
            # Calls joined by "Then" share one condition, which the first of them may have changed.
            if call.condition not in self._conditions:
                self._conditions[call.condition] = self._condition(call.condition, call.line)
            condition = self._conditions[call.condition]
            if condition.holds is None:
                return condition._replace(evidence=f"{call.condition}: {condition.evidence}")
            if not condition.holds:
                return _NOT_NEEDED
        else:
            self._conditions.clear()
        if call.tool not in self._context.schemas:
            return Decision(None, f"the tool server has no tool named {call.tool}")
        return None

    def _condition(self, text: str, line: int) -> Decision:
        text = text.replace("*", "").strip(" :")
        if not any(pattern.fullmatch(text) for pattern in (_IF_NOT_FOUND, _IF_FOUND, _IF_IT_FAILED)):
            return self._interpreter.decide(Sentence(re.sub(r"(?i)^if ", "", text), line), "condition")
        earlier = self._subject or next(reversed(self._context.calls), None)
        if not isinstance(earlier, CallRecord):
            return Decision(None, "the call before it was not made")
        return Decision(_came_to_nothing(earlier) != bool(_IF_FOUND.fullmatch(text)), describe_outcome(earlier))

    def _make(self, call: ToolCall, arguments: tuple[CallArgument, ...]) -> CallRecord | Decision:
        context = self._context
        values, unresolved = resolve_arguments(arguments, context.schemas[call.tool], self._placeholders.look_up)
        if unresolved or call.unreadable:
            supplied = self._interpreter.resolve(self._step, call, unresolved)
            if isinstance(supplied, Decision):
                return supplied
            if supplied is None or not supplied.keys() >= unresolved.keys():
                reasons = [f"{name}: {reason}" for name, reason in unresolved.items()]
                if call.unreadable:
                    reasons.append(f"parameters are given as prose: {call.unreadable}")
                return Decision(None, "not made: " + "; ".join(reasons), "none")
            # What the scenario itself gives stands, or another call could pass for this one.
            values |= {name: value for name, value in supplied.items() if name in unresolved or name not in values}
        for name in ("title", "filter"):
            given = values.get(name)
            if isinstance(given, str):
                values[name] = self._pattern_for(given) if values.get("regex") is True else context.title_of(given)
        return context.call(call.tool, values)

    def _pattern_for(self, given: str) -> str:
        """The pattern with an application's title in place of its name, if it has nothing else but wildcards."""
        name = given.removeprefix("^").removeprefix(".*").removesuffix("$").removesuffix(".*")
        title = self._context.title_of(name)
        if title == name:
            return given
        return given.replace(name, re.escape(title), 1)

    def _judge(self, made: CallRecord, later: Sequence[Part]) -> Decision:
        """An error is in order only where something that follows takes it up."""
        evidence = describe_outcome(made)
        if not has_failed(made):
            return Decision(made.succeeded or None, evidence)
        verifications: list[Verification] = []
        for part in later:
            if isinstance(part, ToolCall):
                condition = (part.condition or "").replace("*", "").strip(" :")
                is_first_try = part.condition not in self._conditions
                if is_first_try and (_IF_IT_FAILED.fullmatch(condition) or _is_failed_search(condition, made)):
                    return Decision(True, f"{evidence}, which the next call provides for")
                break
            if isinstance(part, Verification):
                verifications.append(part)
        sentences = [sentence for verification in verifications for sentence in verification.sentences]
        checks = [self._interpreter.checks_for(sentence, "verification") for sentence in sentences]
        if (
            any(
                each.label == "expected error" or any(found for _, found in _expectations(each))
                for each in verifications
            )
            or any(_asks_for_error(check, made) for those in checks for check in those)
            or self._is_expected_by_a_criterion(made)
        ):
            return Decision(True, f"{evidence}; an error is provided for")
        unread = (sentence for sentence, check in zip(sentences, checks, strict=True) if not check)
        if any(_HINTS_AT_AN_ERROR.search(sentence.text) for sentence in unread):
            return Decision(None, f"{evidence}, and it is unclear whether that is expected")
        return Decision(False, evidence)

    def _is_expected_by_a_criterion(self, made: CallRecord) -> bool:
        checks = (
            check
            for each in self._context.scenario.criteria
            for check in self._interpreter.checks_for(each, "criterion")
        )
        is_alone = self._record.explicit_calls == 1
        return any(_asks_for_error(check, made) and (is_alone or "action" in check.arguments) for check in checks)

    def _verify(self, verification: Verification) -> None:
        subject = self._subject
        if verification.label == "expected error" and isinstance(subject, CallRecord) and not has_failed(subject):
            holds = False if subject.succeeded else None
            decision = Decision(holds, f"an error was expected: {describe_outcome(subject)}")
            decision = about_call(decision, subject, is_error_expected=True)
            self._note("Expected Error", verification.sentences[0].line, decision)
            return
        for sentence, expectation in _expectations(verification):
            self._note(sentence.text, sentence.line, self._decide(sentence, expectation))

    def _decide(self, sentence: Sentence, expectation: Expectation | None) -> Decision:
        subject = self._subject
        if expectation is None or subject is None:
            return self._interpreter.decide(sentence, "verification")
        if isinstance(subject, Decision):
            return subject
        decision = judge_expectation(
            expectation, subject, lambda text: self._interpreter.decide(Sentence(text, sentence.line), "verification")
        )
        return about_call(decision, subject, is_error_expected=True)

    def _save(self, call: ToolCall, made: CallRecord) -> None:
        if call.save_as:
            if png := _png_in(made.reply):
                self._context.recorder.named(call.save_as, png, self._context.step)
            else:
                holds = False if made.arguments.get("action") == "capture" else None
                self._note(f"Save As {call.save_as}", call.line, Decision(holds, "the reply has no PNG image"))
        if call.save_metadata:
            rest = {key: value for key, value in made.reply.items() if key != "image_data"}
            self._context.recorder.named_json(call.save_metadata, rest.get("composite_metadata", rest))


def is_about(check: PhraseCheck, step: int, tool: str, action: object) -> bool:
    given = check.arguments
    facts = {"step": step, "tool": tool, "action": action}
    return check.is_about_calls and all(given.get(name, value) == value for name, value in facts.items())


def _asks_for_error(check: PhraseCheck, made: CallRecord) -> bool:
    asks = (check.kind, check.negated) in (("call_fails", False), ("call_succeeds", True))
    return asks and is_about(check, made.step, made.tool, made.arguments.get("action"))


def _expectations(verification: Verification) -> list[tuple[Sentence, Expectation | None]]:
    first, *rest = sentences = verification.sentences
    is_error = verification.label == "expected error"
    if rest and _ONE_OF.fullmatch(first.text):
        texts = [sentence.text for sentence in rest]
        return [(Sentence(f"{first.text} {'; '.join(texts)}", first.line), read_expectation(texts, is_error=is_error))]
    return [(sentence, read_expectation([sentence.text], is_error=is_error)) for sentence in sentences]


def _came_to_nothing(call: CallRecord) -> bool:
    return has_failed(call) or call.reply.get("count") == 0


def _is_failed_search(condition: str, call: CallRecord) -> bool:
    """Whether a search failed for want of a match, and the condition is for that."""
    is_search = call.arguments.get("action") in ("find", "wait_for")
    return bool(_IF_NOT_FOUND.fullmatch(condition)) and is_search and not could_not_look(call)


def _png_in(reply: dict[str, Any]) -> bytes | None:
    try:
        data = base64.b64decode(reply["image_data"])
    except (KeyError, TypeError, ValueError):
        return None
    return data if data.startswith(_PNG_SIGNATURE) else None


def run_fence(fence: Fence, context: ScenarioContext, *, allowed: bool) -> Decision:
    """What it leaves running lasts until the scenario ends."""
    desktop = context.desktop
    shell = _SHELLS.get(fence.language.lower())
    if shell is None:
        return Decision(None, "only sh, bash and powershell fences can be run")
    if not allowed:
        return Decision(None, "commands run only with --allow-commands, or allow_commands under [desktop]")
    if not desktop.is_local:
        return Decision(None, "assay cannot run commands on the tool server's own desktop")
    if not shutil.which(shell[0], path=desktop.env.get("PATH")):
        return Decision(None, f"{shell[0]} is not installed")
    child = context.processes.run(
        [*shell, fence.code],
        env=desktop.env,
        cwd=desktop.root,
        merge_stderr=True,
        timeout_s=context.time_left(),
        may_leave_processes=True,
    )
    context.time_left()
    context.note_activity()
    said = last_words(child.stdout.text())
    evidence = f"{shell[0]} {describe_exit(child.exit_code or 0)}"
    if said:
        evidence += f": {said}"
    return Decision(child.exit_code == 0 and not child.timed_out, evidence)
