"""The generator's trials, as the inputs of a search."""

from collections.abc import Sequence

from hypothesis import strategies

from assay.formats.docdb.generate.operators import Operator
from assay.formats.docdb.generate.trials import (
    EDGE_DOCUMENTS,
    WRITTEN,
    Document,
    Item,
    Trial,
    aggregate,
    filter_of,
    find,
    modify,
    stored_as,
    suite_of,
    trial_of,
)
from assay.formats.docdb.generate.values import ANY, EDGES

_COMPOSABLE = ("query", "update", "expression")


def storing_trials() -> list[Trial]:
    """A value that a server refuses is found here, once, and is left out of the other trials."""
    return [Trial("insert", one["_id"], {"insert": WRITTEN, "documents": [one]}, ()) for one in EDGE_DOCUMENTS]


def plain_trials(operators: Sequence[Operator]) -> list[Trial]:
    """Each operator once, with values that it is meant for."""
    return [trial_of(one, _middle(one.stored), _middle(one.given)) for one in operators]


def _middle(names: Sequence[str]) -> str | None:
    return names[len(names) // 2] if names else None


def trials(operators: Sequence[Operator]) -> strategies.SearchStrategy[Trial]:
    families = {family: [one for one in operators if one.family == family] for family in _COMPOSABLE}

    @strategies.composite
    def drawn(draw: strategies.DrawFn) -> Trial:
        def choose(items: Sequence[Item]) -> Item:
            return items[draw(strategies.integers(0, len(items) - 1))]

        def edge(meant_for: Sequence[str], others: Sequence[str] = ANY) -> str:
            return choose(choose((meant_for or ANY, meant_for or ANY, others)))

        first = choose(operators)
        stored = edge(first.stored, (*ANY, "missing")) if first.stored else None
        given = edge(first.given) if first.given else None
        if first.family not in families or not draw(strategies.booleans()):
            return trial_of(first, stored, given)
        second = choose(families[first.family])
        given, second_given = given or ANY[0], edge(second.given)
        if first.family == "query":
            filters = [filter_of(first, EDGES[given]), filter_of(second, EDGES[second_given])]
            return _composed(first, second, find({choose(("$and", "$or", "$nor")): filters}), EDGE_DOCUMENTS)
        if first.family == "update":
            document = stored_as("composed", stored) | {"u": EDGES[edge(second.stored)]}
            update = first.applied(choose(("v", "v.a", "v.0")), EDGES[given])
            also = second.applied("u", EDGES[second_given])[second.name]
            update[second.name] = update.get(second.name, {}) | also
            return _composed(first, second, modify(document, update), (document,))
        inner = first.applied("$v", {"$literal": EDGES[given]})
        outer = second.applied(inner, {"$literal": EDGES[second_given]})
        request = aggregate([{"$match": {"_id": stored}}, {"$project": {"r": outer}}])
        return _composed(first, second, request, EDGE_DOCUMENTS)

    return drawn()


def _composed(first: Operator, second: Operator, request: Document, documents: tuple[Document, ...]) -> Trial:
    return Trial(f"{suite_of(first)} with {suite_of(second)}", "composed", request, documents)
