"""Every BSON type, and fixtures with options and indexes, through the real command on a real mongod."""

import json

import pytest

from mongod import mongod

DB = "{{.Database}}"
# In the order in which MongoDB sorts them.
RARE = [
    {"$minKey": 1},
    {"$undefined": True},
    {"$symbol": "é"},
    {"$dbPointer": {"$ref": "a.b", "$id": {"$oid": "01" * 12}}},
    {"$code": "f"},
    {"$code": "f", "$scope": {"x": {"$numberInt": "1"}}},
    {"$maxKey": 1},
]
NUMBERED = [{"_id": n, "v": n} for n in range(8)]
POINT = {"type": "Point", "coordinates": [1, 2]}
SHAPED = {
    "capped": {"options": {"capped": True, "size": 4096, "max": 8}, "documents": NUMBERED},
    "checked": {"options": {"validator": {"v": {"$type": "int"}}}, "documents": NUMBERED},
    "folded": {"options": {"collation": {"locale": "en", "strength": 2}}, "documents": [{"_id": 1, "v": "a"}]},
    "clustered": {"options": {"clusteredIndex": {"key": {"_id": 1}, "unique": True}}, "documents": NUMBERED},
    "series": {
        "options": {"timeseries": {"timeField": "t", "metaField": "m"}},
        "documents": [{"_id": n, "v": n, "m": {"b": n % 2, "a": 1}, "t": {"$date": n}} for n in range(4)],
    },
    "a_view": {"options": {"viewOn": "checked", "pipeline": [{"$match": {"v": {"$lt": 3}}}]}, "documents": []},
    "indexed": {
        "indexes": [
            {"key": {"u": 1}, "name": "u", "unique": True, "partialFilterExpression": {"u": {"$gt": 0}}},
            {"key": {"words": "text"}, "name": "words"},
            {"key": {"at": "2dsphere"}, "name": "at"},
        ],
        "documents": [{"_id": 1, "u": 1, "words": "running", "at": POINT}, {"_id": 2, "u": 0}, {"_id": 3, "u": 0}],
    },
    "bare": {"indexes": [{"key": {"v": 1}, "name": "v"}], "documents": []},
}


@pytest.fixture(scope="module")
def server():
    with mongod() as started:
        yield started


@pytest.fixture
def run(project, server):
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    return lambda *arguments: project.assay("run", "cts", "--uri", server.uri, "-j", "1", *arguments)


def suite(project, name, pairs):
    cases = {key: {"request": {**sent, "$db": DB}, "response": wanted} for key, (sent, wanted) in pairs.items()}
    return project.write(f"cts/{name}.json", json.dumps(cases))


def found(collection, documents):
    return {"cursor": {"firstBatch": documents, "id": {"$numberLong": "0"}, "ns": f"{DB}.{collection}"}, "ok": 1.0}


def counted(collection, n, **more):
    return {"count": collection, **more}, {"n": n, "ok": 1.0}


def test_rare_types_are_stored_recorded_and_told_apart(project, run):
    project.write("cts/c.fixture.json", json.dumps([{"v": value} for value in RARE]))
    path = suite(project, "s", {"a": ({"find": "c", "sort": {"v": 1}, "projection": {"_id": 0}}, {})})
    assert run("--update").exit_code == 0
    recorded = json.loads(path.read_text())["a"]["response"]["cursor"]["firstBatch"]
    assert [each["v"] for each in recorded] == RARE
    assert run().exit_code == 0

    path.write_text(path.read_text().replace("$minKey", "$maxKey").replace("$symbol", "$code"))
    failed = run()
    assert failed.exit_code == 1
    assert "expected maxKey, got minKey" in failed.stdout
    assert "expected javascript, got symbol" in failed.stdout


def test_the_database_name_inside_a_rare_type_is_recorded_as_the_template(project, run):
    named = [{"$symbol": DB}, {"$code": DB, "$scope": {"x": DB}}]
    named.append({"$dbPointer": {"$ref": f"{DB}.c", "$id": {"$oid": "01" * 12}}})
    project.write("cts/c.fixture.json", "[{}]")
    request = {"find": "c", "projection": {"_id": 0, "v": {"$literal": named}}}
    path = suite(project, "s", {"a": (request, {})})
    assert run("--update").exit_code == 0
    assert json.loads(path.read_text())["a"]["response"]["cursor"]["firstBatch"] == [{"v": named}]


def shaped_cases():
    def refused(collection, document, code):
        error = {"index": 0, "code": code, "errmsg": "<string>"}
        more = {"errInfo": "<any>"} if code == 121 else {"keyPattern": "<any>", "keyValue": "<any>"}
        return {"insert": collection, "documents": [document]}, {"n": 0, "writeErrors": [error | more], "ok": 1.0}

    near = {"at": {"$near": {"$geometry": POINT}}}
    return {
        "capped": ({"find": "capped"}, found("capped", NUMBERED)),
        "checked": refused("checked", {"v": "text"}, 121),
        "folded": counted("folded", 1, query={"v": "A"}),
        "clustered": ({"find": "clustered"}, found("clustered", NUMBERED)),
        "series": counted("series", 2, query={"m.b": 1}),
        "view": counted("a_view", 3),
        "unique": refused("indexed", {"u": 1}, 11000),
        "text": counted("indexed", 1, query={"$text": {"$search": "run"}}),
        "geo": ({"find": "indexed", "filter": near, "projection": {"_id": 1}}, found("indexed", [{"_id": 1}])),
        "bare": counted("bare", 0, query={"v": 1}, hint="v"),
    }


@pytest.mark.parametrize("written", [["checked", "folded", "clustered", "indexed", "bare"], ["capped", "series"]])
def test_options_and_indexes_hold_again_after_a_suite_has_written(project, run, written):
    for name, fixture in SHAPED.items():
        project.write(f"cts/{name}.fixture.json", json.dumps(fixture))
    extra = {"_id": 99, "v": 1, "t": {"$date": 9}, "m": {"b": 1}}
    writes = {f"z-{name}": ({"insert": name, "documents": [extra]}, {"n": 1, "ok": 1.0}) for name in written}
    for name in ("first", "second"):
        suite(project, name, shaped_cases() | writes)
    done = run()
    assert done.exit_code == 0, done.stdout
    assert f"{2 * (10 + len(written))} passed" in done.stdout


def test_the_same_cases_fail_without_the_options_and_indexes(project, run):
    for name, fixture in SHAPED.items():
        project.write(f"cts/{name}.fixture.json", json.dumps(fixture["documents"]))
    suite(project, "s", {name: case for name, case in shaped_cases().items() if name != "series"})
    done = run("--seed", "1")
    assert (done.exit_code, "9 failed" in done.stdout) == (1, True), done.stdout


def test_a_view_is_not_recorded_while_its_source_is_incomplete(project, run):
    project.write("cts/c.fixture.json", '[{"_id": 1}, {"_id": [2]}]')
    project.write("cts/v.fixture.json", '{"options": {"viewOn": "c"}, "documents": []}')
    path = suite(project, "s", {"a": ({"count": "v"}, {})})
    before = path.read_text()
    assert run("--update").exit_code != 0
    assert path.read_text() == before


def test_fmt_keeps_a_fixtures_parts_and_their_comments(project):
    text = '{"documents": [{"a": {"$minKey": 1}}],\n// none yet\n"indexes": [], "options": {"capped": true}}'
    path = project.write("cts/c.fixture.json", text)
    assert project.assay("docdb", "fmt").exit_code == 0
    assert path.read_text().startswith('{\n  "options": {\n    "capped": true\n  },\n  // none yet\n  "indexes": [],\n')
    assert '"$minKey": 1\n' in path.read_text()
    assert project.assay("docdb", "fmt", "--check").exit_code == 0


def test_a_bad_fixture_is_refused_with_its_line(project):
    causes = {
        '{"_id": 1}': "must be an array of documents",
        '{"indexes": []}': "has no `documents`",
        '{"documents": [],\n"indexs": []}': "did you mean 'indexes'",
        '{"documents": [],\n"documents": []}': "duplicate",
        '{"documents": [],\n"options": []}': "must be a document",
        '{"options": {},\n"documents": {}}': "must be an array of documents",
        '{"documents": [{},\n1]}': "not int32",
        '{"documents": [], "indexes": [\n{"a": 1}]}': "needs a key",
        '{"documents": [], "indexes": [\n{"key": {"a": 1}}]}': "needs a name",
        '{"documents": [], "options": {\n"create": "other"}}': "create is not an option",
        '{"documents": [], "options": {\n"$db": "other"}}': "$db is not an option",
        '{"documents": [{}],\n"options": {"viewOn": "c"}}': "a view has no documents",
    }
    for number, text in enumerate(causes):
        project.write(f"cts/{number:02}.fixture.json", text)
    done = project.assay("docdb", "fmt")
    assert done.exit_code == 2
    for number, (error, text) in enumerate(zip(done.stderr.split("error: ")[1:], causes, strict=True)):
        assert error.startswith(f"cts/{number:02}.fixture.json:{len(text.splitlines())}:")
        assert causes[text] in error
