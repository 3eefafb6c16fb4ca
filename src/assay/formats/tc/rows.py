"""A scenario that is a line of a table, and what --update makes of such a line."""

from functools import partial
from typing import Any

from assay import ExecutionSpace, TestCase, TestSpec
from assay.files.json_text import dump_json, parse_json
from assay.files.paths import absolute
from assay.files.writing import NotRecorded
from assay.formats.tc.discovery import TABLE_SUFFIX
from assay.formats.tc.replies import Answer
from assay.formats.tc.scenario import (
    EXIT,
    ROW,
    SHARED_EXPECTED,
    STDOUT,
    TABLE_WRITER,
    ChecksNothing,
    Expectations,
    Expected,
    Findings,
    Given,
    Recording,
    Scenario,
    demands_failure,
    refuse_vacuous,
)
from assay.formats.tc.settings import Settings, rules_of
from assay.formats.tc.table_writer import LineChange, TableWriter
from assay.formats.tc.tables import exit_code_of, fields_of


class RowScenario(Scenario):
    def __init__(self, spec: TestSpec, root: str, settings: Settings) -> None:
        self.folder = absolute(spec.path, root).rpartition("/")[0]
        self._spec = spec
        self._settings = settings
        self._line: str = spec.settings[ROW]
        self._fields = fields_of(self._line)
        self.can_be_recorded = spec.path.endswith(TABLE_SUFFIX)

    def given(self, space: ExecutionSpace | None) -> Given:
        text = dump_json(self._fields["input"])
        path = None
        if space:
            path = f"{space.scratch()}/{self._settings.input_file}"
            with open(path, "wb") as file:
                file.write(f"{text}\n".encode())
        return Given("input", text, path, self._settings.arguments)

    def expectations(self, *, updating: bool) -> Expectations:
        fields = self._fields
        expected = Expectations(exit_code=exit_code_of(fields, self._settings.exit_code))
        expected.has_own_exit_code = fields.get("exit_code") is not None
        expected.is_a_choice = "expected_one_of" in fields
        if expected.is_a_choice:
            values = {f"expected_one_of[{index}]": value for index, value in enumerate(fields["expected_one_of"])}
        else:
            values = {"expected": fields["expected"]} if "expected" in fields else {}
        expected.needs_json = bool(values)
        for name, value in values.items():
            try:
                if not demands_failure(expected.exit_code):
                    refuse_vacuous([value], self._spec.path, self._settings, self._spec.line)
            except ChecksNothing:
                if expected.is_a_choice or not (updating and self.can_be_recorded):
                    raise
                expected.is_unfinished = True
            else:
                expected.answers.append(Expected(name, b"", dump_json(value), [value]))
        if not (values or demands_failure(expected.exit_code)):
            if not updating:
                raise ChecksNothing("this case expects nothing", self._spec.path, self._spec.line)
            expected.is_new = expected.is_unfinished = True
        return expected

    def recording(self, case: TestCase, expected: Expectations, answer: Answer, findings: Findings) -> Recording:
        line = self._line
        is_a_silent_failure = answer.exit_code and not answer.printed and not expected.needs_json
        if (expected.is_unfinished or STDOUT in findings.reasons) and not is_a_silent_failure:
            line = _with_field(line, "expected", self._updated(expected, answer))
        if EXIT in findings.reasons or (expected.is_new and is_a_silent_failure):
            line = _with_field(line, "exit_code", answer.exit_code)
        if not ("expected" in fields_of(line) or expected.is_a_choice or answer.exit_code):
            line = _with_field(line, "expected", self._updated(expected, answer))
        if case.request.secrets.added_to(self._line.encode(), line.encode()):
            remedy = "put a pattern in its place by hand, or keep it out of the output"
            raise NotRecorded(
                "not recorded: the new line holds a secret", self._spec.path, self._spec.line, help=remedy
            )
        if other := case.shared.get(SHARED_EXPECTED, {}).get(self._spec.path):
            remedy = "give each suite a table of its own, or update one of them alone"
            raise NotRecorded(f"not recorded: through a link, it is also {other}", self._spec.path, help=remedy)
        writer: TableWriter = case.fixtures[TABLE_WRITER]
        change = LineChange(self._line, line, case.record_later())
        summary = f"updated {self._spec.path}:{self._spec.line}"
        return Recording(summary, partial(writer.add, self._spec.path, change), is_queued=True)

    def _updated(self, expected: Expectations, answer: Answer) -> Any:
        from assay.compare.update import updated_json

        if answer.not_json:
            raise answer.not_json
        if len(answer.values) > 1:
            message = f"not recorded: the runner printed {len(answer.values)} values, and a line holds one"
            raise NotRecorded(message, self._spec.path, self._spec.line, help="print them as one array")
        if self._settings.compares_text:
            return answer.values[0]
        old = expected.answers[0].text if expected.answers else None
        values = parse_json(updated_json(old, answer.values, rules_of(self._settings)), self._spec.path)
        if not answer.exit_code:
            refuse_vacuous(values, self._spec.path, self._settings, self._spec.line)
        return values[0]


def _with_field(line: str, key: str, value: Any) -> str:
    """The line, of which nothing else changes."""
    from assay.files.located import spans_of

    members = spans_of(line, depth=1)[0].children
    colon = line[members[0].key_end : members[0].start]
    text = dump_json(value)
    if colon != ":":
        text = dump_json(value, indent="").replace(",\n", ", ").replace("\n", "")
    for member in members:
        if member.key == key:
            return line[: member.start] + text + line[member.end :]
    comma = line[members[0].end : members[1].lead]
    end = members[-1].end
    return f'{line[:end]}{comma}"{key}"{colon}{text}{line[end:]}'
