"""The commands that give a fixture's collection its options and indexes, and what those mean for filling it."""

from typing import NamedTuple

from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.fixture_files import Document, FixtureFile


class Creation(NamedTuple):
    subject: str
    """What it asks for, in words that follow "the server refused"."""
    command: Document
    """Without `$db`."""


def creations(collection: str, fixture: FixtureFile) -> list[Creation]:
    """To send before the documents. Each index has its own command, so that a refusal names one and spares the rest."""
    steps = []
    if fixture.options:
        subject = f"the options {compact_text(fixture.options)[:200]}"
        steps.append(Creation(subject, {"create": collection, **fixture.options}))
    elif not fixture.documents:
        steps.append(Creation("to create the empty collection", {"create": collection}))
    for index in fixture.indexes:
        steps.append(Creation(f"the index {index['name']!r}", {"createIndexes": collection, "indexes": [index]}))
    return steps


def keeps_order(fixture: FixtureFile) -> bool:
    """A capped collection promises the order of insertion, so its documents must not be shuffled."""
    return bool(fixture.options.get("capped"))


def can_be_refilled(fixture: FixtureFile) -> bool:
    """Whether deleting its documents and inserting them again is as good as making it anew."""
    return fixture.options.keys().isdisjoint({"capped", "timeseries", "viewOn"})


def is_view(fixture: FixtureFile) -> bool:
    """A view shows another collection's documents, so there are none of its own to read back."""
    return "viewOn" in fixture.options


def keeps_field_order(fixture: FixtureFile) -> bool:
    """A time series gives its documents back with their fields in another order."""
    return "timeseries" not in fixture.options
