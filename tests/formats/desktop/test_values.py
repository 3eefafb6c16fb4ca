"""Values, relations, moments and the ways to name a control, on a real form."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from desktops import APPS_TOML, require_desktop
from formats.desktop.scripted_models import Call, scripted_model
from formats.desktop.test_teaching import statement, translate
from harness import skip_without

FORM = ["/usr/bin/python3", str(Path(__file__).parent / "apps/gtk_form.py")]
PANES = [FORM[0], str(Path(__file__).parent / "apps/gtk_panes.py")]
OTHER_LOOK = {"GTK_THEME": "Adwaita:dark", "GDK_DPI_SCALE": "1.4"}
NAME, STATUS = 'the field labelled "Name"', 'the label right of "Status"'
STEPS = [
    "Move Form to (40, 50)",
    f'Type "Ada" into {NAME}',
    'Set the field labelled "City" to "Rome"',
    'Choose "Large" from the combo box labelled "Size"',
    "Set the only slider to 35",
    'Set the spin button right of "Copies" to 4',
    'Tick "Gift"',
    'Choose "Bob" from the "People" table',
    'Click the "Delete" button right of "Dogs"',
    'Click "Edit" inside "Shipping"',
    'Choose "File" > "Save" from the menu',
    "Remember the x of Form as `old_x`",
    "Drag Form by (100, 20)",
    "Open Calculator",
    'Call `window_management` with action="list"',
    "Take a screenshot of the primary monitor",
    'Call `screenshot_control` with target="region", regionX=1270, regionY=790, regionWidth=5, regionHeight=4',
    "Close Calculator",
    f'After step 9, the text of {STATUS} is "No dogs"',
]
# A true sentence, and a false one of the same form.
PAIRS = [
    (f'The value of {NAME} is "Ada"', f'The value of {NAME} is "ada"'),
    ('The second field is "rome", ignoring case', "The second field is empty"),
    ('The only combo box is "Large"', 'The only combo box before step 4 is "Large"'),
    ("The value of the only slider is within 5 of 30", "The value of the only slider is within 4 of 30"),
    ("The only spin button is greater than 3", "The only spin button is greater than 4"),
    ('The "Gift" check box is true', 'The "Gift" check box at the start is true'),
    (
        'The cell in row 2, column "Age" of the "People" table is 17',
        "The cell in row 1, column 2 of the only table is 17",
    ),
    ('The selected items of the only table contains "Bob"', "The number of rows in the only table is 3"),
    (f'The text of {STATUS} is "Editing Shipping"', f'The text of {STATUS} after step 9 ends with "cats"'),
    (f"The text of {NAME} changed in step 2", f"The text of {NAME} changed since step 2"),
    ('The clipboard is "Ada"', 'The clipboard does not match "^A"'),
    ('Line 2 of the file "~/saved.txt" is "Large"', 'The number of lines in the file "~/saved.txt" is 3'),
    ('The file "~/saved.txt" exists', 'The file "saved.txt" exists'),
    ("The size of Form is the same as before step 13", "The position of Form is the same as before step 13"),
    ("The x of Form is greater than {old_x}", "The x of Form is at most {old_x} plus 10"),
    ("The number of windows after step 14 is 2", "The number of windows is greater than at the start"),
    ("Calculator after step 14 is right of Form", "Calculator after step 14 overlaps Form"),
    ("Calculator after step 14 is in front of Form after step 14", "Form is inside monitor 1"),
    (f"The pointer after step 2 is inside {NAME} after step 2", f"{NAME} is below the only slider"),
    ("The pointer after step 13 is `final_position` of step 13", "The pointer is within 3 of (0, 0)"),
    ('Some `windows.*.title` of step 15 is "Form"', 'Every `windows.*.title` of step 15 is "Form"'),
    ('Every `windows.*.title` of step 15 is not "x"', 'Every `windows.*.title` of step 15 is not "Form"'),
    ("The size of `windows[title=Form]` of step 15 is the size of Form", "The number of `windows` in step 15 is 1"),
    ("The size of the screenshot of step 16 is the size of monitor 0", "The width of the screenshot of step 17 is 4"),
    ("The screenshot of step 17 is blank", "The screenshot of step 16 is blank"),
    ("Every screenshot is a valid PNG", "The screenshot of step 16 matches the screenshot of step 17"),
    ("The duration of step 15 is less than 100", "The duration of step 15 is more than 100"),
]
NOT_THERE = [
    "`nothing` of step 15 is not 1",
    "Every `windows[title=None].title` of step 15 is not 1",
    "The position of Form is not 700x500",
    'The file "absent.txt" does not contain "x"',
    'The "Delete" button right of "Birds" does not exist',
    'The "Edit" button inside "Nowhere" does not exist',
    "The width of Calculator is not 1",
]
UNKNOWABLE = [
    "The x of Form is not {never_saved}",
    "The x of Form is the x of Form",
    "The number of windows is at least 0",
    "The x of Form after step 99 is not 1",
    'The file "/etc/hostname" does not contain "x"',
    'The title of Form does not match "("',
    'The value of the "Edit" button inside "Billing" is not "x"',
    "`success` of the `scroll` call is not false",
]


def write(project, steps, criteria, wait_s=1, command=FORM, **env):
    require_desktop()
    if subprocess.run([FORM[0], "-c", "import gi; gi.require_version('Gtk', '3.0')"], check=False).returncode:
        skip_without("python3-gi with GTK 3")
    variables = ", ".join(f'{name} = "{value}"' for name, value in env.items())
    form = f"[desktop.apps.Form]\ncommand = {json.dumps(command)}\nenv = {{ {variables} }}\n"
    project.write("assay.toml", f"[desktop]\nwait_s = {wait_s}\n{APPS_TOML}\n{form}")
    lines = ["## Metadata", "| Field | Value |\n|-|-|\n| Timeout | 200 seconds |\n| Target App | Form |"]
    lines += ["## Objective", "Check.", "## Priority", "P1", "## Expected Result", "Checked.", "## Steps"]
    lines += ["\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))]
    lines += ["## Pass Criteria", "\n".join(f"- [ ] {criterion}" for criterion in criteria)]
    project.write("scenarios/TC-VISUAL-001.md", "\n\n".join(lines))


def run(project, *flags):
    project.start("run", *flags).finish(300)
    result = json.loads((project / "results/latest/TC-VISUAL-001/result.json").read_text())
    print(result["observations"])
    return result


def verdicts(result):
    return {criterion["text"]: criterion["holds"] for criterion in result["criteria"]}


def test_each_comparison_tells_true_from_false_from_unknown(project):
    expected = {text: holds for pair in PAIRS for text, holds in zip(pair, (True, False), strict=True)}
    expected |= dict.fromkeys(NOT_THERE, False) | dict.fromkeys(UNKNOWABLE)
    write(project, STEPS, expected, **OTHER_LOOK)

    result = run(project)

    assert verdicts(result) == expected
    assert [
        line for line in result["observations"].splitlines() if line.startswith("step") and ") holds" not in line
    ] == []


def test_fields_count_as_they_lie_and_what_a_status_bar_holds_is_not_absent(project):
    if not shutil.which("tesseract"):
        skip_without("tesseract")
    expected = {
        'The first field is "top left"': True,
        'The second field is "bottom left"': True,
        'The fourth field is "bottom right"': True,
        'The first field is "bottom right"': False,
        'The text of the only status bar is "Ready"': True,
        "The number of status bars in Form is 0": False,
        'Text "Col 1" does not appear in Form': None,
        'Text "Ln" does not appear in Form': None,
        'Text "Col 2" does not appear in Form': True,
        'The "Ln 1, Col 1" button does not exist': None,
        'The "Read" button does not exist': True,
    }
    write(project, ["Activate Form"], expected, command=PANES)

    assert verdicts(run(project)) == expected


def test_a_blinking_caret_is_no_change_but_a_thin_letter_is(project):
    looks = ["Take a screenshot"] * 3
    expected = {f"{NAME} did not change in step {step}": True for step in (2, 3, 4)}
    expected |= {f"{NAME} changed in step 3": False, f"{NAME} changed in step 5": True}
    expected |= {f"Form changed in step 5, ignoring {NAME}": False}
    write(project, [f"Click {NAME}", *looks, 'Type "l"'], expected)

    assert verdicts(run(project)) == expected


@pytest.mark.long
def test_a_baseline_of_an_element_or_a_window_has_a_tolerance_and_masks(project):
    window = 'Form matches the baseline "form.png"'
    expected = {window: False, f"{window}, within 20%": True, f"{window}, within 5 pixels": False}
    expected |= {f"{window}, ignoring the only combo box and (0, 0, 1, 1)": True}
    expected |= {'The "People" table matches the baseline "people.png"': True}
    write(project, [f"Click {NAME}"], expected)
    assert run(project, "--update")["status"] == "PASS"

    write(project, ['Choose "Large" from the only combo box', f"Click {NAME}"], expected)

    assert verdicts(run(project)) == expected


@pytest.mark.long
def test_a_plan_looks_back_and_finds_its_targets_under_another_theme_and_font(project):
    def click(text, **target):
        calls = [
            {"tool": "mouse_control", "arguments": {"action": "click"}, "targets": {"at": {"app": "Form", **target}}}
        ]
        return {"for": "action", "text": text, "step": text, "calls": calls, "written_by": "a test"}

    steps = ["Get rid of the dogs", "Go to the address", "Go to the name", 'Type "Ada"', STEPS[10], "It was saved"]
    checks = [f'The text of {STATUS} before step 2 is "No dogs"', f'{STATUS} is "Editing Billing"']
    checks += [f'The file "~/saved.txt" starts with {NAME}', f"The clipboard is {NAME} after step 4"]
    lessons = [
        click(steps[0], role="Button", name="Delete", right_of="Dogs", fraction=[0.2, 0.8]),
        click(steps[1], role="Button", name="Edit", container="Billing"),
        click(steps[2], role="Edit", label="Name:"),
        {"for": "verification", "text": steps[5], "step": steps[5], "checks": checks, "written_by": "a test"},
    ]
    plan = {"version": 1, "steps": dict(enumerate(steps, 1)), "lessons": lessons}
    project.write("scenarios/TC-VISUAL-001.plan.yaml", yaml.safe_dump(plan))
    statuses = []
    for env in (OTHER_LOOK, {"WRONG": "1"}):
        write(project, steps, ["Form is open"], **env)
        statuses.append(run(project)["status"])

    assert statuses == ["PASS", "FAIL"]


@pytest.mark.long
def test_what_a_model_teaches_late_and_by_pixels_replays_under_another_theme_and_font(project):
    controls = {"Get rid of the dogs": 'the "Delete" button right of "Dogs"', "Go to the name": NAME}
    write(project, ["Move Form to (40, 50)"], [f"The position of {each} is (0, 0)" for each in controls.values()])
    places = re.findall(r'is {"x": (\d+), "y": (\d+)', run(project)["observations"])
    points = {text: {"x": int(x) + 20, "y": int(y) + 9} for text, (x, y) in zip(controls, places, strict=True)}
    checks = [f"The text of {STATUS} changed in step 2", f"After step 3, {NAME} is focused", "Form changed in step 2"]
    checks += [f"The length of the text of {NAME} is greater than before step 4"]

    def script(asked):
        if not asked.tools:
            is_a_control = statement(asked).startswith('The "')
            return translate(asked) if is_a_control else {"checks": checks}
        if "done" in asked.tools:
            return Call("done", {"observation": "It is done."})
        instruction = asked.last.rpartition("Instruction: ")[2].splitlines()[0]
        return Call("mouse_control", {"action": "click", **points[instruction]})

    steps = ["Move Form to (40, 50)", *controls, 'Type "Ada"', 'Click "Gift"']
    write(project, steps, ["The form has followed each step"])
    with scripted_model(script) as served:
        assert run(project, "--update", "--model", "scripted", "--model-url", served.url)["status"] == "PASS"
    lessons = yaml.safe_load((project / "scenarios/TC-VISUAL-001.plan.yaml").read_text())["lessons"]
    targets = [call["targets"]["at"] for lesson in lessons for call in lesson.get("calls", ())]
    assert (targets[0]["right_of"], targets[1]["label"]) == ("Dogs", "Name:")

    write(project, steps, ["The form has followed each step"], **OTHER_LOOK)

    assert run(project)["status"] == "PASS"
