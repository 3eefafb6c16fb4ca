"""Servers that refuse, drop or alter a document, lack a command, or stop answering: MongoDB behind a faulty front."""

import contextlib
import json
import threading
from collections import Counter

import pymongo
import pytest

from mongod import mongod, mongod_program
from scripted_mongo import scripted

DB = "{{.Database}}"
DOCUMENTS = [{"_id": "a", "v": 1}, {"_id": "odd", "v": 2}, {"_id": "z", "v": 3}]
ODD = "db/c.fixture.json/odd"
REFUSAL = {"ok": 0.0, "errmsg": "not implemented", "code": 238}


@pytest.fixture(scope="module")
def client():
    with mongod() as server, pymongo.MongoClient(server.uri) as connected:
        yield connected


@pytest.fixture(autouse=True)
def fixture_file(project):
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    project.write("db/c.fixture.json", json.dumps(DOCUMENTS))


@contextlib.contextmanager
def faulty(client, fault):
    """`fault(command, forward)` gives the reply."""

    def forward(command):
        sent = {name: value for name, value in command.items() if name != "$db"}
        return client[command["$db"]].command(sent, check=False)

    with scripted(lambda command: fault(command, forward)) as front:
        yield front.uri


def suite(project, name, *pairs):
    cases = {str(n): {"request": {**sent, "$db": DB}, "response": wanted} for n, (sent, wanted) in enumerate(pairs, 1)}
    return project.write(f"db/{name}.json", json.dumps(cases))


def finding(documents, **fields):
    cursor = {"firstBatch": documents, "id": {"$numberLong": "0"}, "ns": f"{DB}.c"}
    return {"find": "c", "sort": {"_id": 1}, **fields}, {"cursor": cursor, "ok": 1.0}


def count(n, **fields):
    return {"count": "c", **fields}, {"n": n, "ok": 1.0}


def has_odd(command):
    return any(document.get("_id") == "odd" for document in command.get("documents", ()))


def refuses(command, forward):
    return REFUSAL if has_odd(command) else forward(command)


def hangs_up(command, forward):
    if has_odd(command):
        raise ConnectionError
    return forward(command)


def drops(command, forward):
    if not has_odd(command):
        return forward(command)
    forward(command | {"documents": [one for one in command["documents"] if one["_id"] != "odd"]})
    return {"n": len(command["documents"]), "ok": 1.0}


def alters(command, forward):
    if has_odd(command):
        command["documents"] = [one | {"v": 2.0} if one["_id"] == "odd" else one for one in command["documents"]]
    return forward(command)


@pytest.mark.parametrize(
    ("fault", "verb"), [(refuses, "refused"), (hangs_up, "refused"), (drops, "dropped"), (alters, "altered")]
)
def test_a_document_that_is_not_held_is_one_failure_and_explains_only_what_it_can(project, client, fault, verb):
    a, odd, z = DOCUMENTS
    suite(project, "spared", finding([a], filter={"_id": "a"}))
    suite(project, "whole", finding(DOCUMENTS))
    suite(project, "window", finding([a, odd], limit=2))
    suite(project, "wrong", finding([a, odd, z | {"v": 4}]), count(2, query={"_id": "a"}))

    with faulty(client, fault) as uri:
        run = project.assay("run", "--uri", uri, "-j2")

    blocked = dict.fromkeys(["db/whole/1", "db/window/1"], "blocked")
    assert run.statuses == {ODD: "fail", "db/spared/1": "pass", "db/wrong/1": "fail", "db/wrong/2": "fail", **blocked}
    assert (run.exit_code, len(run.report["cases"])) == (1, 6)
    assert "its fixture was incomplete" in run.case("db/spared/1")["reason"]
    largest = run.report["causes"][0]
    assert (largest["count"], f'the server {verb} document 2 (_id "odd")' in largest["summary"]) == (3, True)


def test_an_error_that_only_the_missing_document_could_raise_is_blocked(project, client):
    error = {"ok": 0.0, "errmsg": "<string>", "code": "<number>", "codeName": "<string>"}

    def dividing(selected, by):
        pipeline = [{"$match": {"_id": selected}}, {"$project": {"r": {"$divide": [1, {"$subtract": ["$v", by]}]}}}]
        return {"aggregate": "c", "pipeline": pipeline, "cursor": {}}, error

    suite(project, "s", dividing("odd", 2), dividing("a", 2), dividing("nobody", 2))

    with faulty(client, refuses) as uri:
        run = project.assay("run", "--uri", uri)

    assert run.statuses == {ODD: "fail", "db/s/1": "blocked", "db/s/2": "fail", "db/s/3": "fail"}


def test_a_refusal_keeps_every_kind_of_run_red_until_it_is_accepted(project, client):
    suite(project, "a", count(1, query={"_id": "a"}))

    with faulty(client, refuses) as uri:
        project.write("assay.toml", f'[targets.t]\nuri = "{uri}"\nknown_failures = "known"\n')
        project.write("known", "")
        for options in ([], ["--only", "failed"], ["--only", "changed"]):
            assert project.assay("run", "--target", "t", *options).exit_code == 1
        assert "1 passed, 1 failed" in project.assay("status").stdout

        path = suite(project, "b", count(3))
        before = path.read_text()
        assert "not recorded" in project.assay("run", "--target", "t", "--update").stdout
        assert path.read_text() == before

        project.assay("known-failures")
        accepted = project.assay("run", "--target", "t")

    assert [line.split()[0] for line in project.lines("known")] == [ODD]
    assert (accepted.exit_code, accepted.status_of(ODD, "t"), accepted.status_of("db/b/1", "t")) == (
        0,
        "xfail",
        "blocked",
    )


def test_a_refused_index_is_named_and_blocks_the_case_that_needs_it(project, client):
    indexes = [{"key": {"v": 1}, "name": "by_v"}]
    project.write("db/c.fixture.json", json.dumps({"indexes": indexes, "documents": DOCUMENTS}))
    suite(project, "s", count(3), count(3, hint="by_v"), count(3, hint="another"))

    with faulty(client, lambda command, forward: REFUSAL if "createIndexes" in command else forward(command)) as uri:
        run = project.assay("run", "--uri", uri)

    assert run.statuses == {
        "db/c.fixture.json/index-by_v": "fail",
        "db/s/1": "pass",
        "db/s/2": "blocked",
        "db/s/3": "fail",
    }


@pytest.mark.parametrize(
    ("commands", "reply"),
    [({"dropDatabase", "listCollections", "drop", "delete", "find"}, REFUSAL), ({"dropDatabase", "drop"}, {"ok": 1.0})],
    ids=["refused", "ignored"],
)
def test_a_server_without_our_housekeeping_is_still_tested(project, client, commands, reply):
    for name in "abc":
        insert = {"insert": "new", "documents": [{"_id": 1}]}, {"n": 1, "ok": 1.0}
        suite(project, name, count(3), insert)

    with faulty(client, lambda command, forward: reply if next(iter(command)) in commands else forward(command)) as uri:
        run = project.assay("run", "--uri", uri, "-j1")

    assert (run.exit_code, Counter(run.statuses.values())) == (0, {"pass": 6})
    assert "cannot drop a database" in run.output


def test_one_request_without_a_reply_costs_only_itself(project, client):
    suite(project, "s", count(3), count(2, skip=1), count(3))

    with faulty(client, lambda command, forward: None if "skip" in command else forward(command)) as uri:
        run = project.assay("run", "--uri", uri, "--timeout", "0.5s")

    assert (run.exit_code, list(run.statuses.values())) == (1, ["pass", "timeout", "pass"])


def test_the_request_that_wedges_a_server_fails_and_the_rest_are_blocked_unsent(project, client):
    wedged, ignored = threading.Event(), []

    def wedges(command, forward):
        if "skip" in command:
            wedged.set()
        if "limit" in command:
            # The other worker gets no further before the server is wedged.
            wedged.wait(10)
            return {"n": 1, "ok": 1.0}
        if wedged.is_set():
            return ignored.append(command)
        return forward(command)

    suite(project, "a", count(2, skip=1), count(3))
    for name in "bcdefgh":
        suite(project, name, count(1, limit=1), count(3), count(3))

    with faulty(client, wedges) as uri:
        run = project.assay("run", "--uri", uri, "--timeout", "2s", "-j2")

    assert (run.exit_code, run.statuses["db/a/1"]) == (1, "timeout")
    assert set(run.statuses.values()) <= {"timeout", "blocked", "pass"}
    assert len(run.report["causes"]) == 1
    assert len([command for command in ignored if "count" in command]) <= 2


def test_a_server_that_dies_while_a_replay_is_loaded_blocks_the_rest(project, client):
    filled = set()

    def dies(command, forward):
        if "insert" in command:
            filled.add(command["$db"])
        if len(filled) > 1:
            raise ConnectionResetError
        return forward(command)

    paths = [suite(project, name, count(0), count(0)) for name in "ab"]
    before = [path.read_text() for path in paths]

    with faulty(client, dies) as uri:
        run = project.assay("run", "--uri", uri, "--update", "-j1")

    assert (run.exit_code, list(run.statuses.values())) == (1, ["error", *["blocked"] * 3])
    assert "the fixtures could not be loaded" in run.case("db/a/1")["reason"]
    assert [path.read_text() for path in paths] == before


@pytest.mark.long
def test_a_private_mongod_is_started_again_and_only_its_killer_fails(project):
    project.write("db/b.json", json.dumps({"1": {"request": {"shutdown": 1, "$db": "admin"}, "response": {"ok": 1.0}}}))
    for name in "ac":
        suite(project, name, count(3))

    run = project.assay("run", "-j1", env={"PATH": str(mongod_program().parent)})

    assert (run.exit_code, run.statuses) == (1, {"db/a/1": "pass", "db/b/1": "error", "db/c/1": "pass"})
    assert "while this case ran alone" in run.case("db/b/1")["reason"]
    assert project.surviving_processes() == []


def test_a_listed_refusal_that_no_longer_happens_fails_until_it_is_removed(project, client):
    suite(project, "a", count(1, query={"_id": "a"}))
    uri = "mongodb://{}:{}".format(*client.address)
    project.write("assay.toml", f'[targets.t]\nuri = "{uri}"\nknown_failures = "known"\n')
    project.write("known", f"{ODD}\n")

    run = project.assay("run", "--target", "t")

    assert (run.exit_code, "passed, but is listed" in run.case(ODD, "t")["reason"]) == (1, True)
    project.assay("known-failures")
    assert project.lines("known") == []
    assert project.assay("run", "--target", "t").exit_code == 0
    assert project.assay("status").exit_code == 0
