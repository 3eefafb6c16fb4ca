"""Running one scenario, and judging or recording its answer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from assay import FAILED, AssayError, BrokenTest, ExecutionPolicy, Status, TestCase, Verdict
from assay.compare.matcher import Comparison, compare_sequences
from assay.compare.text import compare_whitespace_normalised, fuzzy_score
from assay.files.json_text import dump_json, parse_json
from assay.files.paths import absolute, refuse_misnamed
from assay.files.text import MAX_FILE_BYTES, decode, encode_like, read_bytes
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.tc.hooks import SUITE_FIXTURE, Hooks, exported_by_hooks
from assay.formats.tc.replies import Answer, read_output, unwrap
from assay.formats.tc.result_files import SHARED_EXPECTED
from assay.formats.tc.scenario import (
    ChecksNothing,
    JsonFile,
    clean_copy,
    exit_error,
    read_expected,
    read_json,
    refuse_vacuous,
    runner_command,
    scenario_name,
    settings_of,
    suite_variables,
)
from assay.formats.tc.settings import Settings, rules_of
from assay.formats.tc.source import PERSISTENT_RUNNER
from assay.process.capture import Whole
from assay.process.supervisor import Child

if TYPE_CHECKING:
    from assay.formats.tc.persistent import PersistentRunner

# What timeout(1) exits with.
_TIMED_OUT = 124


# A larger value stands in `.tc-result` as a note of its size.
_MAX_RECORDED_CHARACTERS = 1 << 20


class ScenarioPolicy(ExecutionPolicy):
    """Runs one scenario, and compares the runner's answer with `expected.json` or records it there."""

    def __init__(self, case: TestCase) -> None:
        self._settings = settings_of(case.spec.settings)
        self._shown = case.spec.path
        self._folder = absolute(self._shown, case.request.root)
        self._name = scenario_name(case.spec)
        self._variables = {"TC_SCENARIO": self._name, "TC_DATA_DIR": self._folder}
        self._hooks: Hooks | None = case.fixtures.get(SUITE_FIXTURE)
        self._runner: PersistentRunner | None = case.fixtures.get(PERSISTENT_RUNNER)
        self._input = f"{self._folder}/input.json"
        self._input_text = ""
        self._expected: JsonFile | None = None
        self._saved: bytes | None = None
        """What the expected file held when the case began."""

    def setup(self, case: TestCase) -> None:
        if self._hooks:
            try:
                self._hooks.run("before_each", self._variables, case)
            except AssayError as error:
                raise BrokenTest(*error.args) from None
        case.env.update(exported_by_hooks(case.fixtures))
        case.env.update(suite_variables(case.spec.settings, case.request.root))
        case.env.update(self._variables)
        given = read_json(self._input, f"{self._shown}/input.json")
        self._input_text = given.text
        case.set_input("input.json", given.text)
        # Read before the runner starts, so that nothing it writes can become its own expectation.
        self._read_expected(case)
        if b"\r" in given.saved or given.text.encode() != given.saved:
            self._input = clean_copy(self._folder, given.text.replace("\r\n", "\n"), case.workspace)

    def _read_expected(self, case: TestCase) -> None:
        """Under --update, a file that is missing or blank, or checks nothing, is one that is still to be written."""
        path = f"{self._folder}/expected.json"
        shown = f"{self._shown}/expected.json"
        if case.request.update:
            if not os.path.lexists(path):
                refuse_misnamed(path, shown)
                return
            self._saved = read_bytes(path, shown)
            if not decode(self._saved, shown).strip():
                return
        try:
            self._expected = read_expected(path, shown, self._settings)
        except ChecksNothing:
            if not case.request.update:
                raise

    def execute(self, case: TestCase) -> Child | Answer | None:
        if self._runner:
            return self._runner.ask(case, self._name, self._input, self._input_text)
        command = [*runner_command(case.spec.settings, case.request.root, case.target), self._input]
        try:
            child = case.processes.run(command, env=case.env, stdin=self._input, stdout=Whole(MAX_FILE_BYTES))
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        case.keep_output(child)
        return child

    def judge(self, case: TestCase, outcome: Child | Answer | None) -> Verdict:
        limit = f"{case.timeout_s * 1000:.0f} ms"
        if outcome is None:
            return Verdict(Status.TIMEOUT, f"timed out after {limit}, without a whole line in reply")
        if isinstance(outcome, Child) and outcome.exit_code == _TIMED_OUT:
            return Verdict(
                Status.TIMEOUT,
                f"the runner exited with 124, which means a timeout (assay's limit is {limit})",
            )
        answer = self._answer(case, outcome) if isinstance(outcome, Child) else outcome
        if self._expected:
            verdict = _judge(case, self._settings, self._expected, answer)
            if verdict.status is Status.PASS or not case.request.update or answer.objection:
                return verdict
        if answer.objection:
            raise AssayError(f"{answer.objection}, so nothing is recorded")
        case.differences = ()
        case.details = {}
        return self._record(case, answer)

    def _record(self, case: TestCase, answer: Answer) -> Verdict:
        path = f"{self._folder}/expected.json"
        shown = f"{self._shown}/expected.json"
        if os.path.realpath(path) == os.path.realpath(f"{self._folder}/input.json"):
            raise NotRecorded("not recorded: it is also the input", shown, help="replace the link with a file")
        if other := case.shared.get(SHARED_EXPECTED, {}).get(case.spec.id):
            remedy = "give each a file of its own, or update one of them alone"
            raise NotRecorded(f"not recorded: through a link, it is also what {other} expects", shown, help=remedy)
        content = _updated(shown, self._settings, self._expected, answer)
        write = partial(record, path, replacing(self._saved, content), case.request.secrets)
        if self._runner:
            self._runner.record_once_sure(case, write)
        else:
            write()
        action = "updated" if self._expected else "created"
        return Verdict(Status.PASS, f"{action} {shown}")

    def _answer(self, case: TestCase, child: Child) -> Answer:
        assert isinstance(child.stdout, Whole)
        if child.stdout.problem:
            raise AssayError(f"the runner {child.stdout.problem}, and was ended")
        unique_keys = not self._settings.compares_text
        try:
            output = child.stdout.data(child.output_size)
            answer = read_output(output, unique_keys=unique_keys or self._settings.unwrap)
        except AssayError:
            if case.stdout.strip():
                case.details["actual"] = dump_json(case.stdout)
            if not child.exit_code:
                raise
            raise exit_error(child.exit_code, case.stderr, self._input_text) from None
        if child.exit_code:
            case.details["actual"] = _for_result_file(answer.text, answer.values)
            raise exit_error(child.exit_code, case.stderr, self._input_text)
        if self._settings.unwrap:
            return unwrap(answer, self._name, unique_keys=unique_keys)
        return answer

    def teardown(self, case: TestCase) -> None:
        if case.status in FAILED and os.path.dirname(self._input) != self._folder:
            case.warn("input.json has CRLF, a BOM or UTF-16, so the runner was given a clean, temporary copy")
        if self._hooks:
            self._hooks.run_or_warn("after_each", self._variables, lambda problem: case.warn(str(problem)))


def _judge(case: TestCase, settings: Settings, expected: JsonFile, answer: Answer) -> Verdict:
    comparison = _compare(settings, expected, answer)
    passed = not comparison.total
    places = "place" if comparison.total == 1 else "places"
    reason = f"the output differs from expected.json in {comparison.total} {places}"
    if settings.comparison == "fuzzy":
        threshold = settings.fuzzy_threshold
        score = 1.0 if passed else fuzzy_score(expected.values, answer.values, rules_of(settings), threshold)
        case.add_measurement("fuzzy_score", score)
        passed = score >= threshold
        reason = f"the fuzzy score {int(score * 10000) / 10000:g} is below {threshold:g}: {reason}"
    reasons = []
    if answer.objection:
        reasons.append(answer.objection)
    if not passed:
        reasons.append(reason)
    if not reasons:
        return Verdict(Status.PASS)
    case.differences = comparison.differences
    case.details["expected"] = _for_result_file(expected.text, expected.values)
    case.details["actual"] = _for_result_file(answer.text, answer.values)
    return Verdict(Status.FAIL, "; ".join(reasons))


def _compare(settings: Settings, expected: JsonFile, answer: Answer) -> Comparison:
    if settings.compares_text:
        return compare_whitespace_normalised(expected.text, answer.text)
    return compare_sequences(expected.values, answer.values, rules_of(settings))


def _for_result_file(text: str, values: Sequence[Any]) -> str:
    """JSON text for `.tc-result`, with numbers as they were spelled. Several values become an array."""
    if len(text) > _MAX_RECORDED_CHARACTERS:
        return dump_json(f"({len(text):,} characters, too large to record)")
    return dump_json(values[0] if len(values) == 1 else values)


def _updated(shown: str, settings: Settings, expected: JsonFile | None, answer: Answer) -> bytes:
    """The new content of an expected file."""
    old = expected or JsonFile(saved=b"", text="", values=[])
    if not settings.compares_text:
        from assay.compare.update import updated_json

        text = updated_json(old.text, answer.values, rules_of(settings))
        refuse_vacuous(parse_json(text, shown), shown, settings)
    elif "\r\n" in old.text:
        text = answer.text.replace("\r\n", "\n").replace("\n", "\r\n")
    else:
        text = answer.text
    return encode_like(text, old.saved)
