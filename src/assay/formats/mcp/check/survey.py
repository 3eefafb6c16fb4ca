"""What a check is asked to do, and what it finds in one revision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.rules.catalogue import RULES
from assay.protocols.mcp.rules.probed import RULES as PROBED_RULES
from assay.protocols.mcp.server import Launch

RESPONDS = "lifecycle/responds"
LISTINGS_ANSWERED = "capabilities/listings-answered"
OFFERS_SOMETHING = "capabilities/offers-something"
CALL_PREFIX = "call/"

ANOTHER_FAULT = "another fault kept it from being tried"
RATE_LIMITED = "the server answered with HTTP 429; lift its rate limit for the check"

# The others are the ones that --no-probes leaves out.
_ALWAYS_TRIED = (RESPONDS, LISTINGS_ANSWERED, OFFERS_SOMETHING)
OPTIONAL_PROBES = frozenset(rule.id for rule in PROBED_RULES).difference(_ALWAYS_TRIED)

_Subject = TypeVar("_Subject")
# For each trial a probe yields what was wrong, or None. One that yields nothing had no occasion to try its rule.
Trials = Iterator[str | None]
Probes = Mapping[str, Callable[[_Subject], Trials]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    """What `assay mcp check` was asked to do."""

    launch: Launch
    checks: Checks
    revisions: Sequence[str | None]
    """None is whichever the server chooses."""
    skips_unspoken: bool
    calls: Sequence[tuple[str, Json]]
    timeout_s: float
    secrets: Sequence[str] = field(repr=False)
    command_line: Sequence[str] = field(repr=False)


@dataclass(slots=True)
class Survey:
    """What was found of one server in one revision. Its keys are rules' ids, and `call/TOOL` for the named tools."""

    checks: Checks
    heading: str = ""
    """The server's name, version and revision, and what it lists. Empty if it never answered."""
    revision: str | None = None
    transport: str = "stdio"
    is_unspoken: bool = False
    """The server is sound enough to say that it lacks this revision."""
    is_complete: bool = False
    applied: set[str] = field(default_factory=set)
    problems: dict[str, list[str]] = field(default_factory=dict)
    interrupted: dict[str, str] = field(default_factory=dict)
    """The rules whose trial was cut short, each with the reason."""
    needs_session: set[str] = field(default_factory=set)
    """The rules whose probe would spoil the only session that the server gives."""
    stderr: str = ""
    transcripts: dict[str, str] = field(default_factory=dict)
    """For a fault that ended an exchange, what led up to it."""

    def judge(self, key: str, problem: str | None) -> None:
        self.applied.add(key)
        if problem is not None and problem not in self.problems.setdefault(key, []):
            self.problems[key].append(problem)

    def why_not(self, rule_id: str) -> str | None:
        """Why a rule does not bind this server, if it does not."""
        rule = RULES[rule_id]
        if rule_id in self.checks.off or (rule.switch and not getattr(self.checks, rule.switch)):
            return "switched off"
        if self.revision and self.revision not in rule.revisions:
            return f"not a rule of {self.revision}"
        if ("stdio" if self.transport == "stdio" else "http") not in rule.transports:
            return "needs a URL" if self.transport == "stdio" else "needs a command"
        return None
