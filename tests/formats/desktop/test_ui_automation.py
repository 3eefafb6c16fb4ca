"""ui_automation against real mousepad and galculator."""

import contextlib
import os
import signal
from types import SimpleNamespace

import pytest

from assay.formats.desktop.x11 import atspi
from assay.formats.desktop.x11.toolbox import Toolbox
from desktops import CALCULATOR, MONITORS, NOTEPAD, freeze, live_desktop, require_desktop
from harness import wait_until


@pytest.fixture(scope="module")
def desktop():
    with live_desktop() as live, contextlib.closing(Toolbox(live.env)) as toolbox:
        yield live, toolbox


@pytest.fixture
def ui(desktop):
    live, toolbox = desktop

    def call(action, window=None, **arguments):
        scope = {"windowHandle": window["handle"]} if window else {}
        return toolbox.call("ui_automation", {"action": action, **scope, **arguments})

    call.open = lambda app, monitor=MONITORS[1]: live.open(app, toolbox, monitor)
    call.toolbox = toolbox
    yield call
    live.reset()


def nodes(tree):
    return [tree, *(node for child in tree.get("children", ()) for node in nodes(child))]


def shows(ui, window, text):
    return wait_until(lambda: text in [each["text"] for each in ui("find", window, controlType="Edit")["elements"]])


def test_clicks_reach_the_keys_of_a_calculator_that_another_window_covered(ui):
    calculator = ui.open(CALCULATOR)
    ui.open(NOTEPAD)

    for key in "7*6=":
        assert ui("find_and_click", calculator, name=key, controlType="Button")["success"]
    shows(ui, calculator, "42")

    (nine,) = ui("find", calculator, name="9")["elements"]
    assert ui("invoke", elementId=nine["element_id"], pattern="Invoke")["success"]
    shows(ui, calculator, "9")
    assert ui("find_and_click", calculator, controlType="Button")["errorType"] == "multiple_matches"
    assert ui("find_and_type", calculator, name="9", text="x")["errorType"] == "pattern_not_supported"
    buttons = ui("get_tree", calculator, controlTypes=["Button"], depth=1)
    assert {node["control_type"] for node in buttons["tree"]["children"]} == {"Button"}
    assert (buttons["truncated"], ui("get_tree", calculator, depth=0)["truncated"]) == (False, True)


def test_text_is_typed_into_and_read_from_the_window_that_was_named(ui):
    first, second = ui.open(NOTEPAD), ui.open(NOTEPAD)

    assert ui("find_and_type", first, controlType="Edit", text="Grüße 123")["success"]

    shows(ui, first, "Grüße 123")
    assert "Grüße 123" in ui("get_text", first)["text"]
    assert ui("get_text", second, controlType="Document")["text"] == ""
    ui.toolbox.call("keyboard_control", {"action": "combo", "key": "a", "modifiers": "ctrl"})
    wait_until(lambda: ui("find", first, controlType="Edit")["elements"][0].get("selected_text") == "Grüße 123")


def test_two_windows_of_one_process_are_told_apart(ui):
    first = ui.open(NOTEPAD)
    ui("find_and_type", first, controlType="Edit", text="first")
    ui.toolbox.call("keyboard_control", {"action": "combo", "key": "n", "modifiers": "ctrl,shift"})
    second = ui.toolbox.call("window_management", {"action": "wait_for", "title": "Untitled 2"})["window"]
    ui.toolbox.call("window_management", {"action": "set_bounds", "handle": second["handle"], **first["bounds"]})

    assert ui("get_text", first, controlType="Document")["text"] == "first"
    assert ui("get_text", second, controlType="Document")["text"] == ""


def test_menus_and_dialogs_are_seen_only_while_they_are_open(ui):
    notepad = ui.open(NOTEPAD)
    assert ui("find", notepad, name="Save As")["errorType"] == "element_not_found"
    assert ui("scroll_into_view", notepad, name="File")["success"]
    ui("find_and_type", notepad, controlType="Edit", text="x")

    assert ui("find_and_click", notepad, name="File", controlType="MenuItem")["success"]
    assert ui("wait_for", notepad, name="Save As", timeout_ms=30000)["count"] == 1
    assert ui("find_and_click", notepad, name="Detach Tab")["errorType"] == "element_disabled"
    assert ui("find_and_click", notepad, name="Close Window")["success"]
    (button,) = ui("wait_for", notepad, name="Don't Save", timeout_ms=30000)["elements"]
    assert ui("find_and_click", elementId=button["element_id"])["success"]

    wait_until(lambda: ui("get_tree", notepad).get("errorType") == "window_not_found")
    wait_until(lambda: ui("invoke", elementId=button["element_id"]).get("errorType") == "element_stale")


def test_a_context_menu_is_part_of_its_window(ui):
    notepad = ui.open(NOTEPAD)
    box = notepad["bounds"]
    ui.toolbox.call("mouse_control", {"action": "right_click", "x": box["x"] + 200, "y": box["y"] + 200})

    assert ui("wait_for", notepad, name="Select All", timeout_ms=30000)["count"] == 1
    assert "Select All" in [node["name"] for node in nodes(ui("get_tree")["tree"])]


@pytest.mark.long
def test_a_row_is_scrolled_into_view(ui, tmp_path):
    for number in range(80):
        (tmp_path / f"note-{number:02}.txt").touch()
    app = SimpleNamespace(**vars(NOTEPAD) | {"command": (*NOTEPAD.command, str(tmp_path / "note-00.txt"))})
    notepad = ui.open(app)
    ui.toolbox.call("keyboard_control", {"action": "combo", "key": "o", "modifiers": "ctrl"})
    assert ui("wait_for", notepad, name="note-01.txt", timeout_ms=30000)["success"]
    assert not ui("find", notepad, name="note-79.txt")["success"]

    assert ui("scroll_into_view", notepad, name="note-79.txt")["success"]

    assert ui("find", notepad, name="note-79.txt")["success"]


def test_what_could_not_be_read_is_never_reported_absent(ui, monkeypatch):
    calculator = ui.open(CALCULATOR)
    assert ui("find", name="Nothing")["errorType"] == "element_not_found"
    with monkeypatch.context() as patch:
        patch.setattr(atspi, "MOST_ELEMENTS", 10)
        assert ui("find", calculator, name="Nothing")["errorType"] == "search_incomplete"
        assert ui("get_tree", calculator)["truncated"]

    freeze(calculator["process_id"])
    with monkeypatch.context() as patch:
        patch.setattr(atspi, "ANSWER_TIMEOUT_S", 1)
        assert ui("find", calculator, name="7")["errorType"] == "not_responding"
        assert ui("find", name="7")["errorType"] == "search_incomplete"
    os.kill(calculator["process_id"], signal.SIGCONT)
    assert ui("find", calculator, name="7")["elements"][0]["name"] == "7"

    mute = ui.open(SimpleNamespace(**vars(NOTEPAD) | {"env": {"NO_AT_BRIDGE": "1"}}))
    assert ui("find", mute, name="File")["errorType"] == "accessibility_unavailable"
    assert ui("find", name="Nothing")["errorType"] == "search_incomplete"


@pytest.mark.parametrize(
    ("action", "arguments", "error"),
    [
        ("dance", {}, "invalid_parameter"),
        ("find", {}, "invalid_parameter"),
        ("find", {"controlType": "Buton"}, "invalid_parameter"),
        ("find", {"name": "x", "windowHandle": "999999999"}, "window_not_found"),
        ("invoke", {"elementId": "stale:element:id"}, "element_not_found"),
        ("wait_for", {"name": "x", "timeout_ms": 50}, "timeout"),
        ("ocr", {"x": -1000, "y": -1000, "width": 100, "height": 100}, "invalid_parameter"),
        ("ocr", {"x": 0}, "invalid_parameter"),
    ],
)
def test_bad_requests_are_refused(ui, action, arguments, error):
    reply = ui(action, **arguments)

    assert (reply["success"], reply["errorType"]) == (False, error)


def test_ocr_reads_the_screen_and_says_where(ui):
    require_desktop("tesseract")
    notepad = ui.open(NOTEPAD)
    assert "en-US" in ui("ocr_status")["available_languages"]
    assert "Quarterly" not in ui("ocr", notepad)["text"]
    ui("find_and_type", notepad, controlType="Edit", text="\n  Quarterly report 12345\n")

    reply = wait_until(lambda: "Quarterly report 12345" in (read := ui("ocr", notepad))["text"] and read)

    (word,) = (word["bounds"] for word in reply["words"] if word["text"] == "Quarterly")
    assert 0 < word["x"] - notepad["bounds"]["x"] < 60
    assert ui("ocr", notepad, language="tlh")["errorType"] == "invalid_parameter"


def test_without_tesseract_ocr_says_how_to_get_it(desktop):
    with contextlib.closing(Toolbox(desktop[0].env | {"PATH": "/nowhere"})) as toolbox:
        assert toolbox.call("ui_automation", {"action": "ocr_status"})["available"] is False
        assert "tesseract-ocr" in toolbox.call("ui_automation", {"action": "ocr"})["error"]
