"""Our own scenarios, against real mousepad and galculator: with honest tools, and with tools that lie."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from desktops import require_desktop
from harness import REPOSITORY, first_in_ci

EXAMPLES = REPOSITORY / "examples/desktop"
IDS = sorted(path.stem for path in EXAMPLES.glob("scenarios/TC-*.md"))
# For each fault, the scenarios that catch it and a part of the reason that they give.
CAUGHT = {
    "keys-dropped": {
        "TC-KEYBOARD-001": "The text of Notepad",
        "TC-KEYBOARD-002": '"first draf"',
        "TC-VISUAL-001": "0 pixels",
        "TC-WORKFLOW-001": "The text of",
    },
    "click-off-target": {
        "TC-MOUSE-001": "The text of Calculator",
        "TC-MOUSE-002": "(200, 260)",
        "TC-WORKFLOW-002": "is a dialog",
    },
    "window-not-moved": {
        "TC-WINDOW-001": "Notepad is at (100, 80)",
        "TC-WINDOW-002": "is normal",
        "TC-VISUAL-002": "0 pixels",
    },
    "stale-screenshot": {"TC-SCREENSHOT-001": "differ from", "TC-SCREENSHOT-002": "differ from"},
    "error-swallowed": {"TC-ERROR-001": "coordinates_out_of_bounds", "TC-ERROR-002": "error code 13"},
}


@pytest.fixture
def examples(project):
    require_desktop()
    left_out = shutil.ignore_patterns("results", ".assay", "prose")
    shutil.copytree(EXAMPLES, project.root, dirs_exist_ok=True, ignore=left_out)
    return project


def assert_all_pass(project):
    run = project.start("run", "-j2").finish(600)

    assert run.statuses == {f"scenarios/{name}": "pass" for name in IDS}
    assert run.exit_code == 0
    assert project.surviving_processes() == []


def test_each_category_has_two_scenarios_and_each_scenario_a_fault():
    categories = ("MOUSE", "KEYBOARD", "WINDOW", "SCREENSHOT", "WORKFLOW", "ERROR", "VISUAL")

    assert Counter(name.split("-")[1] for name in IDS) == dict.fromkeys(categories, 2)
    assert sorted(name for names in CAUGHT.values() for name in names) == IDS


@pytest.mark.long
def test_all_pass_two_at_a_time(examples):
    assert_all_pass(examples)


@pytest.mark.long
def test_all_pass_ten_runs_in_a_row(examples):
    for _ in range(10):
        assert_all_pass(examples)


@pytest.mark.parametrize("fault", first_in_ci(CAUGHT, 1))
def test_each_fails_under_a_fault_that_the_tool_calls_a_success(examples, fault):
    command = json.dumps([sys.executable, str(Path(__file__).with_name("faulty_tools.py")), fault])
    with open(examples / "assay.toml", "a") as config:
        config.write(f"\n[targets.faulty]\ndesktop_tools = {command}\ndesktop_private = true\n")

    files = [f"scenarios/{name}.md" for name in CAUGHT[fault]]
    run = examples.start("run", "-j2", "--target", "faulty", *files).finish(600)

    assert run.statuses == {f"scenarios/{name}": "fail" for name in CAUGHT[fault]}
    for name, reason in CAUGHT[fault].items():
        assert reason in run.case(f"scenarios/{name}", "faulty")["reason"]
    replies = [json.loads(path.read_text()) for path in examples.root.glob("results/2*/**/step-*-response.json")]
    assert {reply["success"] for reply in replies} == {True}
