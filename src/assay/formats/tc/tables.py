"""Tables of cases: one JSON object a line, from a file or from a command."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from assay import AssayError, Problem, suggestion
from assay.files.json_text import RepeatedKey, dump_json, parse_json
from assay.files.text import MAX_FILE_BYTES, decode
from assay.formats.tc import settings as keys
from assay.formats.tc.scenario import demands_failure
from assay.process.capture import Whole
from assay.process.launch import describe_exit, last_words
from assay.process.limits import COLLECT_TIMEOUT_VARIABLE, collect_timeout
from assay.process.processes import Processes

_FIELDS = ("name", "input", "expected", "expected_one_of", "exit_code", "tags", "skip")
_EXAMPLE = 'write one object on each line, like {"name": "adds", "input": [1, 2], "expected": 3}'
_LONGEST_NAME = 1000


class Row(NamedTuple):
    line: int
    text: str
    name: str
    tags: list[str]
    skipped: str
    """Why, if it is."""


def rows_in(text: str, shown: str, default_exit_code: str | None, *, updating: bool) -> Iterator[Row]:
    """Under --update, a line needs no expectation yet."""
    lines_by_name: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t\r")
        if not line:
            continue
        try:
            fields = fields_of(line)
            row = Row(number, line, _name(fields), _tags(fields), _why_skipped(fields))
            _check_expectation(fields, default_exit_code, may_lack_one=updating or bool(row.skipped))
        except AssayError as error:
            raise AssayError(error.problem.message, shown, number, help=error.problem.help) from None
        first = lines_by_name.setdefault(row.name, number)
        if first != number:
            message = f"the name {row.name[:80]!r} is given twice, first on line {first}"
            raise AssayError(message, shown, number, help="give each case a name of its own")
        yield row
    if not lines_by_name:
        raise AssayError("holds no case", shown, help=_EXAMPLE)


def fields_of(line: str) -> dict[str, Any]:
    if line.startswith("["):
        raise AssayError("this line is not one JSON object: it begins an array", help=_EXAMPLE)
    try:
        values = parse_json(line, "", unique_keys=True)
    except RepeatedKey as error:
        # The parser was given this line alone, so its count of lines means nothing.
        raise AssayError(error.problem.message.removesuffix(", first on line 1"), help=error.problem.help) from None
    except AssayError as error:
        is_spread = "ends in the middle" in error.problem.message
        raise AssayError(error.problem.message, help=_EXAMPLE if is_spread else error.problem.help) from None
    if len(values) > 1 and "\r" in line:
        raise AssayError("the lines end in a bare CR", help="save the file with LF or CRLF line ends")
    fields = values[0]
    if len(values) > 1 or not isinstance(fields, dict):
        raise AssayError("this line is not one JSON object", help=_EXAMPLE)
    for key in fields:
        if key not in _FIELDS:
            remedy = suggestion(key.lower(), _FIELDS, f"the fields are {', '.join(_FIELDS)}")
            raise AssayError(f"unknown field {key[:80]!r}", help=remedy)
    for key in ("name", "input"):
        if key not in fields:
            raise AssayError(f"this case has no {key}", help=_EXAMPLE)
    return fields


def exit_code_of(fields: Mapping[str, Any], default: str | None) -> str | None:
    if fields.get("exit_code") is None:
        return default
    text = fields["exit_code"] if isinstance(fields["exit_code"], str) else dump_json(fields["exit_code"])
    code: str = keys.convert("exit_code", text, keys.exit_code, None)
    return code


def _name(fields: Mapping[str, Any]) -> str:
    name = fields["name"]
    if not isinstance(name, str) or not name.strip():
        raise AssayError(f"the name is {dump_json(name)[:80]}", help="give text that is not blank")
    if len(name) > _LONGEST_NAME:
        raise AssayError(f"the name is longer than the limit of {_LONGEST_NAME:,} characters", help="shorten it")
    if name.isprintable():
        return name
    # Other people's suites name cases after their inputs, line breaks and all.
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def _tags(fields: Mapping[str, Any]) -> list[str]:
    tags = fields.get("tags")
    if tags is None:
        return []
    if not (isinstance(tags, list) and all(isinstance(tag, str) and tag and tag.isprintable() for tag in tags)):
        raise AssayError(f"tags is {dump_json(tags)[:80]}", help='write a list of words, like ["slow"]')
    return tags


def _why_skipped(fields: Mapping[str, Any]) -> str:
    skip = fields.get("skip")
    if skip is None or skip is False:
        return ""
    if skip is True:
        return "its line says to skip it"
    if not isinstance(skip, str) or skip.strip().lower() in ("", "false", "no", "0"):
        raise AssayError(f"skip is {dump_json(skip)[:80]}", help="write true, false, or the reason in quotes")
    return skip


def _check_expectation(fields: Mapping[str, Any], default_exit_code: str | None, *, may_lack_one: bool) -> None:
    exit_code = exit_code_of(fields, default_exit_code)
    if "expected_one_of" in fields:
        if "expected" in fields:
            raise AssayError("this case has both expected and expected_one_of", help="keep one")
        if not (isinstance(fields["expected_one_of"], list) and fields["expected_one_of"]):
            raise AssayError("expected_one_of holds no answer", help="write a list of the right answers")
    elif not ("expected" in fields or may_lack_one or demands_failure(exit_code)):
        remedy = "give it expected, expected_one_of, or an exit_code that is not 0; for a file, --update records one"
        raise AssayError("this case expects nothing", help=remedy)


def printed_rows(
    command: str, folder: str, shown: str, env: Mapping[str, str], processes: Processes, default_exit_code: str | None
) -> list[Row]:
    """The cases that a suite's `cases` command prints. `shown` is where it is set."""
    # A step that fails in the middle would leave cases out.
    argv = ["bash", "-e", "-o", "pipefail", "-c", command]
    output = Whole(MAX_FILE_BYTES)
    # Just inside the limit on collecting, so that the message can name the command.
    child = processes.run(argv, env=env, cwd=folder, stdout=output, timeout_s=collect_timeout() * 0.9)
    subject = "the `cases` command"
    if child.timed_out:
        raise AssayError(f"{subject} took too long", shown, help=f"{COLLECT_TIMEOUT_VARIABLE}=SECONDS allows it longer")
    if output.problem:
        raise AssayError(f"{subject} {output.problem}", shown, help="divide the cases among suites")
    if child.exit_code:
        said = last_words(child.stderr.text())
        message = f"{subject} {describe_exit(child.exit_code)}" + (f": {said}" if said else "")
        raise AssayError(message, shown, help="it is run by bash -e -o pipefail, in the suite's folder")
    try:
        return list(rows_in(decode(output.data(), shown), shown, default_exit_code, updating=False))
    except AssayError as error:
        problem: Problem = error.problem
        if problem.line is None:
            raise AssayError(f"{subject} printed no case", shown, help=_EXAMPLE) from None
        raise AssayError(
            f"in line {problem.line} from {subject}: {problem.message}", shown, help=problem.help
        ) from None
