"""A scenario is neither passed over nor excused untried, and a run replaces nothing of the user's."""

import json

from desktops import require_desktop
from formats.desktop.scripted_models import scripted_model
from formats.desktop.test_checks import write_scenario
from formats.desktop.test_plans import GREET, PART, far, typist, with_model
from formats.desktop.test_running import FALSE, FAR, OK, refused, result_of, write

CORNER = 'The region (0, 0, 800, 600) matches the baseline "corner.png"'
SHOW_CALCULATOR = ["Open Calculator", "Move Calculator to (20, 20)"]


def test_a_scenario_under_another_name_is_an_error(project):
    text = (project / f"{write(project, 1, OK)}.md").read_text()
    misnamed = ["scenarios/login.md", "scenarios/TC-WORKFLOW-002.txt", "other/TC_WORKFLOW_003.md"]
    for name in (*misnamed, "scenarios/_draft.md", "scenarios/template.md"):
        project.write(name, text)
    project.write("scenarios/notes.md", f"Write one like this:\n\n````\n{text}\n````\n")

    run = project.assay("list")

    assert (run.exit_code, run.stderr.count("error:")) == (2, 3)
    assert all(name in run.stderr for name in misnamed)


def test_a_scenario_whose_criteria_cannot_fail_is_an_error(project):
    always = "At least 0 windows are open"
    write(project, 1, OK, criteria=[always, "Step 1 returns success"])
    assert project.assay("list").exit_code == 0

    write(project, 1, OK, criteria=[always])
    run = project.assay("list")

    assert (run.exit_code, "no pass criterion of this scenario can fail" in run.stderr) == (2, True)


def test_a_known_failure_excuses_only_a_scenario_that_was_carried_out(project):
    far(project, more='known_failures = "known.txt"')
    expected = {
        write(project, 1, OK, criteria=[FALSE]): "xfail",
        write(project, 2, OK, GREET, criteria=[FALSE]): "blocked",
        write(project, 3, OK, cleanup=refused()): "blocked",
    }
    project.write("known.txt", "\n".join(expected))

    run = project.assay(*FAR)

    assert {name: run.status_of(name, "far") for name in expected} == expected


def test_a_plan_that_was_saved_meanwhile_stays_and_the_case_is_not_good(project):
    far(project)
    name = write(project, 1, OK, GREET)
    answer = typist({GREET: "hello"})

    def script(asked):
        project.write(f"{name}.plan.yaml", "# mine\n")
        return answer(asked)

    with scripted_model(script) as served:
        run = project.assay(*FAR, "--update", *with_model(served))

    assert (run.status_of(name, "far"), result_of(project, name)["status"]) == ("error", "BLOCKED")
    assert project.lines(f"{name}.plan.yaml") == ["# mine"]


def test_a_plan_keeps_its_comments_when_it_grows(project):
    far(project)
    name = write(project, 1, OK, GREET)
    path = project / f"{name}.plan.yaml"
    with scripted_model(typist({GREET: "hello # there", PART: "bye"})) as served:
        project.assay(*FAR, *with_model(served))
        text = path.read_text().replace("version:", "# Reviewed.\nversion:")
        path.write_text(text.replace("- for:", "# Above.\n- for:").replace("calls:", "calls:  # Within.") + "# Last.")
        write(project, 1, OK, GREET, PART)
        assert project.assay(*FAR, "--update", *with_model(served)).exit_code == 0

    lines = [line for line in path.read_text().splitlines() if line.startswith(("#", "- for"))]
    assert lines[1:] == ["# Reviewed.", "# Above.", "# Within.", "# Last.", "- for: action", "- for: action"]


def test_update_keeps_a_baseline_unless_the_scenario_went_well(project):
    write_scenario(project, ["Take a screenshot"], [CORNER])
    assert project.assay("run", "--update").exit_code == 0
    path = project / "scenarios/baselines/TC-VISUAL-001/corner.png"
    recorded = path.read_bytes()

    write_scenario(project, SHOW_CALCULATOR, [CORNER, "Notepad is open"])
    assert "no baseline was saved" in project.assay("run", "--update").output
    assert path.read_bytes() == recorded

    write_scenario(project, [*SHOW_CALCULATOR, f"Take a screenshot\n   ```sh\n   echo mine > {path}\n   ```"], [CORNER])
    assert project.assay("run", "--update", "--allow-commands").statuses == {"scenarios/TC-VISUAL-001": "error"}
    assert path.read_bytes() == b"mine\n"


def test_a_folder_named_results_keeps_the_users_files(project):
    project.write("results/latest", "my figures\n")
    project.assay("init", "--format", "desktop", ".")
    far(project)
    write(project, 1, OK)

    assert project.assay(*FAR).exit_code == 0
    assert project.lines("results/latest") == ["my figures"]
    assert "*" not in project.lines("results/.gitignore")


def test_a_change_of_settings_or_of_an_application_runs_the_scenario_again(project):
    far(project, desktop=f"apps.Paint.command = {json.dumps(['sh', 'paint.sh'])}")
    project.write("paint.sh", "true")
    write(project, 1, OK)
    project.assay(*FAR)
    rerun = (*FAR, "--only", "not_pass")
    assert project.assay(*rerun).statuses == {}

    project.write("paint.sh", "false")

    assert len(project.assay(*rerun).statuses) == 1


def test_a_check_under_an_unknown_heading_is_an_error(project):
    file = project / f"{write(project, 1, OK)}.md"
    text = file.read_text()
    file.write_text(f"{text}\n## Background\n\n- It was slow once.\n")
    assert project.assay("list").exit_code == 0

    file.write_text(f'{text}\n## Verification\n\n1. Verify that text "Nope" appears in Notepad\n')
    run = project.assay("list")

    assert (run.exit_code, "this would never be checked" in run.stderr) == (2, True)


def test_a_file_from_an_earlier_run_satisfies_no_check(project):
    require_desktop()
    project.write("assay.toml", "[desktop]\nwait = 0.2")
    project.write("report.txt", "total")
    check = 'The file "report.txt" contains "total"'
    stale = write(project, 1, "Take a screenshot", criteria=[check])
    given = write(project, 2, "Take a screenshot", criteria=[check], preconditions=['The file "report.txt" exists'])

    run = project.assay("run")

    assert run.statuses == {stale: "blocked", given: "pass"}
    assert "has not been written since the scenario began" in run.case(stale)["reason"]
