"""Recording the crossed trials on a reference, and choosing those to keep."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from assay.formats.docdb.fixture_files import fixture_text
from assay.formats.docdb.generate.operators import Operator
from assay.formats.docdb.generate.sandbox import error_code, sandboxes, stable, text_of
from assay.formats.docdb.generate.trials import Document, Trial, crossed, in_turns

Recorded = tuple[Trial, Document]
_SUCCESSES_PER_ERROR = 3
# Many trials end as errors beyond the share that is kept.
_TRIED_PER_WANTED = 5


@dataclass(frozen=True, slots=True)
class GeneratedCases:
    successes: list[Recorded]
    errors: list[Recorded]
    tried: int
    unstable: int

    @property
    def operators(self) -> int:
        """Distinct names: `$eq` counts once, though it has a suite as a query and one as an expression."""
        return len({trial.suite.rpartition("/")[2] for trial, _ in self.successes})

    def files(self) -> dict[str, str]:
        kept = [*self.successes, *self.errors]
        suites = defaultdict(list)
        for trial, reply in kept:
            suites[trial.suite].append((trial, reply))
        fixtures = _fixtures(trial for trial, _ in kept)
        files = {f"{name}.fixture.json": fixture_text(documents) for name, documents in fixtures.items()}
        return files | {f"{name}.json": text_of(recorded) for name, recorded in suites.items()}


def generate(uri: str, operators: Sequence[Operator], seed: int, limit: int | None) -> GeneratedCases:
    trials = crossed(operators, seed)
    if limit is not None:
        trials = trials[: limit * _TRIED_PER_WANTED]
    with sandboxes(uri, seed, _fixtures(trials)) as rounds:
        replies = [stable([sandbox.reply(trial) for sandbox in rounds]) for trial in trials]
    recorded = [(trial, reply) for trial, reply in zip(trials, replies, strict=True) if reply is not None]
    by_suite = defaultdict(list)
    for trial, reply in recorded:
        if error_code(reply) is None:
            by_suite[trial.suite].append((trial, reply))
    successes = in_turns(by_suite.values())
    most_errors = limit // (_SUCCESSES_PER_ERROR + 1) if limit else 0
    surely_kept = successes[: limit - most_errors] if limit else successes
    # An operator that never succeeds is one that the reference lacks: others should not be held to lacking it too.
    working = {trial.suite for trial, _ in surely_kept}
    alike = defaultdict(list)
    for trial, reply in recorded:
        code = error_code(reply)
        if trial.suite in working and code is not None:
            alike[trial.suite, code].append((trial, reply))
    errors = in_turns(alike.values())[: len(successes) // _SUCCESSES_PER_ERROR]
    if limit:
        errors = errors[:most_errors]
        successes = successes[: limit - len(errors)]
    return GeneratedCases(successes, errors, len(trials), len(trials) - len(recorded))


def _fixtures(trials: Iterable[Trial]) -> dict[str, list[Document]]:
    by_id: dict[str, dict[str, Document]] = defaultdict(dict)
    for trial in trials:
        by_id[trial.collection].update((document["_id"], document) for document in trial.documents)
    return {collection: list(documents.values()) for collection, documents in by_id.items()}
