"""The coordinator's side of a search: cut it into slices, group what they saw, and have each cause shrunk."""

import hashlib
import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from assay.model.problems import Problem
from assay.search.interface import Fuzzer
from assay.search.outcome import FuzzReport
from assay.search.work import Examined, Explored, Sighting, Slice, Suspects

LEAST_ACCEPTED_SHARE = 0.02
_LEAST_COMPARED_SHARE = 0.1
MOST_CAUSES = 100
# A service that goes down is seen by every worker, and only one of their inputs is to blame.
_MOST_SUSPECTS = 30
_SLICES_IN_A_RUN = 2000


class Budget(NamedTuple):
    inputs: float = math.inf
    seconds: float = math.inf


class Runner(Protocol):
    def __call__(self, work: Sequence[Slice | Suspects], take: Callable[[Any, Any], None], seconds: float) -> bool:
        """Have workers do the work, and give `take` each part with its outcome. False if that was cut short."""


class Found(NamedTuple):
    fuzzer: int
    sighting: Sighting
    is_confirmed: bool = True


class Search:
    def __init__(self, fuzzers: Sequence[Fuzzer], report: FuzzReport, run: Runner) -> None:
        self._fuzzers = fuzzers
        self._report = report
        self._run = run
        self._totals = [Explored() for _ in fuzzers]
        self._sightings: defaultdict[tuple[int, tuple[str, ...]], list[Sighting]] = defaultdict(list)

    def explore(self, budget: Budget) -> None:
        started = time.monotonic()
        slices = self._slices(budget.inputs)
        while some := list(itertools.islice(slices, _SLICES_IN_A_RUN)):
            left_s = started + budget.seconds - time.monotonic()
            if left_s <= 0 or not self._run(some, self._take_slice, left_s):
                break
        self._report.search_s = time.monotonic() - started

    def _slices(self, inputs: float) -> Iterator[Slice]:
        """The fuzzers take turns, and each has an equal part of the budget."""
        count = len(self._fuzzers)
        left = [inputs if inputs == math.inf else (inputs + index) // count for index in range(count)]
        for number in itertools.count():
            if not any(left):
                return
            for index, fuzzer in enumerate(self._fuzzers):
                if size := int(min(fuzzer.slice_size, left[index])):
                    left[index] -= size
                    digest = hashlib.blake2b(repr((self._report.seed, fuzzer.name, number)).encode(), digest_size=8)
                    yield Slice(index, number, int.from_bytes(digest.digest()), size)

    def _take_slice(self, part: Slice, explored: Explored) -> None:
        total = self._totals[part.fuzzer]
        total.tried += explored.tried
        total.accepted += explored.accepted
        total.accepted_by_other += explored.accepted_by_other
        total.not_compared += explored.not_compared
        total.why_not_compared = total.why_not_compared or explored.why_not_compared
        total.refusal = total.refusal or explored.refusal
        for name, accepted in explored.parts.items():
            total.parts[name] = accepted or total.parts.get(name, False)
        for sighting in explored.sightings:
            kept = self._sightings[part.fuzzer, sighting.cause]
            kept.append(sighting)
            # Whatever order the slices end in. Those that Hypothesis can shrink come first.
            kept.sort(key=lambda seen: (seen.drawn_in is None, seen.size, seen.drawn_in or ()))
            del kept[_MOST_SUSPECTS:]
        self._report.tried += explored.tried
        self._report.accepted += explored.accepted
        self._report.not_compared += explored.not_compared
        self._report.causes = len(self._sightings)

    def check_reach(self) -> None:
        """Finding nothing says nothing of a suite whose inputs did not get past the door."""
        targets = self._report.targets
        for fuzzer, total in zip(self._fuzzers, self._totals, strict=True):
            unreached = sorted(name for name, accepted in total.parts.items() if not accepted)
            never = Problem(f"never accepted an input, and so went unsearched: {', '.join(unreached)}", fuzzer.name)
            if not total.tried:
                problem = Problem("no input was tried", fuzzer.name, help="give a larger --budget")
            elif total.accepted < LEAST_ACCEPTED_SHARE * total.tried:
                message = f"only {total.accepted} of {total.tried} inputs were accepted, so little was searched"
                if total.refusal:
                    message += f". One was refused with: {total.refusal[:300]}"
                problem = Problem(message, fuzzer.name, help="describe the valid inputs better, as with a schema")
            elif len(targets) == 2 and not total.accepted_by_other:
                message = f"the target {targets[1]} accepted none of {total.tried} inputs"
                problem = Problem(message, fuzzer.name, help="check with `assay run` that it works at all")
            elif total.tried - total.not_compared < _LEAST_COMPARED_SHARE * total.tried:
                message = f"{total.not_compared} of {total.tried} inputs were not compared, so little was searched"
                problem = Problem(f"{message}. For one: {total.why_not_compared[:300]}", fuzzer.name)
            elif 2 * len(unreached) > len(total.parts):
                problem = never
            else:
                self._report.warnings += [never] if unreached else []
                continue
            self._report.errors.append(problem)

    def _suspects(self) -> list[Suspects]:
        """One cause of each family comes before a second of any, so that a common bug crowds out no rare one."""
        groups = [Suspects(fuzzer, tuple(kept)) for (fuzzer, _), kept in sorted(self._sightings.items())]
        groups.sort(key=lambda group: group.sightings[0].size)
        seen = Counter[Any]()
        ranked: list[tuple[int, int, Suspects]] = []
        for group in groups:
            family = group.fuzzer, group.sightings[0].family
            ranked.append((seen[family], len(ranked), group))
            seen[family] += 1
        return [group for _, _, group in sorted(ranked)]

    def shrink(self, *, at_all: bool) -> tuple[list[Found], list[Found]]:
        """The findings, and the faults that did not come again. What could not be examined is a finding as it is."""
        suspects = self._suspects()
        suspects, passed_over = suspects[:MOST_CAUSES], suspects[MOST_CAUSES:]
        outcomes: dict[int, Examined] = {}

        def take(group: Suspects, examined: Examined) -> None:
            outcomes[id(group)] = examined
            self._report.examined = len(outcomes)

        if suspects and at_all:
            self._run(suspects, take, math.inf)
        found, vanished, unexamined = [], [], []
        for group in suspects:
            examined = outcomes.get(id(group), Examined())
            if examined.smallest:
                found.append(Found(group.fuzzer, examined.smallest))
            elif not examined.is_finished:
                unexamined.append(Found(group.fuzzer, group.sightings[0], is_confirmed=False))
            elif not examined.is_noise:
                vanished.append(Found(group.fuzzer, group.sightings[0], is_confirmed=False))
        found = _smallest_of_each(found, lambda seen: seen.cause)
        found = _smallest_of_each(found, lambda seen: (seen.target, repr(seen.input)))
        families = {(each.fuzzer, each.sighting.family) for each in found}
        unexamined = [each for each in unexamined if (each.fuzzer, each.sighting.family) not in families]
        found += _smallest_of_each(unexamined, lambda seen: seen.family)
        if any(each.sighting.lost_service for each in found):
            vanished = [each for each in vanished if not each.sighting.lost_service]
        if passed_over:
            message = f"{len(passed_over)} more causes were seen than the {MOST_CAUSES} that one search examines"
            problems = self._report.warnings if found else self._report.errors
            problems.append(Problem(message, help="fix these, and search again"))
        return found, _smallest_of_each(vanished, lambda seen: seen.family)


def _smallest_of_each(found: Sequence[Found], key: Callable[[Sighting], Any]) -> list[Found]:
    smallest: dict[Any, Found] = {}
    for each in sorted(found, key=lambda each: (each.fuzzer, each.sighting.size)):
        smallest.setdefault((each.fuzzer, key(each.sighting)), each)
    return list(smallest.values())
