"""What to run, in its three stages: as a format wrote it, linked into a graph, and frozen in a plan."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Literal

from assay.model.problems import Problem
from assay.model.records import EMPTY, each, fields_of, freeze, restore
from assay.model.status import GOOD, Status

DEFAULT_TIMEOUT_S = 300.0
"""A case's time limit in seconds, unless something sets another."""
WHEN_GOOD = tuple(sorted(GOOD))
"""For `DependsOn`: run the case only if its dependency was good."""
ALWAYS = tuple(Status)
"""For `DependsOn`: run the case however its dependency ended."""


class Scope(StrEnum):
    """How widely one instance of a fixture is shared."""

    RUN = "run"
    TARGET = "target"
    WORKER = "worker"
    GROUP = "group"


@dataclass(frozen=True, slots=True)
class FixtureSpec:
    """Live state that cases need. `kind` finds its plugin; `name` is what a failure is reported under."""

    kind: str
    name: str
    scope: Scope
    settings: Mapping[str, Any] = field(default=EMPTY, hash=False)
    """Not hashed: that would be done again for every case."""
    takes_turns: bool = False
    """Its instances for two targets would share files, so a run that needs it does one target after another."""


@dataclass(frozen=True, slots=True)
class FixtureOf:
    """Among a batch's shared fixtures, one that serves `Request.against` and not the batch's own target."""

    fixture: FixtureSpec
    target: str | None


# Every case has it on a target that has a service, though no spec lists it.
TARGET_SERVICE = FixtureSpec("target-service", "service", Scope.TARGET)


@dataclass(frozen=True, slots=True)
class Group:
    """Cases that run in order on one worker. If `stateful`, each relies on those before it."""

    name: str
    stateful: bool = True


@dataclass(frozen=True, slots=True)
class Need:
    """`count` shares of a resource, each taking `slots` slots of a single instance."""

    type: str
    count: int = 1
    slots: int = 1


ONE_CPU = (Need("cpus"),)


@dataclass(frozen=True, slots=True)
class Quota:
    """The shares of the running cases that have a quota of this name add up to `size` at most, on all machines."""

    name: str
    size: int
    share: int = 1


class Link(StrEnum):
    """What a dependency means besides order."""

    NEEDS = "needs"
    """Selecting the case brings the dependency along, and masking the dependency masks the case."""
    SETUP = "setup"
    """As NEEDS, but an earlier run's result will not do: the dependency runs again."""
    AFTER = "after"
    """Nothing: if both happen to run, this one runs later."""
    CLEANUP = "cleanup"
    """As AFTER, and selecting the dependency brings this case along."""

    @property
    def is_needed(self) -> bool:
        return self is Link.NEEDS or self is Link.SETUP


@dataclass(frozen=True, slots=True)
class Artifact:
    """Files worth keeping: a glob below the case's directory, or an absolute one."""

    glob: str
    when: Literal["always", "success", "failure"] = "always"


@dataclass(frozen=True, slots=True)
class DependsOn:
    """A dependency as written: ids, names or globs, the statuses that will do, and how many cases must match.

    `expects` is "+" (one or more), "?" (at most one), "*" (any number) or an exact count.
    """

    pattern: str | tuple[str, ...]
    accepts: tuple[Status, ...] = WHEN_GOOD
    expects: str | int = "+"
    line: int | None = None
    link: Link = Link.NEEDS
    search: Callable[[ResolvedSpec, str, Callable[[str], list[ResolvedSpec]]], list[ResolvedSpec]] | None = None
    """Finds what a word means to the case that asks, given the ordinary search. It always sees the whole tree."""
    hint: str = ""
    """More help for when the count is wrong."""


@dataclass(frozen=True, slots=True)
class Dependency:
    """A link to the spec with this id, which must end with one of `accepts`."""

    id: str
    accepts: tuple[Status, ...] = WHEN_GOOD
    pattern: str = ""
    link: Link = Link.NEEDS


@dataclass(slots=True, kw_only=True, eq=False)
class UnresolvedSpec:
    """One case as its format emits it. Paths are relative to the project root. See `TestSpec` for the fields."""

    name: str
    id: str | None = None
    path: str | None = None
    line: int | None = None
    tags: Sequence[str] = ()
    parameters: Mapping[str, Any] = EMPTY
    command: Sequence[str] = ()
    env: Mapping[str, str] = EMPTY
    timeout_s: float = DEFAULT_TIMEOUT_S
    needs: Sequence[Need] = ONE_CPU
    locks: Sequence[str] = ()
    exclusive: bool = False
    group: Group | None = None
    fixtures: Sequence[FixtureSpec] = ()
    depends_on: Sequence[DependsOn] = ()
    inputs: Sequence[str] = ()
    directory: str | None = None
    settings: Mapping[str, Any] = EMPTY
    aliases: Sequence[str] = ()
    owners: Sequence[str] = ()
    artifacts: Sequence[Artifact] = ()
    timeout_is_default: bool = False
    whole_words: bool = False
    mask: str | None = None
    inputs_are_a_guess: bool = False
    quota: Quota | None = None
    cost_s: float | None = None
    features: Mapping[str, Sequence[str]] = EMPTY


@dataclass(slots=True, eq=False)
class ResolvedSpec:
    """A node of the dependency graph. Plugins may edit `draft`, or set `mask` to leave the case out."""

    id: str
    suite: Suite
    draft: UnresolvedSpec
    mask: str | None = None
    upstream: list[tuple[ResolvedSpec, Dependency]] = field(default_factory=list, repr=False)
    downstream: list[ResolvedSpec] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return self.draft.name

    def freeze(self) -> TestSpec:
        draft = self.draft
        return TestSpec(
            id=self.id,
            name=draft.name,
            format=self.suite.format,
            suite=self.suite.path,
            path=draft.path or self.suite.path,
            line=draft.line,
            tags=tuple(draft.tags),
            parameters=freeze(draft.parameters),
            command=tuple(draft.command),
            env=freeze(draft.env),
            timeout_s=draft.timeout_s,
            needs=tuple(draft.needs),
            locks=tuple(draft.locks),
            exclusive=draft.exclusive,
            group=draft.group,
            fixtures=tuple(draft.fixtures),
            dependencies=tuple(link for _, link in self.upstream),
            inputs=tuple(draft.inputs),
            directory=draft.directory,
            settings=freeze(draft.settings),
            aliases=tuple(draft.aliases),
            owners=tuple(draft.owners),
            artifacts=tuple(draft.artifacts),
            timeout_is_default=draft.timeout_is_default,
            whole_words=draft.whole_words,
            inputs_are_a_guess=draft.inputs_are_a_guess,
            quota=draft.quota,
            cost_s=draft.cost_s,
            features=freeze(draft.features),
        )


# Without slots, pickle copies it in C.
@dataclass(frozen=True)
class TestSpec:
    """What to run. Where, when and against which target are the scheduler's business."""

    __test__: ClassVar[bool] = False

    id: str
    name: str
    format: str
    suite: str
    """The path of the file or folder that it was collected from."""
    path: str
    """The case's own file or folder."""
    line: int | None = None
    tags: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = EMPTY
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = EMPTY
    """Added to the environment. May hold secrets, so it is never stored or reported."""
    timeout_s: float = DEFAULT_TIMEOUT_S
    needs: tuple[Need, ...] = ONE_CPU
    locks: tuple[str, ...] = ()
    """Names that no two running cases hold at once, whatever their targets."""
    exclusive: bool = False
    group: Group | None = None
    fixtures: tuple[FixtureSpec, ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    inputs: tuple[str, ...] = ()
    """Files and folders whose content decides whether the case has changed."""
    directory: str | None = None
    """Where the case works, below the run's folder. None if it needs no directory."""
    settings: Mapping[str, Any] = EMPTY
    """Whatever else its format needs to run it."""
    aliases: tuple[str, ...] = ()
    """Other names that dependencies and -k find it by."""
    owners: tuple[str, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    timeout_is_default: bool = False
    """Its files set no limit, so `--timeout KEY=T` may."""
    whole_words: bool = False
    """-k matches its name only as a whole, and not a part of it."""
    inputs_are_a_guess: bool = False
    """Its `inputs` are only what it might read, so they do not count where what it does read is observed."""
    quota: Quota | None = None
    cost_s: float | None = None
    """Takes the place of its last duration in deciding which case starts first."""
    features: Mapping[str, Sequence[str]] = EMPTY
    """What it tests, by dimension, such as `{"command": ["find"]}`. Each is a row of the scoreboard."""

    def to_json(self) -> str:
        return json.dumps(self, default=fields_of)

    @classmethod
    def from_json(cls, text: str) -> TestSpec:
        return cls.from_data(json.loads(text))

    @classmethod
    def from_data(cls, data: Mapping[str, Any], like: TestSpec | None = None) -> TestSpec:
        return restore(cls, data, like, **_NESTED)


_NESTED: dict[str, Any] = {
    "needs": each(Need),
    "group": lambda group: restore(Group, group),
    "quota": lambda quota: restore(Quota, quota),
    "fixtures": each(FixtureSpec, scope=Scope),
    "dependencies": each(Dependency, accepts=lambda names: tuple(map(Status, names)), link=Link),
    "artifacts": each(Artifact),
}


@dataclass(frozen=True, slots=True)
class Suite:
    """One collected file or folder, and what it says about itself."""

    name: str
    path: str
    format: str
    base: str = ""
    """The folder that names are relative to: empty for the project root, else an absolute path."""
    tags: tuple[str, ...] = ()
    summary: str = ""
    description: str = ""
    facts: Mapping[str, str] = EMPTY
    """Labelled values for `assay explain`."""
    runs_code: bool = False
    """Collecting it executes user code, so its specs are never reused."""
    error: str | None = None
    """Why it could not be loaded."""
    stamp: str = ""
    """Of what its specs were made from. They are reused only while it is the same."""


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
    collect_options: Mapping[str, Any] = EMPTY
    """The options that decided which cases its files gave."""
    reasons_to_run: Mapping[tuple[str, str | None], str] | None = None
    """If earlier results were looked at: by id and target, the cases that would run, and why where that is known."""


# A case as the scheduler sees it: a spec, and the name of the target that it is bound to.
Job = tuple[TestSpec, str | None]
