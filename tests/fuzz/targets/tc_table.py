"""`NAME.cases.jsonl`."""

from assay.files.text import decode
from assay.formats.tc.rows import _with_field
from assay.formats.tc.tables import fields_of, rows_in
from fuzz.verdicts import refusal

PARSER = ["formats/tc/tables.py"]
EXAMPLES = None
RUNS = 10_000
SEEDS = [
    b'{"name": "a", "input": [1.0, null], "expected": {"b": "<any>"}, "tags": ["x"]}\r\n\n'
    b'{"name":"b\\n","input":"","exit_code":"nonzero","skip":false}\n',
    b'{"name": "c", "input": 1e400, "expected_one_of": [1, 2], "exit_code": 3, "skip": "why"}',
]


def check(data):
    text = refusal(decode, data, "t.cases.jsonl")[0] or ""
    filled = [line for line in text.split("\n") if line.strip(" \t\r")]
    if not filled:
        return
    rows, problem = refusal(lambda: list(rows_in(text, "t.cases.jsonl", None, updating=False)))
    if problem:
        return
    assert len({row.name for row in rows}) == len(filled), "a line was passed over"
    for row in rows:
        assert row.name.isprintable()
        recorded = fields_of(_with_field(row.text, "expected", ["a,\nb", {}]))
        assert recorded == fields_of(row.text) | {"expected": ["a,\nb", {}]}, "recording changed another field"
