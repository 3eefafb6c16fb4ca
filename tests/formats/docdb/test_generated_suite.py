"""A sample of the generated suite: recorded on MongoDB, and run on a server that is still being built."""

import contextlib
import json
import random
from collections import Counter

import pytest

import plain_mongo_client as plain
from mongod import mongod, secantus, secantus_command

pytestmark = pytest.mark.long
FAILED = ("fail", "timeout", "error")


def confirm(folder, name, reference, unfinished):
    """PyMongo gets the response from MongoDB, and something else from SecantusDB."""
    suite, _, last = name.rpartition("/")
    written = plain.read(folder / f"{suite}.json")
    is_scenario = last[:2].isdigit()
    cases = [case for key, case in written.items() if key == last or (is_scenario and key < last)]
    fixtures = plain.fixtures_for(folder, cases)
    expected = plain.comparable(cases[-1]["response"], cases[-1])

    with plain.connected(unfinished) as client:
        taken = plain.load(client, fixtures)
        actual = plain.replayed(client, cases)
    with plain.connected(reference) as client:
        plain.load(client, fixtures)
        assert plain.replayed(client, cases) == expected, name
        assert actual != expected, name
        if taken != fixtures:
            plain.load(client, taken)
            assert actual != plain.replayed(client, cases), f"{name} differs only by a refused document"


def test_a_sample_passes_on_mongodb_and_runs_to_its_end_on_secantusdb(project):
    command = json.dumps(secantus_command("${port}", project / "secantus"))
    target = f'[targets.new]\nuri = "mongodb://127.0.0.1:${{port}}/"\n[targets.new.service]\ncommand = {command}\n'

    with mongod(replica_set=True) as reference:
        generated = project.start("docdb", "generate", "out", "--uri", reference.uri, "--limit", "600").finish(600)
        assert generated.exit_code == 0
        assert "Left out" not in generated.stdout
        statuses = project.start("run", "out", "--uri", reference.uri).finish(600).statuses
        assert set(statuses.values()) == {"pass"}
        assert len(statuses) == 600

        project.write("assay.toml", target)
        run = project.start("run", "out", "--target", "new", "--timeout", "3").finish(900)
        results = [case for case in run.report["cases"] if case["name"] in statuses]
        counts = Counter(case["status"] for case in results)
        assert run.exit_code == 1
        assert len(results) == len(statuses)
        assert counts["pass"] > len(results) / 3
        assert not counts["cancelled"]

        failures = {case["name"].removeprefix("out/"): case["status"] for case in results if case["status"] in FAILED}
        sendable = sorted(name for name in failures if not name.startswith(plain.UNSENDABLE))
        with secantus() as shared:
            for name in random.Random(0).sample(sendable, 30):
                # A request that got no reply may leave its server wedged.
                with contextlib.nullcontext(shared) if failures[name] == "fail" else secantus() as server:
                    confirm(project / "out", name, reference.uri, server.uri)
