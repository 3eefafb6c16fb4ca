"""Expectations that check nothing."""

from typing import Any

from assay.compare.rules import Rules


def why_vacuous(expected: Any, rules: Rules) -> str | None:
    """For a whole expected value that no answer of its kind could differ from."""
    if rules.subset and type(expected) is dict and not expected:
        return "{} under subset matches every object"
    if expected == "<any>" and rules.pattern(expected):
        return '"<any>" matches every value'
    return None
