"""The book of results: every job ends with exactly one, however many attempts or workers it took."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay.execute.fixtures import fixture_failure
from assay.execute.messages import AWAITS_RECORDING, RecordingEnded, Upstream
from assay.execute.scheduler import Unit
from assay.model.events import CaseFinished, Event, Notice
from assay.model.problems import Problem
from assay.model.records import freeze
from assay.model.request import Request
from assay.model.results import Key, Result
from assay.model.specs import Job, Plan, TestSpec
from assay.model.status import FAILED, Status
from assay.plan.resolve import with_shared_names


def _own_status(result: Result) -> Status:
    """A known failure is excused, but it has not done what its dependents need."""
    return result.unlisted_status or result.status


class Ledger:
    """Takes each attempt's result, decides on retries, and announces what is final."""

    def __init__(
        self, request: Request, plan: Plan, earlier: Mapping[Key, Result], emit: Callable[[Event], None]
    ) -> None:
        """`earlier` holds the results, from past runs, of dependencies that do not run now."""
        self.first_bad: Result | None = None
        self.retried: list[Result] = []
        """Attempts that a retry replaced."""
        self._request = request
        has_retries = request.retries or request.timeout_retries or request.repeat > 1
        self._may_repeat = bool(has_retries or request.served_targets or request.observes)
        self._failed_before: set[Key] = set()
        self._void_attempts = Counter[Key]()
        """Those that a lost service or an observer spoiled. They count neither as tries nor as failures."""
        self._earlier = earlier
        masked = [entry.spec for entry in plan.masked if not entry.filtered]
        self._with_shared_names = with_shared_names([*plan.collected, *masked])
        self._emit = emit
        self._final: dict[Key, Result] = {}
        self._fixtures_by_reason: dict[str, str] = {}
        """The names of those that failed, by the reason of the cases that they block."""
        self._accepted: set[tuple[str, str | None]] = set()
        """The findings that are known failures, by name and target."""
        self._to_retry: dict[Key, Result] = {}
        self._held: dict[Key, Result] = {}
        """Blocked, perhaps by an earlier case of its group that is about to be tried again."""
        self._awaited_recordings: dict[str, Key] = {}
        """By token, the final passes that are not announced until their recordings are written."""
        self._early_recordings: dict[str, RecordingEnded] = {}

    def record(self, result: Result, *, may_retry: bool = False) -> None:
        key = result.key
        if token := result.details.get(AWAITS_RECORDING):
            details = {name: value for name, value in result.details.items() if name != AWAITS_RECORDING}
            result = dataclasses.replace(result, details=freeze(details))
        if result.is_fixture:
            self._fixtures_by_reason[f"not run: {fixture_failure(result.name)}"] = result.name
            self._void_passes(result)
            if result.good:
                self._accepted.add((result.name, result.target))
        if result.service_lost:
            self._may_repeat = True
        if (result.stopped_by, result.target) in self._accepted:
            result = dataclasses.replace(result, excused=True)
        if not result.was_run and (stopper := self._stopper_of(result)):
            result = dataclasses.replace(result, stopped_by=stopper)
        if result.id in self._with_shared_names:
            result = dataclasses.replace(result, name_is_shared=True)
        if words := self._request.rerun_options.get(result.format):
            result = dataclasses.replace(result, details=freeze({**result.details, "rerun_options": words}))
        if key in self._final:
            self._check_replayed(result)
            return
        if may_retry and self._may_repeat and result.status is Status.BLOCKED and key not in self._to_retry:
            self._held[key] = result
            return
        self._held.pop(key, None)
        previous = self._to_retry.pop(key, None)
        was_judged = (
            previous and previous.service_lost and result.status is Status.BLOCKED and result.worker is not None
        )
        if previous and previous.bad and not (result.was_run or was_judged):
            # The retry never happened, so the failure stands.
            result = previous
            may_retry = False
        elif previous:
            self.retried.append(previous)
            if previous.service_lost or previous.disturbed:
                self._void_attempts[key] += 1
            elif previous.bad:
                self._failed_before.add(key)
        if result.good and key in self._failed_before:
            result = dataclasses.replace(result, flaky=True)
        awaited_token = token if result.good else None
        if may_retry and self._may_repeat and self._wants_another_attempt(result):
            self._to_retry[key] = result
            if not awaited_token:
                self._emit(CaseFinished(result, False))
        elif awaited_token:
            self._final[key] = result
            self._awaited_recordings[awaited_token] = key
            if ended := self._early_recordings.pop(awaited_token, None):
                self.end_recording(ended)
        else:
            self._announce(result)

    def _announce(self, result: Result) -> None:
        self._final[result.key] = result
        if result.bad and not self.first_bad:
            self.first_bad = result
        self._emit(CaseFinished(result, True))

    def end_recording(self, ended: RecordingEnded) -> None:
        """Announce the pass that awaited this recording, or the error that it has become."""
        key = self._awaited_recordings.pop(ended.token, None)
        if key is None:
            self._early_recordings.setdefault(ended.token, ended)
        elif ended.failure:
            self._void(key, ended.failure)
        elif self._final[key].good:
            self._announce(self._final[key])

    def _stopper_of(self, result: Result) -> str | None:
        if result.status is Status.CANCELLED and self._request.fail_fast and self.first_bad:
            return self.first_bad.name
        return self._fixtures_by_reason.get(result.reason)

    def _void_passes(self, failure: Result) -> None:
        """A fixture that fails late may take back good results. Its details give the reason by each case's id."""
        for case_id, reason in failure.details.get("voids", {}).items():
            self._void((case_id, failure.target), reason)

    def _void(self, key: Key, reason: str) -> None:
        """Turn a good result into an error."""
        result = self._final.get(key)
        if result and result.good:
            error = dataclasses.replace(
                result, status=Status.ERROR, reason=reason, unlisted_status=None, inexcusable=True
            )
            self._announce(error)

    def _wants_another_attempt(self, result: Result) -> bool:
        request = self._request
        if result.service_lost or result.disturbed:
            return True
        if result.unlisted_status or result.inexcusable:
            return False
        attempt = result.attempt - self._void_attempts[result.key]
        if result.good:
            return attempt < request.repeat
        retries = request.retries
        if result.status is Status.TIMEOUT:
            retries = max(retries, request.timeout_retries)
        return result.status in FAILED and attempt <= retries and not result.is_fixture

    def _check_replayed(self, result: Result) -> None:
        if result.service_lost or result.disturbed:
            # The case that the replay is for is spoiled with it, and runs again.
            return
        if result.inexcusable and not self._final[result.key].inexcusable:
            self._emit(Notice(Problem(f"{result.label}, replayed for a retry: {result.reason}"), is_error=True))
        elif result.status in FAILED and self._final[result.key].good:
            message = f"{result.label} was good, but ended as {result.status} when replayed for a later case's retry"
            self._emit(Notice(Problem(message)))

    def record_unrun(self, spec: TestSpec, unit: Unit, status: Status, reason: str, **fields: Any) -> None:
        if (spec.id, unit.target) not in self._final:
            self.record(Result.of(spec, unit.target, status, reason, started=time.time(), **fields))

    def upstream(
        self, specs: Sequence[TestSpec], target: str | None, by_id: Mapping[str, TestSpec]
    ) -> dict[str, Upstream]:
        """The dependencies of these cases, with their results."""
        upstream = {}
        for spec in specs:
            for link in spec.dependencies:
                if result := self._result((link.id, target)):
                    upstream[link.id] = Upstream(by_id[link.id], result)
        return upstream

    def _result(self, key: Key) -> Result | None:
        """None only for a case that is merely to be run after, and is not part of this run."""
        return self._final.get(key) or self._earlier.get(key)

    def block_if_unmet(self, spec: TestSpec, unit: Unit) -> bool:
        """Record the case as blocked unless each dependency ended as it must."""
        ends = [(link, self._result((link.id, unit.target))) for link in spec.dependencies]
        unmet = [(link, result) for link, result in ends if result and _own_status(result) not in link.accepts]
        if not unmet:
            return False
        link, cause = max(unmet, key=lambda pair: pair[1].bad)
        reason = f"not run: {cause.name} ended as {_own_status(cause)}, not {' or '.join(link.accepts)}"
        self.record_unrun(spec, unit, Status.BLOCKED, reason, excused=not cause.bad, stopped_by=cause.name)
        return True

    def retry_of(self, specs: Sequence[TestSpec], target: str | None) -> list[TestSpec]:
        """Of a unit's cases, those to run again: the failed ones, after the ones whose state they rely on."""
        if not self._may_repeat:
            return []
        failed = [index for index, spec in enumerate(specs) if (spec.id, target) in self._to_retry]
        replays = bool(failed and specs[0].group and specs[0].group.stateful)
        for index, spec in enumerate(specs):
            if held := self._held.get((spec.id, target)):
                if replays and index > failed[0]:
                    failed.append(index)
                else:
                    self.record(held)
        if replays:
            return list(specs[: max(failed) + 1])
        return [specs[index] for index in failed]

    def attempts_to_redo(self, specs: Sequence[TestSpec], target: str | None) -> list[Result]:
        """The results of those among these cases that are to be tried again."""
        return [self._to_retry[spec.id, target] for spec in specs if (spec.id, target) in self._to_retry]

    def close(self, jobs: Sequence[Job], status: Status, reason: str) -> list[Result]:
        """Give every job that still lacks a result this one. Returns fixtures' results, then the jobs' in order."""
        for key in self._awaited_recordings.values():
            self._void(key, "its recording may not have been written, since its worker was lost")
        for spec, target in jobs:
            key = spec.id, target
            if key not in self._final:
                self.record(self._held.get(key) or Result.of(spec, target, status, reason))
        of_fixtures = [result for result in self._final.values() if result.is_fixture]
        return of_fixtures + [self._final[spec.id, target] for spec, target in jobs]
