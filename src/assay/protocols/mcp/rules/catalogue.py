"""Every rule, by its id."""

from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.rules import watched
from assay.protocols.mcp.rules.rule import Rule

RULES: dict[str, Rule] = {rule.id: rule for rule in (*watched.RULES,)}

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
