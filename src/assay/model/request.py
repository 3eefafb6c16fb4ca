"""What the user asked for, on the command line or through the API: cases, targets and options."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from assay.model.measurements import DeclaredBounds
from assay.model.observations import DeclaredInputs
from assay.model.options import Option
from assay.model.problems import Problem
from assay.model.records import EMPTY, FrozenDict
from assay.model.resources import NODES, ClusterRequest, Node
from assay.model.secrets import Secrets
from assay.model.specs import TestSpec


class SelectedCase(NamedTuple):
    """Enough to find a case again, and to name it if it has gone."""

    name: str
    suite: str
    base: str
    """As its suite has it."""


# The values of the options that decide which cases a file gives, by their names.
CollectOptions = FrozenDict


class Selection(NamedTuple):
    """Cases that are asked for one by one: by a stored selection, an id or a path in the view."""

    argument: str
    cases: Mapping[str, SelectedCase]
    """By id."""
    collect_options: frozenset[CollectOptions] = frozenset()
    """Each way in which some of them were collected."""
    root: str = ""
    """Their project, if that may not be the current folder's."""


class Argument(NamedTuple):
    """What an argument stands for that is written in a format's own way."""

    folder: str
    """To search. It is absolute."""
    files: frozenset[str] | None = None
    """If given, the only files and folders in it that may be suites."""
    tags: tuple[str, ...] = ()
    """As `--tags`."""
    only_if_alone: bool = False
    """The folder is searched only if no other argument names a place."""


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


# In place of a format's name, for what holds for the cases of all.
EVERY_FORMAT = ""
# In `case.shared`, the work of a run whose cases are parts of a search; in a result's details, what came of it.
SEARCH = "assay.search"
T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Request:
    """It is made once, by `api/request.py`, and every process of a run has the same."""

    root: str
    secrets: Secrets = field(default_factory=Secrets)
    """The one part that grows: each process adds the secrets that it learns of."""
    variables: Mapping[str, str] = EMPTY
    """Given by --env, and already set in the environment."""
    plugins: Sequence[str] = ()
    plugin_files: Sequence[str] = ()
    warnings: Sequence[Problem] = ()

    # Where to look.
    paths: Sequence[str] = ()
    meanings: Mapping[str, Argument] = EMPTY
    """Of those among the paths that are written in a format's own way."""
    search_folders: Sequence[str] = ()
    selections: Sequence[Selection] = ()
    elsewhere: Sequence[str | Selection] = ()
    """Paths and cases outside the project that are meant as well."""
    recursive: bool = False
    cached: bool = False
    parsing_policy: str | None = None

    # Which cases.
    keywords: Sequence[str] = ()
    tags: Sequence[str] = ()
    parameters: Sequence[str] = ()
    owners: Sequence[str] = ()
    regex: str | None = None
    shard: tuple[int, int] | None = None
    targets: Sequence[Target] = ()
    against: str | None = None
    """In a search, the target that has no cases of its own: each case has it as `case.other`."""
    only: Only = "all"
    reuse_dependencies: bool = False
    watching: bool = False
    """It is a round of `--watch`."""
    declared_inputs: Sequence[DeclaredInputs] = ()
    own_files: Sequence[str] = ()
    """Where cases are observed: globs, of names or absolute paths, for what assay itself writes."""
    read_by_plugins: Sequence[str] = ()
    """The files that were opened while plugins were loaded."""

    # Where they run.
    jobs: int
    jobs_given: bool = False
    """The user chose the number, with -j."""
    pool: Sequence[Node] = ()
    gpu_backend: str = "auto"
    pin_cpus: bool = False
    cluster: ClusterRequest | None = None
    """None is this machine, without Dask."""
    skip_oversized: bool = False
    """A case that can never fit the pool is a `skip`, not `blocked`."""
    reuse_directories: bool = False
    """A case that has a directory from an earlier run works in that one."""

    # How they run.
    timeout: float | None = None
    timeouts: Mapping[str, float] = EMPTY
    """By tag, or `all`, `default`, `multiplier` or `session`."""
    fail_fast: bool = False
    retries: int = 0
    timeout_retries: int = 0
    repeat: int = 1
    """Run a good case this many times in all, or until it is bad."""
    update: bool = False
    bounds: Sequence[DeclaredBounds] = ()

    # What is kept.
    reports: Sequence[tuple[str, str]] = ()
    """Each kind with its absolute path."""
    archive: str | None = None
    teardown: bool = False
    view: Mapping[str, str] = EMPTY
    tag: str | None = None
    wipe: bool = False
    unstored: bool = False

    # What formats were told.
    extra: Mapping[str, Any] = EMPTY
    """The formats' options that are set, by their names. `option` reads one with its type and its default."""
    settings: Mapping[str, Any] = EMPTY
    """What each format made of its table in assay.toml."""

    # What follows from the options' declarations.
    conditions: Mapping[str, Mapping[str, Any]] = EMPTY
    """By format, the options that verdicts rest on."""
    rerun_options: Mapping[str, Sequence[str]] = EMPTY
    """By format, the words that a failure's rerun line repeats."""
    collect_options: CollectOptions = EMPTY

    @property
    def observes(self) -> bool:
        """Whether what cases read is noted. It is not where they work on what an earlier run left."""
        return (self.only == "changed" or self.watching) and not (self.unstored or self.reuse_directories)

    def option(self, option: Option[T]) -> T:
        """The value of a format's option."""
        value: T = self.extra.get(option.name, option.unset)
        return value

    def limit_for(self, spec: TestSpec) -> float:
        """A case's time limit in seconds."""
        limit = self.timeout or spec.timeout_s
        if not self.timeouts:
            return limit
        if spec.timeout_is_default and not self.timeout:
            limit = next((self.timeouts[key] for key in (*spec.tags, "all", "default") if key in self.timeouts), limit)
        return limit * self.timeouts.get("multiplier", 1)

    @property
    def resource_types(self) -> set[str]:
        return {"cpus", "gpus", NODES}.union(*(node.resources for node in self.pool))

    @property
    def target_names(self) -> list[str | None]:
        """Without targets there is one nameless one."""
        return [target.name for target in self.targets if target.name != self.against] or [None]

    @property
    def served_targets(self) -> frozenset[str]:
        """The targets that must be made ready before their cases can run."""
        return frozenset(target.name for target in self.targets if target.service or target.problem)

    def target(self, name: str | None) -> Target | None:
        return next((target for target in self.targets if target.name == name), None)
