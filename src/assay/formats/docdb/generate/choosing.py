"""Which operators and scenarios `--operator` and `--limit` leave."""

from collections import defaultdict
from collections.abc import Sequence

from assay import AssayError, suggestion
from assay.formats.docdb.generate.operators import OPERATORS, Operator
from assay.formats.docdb.generate.scenarios import collection_options, indexes, rare_types, reading, sessions, writing
from assay.formats.docdb.generate.scenarios.steps import Scenario
from assay.formats.docdb.generate.trials import in_turns, suite_of

SCENARIOS = tuple(
    scenario
    for table in (reading, sessions, writing, indexes, collection_options, rare_types)
    for scenario in table.SCENARIOS
)


def chosen(words: Sequence[str]) -> tuple[list[Operator], list[Scenario]]:
    """A word is an operator (`$inc`, `inc`), a suite (`query/eq`) or a folder of suites (`update`, `cursors`)."""
    wanted = {word.strip() for text in words for word in text.split(",")}
    known = {name for operator in OPERATORS for name in _operator_names(operator)}
    known |= {name for scenario in SCENARIOS for name in _suite_names(scenario.suite)}
    if unknown := wanted - known:
        otherwise = "name an operator, or a folder such as query, update, cursors or indexes"
        remedy = suggestion(min(unknown), sorted(known), otherwise)
        raise AssayError(f"there is no operator or suite named {min(unknown)!r}", help=remedy)
    operators = [operator for operator in OPERATORS if not wanted or wanted & _operator_names(operator)]
    scenarios = [scenario for scenario in SCENARIOS if not wanted or wanted & _suite_names(scenario.suite)]
    return operators, scenarios


def searched(words: Sequence[str]) -> list[Operator]:
    operators, scenarios = chosen(words)
    if words and scenarios:
        remedy = "write it with `assay docdb generate`, without --against, and run it on the second server"
        raise AssayError(f"the search tries operators, and {scenarios[0].suite} is a scenario", help=remedy)
    return operators


def fitting(scenarios: Sequence[Scenario], cases: int) -> list[Scenario]:
    """Whole scenarios, from each folder in turn, with at most so many cases in all."""
    by_folder = defaultdict(list)
    for scenario in scenarios:
        by_folder[scenario.suite.partition("/")[0]].append(scenario)
    kept = []
    for scenario in in_turns(by_folder.values()):
        if len(scenario.steps) <= cases:
            kept.append(scenario)
            cases -= len(scenario.steps)
    return kept


def _suite_names(suite: str) -> set[str]:
    return {suite, suite.rpartition("/")[0], suite.partition("/")[0]}


def _operator_names(operator: Operator) -> set[str]:
    return {operator.name, operator.name[1:], *_suite_names(suite_of(operator))}
