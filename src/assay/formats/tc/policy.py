"""Running one scenario, and judging or recording its answer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay import FAILED, AssayError, BrokenTest, ExecutionPolicy, Status, TestCase, TestSpec, Verdict
from assay.files.json_text import dump_json
from assay.files.text import MAX_FILE_BYTES
from assay.formats.tc import exits
from assay.formats.tc.folders import FolderScenario
from assay.formats.tc.hook_search import SUITE_FIXTURE
from assay.formats.tc.hooks import Hooks, exported_by_hooks
from assay.formats.tc.judging import judge
from assay.formats.tc.replies import Answer, read_answer, unwrap
from assay.formats.tc.runner import runner_command, suite_variables, with_project_variables
from assay.formats.tc.scenario import (
    EXIT,
    PERSISTENT_RUNNER,
    ROW,
    SKIPPED,
    STDOUT,
    Expectations,
    Findings,
    Given,
    Scenario,
    scenario_name,
)
from assay.formats.tc.settings import settings_of
from assay.process.capture import Whole
from assay.process.crashes import reports_a_crash
from assay.process.launch import last_line
from assay.process.supervisor import Child

if TYPE_CHECKING:
    from assay.formats.tc.persistent import PersistentRunner

# A larger value stands in `.tc-result` as a note of its size.
_MAX_RECORDED_CHARACTERS = 1 << 20


def scenario_of(spec: TestSpec, root: str) -> Scenario:
    if ROW not in spec.settings:
        return FolderScenario(spec.path, root, settings_of(spec.settings))
    from assay.formats.tc.rows import RowScenario

    return RowScenario(spec, root, settings_of(spec.settings))


class ScenarioPolicy(ExecutionPolicy):
    """Runs one scenario, and compares the runner's answer with what the scenario expects, or records it there."""

    def __init__(self, case: TestCase, scenario: Scenario | None = None, name: str = "") -> None:
        """`scenario` and its `name` take the place of the case's own."""
        self._settings = settings_of(case.spec.settings)
        self._name = name or scenario_name(case.spec)
        self._scenario = scenario or scenario_of(case.spec, case.request.root)
        self._variables = {"TC_SCENARIO": self._name, "TC_CASE_NAME": self._name, "TC_DATA_DIR": self._scenario.folder}
        self._hooks: Hooks | None = case.fixtures.get(SUITE_FIXTURE)
        self._runner: PersistentRunner | None = case.fixtures.get(PERSISTENT_RUNNER)
        self._folder: str | None = None
        """Where the runner starts, if that is a folder of its own."""
        self._given = Given("", "", None)
        self._expected = Expectations()

    def setup(self, case: TestCase) -> None:
        if reason := case.spec.settings.get(SKIPPED):
            self._hooks = None
            case.set_status(Status.SKIP, reason)
            return
        try:
            self._prepare(case)
        except AssayError as error:
            raise BrokenTest(*error.args) from None

    def _prepare(self, case: TestCase) -> None:
        scenario = self._scenario
        if self._settings.temporary_folder or scenario.needs_own_folder:
            self._folder = self._variables["TC_WORKSPACE"] = case.workspace.scratch()
            case.env["PWD"] = self._folder
            scenario.stage(self._folder)
        if self._hooks:
            for path in filter(None, (*self._hooks.named("before_each"), scenario.hook("setup"))):
                self._hooks.run(path, self._variables, case, self._hook_folder)
        exported = exported_by_hooks(case.fixtures)
        case.env.update(exported)
        case.env.update(suite_variables(case.spec.settings, case.request.root))
        case.env.update(self._variables)
        if self._settings.variables:
            case.env.update(with_project_variables(case.env, self._settings.variables, case.target, exported))
        self._given = scenario.given(case.workspace)
        case.set_input(self._given.title, self._given.text)
        # Read before the runner starts, so that nothing it writes can become its own expectation.
        self._expected = scenario.expectations(updating=case.request.update)
        if self._runner and (self._folder or self._given.arguments or self._expected.stderr or not self._given.path):
            message = "has arguments, files or an expected.err, which a persistent runner cannot serve"
            raise AssayError(message, case.spec.path, help="move it to a suite with runner=process")

    @property
    def _hook_folder(self) -> str | None:
        return self._folder if self._settings.temporary_folder else None

    def execute(self, case: TestCase, timeout_s: float | None = None) -> Child | Answer | None:
        given = self._given
        if self._runner:
            assert given.path
            limit_s, needs_json = timeout_s or case.timeout_s, self._expected.needs_json
            return self._runner.ask(case, self._name, given.path, given.text, limit_s, needs_json=needs_json)
        command = runner_command(case.spec.settings, case.request.root, case.target)
        if given.arguments is not None:
            command += given.arguments
        elif given.path:
            command.append(given.path)
        needs_stderr = self._expected.stderr or self._expected.is_new
        try:
            child = case.processes.run(
                command,
                env=case.env,
                cwd=self._folder,
                stdin=given.path or os.devnull,
                stdout=Whole(MAX_FILE_BYTES),
                stderr=Whole(MAX_FILE_BYTES) if needs_stderr else None,
                timeout_s=timeout_s,
            )
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        case.keep_output(child)
        return child

    def judge(self, case: TestCase, outcome: Child | Answer | None) -> Verdict:
        limit = f"{case.timeout_s * 1000:.0f} ms"
        if outcome is None:
            return Verdict(Status.TIMEOUT, f"timed out after {limit}, without a whole line in reply")
        answer = self.answer_of(outcome) if isinstance(outcome, Child) else outcome
        if answer.skipped:
            return Verdict(Status.SKIP, answer.skipped)
        code = answer.exit_code
        if code and str(code) != self._expected.exit_code:
            if code == self._settings.skip_exit_code:
                said = last_line(case.stderr)
                return Verdict(Status.SKIP, "the runner does not support this case" + (f": {said}" if said else ""))
            if code == exits.TIMED_OUT:
                reason = f"the runner exited with 124, which means a timeout (assay's limit is {limit})"
                return Verdict(Status.TIMEOUT, reason)
        if self._settings.check_faults and (verdict := self._judge_faults(case, outcome, answer)):
            return verdict
        try:
            return self._judge_or_record(case, answer)
        except AssayError:
            if answer.printed.strip():
                case.details["actual"] = _actual_for_result_file(answer)
            raise

    def answer_of(self, child: Child) -> Answer:
        assert isinstance(child.stdout, Whole)
        if problem := child.stdout.problem or child.stderr.problem:
            raise AssayError(f"the runner {problem}, and was ended")
        unique_keys = not self._settings.compares_text
        answer = read_answer(child.stdout.data(child.output_size), unique_keys=unique_keys or self._settings.unwrap)
        code = child.exit_code or 0
        if self._settings.unwrap and not answer.not_json and exits.is_expected(code, self._expected.exit_code):
            answer = unwrap(answer, self._name, unique_keys=unique_keys)
        elif self._settings.unwrap and answer.not_json and not code:
            raise answer.not_json
        answer.exit_code = code or answer.exit_code
        answer.folder = self._folder or ""
        if isinstance(child.stderr, Whole):
            answer.stderr = child.stderr.data()
        return answer

    def _judge_faults(self, case: TestCase, outcome: Child | Answer, answer: Answer) -> Verdict | None:
        """None if the scenario has expectations that are still to be compared."""
        from assay.formats.tc.faults import FaultFinder, read_schema

        schema = read_schema(case.spec.settings["suite"], "output", case.request.root)
        finder = FaultFinder(self._settings.check_faults == "json", schema)
        leaks = outcome.left_behind if isinstance(outcome, Child) else []
        if self._runner:
            leaks = self._runner.finish()
        if fault := finder.fault(answer, case.stderr, self._given.text, leaks):
            return Verdict(Status.FAIL, f"{fault.kind}: {fault.cause}")
        expected = self._expected
        asks_no_more = expected.exit_code == "any" and not (expected.answers or expected.stderr or expected.files)
        return Verdict(Status.PASS) if asks_no_more and not expected.is_unfinished else None

    def _judge_or_record(self, case: TestCase, answer: Answer) -> Verdict:
        expected = self._expected
        if answer.exit_code:
            self._refuse_crash(case, answer.exit_code)
        findings = judge(expected, answer, self._settings)
        if findings.fuzzy_score is not None:
            case.add_measurement("fuzzy_score", findings.fuzzy_score)
        if not (findings.reasons or answer.objection or expected.is_unfinished):
            return Verdict(Status.PASS)
        if case.request.update and not answer.objection and self._may_record(answer, findings):
            return self._record(case, answer, findings)
        self._refuse_no_answer(case, answer, findings)
        if expected.is_unfinished:
            raise AssayError(f"{answer.objection or 'the runner gave no answer'}, so nothing is recorded")
        case.differences = tuple(findings.differences)
        nearest = findings.nearest
        case.details["expected"] = _for_result_file(nearest.text, nearest.values or [nearest.text])
        case.details["actual"] = _actual_for_result_file(answer)
        return Verdict(Status.FAIL, "; ".join(filter(None, (answer.objection, *findings.reasons.values()))))

    def _exit_error(self, case: TestCase, code: int, remedy: str | None = None) -> AssayError:
        return exits.exit_error(code, case.stderr, self._given.text, remedy=remedy)

    def _refuse_crash(self, case: TestCase, code: int) -> None:
        """A program that died, or was never reached, must not pass for one that refused its input."""
        if exits.is_a_crash(code) and str(code) != self._expected.exit_code:
            raise self._exit_error(case, code)
        stderr = self._expected.stderr
        if exits.missing_code(case.stderr, self._given.text + (stderr.text if stderr else "")):
            raise self._exit_error(case, code)
        if self._expected.exit_code in ("nonzero", "any") and not stderr and reports_a_crash(case.stderr):
            remedy = f"that looks like a crash; if it is right, expect the exit code {code}"
            raise self._exit_error(case, code, remedy)

    def _refuse_no_answer(self, case: TestCase, answer: Answer, findings: Findings) -> None:
        """Raise AssayError where the case is an error, and not a failure."""
        expected = self._expected
        if EXIT in findings.reasons and expected.exit_code is None:
            place = "exit_code in its line" if ROW in case.spec.settings else "the scenario's expected.exit"
            is_meant = STDOUT not in findings.reasons and expected.answers
            raise self._exit_error(case, answer.exit_code, f"if that is right, say so in {place}" if is_meant else None)
        if answer.not_json and (expected.needs_json or expected.is_unfinished) and EXIT not in findings.reasons:
            if answer.exit_code and expected.exit_code == "any":
                raise self._exit_error(case, answer.exit_code)
            raise answer.not_json

    def _may_record(self, answer: Answer, findings: Findings) -> bool:
        expected = self._expected
        if not self._scenario.can_be_recorded or (answer.not_json and expected.needs_json):
            return False
        if expected.is_a_choice and STDOUT in findings.reasons:
            return False
        if expected.is_new:
            # A runner of JSON that prints nothing has most likely not been written yet.
            takes_json = self._given.title in ("input", "input.json")
            return bool(answer.printed.strip() or answer.exit_code or answer.folder or not takes_json)
        # Such a runner answers by exiting with 0, so what it prints as it fails must not replace a right answer.
        if EXIT in findings.reasons and expected.needs_json and not expected.has_own_exit_code:
            return STDOUT not in findings.reasons
        return True

    def _record(self, case: TestCase, answer: Answer, findings: Findings) -> Verdict:
        code = answer.exit_code
        # A pipeline exits with 0 after a crash. A runner that still answers in JSON has only logged one.
        is_text = answer.not_json or self._scenario.records_text(self._expected)
        has_crashed = (code or is_text) and reports_a_crash(case.stderr)
        if has_crashed or exits.is_a_crash(code) or code == exits.TIMED_OUT:
            raise self._exit_error(case, code, "that looks like a crash, and a crash is never recorded")
        recording = self._scenario.recording(case, self._expected, answer, findings)
        if self._runner:
            self._runner.record_once_sure(case, recording)
        else:
            recording.write()
        return Verdict(Status.PASS, recording.summary)

    def teardown(self, case: TestCase) -> None:
        if case.status in FAILED and self._given.is_a_copy:
            name = self._settings.input_file
            case.warn(f"{name} has CRLF, a BOM or UTF-16, so the runner was given a clean, temporary copy")
        if not self._hooks:
            return
        for hook in filter(None, (self._scenario.hook("teardown"), *reversed(self._hooks.named("after_each")))):
            self._hooks.run_or_warn(hook, self._variables, lambda problem: case.warn(str(problem)), self._hook_folder)
        self._hooks.end_scenario()


def _actual_for_result_file(answer: Answer) -> str:
    if not answer.not_json:
        return _for_result_file(answer.text, answer.values)
    text = answer.printed.decode(errors="replace")
    return _for_result_file(text, [text])


def _for_result_file(text: str, values: Sequence[Any]) -> str:
    """JSON text for `.tc-result`, with numbers as they were spelled. Several values become an array."""
    if len(text) > _MAX_RECORDED_CHARACTERS:
        return dump_json(f"({len(text):,} characters, too large to record)")
    return dump_json(values[0] if len(values) == 1 else values)
