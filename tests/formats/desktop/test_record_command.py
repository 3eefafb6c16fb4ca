"""`assay desktop record`, worked as a person does: with the mouse and keys of the display that shows its window."""

import contextlib
import json
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from Xlib import X

from assay.formats.desktop.frames import Box
from assay.formats.desktop.record.keys import Key, read_key, typed_after
from assay.formats.desktop.record.snapshots import SeenWindow
from assay.formats.desktop.record.steps import steps_of
from assay.formats.desktop.record.timeline import Timeline
from assay.formats.desktop.x11.toolbox import Toolbox
from assay.model.secrets import Secrets
from desktops import APPS_TOML, live_desktop, require_desktop
from formats.desktop.test_real_applications import gtk_form
from harness import wait_until

LOGIN = ["/usr/bin/python3", str(Path(__file__).with_name("apps") / "gtk_login.py")]
CONFIG = f"""[desktop]\nwait = 3\nmonitors = ["1000x700+0+0"]\n{APPS_TOML}
[desktop.apps.Login]\ncommand = {json.dumps(LOGIN)}\n"""
PASSWORD, TOKEN = "Tr0ub4dor", "tok-4f9aK2m7"


class Person:
    """Acts on the outer display. Looks at the inner one only to know where things are."""

    def __init__(self, process, outer, inner):
        self.process, self.outer, self.inner = process, outer, inner
        (window,) = outer.call("window_management", {"action": "list"})["windows"]
        self.origin = window["client_bounds"]

    def say(self, line, until=("Added", "Not added", "Steps so far")):
        print(line, file=self.process.stdin, flush=True)
        return next(reply for reply in self.process.stdout if reply.startswith(until))

    def mouse(self, action, x, y, end=None, **more):
        left, top = self.origin["x"], self.origin["y"]
        more |= {"endX": left + end[0], "endY": top + end[1]} if end else {}
        place = {"x": left + x, "y": top + y}
        # A hand arrives before it presses. The outer tool cannot wait for a program on the inner display.
        assert self.outer.call("mouse_control", {"action": "move", **place})["success"]
        wait_until(lambda: self.inner.pointer() == (x, y))
        self.inner.connection.settle()
        assert self.outer.call("mouse_control", {"action": action, **place, **more})["success"]
        self.say("")

    def click(self, name=None, action="click", **selector):
        found = self.inner.call("ui_automation", {"action": "wait_for", "name": name, **selector})
        box = found["elements"][0]["bounds"]
        self.mouse(action, box["x"] + box["width"] // 2, box["y"] + box["height"] // 2)

    def keys(self, *parts):
        """A text is typed, and a tuple of a key and its modifiers is pressed."""
        for part in parts:
            pressed = dict(zip(("action", "key", "modifiers"), ("press", *part), strict=False))
            arguments = {"action": "type", "text": part} if isinstance(part, str) else pressed
            assert self.outer.call("keyboard_control", arguments)["success"]
        self.say("")

    def frame_of(self, title):
        return Box(**self.inner.call("window_management", {"action": "find", "title": title})["windows"][0]["bounds"])


@contextlib.contextmanager
def recording(project, *arguments):
    require_desktop("Xephyr")
    project.write("assay.toml", CONFIG)
    with live_desktop(monitors=(Box(0, 0, 1100, 800),)) as user, contextlib.closing(Toolbox(user.env)) as outer:
        env = {name: user.env[name] for name in ("DISPLAY", "XAUTHORITY")} | {"API_TOKEN": TOKEN}
        started = project.start("desktop", "record", *arguments, env=env, stdin=subprocess.PIPE)
        process = started.process
        try:
            assert process.stdout.readline().startswith("Recording."), process.stderr.read()
            manager = next(each for each in psutil.Process(process.pid).children(True) if each.name() == "openbox")
            with contextlib.closing(Toolbox(manager.environ())) as inner:
                yield Person(process, outer, inner), started
        finally:
            process.terminate()
            process.wait()
    wait_until(lambda: not project.surviving_processes())


def steps_in(path):
    return re.findall(r"(?m)^\d+\. (.*)", path.read_text())


def test_a_recording_lints_replays_and_fails_on_a_broken_application(project):
    gtk_form("3.0")
    with recording(project, "scenarios/workflow", "--app", "Notepad") as (person, started):
        person.mouse("move", 500, 350)
        person.keys("Hellp", ("backspace",), f'o "you" {TOKEN}!')
        person.keys(("backspace",), ("left",), ("left",))
        person.click("Edit")
        person.click("Select All")
        person.keys("Bye")
        assert "reads" in person.say('Text "Hello" appears in Notepad')
        assert person.say('Text "Bye" appears in Notepad') == "Added.\n"
        person.click(controlType="Document", action="right_click")
        person.keys(("escape",))
        editor = person.frame_of("Mousepad")
        person.mouse("drag", editor.x + 100, editor.y + 10, end=(110, 15))
        assert person.say("Open Login") == "Added.\n"
        person.click("Remember me")
        person.click(controlType="Edit")
        person.keys("ada", ("tab",), PASSWORD)
        person.keys(("enter",))
        person.say("Open Calculator")
        person.click("7", action="double_click")
        calculator = person.frame_of("galculator")
        person.mouse("click", calculator.x + calculator.width - 10, calculator.y + 10)
        project.write("scenarios/TC-WORKFLOW-001.md", "mine")
        said = started.finish()

    path = project / "scenarios/TC-WORKFLOW-002.md"
    steps = [step for step in steps_in(path) if not step.startswith("Wait until")]
    assert (said.exit_code, project.lines("scenarios/TC-WORKFLOW-001.md")) == (0, ["mine"])
    assert re.fullmatch(r'Call `mouse_control` with action="click", x=\d+, y=\d+, button="right"', steps.pop(8))
    assert steps == [
        "Open Notepad",
        r'Type "Hello \"you\" "',
        'Type the secret "API_TOKEN"',
        "Press Left 2 times",
        'Click the "Edit" menu item in Notepad',
        'Click the "Select All" menu item in Notepad',
        'Type "Bye"',
        'Text "Bye" appears in Notepad',
        "Press Escape",
        "Move Notepad to (10, 5)",
        "Open Login",
        'Click the "Remember me" check box in Login',
        'Click the field labelled "User" in Login',
        'Type "ada"',
        "Press Tab",
        'Type the secret "PASSWORD_1"',
        "Press Enter",
        "Open Calculator",
        'Double-click the "7" button in Calculator',
        "Close Calculator",
    ]
    assert {
        '- [ ] The text of Notepad is exactly "Bye"',
        '- [ ] The "Remember me" check box in Login is checked',
        '- [ ] Text "Welcome, ada" appears in Login',
        "- [ ] Calculator is closed",
    } <= set(project.lines(path))
    assert not any(secret in path.read_text() + said.output for secret in (PASSWORD, TOKEN))

    (project / "scenarios/TC-WORKFLOW-001.md").unlink()
    lint = project.assay("lint")
    assert (lint.exit_code, "0 errors, 0 warnings" in lint.output) == (0, True), lint
    with (project / "assay.toml").open("a") as config:
        config.write('[targets.good]\nenv = { OK = "1" }\n[targets.broken]\nenv = { WRONG = "1" }\n')
    run = project.assay("run", "--target", "all", "-j2", env={"PASSWORD_1": PASSWORD, "API_TOKEN": TOKEN})
    name = "scenarios/TC-WORKFLOW-002"
    assert (run.status_of(name, "good"), run.status_of(name, "broken")) == ("pass", "fail"), run
    assert 'Text "Welcome, ada" appears in Login' in run.case(name, "broken")["reason"]
    assert not [
        each for each in project.scratch.rglob("*") if each.is_file() and PASSWORD.encode() in each.read_bytes()
    ]


@pytest.mark.parametrize("ending", ["Ctrl-C", pytest.param("closing the window", marks=pytest.mark.long)])
def test_a_recording_that_is_broken_off_is_saved(project, ending):
    with recording(project, "TC-MOUSE-007", "--app", "Calculator") as (person, started):
        person.click("8")
        if ending == "Ctrl-C":
            started.process.send_signal(signal.SIGINT)
        else:
            (window,) = person.outer.call("window_management", {"action": "list"})["windows"]
            person.outer.call("window_management", {"action": "close", "handle": window["handle"]})
        started.process.wait(60)

    assert steps_in(project / "TC-MOUSE-007.md") == ["Open Calculator", 'Click the "8" button in Calculator']
    assert '- [ ] The text of Calculator is exactly "8"' in project.lines("TC-MOUSE-007.md")
    again = project.assay("desktop", "record", "TC-MOUSE-007")
    assert (again.exit_code, "exists already" in again.stderr) == (2, True)


def window_with(*elements):
    plain = {"name": "", "control_type": "Edit", "role": "text", "states": ["editable"], "text": ""}
    return [SeenWindow({"handle": "1", "is_foreground": True}, "App", [plain | each for each in elements])]


FORM = window_with({"states": ["editable", "focused"]}, {"role": "password text"})
TERMINAL = window_with({"role": "terminal", "text": "Password:"})
SHOWN = window_with({"label": "API key", "text": "hunter2", "states": ["editable", "focused"]})


@pytest.mark.parametrize(
    ("before", "after", "took_s", "is_written"),
    [
        pytest.param(FORM, [], 0.1, False, id="the form was gone before the next look"),
        pytest.param(FORM, window_with({"text": "hunter2"}, {"role": "password text"}), 0.1, True, id="it was shown"),
        pytest.param(TERMINAL, TERMINAL, 0.1, False, id="a terminal did not echo it"),
        pytest.param(window_with(), window_with(), 0.1, False, id="there is no tree"),
        pytest.param(window_with({}), SHOWN, 0.1, False, id="the field is labelled as a secret"),
        pytest.param(window_with({}), window_with({}), 5, False, id="a prompt could have come and gone"),
        pytest.param(window_with({}), window_with({}), 0.1, True, id="nothing could take a password"),
    ],
)
def test_text_is_written_only_if_it_cannot_be_a_password(before, after, took_s, is_written):
    timeline = Timeline()
    timeline.add_snapshot(before, 0, 0)
    timeline.entries += [*map(Key, "hunter2"), Key(name="enter"), Key(modifiers=("ctrl",))]
    timeline.add_snapshot(after, len(timeline.entries), took_s)

    assert [step.text for step in steps_of(timeline.gestures(), Secrets())] == [
        'Type "hunter2"' if is_written else 'Type the secret "PASSWORD_1"',
        "Press Enter",
        "Not recorded: pressing Ctrl+An unknown key",
    ]


def test_keys_are_read_as_their_layout_has_them():
    q, seven, dead_acute = [0x71, 0x51, 0x6CA, 0x6EA, 0x40], [0xFF95, 0xFFB7], [0xFE51]
    states = (0, X.ShiftMask, X.LockMask, X.LockMask | X.ShiftMask, X.Mod5Mask, 0x2000)

    assert "".join(read_key(q, state).character for state in states) == "qQQq@й"
    assert read_key(q, X.ControlMask | X.ShiftMask) == Key(name="q", modifiers=("ctrl", "shift"))
    assert (read_key(seven, X.Mod2Mask), read_key(seven, 0)) == (Key("7"), Key(name="home"))
    assert typed_after(f"caf{read_key(dead_acute, 0).character}", "e") == "café"
    assert read_key([0xFFE1], 0) is None
