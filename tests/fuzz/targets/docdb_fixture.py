"""A fixture that has options and indexes, and the mongosh script that is made of it."""

import contextlib

from assay.formats.docdb.fixture_files import fixture_text, read_fixture
from assay.formats.docdb.mongosh import expression
from fuzz.scratch import saved
from fuzz.verdicts import refusal

PARSER = ["formats/docdb/fixture_files.py", "formats/docdb/wrappers.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [
    b'{"options": {"capped": true, "size": 4096}, "indexes": [{"key": {"a": 1}, "name": "a_1"}],\n'
    b' "documents": [{"_id": {"$numberLong": "1"}, "2": [1.5, {"$date": "2020-01-01T00:00:00Z"}]}]}',
    b'{"options": {"viewOn": "a", "pipeline": []}, "documents": []} // A view.',
]


def text_of(fixture):
    return fixture_text(fixture.documents, fixture.indexes, fixture.options)


def check(data):
    fixture, problem = refusal(read_fixture, saved("a.fixture.json", data), "a.fixture.json")
    if problem:
        return
    written = text_of(fixture)
    again = read_fixture(saved("a.fixture.json", written.encode()), "again")
    assert text_of(again) == written, "written back, it differs"
    # This is how it refuses a value that mongosh cannot express.
    with contextlib.suppress(ValueError):
        expression(fixture.documents)
