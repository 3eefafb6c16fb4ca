"""The assistant's tools, driven by the official MCP client; and the plans that an assistant wrote."""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client

from desktops import APPS_TOML, require_desktop
from harness import ASSAY, REPOSITORY, first_in_ci, wait_until

NOTE = 'The text of Notepad is exactly "milk"'
JOT = {"id": "s1.1", "do": ['Type "milk"']}


def write_scenario(project, number, steps, *criteria):
    lines = [
        f"# Test Case: TC-KEYBOARD-{number}",
        "## Metadata",
        "| Field | Value |\n|---|---|\n| Target App | Notepad |",
    ]
    lines += ["## Objective", "Take a note.", "## Steps"]
    lines += [f"### Step {index}: Part {index}\n\n{step}" for index, step in enumerate(steps, 1)]
    lines += ["## Pass Criteria", "\n".join(f"- [ ] {criterion}" for criterion in criteria)]
    project.write(f"TC-KEYBOARD-{number}.md", "\n\n".join(lines) + "\n")


def stored(reply):
    return json.loads(Path(reply["results"], "result.json").read_text())


def ids(reply):
    return [question["id"] for question in reply["open"]]


@contextlib.contextmanager
def assistant(project, *flags):
    require_desktop()
    project.write("assay.toml", f'[desktop]\nwait = "2s"\n{APPS_TOML}')
    server = StdioServerParameters(command=ASSAY, args=["desktop", "serve", *flags], env=project.env, cwd=project.root)

    @contextlib.asynccontextmanager
    async def connected():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connected()) as session:

        def call(tool, *answers, **arguments):
            result = portal.call(session.call_tool, tool, {"answers": list(answers)} if answers else arguments)
            return json.loads(result.content[0].text) | {"blocks": [block.type for block in result.content]}

        yield call
    wait_until(lambda: not project.surviving_processes())


def test_what_an_assistant_did_replays_without_it(project):
    write_scenario(project, "001", ['Jot down "milk".', "Verify that the note is not empty."], 'The note reads "milk"')
    write_scenario(project, "002", ['Type "milk"', "So much for the shopping."], "The note looks tidy")
    refused_move = "**MCP Tool**: `mouse_control`\n**Action**: `move`\n**Parameters**: `x={far_left}`, `y=5`"
    steps = ['Type "milk"', 'Type "y"', refused_move]
    write_scenario(project, "003", steps, 'The note reads "milk" after step 1', "The move is rejected with an error")

    with assistant(project, "--accept-proposals") as call:
        assert [each["open"] for each in call("list_scenarios")["scenarios"]] == [3, 2, 2]
        begun = call("begin_scenario", scenario="TC-KEYBOARD-001")
        assert (begun["now"]["id"], ids(begun)) == ("s1.1", ["s1.1", "s2.1", "c1"])
        assert "Press Ctrl+A" in begun["phrases"]["actions"]
        assert call("screenshot_control")["blocks"] == ["text", "image"]
        assert call("keyboard_control", action="type", text="milk")["success"]
        assert ids(call("report_criterion", {"id": "c1", "checks": [NOTE]})) == ["s1.1", "s2.1"]
        not_empty = {"id": "s2.1", "checks": ['The text of Notepad is not ""']}
        ended = call("mark_step", {"id": "s1.1", "description": "The word is there."}, not_empty)
        assert ended["status"] == call("finish_scenario")["status"] == "PASS"
        assert [each["source"] for each in stored(ended)["criteria"]] == ["check"]
        assert "The word is there." in json.dumps(stored(ended))
        assert {"step-1-before.png", "seen-in-step-1.png"} <= {path.name for path in Path(ended["results"]).iterdir()}
        assert json.loads((project / "results/latest/summary.json").read_text())["passed"] == 1

        call("begin_scenario", scenario="TC-KEYBOARD-002.md")
        assert call("mark_step", {"id": "s2.1", "remark": True})["now"]["id"] == "c1"
        assert "your word alone" in call("report_criterion", {"id": "c1", "holds": True})["refused"]["c1"]
        # Below the text, whose cursor blinks.
        assert (
            call("report_criterion", {"id": "c1", "by_picture": "the region (1700, 400, 200, 100)"})["status"] == "PASS"
        )

        assert call("begin_scenario", scenario="TC-KEYBOARD-003")["now"] is None
        early, error = f"After step 1, {NOTE}", "Step 3 returns an error"
        assert call("report_criterion", {"id": "c1", "checks": [early]}, {"id": "c2", "checks": [error]})["success"]
        now = call("mark_step")["now"]
        assert list(now["needs"]) == ["x"]
        assert call("mark_step", {"id": now["id"], "values": {"x": -50}})["status"] == "PASS"

        assert [each["open"] for each in call("list_scenarios")["scenarios"]] == [0, 0, 0]
        assert call("open_app", name="Calculator")["success"]
        assert call("window_management", action="list")["count"] == 1

    run = project.assay("run", "-j2")
    assert run.statuses == {f"TC-KEYBOARD-00{number}": "pass" for number in (1, 2, 3)}


@pytest.mark.long
def test_a_step_may_speak_of_an_earlier_moment(project):
    looking_back = 'Before: the note reads "milk"'
    write_scenario(project, "001", ['Type "milk"', 'Type "y"', looking_back], "Notepad is open")
    with assistant(project, "--accept-proposals") as call:
        call("begin_scenario", scenario="TC-KEYBOARD-001")
        ended = call("mark_step", {"id": "s3.1", "checks": [f"After step 1, {NOTE}"]})
        assert ended["status"] == "PASS"
    assert project.assay("run").statuses == {"TC-KEYBOARD-001": "pass"}

    # Now it is true only at the end.
    plan = project / "TC-KEYBOARD-001.plan.yaml"
    write_scenario(project, "001", ['Type "mil"', 'Type "k"', looking_back], "Notepad is open")
    assert "After step 1" in plan.read_text()
    assert project.assay("run").statuses == {"TC-KEYBOARD-001": "fail"}


def test_a_fenced_text_a_wait_and_the_caret_are_replayed(project):
    steps = ["Jot down:\n```\nmilk\n```", "Step back, and pause."]
    write_scenario(project, "001", steps, "The caret is before the k")

    with assistant(project, "--accept-proposals") as call:
        assert call("begin_scenario", scenario="TC-KEYBOARD-001")["now"]["text"] == "Jot down:\nmilk"
        remember = {"id": "s1.1", "do": ["Remember the text of Notepad as `note`"]}
        assert "cannot be kept in a plan" in call("mark_step", remember)["refused"]["s1.1"]
        call("mark_step", JOT, {"id": "s2.1", "do": ["Press Left", "Wait 0.1 seconds"]})
        tried = call("try_checks", checks=["The caret of Notepad is 4", "The caret of Notepad is at least 0"])["checks"]
        assert (tried[0]["holds"], tried[1]["refused"]) == (False, "it cannot fail")
        assert call("report_criterion", {"id": "c1", "checks": ["The caret of Notepad is 3"]})["status"] == "PASS"

    assert "seconds: 0.1" in (project / "TC-KEYBOARD-001.plan.yaml").read_text()
    (case,) = project.assay("run").report["cases"]
    assert case["status"] == "pass"


@pytest.mark.long
def test_an_assistant_corrects_a_check_and_only_a_person_accepts_it(project):
    write_scenario(project, "001", ['Jot down "mi".', "Finish the word."], "The note is as it should be")
    text = (project / "TC-KEYBOARD-001.md").read_text()
    project.write("TC-KEYBOARD-001.md", text.replace("## Steps", "## Preconditions\n- [ ] It has a dash\n## Steps"))
    whole, begun, there = 'The text of Notepad is "-milk"', 'Text "mi" appears in Notepad', "Notepad is open"
    steps = {"id": "s1.1", "do": ['Type "mi"']}, {"id": "s2.1", "do": ['Type "lk"']}

    with assistant(project, "--update") as call:
        call("begin_scenario", scenario="TC-KEYBOARD-001")
        call("mark_step", {"id": "p1", "do": ['Type "-"'], "checks": [there]}, *steps)
        assert [each["holds"] for each in call("try_checks", checks=[NOTE, whole])["checks"]] == [False, True]
        assert call("report_criterion", {"id": "c1", "checks": [NOTE]})["status"] == "FAIL"

        assert ids(call("begin_scenario", scenario="TC-KEYBOARD-001", redo=["c1"])) == ["c1"]
        call("report_criterion", {"id": "c1", "checks": [whole, begun, there], "by_picture": "the region (0, 0, 9, 9)"})
        ended = call("finish_scenario")

    assert (ended["status"], "it would pass" in ended["reason"]) == ("BLOCKED", True)
    marked = stored(ended)["proposals"][-1]
    assert (marked["held_before"], marked["held_without"]) == (marked["checks"][2:], marked["checks"][1:])
    listing = project.assay("desktop", "review", "--accept", "all").stdout
    assert f"{begun}\n             ! still holds when the last action is left out\n" in listing
    assert f"{there}\n             ! already held before the steps\n" in listing
    assert (project / marked["baselines"][0]).is_file()
    assert project.assay("run").statuses == {"TC-KEYBOARD-001": "pass"}


def test_an_assistant_cannot_talk_its_way_to_a_pass(project):
    for number in ("001", "002", "003", "004"):
        write_scenario(project, number, ['Jot down "milk".'], 'The note reads "milk"')

    with assistant(project) as call:
        assert "call begin_scenario" in call("mark_step")["error"]
        assert "no scenario 'TC-NONE'" in call("begin_scenario", scenario="TC-NONE")["error"]
        assert "'scenario' is a required" in call("begin_scenario")["error"]

        call("begin_scenario", scenario="TC-KEYBOARD-001")
        assert "under way" in call("begin_scenario", scenario="TC-KEYBOARD-002")["error"]
        for answer, reason in (
            ({"holds": True, "description": "Done."}, "your word alone"),
            ({"do": ['Type "a"'], "remark": True}, "a remark has no calls"),
            ({"do": ["Do it"]}, "no action phrase"),
            ({"do": [{"tool": "keyboard_control", "arguments": {"action": "press", "key": "no"}}]}, "replied"),
        ):
            assert reason in call("mark_step", {"id": "s1.1", **answer})["refused"]["s1.1"]
        assert call("mark_step", {"id": "s1.1", "do": ['Type "silk"']})["now"]["id"] == "c1"
        assert "nothing may be done" in call("keyboard_control", action="type", text="milk")["error"]
        for answer, reason in (
            ({"checks": ["At least 0 windows are open"]}, "it cannot fail"),
            ({"checks": ["The pointer is inside the screen"]}, "it cannot fail"),
            ({"checks": ["It is fine"]}, "no check phrase"),
            ({"by_picture": "all of it"}, "must name an element"),
            ({"holds": True, "description": "It is fine."}, "your word alone"),
        ):
            assert reason in call("report_criterion", {"id": "c1", **answer})["refused"]["c1"]
        ended = call("report_criterion", {"id": "c1", "checks": [NOTE], "holds": True, "description": "It is fine."})
        assert ended["status"] == stored(ended)["status"] == "FAIL"
        assert "accepted" not in Path(ended["plan"]).read_text()

        call("begin_scenario", scenario="TC-KEYBOARD-002")
        call("mark_step", JOT)
        ended = call("finish_scenario")
        assert ended["status"] == "BLOCKED"
        assert "criterion" in ended["reason"]

        call("begin_scenario", scenario="TC-KEYBOARD-003")
        call("report_criterion", {"id": "c1", "checks": ["Notepad is open"]})
        ended = call("finish_scenario")
        assert ended["status"] == "BLOCKED"
        assert "step 1" in ended["reason"]

        call("begin_scenario", scenario="TC-KEYBOARD-004")
        call("mark_step", JOT)

    left = json.loads((project / "results/latest/TC-KEYBOARD-004/result.json").read_text())
    assert left["status"] == "BLOCKED"
    assert "the assistant left" in left["reason"]


@pytest.fixture
def examples(project):
    require_desktop()
    shutil.copy(REPOSITORY / "examples/desktop/assay.toml", project.root)
    shutil.copytree(REPOSITORY / "examples/desktop/prose", project / "prose")
    return project


CAUGHT = {
    "keys-dropped": ("TC-KEYBOARD-101", '"buy rye brea"'),
    "click-off-target": ("TC-MOUSE-101", "The text of Calculator"),
    "window-not-moved": ("TC-WINDOW-101", "Notepad is maximized"),
}


def test_the_prose_examples_replay_with_no_model(examples):
    run = examples.start("run", "-j2").finish(300)

    assert run.statuses == {f"prose/{name}": "pass" for name, _ in CAUGHT.values()}
    runs = json.loads((examples / "results/latest/summary.json").read_text())["testRuns"]
    assert {criterion["source"] for each in runs for criterion in each["criteria"]} == {"replay"}


@pytest.mark.parametrize("fault", first_in_ci(CAUGHT, 1))
def test_each_prose_example_fails_under_a_planted_fault(examples, fault):
    name, reason = CAUGHT[fault]
    command = json.dumps([sys.executable, str(Path(__file__).with_name("faulty_tools.py")), fault])
    with open(examples / "assay.toml", "a") as config:
        config.write(f"\n[targets.faulty]\ndesktop_tools = {command}\ndesktop_private = true\n")

    run = examples.start("run", "--target", "faulty", f"prose/{name}.md").finish(300)

    assert run.statuses == {f"prose/{name}": "fail"}
    assert reason in run.case(f"prose/{name}", "faulty")["reason"]
