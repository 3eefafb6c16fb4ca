"""Failures of a real server are grouped by their bug, and show their request."""

import contextlib
import json

import pymongo
import pytest

from mongod import mongod
from scripted_mongo import scripted

ONE = {"$numberInt": "1"}


@pytest.fixture(scope="module")
def server():
    with mongod() as started:
        yield started


@contextlib.contextmanager
def proxy(server, spoil):
    """The real server, with `spoil(command, reply)` in place of each reply."""
    with pymongo.MongoClient(server.uri) as client:

        def answer(command):
            sent = {name: value for name, value in command.items() if name != "$db"}
            return spoil(command, client[command["$db"]].command(sent, check=False))

        with scripted(answer) as front:
            yield front.uri


def write_suite(project, name, requests):
    cases = {
        case: {"request": request | {"$db": "{{.Database}}"}, "response": {}} for case, request in requests.items()
    }
    project.write(f"db/{name}.json", json.dumps(cases))


def computing(expression):
    return {"aggregate": "c", "pipeline": [{"$limit": 1}, {"$project": {"_id": 0, "r": expression}}], "cursor": {}}


def record(project, server):
    project.write("db/c.fixture.json", json.dumps([{"_id": number, "v": number * 3} for number in range(12)]))
    assert project.assay("run", "--uri", server.uri, "--update").exit_code == 0


def summaries(report):
    return [(cause["summary"], cause["count"]) for cause in report["causes"]]


def three_bugs(command, reply):
    """`$abs` keeps the sign, `$gte` leaves out its bound, and any large skip is refused."""
    if command.get("skip", 0) > 5:
        return {"ok": 0.0, "errmsg": f"cannot skip {command['skip']} documents", "code": 2, "codeName": "BadValue"}
    if "$gte" in command.get("filter", {}).get("v", {}):
        del reply["cursor"]["firstBatch"][0]
    if "aggregate" in command and "$abs" in (expression := command["pipeline"][-1]["$project"]["r"]):
        reply["cursor"]["firstBatch"][0]["r"] = expression["$abs"]
    return reply


def test_three_bugs_are_three_causes(project, server):
    find = {"find": "c", "sort": {"_id": 1}}
    write_suite(project, "abs", {f"n{n}": computing({"$abs": n * 7}) for n in range(-9, 4)})
    write_suite(project, "gte", {f"n{n}": find | {"filter": {"v": {"$gte": n * 3}}} for n in range(7)})
    write_suite(project, "lt", {f"n{n}": find | {"filter": {"v": {"$lt": 30}}, "skip": n} for n in range(9)})
    write_suite(project, "count", {f"n{n}": {"count": "c", "skip": n} for n in (1, 2, 10, 200)})
    record(project, server)

    with proxy(server, three_bugs) as uri:
        run = project.assay("run", "--uri", uri)

    assert len(run.statuses) == 33
    assert summaries(run.report) == [
        ("aggregate $abs $limit: cursor.firstBatch[].r differs", 9),
        ("find $gte: cursor.firstBatch[] is missing", 7),
        ("fails where it should succeed, code 2: cannot skip # documents", 5),
    ]
    project.write("saved.json", json.dumps(run.report))
    assert "1. 9 cases: aggregate $abs $limit: cursor" in project.assay("report", "saved.json").stdout


def test_wrong_results_and_internal_errors_of_two_operators_are_never_one_cause(project, server):
    def spoil(command, reply):
        if "aggregate" not in command:
            return reply
        if reply["cursor"]["firstBatch"][0]["r"] > 5:
            return {"ok": 0.0, "errmsg": "internal error", "code": 1}
        reply["cursor"]["firstBatch"][0]["r"] += 1
        return reply

    write_suite(project, "s", {f"{op}{n}": computing({f"${op}": n}) for op in ("abs", "ceil") for n in (1, 2, 9)})
    record(project, server)

    with proxy(server, spoil) as uri:
        run = project.assay("run", "--uri", uri)

    assert [count for _, count in summaries(run.report)] == [2, 2, 1, 1]


def test_errors_that_are_built_wrongly_are_one_cause(project, server):
    def spoil(command, reply):
        return reply | {"ok": 0, "$err": reply["errmsg"]} if "errmsg" in reply else reply

    operands = {"text": "a", "flag": True}
    requests = {op + name: computing({op: value}) for op in ("$abs", "$size") for name, value in operands.items()}
    write_suite(project, "s", {name[1:]: request for name, request in requests.items()})
    record(project, server)

    with proxy(server, spoil) as uri:
        run = project.assay("run", "--uri", uri, "--codes-only")

    summary = 'fails as it should, but ok is int32, which is the wrong type; ["$err"] is not expected'
    assert summaries(run.report) == [(summary, 4)]


def test_known_failures_say_what_is_wrong_and_scattered_gaps_are_only_gaps(project, server):
    def spoil(command, reply):
        if command.get("skip") == 1:
            return {"ok": 0.0, "errmsg": "no skipping yet"}
        if command.get("limit") == 6:
            del reply["cursor"]["firstBatch"][1:5:2]
        if command.get("limit") == 3:
            reply["cursor"]["firstBatch"][1:2] = [{"_id": "x"}, {"_id": 1, "v": 3}, {"_id": "y"}]
        return reply

    find = {"find": "c", "sort": {"_id": 1}}
    write_suite(project, "s", {"a": find | {"skip": 1}, "b": find | {"limit": 6}, "c": find | {"limit": 3}})
    record(project, server)

    with proxy(server, spoil) as uri:
        project.write("assay.toml", f'[targets.mine]\nuri = "{uri}"\nknown_failures = "known.txt"\n')
        run = project.assay("run", "--target", "mine")
    project.assay("known-failures")

    assert sorted(summaries(run.report)) == [
        ("find: cursor.firstBatch[] is missing", 1),
        ("find: cursor.firstBatch[] is not expected", 1),
        ("find: fails where it should succeed, with no code: no skipping yet", 1),
    ]
    assert (project.root / "known.txt").read_text().splitlines() == [
        "db/s/a  # fails where it should succeed, with no code: no skipping yet",
        "db/s/b  # the reply differs from the response in 2 places, first at cursor.firstBatch[1]",
        "db/s/c  # the reply differs from the response in 2 places, first at cursor.firstBatch[1]",
    ]


def test_what_a_hung_server_keeps_from_running_hangs_under_the_request(project, server):
    write_suite(project, "s", {"a": {"count": "c", "skip": 7}, "b": {"count": "c"}, "c": {"drop": "c"}})
    record(project, server)

    with proxy(server, lambda command, reply: None if "skip" in command else reply) as uri:
        run = project.assay("run", "--uri", uri, "--timeout", "2s")

    assert run.statuses == {"db/s/a": "timeout", "db/s/b": "blocked", "db/s/c": "blocked"}
    assert [count for _, count in summaries(run.report)] == [3]
    assert '"skip": {"$numberInt": "7"}' in run.case("db/s/a")["input"]["text"]


def test_later_suites_hang_under_the_request_that_killed_the_server(project, server):
    fatal = []

    def spoil(command, reply):
        if fatal or "skip" in command:
            fatal.append(command)
            raise ConnectionError
        return reply

    for suite in ("s", "t"):
        write_suite(project, suite, {"a": {"count": "c", "skip": 7}, "b": {"count": "c"}})
    record(project, server)

    with proxy(server, spoil) as uri:
        run = project.assay("run", "--uri", uri, "-j1")

    assert [count for _, count in summaries(run.report)] == [4]
    assert sum(bool(case["stopped_by"]) for case in run.report["cases"]) == 3


def test_the_request_and_a_long_response_are_shown_as_documents(project, server):
    documents = [{"_id": number, "t": "x" * 30} for number in range(12)]
    request = {"find": "c", "filter": {"$nope": 1}, "$db": "{{.Database}}"}
    response = {"cursor": {"firstBatch": documents}, "ok": 1.0}
    project.write("db/c.fixture.json", json.dumps(documents))
    project.write("db/s.json", json.dumps({"a": {"request": request, "response": response}}))

    run = project.assay("run", "--uri", server.uri)

    assert json.loads(run.case("db/s/a")["input"]["text"])["filter"] == {"$nope": ONE}
    assert '"$nope"' in run.stdout
    assert f'{{"_id": {{"$numberInt": "11"}}, "t": "{"x" * 30}"}}' in run.stdout
    assert '\\"' not in run.stdout


def test_a_password_in_a_request_is_not_shown(project, server):
    request = {"createUser": "u", "pwd": "wren-41-heron", "customData": {"apiKey": "k-9137-egret"}, "$db": "admin"}
    project.write("db/c.fixture.json", "[]")
    project.write("db/s.json", json.dumps({"a": {"request": request, "response": {"ok": 1.0}}}))

    run = project.assay("run", "--uri", server.uri)

    assert "createUser" in run.case("db/s/a")["input"]["text"]
    for secret in ("wren-41-heron", "k-9137-egret"):
        assert secret not in run.output + json.dumps(run.report)
