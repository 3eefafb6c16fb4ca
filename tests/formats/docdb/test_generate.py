"""`assay docdb generate`, on real servers."""

import json
import signal

import pymongo
import pytest

from harness import wait_until
from mongod import mongod, mongod_program


@pytest.fixture(scope="module")
def new():
    with mongod("8") as server:
        yield server.uri


@pytest.fixture(scope="module")
def old():
    with mongod("4.2") as server:
        yield server.uri


def scratch_databases(uri):
    with pymongo.MongoClient(uri) as client:
        return set(client.list_database_names()) - {"admin", "config", "local"}


def generate(project, *arguments):
    return project.assay("docdb", "generate", *arguments)


def checked_cases(project, uri, *options):
    """Generates, and checks what holds for every generation."""
    run = generate(project, "out", "--uri", uri, *options)
    assert run.exit_code == 0
    assert scratch_databases(uri) == set()
    suites = [path for path in (project / "out").rglob("*.json") if ".fixture" not in path.name]
    cases = [case for path in suites for case in json.loads(path.read_text()).values()]
    errors = [case for case in cases if "errmsg" in case["response"]]
    operators = {path.stem for path in suites}
    assert f"Wrote {len(cases)} requests over {len(operators)} operators to out, {len(errors)} of" in run.stdout
    assert 0 < len(errors) <= len(cases) / 4
    assert len({json.dumps(case["request"]) for case in cases}) == len(cases)
    assert project.assay("docdb", "fmt", "--check", "--dir", "out").exit_code == 0
    assert list(project.assay("run", "out", "--uri", uri).statuses.values()) == ["pass"] * len(cases)
    return cases, operators


def test_generated_suites_are_canonical_and_pass(project, new):
    cases, operators = checked_cases(project, new, "--limit", "120", "--operator", "inc,push,gt,add,sum,limit")

    assert len(cases) == 120
    assert operators == {"inc", "push", "gt", "add", "sum", "limit"}


def test_a_reference_without_a_uri_is_a_private_mongod(project, new):
    project.write("assay.toml", "[targets.mongodb]\nreference = true\n[targets.mine]\n")
    env = {"PATH": f"{mongod_program().parent}:{project.env['PATH']}"}

    run = project.assay("docdb", "generate", "out", "--operator", "inc", "--limit", "5", env=env)

    assert run.exit_code == 0
    assert "Wrote 5 requests" in run.stdout
    assert list(project.assay("run", "out", "--uri", new).statuses.values()) == ["pass"] * 5
    # Our own mongod on both sides would find no difference.
    search = project.assay("docdb", "generate", "found", "--uri", new, "--against", "mine", env=env)
    assert search.exit_code == 2
    assert "the target mine has no uri" in search.stderr


def cases_of(project, suite):
    return json.loads((project / f"out/{suite}.json").read_text())


def test_scenarios_hold_no_value_of_one_run(project, new):
    words = "saved/inserted-id,cursors/getMore,indexes/unique,transactions/abort"

    run = generate(project, "out", "--uri", new, "--operator", words)

    assert run.exit_code == 0
    assert "Left out transactions/abort: " in run.stdout
    assert "Wrote 20 requests in 3 scenarios to out." in run.stdout
    assert scratch_databases(new) == set()
    written = {path.name for path in (project / "out").iterdir()}
    assert written == {"birds.fixture.json", "rings.fixture.json", "saved", "cursors", "indexes"}
    assert cases_of(project, "saved/inserted-id")["04-find-by-id"]["request"]["filter"] == {"_id": {"$saved": "id"}}
    assert project.assay("docdb", "fmt", "--check", "--dir", "out").exit_code == 0
    assert list(project.assay("run", "out", "--uri", new).statuses.values()) == ["pass"] * 20

    # As a server would answer that does not enforce the index.
    rings = json.loads((project / "out/rings.fixture.json").read_text())
    project.write("out/rings.fixture.json", json.dumps(rings["documents"]))
    assert project.assay("run", "out/indexes", "--uri", new).status_of("out/indexes/unique/02-insert") == "fail"


def test_a_limit_keeps_scenarios_whole(project, new):
    run = generate(project, "out", "--uri", new, "--operator", "inc,saved", "--limit", "20")

    assert run.exit_code == 0
    assert [path.name for path in (project / "out/saved").iterdir()] == ["upserted-id.json"]
    assert (len(cases_of(project, "saved/upserted-id")), len(cases_of(project, "update/inc"))) == (2, 18)


def test_a_scenario_that_the_reference_cannot_play_is_not_recorded(project, old):
    run = generate(project, "out", "--uri", old, "--operator", "collections/clustered,indexes/hidden")

    assert run.exit_code == 2
    assert run.stdout.count("Left out ") == 2
    assert not (project / "out").exists()


def test_the_search_refuses_a_scenario(project, new):
    run = generate(project, "out", "--uri", new, "--against", new, "--operator", "inc,cursors")

    assert run.exit_code == 2
    assert "cursors/followed is a scenario" in run.stderr


def test_differences_are_minimal_and_fail_only_on_the_other_server(project, new, old):
    project.write("assay.toml", f'[targets.new]\nuri = "{new}"\nreference = true\n[targets.old]\nuri = "{old}"\n')

    run = generate(project, "out", "--against", "old", "--operator", "isNumber,query/mod", "--budget", "60")

    assert run.exit_code == 1
    found = sorted((project / "out").iterdir())
    assert len(found) >= 2
    assert all(len(json.loads((folder / "edges.fixture.json").read_text())) <= 1 for folder in found)
    # MongoDB 4.2 has no $isNumber, which takes no document, no $match and no operand of note to show.
    (lacking,) = (folder for folder in found if "$isNumber" in (folder / "difference.json").read_text())
    assert "aggregate $isNumber: error 168 for success" in run.stdout
    request = json.loads((lacking / "difference.json").read_text())["minimal"]["request"]
    assert request["pipeline"] == [{"$project": {"r": {"$isNumber": {"$numberInt": "1"}}}}]
    assert "Run them: assay run out --target old" in run.stdout
    assert json.loads((lacking / "edges.fixture.json").read_text()) == []
    for target, status in (("new", "pass"), ("old", "fail")):
        assert list(project.assay("run", "out", "--target", target).statuses.values()) == [status] * len(found)


def test_a_server_does_not_differ_from_itself(project, new):
    run = generate(project, "out", "--uri", new, "--against", new, "--budget", "300")

    assert run.exit_code == 0
    assert "Nothing found: 300 inputs" in run.stdout
    assert not (project / "out").exists()


def test_an_interrupted_generation_leaves_nothing(project, new):
    started = project.start("docdb", "generate", "out", "--uri", new)
    wait_until(lambda: len(scratch_databases(new)) == 3)
    started.process.send_signal(signal.SIGINT)

    assert started.finish().exit_code == 130
    assert scratch_databases(new) == set()
    assert not (project / "out").exists()


def test_an_operator_that_the_reference_lacks_is_not_recorded(project, old):
    run = generate(project, "out", "--uri", old, "--operator", "isNumber")

    assert run.exit_code == 2
    assert not (project / "out").exists()


def test_nothing_is_overwritten(project, new):
    project.write("out/edges.fixture.json", "mine")

    run = generate(project, "out", "--uri", new)

    assert (run.exit_code, project.lines("out/edges.fixture.json")) == (2, ["mine"])
    assert "is not empty" in run.stderr


def test_a_refused_password_is_not_shown(project, new):
    run = generate(project, "out", "--uri", new.replace("://", "://nobody:hunter2-secret@"))

    assert run.exit_code == 2
    assert "cannot connect" in run.stderr
    assert "hunter2" not in run.output
