"""The steps that repeat a session, and the first of them at which another target's session differs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from assay import Difference, Fault, Secrets
from assay.files.variables import escape
from assay.formats.mcp.expectations import Assertions
from assay.formats.mcp.fuzz.expecting import ANY_ANSWER, Expecter
from assay.formats.mcp.fuzz.subject import Session
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.formats.mcp.record.changing import ChangingValues
from assay.formats.mcp.variables import CaseVariables

# By tool: the keys of `expect` with which the suite's tests loosen a comparison.
Looseness = Mapping[str, Mapping[str, Any]]

_OTHER_WORDS = "errors have other messages"


def steps_of(session: Session) -> list[dict[str, Any]]:
    """Steps that ask only that the server does not break."""
    return [
        {"call": escape(call.tool), "args": call.args, "expect": ANY_ANSWER, "save": session.saves.get(index)}
        for index, call in enumerate(session.calls)
    ]


def expecting_steps(runs: Sequence[Session], looseness: Looseness) -> list[dict[str, Any]]:
    """Steps that expect what these runs of the reference have in common."""
    first = runs[0]
    changing = ChangingValues(min(run.started for run in runs), max(run.ended for run in runs))
    expecter = Expecter([run.saved for run in runs], changing, first.secrets)
    steps = []
    for step, calls in zip(steps_of(first), zip(*(run.calls for run in runs), strict=False), strict=False):
        outcomes = [call.outcome for call in calls if call.outcome]
        steps.append(step | {"expect": expecter.expectation(outcomes, looseness.get(calls[0].tool, {}))})
        expecter.variables += step["save"] or ()
    return steps


def first_difference(runs: Sequence[Session], actual: Session, looseness: Looseness) -> Fault | None:
    """Mere wording comes last, so that it hides nothing. After any other difference the states may have parted."""
    wording = None
    for fault in _differences(runs, actual, looseness):
        if fault.cause != _OTHER_WORDS:
            return fault
        wording = wording or fault
    return wording


def _differences(runs: Sequence[Session], actual: Session, looseness: Looseness) -> Iterator[Fault]:
    variables = CaseVariables({}, {}, Secrets())
    for name, value in (runs[0].saved | actual.saved).items():
        variables.save(name, "", value)
    assertions = Assertions(variables, "")
    for index, step in enumerate(expecting_steps(runs, looseness)):
        tool = runs[0].calls[index].tool
        if index == len(actual.calls):
            yield Fault("difference", f"{tool}: the call gets no answer that a test could repeat")
            return
        outcome = actual.calls[index].outcome
        assert outcome
        try:
            assertions.check(step["expect"], outcome)
        except ExpectationFailed as failure:
            detail = [f"call {index + 1}, {tool}: {failure}", *map(_line, failure.differences)]
            yield Fault("difference", _cause(tool, step["expect"], outcome, failure, assertions), "\n".join(detail))


def _cause(
    tool: str, expect: Mapping[str, Any], outcome: StepOutcome, failure: ExpectationFailed, assertions: Assertions
) -> str:
    must_fail = not expect.keys().isdisjoint(("error", "tool_error", "rpc_error"))
    if must_fail != outcome.failed:
        return f"{tool}: {'accepts what the reference refuses' if must_fail else 'refuses what the reference accepts'}"
    if must_fail:
        try:
            assertions.check({key: value for key, value in expect.items() if key != "errorPattern"}, outcome)
        except ExpectationFailed:
            return "errors have another kind or code"
        return _OTHER_WORDS
    if not failure.differences:
        return f"{tool}: {failure.symptom or failure}"
    path = re.sub(r'\[(?:\d+|".*")\]', "[]", failure.differences[0].path)
    return f"{tool}: {path} differs"


def _line(difference: Difference) -> str:
    return f"{difference.path}: expected {difference.expected or 'nothing'}, got {difference.actual or 'nothing'}"
