"""A search on a persistent runner, beside a Hypothesis test that gives the same runner as many inputs."""

import json
import sys
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure

INPUTS = 5000

_RUNNER = f"""\
#!{sys.executable} -S
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if request["command"] == "shutdown":
        break
    with open(request["input_file"], encoding="utf-8") as file:
        order = json.load(file)
    print(json.dumps({{"status": "pass", "output": {{"total": sum(order["counts"])}}}}), flush=True)
"""
_HARNESS = f"""\
import json, subprocess
from hypothesis import given, seed, settings
from hypothesis_jsonschema import from_schema
runner = subprocess.Popen(["schema/run"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
count = 0
@seed(1)
@settings(max_examples={INPUTS}, database=None, deadline=None)
@given(from_schema(json.load(open("schema/input.schema.json"))))
def test(order):
    global count
    count += 1
    with open("input.json", "w") as file:
        json.dump(order, file)
    print(json.dumps({{"command": "test", "input_file": "input.json"}}), file=runner.stdin, flush=True)
    assert json.loads(runner.stdout.readline())["status"] == "pass"
test()
print(count, "inputs")
"""
_SCHEMA = {
    "type": "object",
    "properties": {"counts": {"type": "array", "items": {"type": "integer"}}, "note": {"type": "string"}},
    "required": ["counts", "note"],
    "additionalProperties": False,
}


def run(scratch: Path) -> list[bool]:
    row = {"name": "one", "input": {"counts": [1, 2], "note": "ring twice"}, "expected": {"total": 3}}
    for suite in (scratch / "examples", scratch / "schema"):
        (suite / "data").mkdir(parents=True)
        (suite / "data" / "all.cases.jsonl").write_text(json.dumps(row) + "\n")
        (suite / ".tc-config").write_text("runner=persistent\n")
        (suite / "run").write_text(_RUNNER)
        (suite / "run").chmod(0o755)
    (scratch / "schema" / "input.schema.json").write_text(json.dumps(_SCHEMA))
    (scratch / "assay.toml").write_text('[targets.a]\nenv = { SIDE = "a" }\n[targets.b]\nenv = { SIDE = "b" }\n')
    (scratch / "harness.py").write_text(_HARNESS)
    fuzz = [ASSAY, "fuzz", "-j", "2", "--budget", str(INPUTS), "--seed", "1", "--out", "found", "--target", "a"]
    proof = f"{INPUTS} inputs"
    searches = {
        "from scenarios": Command([*fuzz, "examples"], scratch, proof),
        "from a schema": Command([*fuzz, "schema"], scratch, proof),
        "with --against": Command([*fuzz, "--against", "b", "examples"], scratch, proof),
    }
    peer = Command([sys.executable, "harness.py"], scratch, proof, rounds=1)
    times = measure(f"{INPUTS:,} inputs to a persistent runner, 2 workers", {**searches, "Hypothesis": peer}, rounds=3)
    return [
        *(goal(f"inputs a second, {name}", INPUTS / times[name].seconds, at_least=500) for name in searches),
        goal("assay / Hypothesis, from a schema", times["from a schema"].over(times["Hypothesis"]), at_most=1),
    ]
