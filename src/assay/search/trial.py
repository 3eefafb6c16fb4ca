"""Trying one input on one target or two, in a worker."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from assay.execute.case import TestCase
from assay.model.problems import AssayError
from assay.search.interface import Answer, Fault, Fuzzer, NotCompared
from assay.search.work import Sighting

# Once a hang has been waited out, later ones get so many times the slowest answer, and no less than the least.
_SLOWEST_TIMES = 4
_LEAST_LIMIT_S = 0.2
_LIMIT_WITHOUT_ANSWERS_S = 1.0
# A target that breaks on so many inputs, and has yet to answer any, does not work at all.
_MOST_FAULTS_AT_FIRST = 30


@dataclass
class Pace:
    """What a worker has seen of one target, over all its slices."""

    answers: int = 0
    faults: int = 0
    slowest_s: float = 0.0
    has_hung: bool = False

    def limit(self, full_s: float) -> float:
        """So that a common hang does not use up the budget. Only the full limit confirms one."""
        if not self.has_hung:
            return full_s
        least_s = _LEAST_LIMIT_S if self.answers else _LIMIT_WITHOUT_ANSWERS_S
        return min(full_s, max(least_s, _SLOWEST_TIMES * self.slowest_s))


class Side:
    """A target's subject, with what holds for every format: time limits, leaks and the service."""

    def __init__(self, fuzzer: Fuzzer, case: TestCase, pace: Pace) -> None:
        self.name = case.target.name if case.target else None
        self.subject = fuzzer.open(case)
        self.lost_service = False
        self.was_hurried = False
        self.last = Answer()
        self._case = case
        self._pace = pace
        self._leaks_seen = 0

    def stay_in_touch(self) -> None:
        """Show the coordinator that the worker is not stuck, and stop if it has asked for that."""
        self._case.processes.show_life()
        self._case.processes.stop_if_cancelled()

    def ask(self, input: Any, *, patient: bool) -> Answer:
        case = self._case
        self.stay_in_touch()
        started = time.monotonic()
        limit_s = case.timeout_s if patient else self._pace.limit(case.timeout_s)
        self.was_hurried = limit_s < case.timeout_s
        answer = self.subject.ask(input, limit_s)
        took_s = time.monotonic() - started
        self.last = answer = self._with_lost_service(self._with_leaks(answer))
        self._note(answer, took_s)
        if answer.fault:
            self.subject.reset()
        return answer

    def _with_leaks(self, answer: Answer) -> Answer:
        leaks = self._case.processes.leaks()[self._leaks_seen :]
        self._leaks_seen += len(leaks)
        if answer.fault or not leaks:
            return answer
        return dataclasses.replace(answer, fault=Fault("leak", "left a process running", ", ".join(leaks)))

    def _with_lost_service(self, answer: Answer) -> Answer:
        service = self._case.service
        loss = service.recover(self._case.spec, thorough=bool(answer.fault)) if service else None
        self.lost_service = bool(loss)
        if not loss or (answer.fault and answer.fault.kind == "hang"):
            return answer
        what, stderr = loss
        if answer.fault and answer.fault.kind == "crash":
            # The format's cause tells apart two bugs that end the service with one status.
            return dataclasses.replace(answer, fault=dataclasses.replace(answer.fault, detail=f"{what}\n{stderr}"))
        return dataclasses.replace(answer, fault=Fault("crash", what, stderr))

    def _note(self, answer: Answer, took_s: float) -> None:
        pace, fault = self._pace, answer.fault
        if fault is None:
            pace.answers += 1
            pace.slowest_s = max(pace.slowest_s, took_s)
            return
        pace.faults += 1
        pace.has_hung = pace.has_hung or fault.kind == "hang"

    def require_an_answer(self) -> None:
        """Raises AssayError once it is plain that the target does not work at all."""
        if self.last.fault and not self._pace.answers and self._pace.faults >= _MOST_FAULTS_AT_FIRST:
            who = f"the target {self.name}" if self.name else "the program"
            message = f"{who} broke on every input: {self.last.fault.cause}"
            raise AssayError(message, help="check with `assay run` that it works at all")


class Trial:
    """The first target is the reference, if there is a second."""

    def __init__(self, fuzzer: Fuzzer, first: Side, second: Side | None) -> None:
        self.fuzzer = fuzzer
        self.first = first
        self.second = second
        self.why_not_compared = ""
        """Of the last input, if its answers could not be."""

    def compare(self, input: Any, expected: Sequence[Answer], actual: Answer) -> Fault | None:
        try:
            return self.fuzzer.compare(input, expected, actual)
        except NotCompared as reason:
            self.why_not_compared = str(reason)
            return None

    def reset(self) -> None:
        for side in filter(None, (self.first, self.second)):
            side.subject.reset()

    def attempt(self, input: Any, *, patient: bool = False, repeats: int = 2, pause_s: float = 0) -> Sighting | None:
        """After a difference the reference is asked up to `repeats` more times, to learn what varies."""
        first, second = self.first, self.second
        self.why_not_compared = ""
        reference = first.ask(input, patient=patient)
        if reference.fault:
            return _fault_of(first, input)
        if second is None:
            return None
        actual = second.ask(input, patient=patient)
        expected = [reference]
        fault = actual.fault or self.compare(input, expected, actual)
        if fault and pause_s:
            time.sleep(pause_s)
        # A fault of its own is no less one for what varies, so only the last, patient look needs to know that.
        for _ in range(repeats if patient or not actual.fault else 0):
            if fault is None:
                break
            if patient:
                first.subject.reset()
            expected.append(first.ask(input, patient=patient))
            if expected[-1].fault:
                return _fault_of(first, input)
            fault = actual.fault or self.compare(input, expected, actual)
        if fault is None:
            return None
        return Sighting(input, fault, second.name, actual, tuple(expected), second.lost_service, second.was_hurried)


def _fault_of(side: Side, input: Any) -> Sighting:
    assert side.last.fault
    return Sighting(input, side.last.fault, side.name, side.last, (), side.lost_service, side.was_hurried)
