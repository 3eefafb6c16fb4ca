"""Every rule, by its id."""

from collections.abc import Mapping
from typing import Any

from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.rules import (
    announcements,
    connections,
    envelopes,
    listings,
    probed,
    progress,
    questions,
    responses,
    results,
    tasks,
    tools,
)
from assay.protocols.mcp.rules.rule import Level, Rule

_WATCHED_TOPICS = (
    envelopes,
    connections,
    responses,
    results,
    listings,
    tools,
    progress,
    announcements,
    questions,
    tasks,
)
RULES: dict[str, Rule] = {rule.id: rule for topic in (*_WATCHED_TOPICS, probed) for rule in topic.RULES}
_WATCHED = [rule for topic in _WATCHED_TOPICS for rule in topic.RULES if rule.level is not Level.HOST]
WATCHED = tuple(rule.id for rule in _WATCHED)
# Without the others a call cannot go on.
SWITCHABLE = tuple(rule_id for rule_id in WATCHED if rule_id not in ("http/reply", "input/declared"))

# The end of a process and its stdout are judged by the switch, and not by the watcher.
_ALONE_UNDER_A_SWITCH = ("stdio/only-messages", "stdio/exit-on-eof", "process/no-leaks")
_RULE_OF_KIND = {
    "reply": "jsonrpc/message",
    "stdout": "stdio/only-messages",
    "eof": "stdio/exit-on-eof",
    "leak": "process/no-leaks",
    "pagination": "pagination/ends",
    "output_schema": "tools/structured-content",
}


def rule_of(fault: McpFault) -> Rule | None:
    """The rule that a fault breaks. A crash, a timeout and a server that cannot be reached have none."""
    return RULES.get(fault.rule or _RULE_OF_KIND.get(fault.kind, ""))


def checks_of(switches: Mapping[str, bool]) -> Checks:
    """The checks that a test's `checks` leave on. Its keys are the names of switches and the ids of rules."""
    named: dict[str, Any] = {name: is_on for name, is_on in switches.items() if name not in RULES}
    off = frozenset(name for name, is_on in switches.items() if name in RULES and not is_on)
    named |= {str(RULES[rule_id].switch): False for rule_id in off.intersection(_ALONE_UNDER_A_SWITCH)}
    return Checks(**named, off=off)


def explain(fault: McpFault) -> str:
    """A fault's message, with the id by which its rule is looked up and switched off."""
    rule = rule_of(fault)
    # Some of the faults of the kind `reply` break no rule, and are only of no use to a test.
    if rule is None or (fault.kind == "reply" and fault.rule is None):
        return fault.message
    return f"{fault.message} (rule {rule.id})"
