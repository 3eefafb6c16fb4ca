"""What a runner answered, however it was run."""

import json
from typing import Any

from assay import AssayError
from assay.files.json_text import RepeatedKey, dump_json, parse_json
from assay.files.text import decode


class Answer:
    """The JSON values that a runner gave for one scenario."""

    def __init__(self, text: str | None, values: list[Any]) -> None:
        """Without a text, there is one value."""
        self._text = text
        self.values = values
        self.objection: str | None = None
        """Set if the runner itself says that the scenario failed."""

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = dump_json(self.values[0])
        return self._text


def read_output(output: bytes, what: str = "the runner's output", *, unique_keys: bool = True) -> Answer:
    if not output.strip():
        raise AssayError(f"{what} is empty, where JSON was expected", help="print the result to stdout")
    try:
        if len(output) == 2 and 0 in output:
            # A digit and a stray NUL would pass for that digit in UTF-16.
            raise AssayError("it holds a NUL byte")
        text = decode(output, what)
        return Answer(text, parse_json(text, what, unique_keys=unique_keys))
    except RepeatedKey as error:
        remedy = "print each key once; comparison=whitespace_norm compares such output as text"
        raise AssayError(f"in {what}, at line {error.problem.line}, {error.problem.message}", help=remedy) from None
    except AssayError as error:
        problem = error.problem
        place = f" at line {problem.line}" if problem.line else ""
        start = output[:120].decode(errors="replace")
        raise AssayError(
            f"{what} is not JSON{place}: {problem.message}; it begins {start!r}",
            help="stdout is for the result alone: print everything else to stderr",
        ) from None


def unwrap(reply: Answer, scenario: str, *, unique_keys: bool) -> Answer:
    """The `output` inside a reply that also has a `status`."""
    fields = reply.values[0]
    shape = 'a reply is one object, like {"status": "pass", "output": "{\\"sum\\": 3}"}'
    if len(reply.values) > 1 or not isinstance(fields, dict) or fields.get("status") not in ("pass", "fail", "error"):
        raise AssayError(f"the runner's reply has no status of pass, fail or error: {reply.text[:120]!r}", help=shape)
    if fields.get("scenario", scenario) != scenario:
        raise AssayError(f"the runner answered for the scenario {json.dumps(fields['scenario'])[:120]}, not this one")
    said = f": {str(fields['error'])[:1000]}" if fields.get("error") else ""
    if fields["status"] == "error":
        raise AssayError(f"the runner reported an error{said}")
    if "output" not in fields:
        raise AssayError(f"the runner's reply has no output{said}", help=shape)
    output = fields["output"]
    if isinstance(output, str):
        answer = read_output(
            output.encode(errors="backslashreplace"), "the output in the runner's reply", unique_keys=unique_keys
        )
    else:
        answer = Answer(None, [output])
    if fields["status"] == "fail":
        answer.objection = f"the runner reported a failure{said}"
    return answer
