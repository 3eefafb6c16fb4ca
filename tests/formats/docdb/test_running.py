"""Running docdb suites, through the real command on a real mongod."""

import json
import re
import shutil

import pymongo
import pytest

from harness import REPOSITORY, wait_until
from mongod import corpus, free_port, mongod, mongod_program

DB = "{{.Database}}"
SLOW = {"find": "items", "filter": {"$where": "sleep(1000) || true"}}


@pytest.fixture(scope="module")
def server():
    with mongod() as started:
        yield started


@pytest.fixture
def client(server):
    with pymongo.MongoClient(server.uri) as connected:
        yield connected


@pytest.fixture(autouse=True)
def items(project):
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    project.write("cts/items.fixture.json", json.dumps([{"_id": n} for n in range(20)]))


def suite(project, name, *pairs):
    cases = {str(n): {"request": {**sent, "$db": DB}, "response": wanted} for n, (sent, wanted) in enumerate(pairs, 1)}
    return project.write(f"cts/{name}.json", json.dumps(cases))


def count(n, collection="items"):
    return {"count": collection}, {"n": n, "ok": 1.0}


def scratches(client):
    return {name for name in client.list_database_names() if name.startswith("assay_")}


def test_the_real_suite_passes_and_leaves_no_database(project, server, client):
    run = project.assay("run", corpus(), "--uri", server.uri, "-k", "not currentOp")

    assert (run.exit_code, list(run.statuses.values())) == (0, ["pass"] * 90)
    assert scratches(client) == set()


def test_a_changed_type_sign_of_zero_or_order_fails_that_case(project, server):
    shutil.copytree(corpus(), project / "real")
    wanted = {}
    zero = {
        "find": "values",
        "filter": {"v": 0},
        "projection": {"_id": 0, "z": {"$literal": 0.0}},
        "limit": 1,
        "$db": DB,
    }
    for name, value in (("plus", "0.0"), ("minus", "-0.0")):
        cursor = {"firstBatch": [{"z": {"$numberDouble": value}}], "id": {"$numberLong": "0"}, "ns": f"{DB}.values"}
        wanted[name] = {"request": zero, "response": {"cursor": cursor, "ok": 1.0}}
    project.write("real/query/comparison/zero.json", json.dumps(wanted))
    failing = {"real/query/comparison/zero/minus"}
    for name, change in (("ne", lambda r: r["cursor"]["firstBatch"].reverse()), ("eq", lambda r: r.update(ok=1))):
        path = project / f"real/query/comparison/{name}.json"
        cases = json.loads(path.read_text())
        change(cases[min(cases)]["response"])
        path.unlink()
        path.write_text(json.dumps(cases))
        failing.add(f"real/query/comparison/{name}/{min(cases)}")

    run = project.assay("run", "real/query/comparison", "--uri", server.uri)

    assert {name: status for name, status in run.statuses.items() if status != "pass"} == dict.fromkeys(failing, "fail")


def test_no_suite_sees_what_another_wrote(project, server):
    writes = [
        ({"delete": "items", "deletes": [{"q": {}, "limit": 0}]}, {"n": 20, "ok": 1.0}),
        ({"insert": "new", "documents": [{}]}, {"n": 1, "ok": 1.0}),
        ({"aggregate": "items", "pipeline": [{"$out": "new"}], "cursor": {}}, {"cursor": "<any>", "ok": 1.0}),
    ]
    for n, write in enumerate(writes * 2):
        suite(project, f"s{n}", count(20), count(0, "new"), write)

    assert project.assay("run", "-j", 1, "--uri", server.uri).exit_code == 0


def test_the_seed_decides_the_shuffle_and_is_in_the_rerun_command(project, server):
    suite(project, "unsorted", ({"find": "items"}, {}))
    recorded = project.assay("docdb", "run", "--golden", "--seed", 0, env={"CTS_URI": server.uri})
    assert recorded.exit_code == 0
    assert f"{DB}.items" in (project / "cts/unsorted.json").read_text()
    cases = json.loads((project / "cts/unsorted.json").read_text())
    assert cases["1"].pop("unordered") == ["cursor.firstBatch"]
    project.write("cts/unsorted.json", json.dumps(cases))

    assert project.assay("run", "cts/unsorted/1", "--uri", server.uri, "--seed", 0).exit_code == 0
    other = project.assay("run", "--uri", server.uri, "--codes-only")
    assert other.statuses == {"cts/unsorted/1": "fail"}
    seed = re.search(r"with seed (\d+)", other.stdout)[1]
    assert f"assay run cts/unsorted/1 --seed {seed} --uri {server.uri} --codes-only" in other.stdout


def test_bad_files_and_refused_fixtures_cost_only_the_suites_concerned(project, server):
    project.write("cts/twice.fixture.json", '[{"_id": "same"}, {"_id": "same"}]')
    project.write("cts/empty.fixture.json", "[]")
    project.write("cts/torn.fixture.json", "[{")
    project.write("cts/broken.json", '{\n"a": {"request": {"ping": 1}}}')
    suite(project, "twice", count(1, "twice"))
    suite(project, "torn", count(0, "torn"))
    suite(project, "fine", ({"listIndexes": "empty"}, {"cursor": "<any>", "ok": 1.0}))

    run = project.assay("run", "--uri", server.uri)

    [refusal] = [name for name in run.statuses if name.startswith("cts/twice.fixture.json/document-")]
    assert run.statuses == {"cts/fine/1": "pass", "cts/torn/1": "error", "cts/twice/1": "pass", refusal: "fail"}
    assert (run.exit_code, '_id "same"' in run.case(refusal)["reason"]) == (2, True)
    assert "cts/broken.json:2" in run.stderr
    assert "cts/torn.fixture.json:1" in run.stderr


def test_other_json_is_not_claimed_and_lint_finds_an_unrecorded_case(project):
    project.suite("cts/tc")
    project.write("cts/memory.mcp.json", '{"mcpServers": {}}')
    project.write("cts/memory.mcp.snap.json", '{"version": 1, "tests": {}}')
    project.write("cts/report.json", '{"schema": 1, "cases": []}')
    project.write("elsewhere/settings.json", "{}")
    suite(project, "deep/er/a", count(20))

    assert {case["name"] for case in project.assay("list", "--json").json["cases"]} == {"cts/tc/one", "cts/deep/er/a/1"}
    assert project.assay("lint").exit_code == 0
    suite(project, "new", ({"ping": 1}, {}))
    assert "has no response yet" in project.assay("lint").stderr


def test_without_a_uri_mongod_is_started_and_removed_or_the_cases_are_blocked(project):
    shutil.copytree(REPOSITORY / "examples/docdb", project / "example")
    project.assay("new", "--format", "docdb", "fresh")
    (temporary := project.scratch / "tmp").mkdir()
    env = {"PATH": str(mongod_program().parent), "TMPDIR": str(temporary)}

    run = project.assay("run", env=env)
    assert (run.exit_code, len(run.statuses)) == (0, 4)
    assert (project.surviving_processes(), list(temporary.iterdir())) == ([], [])
    assert "the URI is empty" in project.assay("docdb", "--dir", "fresh", "run", env=env | {"CTS_URI": ""}).stdout
    run = project.assay("run", env={"PATH": str(temporary)})
    assert (run.exit_code, set(run.statuses.values())) == (1, {"blocked"})
    assert "give --uri" in run.stdout


def test_the_uris_database_is_used_only_on_request_and_only_if_it_is_empty(project, server, client):
    client.mine.kept.insert_one({})
    suite(project, "a", count(20))
    project.write("assay.toml", f'[targets.t]\nuri = "{server.uri}mine"')

    assert project.assay("run", "--target", "t").exit_code == 0
    assert client.mine.list_collection_names() == ["kept"]
    refused = project.assay("run", "--target", "t", "--use-uri-database")
    assert (refused.exit_code, "is not empty" in refused.stdout) == (1, True)
    assert client.mine.list_collection_names() == ["kept"]
    client.drop_database("mine")
    suite(project, "b", count(20))
    assert project.assay("run", "--target", "t", "--use-uri-database").exit_code == 0
    assert client.mine.list_collection_names() == []


def test_a_password_is_neither_shown_nor_stored(project, server, client):
    client.admin.command("createUser", "me", pwd="hunter2hunter2", roles=["root"])
    suite(project, "a", count(1))

    run = project.assay("docdb", "--debug", "run", "--uri", server.uri.replace("//", "//me:hunter2hunter2@"))

    assert "me:***@" in run.stdout
    assert re.search(r'sent \{"count"', run.stderr)
    assert "hunter2" not in run.output
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_killed_runs_database_is_removed_by_the_next_but_a_live_ones_is_not(project, server, client):
    suite(project, "slow", (SLOW, {}))
    suite(project, "quick", count(20))
    slow = project.start("run", "cts/slow", "--uri", server.uri)
    left = wait_until(lambda: scratches(client))

    assert project.assay("run", "cts/quick", "--uri", server.uri).exit_code == 0
    assert scratches(client) == left
    ours = project.surviving_processes()
    for stop in ("suspend", "kill"):
        for process in ours:
            getattr(process, stop)()
    slow.finish()
    assert scratches(client) == left
    for operation in client.admin.command("currentOp", **{"command.find": "items"})["inprog"]:
        client.admin.command("killOp", op=operation["opid"])
    assert project.assay("run", "cts/quick", "--uri", server.uri).exit_code == 0
    assert scratches(client) == set()


@pytest.mark.long
def test_a_server_killed_mid_run_gives_errors_and_nothing_is_recorded(project):
    paths = [suite(project, f"s{n}", (SLOW, {}), count(20)) for n in range(4)]
    before = [path.read_text() for path in paths]
    with mongod() as doomed, pymongo.MongoClient(doomed.uri) as watcher:
        started = project.start("run", "--uri", doomed.uri, "--update", "-j", 1)
        wait_until(lambda: watcher.admin.command("currentOp", **{"command.find": "items"})["inprog"])
        doomed.kill()
        run = started.finish(30)

    assert (run.exit_code, list(run.statuses.values())) == (1, ["error", *["blocked"] * 7])
    assert [path.read_text() for path in paths] == before


def test_each_opt_in_changes_the_verdict_that_it_is_about(project, server):
    def literal(sent, wanted):
        batch = {"firstBatch": [{"v": wanted}], "id": {"$numberLong": "0"}, "ns": f"{DB}.items"}
        request = {"find": "items", "limit": 1, "projection": {"_id": 0, "v": {"$literal": sent}}}
        return request, {"cursor": batch, "ok": 1.0}

    suite(project, "order", literal({"a": 1, "b": 2}, {"b": 2, "a": 1}))
    suite(project, "nan", literal({"$numberDouble": "NaN(0x7ff8000000000001)"}, {"$numberDouble": "NaN"}))
    suite(project, "text", ({"nonsense": 1}, {"ok": 0.0, "errmsg": "other", "code": 59, "codeName": "CommandNotFound"}))
    suite(project, "code", ({"nonsense": 1}, {"ok": 0.0, "errmsg": "other", "code": 2, "codeName": "CommandNotFound"}))

    def passing(*flags):
        statuses = project.assay("run", "--uri", server.uri, *flags).statuses
        return {name.split("/")[1] for name, status in statuses.items() if status == "pass"}

    assert passing() == {"order", "nan"}
    assert passing("--field-order", "--codes-only") == {"nan", "text"}
    assert passing("--nan-payloads") == {"order"}


def test_a_case_that_times_out_leaves_the_rest_of_its_suite_undecided(project, server, client):
    suite(project, "slow", (SLOW, {"ok": 1.0}), ({"drop": "items"}, {"ok": 1.0}))

    run = project.assay("run", "--uri", server.uri, "--timeout", "0.5")

    assert (run.statuses["cts/slow/1"], run.statuses["cts/slow/2"]) == ("timeout", "blocked")
    assert scratches(client) == set()


def test_a_large_suite_is_recorded_whole(project, server):
    suite(project, "large", *[({"count": "items", "limit": n}, {}) for n in range(1, 41)])

    assert project.assay("run", "--uri", server.uri, "--update").exit_code == 0
    assert list(project.assay("run", "--uri", server.uri).statuses.values()) == ["pass"] * 40


def test_fmt_leaves_other_tools_files_alone(project):
    project.write("cts/package.json", '{"name": "x"}')
    project.suite("cts/tc-suite")

    assert project.assay("docdb", "fmt").exit_code == 0
    assert project.lines("cts/package.json") == ['{"name": "x"}']


def test_a_refused_run_leaves_the_users_database_alone(project, server, client):
    suite(project, "a", count(20))
    client.precious.things.insert_one({})

    run = project.assay("run", "--uri", f"{server.uri}precious", "--use-uri-database", "--update")

    assert (run.exit_code, client.precious.things.count_documents({})) == (2, 1)
    client.drop_database("precious")


def test_a_literal_of_the_original_does_not_become_a_wildcard(project):
    escaped = '"\\u003cstring\\u003e"'
    case = '{"a": {"request": {"echo": %s, "$db": "x"},\n"response": {"v": %s}}}'
    project.write("cts/bad.json", case % (1, escaped))
    project.write("cts/fine.json", case % (escaped, 1))

    run = project.assay("lint")

    assert ("cts/bad.json:2: this text is spelled" in run.stderr, "fine.json" in run.stderr) == (True, False)


def test_the_rerun_command_of_a_failed_connection_names_the_same_server(project):
    suite(project, "a", count(20))
    uri = f"mongodb://127.0.0.1:{free_port()}/"

    assert f"--uri {uri}" in project.assay("run", "--uri", uri).stdout


def test_users_that_a_suite_makes_are_removed(project, server, client):
    suite(project, "a", ({"createUser": "bob", "pwd": "x", "roles": []}, {"ok": 1.0}))
    suite(project, "b", ({"usersInfo": 1}, {"users": [], "ok": 1.0}))

    assert project.assay("run", "--uri", server.uri, "-j1").exit_code == 0
    assert client.admin.system.users.count_documents({"user": "bob"}) == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cts/a.json", "other/b.json", "other/b.json: looks like a docdb suite"),
        ("cts/a.json", "cts/b.jsonc", "cts/b.jsonc: looks like a docdb suite"),
        ("cts/items.fixture.json", "cts/sub/more.fixture.json", "more.fixture.json: is not loaded"),
    ],
)
def test_a_suite_or_fixture_that_is_passed_over_is_an_error(project, server, old, new, words):
    suite(project, "a", count(20))
    project.write("other/a.json", "{}")
    project.write(new, (project / old).read_text())

    run = project.assay("run", "--uri", server.uri)

    assert (run.status_of("cts/a/1"), run.exit_code != 0) == ("pass", True)
    assert words in run.output


def test_no_known_failure_excuses_a_case_that_could_not_be_tried(project, server):
    project.write("cts/refused.fixture.json", '[{"_id": 1}, {"_id": 1}]')
    suite(project, "wrong", count(1))
    suite(project, "unrecorded", ({"ping": 1}, {}))
    suite(project, "unloaded", count(2, "refused"))
    project.write("assay.toml", f'[targets.t]\nuri = "{server.uri}"\nknown_failures = "known"\n')
    project.write("known", "error: cts/*\n")

    run = project.assay("run", "--target", "t")

    statuses = [run.status_of(f"cts/{name}/1", "t") for name in ("wrong", "unrecorded", "unloaded")]
    assert statuses == ["xfail", "error", "blocked"]


def test_a_target_is_scored_on_its_own_mongod_or_not_at_all(project):
    suite(project, "a", count(20))
    service = '[targets.served.service]\ncommand = ["sh", "-c", "echo up; exec sleep 60"]\nready_output = "up"\n'
    project.script("broken/mongod", "echo the broken one; exit 1")
    project.write("assay.toml", f'[targets.broken]\nenv = {{PATH = "{project / "broken"}"}}\n{service}')

    run = project.assay("run", "--target", "all", env={"PATH": f"{mongod_program().parent}:{project.env['PATH']}"})

    assert [run.status_of("cts/a/1", target) for target in ("broken", "served")] == ["blocked", "blocked"]
    assert "the broken one" in run.output
    assert "has a service, but no uri" in run.output
