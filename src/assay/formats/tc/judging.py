"""Comparing a runner's answer with `expected.json`, or recording it there."""

from collections.abc import Sequence
from typing import Any

from assay import Status, TestCase, Verdict
from assay.compare.fuzzy import fuzzy_score
from assay.compare.matcher import Comparison, compare_sequences
from assay.compare.text import compare_whitespace_normalised
from assay.files.json_text import dump_json, parse_json
from assay.files.text import encode_like
from assay.formats.tc.replies import Answer
from assay.formats.tc.scenario import JsonFile, refuse_vacuous
from assay.formats.tc.settings import Settings, rules_of

# A larger value stands in `.tc-result` as a note of its size.
MAX_RECORDED_CHARACTERS = 1 << 20


def judge(case: TestCase, settings: Settings, expected: JsonFile, answer: Answer) -> Verdict:
    comparison = _compare(settings, expected, answer)
    passed = not comparison.total
    count = comparison.total
    reason = f"the output differs from expected.json in {count} place{'' if count == 1 else 's'}"
    if settings.comparison == "fuzzy":
        threshold = settings.fuzzy_threshold
        score = 1.0 if passed else fuzzy_score(expected.values, answer.values, rules_of(settings), threshold)
        case.add_measurement("fuzzy_score", score)
        passed = score >= threshold
        reason = f"the fuzzy score {int(score * 10000) / 10000:g} is below {threshold:g}: {reason}"
    if passed and not answer.objection:
        return Verdict(Status.PASS)
    case.differences = comparison.differences
    case.details["expected"] = recorded(expected.text, expected.values)
    case.details["actual"] = recorded(answer.text, answer.values)
    return Verdict(Status.FAIL, "; ".join(filter(None, (answer.objection, None if passed else reason))))


def _compare(settings: Settings, expected: JsonFile, answer: Answer) -> Comparison:
    if settings.compares_text:
        return compare_whitespace_normalised(expected.text, answer.text)
    return compare_sequences(expected.values, answer.values, rules_of(settings))


def recorded(text: str, values: Sequence[Any]) -> str:
    """JSON text for `.tc-result`, with numbers as they were spelled. Several values become an array."""
    if len(text) > MAX_RECORDED_CHARACTERS:
        return dump_json(f"({len(text):,} characters, too large to record)")
    return dump_json(values[0] if len(values) == 1 else values)


def updated(shown: str, settings: Settings, expected: JsonFile | None, answer: Answer) -> bytes:
    """The new content of an expected file."""
    from assay.compare.update import updated_json

    if settings.compares_text:
        crlf = expected and "\r\n" in expected.text
        text = answer.text.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else answer.text
    else:
        text = updated_json(expected.text if expected else None, answer.values, rules_of(settings))
        refuse_vacuous(parse_json(text, shown), shown, settings)
    return encode_like(text, expected.saved if expected else b"")
