"""What one connection has shown of the rules: which had occasion to apply, and which were broken."""

from collections.abc import Mapping

from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS
from assay.protocols.mcp.rules.rule import Finding, Level, Rule

# A server that repeats a mistake in endless variations must not fill the memory.
MAX_FINDINGS_OF_A_RULE = 50


class Verdicts:
    """The rules that were applied on one connection, and the findings."""

    def __init__(self, rules: Mapping[str, Rule], checks: Checks) -> None:
        self.revision = HANDSHAKE_REVISIONS[-1]
        self.applied: set[str] = set()
        self.findings: list[Finding] = []
        self._rules = rules
        self._checks = checks
        self._messages: dict[str, set[str]] = {}
        self._taken = 0

    def is_on(self, rule_id: str) -> bool:
        """Whether the rule binds this revision, and is not switched off."""
        rule, checks = self._rules[rule_id], self._checks
        if self.revision not in rule.revisions or rule_id in checks.off:
            return False
        # What hosts refuse is a matter for `check`, and not for each test.
        if rule.level is Level.HOST and not checks.collects:
            return False
        return rule.switch is None or bool(getattr(checks, rule.switch))

    def judge(self, rule_id: str, problem: str | None) -> None:
        """Note that a rule applied, and how it was broken, if it was. A broken MUST is raised, unless collected."""
        if problem is None and rule_id in self.applied:
            return
        if not self.is_on(rule_id):
            return
        self.applied.add(rule_id)
        if problem is None:
            return
        rule = self._rules[rule_id]
        known = self._messages.setdefault(rule_id, set())
        if problem not in known and len(known) < MAX_FINDINGS_OF_A_RULE:
            known.add(problem)
            self.findings.append(Finding(rule, problem))
        if rule.level is Level.MUST and not (self._checks.collects or rule.only_warns_in_tests):
            raise McpFault("output_schema" if rule.switch == "output_schema" else "reply", problem, rule_id)

    def require(self, rule_id: str, holds: object, problem: str) -> None:
        self.judge(rule_id, None if holds else problem)

    def take_warnings(self) -> list[str]:
        """The warnings that have not been taken yet, one line for each rule."""
        if self._taken == len(self.findings):
            return []
        fresh, self._taken = self.findings[self._taken :], len(self.findings)
        by_rule: dict[str, list[str]] = {}
        for rule, message in fresh:
            if rule.level is Level.SHOULD or rule.only_warns_in_tests:
                by_rule.setdefault(rule.id, []).append(message)
        lines = []
        for rule_id, (first, *others) in by_rule.items():
            more = f", and {len(others)} more" if others else ""
            lines.append(f"{first} (rule {rule_id}{more})")
        return lines
