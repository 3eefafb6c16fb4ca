"""The real command against real replica sets, TLS and logins, and against scripted servers for faults."""

import json
import shutil
import struct
from collections import Counter
from urllib.parse import quote

import bson
import pytest

from harness import REPOSITORY
from mongod import PASSWORD, WITHOUT_CURRENT_OP, certificate, corpus, mongod
from scripted_mongo import framed, scripted

PROBE = {"probe": 1, "$db": "admin"}


@pytest.fixture(scope="module")
def secured():
    with mongod(tls_login=True) as server:
        yield server


def run_corpus(project, uri, *options):
    return project.assay("run", corpus(), "--uri", uri, *WITHOUT_CURRENT_OP, *options)


def run_probe(project, uri, *options, request=PROBE):
    project.write("cts/c.fixture.json", '[{"_id": 1}]')
    project.write("cts/s.json", json.dumps({"case": {"request": request, "response": {"ok": 1.0}}}))
    return project.assay("run", "cts", "--uri", uri, *options)


def on_probe(answer):
    """Lets the set-up succeed."""

    def any_command(command):
        return answer() if "probe" in command else {"n": 1, "done": True, "databases": [], "ok": 1.0}

    return any_command


@pytest.mark.long
def test_the_real_suite_passes_on_a_replica_set_unless_strict(project):
    with mongod(replica_set=True) as server:
        run = run_corpus(project, server.uri)
        strict = run_corpus(project, server.uri, "--strict")

    assert (run.exit_code, Counter(run.statuses.values())) == (0, {"pass": 90})
    assert (strict.exit_code, Counter(strict.statuses.values())) == (1, {"fail": 90})
    assert "operationTime" in strict.output


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-1"])
def test_the_real_suite_passes_over_tls_with_a_login(project, secured, mechanism):
    run = run_corpus(project, f"{secured.uri}&authMechanism={mechanism}")

    assert (run.exit_code, Counter(run.statuses.values())) == (0, {"pass": 90})


@pytest.mark.parametrize("cause", ["the login was refused", "certificate verify failed"])
def test_a_refused_connection_names_its_cause_and_no_password(project, secured, cause):
    if "login" in cause:
        uri = secured.uri.replace("w0rd", "w0rd-wrong")
    else:
        uri = secured.uri.replace(str(secured.ca_file), str(certificate(project.scratch)[0]))

    run = run_probe(project, uri)

    assert run.exit_code in (1, 2)
    assert cause in run.output
    stored = b"".join(path.read_bytes() for path in project.scratch.rglob("*") if path.is_file())
    for spelling in (PASSWORD, quote(PASSWORD, safe="")):
        assert spelling not in run.output
        assert spelling.encode() not in stored


@pytest.mark.parametrize("options", ["", "?directConnection=true"], ids=["bare", "driver"])
def test_a_request_leaves_exactly_as_written(project, options):
    request = {"probe": {"$numberLong": "1"}, "$db": "admin", "_id": {"$numberDouble": "-0.0"}, "q": {"$regex": "a"}}
    with scripted(on_probe(lambda: {"ok": 1.0})) as server:
        run = run_probe(project, server.uri + options, request=request)

    fields = (
        b"\x12probe\0\1\0\0\0\0\0\0\0"
        b"\x02$db\0\6\0\0\0admin\0"
        b"\x01_id\0\0\0\0\0\0\0\0\x80"
        b"\x03q\0\x13\0\0\0\x02$regex\0\2\0\0\0a\0\0"
    )
    assert run.exit_code == 0
    assert [sent for sent in server.payloads if b"probe" in sent] == [
        bytes(5) + struct.pack("<i", len(fields) + 5) + fields + b"\0"
    ]


def test_a_throttled_case_is_judged_by_the_reply_that_follows(project):
    replies = [{"ok": 1.0}, *[{"ok": 0.0, "code": 16500}] * 2]
    with scripted(on_probe(replies.pop)) as server:
        run = run_probe(project, server.uri)

    assert (run.statuses, replies) == ({"cts/s/case": "pass"}, [])


def test_a_server_that_never_answers_is_a_timeout(project):
    with scripted(on_probe(lambda: None)) as server:
        run = run_probe(project, server.uri, "--timeout", "1s")

    assert (run.exit_code, run.statuses) == (1, {"cts/s/case": "timeout"})


@pytest.mark.parametrize(
    "reply",
    [
        lambda request_id: b"HTTP/1.1 400 Bad Request\r\n\r\n",
        lambda request_id: framed(bson.encode({"ok": 1.0}), request_id + 1),
        lambda request_id: framed(bson.encode({"ok": 1.0})[:-3], request_id),
        lambda request_id: framed(bson.encode({"ok": 1.0}) + b"more", request_id),
    ],
    ids=["http", "another-request", "cut-short", "trailing-bytes"],
)
def test_a_garbled_reply_is_an_error(project, reply):
    with scripted(on_probe(lambda: reply)) as server:
        run = run_probe(project, server.uri)

    assert (run.exit_code, run.statuses) == (1, {"cts/s/case": "error"})
    assert "the reply " in run.case("cts/s/case")["reason"]


def test_a_plain_login_reaches_a_server_with_an_old_wire_version(project):
    with scripted(on_probe(lambda: {"ok": 1.0}), maxWireVersion=6) as server:
        run = run_probe(project, f"mongodb://me:p%40ssword@{server.host}/?authMechanism=PLAIN&authSource=$external")

    login = bson.decode(server.payloads[0][5:])
    assert (login["mechanism"], login["payload"], login["$db"]) == ("PLAIN", b"\0me\0p@ssword", "$external")
    assert run.exit_code == 0


def test_the_example_runs_its_mongodb_target_and_merges_with_one_that_has_no_uri(project, secured):
    shutil.copytree(REPOSITORY / "examples/docdb-matrix", project.root, dirs_exist_ok=True)
    project.env.pop("FERRETDB_URI", None)
    runs = {
        target: project.assay(
            "run", corpus(), "--target", target, "--report", f"json={target}.json", env={"MONGODB_URI": secured.uri}
        )
        for target in ("mongodb", "ferretdb")
    }
    merged = project.assay("report", "mongodb.json", "ferretdb.json", "--report", "json=all.json")

    assert (runs["mongodb"].exit_code, runs["ferretdb"].exit_code, merged.exit_code) == (0, 2, 2)
    verdicts = Counter(
        (case["target"], case["status"]) for case in json.loads((project / "all.json").read_text())["cases"]
    )
    assert (verdicts["mongodb", "pass"], verdicts["ferretdb", "pass"]) == (90, 0)
    assert verdicts["ferretdb", "blocked"] >= 90
