"""The search of a database server: its inputs, how replies differ, and a finding as a suite."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from assay import Answer, AssayError, Fault, Finding, Fuzzer, Request, Subject, TestCase, TestSpec
from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness, compare_replies, leaves
from assay.formats.docdb.discovery import refuse_among_suites
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import suite_text
from assay.formats.docdb.fixture_files import fixture_text
from assay.formats.docdb.fuzz.inputs import plain_trials, storing_trials, trials
from assay.formats.docdb.fuzz.smaller import smaller_trials
from assay.formats.docdb.fuzz.subject import ANY_REPLY, Reply, Server, invalid_output
from assay.formats.docdb.generate.choosing import searched
from assay.formats.docdb.generate.sandbox import DATABASE as SOME_DATABASE, error_code
from assay.formats.docdb.generate.trials import Document, Trial, in_turns
from assay.formats.docdb.json_source import Path
from assay.formats.docdb.options import OPERATOR, STRICTNESS, USE_URI_DATABASE
from assay.formats.docdb.paths import text_of
from assay.formats.docdb.patterns import as_literal
from assay.formats.docdb.source import DATABASE, SERVER
from assay.formats.docdb.symptoms import subject_of, symptom_of
from assay.formats.docdb.variation import Variation
from assay.protocols.mongo.bson import Opaque

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def fuzzers(request: Request, specs: Sequence[TestSpec]) -> list[Fuzzer]:
    """One for all the suites, since the inputs are not theirs."""
    if request.option(USE_URI_DATABASE):
        raise AssayError("a search works only in scratch databases", help="leave --use-uri-database out")
    options = Strictness(**{one.name: request.option(one) for one in STRICTNESS})
    if options.strict:
        raise AssayError("a search cannot compare replica-set metadata, which varies", help="leave --strict out")
    words = request.option(OPERATOR) or ()
    searched(words)
    spec = replace(specs[0], fixtures=(SERVER, DATABASE), group=None, exclusive=False)
    return [OperatorFuzzer(spec, words, options)]


class OperatorFuzzer(Fuzzer):
    slice_size = 250

    def __init__(self, spec: TestSpec, words: Sequence[str], options: Strictness) -> None:
        super().__init__("docdb", spec)
        # Operators hold functions, and cannot be pickled.
        self._words = words
        self._options = options

    def open(self, case: TestCase) -> Subject:
        return Server(case, self._options)

    def strategy(self, subject: Subject) -> SearchStrategy[Trial]:
        return trials(searched(self._words))

    def first_inputs(self, subject: Subject) -> Sequence[Trial]:
        return in_turns([plain_trials(searched(self._words)), [] if self._words else storing_trials()])

    def smaller(self, input: Trial) -> Iterable[Trial]:
        return smaller_trials(input)

    def compare(self, input: Trial, expected: Sequence[Answer], actual: Answer) -> Fault | None:
        replies: list[Reply] = [answer.value for answer in (*expected, actual)]
        if actual.value.complaint and not any(reply.complaint for reply in replies[:-1]):
            return invalid_output(input, actual.value.complaint)
        lacking = frozenset().union(*(reply.lacking for reply in replies))
        documents = [_without(lacking, reply.document) for reply in replies if reply.document is not None]
        if len(documents) < len(replies):
            return None
        *references, reply = documents
        if all(reference == reply for reference in references) and not self._options.field_order:
            return None
        case = _case_for(input, references)
        if not case:
            return None
        differences = compare_replies(case.response, reply, self._options, case).differences
        if not differences:
            return None
        kind = _kind(references[0], reply)
        symptom = symptom_of(input.request, references[0], reply, differences)
        detail = "\n".join(
            f"{one.path}: expected {one.expected or 'nothing'}, got {one.actual or 'nothing'}" for one in differences
        )
        if not symptom:
            cause = f"{', '.join(one.path for one in differences)} differs"
        elif "subject" not in symptom and kind.startswith("the text"):
            cause = symptom["message"]
        else:
            cause = f"{subject_of(input.request)}: {kind}"
        # With the trial's origin in its family, one operator's bug cannot shrink into another's.
        return Fault("difference", cause, detail, f"{input.suite}: {kind}")

    def files(self, finding: Finding, folder: str) -> Mapping[str, str]:
        trial: Trial = finding.input
        replies = [answer.value.document for answer in finding.expected if answer.value.document]
        case = (replies and _case_for(trial, replies)) or ANY_REPLY
        case = replace(case, name="minimal", request=trial.request | {"$db": SOME_DATABASE})
        if finding.fault.kind == "hang":
            case = replace(case, timeout=f"{finding.timeout_s:g}s")
        return {
            f"{finding.name}/{trial.collection}.fixture.json": fixture_text(trial.documents),
            f"{finding.name}/difference.json": suite_text([case], SOME_DATABASE),
        }

    def check_folder(self, folder: str) -> None:
        refuse_among_suites(folder)

    def describe(self, input: Trial) -> str:
        request = compact_text(input.request)
        return f"{request} on {compact_text(list(input.documents))}" if input.documents else request


def _without(lacking: frozenset[str], reply: Document) -> Document:
    """A reply, without the documents that one of the servers does not store."""
    match reply:
        case {"cursor": {"firstBatch": list(batch)} as cursor} if lacking:
            absent = list(lacking)
            kept = [one for one in batch if not (type(one) is dict and one.get("_id") in absent)]
            return reply | {"cursor": cursor | {"firstBatch": kept}}
    return reply


def _case_for(trial: Trial, replies: Sequence[Document]) -> Case | None:
    """With patterns for what varies among the replies. None if no suite could say what they have in common."""
    variation = Variation([], [], lambda _: False, is_a_part=False)
    variation.walk(replies)
    if () in variation.values or any(isinstance(leaf, Opaque) for _, leaf in leaves(replies[0])):
        return None

    def written(value: Any, place: Path) -> Any:
        if place in variation.values:
            return variation.values[place].written
        if type(value) is dict:
            return {name: written(item, (*place, name)) for name, item in value.items()}
        if type(value) is list:
            return [written(item, (*place, index)) for index, item in enumerate(value)]
        return as_literal(value)

    unordered = tuple(map(text_of, variation.shuffled))
    return Case(trial.name, trial.request, written(replies[0], ()), unordered=unordered)


def _kind(expected: Document, actual: Document) -> str:
    wanted, got = _code_in(expected), _code_in(actual)
    if wanted == got:
        return "another result" if wanted is None else f"the text of error {wanted}"
    return " for ".join("success" if code is None else f"error {code}" for code in (got, wanted))


def _code_in(reply: Document) -> int | None:
    match reply.get("writeErrors"):
        case [dict(first), *_]:
            return error_code(first)
    return error_code(reply)
