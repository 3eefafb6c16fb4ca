"""How failures on a real desktop are explained: their causes, their input and their pictures."""

import base64
import io
import json
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageChops

from assay.formats.desktop.checks import symptoms
from assay.formats.desktop.parse import phrases
from desktops import APPS_TOML, require_desktop
from harness import Project

OPEN = "Notepad is open"
SCENARIOS = {
    1: ([['Type "Hello"']], 'The text of Notepad is exactly "Hello"'),
    2: ([["Press Home"], ["Press End", 'Type "Bye now"', 'The text of Notepad is exactly "Bye now"']], OPEN),
    3: ([['Type "one"'], ['Type "two"']], 'After step 2, the text of Notepad is exactly "onetwo"'),
    4: ([["Move Notepad to (100, 80)"]], "Notepad is at (100, 80)"),
    5: ([["Press End"], ["Move Notepad to (30, 200)", "Verify that Notepad is at (30, 200)"]], OPEN),
    6: ([["Press A", 'Call `mouse_control` with action="right_click", x=5, y=7', "Press B"]], OPEN),
    7: ([["Press End"], ['Right-click the "File" menu in Notepad']], OPEN),
    8: ([["Press A"]], 'The text of Notepad is exactly "a"'),
}


def scenario(project, number, steps, criterion, app="Notepad"):
    name = f"TC-WINDOW-{number:03}"
    rows = {"ID": name, "Category": "WINDOW", "Priority": "P1", "Target App": app, "Timeout": "120 seconds"}
    table = "".join(f"| **{field}** | {value} |\n" for field, value in rows.items())
    body = ""
    for step, lines in enumerate(steps, 1):
        body += f"### Step {step}: Use the editor\n\n"
        body += "".join(f"{index}. {line}\n" for index, line in enumerate(lines, 1)) + "\n"
    project.write(
        f"{name}.md",
        f"# Test Case: {name}\n\n## Metadata\n\n| Field | Value |\n|---|---|\n{table}\n## Objective\n\nEditing.\n\n"
        f"## Steps\n\n{body}## Expected Result\n\nIt works.\n\n## Pass Criteria\n\n- [ ] {criterion}\n",
    )


def report_of(project, *command):
    require_desktop()
    target = f"[targets.tools]\ndesktop_tools = {json.dumps([sys.executable, *command])}\ndesktop_private = true\n"
    project.write("assay.toml", f"[desktop]\nwait = 1\n{APPS_TOML}\n{target}")
    reports = ("--report", "json=out.json", "--report", "html=out.html")
    assert project.start("run", "-j1", "--target", "tools", *reports).finish(600).exit_code == 1
    return json.loads((project / "out.json").read_text())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bugs").resolve())
    for number, (steps, criterion) in SCENARIOS.items():
        scenario(project, number, steps, criterion)
    return report_of(project, str(Path(__file__).with_name("buggy_tools.py")))


def case_of(report, number):
    return next(case for case in report["cases"] if case["name"].endswith(f"{number:03}"))


def failed_item(report, number):
    (item,) = [item for item in case_of(report, number)["evidence"] if item["failed"]]
    pictures = [Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))) for uri in item["images"]]
    return item, [picture.convert("L") for picture in pictures]


def test_three_bugs_are_three_causes(report):
    assert [(cause["count"], cause["summary"]) for cause in report["causes"]] == [
        (3, "Notepad has the wrong text"),
        (2, "Notepad is in the wrong place"),
        (2, "mouse_control right_click failed with code send_input_failed: no button could be pressed at (#)"),
    ]
    assert case_of(report, 8)["status"] == "pass"


def test_the_input_is_the_failing_step_and_its_call(report):
    asked = case_of(report, 6)["input"]
    assert asked["title"] == "step 1"
    assert "3. Press B" in asked["text"]
    assert asked["text"].endswith('Call 2 of 3: mouse_control {"action": "right_click", "x": 5, "y": 7}')

    asked = case_of(report, 1)["input"]
    assert '1. Type "Hello"' in asked["text"]
    assert asked["text"].endswith('Criterion: The text of Notepad is exactly "Hello"')


def test_a_failed_check_shows_its_window_before_and_after(report):
    item, (before, after) = failed_item(report, 2)

    assert item["title"] == "✗ Step 2: Use the editor"
    assert "Before call 2 of step 2, and at the check." in item["text"]
    assert before.size == after.size
    assert 600 < after.width < 1000
    # The typed letters are dark on white, so they are in the second picture.
    darker, lighter = (sum(ImageChops.subtract(*pair).histogram()[100:]) for pair in ((before, after), (after, before)))
    assert darker > lighter


def test_a_failed_call_shows_its_own_picture_and_a_pass_opens_nothing(report):
    item, pictures = failed_item(report, 6)

    assert "call 2 of step 1" in item["text"]
    assert 600 < pictures[-1].width < 1000
    assert failed_item(report, 4)[0]["title"] == "✗ Criterion: Notepad is at (100, 80)"
    assert not any(item["failed"] for item in case_of(report, 8)["evidence"])


def test_scenarios_that_a_broken_tool_server_stops_are_one_cause(project):
    for number in (1, 4, 6):
        scenario(project, number, *SCENARIOS[number])

    (cause,) = report_of(project, "-c", "raise SystemExit('no licence')")["causes"]

    assert cause["count"] == 3
    assert "no licence" in cause["summary"]


def test_a_server_that_dies_in_a_tool_is_one_cause(project):
    dying = """
        import os, types
        from assay.formats.desktop.x11.toolbox import Toolbox, serve_stdio

        toolbox = Toolbox(os.environ)
        toolbox.mouse = types.SimpleNamespace(call=lambda arguments: os._exit(3))
        serve_stdio(toolbox)
    """
    project.write("dying.py", dying)
    scenario(project, 1, [['Call `mouse_control` with action="click", x=1, y=2']], OPEN, app="None")
    scenario(project, 2, [["Press End"], ['Call `mouse_control` with action="move", x=3, y=4']], OPEN, app="None")

    report = report_of(project, "dying.py")

    assert [cause["count"] for cause in report["causes"]] == [2]
    assert 'Not answered: mouse_control {"action": "move"' in case_of(report, 2)["input"]["text"]
    assert failed_item(report, 2)[0]["title"] == "? Step 2: Use the editor"


def test_unlike_checks_of_one_window_are_not_merged(project):
    criteria = [
        'Text "x" appears in Notepad',
        "Notepad is not open",
        'The "Launch" button in Notepad exists',
        'The "Land" button in Notepad exists',
    ]
    for number, criterion in enumerate(criteria, 1):
        scenario(project, number, [["Press End"]], criterion)

    report = report_of(project, "-m", "assay.formats.desktop.x11.toolbox")

    assert [cause["summary"] for cause in report["causes"]] == [
        '"Land" in Notepad does not exist',
        '"Launch" in Notepad does not exist',
        "Notepad is open, and should not be",
        "Notepad lacks a text that should appear",
    ]


def test_every_kind_of_check_has_words_for_its_failure():
    kinds = {form.kind for form in phrases.FORMS if form.role == "check"}

    assert kinds - symptoms._WRONGS.keys() == {"call_succeeds", "call_fails"}
