"""Values that one case saves from its reply, and later ones use as `{"$saved": "name"}`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from assay.formats.docdb.patterns import as_literal

SAVED = "$saved"


def is_reference(value: Any) -> bool:
    return type(value) is dict and SAVED in value


def references_in(value: Any) -> Iterator[dict[str, Any]]:
    if is_reference(value):
        yield value
    elif type(value) in (dict, list):
        for child in value.values() if type(value) is dict else value:
            yield from references_in(child)


def filled(value: Any, saved: Mapping[str, Any]) -> Any:
    """`value` with what was saved in place of each reference."""
    if is_reference(value):
        return saved[value[SAVED]]
    if type(value) is dict:
        return {name: filled(child, saved) for name, child in value.items()}
    if type(value) is list:
        return [filled(item, saved) for item in value]
    return value


def expecting(response: Any, saved: Mapping[str, Any]) -> Any:
    """Like `filled`, but a saved text that looks like a pattern stands only for itself."""
    names = {reference[SAVED] for reference in references_in(response)}
    return filled(response, {name: with_leaves(saved.get(name), as_literal) for name in names})


def with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value`, with `change` applied to all that is neither a document nor an array."""
    if type(value) is dict:
        return {name: with_leaves(child, change) for name, child in value.items()}
    if type(value) is list:
        return [with_leaves(item, change) for item in value]
    return change(value)
