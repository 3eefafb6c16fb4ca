"""`assay fuzz` on database servers: MongoDB, and a proxy before it with planted bugs."""

import json
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pymongo
import pytest

from harness import wait_until
from mongod import free_port, mongod

PROXY = [sys.executable, str(Path(__file__).with_name("buggy_mongo.py"))]
PLANTED = {"off-by-one": "$gte", "hang-up": "$mul", "garbled": "$concat"}
SEARCH = ("--operator", "query/gte,query/lt,mul,inc,concat,toUpper", "--budget", "600")
AGAINST = ("--target", "a", "--against", "b")


@pytest.fixture(scope="module")
def server():
    with mongod() as started:
        yield started


def set_up(project, server, a=(), b=()):
    """Each target is the proxy with those bugs, or else MongoDB itself."""
    lines = []
    for name, bugs in (("a", a), ("b", b)):
        lines += [f"[targets.{name}]", f'uri = "mongodb://127.0.0.1:{"${port}" if bugs else server.port}/"']
        if bugs:
            lines.append(f"service.command = {json.dumps([*PROXY, '${port}', str(server.port), *bugs])}")
    project.write("assay.toml", "\n".join(lines))
    project.write("db/c.fixture.json", "[]")
    case = {"request": {"ping": 1, "$db": "{{.Database}}"}, "response": {"ok": 1.0}}
    project.write("db/ping.json", json.dumps({"ping": case}))


def fuzz(project, *options, out="found", seed=0):
    return project.start("fuzz", "db", "--out", out, "--seed", str(seed), *options).finish(200)


def findings(project, out="found"):
    """Each as its request, without `$db`, and its documents."""
    found = []
    for suite in sorted((project / out).glob("*/difference.json")):
        (fixture,) = suite.parent.glob("*.fixture.json")
        request = json.loads(suite.read_text())["minimal"]["request"]
        del request["$db"]
        found.append((request, json.loads(fixture.read_text())))
    return found


def values_in(value):
    parts = value.values() if isinstance(value, dict) else value
    return sum(map(values_in, parts)) if isinstance(value, dict | list) else 1


def shrunk_bugs(project, out="found"):
    """How many findings each planted bug has. Each has at most one document and six values."""
    found = findings(project, out)
    assert all(len(documents) <= 1 and values_in([request, documents]) <= 6 for request, documents in found), found
    by_operator = {f'"{operator}"': bug for bug, operator in PLANTED.items()}
    return Counter(next(bug for text, bug in by_operator.items() if text in json.dumps(one)) for one, _ in found)


def statuses(project, target):
    return list(project.assay("run", "found", "--target", target).statuses.values())


def databases(server):
    with pymongo.MongoClient(server.uri) as client:
        return set(client.list_database_names()) - {"admin", "config", "local"}


@pytest.mark.long
def test_each_planted_bug_is_one_small_finding(project, server):
    set_up(project, server, b=PLANTED)

    run = fuzz(project, *AGAINST, *SEARCH)

    assert run.exit_code == 1, run.output
    assert shrunk_bugs(project) == dict.fromkeys(PLANTED, 1)
    assert statuses(project, "a") == ["pass"] * 3
    assert Counter(statuses(project, "b")).keys() <= {"fail", "error"}
    assert project.assay("docdb", "fmt", "--check", "--dir", str(next((project / "found").iterdir()))).exit_code == 0


@pytest.mark.long
def test_the_planted_bugs_are_found_for_nine_seeds_of_ten(project, server):
    set_up(project, server, b=PLANTED)
    found = Counter()
    for seed in range(10):
        assert fuzz(project, *AGAINST, *SEARCH, out=f"found{seed}", seed=seed).exit_code == 1
        found.update(bug for bug, count in shrunk_bugs(project, f"found{seed}").items() if count == 1)

    assert all(found[bug] >= 9 for bug in PLANTED), found


def test_with_one_server_a_finding_passes_once_it_is_fixed(project, server):
    set_up(project, server, b=["garbled"])

    run = fuzz(project, "--target", "b", "--operator", "concat", "--budget", "100")

    assert run.exit_code == 1, run.output
    assert shrunk_bugs(project) == {"garbled": 1}
    assert (statuses(project, "a"), statuses(project, "b")) == (["pass"], ["error"])


def test_a_field_that_varies_is_no_difference_and_hides_none(project, server):
    set_up(project, server, a=["stamp"], b=["stamp", "off-by-one"])
    before = databases(server)

    run = fuzz(project, *AGAINST, "--operator", "query/gte", "--budget", "100")

    assert databases(server) == before
    assert run.exit_code == 1, run.output
    assert shrunk_bugs(project) == {"off-by-one": 1}


def test_a_value_that_is_not_stored_is_one_finding(project, server):
    set_up(project, server, b=["no-old-dates"])

    run = fuzz(project, *AGAINST, "--budget", "300")

    assert run.exit_code == 1, run.output
    [(request, _)] = findings(project)
    assert "insert" in request
    assert "-62167219200000" in json.dumps(request)
    assert "b does not store the value date-year-zero" in run.stderr


def test_a_value_that_is_not_stored_is_no_finding_as_an_operand(project, server):
    set_up(project, server, b=["reads-no-old-dates"])

    run = fuzz(project, *AGAINST, "--operator", "query/eq", "--budget", "300")

    assert (run.exit_code, "b does not store the value date-year-zero" in run.stderr) == (0, True), run.output


def test_a_server_that_stores_nothing_is_not_found_equal(project, server):
    set_up(project, server, b=["read-only"])

    run = fuzz(project, *AGAINST, "--operator", "query", "--budget", "20")

    assert run.exit_code == 2, run.output
    assert "b stores few of the edge values" in run.stderr


@pytest.mark.long
def test_the_search_goes_on_past_a_request_that_wedges_the_server(project, server):
    set_up(project, server, b=["wedge", "off-by-one"])

    run = fuzz(project, *AGAINST, "--operator", "split,query/gte", "--budget", "200", "--timeout", "0.5")

    assert run.exit_code == 1, run.output
    requests = [json.dumps(request) for request, _ in findings(project)]
    assert sorted(("$split" in text, "$gte" in text) for text in requests) == [(False, True), (True, False)]
    assert '"timeout": "0.5s"' in next((project / "found").glob("hang-*/difference.json")).read_text()


def test_a_crash_of_a_server_that_is_not_ours_ends_the_search_and_names_the_request(project, server):
    set_up(project, server)
    port = free_port()
    with subprocess.Popen([*PROXY, str(port), str(server.port), "crash"]) as proxy:
        try:
            wait_until(lambda: is_listening(port))
            run = fuzz(project, "--uri", f"mongodb://127.0.0.1:{port}/", "--operator", "mul", "-j1")
        finally:
            proxy.kill()

    assert run.exit_code == 2, run.output
    assert "$mul" in run.output
    assert "$numberD" in run.output


def is_listening(port):
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--uri", "mongodb://127.0.0.1:{closed}/"], "cannot connect"),
        (["--target", "a", "--out", "db/found"], "lies among the suites of db"),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(project, server, options, said):
    set_up(project, server)

    run = fuzz(project, *(option.format(closed=free_port()) for option in options))

    assert (run.exit_code, said in run.output) == (2, True), run.output
