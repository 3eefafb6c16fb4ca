"""An implementation under test, as a run sees it: with its variables expanded and its known failures read."""

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay.model.problems import Problem
from assay.model.records import EMPTY


class Service(NamedTuple):
    """What must be up before a target's cases run. Of the three readiness checks, all that are given must hold."""

    command: tuple[str, ...] = ()
    """Empty for a service that someone else runs."""
    stop: tuple[str, ...] = ()
    ready_url: str | None = None
    """http(s)://... must answer below 400; tcp://HOST:PORT must accept a connection."""
    ready_output: str | None = None
    ready_command: tuple[str, ...] = ()
    timeout_s: float = 30.0


class KnownFailure(NamedTuple):
    """One line of a known-failures file."""

    pattern: str
    marks: frozenset[str]
    """Any of error, timeout, flaky and skip."""
    reason: str
    line: int


class KnownFailures(NamedTuple):
    path: str
    by_name: Mapping[str, KnownFailure]
    globs: tuple[KnownFailure, ...]

    def entry_for(self, name: str) -> KnownFailure | None:
        """The line with exactly this name, else the first glob that fits."""
        return self.by_name.get(name) or next((e for e in self.globs if fnmatch.fnmatchcase(name, e.pattern)), None)


@dataclass(frozen=True, slots=True)
class Target:
    """`settings` holds the keys that only some formats read. It and `env` may hold secrets: never store a target."""

    name: str
    env: Mapping[str, str] = field(default=EMPTY, repr=False)
    settings: Mapping[str, Any] = field(default=EMPTY, repr=False)
    service: Service | None = field(default=None, repr=False)
    known_failures: KnownFailures | None = field(default=None, repr=False)
    problem: Problem | None = None
    """Why none of its cases can run."""
    declared: Any = field(default=None, repr=False)
    """Its table in assay.toml, expanded but for the port, which differs in every run."""
    may_record: bool = True
    """It is the reference, or the run's only target where none is marked so."""
