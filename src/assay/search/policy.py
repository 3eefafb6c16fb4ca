"""A case that is a part of a search: a slice of inputs to explore, or one cause to confirm and shrink."""

import contextlib
import dataclasses
import functools
import math
import os
import pickle
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any

from hypothesis.strategies import SearchStrategy

from assay.execute.case import ExecutionPolicy, TestCase
from assay.model.request import SEARCH
from assay.model.results import Verdict
from assay.model.status import Status
from assay.search import drawing
from assay.search.examining import Shrinker, examine
from assay.search.interface import Fuzzer
from assay.search.trial import Pace, Side, Trial
from assay.search.work import Examined, Explored, Sighting, Slice, Suspects, packed

_SIGHTINGS_OF_A_CAUSE = 3
_INPUTS_BEFORE_A_CRASH = 5


class _Loaded:
    """What a worker keeps of one fuzzer from slice to slice."""

    def __init__(self, fuzzer: Fuzzer) -> None:
        self.fuzzer = fuzzer
        self.paces: defaultdict[bool, Pace] = defaultdict(Pace)
        self.strategy: SearchStrategy[Any] | None = None
        self.first_inputs: Sequence[Any] = ()


@functools.cache
def _load(pickled: bytes) -> _Loaded:
    drawing.set_up_hypothesis()
    return _Loaded(pickle.loads(pickled))


class SearchPolicy(ExecutionPolicy):
    def __init__(self, case: TestCase) -> None:
        search = case.shared[SEARCH]
        self._work: Slice | Suspects = pickle.loads(search["work"][case.spec.id])
        self._loaded = _load(search["fuzzers"][self._work.fuzzer])
        self._limit_s: float = search["limits"][self._work.fuzzer]
        self._outcome = Explored() if isinstance(self._work, Slice) else Examined()
        self._opened = contextlib.ExitStack()

    def execute(self, case: TestCase) -> Verdict:
        # Each input has its own limit.
        case.processes.deadline = math.inf
        # Hypothesis would take an interrupt for a failure of its own, or lose it in a callback.
        with case.processes.uninterrupted():
            self._search(case)
        case.processes.expired = False
        return Verdict(Status.PASS)

    def _search(self, case: TestCase) -> None:
        loaded = self._loaded
        trial = Trial(loaded.fuzzer, self._open(case, is_other=False), self._open_other(case.other))
        if loaded.strategy is None:
            loaded.first_inputs = loaded.fuzzer.first_inputs(trial.first.subject)
            loaded.strategy = loaded.fuzzer.strategy(trial.first.subject)
        if isinstance(self._work, Slice):
            assert isinstance(self._outcome, Explored)
            self._explore(trial, self._work, self._outcome)
        else:
            assert isinstance(self._outcome, Examined)
            examine(trial, self._work.sightings, self._outcome, self._shrink)
            self._outcome.is_finished = True

    def _open(self, case: TestCase, *, is_other: bool) -> Side:
        case.timeout_s = self._limit_s
        side = Side(self._loaded.fuzzer, case, self._loaded.paces[is_other])
        self._opened.callback(side.subject.close)
        return side

    def _open_other(self, other: TestCase | None) -> Side | None:
        if other is None:
            return None
        if other.workspace.directory:
            os.makedirs(other.workspace.directory, exist_ok=True)
        self._opened.callback(other.workspace.close)
        self._opened.callback(other.processes.close)
        return self._open(other, is_other=True)

    def _given_inputs(self, part: Slice) -> Sequence[Any]:
        """The format's first inputs take up to half of each slice, until they are used up."""
        half = self._loaded.fuzzer.slice_size // 2
        return self._loaded.first_inputs[part.number * half :][: min(half, part.size // 2)]

    def _explore(self, trial: Trial, part: Slice, explored: Explored) -> None:
        assert self._loaded.strategy is not None
        given = self._given_inputs(part)
        drawn = drawing.draw(self._loaded.strategy, part.seed, part.size - len(given), trial.first.stay_in_touch)
        counts = Counter[tuple[str, ...]]()
        earlier: deque[Any] = deque(maxlen=_INPUTS_BEFORE_A_CRASH)
        for number, input in enumerate([*given, *drawn]):
            if trial.second:
                trial.second.last = dataclasses.replace(trial.second.last, accepted=False)
            seen = trial.attempt(input)
            _count(trial, explored)
            if seen is None:
                earlier.appendleft(input)
            elif seen.fault.kind == "crash":
                seen = seen._replace(earlier=tuple(earlier))
            if seen and counts[seen.cause] < _SIGHTINGS_OF_A_CAUSE:
                counts[seen.cause] += 1
                explored.sightings.append(seen._replace(drawn_in=None if number < len(given) else part))
            for side in filter(None, (trial.first, trial.second)):
                side.require_an_answer()

    def _shrink(self, sighting: Sighting, shrinker: Shrinker) -> None:
        assert self._loaded.strategy is not None
        part = sighting.drawn_in
        if part and self._loaded.fuzzer.uses_hypothesis_shrinker:
            count = part.size - len(self._given_inputs(part))
            drawing.shrink(self._loaded.strategy, part.seed, count, sighting.input, shrinker.fails, shrinker.is_spent)

    def teardown(self, case: TestCase) -> None:
        """The outcome is sent however the case ended, so that an interrupt loses nothing."""
        outcome = self._outcome
        try:
            self._opened.close()
        finally:
            if isinstance(outcome, Explored):
                outcome.refusal = case.request.secrets.hide(outcome.refusal)
                outcome.why_not_compared = case.request.secrets.hide(outcome.why_not_compared)
                outcome.sightings = [_without_secrets(case, seen) for seen in outcome.sightings]
            elif outcome.smallest:
                outcome.smallest = _without_secrets(case, outcome.smallest)
            case.details[SEARCH] = packed(outcome)


def _count(trial: Trial, explored: Explored) -> None:
    answer = trial.first.last
    explored.tried += 1
    for part, accepted in answer.parts:
        explored.parts[part] = accepted or explored.parts.get(part, False)
    if answer.accepted and not answer.fault:
        explored.accepted += 1
    else:
        explored.refusal = explored.refusal or (answer.fault.cause if answer.fault else answer.reason)
    if trial.second and trial.second.last.accepted and not trial.second.last.fault:
        explored.accepted_by_other += 1
    if trial.why_not_compared:
        explored.not_compared += 1
        explored.why_not_compared = trial.why_not_compared


def _without_secrets(case: TestCase, seen: Sighting) -> Sighting:
    """Only the worker knows the secrets that its fixtures made."""
    secrets = case.request.secrets
    fault = seen.fault
    fault = dataclasses.replace(fault, cause=secrets.hide(fault.cause), detail=secrets.hide(fault.detail))
    written = repr((seen.input, [answer.value for answer in seen.expected]))
    return seen._replace(fault=fault, holds_secret=secrets.found_in(written))
