"""Comparing an answer with all that a scenario expects."""

import dataclasses
import os
from collections.abc import Mapping

from assay import AssayError, Difference
from assay.compare.excerpts import excerpt
from assay.compare.matcher import Comparison, compare_sequences
from assay.compare.text import compare_whitespace_normalised, fuzzy_score
from assay.files.terminal import plural
from assay.files.text import read_bytes
from assay.formats.tc.exits import is_expected
from assay.formats.tc.replies import Answer, read_answer
from assay.formats.tc.scenario import EXIT, NO_OUTPUT, STDERR, STDOUT, Expectations, Expected, Findings
from assay.formats.tc.settings import Settings, rules_of
from assay.process.launch import describe_exit


def judge(
    expected: Expectations, answer: Answer, settings: Settings, written: Mapping[str, bytes] | None = None
) -> Findings:
    """`written` has the files that the runner wrote, where its folder is gone."""
    findings = Findings()
    _judge_exit(findings, expected.exit_code, answer.exit_code)
    _judge_stdout(findings, expected, answer, settings)
    if expected.stderr:
        comparison = _compare(expected.stderr, Answer("", [], answer.stderr), settings)
        if comparison.total:
            findings.add(STDERR, _differs("stderr", expected.stderr, comparison), comparison)
    for path, wanted in expected.files.items():
        if written is None:
            _judge_file(findings, os.path.join(answer.folder, path), path, wanted, settings)
        elif path in written:
            _judge_content(findings, written[path], path, wanted, settings)
        else:
            _add_unwritten(findings, wanted, f"the runner wrote no {path}")
    return findings


def _judge_exit(findings: Findings, wanted: str | None, code: int) -> None:
    if is_expected(code, wanted):
        return
    wanted = wanted or "0"
    as_json = wanted if wanted.isdigit() else excerpt(wanted)
    difference = Difference("$", as_json, str(code), kind=f"is {code}")
    findings.add(EXIT, f"the runner {describe_exit(code)}, where {wanted} was expected", Comparison((difference,), 1))


def _judge_stdout(findings: Findings, expected: Expectations, answer: Answer, settings: Settings) -> None:
    answers = expected.answers or [NO_OUTPUT]
    comparisons = [_compare(wanted, answer, settings) for wanted in answers]
    nearest, comparison = min(zip(answers, comparisons, strict=True), key=lambda pair: pair[1].total)
    findings.nearest = nearest
    reason = _differs("the output", nearest, comparison) if comparison.total else ""
    if reason and len(answers) > 1:
        reason = f"the output is none of the {len(answers)} right answers; the nearest is {nearest.name}"
    elif reason and not expected.answers:
        reason = "the runner printed to stdout, where nothing was expected"
    if settings.comparison == "fuzzy":
        threshold = settings.fuzzy_threshold
        score = max(_score(wanted, answer, settings) for wanted in answers) if reason else 1.0
        findings.fuzzy_score = score
        if score >= threshold:
            return
        reason = f"the fuzzy score {int(score * 10000) / 10000:g} is below {threshold:g}: {reason}"
    if reason:
        findings.add(STDOUT, reason, comparison)


def _judge_file(findings: Findings, path: str, shown: str, wanted: Expected, settings: Settings) -> None:
    try:
        written = read_bytes(path, shown)
    except AssayError as error:
        is_there = os.path.lexists(path)
        _add_unwritten(findings, wanted, str(error) if is_there else f"the runner wrote no {shown}")
    else:
        _judge_content(findings, written, shown, wanted, settings)


def _add_unwritten(findings: Findings, wanted: Expected, reason: str) -> None:
    difference = Difference("$", excerpt(wanted.text), None, kind="was not written")
    findings.add(wanted.name, reason, Comparison((difference,), 1))


def _judge_content(findings: Findings, written: bytes, shown: str, wanted: Expected, settings: Settings) -> None:
    comparison = _compare(wanted, read_answer(written, shown), settings)
    if comparison.total:
        findings.add(wanted.name, _differs(shown, wanted, comparison), comparison)


def _differs(subject: str, wanted: Expected, comparison: Comparison) -> str:
    return f"{subject} differs from {wanted.name} in {plural(comparison.total, 'place')}"


def _compare(wanted: Expected, answer: Answer, settings: Settings) -> Comparison:
    if wanted.values is None:
        return _compare_as_text(wanted, answer.printed, settings)
    if answer.not_json:
        printed = answer.printed.decode(errors="replace")
        note = answer.not_json.problem.message
        return Comparison((Difference("$", excerpt(wanted.values[0]), excerpt(printed), note, "is not JSON"),), 1)
    if settings.compares_text:
        return compare_whitespace_normalised(wanted.text, answer.text)
    return compare_sequences(wanted.values, answer.values, rules_of(settings))


def _compare_as_text(wanted: Expected, printed: bytes, settings: Settings) -> Comparison:
    from assay.compare.files import Content, compare_files

    if settings.compares_text:
        return compare_whitespace_normalised(wanted.text, printed.decode(errors="surrogateescape"))
    return compare_files(Content(wanted.saved, wanted.name), Content(printed, STDOUT), "text", rules_of(settings))


def _score(wanted: Expected, answer: Answer, settings: Settings) -> float:
    rules = rules_of(settings)
    if wanted.values is None:
        printed = answer.printed.decode(errors="surrogateescape")
        rules = dataclasses.replace(rules, patterns=None)
        # The texts are known not to match, even if they are spelled alike.
        return 0.0 if printed == wanted.text else fuzzy_score([wanted.text], [printed], rules, settings.fuzzy_threshold)
    return 0.0 if answer.not_json else fuzzy_score(wanted.values, answer.values, rules, settings.fuzzy_threshold)
