"""Compare a server's reply with a case's response, on the shared matcher."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from assay import Difference
from assay.compare.excerpts import excerpt, path_text
from assay.compare.matcher import MAX_DIFFERENCES, Comparison, Judge, compare, matches
from assay.compare.rules import Notation
from assay.compare.update import align
from assay.formats.docdb.case import Case
from assay.formats.docdb.json_source import Path
from assay.formats.docdb.loosening import fitted
from assay.formats.docdb.patterns import RULES
from assay.formats.docdb.spellings import DECIMAL_NAN, DOUBLE_NAN, is_nan
from assay.formats.docdb.wrappers import to_json, type_name
from assay.protocols.mongo.bson import Code, Decimal128, Double, Regex

_CLUSTER_METADATA = frozenset(
    {"$clusterTime", "operationTime", "electionId", "opTime", "commitQuorum", "lastCommittedOpTime"}
    | {"$gleStats", "$configServerState", "$configTime", "$topologyTime"}
)


@dataclass(frozen=True, slots=True)
class Strictness:
    """What counts in a comparison."""

    strict: bool = False
    """Compare what replica sets and sharded clusters add to every reply."""
    codes_only: bool = False
    """Do not compare the text of an error that has a code."""
    field_order: bool = False
    nan_payloads: bool = False


_RULES = {
    ordered: replace(RULES, ordered_keys=ordered, notation=Notation(to_json, type_name)) for ordered in (False, True)
}


def cleaned(reply: dict[str, Any], options: Strictness) -> dict[str, Any]:
    """The reply as it is recorded: without cluster metadata, and with one NaN of each type, unless those count."""
    return {
        name: _normalised(value, options)
        for name, value in reply.items()
        if options.strict or name not in _CLUSTER_METADATA
    }


def compare_replies(
    expected: dict[str, Any], actual: dict[str, Any], options: Strictness, case: Case | None = None
) -> Comparison:
    """`case` may allow another order, and extra fields."""
    expected, actual = cleaned(expected, options), cleaned(actual, options)
    # Looked for apart from the matcher, so that no pattern can cover one.
    unnamed = {path[: path.index("") + 1]: leaf for path, leaf in leaves(actual) if "" in path}
    if unnamed:
        faults = [
            Difference(path_text(path), None, excerpt(to_json(leaf)), "a field's name must not be empty")
            for path, leaf in list(unnamed.items())[:MAX_DIFFERENCES]
        ]
        return Comparison(tuple(faults), len(unnamed))
    if options.codes_only:
        expected, actual = _without_error_texts(expected), _without_error_texts(actual)
    rules = _RULES[options.field_order]
    return compare(expected, fitted(case, expected, actual, rules) if case else actual, rules)


def arranged(case: Case, expected: dict[str, Any], actual: dict[str, Any], options: Strictness, *, trim: bool) -> Any:
    """The cleaned reply with its unordered arrays in the response's order. `trim` takes out allowed extra fields."""
    return fitted(case, cleaned(expected, options), cleaned(actual, options), _RULES[options.field_order], trim=trim)


def holds(expected: Any, actual: Any, options: Strictness) -> bool:
    """Whether one part of a response matches that part of a reply."""
    return matches(_normalised(expected, options), _normalised(actual, options), _RULES[options.field_order])


def counterparts(expected: list[Any], actual: list[Any], options: Strictness) -> dict[int, int]:
    """For the index of each item of a response's array that is still in the reply, its index there."""
    expected, actual = _normalised(expected, options), _normalised(actual, options)
    return align(expected, actual, Judge(_RULES[options.field_order], expected, actual))


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that holds no others, with its path."""
    if type(value) in (dict, list) and value:
        children = value.items() if type(value) is dict else enumerate(value)
        for step, child in children:
            yield from leaves(child, (*path, step))
    else:
        if type(value) is Code and value.scope:
            yield from leaves(value.scope, (*path, "$scope"))
        yield path, value


def _normalised(value: Any, options: Strictness) -> Any:
    kind = type(value)
    if kind is dict:
        return {name: _normalised(child, options) for name, child in value.items()}
    if kind is list:
        return [_normalised(item, options) for item in value]
    if kind is Regex:
        return Regex(value.pattern, "".join(sorted(value.options)))
    if (kind is Double or kind is Decimal128) and not options.nan_payloads and is_nan(value):
        return DOUBLE_NAN if kind is Double else DECIMAL_NAN
    return value


def _without_error_texts(error: Any) -> Any:
    """Follows only the fields that hold errors: a stored document's `errmsg` is data."""
    if type(error) is list:
        return list(map(_without_error_texts, error))
    if type(error) is not dict:
        return error
    return {
        name: _without_error_texts(value) if name in ("writeErrors", "writeConcernError") else value
        for name, value in error.items()
        if name != "errmsg" or "code" not in error
    }
