"""Test files for the server with planted faults."""

import json
import sys
from pathlib import Path

FAULTY = str(Path(__file__).with_name("faulty_server.py"))
ECHO = {"call": "echo", "args": {"message": "hi"}, "expect": {"text": "hi"}}
ADD = {"call": "add", "args": {"a": 1, "b": 2}}


def server(fault, transport="stdio", **more):
    listening = ["--http", "${port}"] if transport == "http" else []
    return {"command": [sys.executable, "-S", FAULTY, fault, *listening], **more}


def planted(fault, transport="stdio", **more):
    return {"name": f"{fault} {transport}", "server": server(fault, transport), "steps": [ECHO, ADD], **more}


def run_tests(project, tests, env=None, **shared):
    project.write("s.mcp.json", json.dumps({"server": server("none"), **shared, "tests": tests}, indent=1))
    return project.assay("run", "-j", "8", env=env)


def verdicts(run):
    return {case["name"].removeprefix("s/"): (case["status"], case["reason"]) for case in run.report["cases"]}


def unmet(run, expected):
    """The tests whose status or reason is not as `expected`, which maps a name to (status, part of the reason)."""
    found = verdicts(run)
    assert found.keys() == expected.keys()
    return {
        name: found[name]
        for name, (status, words) in expected.items()
        if found[name][0] != status or words not in (found[name][1] or "")
    }
