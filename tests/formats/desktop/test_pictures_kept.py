"""Which pictures of a real desktop reach a model, the results and the report, and at what scale."""

import io
import json
import re

import pytest
from PIL import Image

from assay.formats.desktop.evidence import filmstrip
from desktops import APPS_TOML, require_desktop
from formats.desktop.scripted_models import Call, scripted_model
from formats.desktop.test_running import call, write
from harness import Project

SECRET = "correct-horse-9"
NOTEPAD = {"Target App": "Notepad"}
SHOWING = '\n[desktop.apps.Viewer]\ncommand = ["mousepad", "--disable-server", "key.txt"]\ntitle = "key.txt"\n'
DONE = Call("done", {"observation": "Done."})


def pointing(asked):
    if "done" in asked.tools:
        return DONE
    instruction = asked.last.rpartition("Instruction: ")[2]
    x, y = 980, 245
    if "1500" in instruction:
        x, y = 1500, 300
    elif "seven" in instruction:
        x, y = map(int, re.search(r'Button "7" x=(\d+) y=(\d+)', asked.last).groups())
    return Call("mouse_control", {"action": "click" if "seven" in instruction else "move", "x": x, "y": y})


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    require_desktop()
    project = Project(tmp_path_factory.mktemp("pictures").resolve())
    project.write("key.txt", SECRET)
    pointed = ["Point at the spot", "The pointer is at (1600, 400)", "Aim at 1500 across and 300 down"]
    pointed += ["The pointer is at (1500, 300)", "Hit the seven"]
    write(project, 1, *pointed, criteria=['The text of Calculator is "7"'], **{"Target App": "Calculator"})
    typing = [f'Type "line {number}\\n"' for number in range(1, 10)]
    write(project, 2, *typing, criteria=['Text "line 10" appears in Notepad'], **NOTEPAD)
    shot = call("screenshot_control", "capture", "**Save As**: `mine.png`")
    write(project, 3, shot, f'Type "{SECRET}"', shot, criteria=["Notepad is minimized"], **NOTEPAD)
    write(project, 4, "Open Viewer", "Open Calculator", "Point behind it", criteria=["Calculator is open"])
    write(project, 5, 'Type the secret "APP_PASSWORD"', criteria=['Notepad matches the baseline "a.png"'], **NOTEPAD)
    write(project, 6, 'Type the secret "NO_SUCH_VARIABLE"', criteria=["No dialog is open"])
    write(project, 7, "Open Viewer", criteria=["Viewer is open"])
    with scripted_model(pointing, "anthropic") as served:
        project.write("assay.toml", f"[desktop]\nwait = 2\n{APPS_TOML}{SHOWING}{served.toml(vision=True)}")
        project.assay("run", "--update", "--report", "json=out.json", env={"APP_PASSWORD": SECRET})
    cases = json.loads((project / "out.json").read_text())["cases"]
    return project / "results/latest", {int(case["name"][-3:]): case for case in cases}, served.requests


def test_a_model_works_in_the_pixels_of_the_picture_that_it_is_sent(ran):
    _, cases, requests = ran
    asked = next(asked for asked in requests if "Point at the spot" in asked.last)

    assert cases[1]["status"] == "pass", cases[1]["reason"]
    assert Image.open(io.BytesIO(asked.images[0])).size == (1568, 490)
    assert "(784, 0, 784, 490)" in asked.last
    assert any('"final_position": {"x": 980, "y": 245}' in asked.text for asked in requests)


def test_a_failure_keeps_a_strip_of_its_last_calls_and_a_pass_keeps_none(ran):
    results, cases, _ = ran
    path = results / "TC-WORKFLOW-002" / filmstrip.FILE_NAME
    strip = Image.open(path).convert("L")
    width, height = strip.width // 3, strip.height // 3
    corners = [(width * (index % 3), height * (index // 3)) for index in range(8)]
    # Each call types a line. On a busy machine the editor may paint it one tile late.
    ink = [sum(strip.crop((x + 30, y + 104, x + 60, y + height - 60)).histogram()[:200]) for x, y in corners]

    assert ink[0] < ink[3] < ink[7]
    assert path.stat().st_size <= filmstrip.MOST_BYTES
    assert [len(item["images"]) for item in cases[2]["evidence"] if "led to the failure" in item["title"]] == [1]
    assert not (results / "TC-WORKFLOW-001" / filmstrip.FILE_NAME).exists()


@pytest.mark.parametrize("number", [3, 4, 7])
def test_no_picture_is_kept_of_a_secret_that_was_typed_or_is_in_another_window(ran, number):
    results, cases, _ = ran
    folder = results / f"TC-WORKFLOW-{number:03}"

    assert cases[number]["status"] == {3: "fail", 4: "pass", 7: "pass"}[number]
    assert {Image.open(path).size for path in folder.iterdir() if path.suffix in (".png", ".webp")} == {(480, 80)}
    assert not any("image_data" in path.read_text() for path in folder.glob("*.json"))
    assert not any(item["images"] for item in cases[number]["evidence"])


def test_no_baseline_is_recorded_of_a_secret_and_one_that_is_not_set_is_not_typed(ran):
    results, cases, _ = ran

    assert (cases[5]["status"], "may show a secret" in cases[5]["reason"]) == ("error", True)
    assert not list(results.parent.parent.rglob("a.png"))
    assert (cases[6]["status"], "NO_SUCH_VARIABLE is not set" in cases[6]["reason"]) == ("blocked", True)


def test_a_model_is_sent_no_picture_of_a_secret(ran):
    assert [asked.images for asked in ran[2] if "Instruction: Point behind it" in asked.last] == [[], []]
