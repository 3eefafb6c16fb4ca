import re
from pathlib import Path

import pytest

from assay.formats.desktop.parse.document import read_scenario
from assay.formats.desktop.scenario import Scenario, Sentence, ToolCall, Verification
from assay.model.problems import AssayError
from harness import skip_without

CORPUS = Path(__file__).parents[4] / "shared/corpus/mcp-windows-scenarios"
CALL = "### Step 1: Type\n**MCP Tool**: `keyboard_control`\n**Action**: `type`\n"


def text_of(steps="1. Open Notepad", criteria="- [ ] Notepad is open", rows="", priority="P1 (Critical)"):
    return (
        f"## Steps\n{steps}\n## Pass Criteria\n{criteria}\n## Metadata\n{rows}\n## Priority\n{priority}\n"
        "## Objective\nTry.\n## Expected Result\nFine.\n"
    )


@pytest.fixture
def read(tmp_path):
    def read(**parts):
        (path := tmp_path / "TC-MOUSE-001.md").write_text(text_of(**parts))
        return read_scenario(str(path), path.name, pytest.fail)

    return read


def test_the_corpus_loads_whole():
    files = sorted(CORPUS.glob("TC-*.md")) or skip_without("the corpus")
    assert len(files) == 77
    for file in files:
        text, scenario = file.read_text(), read_scenario(str(file), file.name, lambda _: None)
        parts = [part for step in scenario.steps for part in step.parts]
        calls = [part for part in parts if isinstance(part, ToolCall)]
        assert [call.tool for call in calls] == re.findall(r"MCP Tool\*\*: `(\w+)", text)
        assert len(scenario.steps) == text.count("\n### Step ") + text.count("\n## Cleanup")
        assert len(scenario.criteria) == text.split("## Pass Criteria")[1].count("- [ ]")
        checks = re.findall(r"^\**(?:Verify|Verify that|Expected|Expected Error)\**:", text, re.M)
        assert sum(isinstance(part, Verification) for part in parts) == len(checks), file.name
        assert Scenario.from_data(scenario.as_data()) == scenario


def test_the_compact_form(read):
    scenario = read(steps='1. Call `k` with text="a, b. Verify: c", x={x + 5}, m=ctrl,alt. Verify: It shows\n2. Go')
    call, check = scenario.steps[0].parts
    assert [(a.name, a.text) for a in call.arguments] == [
        ("text", '"a, b. Verify: c"'),
        ("x", "{x + 5}"),
        ("m", "ctrl,alt"),
    ]
    assert check == Verification("verify", (Sentence("It shows", 2),))
    assert (scenario.category, scenario.priority, scenario.steps[1].parts) == ("MOUSE", "P1", (Sentence("Go", 3),))


def test_only_notes_and_examples_are_left_out(read):
    body = (
        '**Parameters**:\n- `text`: `"a"` (any)\n\n**Example**:\n- `text`: `"b"`\n\n**Note**: Hm\n\n- Go\n\n**Odd**: It'
    )
    call, *rest = read(steps=CALL + body).steps[0].parts
    assert [argument.text for argument in call.arguments] == ["type", '"a"']
    assert [sentence.text for sentence in rest] == ["Go", "**Odd**: It"]


def test_a_hard_space_is_a_space_except_in_quotes(read):
    assert read(steps='1. Type\u00a0"a\u00a0b"').steps[0].parts == (Sentence('Type "a\u00a0b"', 2),)


def test_only_a_word_set_apart_marks_a_step(read):
    steps = read(steps='1. Cleanup dialog appears\n2. Click "(optional)"\n3. Go (optional)\n4. Cleanup: Stop').steps
    assert [step.cleanup for step in steps] == [False, False, False, True]
    assert [step.parts[0].text for step in steps[1:3]] == ['Click "(optional)"', "Go"]


@pytest.mark.parametrize(
    ("parts", "line", "cause"),
    [
        ({"steps": ""}, 1, "needs a step"),
        ({"criteria": ""}, 3, "needs a pass criterion"),
        ({"criteria": "- [ ] A\n- [ ]"}, 5, "no sentence"),
        ({"criteria": "- [ ] A\n## More\n- [ ] B"}, 6, "never be checked"),
        ({"criteria": "- [ ] A\n<!-- B"}, 5, "never closed"),
        ({"steps": CALL + "## Odd\n### Step 2: Go"}, 6, "never run"),
        ({"steps": CALL + "### Stpe 2: Go"}, 5, "no step"),
        ({"steps": CALL + "### Step 3: Go"}, 5, "step 2 is due"),
        ({"steps": CALL + "**Action**: `press`"}, 5, "twice"),
        ({"steps": CALL + "**Save As**: `../a.png`"}, 5, "saved as"),
        ({"steps": CALL + "**Verify**:"}, 5, "names none"),
        ({"rows": "| **Timeout** | 301 seconds |"}, 6, "timeout"),
        ({"rows": "| **ID** | TC-MOUSE-002 |"}, 6, "the file is"),
        ({"priority": "P4"}, 8, "no priority"),
    ],
)
def test_what_cannot_be_read_is_a_located_error(read, parts, line, cause):
    with pytest.raises(AssayError, match=rf"^TC-MOUSE-001.md:{line}: .*{cause}"):
        read(**parts)


def test_filters_and_dependencies(project):
    project.write("windows/TC-MOUSE-001.md", text_of())
    project.write("windows/TC-WINDOW-001.md", text_of(priority="P2"))
    project.write("more/TC-ERROR-001.md", text_of(priority="P3", rows="| Dependencies | TC-MOUSE-001 |"))

    def listed(*words):
        return set(re.findall(r"TC-(\w+)-001", project.assay("list", *words).stdout))

    assert listed("--category", "window") == {"WINDOW"}
    assert listed("--priority", "p1,P2", "--category", "Mouse") == {"MOUSE"}
    assert listed("more") == {"ERROR", "MOUSE"}


def test_a_mistake_in_the_settings_has_its_line(project):
    project.write("assay.toml", '[desktop]\nmonitors = ["big"]\n')
    assert "assay.toml:2: desktop.monitors cannot hold 'big'" in project.assay("list").stderr


def test_lint_names_wrong_calls_and_what_needs_a_model(project):
    steps = '1. Call `mouse_control` with action="drag", startX=1\n2. Open Notepad\n3. Muse a while'
    steps += '\n4. Call `ui_automation` with action="ocr", x=0, y=0, width=9, height=9\n5. Sidebar is closed'
    steps += '\n6. Call `ui_automation` with action="get_tree", controlTypes="Button,Edit"'
    project.write("assay.toml", '[desktop.apps.Notepad]\ncommand = ["mousepad"]')
    project.write("TC-MOUSE-001.md", text_of(steps, "- [ ] It looks nice"))
    run = project.assay("lint")
    assert run.exit_code != 0
    assert "md:2: step 1: mouse_control has no argument named startX" in run.stderr
    assert re.findall(r"md:\d+: (.*) would need a model", run.stderr) == ["step 3", "step 5", "a criterion"]
    assert "ui_automation has no argument" not in run.stderr


def test_lint_warns_of_a_target_app_that_nothing_starts(project):
    metadata = "## Metadata\n| Field | Value |\n|-|-|\n| Target App | Notpad |\n"
    project.write("TC-MOUSE-001.md", f"{metadata}## Steps\n1. Take a screenshot\n## Pass Criteria\n- [ ] It is nice")
    assert "nothing is started for the Target App 'Notpad'" in project.assay("lint").stderr


def test_init_and_new_write_what_lints_clean(project):
    project.write("assay.toml", "keep_runs = 3")
    assert project.assay("init", "--format", "desktop", ".").exit_code == 0
    assert "laid out already" in project.assay("init", "--format", "desktop", ".").stdout
    assert project.lines("assay.toml")[:2] == ["keep_runs = 3", "[desktop.apps.Notepad]"]
    assert project.assay("new", "scenarios/TC-MOUSE-004").exit_code == 0
    assert "already exists" in project.assay("new", "scenarios/TC-MOUSE-004").stderr
    assert "scenarios/TC-MOUSE-005.md" in project.assay("new", "--format", "desktop", "scenarios/mouse").stdout
    assert "2 cases in 2 suites: 0 errors, 0 warnings" in project.assay("lint").stdout


@pytest.mark.parametrize(
    ("line", "is_dropped"),
    [
        ("Compare screenshots:", True),
        ("Compare `before.png` and `after.png`:", True),
        ("**Visual check**:", True),
        ("#### Checks", True),
        ("![The dialog](dialog.png)", True),
        ("Compare screenshots", False),
        ("Compare with the display settings:", False),
        ("Verify that none of these holds:", False),
        ("Check that the screenshots match:", False),
        ("Repeat 10 times:", False),
        ("Either:", False),
        ("Before:", False),
        ("(Should produce capitals)", False),
    ],
)
def test_only_a_line_that_asks_for_nothing_is_a_caption(read, line, is_dropped):
    parts = read(steps=f"### Step 1: Look\n{line}\n- Notepad is open").steps[0].parts

    assert [part.text for part in parts] == [line] * (not is_dropped) + ["Notepad is open"]
