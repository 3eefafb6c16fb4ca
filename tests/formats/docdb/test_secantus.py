"""SecantusDB, the standing second implementation: a real server that is still being built."""

import json
from collections import Counter

import pytest

from mongod import corpus, secantus, secantus_command

DB = "{{.Database}}"


def test_the_real_suite_gets_a_fair_score_and_a_cause_for_all_else(project):
    with secantus() as server:
        run = project.assay("run", corpus(), "--uri", server.uri)

    cases = [case for case in run.report["cases"] if not case["is_fixture"]]
    [refusal] = [case for case in run.report["cases"] if case["is_fixture"]]
    assert (run.exit_code, Counter(case["status"] for case in cases)) == (1, {"pass": 67, "blocked": 13, "fail": 11})
    assert refusal["name"].endswith("values.fixture.json/datetime-min")
    assert {case["stopped_by"] for case in cases if case["status"] == "blocked"} == {refusal["name"]}
    assert sum(cause["count"] for cause in run.report["causes"]) == 1 + 13 + 11


@pytest.mark.long
def test_the_request_that_wedges_it_fails_alone_and_it_is_started_again(project):
    def case(request, response):
        return {"request": request | {"$db": DB}, "response": response}

    huge = {"$numberLong": "9223372036854775807"}
    power = case({"aggregate": "c", "pipeline": [{"$project": {"r": {"$pow": [3, huge]}}}], "cursor": {}}, {"ok": 1.0})
    count = case({"count": "c"}, {"n": 1, "ok": 1.0})
    project.write("db/c.fixture.json", '[{"_id": 1}]')
    project.write("db/a.json", json.dumps({"1": count, "2": power, "3": count}))
    for name in "bcd":
        project.write(f"db/{name}.json", json.dumps({f"{number:03}": count for number in range(100)}))
    command = json.dumps(secantus_command("${port}", project.scratch / "data"))
    project.write("assay.toml", f'[targets.t]\nuri = "mongodb://127.0.0.1:${{port}}/"\nservice.command = {command}\n')

    run = project.start("run", "--target", "t", "--timeout", "2s", "-j2").finish(100)

    assert [case["name"] for case in run.report["cases"] if case["status"] != "pass"] == ["db/a/2"]
    assert "stopped answering" in run.case("db/a/2", "t")["reason"]
    assert (run.exit_code, len(run.report["cases"])) == (1, 303)
