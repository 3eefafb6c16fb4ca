"""Saved values, cursors, sessions, conditions and loosened responses, through the real command on a real mongod."""

import json
import shutil
import uuid

import bson
import pymongo
import pytest

from mongod import corpus, mongod
from scripted_mongo import scripted

DB = "{{.Database}}"
OK = {"ok": 1.0}
ROWS = [{"_id": n, "k": "abc"[n % 3], "tags": ["x", "y"]} for n in range(12)]


@pytest.fixture(scope="module")
def server():
    with mongod(replica_set=True) as started:
        yield started


@pytest.fixture(autouse=True)
def rows(project):
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    project.write("db/rows.fixture.json", json.dumps(ROWS))


@pytest.fixture
def run(project, server):
    return lambda *options: project.assay("run", "db", "--uri", server.uri, *options)


def case(request, response=None, **keys):
    return {**keys, "request": {**request, "$db": request.get("$db", DB)}, "response": response or {}}


def write(project, cases, name="s"):
    project.write(f"db/{name}.json", json.dumps(cases))


def read(project, name="s"):
    return json.loads((project / f"db/{name}.json").read_text())


def statuses(result):
    return {name.rpartition("/")[2]: status for name, status in result.statuses.items()}


def assert_named_verdicts(result, cases):
    """Each case's name ends in the status that it should get."""
    assert statuses(result) == {name: name.rpartition("-")[2] for name in cases}


def batch(*documents):
    return {"cursor": {"firstBatch": list(documents), "id": long(0), "ns": f"{DB}.rows"}, **OK}


def long(number):
    return {"$numberLong": str(number)}


def saved(name):
    return {"$saved": name}


def aggregate(*stages):
    return {"aggregate": "rows", "pipeline": list(stages), "cursor": {}}


def test_saved_values_keep_their_type_and_are_never_patterns(project, run):
    made = aggregate({"$limit": 1}, {"$project": {"_id": 0, "n": {"$toLong": 5}, "text": "<any>"}})
    save = {"n": "cursor.firstBatch[0].n", "text": "cursor.firstBatch[0].text"}

    def echo(value):
        return aggregate({"$limit": 1}, {"$project": {"_id": 0, "v": {"$literal": value}}})

    cases = {
        "1-pass": case(made, batch("<object>"), save=save),
        "2-pass": case(echo(saved("n")), batch({"v": long(5)})),
        "3-fail": case(echo(5), batch({"v": saved("n")})),
        "4-fail": case(echo("other"), batch({"v": saved("text")})),
        "5-pass": case(echo("<any>"), batch({"v": saved("text")})),
        "6-fail": case({"ping": 1}, OK, save={"n": "absent"}),
        "7-blocked": case(echo(saved("n")), batch({"v": long(5)})),
    }
    write(project, cases)

    assert_named_verdicts(run(), cases)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (case({"find": saved("nmae")}), "no earlier case saves"),
        (case({"ping": 1}, {"ok": saved("own")}, save={"own": "ok"}), "no earlier case saves"),
        (case({"ping": 1}, save={"a": "x[].y"}), "the path of one value"),
        (case({"ping": 1}, unordered=["a..b"]), "must be a path"),
        (case({"ping": 1}, unordered=["a", "a[0].b"]), "write [] for each item"),
        (case({"ping": 1, "lsid": {}}, session="a"), "both `session` and an lsid"),
        (case({"ping": 1}, requires={"version": "7"}), "must be a range"),
        (case({"ping": 1}, requires={"topology": ["replicaset"]}), "replica-set"),
    ],
)
def test_a_bad_key_is_refused_with_its_file_and_line(project, bad, words):
    write(project, {"bad": bad})

    result = project.assay("docdb", "fmt", "--dir", "db")

    assert result.exit_code == 2
    assert "s.json:1" in result.stderr
    assert words in result.stderr


def test_looser_responses_still_fail_wrong_replies(project, run):
    find = {"find": "rows", "filter": {"_id": {"$lt": 3}}, "sort": {"_id": 1}}
    a, b, c = ROWS[:3]
    swapped = {**a, "tags": ["y", "x"]}
    any_order = {"unordered": ["cursor.firstBatch"]}
    ids = [{"_id": n} for n in (2, 0, 1)]
    cases = {
        "any-order-pass": case(find, batch(c, a, b), **any_order),
        "pattern-leaves-the-literal-its-item-pass": case(find, batch("<object>", b, a), **any_order),
        "twice-fail": case(find, batch(c, a, a), **any_order),
        "too-few-fail": case(find, batch(c, a), **any_order),
        "inner-order-fail": case(find, batch(c, swapped, b), **any_order),
        "inner-order-pass": case(
            find, batch(c, swapped, b), unordered=["cursor.firstBatch", "cursor.firstBatch[].tags"]
        ),
        "outer-order-fail": case(find, batch(c, a, b), unordered=["cursor.firstBatch[].tags"]),
        "extra-pass": case(find, {"cursor": {"firstBatch": ids}}, extra_fields=True, **any_order),
        "extra-here-pass": case(find, batch(*ids), extra_fields=["cursor.firstBatch[]"], **any_order),
        "extra-elsewhere-fail": case(find, batch(*ids), extra_fields=["$", "cursor"], **any_order),
        "extra-item-fail": case(find, batch(a, b), extra_fields=True),
        "missing-fail": case(find, batch({"z": None}, b, c), extra_fields=True),
        "write-error-fail": case({"insert": "rows", "documents": [{"_id": 1}]}, OK, extra_fields=True),
        "closed-cursor-fail": case(find, {"cursor": {"id": "<cursorId>"}}, extra_fields=True),
        "other-type-fail": case(find, batch({"_id": "<int64>"}, b, c), extra_fields=True),
    }
    write(project, cases)

    assert_named_verdicts(run(), cases)


def test_conditions_skip_with_the_reason(project, run):
    wrong = {"ok": 0.0}
    cases = {
        "1-fail": case({"ping": 1}, wrong, requires={"version": ">=7.0,<=8", "topology": ["replica-set"]}),
        "2-skip": case({"ping": 1}, wrong, requires={"version": ">=10"}, save={"ok": "ok"}),
        "3-skip": case({"ping": saved("ok")}, wrong),
        "4-skip": case({"ping": 1}, wrong, requires={"topology": ["standalone", "sharded"]}),
    }
    write(project, cases)

    assert_named_verdicts(run(), cases)


def test_a_server_that_hides_its_version_or_garbles_a_cursor_gets_no_pass(project):
    (project / "db/rows.fixture.json").write_text("[]")

    def answer(command):
        if "buildInfo" in command:
            return {"ok": 0.0, "code": 59, "errmsg": "no such command"}
        # getMore starts again from the top, under the wrong name.
        is_open = command.get("batchSize") and "find" in command
        return {"cursor": {"firstBatch": [], "id": bson.Int64(bool(is_open)), "ns": f"{command['$db']}.rows"}, **OK}

    cases = {
        "1-blocked": case({"find": "rows"}, batch(), requires={"version": ">=1"}),
        "2-fail": case({"find": "rows", "batchSize": 1}, batch(), follow=True),
        "3-pass": case({"find": "rows"}, batch(), follow=True, requires={"topology": "standalone"}),
    }
    write(project, cases)

    with scripted(answer) as fake:
        assert_named_verdicts(project.assay("run", "db", "--uri", fake.uri), cases)


def test_transactions_pass_twice_and_leave_no_lock_or_cursor(project, server, run):
    lsid = {"id": {"$uuid": str(uuid.uuid4())}}
    within = {"txnNumber": long(1), "autocommit": False}
    insert = {"insert": "rows", "documents": [{"_id": 100}], **within, "startTransaction": True}
    find = {"find": "rows", "sort": {"_id": 1}, "batchSize": 5}
    cases = {
        "1": case({**insert, "lsid": lsid}, {"n": 1, **OK}),
        "2": case({"find": "rows", "filter": {"_id": 100}}, batch(), session="other"),
        "3": case({**find, **within, "lsid": lsid}, batch(*ROWS, {"_id": 100}), follow=True),
        "4": case({"commitTransaction": 1, **within, "lsid": lsid, "$db": "admin"}, OK),
        "5": case({"count": "rows"}, {"n": 13, **OK}),
        "6": case({**insert, "documents": [{"_id": 101}]}, {"n": 1, **OK}, session="left-open"),
        "7": case(find, {"cursor": {"id": "<cursorId>"}}, extra_fields=True),
    }
    write(project, cases)

    for _ in range(2):
        assert statuses(run()) == dict.fromkeys(cases, "pass")
    with pymongo.MongoClient(server.uri) as client:
        status = client.admin.command("serverStatus")
        assert (status["transactions"]["currentOpen"], status["metrics"]["cursor"]["open"]["total"]) == (0, 0)


def test_update_records_what_holds_on_every_run(project, server, run):
    upsert = {"findAndModify": "rows", "query": {"k": "z"}, "update": {"$currentDate": {"t": True}}}
    second = {"$dateTrunc": {"date": "$$NOW", "unit": "second"}}
    clock = {"_id": 0, "day": {"$dateTrunc": {"date": "$$NOW", "unit": "day"}}, "n": {"$toLong": second}}
    grouped = {"$group": {"_id": "$k", "set": {"$addToSet": "$_id"}, "list": {"$push": "$_id"}}}
    project.write("db/many.fixture.json", json.dumps([{"_id": n} for n in range(102)]))
    cases = {
        "a-all": case({"find": "many", "sort": {"_id": 1}}),
        "b-unsorted": case({"find": "rows"}),
        "c-grouped": case(aggregate({"$sort": {"_id": 1}}, grouped, {"$sort": {"_id": 1}})),
        "d-distinct": case({"distinct": "rows", "key": "k"}),
        "e-random": case(aggregate({"$project": {"r": {"$rand": {}}}})),
        "f-some": case({"find": "rows", "limit": 3}),
        "g-open": case({"find": "rows", "sort": {"_id": 1}, "batchSize": 2}, save={"cursor": "cursor.id"}),
        "h-more": case({"getMore": saved("cursor"), "collection": "rows", "batchSize": 2}),
        "i-kill": case({"killCursors": "rows", "cursors": [saved("cursor")]}),
        "j-gone": case({"getMore": saved("cursor"), "collection": "rows"}),
        "k-upsert": case({**upsert, "upsert": True, "new": True}, save={"id": "value._id"}),
        "l-again": case({"find": "rows", "filter": {"_id": saved("id")}, "projection": {"k": 1}}),
        "m-clock": case(aggregate({"$limit": 1}, {"$project": clock})),
    }
    write(project, cases)

    assert statuses(run("--update")) == dict.fromkeys(cases, "pass")

    recorded = read(project)
    replies = {name: one["response"].get("cursor", one["response"]) for name, one in recorded.items()}
    assert {name: one["unordered"] for name, one in recorded.items() if "unordered" in one} == {
        "b-unsorted": ["cursor.firstBatch"],
        "c-grouped": ["cursor.firstBatch[].set"],
        "d-distinct": ["values"],
        "e-random": ["cursor.firstBatch"],
        "f-some": ["cursor.firstBatch"],
    }
    assert [name for name, one in recorded.items() if one.get("follow")] == ["a-all"]
    assert (len(replies["a-all"]["firstBatch"]), replies["a-all"]["id"]) == (102, long(0))
    assert "<" not in json.dumps([replies["b-unsorted"], replies["c-grouped"]])
    assert {(type(one["_id"]), one["r"]) for one in replies["e-random"]["firstBatch"]} == {(dict, "<double>")}
    assert (replies["g-open"]["id"], replies["h-more"]["id"]) == ("<cursorId>", saved("cursor"))
    assert (replies["i-kill"]["cursorsKilled"], replies["j-gone"]["errmsg"]) == ([saved("cursor")], "<string>")
    assert replies["k-upsert"]["value"] == {"_id": "<objectId>", "k": "z", "t": "<date>"}
    assert replies["l-again"]["firstBatch"] == [{"_id": saved("id"), "k": "z"}]
    assert replies["m-clock"]["firstBatch"] == [{"day": "<date>", "n": "<int64>"}]
    assert statuses(run("--update")) == statuses(run()) == dict.fromkeys(cases, "pass")
    assert read(project) == recorded
    assert project.assay("docdb", "fmt", "--dir", "db", "--check").stdout.count("s.json") == 0
    with pymongo.MongoClient(server.uri) as client:
        assert not [name for name in client.list_database_names() if name.startswith("assay_")]

    project.write("db/rows.fixture.json", json.dumps([*ROWS[:-1], {**ROWS[-1], "_id": 99, "k": "d"}]))
    failed = {name for name, status in statuses(run()).items() if status == "fail"}
    assert failed == {"b-unsorted", "c-grouped", "d-distinct", "e-random"}


def test_update_loosens_no_order_that_is_promised(project, run):
    view = {"viewOn": "rows", "pipeline": [{"$sort": {"_id": -1}}]}
    project.write("db/sorted.fixture.json", json.dumps({"options": view, "documents": []}))
    project.write("db/log.fixture.json", json.dumps({"options": {"capped": True, "size": 9999}, "documents": ROWS}))
    cases = {
        "capped-pass": case({"find": "log"}),
        "ties-error": case({"find": "rows", "sort": {"k": 1}}),
        "unwound-pass": case(aggregate({"$match": {"_id": 1}}, {"$unwind": "$tags"})),
        "view-pass": case({"find": "sorted"}),
    }
    write(project, cases)

    result = run("--update")

    assert_named_verdicts(result, cases)
    assert "adding _id to the sort" in result.stdout
    assert read(project)["ties-error"]["response"] == {}
    assert not [name for name, one in read(project).items() if "unordered" in one or "<" in json.dumps(one)]


def test_update_sends_a_write_to_another_database_once(project, server, run):
    write(project, {"1": case({"insert": "c", "documents": [{"n": 1}], "$db": "elsewhere"})})

    assert run("--update").exit_code == 0
    with pymongo.MongoClient(server.uri) as client:
        assert client.elsewhere.c.count_documents({}) == 1


def test_a_type_word_that_was_recorded_as_text_stays_text(project, run):
    dated = aggregate({"$limit": 1}, {"$project": {"_id": 0, "v": "$$NOW"}})
    worded = aggregate({"$limit": 1}, {"$project": {"_id": 0, "v": "<date>"}})
    cases = {"1-fail": case(dated, batch({"v": "<date>"})), "2-pass": case(worded, batch({"v": "<date>"}))}
    project.write("db/s.json", json.dumps(cases).replace("<", r"\u003c").replace(">", r"\u003e"))

    assert_named_verdicts(run(), cases)


@pytest.mark.long
def test_update_changes_nothing_in_the_real_suite(project):
    shutil.copytree(corpus(), project / "real")
    before = {path: path.read_bytes() for path in (project / "real").rglob("*.json")}

    with mongod() as standalone:
        assert project.assay("run", "real", "--uri", standalone.uri, "-k", "not currentOp", "--update").exit_code == 0
    assert {path: path.read_bytes() for path in before} == before
