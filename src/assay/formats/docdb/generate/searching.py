"""Searching for requests that two servers answer differently."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from assay.formats.docdb.comparing import Strictness, compare_replies, leaves
from assay.formats.docdb.fixture_files import fixture_text
from assay.formats.docdb.generate.operators import Operator
from assay.formats.docdb.generate.sandbox import Sandbox, error_code, stable, text_of
from assay.formats.docdb.generate.shrinking import shrunk
from assay.formats.docdb.generate.trials import EDGE_DOCUMENTS, READ, Document, Trial, composed, crossed, in_turns


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    trial: Trial
    expected: Document

    def files(self) -> dict[str, str]:
        return {
            f"{self.trial.collection}.fixture.json": fixture_text(self.trial.documents),
            "difference.json": text_of([(replace(self.trial, name="minimal"), self.expected)]),
        }


class Search:
    """Puts trials to two servers, and shrinks each kind of difference to a minimal case."""

    def __init__(self, reference: Sequence[Sandbox], other: Sequence[Sandbox], strictness: Strictness) -> None:
        self._reference = reference
        self._other = other
        self._strictness = strictness
        self.compared = 0
        self.uncompared = 0
        self.unstable = 0
        self.refused = [document["_id"] for document in EDGE_DOCUMENTS if not self._both_accept(document)]
        """The edge values that one of the servers does not store."""

    def findings(self, operators: Sequence[Operator], seed: int, budget: int) -> Iterator[Finding]:
        chance = random.Random(seed)
        simple = crossed(chance.sample(operators, len(operators)), seed)[:budget]
        trials = in_turns([simple, itertools.islice(composed(operators, chance), budget)])[:budget]
        seen = set()
        for trial in trials:
            if trial.collection == READ:
                trial = replace(trial, documents=tuple(d for d in trial.documents if d["_id"] not in self.refused))
            expected, actual = self._replies(trial)
            if expected is None or actual is None:
                self.uncompared += 1
                continue
            self.compared += 1
            kind = self._kind(expected, actual)
            if not kind or _signature(kind, trial) in seen:
                continue
            finding = self._minimal(kind, trial)
            if not finding:
                self.unstable += 1
                continue
            if _signature(kind, finding.trial) not in seen:
                yield finding
            seen |= {_signature(kind, trial), _signature(kind, finding.trial)}

    def _both_accept(self, document: Document) -> bool:
        return all(side[0].accepts(READ, (document,)) for side in (self._reference, self._other))

    def _replies(self, trial: Trial) -> tuple[Document | None, Document | None]:
        return self._reference[0].reply_alone(trial), self._other[0].reply_alone(trial)

    def _minimal(self, kind: str, trial: Trial) -> Finding | None:
        trial = shrunk(trial, lambda smaller: self._kind(*self._replies(smaller)) == kind)
        expected = stable([sandbox.reply_alone(trial) for sandbox in self._reference])
        if expected and all(self._kind(expected, sandbox.reply_alone(trial)) == kind for sandbox in self._other):
            return Finding(kind, trial, expected)
        return None

    def _kind(self, expected: Document | None, actual: Document | None) -> str | None:
        if expected is None or actual is None or not compare_replies(expected, actual, self._strictness).total:
            return None
        codes = error_code(expected), error_code(actual)
        if codes[0] == codes[1]:
            return "result" if codes[0] is None else f"text-of-error-{codes[0]}"
        return "-vs-".join("ok" if code is None else f"error-{code}" for code in codes)


def _signature(kind: str, trial: Trial) -> tuple[str, str, frozenset[str]]:
    """Differences of one kind, in one command with the same operators, are taken for the same difference."""
    steps = (step for path, _ in leaves(trial.request) for step in path)
    operators = frozenset(step for step in steps if isinstance(step, str) and step.startswith("$"))
    return kind, next(iter(trial.request)), operators
