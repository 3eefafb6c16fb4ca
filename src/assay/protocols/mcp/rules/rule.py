"""A rule that binds a server, and a finding that it was broken."""

import enum
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, REVISIONS

SPECIFICATION = "https://modelcontextprotocol.io/specification"
STDIO, HTTP = ("stdio",), ("http",)


class Level(enum.StrEnum):
    """A broken MUST is an error. The others are warnings: a SHOULD, and what is allowed but real hosts refuse."""

    MUST = "must"
    SHOULD = "should"
    HOST = "host"


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """One requirement that can be seen from outside."""

    id: str
    level: Level
    summary: str
    """What a sound server does, as a sentence."""
    section: str
    """The page and heading in the specification, such as `server/tools#tool`."""
    earlier: tuple[tuple[str, str], ...] = ()
    """Where it stood before it moved: the last revision of each place, with its section. Oldest first."""
    revisions: tuple[str, ...] = REVISIONS
    transports: tuple[str, ...] = STDIO + HTTP
    switch: str | None = None
    """The field of `Checks` that turns it off, together with others."""
    only_warns_in_tests: bool = False
    """A server that conforms may break it, though hosts then fail. So it is an error in `check` alone."""
    note: str = ""
    """Why its level is not simply the specification's word."""

    def link(self, revision: str | None = None) -> str:
        """The address of its text in that revision, or else in the last one that has it."""
        if revision not in self.revisions:
            revision = self.revisions[-1]
        section = next((section for last, section in self.earlier if revision <= last), self.section)
        return f"{SPECIFICATION}/{revision}/{section}"


# Most rules about what a server says are under the `replies` switch.
must = partial(Rule, level=Level.MUST, switch="replies")
should = partial(Rule, level=Level.SHOULD, switch="replies")
host = partial(Rule, level=Level.HOST)


class Finding(NamedTuple):
    """A broken rule, and how it was broken."""

    rule: Rule
    message: str


def since(first: str) -> tuple[str, ...]:
    return REVISIONS[REVISIONS.index(first) :]


def between(first: str, last: str) -> tuple[str, ...]:
    return REVISIONS[REVISIONS.index(first) : REVISIONS.index(last) + 1]


def before_stateless(section: str) -> tuple[tuple[str, str], ...]:
    """`Rule.earlier` for a text that moved when the handshake went."""
    return ((HANDSHAKE_REVISIONS[-1], section),)
