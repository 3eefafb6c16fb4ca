"""One suite in a search: comparing two targets' answers by its rules, and writing a finding as a suite."""

import contextlib
import dataclasses
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hypothesis.strategies import SearchStrategy

import assay
from assay import AssayError, Fault, Finding, Fuzzer, NotCompared, Request, Subject, TestCase, TestSpec, freeze
from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.formats.tc.discovery import EXPECTED_ERROR, EXPECTED_EXIT, EXPECTED_FILES, EXPECTED_TEXT
from assay.formats.tc.faults import FaultFinder, read_schema, without_values
from assay.formats.tc.fuzz.asking import INPUT_FOLDER, SCENARIO, Outcome, Runner, Turns
from assay.formats.tc.fuzz.expecting import Expecter, Unsteady, usual_patterns
from assay.formats.tc.fuzz.inputs import Input, Inputs, example_of
from assay.formats.tc.hook_search import SUITE_FIXTURE
from assay.formats.tc.judging import judge
from assay.formats.tc.policy import scenario_of
from assay.formats.tc.replies import read_answer
from assay.formats.tc.scenario import EXIT, ON_DEMAND, ROW, ROW_NAME, SKIPPED, TABLE_WRITER, Expectations, Findings
from assay.formats.tc.settings import Settings, rules_of, settings_of
from assay.inputs.schemas import valid_values

_SHOWN_DIFFERENCES = 5


def fuzzers(request: Request, specs: Sequence[TestSpec]) -> Iterator[Fuzzer]:
    """One for each runner. The scenarios of a suite with `runs_as`, such as earlier findings, count as its host's."""
    by_suite: dict[str, list[TestSpec]] = {}
    for spec in sorted(specs, key=lambda spec: "runs_as" in spec.settings):
        if SKIPPED not in spec.settings:
            by_suite.setdefault(spec.settings["suite"], []).append(spec)
    for own in by_suite.values():
        # Were earlier findings examples too, a seed would give another search each time.
        yield SuiteFuzzer(request.root, [spec for spec in own if "runs_as" not in spec.settings] or own)


class SuiteFuzzer(Fuzzer):
    def __init__(self, root: str, specs: Sequence[TestSpec]) -> None:
        self._suite = specs[0].settings["suite"]
        super().__init__(self._suite, _model(specs[0]))
        self._root = root
        self._settings = settings = settings_of(specs[0].settings)
        self.slice_size = 500 if settings.runner == "persistent" else 50
        scenarios = [scenario_of(spec, root) for spec in specs]
        # A scenario that is still to be recorded is as good an example as any.
        expectations = [scenario.expectations(updating=True) for scenario in scenarios]
        examples = [example_of(*one, settings, root) for one in zip(specs, scenarios, expectations, strict=True)]
        schema = self._input_schema()
        self._inputs = Inputs(examples, schema, settings)
        self.uses_hypothesis_shrinker = schema is not None
        self._finder = FaultFinder(_answers_in_json(expectations), read_schema(self._suite, "output", root))
        self._patterns = {} if settings.compares_text else usual_patterns(expectations, rules_of(settings))
        self._takes_any_failure = any(expected.exit_code == "nonzero" for expected in expectations)
        self._turns = Turns()

    def _input_schema(self) -> object:
        schema = read_schema(self._suite, "input", self._root)
        try:
            if schema is not None:
                valid_values(schema)
        except AssayError as error:
            shown = os.path.normpath(f"{self._suite}/input.schema.json")
            raise AssayError(error.problem.message, shown, help=error.problem.help) from None
        return schema

    def open(self, case: TestCase) -> Subject:
        return Runner(case, self._finder, self._turns)

    def strategy(self, subject: Subject) -> SearchStrategy[Input]:
        return self._inputs.strategy()

    def first_inputs(self, subject: Subject) -> Sequence[Input]:
        return self._inputs.first()

    def smaller(self, input: Input) -> Iterable[Input]:
        return self._inputs.smaller(input)

    def describe(self, input: Input) -> str:
        texts = {name: content.decode(errors="replace") for name, content in input.files().items()}
        if input.kind.encoding == "json" and not input.kind.has_arguments:
            return texts[input.kind.file].strip()
        return ", ".join(f"{name}: {text!r}" for name, text in texts.items())

    def compare(self, input: Input, expected: Sequence[assay.Answer], actual: assay.Answer) -> Fault | None:
        runs: list[Outcome] = [answer.value for answer in expected]
        got: Outcome = actual.value
        if got.is_skipped or any(run.is_skipped for run in runs):
            raise NotCompared("a target skipped it")
        if got in runs:
            return None
        try:
            wanted, settings = self._expectations(input, runs)
        except Unsteady as error:
            # If even the scenarios cannot be compared, the search would find nothing whatever the target did.
            if self._inputs.is_an_example(input):
                raise
            raise NotCompared(error.problem.message) from None
        answer = read_answer(got.stdout, unique_keys=not settings.compares_text)
        answer.exit_code, answer.stderr = got.exit_code, got.stderr
        findings = judge(wanted, answer, settings, written=dict(got.files))
        return _difference(findings, expected[0], actual) if findings.reasons else None

    def _expectations(self, input: Input, runs: Sequence[Outcome]) -> tuple[Expectations, Settings]:
        settings = self._settings
        # The input's folder varies, so a pattern takes its place.
        moved = (run.replaced(INPUT_FOLDER, folder) for run in runs for folder in (b"here", b"there"))
        runs = list(dict.fromkeys(moved))
        if settings.compares_text and len({(run.stdout, run.stderr, run.files) for run in runs}) > 1:
            # It knows no patterns, so it could not leave out what varies.
            settings = settings._replace(comparison="semantic_json")
        expect = Expecter(settings, self._patterns).expected
        stdout = expect("the reference's", [run.stdout for run in runs], as_json=self._finder.needs_json)
        wanted = Expectations([stdout], self._exit_code({run.exit_code for run in runs}))
        if input.kind.checks_stderr:
            wanted.stderr = expect(EXPECTED_ERROR, [run.stderr for run in runs], as_json=False)
        written = [dict(run.files) for run in runs]
        wanted.files = {
            path: expect(f"{EXPECTED_FILES}/{path}", [files[path] for files in written], as_json=path.endswith(".json"))
            for path in written[0]
            if all(path in files for files in written)
        }
        return wanted, settings

    def _exit_code(self, codes: set[int]) -> str:
        if self._settings.exit_code == "any" or (len(codes) > 1 and 0 in codes):
            return "any"
        if len(codes) > 1 or (self._takes_any_failure and 0 not in codes):
            return "nonzero"
        return str(min(codes))

    def files(self, finding: Finding, folder: str) -> Mapping[str, str | bytes]:
        input: Input = finding.input
        settings = self._settings
        files = {**self._files_beside(input), **input.files()}
        config: dict[str, object] = {
            "runs_as": os.path.relpath(absolute(self._suite, self._root), f"{folder}/{finding.name}"),
            "input_file": settings.input_file,
            "expected_file": "expected.json",
        }
        if settings.scenario_hooks:
            config["scenario_hooks"] = "true"
        if input.kind.checked_files:
            config["temporary_folder"] = "true"
        if finding.fault.kind == "hang":
            config["timeout"] = math.ceil(finding.timeout_s)
        if finding.fault.kind != "difference":
            config["check_faults"] = "json" if self._finder.needs_json else "text"
        files[EXPECTED_EXIT] = b"any\n"
        runs: list[Outcome] = [answer.value for answer in finding.expected]
        # Without an answer to copy, the case asks only that the runner does not break.
        with contextlib.suppress(Unsteady):
            if runs and not any(run.is_skipped for run in runs):
                wanted, compared_by = self._expectations(input, runs)
                files |= _expected_files(wanted)
                if compared_by.comparison != settings.comparison:
                    config["comparison"] = compared_by.comparison
        return {
            f"{finding.name}/.tc-config": "".join(f"{key}={value}\n" for key, value in config.items()),
            **{f"{finding.name}/data/{SCENARIO}/{name}": _for_the_engine(data) for name, data in files.items()},
        }

    def _files_beside(self, input: Input) -> dict[str, bytes]:
        files = {}
        for shown in input.kind.beside:
            top = absolute(shown, self._root)
            below = [
                f"{folder}/{name}"
                for folder, folders, names in os.walk(top, followlinks=True)
                for name in (names if names or folders else [".gitkeep"])
            ]
            for path in below or [top]:
                name = os.path.relpath(path, os.path.dirname(top))
                files[name] = read_bytes(path, shown) if os.path.exists(path) else b""
        return files


def _model(spec: TestSpec) -> TestSpec:
    """The case that the search runs as."""
    fixtures = tuple(
        dataclasses.replace(fixture, settings=freeze({**fixture.settings, ON_DEMAND: True}))
        if fixture.kind == SUITE_FIXTURE
        else fixture
        for fixture in spec.fixtures
        if fixture.kind != TABLE_WRITER
    )
    settings = {key: value for key, value in spec.settings.items() if key not in (ROW, ROW_NAME)}
    return dataclasses.replace(spec, fixtures=fixtures, settings=freeze(settings))


def _answers_in_json(expectations: Sequence[Expectations]) -> bool:
    answers = [answer for expected in expectations for answer in expected.answers if answer.text]
    return bool(answers) and all(answer.values is not None for answer in answers)


def _expected_files(wanted: Expectations) -> dict[str, bytes]:
    (stdout,) = wanted.answers
    files = {EXPECTED_TEXT if stdout.values is None else "expected.json": stdout.saved}
    files[EXPECTED_EXIT] = f"{wanted.exit_code}\n".encode()
    return files | {one.name: one.saved for one in filter(None, (wanted.stderr, *wanted.files.values()))}


def _for_the_engine(content: bytes) -> str | bytes:
    """Only a text is made executable."""
    return content.decode() if content.startswith(b"#!") and content.isascii() else content


def _difference(findings: Findings, expected: assay.Answer, actual: assay.Answer) -> Fault:
    lines = [
        f"{one.path}: expected {one.expected or 'nothing'}, got {one.actual or 'nothing'}"
        for one in findings.differences[:_SHOWN_DIFFERENCES]
    ]
    detail = "\n".join(lines) or "; ".join(findings.reasons.values())
    if expected.accepted != actual.accepted:
        side = "refuses what the reference accepts" if expected.accepted else "accepts what the reference refuses"
        reason = actual.reason or expected.reason
        return Fault("difference", f"{side}: {without_values(reason)}", f"{reason}\n{detail}")
    if EXIT in findings.reasons or not findings.differences:
        return Fault("difference", next(iter(findings.reasons.values())), detail)
    first = findings.differences[0]
    place = re.sub(r"\blines? \d+(?:\D{1,4}\d+)?", "a line", re.sub(r"\[\d+\]", "[*]", first.path))
    # Below an array, keys are mostly the input's own.
    place = "".join(place.partition("[*]")[:2])
    how = "is missing" if first.actual is None else "is extra" if first.expected is None else first.kind or "differs"
    if not expected.accepted:
        place = f"in a refusal, {place}"
    return Fault("difference", f"{place} {without_values(how)}", detail, family=place)
