"""What a format gives `assay fuzz`: inputs, a way to ask a target, a comparison, and the files of a finding."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from assay.execute.case import TestCase
    from assay.model.specs import TestSpec

FaultKind = Literal["crash", "hang", "invalid output", "broken rule", "leak", "difference"]


@dataclass(frozen=True, slots=True)
class Fault:
    """What is wrong with one answer."""

    kind: FaultKind
    cause: str
    """One line without the input's own values. Faults of one kind and cause, once shrunk, are one finding."""
    detail: str = ""
    """For the reader: a traceback, or the differences."""
    family: str = ""
    """What must stay the same while the input shrinks, where that is less than the whole cause."""


@dataclass(frozen=True, slots=True)
class Answer:
    """What a target made of one input."""

    value: Any = None
    """Whatever `compare` and `files` need. It is pickled."""
    accepted: bool = True
    """False for a clean refusal, whose `reason` is shown if nearly every input is refused."""
    reason: str = ""
    fault: Fault | None = None
    parts: Sequence[tuple[str, bool]] = ()
    """What the input used, such as each tool, and whether that accepted it. Those that never did are reported."""


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    """Fit for a file's name. It must be a part of the name of each case that is written for it."""
    input: Any
    fault: Fault
    target: str | None
    """The target that has the fault."""
    actual: Answer
    timeout_s: float
    """The limit under which it was found. The case for a hang should have it too."""
    expected: Sequence[Answer] = ()
    """The reference's answers in several runs. With one target there are none."""


class NotCompared(Exception):
    """Raised by `Fuzzer.compare`, with the reason, if it cannot tell whether the answers differ."""


class Subject:
    """One target, being asked in a worker. Raise AssayError if it cannot be asked at all, as when it does not start."""

    def ask(self, input: Any, timeout_s: float) -> Answer:
        """Past `timeout_s`, the answer is a hang. After any fault, `reset` is called before the next input."""
        raise NotImplementedError

    def reset(self) -> None:
        """Have the next input meet fresh state."""

    def close(self) -> None:
        """Always called. The case's processes are ended afterwards."""


class Fuzzer:
    """One thing to search, such as a suite. It is made while planning, and each worker gets a pickled copy.

    An input is data that can be pickled, is the same for every target, and has a `repr` that says all of it.
    """

    slice_size = 100
    """How many inputs a worker takes at a time."""
    uses_hypothesis_shrinker = True
    """False leaves all shrinking to `smaller`, as for inputs that are made from a drawn seed."""

    def __init__(self, name: str, spec: TestSpec) -> None:
        self.name = name
        self.spec = spec
        """The search runs as cases like this one, with its fixtures, variables, settings, needs and locks."""

    def check_folder(self, folder: str) -> None:
        """Before the search: raise AssayError if findings could not be written there. It is absolute."""

    def open(self, case: TestCase) -> Subject:
        """`case` is bound to one target, and has its fixtures, `env`, `processes` and `service`."""
        raise NotImplementedError

    def strategy(self, subject: Subject) -> SearchStrategy[Any]:
        """The inputs, which must be the same in every worker. `subject` is the first target's."""
        raise NotImplementedError

    def first_inputs(self, subject: Subject) -> Sequence[Any]:
        """Inputs to try before any is drawn, such as edge values. Only `smaller` can shrink them."""
        return ()

    def smaller(self, input: Any) -> Iterable[Any]:
        """Inputs that are one step simpler, the boldest first. They are tried once Hypothesis has done what it can."""
        return ()

    def compare(self, input: Any, expected: Sequence[Answer], actual: Answer) -> Fault | None:
        """How `actual` differs from the reference's answers, leaving out what varies among those. None has a fault."""
        raise NotImplementedError

    def files(self, finding: Finding, folder: str) -> Mapping[str, str | bytes]:
        """An ordinary suite, by paths below `folder`, which is absolute. A text that starts with `#!` is executable.

        It fails on the finding's target until the bug is fixed, and passes on the reference. Findings may share a
        file whose content is the same.
        """
        raise NotImplementedError

    def describe(self, input: Any) -> str:
        """The input, for the terminal."""
        return json.dumps(input, ensure_ascii=False, default=repr)
