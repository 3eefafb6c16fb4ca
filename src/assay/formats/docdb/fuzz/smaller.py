"""The trials that are one step simpler than a trial. Hypothesis can only choose other operators and values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from assay.formats.docdb.generate.trials import BY_ID, Document, Trial
from assay.formats.docdb.generate.values import EDGES, ONE
from assay.formats.docdb.symptoms import operators_in


def smaller_trials(trial: Trial) -> Iterator[Trial]:
    """Every step removes a part, or turns one into 1 or an operator into a value, so shrinking ends."""
    documents = trial.documents
    size = len(documents)
    while size:
        for start in range(0, len(documents), size):
            yield replace(trial, documents=documents[:start] + documents[start + size :])
        size //= 2
    for request in _smaller_after_first_field(trial.request):
        # Without its order, a reply about several documents would depend on the shuffle.
        if len(documents) < 2 or _is_ordered(request) or not _is_ordered(trial.request):
            yield replace(trial, request=request)
    for index, document in enumerate(documents):
        for smaller in _smaller_after_first_field(document):
            yield replace(trial, documents=(*documents[:index], smaller, *documents[index + 1 :]))
    # Last, as they are many. Without them, a bug of the outer operator would be found anew with each inner one.
    match trial.request.get("pipeline"):
        case [*before, {"$project": {"r": dict(outer)}}]:
            for expression in _with_a_value_for_an_operator(outer):
                pipeline = [*before, {"$project": {"r": expression}}]
                yield replace(trial, request=trial.request | {"pipeline": pipeline})


def _with_a_value_for_an_operator(whole: Any) -> Iterator[Any]:
    for key, part in whole.items() if type(whole) is dict else enumerate(whole):
        if not any(operators_in(part)):
            continue
        is_call = type(part) is dict and any(name.startswith("$") for name in part)
        values = [{"$literal": value} for value in EDGES.values()] if is_call else []
        for other in (*values, *_with_a_value_for_an_operator(part)):
            changed = whole.copy()
            changed[key] = other
            yield changed


def _is_ordered(request: Document) -> bool:
    pipeline = request.get("pipeline")
    return request.get("sort") == BY_ID or (isinstance(pipeline, list) and pipeline[:1] == [{"$sort": BY_ID}])


def _smaller_after_first_field(document: Document) -> Iterator[Document]:
    """The first field is the command, or the `_id`."""
    first, *rest = document.items()
    for smaller in _with_smaller_parts(dict(rest)):
        yield dict([first]) | smaller


def _with_smaller_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from ({key: item for key, item in value.items() if key != gone} for gone in value)
        yield from (value | {key: smaller} for key, item in value.items() for smaller in _smaller(item))
    elif isinstance(value, list):
        yield from (value[:index] + value[index + 1 :] for index in range(len(value)))
        for index, item in enumerate(value):
            yield from ([*value[:index], smaller, *value[index + 1 :]] for smaller in _smaller(item))


def _smaller(value: Any) -> Iterator[Any]:
    if value != ONE and not isinstance(value, bool):
        yield ONE
    yield from _descendants(value)
    yield from _with_smaller_parts(value)


def _descendants(value: Any) -> Iterator[Any]:
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield part
        yield from _descendants(part)
