"""The mouse, keyboard, window and screenshot tools, on a real X server with real programs."""

import base64
import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import mss
import psutil
import pytest
from Xlib.error import BadValue

from assay.compare.png import decode
from assay.formats.desktop.frames import Box
from assay.formats.desktop.x11 import connection
from assay.formats.desktop.x11.connection import open_display
from assay.formats.desktop.x11.toolbox import Toolbox
from desktops import CALCULATOR, NOTEPAD, freeze, live_desktop
from harness import wait_until

MOUSE, KEYS, WINDOWS, SHOTS = "mouse_control", "keyboard_control", "window_management", "screenshot_control"
UI = "ui_automation"
MONITORS = (Box(0, 0, 1280, 800), Box(1280, 0, 1024, 600))


class Desk:
    def __init__(self, live, toolbox):
        self.toolbox = toolbox
        self.file = Path(live.env["HOME"], "note.txt")
        self.file.write_text("")
        app = type(NOTEPAD)(**vars(NOTEPAD) | {"command": (*NOTEPAD.command, str(self.file))})
        self.opened = live.open(app, toolbox, MONITORS[0])
        self.handle = self.opened["handle"]

    def do(self, tool, action, **arguments):
        reply = self.toolbox.call(tool, {"action": action, **arguments})
        assert reply["success"], reply
        return reply

    def window(self, action, **arguments):
        return self.do(WINDOWS, action, handle=self.handle, **arguments)["window"]

    def refused(self, tool, action, **arguments):
        reply = self.toolbox.call(tool, {"action": action, "handle": self.handle, **arguments})
        assert reply["success"] is False
        assert reply["error"]
        return reply["error_code"]

    def saved(self):
        self.do(KEYS, "combo", key="s", modifiers="ctrl")
        return wait_until(self.file.read_text)


@pytest.fixture(scope="module")
def live():
    with live_desktop(MONITORS) as live:
        yield live


@pytest.fixture
def desk(live):
    live.reset()
    with contextlib.closing(Toolbox(live.env)) as toolbox:
        yield Desk(live, toolbox)


def test_typing_is_exact_with_more_characters_than_spare_keys_and_shift_held(desk):
    text = 'Hi <"a_B">\tÉé ñÑß\nПиджщ, лицы ЖЩЮЯ 日本語のテキスト 😀🎉 Ωω €\n'
    before = desk.toolbox.connection.display.get_keyboard_mapping(8, 248)
    desk.do(KEYS, "press", key="capslock")
    assert desk.do(KEYS, "key_down", key="shift")["held_keys"] == ["shift"]
    assert desk.do(KEYS, "type", text=text)["characters_typed"] == len(text)
    desk.do(KEYS, "press", key="1")
    assert desk.refused(KEYS, "key_down", key="lshift") == 11
    assert desk.do(KEYS, "release_all")["held_keys"] == []
    desk.do(KEYS, "press", key="capslock")
    desk.do(KEYS, "sequence", sequence='[{"key": "a"}, {"key": "b", "modifiers": "shift"}, {"key": "numpad7"}]')
    desk.do(KEYS, "press", key="enter", repeat=2)

    assert desk.saved() == text + "!aB7\n\n"
    after = desk.toolbox.connection.display.get_keyboard_mapping(8, 248)
    assert [row[:2] for row in after] == [row[:2] for row in before]


def test_windows_end_up_exactly_as_asked(desk):
    bounds = {"x": 50, "y": 60, "width": 700, "height": 500}
    assert desk.window("set_bounds", **bounds)["bounds"] == bounds
    assert desk.window("maximize")["bounds"] == MONITORS[0]._asdict()
    assert desk.window("minimize")["state"] == 1
    assert desk.refused(SHOTS, "capture", target="window", windowHandle=int(desk.handle)) == "window_minimized"
    assert desk.window("restore")["bounds"] == bounds
    desk.do(MOUSE, "drag", x=400, y=68, endX=500, endY=168)
    assert desk.window("activate")["bounds"] == bounds | {"x": 150, "y": 160}
    assert "Mousepad" in desk.do(MOUSE, "double_click", x=500, y=168)["window_title"]
    wait_until(lambda: desk.do(WINDOWS, "get_foreground")["window"]["state"] == 2)
    assert desk.window("move_to_monitor", monitorIndex=1)["bounds"] == MONITORS[1]._asdict()
    desk.window("close")
    assert desk.do(WINDOWS, "find", title="mousepad")["count"] == 0
    assert desk.refused(WINDOWS, "activate") == "WindowNotFound"


def test_what_did_not_happen_is_a_failure(desk, monkeypatch):
    assert desk.refused(WINDOWS, "resize", width=5, height=5) == "ResizeFailed"
    desk.window("resize", width=600, height=400)
    desk.do(KEYS, "type", text="unsaved")
    with monkeypatch.context() as patch:
        patch.setattr("assay.formats.desktop.x11.keymap.RESPONSE_TIMEOUT_S", 0.1)
        patch.setattr(connection, "RESPONSE_TIMEOUT_S", 1)
        freeze(desk.opened["process_id"])
        try:
            assert desk.refused(KEYS, "type", text="é") == 5
            assert desk.do(WINDOWS, "get_foreground")["window"]["is_responding"] is False
        finally:
            os.kill(desk.opened["process_id"], signal.SIGCONT)
    assert desk.refused(WINDOWS, "close") == "CloseFailed"


def test_a_program_that_freezes_while_it_holds_the_display_does_not_hang_the_tools(live, desk, monkeypatch):
    monkeypatch.setattr("assay.formats.desktop.x11.keymap.RESPONSE_TIMEOUT_S", 0.1)
    monkeypatch.setattr(connection, "RESPONSE_TIMEOUT_S", 1)
    holder = open_display(live.env["DISPLAY"], live.env["XAUTHORITY"])
    holder.grab_server()
    holder.sync()
    # If the tools do hang, this frees them, and then the keys are read and the test fails.
    rescue = threading.Timer(30, holder.close)
    rescue.start()
    try:
        assert desk.refused(KEYS, "type", text="é") == 5
        assert desk.do(WINDOWS, "get_foreground")["window"]["is_responding"] is False
    finally:
        if not rescue.finished.is_set():
            rescue.cancel()
            holder.close()
    wait_until(lambda: desk.do(WINDOWS, "get_foreground")["window"]["is_responding"])


@pytest.mark.parametrize("action", ["click", "drag"])
def test_a_program_that_is_busy_when_the_pointer_arrives_gets_the_click(live, desk, action):
    desk.window("close")
    # It opens under the pointer, and so has seen no movement yet.
    window = live.open(CALCULATOR, desk.toolbox)
    point = desk.do(UI, "locate", name="8")["point"]
    calculator = psutil.Process(window["process_id"])
    # While it is still starting, it takes the click either way.
    time.sleep(0.5)
    calculator.suspend()
    threading.Timer(0.5, calculator.resume).start()

    desk.do(MOUSE, action, **point, endX=point["x"] + 1, endY=point["y"])

    wait_until(lambda: desk.do(UI, "get_text", windowHandle=window["handle"], controlType="Document")["text"] == "8")


def test_screenshots_show_the_screen(desk):
    def shot(**arguments):
        reply = desk.do(SHOTS, "capture", **arguments)
        return reply, decode(base64.b64decode(reply["image_data"]))

    x = desk.toolbox.connection
    x.root.create_window(1300, 10, 9, 9, 0, 0, background_pixel=0x102030, override_redirect=True).map()
    desk.do(MOUSE, "move", x=1500, y=300)
    reply, whole = shot(target="all_monitors")

    assert whole.shape == (800, 2304, 3)
    assert not whole[600:, 1280:].any()
    assert list(whole[12, 1302]) == list(desk.toolbox.frame().pixels[12, 1302]) == [0x10, 0x20, 0x30]
    assert [each["x"] for each in reply["composite_metadata"]["monitors"]] == [0, 1280]
    assert (shot(target="monitor", monitorIndex=1)[1] == whole[:600, 1280:]).all()
    assert (shot(target="monitor", monitorIndex=1, includeCursor=True)[1] != whole[:600, 1280:]).any()
    assert shot(target="window", windowHandle=int(desk.handle))[0]["width"] == desk.opened["bounds"]["width"]


def test_bad_calls_get_each_tools_own_code(desk):
    region = {"target": "region", "regionX": 0, "regionY": 0}
    for tool, action, arguments, code in [
        (MOUSE, "jump", {}, "invalid_action"),
        (MOUSE, "click", {"x": 1}, "missing_required_parameter"),
        (MOUSE, "move", {"x": [], "y": 1}, "invalid_coordinates"),
        (MOUSE, "move", {"x": 99999, "y": 1}, "coordinates_out_of_bounds"),
        (MOUSE, "move", {"x": 1500, "y": 700}, "coordinates_out_of_bounds"),
        (MOUSE, "scroll", {"direction": "in"}, "invalid_scroll_direction"),
        (KEYS, "jump", {}, 1),
        (KEYS, "press", {"key": ""}, 2),
        (KEYS, "key_up", {"key": "a"}, 8),
        (KEYS, "press", {"key": "+"}, 13),
        (KEYS, "press", {"key": "a", "modifiers": "ctrl+alt"}, 13),
        (KEYS, "type", {"text": "a\0"}, 13),
        (WINDOWS, "close", {"handle": "abc"}, "InvalidHandle"),
        (WINDOWS, "close", {"handle": "9999999999999"}, "WindowNotFound"),
        (WINDOWS, "resize", {"width": 0, "height": 9}, "InvalidCoordinates"),
        (WINDOWS, "find", {"title": "(", "regex": True}, "InvalidRegexPattern"),
        (WINDOWS, "wait_for", {"title": "nothing", "timeoutMs": 10}, "Timeout"),
        (SHOTS, "capture", {"target": "monitor", "monitorIndex": -1}, "invalid_monitor_index"),
        (SHOTS, "capture", region | {"regionWidth": 0, "regionHeight": 1}, "invalid_region"),
        (SHOTS, "capture", region | {"regionWidth": 9000, "regionHeight": 9000}, "image_too_large"),
    ]:
        assert desk.refused(tool, action, **arguments) == code, (action, arguments)
    assert desk.do(KEYS, "get_keyboard_layout")["keyboard_layout"]["language_tag"] == "en-US"


def test_a_request_that_the_display_refuses_is_read_as_its_own_error(desk):
    with pytest.raises(BadValue):
        desk.toolbox.connection.display.get_keyboard_mapping(0, 1)


def test_closing_the_toolbox_releases_held_keys(desk):
    desk.do(KEYS, "key_down", key="ctrl")
    assert any(desk.toolbox.connection.display.query_keymap())
    desk.toolbox.close()
    assert not any(desk.toolbox.connection.display.query_keymap())


def test_a_frozen_window_manager_fails_window_actions(desk, live, monkeypatch):
    children = psutil.Process().children()
    (manager,) = (one for one in children if one.name() == "openbox" and one.environ()["HOME"] == live.env["HOME"])
    monkeypatch.setattr(connection, "RESPONSE_TIMEOUT_S", 0.1)
    freeze(manager.pid)
    try:
        assert desk.refused(WINDOWS, "move", x=7, y=7) == "MoveFailed"
        assert desk.refused(WINDOWS, "maximize") == desk.refused(WINDOWS, "minimize") == "StateChangeFailed"
    finally:
        manager.resume()


def test_a_cursor_that_x_refuses_is_left_out_of_a_screenshot(desk, monkeypatch):
    camera = connection.XConnection.screen_grabber

    def refusing(self, with_cursor):
        if with_cursor:
            raise mss.ScreenShotError("X11 Protocol Error")
        return camera(self, with_cursor)

    monkeypatch.setattr(connection.XConnection, "screen_grabber", refusing)

    reply = desk.do(SHOTS, "capture", target="all_monitors", includeCursor=True)

    assert "without the cursor" in reply["message"]
    assert reply["composite_metadata"]["included_cursor"] is False
