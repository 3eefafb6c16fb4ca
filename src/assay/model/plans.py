"""What planning produces."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from assay.model.problems import Problem
from assay.model.records import EMPTY
from assay.model.specs import Suite, TestSpec

Mode = Literal["single", "batch", "all", "selective"]

# Why a case is masked. Merging looks for each such case in the other reports.
OTHER_SHARD = "belongs to another shard"


@dataclass(frozen=True, slots=True)
class Masked:
    """A case that is left out, and gets no verdict."""

    spec: TestSpec
    reason: str
    filtered: bool = False
    """Left out because the command line asked for that, not because it cannot run."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Frozen specs in collection order, with everything that was found on the way."""

    root: str
    specs: tuple[TestSpec, ...]
    masked: tuple[Masked, ...]
    suites: tuple[Suite, ...]
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    mode: Mode = "all"
    collected: tuple[TestSpec, ...] = ()
    """Every spec that its own file does not mask, selected or not."""
    incomplete_suites: frozenset[str] = frozenset()
    """Those that cannot be run from `collected`, which lacks a masked case of theirs, or a secret."""
    brought_along: frozenset[str] = frozenset()
    """The ids of the specs that are here only because others rely on them."""
    oversized: Mapping[str, str] = EMPTY
    """By id, the specs that the pool can never hold, or that need such a one, each with the reason."""
