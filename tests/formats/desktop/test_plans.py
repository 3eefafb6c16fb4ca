import hashlib
import json
import time
from unittest.mock import ANY

import pytest
import yaml

from assay.formats.desktop.replay import plan_file
from assay.formats.desktop.replay.plan import new_numbers
from assay.formats.desktop.replay.plan_file import PlannedCall, RecordedStep
from desktops import APPS_TOML, require_desktop
from formats.desktop.scripted_models import INPUT_TOKENS, OUTPUT_TOKENS, Call, scripted_model
from formats.desktop.test_running import FAR, OK, SERVER, TRUE, call, result_of, typed, write

GREET, PART = "Greet the user", "Take leave"
OPEN_BOTH = ('Window "Paint" is open', 'Window "Twin" is open')
DONE = Call("done", {"observation": "It is done."})


def typing(text, **more):
    return {"tool": "keyboard_control", "arguments": {"action": "type", "text": text}, **more}


def click(**target):
    return {"tool": "mouse_control", "arguments": {"action": "click"}, "targets": {"at": target}}


def action(text, *calls, **more):
    return {"for": "action", "text": text, "step": f"Act\n{text}", "calls": list(calls), **more}


def criterion(text, *checks, **more):
    return {"for": "criterion", "text": text, "checks": list(checks), **more}


def plan(project, name, *lessons, steps=("Act",), version=1):
    lessons = [lesson | {"written_by": "a test"} for lesson in lessons]
    data = {"version": version, "steps": dict(enumerate(steps, 1)), "lessons": lessons}
    project.write(f"{name}.plan.yaml", yaml.safe_dump(data, sort_keys=False))
    return name


def lessons_of(project, name):
    return yaml.safe_load((project / f"{name}.plan.yaml").read_text())["lessons"]


def executor(calls, pause_s=0):
    """A model that makes the one call given for the instruction."""

    def script(asked):
        time.sleep(pause_s)
        instruction = asked.last.rpartition("Instruction: ")[2].splitlines()[0]
        return DONE if "done" in asked.tools else Call(*calls[instruction])

    return script


def typist(texts, pause_s=0):
    return executor(
        {key: ("keyboard_control", {"action": "type", "text": text}) for key, text in texts.items()}, pause_s
    )


def far(project, desktop="", more=""):
    # A command of its own keeps each test from waiting for another's turn at the desktop.
    command = json.dumps(["env", f"FOR={project.root}", *SERVER])
    project.write("assay.toml", f"[desktop]\nwait_s = 0.2\n{desktop}\n[targets.far]\ndesktop_tools = {command}\n{more}")


def with_model(served):
    return "--model", "scripted", "--model-url", served.url


def test_a_step_is_recorded_once_and_an_edit_invalidates_it_alone(project):
    far(project)
    name = write(project, 1, OK, GREET, PART)
    with scripted_model(typist({GREET: "hello", PART: "bye", "Be rude": "bah"})) as served:
        assert project.assay(*FAR, "--update", *with_model(served)).status_of(name, "far") == "pass"
        result = result_of(project, name)
        assert result["model"] | {"seconds": 0} == {
            "name": "scripted",
            "calls": 4,
            "seconds": 0,
            "inputTokens": 4 * INPUT_TOKENS,
            "outputTokens": 4 * OUTPUT_TOKENS,
        }
        assert [step["decisions"][0]["source"] for step in result["steps"]] == ["check", "model", "model"]
        assert "It is done." in result["remarks"][0]
        assert "| 4 | 440 |" in (project / "results/latest/report.md").read_text()
        recorded = (project / f"{name}.plan.yaml").read_text()

        run = project.assay(*FAR, *with_model(served))
        assert (run.status_of(name, "far"), len(served.requests)) == ("pass", 4)
        assert run.case(name, "far")["measurements"]["model_calls"] == 0
        assert [step["decisions"][0]["source"] for step in result_of(project, name)["steps"]][1:] == ["replay"] * 2
        assert typed(project) == ["ok", "hello", "bye"] * 2
        assert (project / f"{name}.plan.yaml").read_text() == recorded

        write(project, 1, OK, OK, "Be rude", PART)
        warned = project.assay("lint").output
        assert "would need a model: Be rude" in warned
        assert PART not in warned
        assert project.assay(*FAR, *with_model(served)).status_of(name, "far") == "blocked"
        assert [each["text"] for each in result_of(project, name)["proposals"]] == ["Be rude"]
        assert len(served.requests) == 6
    assert [lesson["text"] for lesson in lessons_of(project, name)] == ["Be rude", PART]


def test_what_is_not_kept(project):
    far(project, 'plans = "kept"\ntrusted_models = ["scripted"]', 'secrets = ["PASSWORD"]\n')
    failing = write(project, 1, GREET, criteria=["Step 1 does not succeed"])
    secret = write(project, 2, "Log in", PART)
    slow = write(project, 3, "Take your time", Timeout="3 seconds")
    quick = typist({GREET: "hello", PART: "bye", "Log in": "hunter2-hunter2"})
    slowly = typist({"Take your time": "zzz"}, 1.7)
    env = {"PASSWORD": "hunter2-hunter2"}
    with scripted_model(lambda asked: (slowly if "your time" in asked.last else quick)(asked)) as served:
        run = project.assay(*FAR, *with_model(served), env=env)
        assert run.statuses == {failing: "fail", secret: "pass", slow: "pass"}
        assert "holds a secret" in run.output
        assert [lesson["text"] for lesson in lessons_of(project, f"kept/{secret}")] == [PART]
        assert not list(project.root.glob("**/*001.plan.yaml")) + list(project.root.glob("scenarios/*.yaml"))

        far(project, more="[targets.good]\nreference = true\n")
        run = project.assay(*FAR, f"{secret}.md", *with_model(served), env=env)
    assert run.statuses == {secret: "blocked"}
    assert "far is not the reference" in run.output
    assert not list(project.root.glob("scenarios/*.yaml"))


def test_an_edited_plan_cannot_pass_for_nothing(project):
    far(project)
    closed, both = "The Paint window has gone", 'The "Paint" and "Twin" windows are open'
    cases = {
        "has no check": (OK, closed, criterion(closed)),
        "has no call": (GREET, TRUE, action(GREET)),
        "no check phrase says": (OK, closed, criterion(closed, "It is fine")),
        "it cannot fail": (OK, closed, criterion(closed, "At least 0 windows are open")),
        "may only look": (OK, closed, criterion(closed, 'Window "Paint" is closed', calls=[typing("x")])),
        "no criterion can be": (OK, closed, criterion(closed, remark=True)),
        "none is taken of the whole desktop": (OK, closed, criterion(closed, by_picture=True)),
        "no tool named": (GREET, "The screen did not change", action(GREET, {"tool": "shell"})),
    }
    names = {
        reason: plan(project, write(project, number, step, criteria=[asked]), lesson)
        for number, (reason, (step, asked, lesson)) in enumerate(cases.items(), 1)
    }
    whole = plan(project, write(project, 20, OK, criteria=[both]), criterion(both, *OPEN_BOTH))
    run = project.assay(*FAR, "--update")
    assert run.statuses == dict.fromkeys(names.values(), "blocked") | {whole: "pass"}
    for reason, name in names.items():
        assert reason in result_of(project, name)["observations"]
    assert "x" not in typed(project)
    linted = project.assay("lint")
    assert linted.exit_code
    assert "the plan has no check for this" in linted.output


def test_open_arguments_and_refused_calls_replay(project):
    far(project)
    step = call("window_management", "activate", handle="{the drawing}")
    source = "\n".join(["Act", *filter(None, step.splitlines())])
    lesson = {"for": "arguments", "text": "window_management action=activate, handle={the drawing}", "step": source}

    def aimed(number, **target):
        # The scenario's own action must win over the plan's.
        calls = [{"tool": "window_management", "arguments": {"action": "list"}, "targets": {"handle": target}}]
        return plan(project, write(project, number, step), lesson | {"calls": calls})

    def holding(number, key, fails):
        down = {"tool": "keyboard_control", "arguments": {"action": "key_down", "key": key}, "fails": fails}
        return plan(project, write(project, number, OK, PART), action(PART, down))

    expected = {
        aimed(1, window="Twin", window_nth=2): "pass",
        aimed(2, window="Twin"): "fail",
        aimed(3, window="Paint"): "fail",
        holding(4, "held", True): "pass",
        holding(5, "held", False): "fail",
        holding(6, "free", True): "fail",
    }
    assert project.assay(*FAR).statuses == expected
    assert [each for each in project.lines("calls") if "activate" in each] == ['{"action": "activate", "handle": "43"}']


GOOD = "version: 1\nsteps: {1: Act}\nlessons:\n- for: criterion\n  text: x\n  checks: [y]\n  written_by: z\n"
DAMAGED = {
    "": ":1: this is no plan",
    GOOD.replace("version: 1", "version: 3"): ":1: this plan has version 3",
    GOOD.replace("checks", "check"): ":6: unknown key 'check' in a lesson",
    GOOD.replace("[y]", "y"): ":6: `checks` must be a list",
    GOOD.replace("[y]", "[y]\n  checks: []"): ":7: this key is repeated",
    GOOD.replace("  written_by: z\n", ""): ":4: a lesson must have `written_by`",
    GOOD.replace("  text: x\n", "<<<<<<< HEAD\n  text: x\n"): ":5:1: not valid YAML: a merge conflict marker",
    GOOD.replace("  text", "\ttext"): ":5:1: not valid YAML: a tab in the indentation",
    GOOD.replace("checks: [y]", "calls: [{tool: t, targets: {at: {role: Button}}}]"): ":6: a target needs one of",
}


def test_a_damaged_plan_is_a_located_error(project):
    far(project)
    names = {write(project, number, OK): text for number, text in enumerate(DAMAGED, 1)}
    for name, text in names.items():
        project.write(f"{name}.plan.yaml", text)
    run = project.assay(*FAR)
    for name, text in names.items():
        case = run.case(name, "far")
        assert case["status"] == "error"
        assert f"{name}.plan.yaml:" in case["reason"]
        assert DAMAGED[text] in case["reason"]
        assert (project / f"{name}.plan.yaml").read_text() == text


@pytest.mark.parametrize(
    "text", ["no", "010", "2024-01-01", "a: b # c", " a \n\n\tb \n", "é\x85😀\u2028\0", "=", "<<", "1e3"]
)
def test_any_text_comes_back_from_the_file(tmp_path, text):
    call = PlannedCall("keyboard_control", {"text": text, "repeat": 2}, {"focus": {"window": text}})
    entries = {
        plan_file.PlanKey("action", "a", "a\nb", 2, 3): plan_file.PlanEntry(
            RecordedStep((call,), (text,), True), text, standing="accepted"
        )
    }
    (path := tmp_path / "plan.yaml").write_text(plan_file.format_plan({1: text}, entries), "utf-8")
    assert plan_file.read_plan_file(str(path), "plan.yaml")[1:3] == ({1: text}, entries)


@pytest.mark.parametrize(
    ("then", "now", "numbers"),
    [
        ("ab", "xab", {1: 2, 2: 3}),
        ("abc", "aXc", {1: 1, 2: 2, 3: 3}),
        ("abc", "ac", {1: 1, 3: 2}),
        ("aab", "aaab", {3: 4}),
    ],
)
def test_a_step_is_followed_only_where_its_title_leaves_no_doubt(then, now, numbers):
    assert new_numbers(dict(enumerate(then, 1)), dict(enumerate(now, 1))) == numbers


def local(project):
    require_desktop()
    project.write("assay.toml", f"[desktop]\nwait_s = 2\n{APPS_TOML}")


SEVEN, SHOWS = "Hit the seven", 'The display of Calculator reads "7" by now'
IS_SEVEN = 'The text of Calculator is exactly "7"'
CALCULATOR = {"Target App": "Calculator"}


@pytest.mark.long
def test_a_gone_target_fails_until_update_repairs_the_calls_alone(project):
    local(project)
    gone = action(SEVEN, click(app="Calculator", role="Button", name="Seven"))
    name = plan(project, write(project, 1, SEVEN, criteria=[SHOWS], **CALCULATOR), gone, criterion(SHOWS, IS_SEVEN))
    before = lessons_of(project, name)
    key = {"name": "8"}

    def script(asked):
        return executor({SEVEN: ("ui_automation", {"action": "find_and_click", "controlType": "Button", **key})})(asked)

    with scripted_model(script) as served:
        case = project.assay("run", *with_model(served)).case(name)
        assert (case["status"], served.requests) == ("fail", [])
        assert 'there is no Button "Seven"' in case["reason"]
        assert "[replay]" in case["reason"]

        assert project.assay("run", "--update", *with_model(served)).status_of(name) == "fail"
        assert lessons_of(project, name) == before

        key["name"] = "7"
        run = project.assay("run", "--update", *with_model(served))
    assert run.status_of(name) == "pass"
    assert "- {tool: mouse_control" in run.output
    assert "+ {tool: ui_automation" in run.output
    repaired, check = lessons_of(project, name)
    assert (repaired["written_by"], check) == ("model scripted", before[1] | {"accepted": ANY})
    assert project.assay("run").status_of(name) == "pass"


def test_a_click_is_kept_by_role_and_name_and_follows_its_window(project):
    local(project)
    find = call("ui_automation", "find", name='"7"', controlType='"Button"')
    # The window manager does not put it in the same place in every run.
    name = write(project, 1, "Move Calculator to (400, 200)", find, SEVEN, criteria=[IS_SEVEN], **CALCULATOR)

    def script(asked):
        (reply,) = [each for each in project.root.glob("first/**/step-2-response.json") if "latest" not in each.parts]
        box = json.loads(reply.read_text())["elements"][0]["bounds"]
        return executor({SEVEN: ("mouse_control", {"action": "click", "x": box["x"] + 5, "y": box["y"] + 6})})(asked)

    assert project.assay("run").status_of(name) == "fail"
    (project / "results").rename(project / "first")
    with scripted_model(script) as served:
        assert project.assay("run", "--update", *with_model(served)).status_of(name) == "pass"
    assert lessons_of(project, name)[0]["calls"] == [click(app="Calculator", role="Button", name="7", fraction=ANY)]
    write(project, 1, "Move Calculator to (40, 50)", SEVEN, criteria=[IS_SEVEN], **CALCULATOR)
    assert project.assay("run").status_of(name) == "pass"


def test_a_check_keeps_its_moment_and_a_released_baseline_still_decides(project):
    local(project)
    seven, eight = (f'Click the "{digit}" button in Calculator' for digit in "78")
    first, tidy = 'At first the display of Calculator reads "7"', "The keypad looks tidy"

    def scenario(number, *steps, asked):
        name = write(project, number, criteria=[asked], **CALCULATOR)
        text = (project / f"{name}.md").read_text()
        listed = "".join(f"{index}. {step}\n" for index, step in enumerate(steps, 1))
        project.write(f"{name}.md", text.replace("## Steps", f"## Steps\n\n{listed}"))
        return name

    moved = scenario(1, "Activate Calculator", seven, eight, asked=first)
    plan(project, moved, criterion(first, f"After step 1, {IS_SEVEN}"), steps=(seven, eight))
    pictured = plan(project, scenario(2, seven, asked=tidy), criterion(tidy, by_picture=True))
    assert project.assay("run").statuses == {moved: "pass", pictured: "blocked"}

    # The name and the content that a7ec265 gave its baseline.
    digest = hashlib.sha256(f"criterion\0{tidy}\0\0001\0001".encode()).hexdigest()[:12]
    screen = (project / "results/latest/TC-WORKFLOW-002/final.png").read_bytes()
    project.write(f"scenarios/baselines/TC-WORKFLOW-002/criterion-{digest}.png", screen)
    assert project.assay("run", f"{pictured}.md").statuses == {pictured: "pass"}
    scenario(2, eight, asked=tidy)
    assert project.assay("run", f"{pictured}.md", "--update").statuses == {pictured: "fail"}
