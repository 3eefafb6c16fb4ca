"""A run's bad results, grouped by what went wrong. Each bad result is in exactly one cause."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import Status
from assay.report.symptoms import Symptom, symptom_of

_ID_BYTES = 4
_MOST_TRAITS = 3
_MOST_SUITES = 3

# A kind (`parameter`, `tag` or `folder`) and a value.
Trait = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Cause:
    id: str
    """The same in every run in which the same thing goes wrong."""
    summary: str
    failed: Sequence[Result]
    stopped: Sequence[Result]
    """Those that were blocked or cancelled because of the failed ones."""
    smallest: Result
    common: Sequence[str]
    """What sets its cases apart from the run's others, in words."""

    @property
    def results(self) -> list[Result]:
        return [*self.failed, *self.stopped]

    @property
    def count(self) -> int:
        return len(self.failed) + len(self.stopped)

    @property
    def targets(self) -> list[str]:
        return sorted({result.target for result in self.results if result.target})


def causes_of(report: Report) -> list[Cause]:
    """The largest comes first. The order in which the cases ended changes nothing."""
    bad = [result for result in report.results if result.bad]
    if not bad:
        return []
    origins = _Origins(bad)
    symptoms = {}
    failed = defaultdict[tuple[str, ...], list[Result]](list)
    for result in bad:
        if origins.of(result) is result:
            path, _ = report.places.get(result.id, ("", None))
            symptoms[result.key] = symptom_of(result, report.root, path)
            failed[symptoms[result.key].key].append(result)
    stopped = defaultdict[tuple[str, ...], list[Result]](list)
    for result in bad:
        if result.key not in symptoms:
            stopped[symptoms[origins.of(result).key].key].append(result)

    traits = _Traits(report)
    causes = []
    for key, results in failed.items():
        smallest = min(results, key=_size)
        summary = _summary(symptoms[smallest.key], (symptoms[result.key] for result in results))
        causes.append(Cause(_id_of(key), summary, results, stopped[key], smallest, traits.common_to(results)))
    return sorted(_told_apart(causes), key=lambda cause: (-cause.count, cause.summary, cause.id))


def _told_apart(causes: Sequence[Cause]) -> Iterator[Cause]:
    """A summary has room for only a part of what makes a cause, so two may read alike."""
    counts = Counter(cause.summary for cause in causes)
    for cause in causes:
        if counts[cause.summary] > 1:
            yield replace(cause, summary=f"{cause.summary} (as in {cause.smallest.name})")
        else:
            yield cause


def _id_of(key: Sequence[str]) -> str:
    text = "\n".join(key).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=_ID_BYTES).hexdigest()


def _summary(example: Symptom, symptoms: Iterable[Symptom]) -> str:
    """Numbers and ids stay in it where they are the same in every case."""
    if all(symptom.exact == example.exact for symptom in symptoms):
        return example.exact
    return example.general


def _size(result: Result) -> tuple[int, int, str, str]:
    """The smallest case is the one that was asked the least, and then the one with the least to read."""
    shown = sum(len(d.diff or f"{d.expected}{d.actual}") for d in result.differences)
    return len(result.input), shown + len(result.stdout) + len(result.stderr), result.name, result.target or ""


class _Origins:
    """Follows a case that was not run to the result that stopped it, and that one to its own."""

    def __init__(self, bad: Sequence[Result]) -> None:
        self._by_name = {(result.name, result.target): result for result in bad}
        self._on_any_target = {result.name: result for result in bad if result.status is not Status.CANCELLED}
        self._found: dict[int, Result] = {}

    def of(self, result: Result) -> Result:
        # A loop, and each answer kept: a chain of dependencies may be as long as the run.
        chain: dict[int, Result] = {}
        while id(result) not in self._found and id(result) not in chain:
            chain[id(result)] = result
            result = self._stopper(result) or result
        origin = self._found.get(id(result), result)
        self._found |= dict.fromkeys(chain, origin)
        return origin

    def _stopper(self, result: Result) -> Result | None:
        if not result.stopped_by:
            return None
        return self._by_name.get((result.stopped_by, result.target)) or self._on_any_target.get(result.stopped_by)


class _Traits:
    """How many of the run's cases have each parameter's value, each tag and each folder."""

    def __init__(self, report: Report) -> None:
        cases = _distinct(report.results)
        self._total = len(cases)
        self._counts = Counter(trait for case in cases for trait in _traits_of(case))
        self._suite_names = {suite.path: suite.name for suite in report.suites}

    def common_to(self, results: Sequence[Result]) -> list[str]:
        cases = _distinct(results)
        if len(cases) < 2:
            return []
        own = Counter(trait for case in cases for trait in _traits_of(case))
        shared = [trait for trait, count in own.items() if count == len(cases) and self._counts[trait] < self._total]
        folders = sorted(trait for trait in shared if trait[0] == "folder")
        shared = [trait for trait in shared if trait not in folders[:-1]]
        # The trait that the fewest other cases have tells the most.
        shared.sort(key=lambda trait: (self._counts[trait], trait))
        words = [self._in_words(trait, len(cases)) for trait in shared[:_MOST_TRAITS]]
        return words or self._suites_of(cases)

    def _in_words(self, trait: Trait, count: int) -> str:
        kind, value = trait
        if count == self._counts[trait]:
            return f"{kind} {value} (all {count} of its cases)"
        return f"{kind} {value} ({count} of its {self._counts[trait]} cases)"

    def _suites_of(self, cases: Sequence[Result]) -> list[str]:
        counts = Counter(self._suite_names.get(case.suite, case.suite) for case in cases)
        if len(counts) in (1, len(cases)):
            return []
        largest = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_SUITES]
        named = ", ".join(f"{name} ({counts[name]})" for name in largest)
        more = f" and {len(counts) - len(largest)} more" if len(counts) > len(largest) else ""
        return [f"suites {named}{more}"]


def _distinct(results: Iterable[Result]) -> list[Result]:
    """One result for each case, on whichever target."""
    return list({result.id: result for result in results if not result.is_fixture}.values())


def _traits_of(case: Result) -> Iterator[Trait]:
    for name, value in case.parameters.items():
        yield "parameter", f"{name}={value}"
    for tag in set(case.tags):
        yield "tag", tag
    folder = case.name
    while folder := folder.rpartition("/")[0]:
        yield "folder", folder
