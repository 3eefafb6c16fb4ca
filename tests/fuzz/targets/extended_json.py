"""Extended JSON: a value, a fixture or a suite."""

from assay.formats.docdb import files as docdb_files, fixture_files
from assay.formats.docdb.extjson import canonical_text, compact_text, parse_value
from assay.protocols.mongo import bson
from fuzz.scratch import saved, scratch, text_of
from fuzz.verdicts import refusal

PARSER = [
    "formats/docdb/files.py",
    "formats/docdb/fixture_files.py",
    "formats/docdb/json_source.py",
    "formats/docdb/spellings.py",
    "formats/docdb/templates.py",
    "formats/docdb/wrappers.py",
]
EXAMPLES = "docdb/*.json"
RUNS = 5_000
EVERY_TYPE = """{"i": {"$numberInt": "1"}, "l": {"$numberLong": "2"}, "d": {"$numberDouble": "-1.5e7"}, "t": true,
"m": {"$numberDecimal": "0.10"}, "o": {"$oid": "0123456789abcdef01234567"}, "u": {"$undefined": true}, "n": null,
"b": {"$binary": {"base64": "YQ==", "subType": "02"}}, "w": {"$date": "2021-11-01T10:18:42.123+01:00"},
"r": {"$regularExpression": {"pattern": "a", "options": "i"}}, "s": {"$timestamp": {"t": 2, "i": 1}},
"k": [{"$minKey": 1}, {"$maxKey": 1}], "c": {"$code": "f"}, "f": {"$code": "f", "$scope": {"x": 1}},
"y": {"$symbol": "s"}, "p": {"$dbPointer": {"$ref": "a.b", "$id": {"$oid": "0123456789abcdef01234567"}}},
"a": [1, "x", {"k": 2.5}], "e": {"$document": {"$oid": 1}}}"""
SEEDS = [
    b'{"options": {"capped": true}, /* a */ "indexes": [{"key": {"a": 1}, "name": "a"}], "documents": [{"a": 1}]}',
    EVERY_TYPE.encode(),
    b'[{"$uuid": "00000000-0000-0000-0000-000000000000"}]',
    b'[{"a": {"$numberDouble": "NaN(0x7ff8000000000001)"}}, /* b */ {"b": {"$date": {"$numberLong": "-1"}}}] // c',
    b"""// above
{"a": {"request": {"find": "c", /* in */ "$db": "{{.Database}}"}, // beside
  "response": {"ok": 1.0, "id": "<any>", "ns": "{{ .Database }}.c", "e": [ /* none */ ]}}}""",
]


def check(data):
    text = text_of("a.json", data)
    value, problem = refusal(parse_value, text, "a.json")
    if not problem:
        written = compact_text(value)
        assert compact_text(parse_value(canonical_text(value), "again")) == written, "its text reads as another value"
        if type(value) is dict:
            assert bson.decode(bson.encode(value)) == value, "BSON changes it"
    is_fixture = text.lstrip().startswith("[") or '"documents"' in text
    formatted = fixture_files.formatted_fixture if is_fixture else docdb_files.formatted_suite

    def meaning(path):
        if is_fixture:
            fixture = fixture_files.read_fixture(path, "a.json")
            return compact_text([fixture.options, fixture.indexes, fixture.documents])
        cases = docdb_files.read_suite(path, "a.json", "db")
        return compact_text([[case.name, case.request, case.response] for case in cases])

    path = str(scratch() / "a.json")
    meant, problem = refusal(meaning, path)
    tidy = refusal(formatted, path, "a.json")[0]
    if tidy and not problem:
        path = saved("b.json", tidy.encode())
        assert meaning(path) == meant, "formatting changes its meaning"
        assert formatted(path, "b.json") == tidy, "formatting it again changes it"
