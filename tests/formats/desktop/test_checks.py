"""What each check makes of a real desktop, when it is true, false or cannot be known."""

import json

from desktops import APPS_TOML, require_desktop
from harness import wait_until

SETUP = ["Open Calculator", "Open Notepad", "Move Notepad to (50, 60)", "Resize Notepad to 600x400", 'Type "one two"']
SETUP += ["Press Shift+Left 3 times", 'Call `mouse_control` with action="move", x="300", y="300"']
SETUP += ['Wait up to 30 seconds until text "two" is selected in Notepad']
SETUP += ['Call `window_management` with action="find", title=".*Notepad.*", regex=true']
# A true sentence, and a false one of the same form.
PAIRS = [
    ('Text "one" appears in Notepad', 'Text "One" appears in Notepad'),
    ('Text "three" does not appear in Notepad', 'Text "one" does not appear in Notepad'),
    ('The text of Notepad is "one two"', 'The text of Notepad is "one"'),
    ('Text "two" is selected in Notepad', 'Text "tw" is selected in Notepad'),
    ('The "7" button in Calculator exists', 'The "7" check box in Calculator exists'),
    ('The "File" menu is enabled', 'The "File" menu is checked'),
    ('Window "Nowhere" is closed', "Notepad is closed"),
    ("Notepad has focus", "Calculator has focus"),
    ("Notepad is not maximized", "Notepad is minimized"),
    ("Notepad is responding", "Calculator is not responding"),
    ("Notepad is on monitor 0", "Calculator is on the primary monitor"),
    ("Notepad is at (50, 60)", "Notepad is at (60, 50)"),
    ("Notepad is 600x400", "Notepad is 400x600"),
    ('The title of Notepad contains "Untitled"', 'Notepad is titled "Untitled"'),
    ("2 windows are open", "At least 2 Notepad windows are open"),
    ("The pointer is over Notepad", "The pointer is over Calculator"),
    ("No dialog is open", "A dialog is open"),
    ("Exactly 2 monitors are available", "At least 3 monitors are available"),
    ("Notepad is installed", "Absent is installed"),
    ("`type` returns success", "`type` returns an error"),
    ("Step 5 returns `characters_typed` equal to 7", 'Step 5 returns `characters_typed` equal to "7"'),
    ("Step 7 returns `final_position`", "Step 7 does not return `nothing` equal to 1"),
    ("Step 9 returns exactly 1 window", "Step 9 returns exactly 0 windows"),
    ("Notepad changed since step 4", "Calculator changed since step 5"),
    ("The title bar of Notepad changed in step 5", "The title bar of Notepad changed in step 6"),
]
VACUOUS = [
    'Text "x" does not appear in window "Nowhere"',
    'Window "Nowhere" is not maximized',
    'The "Nothing" button is not enabled',
    'Text "7" appears in Calculator',
    'Text "7" does not appear in Calculator',
]
UNKNOWABLE = [
    "`drag` returns success",
    "`drag` does not return an error",
    "Sidebar is closed",
    "Notepad is not on monitor 5",
    "The region (9000, 0, 10, 10) did not change",
    'The screen does not match the baseline "absent.png"',
    "The screenshot of step 3 matches the screen",
    "After step 99, Notepad is open",
]


def write_scenario(project, steps, criteria, wait_s=1):
    require_desktop()
    absent = '[desktop.apps.Absent]\ncommand = ["no-such-program"]\ntitle = "Absent"\n'
    project.write("assay.toml", f"[desktop]\nwait_s = {wait_s}\n{APPS_TOML}\n{absent}")
    lines = ["# Test Case: TC-VISUAL-001", "## Metadata", "| Field | Value |\n|-|-|\n| **Timeout** | 200 seconds |"]
    lines += ["## Objective", "Check.", "## Priority", "P1", "## Steps"]
    lines += ["\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)), "## Expected Result", "Checked."]
    lines += ["## Pass Criteria", "\n".join(f"- [ ] {criterion}" for criterion in criteria)]
    project.write("scenarios/TC-VISUAL-001.md", "\n\n".join(lines))


def verdicts(project, *flags):
    project.start("run", *flags).finish(300)
    result = json.loads((project / "results/latest/TC-VISUAL-001/result.json").read_text())
    return {criterion["text"]: criterion["holds"] for criterion in result["criteria"]}


def test_each_check_tells_true_from_false_from_unknown(project):
    expected = {text: holds for pair in PAIRS for text, holds in zip(pair, (True, False), strict=True)}
    expected |= dict.fromkeys(VACUOUS, False) | dict.fromkeys(UNKNOWABLE)
    write_scenario(project, SETUP, expected, wait_s=2)

    assert verdicts(project) == expected


def test_a_negative_check_waits_for_a_change_that_comes_late(project):
    late = project.script("late", f"until [ -e {project / 'go'} ]; do sleep 0.05; done; sleep 1; exec galculator")
    write_scenario(project, ["Open Slow", 'Type "x"'], ["Calculator is not open"], wait_s=30)
    starter = project.script("slow", f"{late} & exec mousepad --disable-server")
    with open(project / "assay.toml", "a") as config:
        config.write(f'[desktop.apps.Slow]\ncommand = ["{starter}"]\ntitle = "Mousepad"\n')

    started = project.start("run")
    wait_until(lambda: list(project.root.glob("results/*/*/step-2-after.png")), 120)
    project.write("go", "")

    assert started.finish().statuses == {"scenarios/TC-VISUAL-001": "fail"}


def test_a_baseline_is_recorded_by_update_and_its_masks_hide_a_change(project):
    whole = 'The region (0, 0, 800, 600) matches the baseline "corner.png"'
    masked, blind = f"{whole}, ignoring (0, 0, 700, 550)", f"{whole}, ignoring (0, 0, 800, 600)"
    write_scenario(project, ["Take a screenshot"], [whole])
    assert verdicts(project, "--update") == {whole: True}
    assert (project / "scenarios/baselines/TC-VISUAL-001/corner.png").exists()

    write_scenario(project, ["Open Calculator", "Move Calculator to (20, 20)"], [whole, masked, blind], wait_s=2)

    assert verdicts(project) == {whole: False, masked: True, blind: None}
