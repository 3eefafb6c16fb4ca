"""Scenarios in phrases alone on GTK 3, GTK 4, Qt, Tk and Chromium, each with its application right and wrong."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from assay.formats.desktop.x11.toolbox import Toolbox
from desktops import CALCULATOR, MONITORS, live_desktop, require_desktop
from harness import skip_without, wait_until

APPS = Path(__file__).parent / "apps"
CHROMIUM = ["chromium", "--force-renderer-accessibility", "--no-first-run", "--disable-background-networking"]
CHROMIUM += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
CHROMIUM += ["--no-sandbox"] if os.geteuid() == 0 else []
ORDERED = 'Text "Ordered 3 for Ada" appears in App'
ORDER = ['Click the "Customer" field', 'Type "Ada"', 'Click the "Order" button']


def gtk_form(version):
    require_desktop("/usr/bin/python3")
    probe = ["/usr/bin/python3", "-c", f"import gi; gi.require_version('Gtk', '{version}')"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        skip_without(f"python3-gi and gir1.2-gtk-{version}")
    return ["/usr/bin/python3", str(APPS / "gtk_order.py"), version]


def web_form(query=""):
    require_desktop("chromium")
    return [*CHROMIUM, f"--app={(APPS / 'order.html').as_uri()}{query}"]


def app_table(name, command, title="Order form"):
    return f'[desktop.apps.{name}]\ncommand = {json.dumps(command)}\ntitle = "{title}"\n'


def run(project, apps, scenarios, *flags):
    """Each scenario is steps and criteria. Gives its status, and whether each criterion holds."""
    require_desktop()
    project.write("assay.toml", f'[desktop]\nwait = 1.5\nmonitors = ["1280x800+0+0"]\n{apps}')
    ids = [f"TC-WORKFLOW-{number:03}" for number in range(1, len(scenarios) + 1)]
    for name, (steps, criteria) in zip(ids, scenarios, strict=True):
        lines = [f"# Test Case: {name}", "## Metadata", "| Field | Value |\n|-|-|\n| **Timeout** | 200 seconds |"]
        lines += ["## Objective", "Check.", "## Priority", "P1", "## Steps"]
        lines += [f"{number}. {step}" for number, step in enumerate(steps, 1)]
        lines += ["## Expected Result", "Checked.", "## Pass Criteria", *(f"- [ ] {each}" for each in criteria)]
        project.write(f"scenarios/{name}.md", "\n".join(lines))
    finished = project.start("run", *flags).finish(400)
    folders = [next((project / "results/latest").glob(f"**/{name}*/result.json")).parent for name in ids]
    results = [json.loads((folder / "result.json").read_text()) for folder in folders]
    return [
        (finished.statuses[f"scenarios/{name}"], [criterion["holds"] for criterion in result["criteria"]])
        for name, result in zip(ids, results, strict=True)
    ]


def right_and_wrong(project, right, wrong, steps, criteria, also_when_wrong=(), title="Order form"):
    """The same scenario for an application and for a faulty one."""
    scenarios = []
    for name, more in (("Right", ()), ("Wrong", also_when_wrong)):
        parts = (["Open App", *steps], [*criteria, *more])
        scenarios.append([[sentence.replace("App", name) for sentence in part] for part in parts])
    return run(project, app_table("Right", right, title) + app_table("Wrong", wrong, title), scenarios)


@pytest.mark.parametrize("version", ["3.0", "4.0"])
def test_a_gtk_application(project, version):
    form = gtk_form(version)
    steps = ['Click the "Back" tab', 'Click the "Front" tab', *ORDER]
    criteria = [ORDERED, 'Text "Other page" does not appear in App']

    outcomes = right_and_wrong(project, form, ["env", "WRONG=1", *form], steps, criteria)

    assert outcomes == [("pass", [True, True]), ("fail", [False, True])]


def test_a_long_gtk_4_list_proves_nothing_absent(project):
    gtk_form("4.0")
    apps = "".join(
        app_table(view, ["/usr/bin/python3", str(APPS / "gtk_long_list.py"), view], "Rows") for view in ("List", "Grid")
    )
    criteria = ['Text "Row 3" appears in List', 'Text "Row 999" does not appear in List']
    criteria += ['The "Row 999" label in List does not exist', "The number of labels in List is less than 1000"]
    criteria += ['Text "Row 999" does not appear in Grid']

    outcomes = run(project, apps, [(["Open List", "Open Grid"], criteria)])

    assert outcomes == [("blocked", [True, None, None, None, None])]


def test_a_qt_application(project):
    require_desktop("speedcrunch")
    settings = "$XDG_CONFIG_HOME/SpeedCrunch"
    in_hexadecimal = (
        f"printf '[General]\\nConfigVersion=1200\\n[SpeedCrunch]\\nFormat\\\\Type=h\\n' > {settings}/SpeedCrunch.ini"
    )
    wrong = ["sh", "-c", f"mkdir {settings}; {in_hexadecimal}; exec speedcrunch"]
    # A key that the keyboard lacks is typed only if Qt's answer to a ping is heard. `?` begins a comment.
    steps = ['Click the "Edit" menu', 'Click the "Clear History" menu item', 'Type "6*7 ? \u00d7\\n"']
    criteria = ['Text "\u00d7\\n= 42" appears in App']

    outcomes = right_and_wrong(project, ["speedcrunch"], wrong, steps, criteria, title="Speed")

    assert outcomes == [("pass", [True]), ("fail", [False])]


def test_a_qt_tree_is_scrolled_to_a_row_and_a_text_in_a_dialog_is_not_absent(project):
    require_desktop("speedcrunch")
    apps = app_table("App", ["speedcrunch"], "Speed")
    steps = ["Open App", "Press Ctrl+2", 'Click "Stefan-Boltzmann Constant"']
    steps += ["Press Ctrl+2", 'Choose "Help" > "About SpeedCrunch" from the menu in App', "Wait until a dialog is open"]
    criteria = ['After step 3, the "Stefan-Boltzmann Constant" tree item is selected']
    criteria += ['Text "Copyright" does not appear in App']

    assert run(project, apps, [(steps, criteria)]) == [("blocked", [True, None])]


def test_a_qt_dock_behind_another_tab_is_not_in_the_window(project):
    require_desktop("speedcrunch")
    steps = ["Open App", "Press Ctrl+2", "Press Ctrl+3", 'Click the "Constants" tab', 'Click the "Functions" tab']
    checks = ['Text "Stefan-Boltzmann Constant" appears in App', 'The combo box labelled "Category" exists']
    criteria = [f"After step 4, {check}" for check in checks] + checks

    outcomes = run(project, app_table("App", ["speedcrunch"], "Speed"), [(steps, criteria)])

    assert outcomes == [("fail", [True, True, False, False])]


def test_a_row_of_a_qt_tree_is_no_choice_of_a_combo_box(project):
    require_desktop("speedcrunch")
    steps = ["Open App", "Press Ctrl+2", 'Choose "Astronomy" from the combo box labelled "Category"']
    steps += ['Choose "Parsec" from the combo box labelled "Category"']
    criteria = ['After step 3, the "Parsec" tree item exists', 'The "Parsec" tree item is not selected']

    outcomes = run(project, app_table("App", ["speedcrunch"], "Speed"), [(steps, criteria)])

    assert outcomes == [("fail", [True, True])]
    assert "does not offer" in (project / "results/latest/TC-WORKFLOW-001/result.md").read_text()


def test_a_tk_application_is_read_by_ocr_which_proves_nothing_absent(project):
    require_desktop("wish", "tesseract")
    form = ["wish", str(APPS / "order.tcl")]
    absent = ['Text "Error" does not appear in App', 'Text "Ordered" does not appear in App']
    absent += ['The "Cancel" button does not exist']

    outcomes = right_and_wrong(project, form, ["env", "WRONG=1", *form], ORDER[1:], [ORDERED], absent)

    assert outcomes == [("pass", [True]), ("fail", [False, None, False, None])]


def test_ocr_tells_the_menus_of_a_menu_bar_apart(project):
    require_desktop("wish", "tesseract")
    apps = app_table("Form", ["wish", str(APPS / "order.tcl")])

    outcomes = run(project, apps, [(["Open Form", 'Click "View"'], ['Text "Chose View" appears in Form'])])

    assert outcomes == [("pass", [True])]


def test_a_web_application(project):
    steps = ['Wait up to 60 seconds until text "Read the terms first" appears in App', 'Click "Size"', *ORDER]
    criteria = [ORDERED, 'The text of the "Size" element is "Large"', 'Text "Secret" does not appear in App']

    outcomes = right_and_wrong(project, web_form(), web_form("?wrong"), steps, criteria)

    assert outcomes == [("pass", [True, True, True]), ("fail", [False, True, True])]


def test_a_page_s_text_is_what_a_person_can_see(project):
    require_desktop("chromium", "tesseract")
    page = [*CHROMIUM, f"--app={(APPS / 'unseen.html').as_uri()}"]
    steps = ["Open Page", 'Wait up to 60 seconds until text "Plain words" appears in Page']
    seen = {"Plain words": True, "Scrolled away": True, "Nut 12": True, "Nut12": False}
    seen |= {"Transparent": False, "Collapsed": False, "Far left": False}
    criteria = [f'Text "{text}" appears in Page' for text in seen]
    criteria += [f'Text "{text}" does not appear in Page' for text in ("Painted error", "Unspoken error", "Nowhere")]

    outcomes = run(project, app_table("Page", page, "Unseen"), [(steps, criteria)])

    assert outcomes == [("fail", [*seen.values(), None, None, True])]


def test_an_application_is_its_processes_whatever_their_titles(project):
    require_desktop("wish", "setsid")
    form = ["wish", str(APPS / "order.tcl")]
    apps = app_table("Forking", ["setsid", "--fork", *form]) + app_table("Twin", form) + app_table("Unopened", form)
    retitle = ["Open Forking", "Press Tab 2 times", "Press Space", 'Wait until Forking is titled "Thanks"']
    steps = [*retitle, "Open Twin", "Open Twin on the primary monitor"]
    criteria = ["Exactly 1 Forking window is open", "Exactly 2 Twin windows are open", "Unopened is closed"]

    assert run(project, apps, [(steps, [*criteria, "Forking is closed"])]) == [("fail", [True, True, True, False])]


def test_enter_reaches_a_file_chooser_and_a_target_chooses_the_theme(project):
    command = ["sh", "-c", 'test "$GTK_THEME" = Adwaita:dark && exec mousepad --disable-server']
    apps = app_table("Notepad", command, "Mousepad") + '[targets.dark]\nenv = { GTK_THEME = "Adwaita:dark" }\n'
    steps = ["Open Notepad", "Press Ctrl+S", "Wait up to 30 seconds until a dialog is open", 'Type "~/out.txt\\n"']
    steps += ['Wait up to 30 seconds until the title of Notepad contains "out.txt"']

    assert run(project, apps, [(steps, ["Notepad has focus"])], "--target", "dark") == [("pass", [True])]


@pytest.fixture(scope="module")
def desktop():
    with live_desktop(MONITORS[:1]) as live, contextlib.closing(Toolbox(live.env)) as toolbox:
        yield live, toolbox


@pytest.fixture
def opened(desktop):
    """Opens a form, and gives a function that calls ui_automation on its window."""
    live, toolbox = desktop

    def start(command):
        window = live.open(SimpleNamespace(name="Form", command=command, title="Order form", env={}), toolbox)

        def ui(action, **arguments):
            return toolbox.call("ui_automation", {"action": action, "windowHandle": window["handle"], **arguments})

        return ui

    yield start
    live.reset()


def cells(ui):
    found = ui("find", controlType="DataItem")["elements"]
    return [(cell["row"], cell["column"], cell["column_header"], cell["text"]) for cell in found if "row" in cell]


STOCK = [(0, 0, "Part", "Bolt"), (0, 1, "Stock", "7"), (1, 0, "Part", "Nut"), (1, 1, "Stock", "12")]


@pytest.mark.parametrize("version", ["3.0", "4.0"])
def test_a_click_in_gtk_reaches_its_control_or_is_refused(opened, desktop, version):
    ui = opened(gtk_form(version))
    assert ui("wait_for", name="Keep", timeout_ms=30000)["success"]
    assert "Small print" in ui("get_text", includeOffscreen=True)["text"]
    assert ui("find", controlType="Spinner")["elements"][0]["value"] == 3
    if version == "3.0":
        assert cells(ui) == STOCK
        assert ui("find", controlType="Table")["elements"][0]["selected_items"] == ["Nut", "12"]
    assert ui("find", controlType="ComboBox")["elements"][0]["value"] == "Large"

    assert ui("find_and_click", name="Keep")["errorType"] == "element_covered"
    assert ui("find_and_click", name="Behind")["errorType"] == "element_not_found"
    assert "Nothing yet" in ui("get_text")["text"]

    assert ui("get_clipboard")["text"] == ""
    assert ui("find_and_type", name="Customer", text="Zoë")["success"]
    for key in "ac":
        desktop[1].call("keyboard_control", {"action": "press", "key": key, "modifiers": "ctrl"})
    assert ui("get_clipboard")["text"] == "Zoë"

    assert ui("find_and_click", name="More")["success"]
    assert ui("wait_for", name="Second choice", timeout_ms=30000)["success"]
    assert ui("find_and_click", name="Second choice")["success"]
    wait_until(lambda: "Pressed Second choice" in ui("get_text")["text"])


def test_a_web_page_gives_what_is_below_the_fold_and_refuses_a_covered_button(opened):
    ui = opened(web_form())
    assert ui("wait_for", name="Keep", timeout_ms=60000)["success"]

    assert "Small print" not in ui("get_text")["text"]
    assert "Small print" in ui("get_text", includeOffscreen=True)["text"]
    assert cells(ui) == STOCK
    assert ui("find_and_click", name="Keep")["errorType"] == "element_covered"


def test_a_browser_that_hides_its_page_proves_nothing_absent(opened):
    ui = opened([word for word in web_form() if word != "--force-renderer-accessibility"])

    assert ui("find", name="Keep").get("errorType") != "element_not_found"


def test_the_desktop_starts_whatever_the_temporary_folder_is_called(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="a b,é&%;", dir="/tmp") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        with live_desktop() as live, contextlib.closing(Toolbox(live.env)) as toolbox:
            live.open(CALCULATOR, toolbox)

            assert toolbox.call("ui_automation", {"action": "wait_for", "name": "7", "timeout_ms": 30000})["success"]
