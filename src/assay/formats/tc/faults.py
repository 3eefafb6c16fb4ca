"""What is wrong with an answer whatever the right one is: a crash, output that is not valid, or a leaked process."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from assay import AssayError, BrokenTest, Fault
from assay.files.json_text import dump_json, parse_json
from assay.files.paths import absolute
from assay.files.text import read_text
from assay.formats.tc import exits
from assay.formats.tc.replies import Answer
from assay.process.crashes import reports_a_crash
from assay.process.launch import describe_exit, last_line
from assay.protocols.mcp.schemas import mismatch, schema_faults

HANG = Fault("hang", "the runner gave no answer in time")
_KEPT_CHARACTERS = 2000
_VALUES = re.compile(r"""(?<!\w)'(?:\\.|[^\\\n])*'|"(?:\\.|[^\\\n])*"|`.*`|(?<!\w)[-+]?(?:\d[\w.+-]*|Infinity|NaN)""")
_PYTHON_FRAME = re.compile(r'(?m)^  File "(?:.*/)?(.+)", line (\d+), in .+\n(?:  .*\n)*?([\w.]+)(?::|$)')
_NODE_FRAME = re.compile(r"(?m)^(\w*Error)\b.*\n +at .*?([^/\s(]+:\d+):\d+\)?$")
_OTHER_PLACE = re.compile(r"([\w.-]+\.(?:rs|go|java|kt|rb|cs|c|cc|cpp|h)):(?:line )?(\d+)")


def read_schema(suite: str, side: str, root: str) -> Any:
    """The suite's `input.schema.json` or `output.schema.json`, or None."""
    shown = os.path.normpath(f"{suite}/{side}.schema.json")
    path = absolute(shown, root)
    if not os.path.lexists(path):
        return None
    text = read_text(path, shown)
    values = parse_json(text, shown, unique_keys=True)
    faults = ["it holds several values"] if values[1:] else schema_faults(json.loads(text), may_be_draft_7=True)
    if faults:
        raise BrokenTest(f"is not a valid JSON Schema: {faults[0]}", shown, help="correct the schema")
    return json.loads(text)


def without_values(message: str) -> str:
    """Its first line, less the numbers and quoted texts that differ from one input to the next."""
    return _VALUES.sub("_", message.strip().partition("\n")[0][:300])


def refusal_in(answer: Answer, stderr: str) -> str | None:
    """Why the runner turned the input down, if it did."""
    if answer.skipped:
        return answer.skipped
    first = answer.values[0] if answer.values else None
    if isinstance(first, dict) and (error := first.get("error")):
        return error if isinstance(error, str) else dump_json(error)
    if answer.exit_code:
        return last_line(stderr) or f"the runner {describe_exit(answer.exit_code)}"
    return None


class FaultFinder(NamedTuple):
    needs_json: bool
    schema: Any
    """For the output."""

    def fault(self, answer: Answer, stderr: str, given: str, leaks: Sequence[str]) -> Fault | None:
        """Raises BrokenTest if the program under test was never reached."""
        code = answer.exit_code
        if answer.skipped:
            return None
        if code == exits.TIMED_OUT:
            return HANG
        if code and isinstance(error := exits.exit_error(code, stderr, given), BrokenTest):
            raise error
        # A pipeline exits with 0 after a crash. A runner that still answers in JSON has only logged one.
        if exits.is_a_crash(code) or ((code or answer.not_json) and reports_a_crash(stderr)):
            return crash(f"the runner {describe_exit(code)}", stderr)
        if answer.objection:
            return Fault("broken rule", without_values(answer.objection), answer.objection)
        if leaks:
            return leak(leaks)
        return None if refusal_in(answer, stderr) else self._invalid_output(answer)

    def _invalid_output(self, answer: Answer) -> Fault | None:
        if answer.not_json and (self.needs_json or self.schema is not None):
            message = answer.not_json.problem.message
            cause = without_values(message.partition("; it begins")[0])
            return Fault("invalid output", cause, message, family="not JSON")
        for value in answer.values if self.schema is not None else ():
            if problem := mismatch(self.schema, json.loads(dump_json(value)), may_be_draft_7=True):
                place = re.sub(r"\[\d+\]", "[*]", problem.partition(": ")[0])
                return Fault("invalid output", f"the output breaks output.schema.json {place}", problem)
        return None


def leak(leaks: Sequence[str]) -> Fault:
    return Fault("leak", "the runner left a process running", ", ".join(leaks))


def crash(message: str, report: str) -> Fault:
    """Its cause is the place in the program, where the report gives one."""
    report = report[-4 * _KEPT_CHARACTERS :]
    detail = f"{message}\n{report[-_KEPT_CHARACTERS:]}".strip()
    frames = [_PYTHON_FRAME.match(report, found.start()) for found in re.finditer(r'(?m)^  File "', report)]
    if frames and (last := frames[-1]):
        # Where the stack runs out depends on the input.
        place = "" if last[3] == "RecursionError" else f" at {last[1]}:{last[2]}"
        return Fault("crash", f"{last[3]}{place}", detail)
    if found := _NODE_FRAME.search(report):
        return Fault("crash", f"{found[1]} at {found[2]}", detail)
    if reports_a_crash(report) and (found := _OTHER_PLACE.search(report)):
        return Fault("crash", f"{without_values(message)} at {found[1]}:{found[2]}", detail)
    return Fault("crash", without_values(message), detail, family=without_values(":".join(message.split(":")[:2])))


def fault_behind(error: AssayError, stderr: str) -> Fault:
    """For what keeps a runner's reply from being an answer at all."""
    message = error.problem.message
    if re.match(r"the runner (reported an error|.* (without replying|after replying|after its last reply))", message):
        return crash(message.partition("\n")[0], f"{stderr}\n{message.partition(': ')[2]}")
    return Fault("broken rule", without_values(message.partition("; it begins")[0]), message)
