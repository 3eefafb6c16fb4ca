"""Running the parts of a search as the cases of a session, which stores nothing."""

import dataclasses
import math
import pickle
import time
from collections.abc import Callable, Sequence
from typing import Any

from assay.api.planning import Pools
from assay.api.run import run_session, stand_in_directory
from assay.execute.session import Session
from assay.model.events import CaseFinished, Event, Tick
from assay.model.problems import Problem
from assay.model.report import Report
from assay.model.request import SEARCH, Request
from assay.model.results import Key, Result
from assay.model.specs import Plan, TestSpec
from assay.model.status import Status
from assay.process.fork_server import ForkServer
from assay.search.interface import Fuzzer
from assay.search.outcome import FuzzReport
from assay.search.work import Slice, Suspects, unpacked

DEFAULT_LIMIT_S = 5.0
# A worker that is silent for so long, beyond an input's limit, is stuck.
_SILENCE_S = 120.0
_STDERR_CHARACTERS = 1000


@dataclasses.dataclass
class SearchRuns:
    request: Request
    plan: Plan
    fuzzers: Sequence[Fuzzer]
    fork_server: ForkServer
    pools: Pools
    signals: list[int]
    report: FuzzReport
    progress: Callable[[FuzzReport], None]

    def limit_for(self, fuzzer: Fuzzer) -> float:
        """One input's time limit."""
        limit_s = self.request.limit_for(fuzzer.spec)
        return limit_s if self.request.timeout or self.request.timeouts else min(limit_s, DEFAULT_LIMIT_S)

    def __call__(self, work: Sequence[Slice | Suspects], take: Callable[[Any, Any], None], seconds: float) -> bool:
        parts = {f"search-{number}": part for number, part in enumerate(work)}
        specs = tuple(self._spec(identity, part) for identity, part in parts.items())
        plan = dataclasses.replace(self.plan, specs=specs, masked=(), errors=(), warnings=(), oversized={})
        request = dataclasses.replace(
            self.request,
            targets=[dataclasses.replace(target, known_failures=None) for target in self.request.targets],
            timeout=None,
            timeouts={"session": seconds} if seconds < math.inf else {},
            # What keeps one slice from being searched would keep the next.
            fail_fast=isinstance(work[0], Slice),
        )
        session = Session(plan, request, {}, time.time())
        shared = {
            "work": {identity: pickle.dumps(part) for identity, part in parts.items()},
            "fuzzers": [pickle.dumps(fuzzer) for fuzzer in self.fuzzers],
            "limits": [self.limit_for(fuzzer) for fuzzer in self.fuzzers],
        }
        session.share(SEARCH, shared)

        def listen(event: Event) -> None:
            if isinstance(event, CaseFinished) and event.final and SEARCH in event.result.details:
                take(parts[event.result.id], unpacked(event.result.details[SEARCH]))
            elif isinstance(event, Tick):
                self.progress(self.report)

        session.subscribe(listen)
        with stand_in_directory(plan) as directory:
            run = run_session(session, self.fork_server, self.pools, directory, _no_earlier_result, self.signals)
        self._take_problems(run, parts)
        return all(result.status is Status.PASS for result in run.results)

    def _spec(self, identity: str, part: Slice | Suspects) -> TestSpec:
        fuzzer = self.fuzzers[part.fuzzer]
        spec = fuzzer.spec
        # Nothing else may use a service while it is brought down on purpose.
        alone = isinstance(part, Suspects) and any(seen.lost_service for seen in part.sightings)
        return dataclasses.replace(
            spec,
            id=identity,
            name=f"{fuzzer.name} ({identity})",
            timeout_s=self.limit_for(fuzzer) + _SILENCE_S,
            exclusive=spec.exclusive or alone,
            directory=spec.directory and f"{spec.directory}-{identity}",
            group=None,
            dependencies=(),
            artifacts=(),
            cost_s=1.0,
        )

    def _take_problems(self, run: Report, parts: dict[str, Slice | Suspects]) -> None:
        errors = list(run.errors)
        has_failed_fixture = any(result.is_fixture and result.bad for result in run.results)
        for result in run.results:
            if result.status is Status.CANCELLED or (result.status is Status.BLOCKED and has_failed_fixture):
                continue
            if result.is_fixture and result.bad:
                errors.append(_problem(result.label, result))
            elif not result.is_fixture and not (result.status is Status.PASS and SEARCH in result.details):
                errors.append(_problem(self.fuzzers[parts[result.id].fuzzer].name, result))
        self.report.errors[:] = dict.fromkeys([*self.report.errors, *errors])
        self.report.warnings[:] = dict.fromkeys([*self.report.warnings, *run.warnings])


def _problem(name: str, result: Result) -> Problem:
    reason = result.reason or "a plugin ran it as an ordinary case"
    return Problem(f"{name}: {reason}\n{result.stderr[-_STDERR_CHARACTERS:]}".rstrip())


def _no_earlier_result(key: Key) -> Result:
    raise AssertionError("the parts of a search depend on nothing")
