"""What became of a scenario. Data only."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

ScenarioStatus = Literal["PASS", "FAIL", "BLOCKED", "SKIPPED"]


class Decision(NamedTuple):
    """Whether something holds or was done, and how that is known."""

    holds: bool | None
    """None: undecided."""
    evidence: str
    """What was seen, and where; or why nothing could be."""
    source: str = "check"
    """Who decided: check, replay, model or agent. Where nobody could, it may be none."""
    symptom: str = ""
    """What went wrong, without the step and the values."""
    call: tuple[int, int] | None = None
    """The `place` of the call whose reply it is about."""

    @property
    def account(self) -> str:
        return self.evidence if self.source == "none" else f"{self.evidence} [{self.source}]"


class Judged(NamedTuple):
    text: str
    line: int
    decision: Decision


@dataclass(slots=True)
class CallRecord:
    step: int
    tool: str
    arguments: dict[str, Any]
    reply: dict[str, Any]
    duration_ms: float
    number: int = 1
    """Among its step's calls, from 1."""

    @property
    def place(self) -> tuple[int, int]:
        return self.step, self.number

    @property
    def name(self) -> str:
        return call_name(self.tool, self.arguments)

    @property
    def succeeded(self) -> bool:
        return self.reply.get("success") is True


def call_name(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {arguments.get('action', '')}".strip()


@dataclass(slots=True)
class StepRecord:
    number: int
    title: str
    cleanup: bool = False
    calls: list[CallRecord] = field(default_factory=list)
    decisions: list[Judged] = field(default_factory=list)
    """One for each call, action and verification: whether it was done, or held."""
    explicit_calls: int = 0
    """How many the step names."""
    explicit_calls_run: int = 0


class Proposal(NamedTuple):
    """A lesson that nobody has accepted, as its reviewer sees it. The fields from `seen` on come from a run."""

    id: str
    place: str
    text: str
    written_by: str
    calls: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    baselines: tuple[str, ...] = ()
    """Paths from the project's root."""
    is_remark: bool = False
    refusal: str | None = None
    """Why it cannot be replayed."""
    seen: str = ""
    pictures: tuple[str, ...] = ()
    """Files among the run's evidence."""
    held_before: tuple[str, ...] = ()
    """The checks that held before the first step."""
    held_without: tuple[str, ...] = ()
    """The checks that held without the last action."""
    trial: str = ""
    """What the trial behind those two did, or why there was none."""


class ModelUse(NamedTuple):
    name: str | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


@dataclass(slots=True)
class ScenarioOutcome:
    """A scenario's status, and all that was decided on the way. Times are seconds since the epoch."""

    scenario_id: str
    category: str
    started: float
    ended: float = 0.0
    status: ScenarioStatus = "BLOCKED"
    reason: str = ""
    preconditions: list[Judged] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    criteria: list[Judged] = field(default_factory=list)
    interrupted_in: Judged | None = None
    """The mark of the step that a fault or the time limit cut short."""
    unanswered_call: tuple[str, dict[str, Any]] | None = None
    """The tool and the arguments of the call that was then under way."""
    observations: str = ""
    remarks: list[str] = field(default_factory=list)
    """A model's own words."""
    model: ModelUse = field(default_factory=ModelUse)
    environment: dict[str, Any] = field(default_factory=dict)
    proposals: list[Proposal] = field(default_factory=list)
    accepted: int = 0
    """How many proposals this run accepted."""
    trusted_models: list[str] = field(default_factory=list)
    """Those whose lessons counted without a person's review."""
