"""Test files for the obliging server."""

import json
import sys
from pathlib import Path

COMMAND = [sys.executable, "-S", str(Path(__file__).with_name("obliging_server.py"))]


def say(text, /, **expect):
    return {"call": "say", "args": {"text": text}} | ({"expect": expect} if expect else {})


def write_tests(project, tests, name="t", **settings):
    """`tests` gives for each name a step, a list of steps, or a test's keys under `steps`, `expect` and the like."""

    def keys_of(test):
        if isinstance(test, list):
            return {"steps": test}
        return (
            test
            if test.keys() & {"steps", "config", "config_text"} or (len(test) == 1 and "expect" in test)
            else {"steps": [test]}
        )

    document = {
        "server": {"command": COMMAND},
        **settings,
        "tests": [{"name": n, **keys_of(t)} for n, t in tests.items()],
    }
    project.write(f"{name}.mcp.json", json.dumps(document, indent=1))


def check_both_ways(project, pairs, **settings):
    """Each pair is a test that holds, one that does not, and words of the reason."""
    tests = {f"{name} {way}": pair[way == "false"] for name, pair in pairs.items() for way in ("true", "false")}
    write_tests(project, tests, **settings)

    run = project.assay("run")

    assert run.statuses == {f"t/{name}": "pass" if name.endswith("true") else "fail" for name in tests}
    for name, (_, _, words) in pairs.items():
        assert words in run.case(f"t/{name} false")["reason"], name
    return run
