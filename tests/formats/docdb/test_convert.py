"""`assay docdb convert`, and its scripts in a real mongosh."""

import json
import subprocess

import pymongo
import pytest
from bson import CodecOptions
from bson.raw_bson import RawBSONDocument

from assay.formats.docdb.fixture_files import read_fixture
from assay.protocols.mongo.bson import encode
from mongod import corpus, mongod, mongosh

EDGES = [
    *({"$numberLong": str(n)} for n in (-5, 2**32 - 1, 2**32, 2**63 - 1, -(2**63))),
    *({"$numberDouble": text} for text in ("-0.0", "NaN", "-Infinity", "5E-324", "1.7976931348623157E+308", "3")),
    *({"$numberDecimal": text} for text in ("9" * 34 + "E+6111", "1E-6176", "-0E+6111", "NaN", "-Infinity", "0.10")),
    *({"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": kind}} for kind in ("01", "02", "03", "04", "80")),
    *({"$regularExpression": {"pattern": text, "options": "imsx"}} for text in ("", '\\d"/\n')),
    *({"$date": n} for n in (-62167219200000, -62167219200001, -1, 120, 253402300799999, 253402300800000)),
    {"$timestamp": {"t": 2**32 - 1, "i": 2**32 - 1}},
    [{"$minKey": 1}, {"$maxKey": 1}, {"$symbol": 'é"'}, {"$code": ""}, {"$code": '"); quit(3); //'}],
    *({"$code": "f", "$scope": scope} for scope in ({}, {"x": 1.0}, {"b": 1, "7": 2})),
    {"b": 1, "42": 2, "7": {"2": 1, "1": 2}},
    {"__proto__": {"a": 1}},
    {"_bsontype": "Long"},
    {"$document": {"$oid": "text"}},
    '"); quit(3); // `${1}` \\ \u2028 \0 \x1b 😀 ' * 9,
]


def suite(**requests):
    return json.dumps({name: {"request": request, "response": {"ok": 1.0}} for name, request in requests.items()})


@pytest.mark.long
def test_fixtures_load_the_same_bytes_through_real_mongosh(project):
    documents = [{"_id": index, "v": value} for index, value in enumerate(EDGES)]
    project.write("cts/stats.fixture.json", json.dumps(documents))
    project.write("cts/maps.fixture.json", '[{"_id": "top", "1": 1}]')
    project.write('cts/no "one".fixture.json', "[]")
    index = {"key": {"b": 1, "7": -1}, "name": "two", "unique": True}
    shaped = {"options": {"collation": {"locale": "fr"}}, "indexes": [index], "documents": [{"_id": 1}]}
    project.write("cts/shaped.fixture.json", json.dumps(shaped))
    project.write("cts/s.json", suite(a={"insert": "c", "documents": documents, "$db": "elsewhere"}))
    assert project.assay("docdb", "convert", "out").exit_code == 0
    assert project.assay("docdb", "convert", "out", "--dir", corpus()).exit_code == 0
    scripts = [*(project / "out/fixtures").iterdir(), project / "out/s/a.request.js"]
    (project / "home").mkdir()
    quiet = {"HOME": str(project / "home"), "MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING": "1"}

    with mongod() as server, pymongo.MongoClient(server.uri) as client:
        command = [mongosh(), f"{server.uri}trip", "--quiet", "--norc", *(f"--file={path}" for path in scripts)]
        subprocess.run(command, env=project.env | quiet, stdin=subprocess.DEVNULL, check=True, timeout=120)

        def stored(database, name):
            return [each.raw for each in client[database].get_collection(name, CodecOptions(RawBSONDocument)).find()]

        def written(path):
            return list(map(encode, read_fixture(str(path), path.name).documents))

        real = {path.name.split(".")[0]: written(path) for path in corpus().glob("*.fixture.json")}
        assert sum(map(len, real.values())) == 66
        assert {name: stored("trip", name) for name in real} == real
        ours = written(project / "cts/stats.fixture.json")
        assert stored("trip", "stats") == ours
        assert stored("elsewhere", "c") == ours
        assert stored("trip", "maps") == written(project / "cts/maps.fixture.json")
        assert 'no "one"' in client.trip.list_collection_names()
        made = client.trip.shaped.index_information()["two"]
        assert (made["key"], made["unique"], made["collation"]["locale"]) == ([("b", 1), ("7", -1)], True, "fr")
        assert list(client.trip.shaped.find()) == [{"_id": 1}]


def test_scripts_have_the_documented_layout(project):
    request = {
        "find": "{{.Database}}",
        "filter": {},
        "v": [42.13, {"$date": 120}, "word " * 16],
        "$db": "{{.Database}}",
    }
    project.write("cts/q/s.json", suite(a=request))
    project.write("cts/values.fixture.json", '[{"n": {"$numberLong": "42"}}]')
    assert project.assay("docdb", "convert", "out", "--db", "shop").exit_code == 0
    assert (project / "out/fixtures/values.js").read_text() == 'db.values.insertMany([\n{\n"n": Long(42)\n}\n]);\n'
    assert (project / "out/q/s/a.response.js").read_text() == 'response = {\n"ok": Double(1)\n}\n'
    assert (project / "out/q/s/a.request.js").read_text() == (
        'db.runCommand({\n"find": "shop",\n"filter": {\n\n},\n"v": [\n42.13,\nISODate("1970-01-01T00:00:00.12Z"),\n'
        f'"{"word " * 15}" +\n"word "\n]\n}});\n'
    )


def test_case_names_stay_inside_the_output_folder(project):
    project.write("cts/s.json", suite(**{"../../up": {"ping": 1}, "..%2F..%2Fup": {"ping": 2}}))
    assert project.assay("docdb", "convert", "out").exit_code == 0
    found = {str(path.relative_to(project.root)) for path in project.root.rglob("*.request.js")}
    assert found == {"out/s/..%2F..%2Fup.request.js", "out/s/..%252F..%252Fup.request.js"}


def test_a_value_that_mongosh_would_alter_is_refused(project):
    project.write("cts/a.json", suite(a={"ping": {"$undefined": True}}))
    project.write("cts/moved.json", suite(a={"ping": 1, "7": 1}))
    project.write("cts/b.json", suite(a={"ping": 1}))
    run = project.assay("docdb", "convert", "out")
    assert run.exit_code == 2
    assert "cts/a.json:1: mongosh cannot express a value of the type undefined" in run.stderr
    assert [path.name for path in (project / "out").glob("[!.]*")] == ["b"]


def test_keys_that_change_what_is_sent_are_refused_and_the_others_become_comments(project):
    plain = {"request": {"ping": 1}, "response": {}}
    judged = {"requires": {"version": ">=7"}, "save": {"n": "n"}, "unordered": ["a\u2028b"], "extra_fields": True}
    project.write("cts/judged.json", json.dumps({"a": plain | judged}))
    refused = {"session": {"session": "s"}, "follow": {"follow": True}, "$saved": {"response": {"n": {"$saved": "n"}}}}
    for key, more in refused.items():
        project.write(f"cts/{key}.json", json.dumps({"a": plain | judged, "b": plain | more}))
    run = project.assay("docdb", "convert", "out")
    assert run.exit_code == 2
    for key in refused:
        assert f"cts/{key}.json:1: the case 'b' uses `{key}`" in run.stderr
    assert [path.name for path in (project / "out").glob("[!.]*")] == ["judged"]
    assert project.lines("out/judged/a.response.js")[:5] == [
        '// requires: {"version": ">=7"}',
        '// save: {"n": "n"}',
        '// unordered: ["a\\u2028b"]',
        "// extra_fields: true",
        "response = {",
    ]


def test_only_scripts_that_convert_wrote_and_nobody_edited_are_replaced(project):
    def convert(number):
        for name in ("ours", "edited", "theirs"):
            project.write(f"cts/{name}.fixture.json", f'[{{"_id": {number}}}]')
        return project.assay("docdb", "convert", "out")

    project.write("out/fixtures/theirs.js", "mine")
    assert convert(111).exit_code == 2
    project.write("out/fixtures/edited.js", "mine")

    assert convert(222).exit_code == 2
    assert "222" in (project / "out/fixtures/ours.js").read_text()
    assert project.lines("out/fixtures/edited.js") == project.lines("out/fixtures/theirs.js") == ["mine"]
