"""--update: what to record for a case, so that it holds on every run and for no wrong reply."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from assay import BrokenTest, TestCase
from assay.formats.docdb.case import Case
from assay.formats.docdb.clock import Clock, reads_the_clock
from assay.formats.docdb.comparing import arranged, compare_replies
from assay.formats.docdb.conversation import Conversation
from assay.formats.docdb.cursors import Document, batch_size
from assay.formats.docdb.filling import Flaw
from assay.formats.docdb.options import SEED
from assay.formats.docdb.ordering import sorts, takes_a_part, unpromised, words_in
from assay.formats.docdb.paths import Steps, covers, steps_of, text_of, values_at
from assay.formats.docdb.patterns import RULES
from assay.formats.docdb.recording import Findings
from assay.formats.docdb.replays import Replay, Sample, can_be_replayed, only_reads
from assay.formats.docdb.suite_run import SuiteRun
from assay.formats.docdb.variation import Variation
from assay.protocols.mongo.bson import Int32

_CURSOR_ID = ("cursor", "id")
# With a pattern at one of these, a case would check next to nothing.
_MUST_NOT_VARY = ((), ("ok",), ("code",), ("cursor",), ("cursor", "firstBatch"), ("cursor", "nextBatch"))
_REPEATS = 2
_DEEPEST_VIEW = 20
_PLACES_NAMED = 5


def should_follow(case: Case) -> bool:
    """Unless the case is about the batches themselves, or its cursor never ends."""
    request = case.request
    is_kept_open = any(steps_of(path) in ((), _CURSOR_ID[:1], _CURSOR_ID) for path in case.save.values())
    is_expected_open = any(map(RULES.pattern, values_at(case.response, _CURSOR_ID)))
    is_endless = request.get("tailable") is True or "$changeStream" in _stage_names(request)
    is_about_batches = "getMore" in request or batch_size(request) is not None
    return case.follow or not (is_kept_open or is_expected_open or is_endless or is_about_batches)


def _stage_names(request: Document) -> list[str]:
    return [name for stage in values_at(request, ("pipeline", None)) if type(stage) is dict for name in stage]


class SuiteUpdate:
    """The recording of one attempt at a suite."""

    def __init__(self, test: TestCase, suite: SuiteRun, conversation: Conversation) -> None:
        self._suite = suite
        self._conversation = conversation
        self._database = suite.database.scratch.name
        documents = [document for fixture in suite.fixture_files().values() for document in fixture.documents]
        self._clock = Clock([case.request for case in suite.cases], documents)
        self._replays: list[Replay] = []
        self._flaws: list[Flaw] = []
        if can_be_replayed(suite.cases, self._database):
            seed = test.request.option(SEED)
            # The first is the reverse of the run's shuffle, so no two documents keep their order by chance.
            self._replays = [self._replay(test, ~seed), self._replay(test, seed + 1)]

    def _replay(self, test: TestCase, seed: int) -> Replay:
        spare, flaws = self._suite.spare(test, seed)
        self._flaws += flaws
        replay = Replay(self._suite.cases, self._database, spare)
        self._suite.at_end.append(partial(replay.end, self._suite.ask))
        return replay

    def update(self, test: TestCase, case: Case, reply: Document) -> tuple[Case, str]:
        """The case as it now is, and what was done to it, if anything."""
        sent = replace(case, follow=should_follow(case))
        followed = replace(case, follow=case.follow or self._conversation.has_followed)
        recorded, summary = case, ""
        try:
            samples = [Sample(reply, self._conversation), *self._other_samples(test, sent, reply)]
            if followed != case or not all(self._agrees(case, sample) for sample in samples):
                self._suite.require_whole_fixtures()
                if self._flaws:
                    raise BrokenTest(f"not recorded: for a replay, {self._flaws[0].text}")
                to_record, findings = self._findings(followed, samples)
                recorded = self._suite.recorder.record(case, to_record, test.request.secrets, findings)
                summary = f"updated {test.spec.path}{_summary(case, findings)}"
        finally:
            for replay in self._replays:
                replay.save(recorded, self._suite.options)
        return recorded, summary

    def _agrees(self, case: Case, sample: Sample) -> bool:
        expected = sample.conversation.response_of(case)
        return bool(expected) and not compare_replies(expected, sample.reply, self._suite.options, case).total

    def _other_samples(self, test: TestCase, case: Case, reply: Document) -> list[Sample]:
        send = partial(self._suite.send, test)
        if reads_the_clock(case.request) and not self._agrees(case, Sample(reply, self._conversation)):
            # Whatever is computed from the second will then differ.
            time.sleep(1)
        if self._replays:
            return [sample for replay in self._replays if (sample := replay.sample(case, send, test.timeout_s))]
        repeats = range(_REPEATS if only_reads(case, self._database) else 0)
        return [Sample(self._conversation.exchange(case, send, test.timeout_s), self._conversation) for _ in repeats]

    def _findings(self, case: Case, samples: list[Sample]) -> tuple[Document, Findings]:
        source = self._source_of(case.request)
        places = unpromised(case.request, source)
        case = _with_unordered(case, [place for place in places if _has_an_order(samples[0].reply, place)])
        reply, variation = self._varied(case, samples)
        if shuffled := [place for place in variation.shuffled if not _is_under_a_pattern(case, place)]:
            if sorts(case.request, source):
                path = text_of(shuffled[0])
                remedy = f'break the ties, as by adding _id to the sort; or write "unordered": ["{path}"] yourself'
                raise BrokenTest(f"not recorded: the request sorts, but the order of {path} varies", help=remedy)
            case = _with_unordered(case, shuffled)
            reply, variation = self._varied(case, samples)
        for place in _MUST_NOT_VARY:
            if place in variation.values and not _is_under_a_pattern(case, place):
                remedy = "make the request independent of chance and of the order of storage, or write the response"
                raise BrokenTest(f"not recorded: replays of the suite differ at {text_of(place)}", help=remedy)
        return reply, Findings(case.follow, case.unordered, variation.values, self._conversation.saved)

    def _varied(self, case: Case, samples: list[Sample]) -> tuple[Document, Variation]:
        options = self._suite.options
        # With only the fields that are left, a response could come to say nothing.
        differences = compare_replies(self._conversation.response_of(case), samples[0].reply, options, case).differences
        trim = bool(case.response) and all(difference.actual is not None for difference in differences)
        replies = [arranged(case, one.conversation.response_of(case), one.reply, options, trim=trim) for one in samples]

        def is_fresh(leaf: Any) -> bool:
            return self._clock.gave(leaf) or any(one.conversation.holds_an_id(leaf) for one in samples)

        unordered = [steps_of(path) for path in case.unordered]
        saved = [one.conversation.saved for one in samples]
        variation = Variation(unordered, saved, is_fresh, takes_a_part(case.request))
        variation.walk(replies)
        return replies[0], variation

    def _source_of(self, request: Document) -> list[Any]:
        """The stages that the request's collection stands for: a view's, or a sort if it keeps its order."""
        stages: list[Any] = []
        name = request.get("find", request.get("aggregate"))
        for _ in range(_DEEPEST_VIEW):
            if type(name) is not str or type(request.get("$db")) is not str:
                break
            listing = self._suite.ask({"listCollections": Int32(1), "filter": {"name": name}, "$db": request["$db"]})
            options: Any = next(values_at(listing, ("cursor", "firstBatch", 0, "options")), {})
            if "capped" in words_in(options):
                return [{"$sort": {"$natural": Int32(1)}}, *stages]
            stages = [*values_at(options, ("pipeline", None)), *stages]
            name = next(values_at(options, ("viewOn",)), None)
        return stages


def _has_an_order(reply: Document, place: Steps) -> bool:
    return any(type(value) is list and len(value) > 1 for value in values_at(reply, place))


def _is_under_a_pattern(case: Case, place: Steps) -> bool:
    return any(
        RULES.pattern(old) for length in range(len(place) + 1) for old in values_at(case.response, place[:length])
    )


def _with_unordered(case: Case, places: list[Steps]) -> Case:
    new = {text_of(place) for place in places if not any(covers(steps_of(path), place) for path in case.unordered)}
    return replace(case, unordered=(*case.unordered, *sorted(new)))


def _summary(case: Case, findings: Findings) -> str:
    """Whatever makes the case accept more than the one reply."""
    places = (tuple(step if isinstance(step, str) else None for step in place) for place in findings.varying)
    varying = list(dict.fromkeys(map(text_of, places)))
    if len(varying) > _PLACES_NAMED:
        varying[_PLACES_NAMED:] = [f"{len(varying) - _PLACES_NAMED} more"]
    parts = {"in any order": findings.unordered[len(case.unordered) :], "varying": varying}
    return "".join(f"; {label}: {', '.join(paths)}" for label, paths in parts.items() if paths)
