"""What the user asked for, on the command line or through the API: cases, targets and options."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

from assay.model.problems import Problem
from assay.model.records import EMPTY
from assay.model.resources import NODES, ClusterRequest, Node
from assay.model.secrets import Secrets
from assay.model.specs import TestSpec


class SelectedCase(NamedTuple):
    """Enough to find a case again, and to name it if it has gone."""

    name: str
    suite: str
    base: str
    """As its suite has it."""


class Selection(NamedTuple):
    argument: str
    cases: Mapping[str, SelectedCase]
    """By id."""


class CollectOptions(NamedTuple):
    """The options that decide which cases a file gives."""

    options: tuple[str, ...] = ()
    ctest_config: str | None = None

    def __str__(self) -> str:
        words = [f"-o {option}" for option in self.options]
        return " ".join(words + [f"--ctest-config {self.ctest_config}"] * bool(self.ctest_config)) or "no -o"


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


Only = Literal["all", "failed", "not_pass", "not_run", "changed"]


NO_SECRETS = Secrets()


@dataclass(frozen=True, slots=True)
class Request:
    _: KW_ONLY
    root: str
    jobs: int
    paths: Sequence[str] = ()
    picks: Sequence[Selection] = ()
    elsewhere: Sequence[str | Selection] = ()
    """Paths and cases outside the project that are meant as well."""
    keywords: Sequence[str] = ()
    tags: Sequence[str] = ()
    recursive: bool = False
    shard: tuple[int, int] | None = None
    pool: Sequence[Node] = ()
    gpu_backend: str = "auto"
    cluster: ClusterRequest | None = None
    """None is this machine, without Dask."""
    options: Sequence[str] = ()
    """-o: words that test files' conditions can ask about."""
    parameters: Sequence[str] = ()
    """-p expressions."""
    owners: Sequence[str] = ()
    regex: str | None = None
    targets: Sequence[Target] = ()
    secrets: Secrets = NO_SECRETS
    variables: Mapping[str, str] = EMPTY
    """-e: already set in the environment."""
    plugin_files: Sequence[str] = ()
    skip_oversized: bool = False
    """A case that can never fit the pool is a `skip`, not `blocked`."""
    only: Only = "all"
    timeout: float | None = None
    timeouts: Mapping[str, float] = EMPTY
    """By tag, or `all`, `default`, `multiplier` or `session`."""
    fail_fast: bool = False
    retries: int = 0
    timeout_retries: int = 0
    repeat: int = 1
    """Run a good case this many times in all, or until it is bad."""
    update: bool = False
    in_place: bool = False
    """A case that has a directory from an earlier run works in that one."""
    rebaseline: bool = False
    """Only update, from what the last run left in place. Dependencies play no part, and nothing is stored."""
    arguments: Sequence[str] = ()
    """Given after `--`, for tests that are scripts."""
    extra: Mapping[str, Any] = EMPTY
    """Switches that only one format reads."""

    def limit_for(self, spec: TestSpec) -> float:
        """A case's time limit in seconds."""
        limit = self.timeout or spec.timeout_s
        if not self.timeouts:
            return limit
        if spec.timeout_is_default and not self.timeout:
            limit = next((self.timeouts[key] for key in (*spec.tags, "all", "default") if key in self.timeouts), limit)
        return limit * self.timeouts.get("multiplier", 1)

    @property
    def generation(self) -> CollectOptions:
        return CollectOptions(tuple(sorted(set(self.options))), self.extra.get("ctest_config"))

    @property
    def resource_types(self) -> set[str]:
        return {"cpus", "gpus", NODES}.union(*(node.resources for node in self.pool))

    @property
    def target_names(self) -> list[str | None]:
        """Without targets there is one nameless one."""
        return [target.name for target in self.targets] or [None]

    @property
    def served_targets(self) -> frozenset[str]:
        """The targets that must be made ready before their cases can run."""
        return frozenset(target.name for target in self.targets if target.service or target.problem)

    def target(self, name: str | None) -> Target | None:
        return None if name is None else next((target for target in self.targets if target.name == name), None)
