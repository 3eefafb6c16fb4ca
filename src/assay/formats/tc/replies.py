"""What a runner answered, however it was run."""

import json
from typing import Any

from assay import AssayError
from assay.files.json_text import RepeatedKey, dump_json, parse_json
from assay.files.text import decode

STATUSES = ("pass", "fail", "error", "skip")
LONGEST_MESSAGE = 1000


class Answer:
    """What a runner gave for one scenario."""

    def __init__(self, text: str | None, values: list[Any], printed: bytes | None = None) -> None:
        """Without a text, there is one value."""
        self._text = text
        self._printed = printed
        self.values = values
        self.not_json: AssayError | None = None
        """Why there are no values."""
        self.exit_code = 0
        self.stderr = b""
        self.folder = ""
        """Where it ran, if that was a folder of its own."""
        self.objection: str | None = None
        """Set if the runner itself says that the scenario failed."""
        self.skipped: str | None = None
        """Set if it says that it does not support the scenario."""

    @property
    def text(self) -> str:
        """That of its JSON values."""
        if self._text is None:
            self._text = dump_json(self.values[0])
        return self._text

    @property
    def printed(self) -> bytes:
        return self.text.encode() if self._printed is None else self._printed


def read_answer(output: bytes, what: str = "the runner's output", *, unique_keys: bool = True) -> Answer:
    """The answer in an output that may be JSON or not."""
    try:
        return read_json_answer(output, what, unique_keys=unique_keys)
    except AssayError as error:
        answer = Answer("", [], output)
        answer.not_json = error
        return answer


def read_json_answer(output: bytes, what: str, *, unique_keys: bool = True) -> Answer:
    if not output.strip():
        raise AssayError(f"{what} is empty, where JSON was expected", help="print the result to stdout")
    try:
        if len(output) == 2 and 0 in output:
            # A digit and a stray NUL would pass for that digit in UTF-16.
            raise AssayError("it holds a NUL byte")
        text = decode(output, what)
        return Answer(text, parse_json(text, what, unique_keys=unique_keys), output)
    except RepeatedKey as error:
        remedy = "print each key once; comparison=whitespace_norm compares such output as text"
        raise AssayError(f"in {what}, at line {error.problem.line}, {error.problem.message}", help=remedy) from None
    except AssayError as error:
        problem = error.problem
        place = f" at line {problem.line}" if problem.line else ""
        start = output[:120].decode(errors="replace")
        raise AssayError(
            f"{what} is not JSON{place}: {problem.message}; it begins {start!r}",
            help="stdout is for the result alone: print everything else to stderr. To expect text, use expected.txt",
        ) from None


def unwrap(reply: Answer, scenario: str, *, unique_keys: bool) -> Answer:
    """The `output` inside a reply that also has a `status`."""
    fields = reply.values[0]
    shape = 'a reply is one object, like {"status": "pass", "output": "{\\"sum\\": 3}"}'
    if len(reply.values) > 1 or not isinstance(fields, dict) or fields.get("status") not in STATUSES:
        message = f"the runner's reply has no status of pass, fail, error or skip: {reply.text[:120]!r}"
        raise AssayError(message, help=shape)
    if fields.get("scenario", scenario) != scenario:
        raise AssayError(f"the runner answered for the scenario {json.dumps(fields['scenario'])[:120]}, not this one")
    said = f": {str(fields['error'])[:LONGEST_MESSAGE]}" if fields.get("error") else ""
    if fields["status"] == "error":
        raise AssayError(f"the runner reported an error{said}")
    exit_code = fields.get("exit_code", 0)
    if type(exit_code) is not int:
        raise AssayError(f"the exit_code in the runner's reply is {dump_json(exit_code)[:120]}", help="give a number")
    if "output" not in fields and not exit_code and fields["status"] != "skip":
        raise AssayError(f"the runner's reply has no output{said}", help=shape)
    output = fields.get("output", "")
    if isinstance(output, str):
        printed = output.encode(errors="backslashreplace")
        answer = read_answer(printed, "the output in the runner's reply", unique_keys=unique_keys)
    else:
        answer = Answer(None, [output])
    answer.exit_code = exit_code
    if fields["status"] == "fail":
        answer.objection = f"the runner reported a failure{said}"
    if fields["status"] == "skip":
        answer.skipped = f"the runner does not support this case{said}"
    return answer
