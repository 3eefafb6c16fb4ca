import json
import sys
from pathlib import Path

import pytest

NOTES = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]


def write_suite(project, name, tools, called, reuse=False):
    listed = json.dumps([{"name": tool, "inputSchema": {"type": "object"}} for tool in tools])
    tests = [{"name": tool, "steps": [{"call": tool}]} for tool in called]
    suite = {"server": {"command": NOTES, "env": {"NOTES_TOOLS": listed}}, "reuse": reuse, "tests": tests}
    project.write(f"{name}.mcp.json", json.dumps(suite))


def notes_of(run):
    assert run.exit_code == 0
    return [line for line in run.stdout.splitlines() if "no test called" in line]


@pytest.mark.parametrize("reuse", [False, True])
def test_the_tools_that_no_test_called_are_named(project, reuse):
    write_suite(project, "notes", "abcd", "ca", reuse)

    (note,) = notes_of(project.assay("run"))

    assert note.endswith("no test called 2 of 4 tools: b, d")


def test_files_that_share_a_server_cover_it_together(project):
    write_suite(project, "one", "ab", "a")
    write_suite(project, "two", "ab", "b")

    assert notes_of(project.assay("run")) == []
    assert len(notes_of(project.assay("run", "one.mcp.json"))) == 1


def test_each_target_has_its_own_line(project):
    write_suite(project, "notes", "ab", "a")
    project.write("assay.toml", "[targets.old]\n[targets.new]")

    new, old = notes_of(project.assay("run", "--target", "all"))

    assert new.endswith("[new]: no test called 1 of 2 tools: b")
    assert old.endswith("[old]: no test called 1 of 2 tools: b")
