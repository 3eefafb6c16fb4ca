"""A failed test's `details["symptom"]`, by which reports group failures into causes.

Failures with different subjects never share a cause. A message counts in place of the reason and the differences.
"""

import re

from assay.formats.mcp.outcomes import ExpectationFailed, UnexpectedError
from assay.formats.mcp.steps import Step
from assay.formats.mcp.workbench import name_of
from assay.protocols.mcp.faults import McpFault

# A field that the server's author named. An SDK puts any tool's plain value under `result`.
_NAMED_FIELD = re.compile(r"(?:structured|json|(?:result|snapshot)\.structuredContent)(?!\.result(?:\[\d+\])*$).*\.\w")
_MOMENT_OF_A_CRASH = re.compile(r" (?:before it answered .*|while it was still needed)")
# The validator's own words begin with the value.
_VALUE_THAT_DOES_NOT_FIT = re.compile(
    r"(?<=: )(?:'.*'|\".*\"|\[.*\]|\{.*\})(?= (?:is not (?:of|one)|is too|does not) )"
)


def subject_of(step: Step | None) -> str:
    """What the step asks about, such as `call add`, whatever name the step was given."""
    if step is None:
        return ""
    verb, subject, params = step["verb"], step["subject"], step.get("params")
    if isinstance(subject, dict):
        subject = name_of(subject)
    elif verb == "read":
        subject = re.sub(r"\d+", "#", subject)
    elif verb == "request" and isinstance(params, dict) and "name" in params:
        subject = f"{subject} {params['name']}"
    return f"{verb} {subject}"


def symptom_of_failure(step: Step | None, failure: ExpectationFailed) -> dict[str, str]:
    if isinstance(failure, UnexpectedError):
        return {"message": failure.symptom}
    if failure.symptom or not failure.differences:
        return {"subject": subject_of(step), "message": failure.symptom or str(failure)}
    if all(_NAMED_FIELD.match(difference.path) for difference in failure.differences):
        return {}
    # Every tool has a text, so that path alone says nothing.
    return {"subject": subject_of(step)}


def symptom_of_fault(step: Step | None, fault: McpFault) -> dict[str, str]:
    match fault.kind:
        case "crash":
            return {"message": _MOMENT_OF_A_CRASH.sub("", fault.message)}
        case "output_schema":
            return {"subject": subject_of(step), "message": _VALUE_THAT_DOES_NOT_FIT.sub("the value", fault.message)}
        case "timeout":
            return {"subject": subject_of(step), "message": fault.message}
    return {"message": fault.message}
