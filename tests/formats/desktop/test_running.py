import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from desktops import APPS_TOML, require_desktop
from harness import wait_until

SERVER = [sys.executable, str(Path(__file__).with_name("scripted_tools.py"))]
FAR = ("run", "--target", "far")
TRUE = "Step 1 returns success"
FALSE = "Step 1 does not succeed"
VAGUE = "It all looks lovely"


def call(tool, action, then="", **arguments):
    bullets = "".join(f"- `{name}`: `{value}`\n" for name, value in arguments.items())
    parameters = f"**Parameters**:\n{bullets}" if bullets else ""
    return f"**MCP Tool**: `{tool}`\n**Action**: `{action}`\n{parameters}\n{then}\n"


def typing(text, then=""):
    return call("keyboard_control", "type", then, text=json.dumps(text))


def refused(then=""):
    return call("keyboard_control", "key_down", then, key="held")


def find(title, then=""):
    return call("window_management", "find", then, title=f'"{title}"')


OK = typing("ok")


def write(project, number, *steps, criteria=(TRUE,), preconditions=(), cleanup=None, **metadata):
    name = f"TC-WORKFLOW-{number:03}"
    rows = {"ID": name, "Category": "WORKFLOW", "Priority": "P1", "Timeout": "120 seconds", **metadata}
    lines = [f"# Test Case: {name}", "## Metadata"]
    lines += ["| Field | Value |\n|---|---|\n" + "\n".join(f"| **{key}** | {value} |" for key, value in rows.items())]
    lines += ["## Objective", "A test.", "## Preconditions", *(f"- [ ] {each}" for each in preconditions), "## Steps"]
    titled = [*(("Act", step) for step in steps), *([("Cleanup", cleanup)] if cleanup else [])]
    lines += [f"### Step {index}: {title}\n\n{body}" for index, (title, body) in enumerate(titled, 1)]
    lines += ["## Expected Result", "As below.", "## Pass Criteria", *(f"- [ ] {each}" for each in criteria)]
    project.write(f"scenarios/{name}.md", "\n\n".join(lines) + "\n")
    return f"scenarios/{name}"


def result_of(project, name, target="far"):
    return json.loads((project / "results/latest" / target / name.split("/")[1] / "result.json").read_text())


def calls(project):
    return [json.loads(line) for line in project.lines("calls")]


def typed(project):
    return [each["text"] for each in calls(project) if "text" in each]


@pytest.fixture
def scripted(project):
    # A command of its own keeps each test from waiting for another's turn at the desktop.
    command = ["env", f"FOR={project.root}", *SERVER]
    project.write("assay.toml", f"[desktop]\nwait_s = 0.2\n[targets.far]\ndesktop_tools = {json.dumps(command)}\n")
    return project


def test_a_look_that_failed_or_was_cut_short_proves_no_absence(scripted):
    blind, cut = typing("blind"), typing("cut")
    expected = {
        write(scripted, 1, blind, criteria=[FALSE]): "blocked",
        write(scripted, 2, blind, criteria=["Step 1 returns an error"]): "blocked",
        write(scripted, 3, typing("blind", "**Expected**: Error"), OK, criteria=["Step 2 returns success"]): "blocked",
        write(scripted, 4, blind, criteria=["Step 1 returns error `search_incomplete`"]): "pass",
        write(scripted, 5, cut, criteria=['Step 1 does not return `text` containing "end"']): "blocked",
        write(scripted, 6, cut, criteria=["Step 1 returns exactly 1 `elements`"]): "blocked",
        write(scripted, 7, cut, criteria=['Step 1 returns `text` containing "start"']): "pass",
        write(scripted, 8, refused(), criteria=["Step 1 returns error `KeyAlreadyHeld`"]): "pass",
        write(scripted, 9, refused(), criteria=[FALSE, "Step 1 does not return error `KeyAlreadyHeld`"]): "fail",
    }

    assert scripted.assay(*FAR).statuses == expected


def test_only_a_scenario_decided_from_end_to_end_passes(scripted):
    expected = {
        write(scripted, 1, OK): "pass",
        write(scripted, 2, OK, criteria=[TRUE, FALSE]): "fail",
        write(scripted, 3, OK, criteria=[TRUE, VAGUE]): "blocked",
        write(scripted, 4, OK, VAGUE, typing("after the vague step")): "blocked",
        write(scripted, 5, OK, VAGUE, criteria=[VAGUE, FALSE]): "fail",
        write(scripted, 6, OK, refused()): "fail",
        write(scripted, 7, OK, VAGUE, refused()): "blocked",
        write(scripted, 8, OK, refused(), VAGUE): "fail",
        write(scripted, 9, typing("ok", f"**Verify**: {FALSE}")): "fail",
        write(scripted, 10, typing("ok", f"**Expected**: {VAGUE}")): "blocked",
        write(scripted, 11, typing("never"), preconditions=['Window "Absent" exists']): "blocked",
        write(scripted, 12, typing("despite the vague precondition"), preconditions=[VAGUE]): "blocked",
        write(scripted, 13, OK, typing("mute")): "blocked",
        write(scripted, 14, OK, call("teleport", "go", "**Expected**: Error")): "blocked",
        write(scripted, 15, OK, cleanup=VAGUE): "blocked",
        write(scripted, 16, OK, cleanup=refused()): "fail",
        write(scripted, 17, OK, cleanup=OK, criteria=["Step 2 returns success"]): "pass",
        write(scripted, 18, OK, criteria=[f"After step 9, {TRUE}"]): "blocked",
        write(scripted, 19, typing("never"), Dependencies="TC-WORKFLOW-002"): "blocked",
        write(scripted, 20, OK, Dependencies="TC-WORKFLOW-001"): "pass",
        write(scripted, 21, OK, ""): "blocked",
        write(scripted, 22, call("mouse_control", "click", X=5, Y=5)): "blocked",
    }

    run = scripted.assay(*FAR)

    assert run.statuses == expected
    names = list(expected)
    assert VAGUE in run.case(names[2], "far")["reason"]
    assert {"after the vague step", "despite the vague precondition"} <= set(typed(scripted))
    assert "never" not in typed(scripted)
    statuses = [result_of(scripted, names[index])["status"] for index in (0, 1, 2, 18)]
    assert statuses == ["PASS", "FAIL", "BLOCKED", "SKIPPED"]
    assert "keyboard_control type in step 1 returned success" in result_of(scripted, names[0])["observations"]
    assert scripted.surviving_processes() == []


def test_an_expected_error_must_come_and_be_the_right_one(scripted):
    steps = {
        refused("**Expected**: Error response"): "pass",
        refused("**Expected**: Error with `KeyAlreadyHeld`"): "pass",
        refused("**Expected**: Error with `KeyNotHeld`"): "fail",
        refused("**Expected**: Error response with error code 11"): "pass",
        refused("**Expected**: Error response with error code 1"): "fail",
        refused('**Expected**: Error response with error code 3 or message containing "already held"'): "pass",
        refused('**Expected**: Error response with error code 3 or message containing "minimized"'): "fail",
        refused("**Expected**: Either success (ignored) or error"): "pass",
        typing("a", "**Expected**: Either success (ignored) or error"): "pass",
        typing("a", "**Expected**: Error response"): "fail",
        typing("a", "**Expected**: Error response indicating a bad mood."): "fail",
        refused("**Expected**: Error response indicating a bad mood."): "blocked",
        typing("a", "**Expected**: Error response or cursor constrained to valid area."): "blocked",
        refused('**Expected Error**:\n- `success`: `false`\n- `errorType`: `"x"` or `"key_already_held"`'): "pass",
        refused('**Expected Error**:\n- `success`: `false`\n- `errorType`: `"x"` or `"y"`'): "fail",
        typing("a", f"**Expected Error**: {VAGUE}"): "fail",
        refused(f"**Expected Error**: {VAGUE}"): "blocked",
        refused("**Expected**: No error, ideally"): "blocked",
        refused('**Verify**: Window "Error" does not exist'): "fail",
        refused("**Verify**: Step 2 returns an error"): "pass",
        refused() + refused("**Expected**: Error"): "fail",
    }
    expected = {write(scripted, number, OK, step): status for number, (step, status) in enumerate(steps.items(), 1)}
    expected[write(scripted, 99, OK, refused(), criteria=["Step 2 returns an error"])] = "pass"

    assert scripted.assay(*FAR).statuses == expected


def test_arguments_follow_the_schema_and_placeholders_the_desktop(scripted):
    name = write(
        scripted,
        1,
        find("Paint", "**Record**: `canvas_handle`"),
        call("mouse_control", "move", x="{target_center_x}", y="{maxY}"),
        call("mouse_control", "move", x="{paint_center_x + 2 * (1 + 2)}", y="{monitor_y + window_width / 2}"),
        call("screenshot_control", "capture", monitorIndex="{secondary}", windowHandle='"{paint_handle}"'),
        call("window_management", "close", handle="{canvas_handle}"),
        call("keyboard_control", "press", key="7", repeat='"2"'),
        call("keyboard_control", "sequence", sequence='[{"key":"h"}]'),
        typing("{secondary}"),
    )

    assert scripted.assay(*FAR).statuses == {name: "pass"}

    assert [{key: value for key, value in each.items() if key != "action"} for each in calls(scripted)][1:] == [
        {"x": -100, "y": 79},
        {"x": -119, "y": 5},
        {"monitorIndex": 0, "windowHandle": 41},
        {"handle": "41"},
        {"key": "7", "repeat": 2},
        {"sequence": '[{"key":"h"}]'},
        {"text": "{secondary}"},
    ]


def test_what_cannot_be_resolved_is_not_guessed(scripted):
    values = ["{button_7_x}", "{target_x}", "{twin_x}", "{1 / 0}", "{9 ** 9}", "{exit(1)}", "the middle of it"]
    moves = [call("mouse_control", "move", x=value, y=1) for value in values]
    name = write(scripted, 1, find("Twin"), *moves, typing("last"))

    run = scripted.assay(*FAR)

    assert run.statuses == {name: "blocked"}
    assert [each["action"] for each in calls(scripted)] == ["find", "type"]
    assert "{button_7_x} is unknown" in run.case(name, "far")["reason"]
    measured = run.case(name, "far")["measurements"]
    assert (measured["explicit_steps"], measured["explicit_steps_run"], measured["explicit_calls_run"]) == (9, 2, 2)


def test_conditions_and_alternatives_run_only_when_called_for(scripted):
    def fallback(text):
        return f"If not found:\n\n{typing(text)}\nThen:\n\n{typing(text + ' too')}"

    expected = {
        write(scripted, 1, find("Paint") + fallback("needless")): "pass",
        write(scripted, 2, find("Absent") + fallback("needed")): "pass",
        write(scripted, 3, OK, refused("**Alternative**:\n- `key`: `other`")): "pass",
        write(scripted, 4, typing("first", '**Alternative**:\n- `text`: `"needless"`')): "pass",
        write(scripted, 5, f"{OK}If the mood is right:\n\n{typing('needless')}"): "blocked",
    }

    assert scripted.assay(*FAR).statuses == expected
    assert sorted(typed(scripted)) == ["first", "needed", "needed too", "ok", "ok"]
    assert {"action": "key_down", "key": "other"} in calls(scripted)


def test_a_crashed_or_hung_server_costs_one_scenario_and_not_its_clean_up(scripted):
    crashed = write(scripted, 1, OK, typing("crash"), typing("never"), cleanup=typing("after the crash"))
    hung = write(scripted, 2, OK, typing("hang"), cleanup=typing("after the hang"), Timeout="3 seconds")
    sound = write(scripted, 3, OK)

    run = scripted.assay(*FAR, "-j1")

    assert run.statuses == {crashed: "blocked", hung: "timeout", sound: "pass"}
    assert "stopped in step 2: tool server" in run.case(crashed, "far")["reason"]
    assert "in step 2" in run.case(hung, "far")["reason"]
    assert {"after the crash", "after the hang"} <= set(typed(scripted))
    assert "never" not in typed(scripted)
    assert result_of(scripted, hung)["status"] == "BLOCKED"
    assert scripted.surviving_processes() == []


def test_clean_up_follows_ctrl_c(scripted):
    name = write(scripted, 1, typing("hang"), cleanup=typing("tidy"))
    started = scripted.start(*FAR)
    wait_until(lambda: "hang" in typed(scripted), 90)

    started.process.send_signal(signal.SIGINT)
    run = started.finish()

    assert (run.exit_code, run.statuses) == (130, {name: "cancelled"})
    assert typed(scripted) == ["hang", "tidy"]
    assert scripted.surviving_processes() == []


def test_a_server_at_a_url_gives_evidence_with_its_negative_origin(project):
    name = write(project, 1, OK, criteria=["The pointer is at (-195, -14)"])
    with subprocess.Popen([*SERVER, project / "port"], env=project.env) as server:
        try:
            (port,) = wait_until(lambda: project.lines("port"))
            tools = f'desktop_tools = "http://127.0.0.1:{port}/mcp"\n'
            key = 'desktop_headers = { Authorization = "Bearer open-sesame" }\n'
            project.write("assay.toml", f"[targets.far]\n{tools}{key}[targets.keyless]\n{tools}")
            run = project.assay("run", "--target", "all")
        finally:
            server.kill()

    assert (run.status_of(name, "far"), run.status_of(name, "keyless")) == ("pass", "blocked")
    assert "401" in run.case(name, "keyless")["reason"]
    metadata = json.loads((project / "results/latest/far/TC-WORKFLOW-001/step-1-after-meta.json").read_text())
    assert metadata["virtualScreen"] == {"x": -200, "y": -20, "width": 300, "height": 100}


def test_fences_run_only_with_permission_and_apps_do_not_outlast_their_scenario(project):
    require_desktop()
    project.write("assay.toml", APPS_TOML + '[desktop.apps.Broken]\ncommand = ["false"]\ntitle = "x"\n')
    look = find("Notepad")
    fenced = write(project, 1, look, '```sh\necho "$DISPLAY" > ran\n```')

    assert project.assay("run").statuses == {fenced: "blocked"}
    assert not (project / "ran").exists()

    opened = {"Target App": "Notepad"}
    expected = {
        fenced: "pass",
        write(project, 2, look, "```sh\nfalse\ntrue\n```"): "fail",
        write(project, 3, look, criteria=["Step 1 returns `count` equal to 1"], **opened): "pass",
        write(project, 4, look, criteria=["Step 1 returns `count` equal to 0"], Dependencies="TC-WORKFLOW-003"): "pass",
        write(project, 5, look, **{"Target App": "Broken"}): "blocked",
        write(project, 6, "Open Notepad", look, criteria=["Step 2 returns `count` equal to 1"], **opened): "pass",
        write(project, 7, look, preconditions=["Notepad is not open"], **opened): "pass",
    }
    assert project.assay("run", "--allow-commands", "-j1").statuses == expected
    assert project.lines("ran")[0].startswith(":")
    assert project.surviving_processes() == []


def test_neither_an_undecided_optional_step_nor_a_mistyped_target_app_passes(project):
    require_desktop()
    project.write("assay.toml", APPS_TOML)
    optional = write(project, 1, OK, VAGUE)
    path = project / f"{optional}.md"
    path.write_text(path.read_text().replace("Step 2: Act", "Step 2: Act (optional)"))
    mistyped, system = (write(project, n, OK, **{"Target App": app}) for n, app in ((2, "Notpad"), (3, "System")))

    assert project.assay("run").statuses == {optional: "blocked", mistyped: "blocked", system: "pass"}
