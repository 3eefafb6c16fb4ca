"""What one connection has shown of the rules: which had occasion to apply, and which were broken."""

from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS
from assay.protocols.mcp.rules.catalogue import RULES
from assay.protocols.mcp.rules.rule import Finding, Level

# A server that repeats a mistake in endless variations must not fill the memory.
MAX_FINDINGS_OF_A_RULE = 50


class Verdicts:
    """The rules that were applied on one connection, and the findings."""

    def __init__(self, checks: Checks) -> None:
        self.revision = HANDSHAKE_REVISIONS[-1]
        self.applied: set[str] = set()
        self.findings: list[Finding] = []
        self._checks = checks
        self._messages: dict[str, set[str]] = {}

    def is_on(self, rule_id: str) -> bool:
        """Whether the rule binds this revision, and is not switched off."""
        rule = RULES[rule_id]
        if self.revision not in rule.revisions or rule_id in self._checks.off:
            return False
        return rule.switch is None or bool(getattr(self._checks, rule.switch))

    def judge(self, rule_id: str, problem: str | None) -> None:
        """Note that a rule applied, and how it was broken, if it was. A broken MUST is raised unless it is collected."""
        if problem is None and rule_id in self.applied:
            return
        if not self.is_on(rule_id):
            return
        self.applied.add(rule_id)
        if problem is None:
            return
        rule = RULES[rule_id]
        known = self._messages.setdefault(rule_id, set())
        if problem not in known and len(known) < MAX_FINDINGS_OF_A_RULE:
            known.add(problem)
            self.findings.append(Finding(rule, problem))
        if rule.level is Level.MUST and not self._checks.collects:
            raise McpFault("reply", problem, rule_id)
