"""A file of MCP snapshots, as release a7ec265 wrote it with --update, still opens whole."""

import json
import sys
from pathlib import Path

import pytest

from formats.mcp.obliged import COMMAND

STORED = Path(__file__).with_name("snapshot")
SNAPSHOTS = "notes.mcp.snap.json"
CASES = ["notes/results", "notes/an error", "notes/each revision@2025-06-18", "notes/each revision@2025-11-25"]


@pytest.fixture
def stored(project):
    for file in STORED.iterdir():
        (project / file.name).write_bytes(file.read_bytes())
    project.env |= {"PYTHON": sys.executable, "SERVER": COMMAND[-1]}
    return project


def test_its_tests_pass_and_an_update_changes_no_byte(stored):
    assert stored.assay("run").statuses == dict.fromkeys(CASES, "pass")
    assert stored.assay("run", "--update").exit_code == 0
    assert (stored / SNAPSHOTS).read_bytes() == (STORED / SNAPSHOTS).read_bytes()


def test_each_of_its_tests_is_compared_with_it(stored):
    document = json.loads((stored / SNAPSHOTS).read_bytes())
    for steps in document["tests"].values():
        *_, last = steps.values()
        last["never sent"] = True
    stored.write(SNAPSHOTS, json.dumps(document))

    assert stored.assay("run").statuses == dict.fromkeys(CASES, "fail")
