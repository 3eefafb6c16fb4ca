"""The files in plan/ are two scenarios, and the plans that a7ec265 recorded for them with a scripted model."""

import re
from pathlib import Path

import pytest

from assay.formats.desktop.replay.plan_file import format_plan, read_plan_file
from desktops import APPS_TOML, require_desktop
from formats.desktop.test_plans import far
from formats.desktop.test_running import FAR, typed

STORED = Path(__file__).with_name("plan")
TYPING, CLICKING = "TC-WORKFLOW-001", "TC-WORKFLOW-002"


def copy(project, scenario):
    for suffix in (".md", ".plan.yaml"):
        project.write(f"scenarios/{scenario}{suffix}", (STORED / f"{scenario}{suffix}").read_text())
    return f"scenarios/{scenario}"


@pytest.mark.parametrize("scenario", [TYPING, CLICKING])
def test_a_released_plan_opens_whole(scenario):
    path = STORED / f"{scenario}.plan.yaml"

    plan = read_plan_file(str(path), path.name)

    rewritten, accepted = re.subn(r"  accepted: .*\n", "", format_plan(plan.titles, plan.entries, plan.comments))
    assert rewritten == path.read_text().replace("version: 1", "version: 2")
    assert accepted == len(plan.entries)


def test_a_released_plan_types_what_it_recorded(project):
    far(project)
    name = copy(project, TYPING)

    run = project.assay(*FAR)

    assert run.status_of(name, "far") == "pass"
    # The file has 1e3 without quotes, which YAML 1.2 would read as a number.
    assert typed(project) == ["hello", "1e3", "hello"]


def test_a_released_plan_finds_its_button_and_its_check_can_fail(project):
    require_desktop()
    project.write("assay.toml", f"[desktop]\nwait_s = 2\n{APPS_TOML}")
    name = copy(project, CLICKING)
    assert project.assay("run").status_of(name) == "pass"

    plan = (project / f"{name}.plan.yaml").read_text()
    project.write(f"{name}.plan.yaml", plan.replace("name: '7'", "name: '8'"))
    assert project.assay("run").status_of(name) == "fail"
