"""A private desktop shares nothing, keeps nothing between scenarios, and leaves nothing."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from assay.formats.desktop.fixture import open_app
from assay.formats.desktop.frames import Box
from assay.formats.desktop.x11.toolbox import Toolbox
from assay.model.problems import AssayError
from desktops import CALCULATOR, MONITORS, NOTEPAD, live_desktop, require_desktop
from harness import require, wait_until


@contextlib.contextmanager
def tooled(**options):
    with live_desktop(**options) as live, contextlib.closing(Toolbox(live.env)) as toolbox:
        yield live, toolbox


def titles(toolbox):
    return [window["title"] for window in toolbox.call("window_management", {"action": "list"})["windows"]]


def keys(toolbox, action, **arguments):
    assert toolbox.call("keyboard_control", {"action": action, **arguments})["success"]


def document(toolbox):
    return toolbox.call("ui_automation", {"action": "get_text", "controlType": "Document"}).get("text")


def processes_on(env):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("XAUTHORITY") == env["XAUTHORITY"] and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def remains(env):
    number = env["DISPLAY"][1:]
    files = (Path(env["HOME"]).parent, Path(f"/tmp/.X{number}-lock"), Path(f"/tmp/.X11-unix/X{number}"))
    sockets = [line for line in Path("/proc/net/unix").read_text().splitlines() if line.endswith(f"/X{number}")]
    return [*processes_on(env), *(path for path in files if path.exists()), *sockets]


def test_two_desktops_do_not_see_each_other_and_leave_nothing():
    with tooled() as (one, tools_one), tooled(env=one.env | {"WAYLAND_DISPLAY": "wayland-0"}) as (two, tools_two):
        one.open(NOTEPAD, tools_one)
        window = two.open(CALCULATOR, tools_two, MONITORS[1])

        assert (window["monitor_index"], window["is_foreground"]) == (1, True)
        assert (titles(tools_one), titles(tools_two)) == (["Untitled 1 - Mousepad"], ["galculator"])
        found = [tools.call("ui_automation", {"action": "find", "name": "7"}) for tools in (tools_one, tools_two)]
        assert [reply["success"] for reply in found] == [False, True]
        assert "WAYLAND_DISPLAY" not in two.env
        assert not [name for name, value in two.env.items() if str(Path(one.env["HOME"]).parent) in value]
        with contextlib.closing(Toolbox(one.env | {"DISPLAY": two.env["DISPLAY"]})) as without_cookie:
            assert not without_cookie.call("window_management", {"action": "list"})["success"]
        assert len(processes_on(two.env)) >= 6

    assert remains(one.env) + remains(two.env) == []


def test_nothing_of_one_scenario_is_left_for_the_next():
    with tooled() as (live, toolbox):
        display, root = toolbox.connection.display, toolbox.connection.root
        blank, pointer = toolbox.frame().pixels, toolbox.pointer()
        spare = next(code for code in range(9, 256) if not any(display.get_keyboard_mapping(code, 1)[0]))
        notepad = live.open(NOTEPAD, toolbox)
        keys(toolbox, "type", text="secret")
        keys(toolbox, "combo", key="a", modifiers="ctrl")
        keys(toolbox, "combo", key="c", modifiers="ctrl")
        wait_until(lambda: display.get_selection_owner(display.get_atom("CLIPBOARD")))
        keys(toolbox, "combo", key="d", modifiers="win")
        keys(toolbox, "press", key="capslock")
        keys(toolbox, "press", key="numlock")
        display.change_keyboard_mapping(spare, [(0xE9, 0xE9)])
        display.xtest_fake_input(2, display.keysym_to_keycode(0xFFE1))
        root.warp_pointer(5, 5)
        display.xtest_fake_input(4, 1)
        assert root.query_pointer().mask == 0x113
        note = Path(live.env["HOME"], "locked", "note.txt")
        note.parent.mkdir()
        note.touch()
        note.parent.chmod(0o500)

        assert live.desktop.reset() is False

        assert (titles(toolbox), toolbox.pointer(), root.query_pointer().mask) == ([], pointer, 0)
        assert not any(display.get_keyboard_mapping(spare, 1)[0])
        assert not note.exists()
        assert (toolbox.frame().pixels == blank).all()
        wait_until(lambda: notepad["process_id"] not in [process.pid for process in processes_on(live.env)])
        live.open(NOTEPAD, toolbox)
        keys(toolbox, "combo", key="v", modifiers="ctrl")
        keys(toolbox, "type", text="fresh é")
        wait_until(lambda: document(toolbox) == "fresh é")


@pytest.mark.parametrize("victim", ["Xvfb", "openbox", "dbus-daemon", "at-spi2-registryd", "layout"])
def test_a_reset_mends_what_a_scenario_broke(victim):
    with live_desktop() as live:
        env = dict(live.env)
        if victim == "layout":
            subprocess.run([require("setxkbmap"), "de"], env=env, check=True)
        else:
            process = next(process for process in processes_on(env) if process.name() == victim)
            process.kill()
            wait_until(lambda: process not in processes_on(env))

        assert live.reset() == (live.env != env)

        with contextlib.closing(Toolbox(live.env)) as toolbox:
            assert toolbox.connection.display.keycode_to_keysym(29, 0) == ord("y")
            live.open(NOTEPAD, toolbox)
            assert document(toolbox) == ""
    assert remains(env) + remains(live.env) == []


def test_the_usual_shortcuts_manage_windows():
    with tooled() as (live, toolbox):
        calculator, notepad = live.open(CALCULATOR, toolbox), live.open(NOTEPAD, toolbox, MONITORS[1])

        def after(key, modifiers, holds):
            keys(toolbox, "combo", key=key, modifiers=modifiers)
            wait_until(lambda: holds(toolbox.call("window_management", {"action": "get_foreground"}).get("window")))

        after("up", "win", lambda window: window["state"] == 2 and window["monitor_index"] == 1)
        after("down", "win", lambda window: window["state"] == 0)
        after("left", "win", lambda window: window["bounds"]["x"] == 1280)
        after("tab", "alt", lambda window: window and window["handle"] == calculator["handle"])
        after("f4", "alt", lambda window: window and window["handle"] == notepad["handle"])
        after("d", "win", lambda window: window is None)


def test_show_puts_the_desktop_in_a_window_of_the_users_display():
    require_desktop("Xephyr")
    monitors = (Box(0, 0, 640, 480), Box(-400, 0, 400, 300))
    with tooled() as (user, users_tools):
        with tooled(monitors=monitors, env=user.env, show=True) as (live, toolbox):
            wait_until(lambda: titles(users_tools))
            assert [each.box for each in toolbox.frame().monitors] == [Box(400, 0, 640, 480), Box(0, 0, 400, 300)]
            before = users_tools.frame().pixels
            live.open(CALCULATOR, toolbox)
            assert toolbox.call("ui_automation", {"action": "find_and_click", "name": "7"})["success"]

            wait_until(lambda: document(toolbox) == "7")
            wait_until(lambda: (users_tools.frame().pixels != before).sum() > 100_000)
            assert titles(users_tools) == [f"assay desktop {live.env['DISPLAY']}"]
        wait_until(lambda: not titles(users_tools))
        assert remains(live.env) == []


def test_a_desktop_that_cannot_start_says_why(tmp_path):
    require_desktop()
    with pytest.raises(AssayError, match="--show needs a display"), live_desktop(env={"PATH": "/usr/bin"}, show=True):
        pass
    with pytest.raises(AssayError, match=r"(?s)needs Xvfb.* xvfb openbox dbus"), live_desktop(env={"PATH": "/nowhere"}):
        pass
    (tmp_path / "openbox").write_text('#!/bin/sh\necho "no theme in $HOME" >&2; exit 3')
    (tmp_path / "openbox").chmod(0o755)
    broken = live_desktop(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    with pytest.raises(AssayError, match="openbox exited with code 3: no theme") as raised, broken:
        pass
    assert not Path(raised.value.problem.message.split()[-1]).parent.exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [(["sh", "-c", "echo broken >&2; exit 4"], "code 4 before it had a window: broken"), (["cat"], "no window titled")],
)
def test_an_application_without_a_window_of_its_own_is_not_opened(command, message):
    with tooled() as (live, toolbox):
        live.open(NOTEPAD, toolbox)
        app = SimpleNamespace(**vars(NOTEPAD) | {"command": command})

        with pytest.raises(AssayError, match=message):
            open_app(app, live.processes, live.env, toolbox.call, None, 0.5 if command == ["cat"] else 30)


def test_the_folder_goes_even_if_its_owner_is_killed():
    require_desktop()
    script = "import desktops\nwith desktops.live_desktop() as live: print(live.env['XAUTHORITY'], flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2], **pipes) as owner:
        env = {"XAUTHORITY": owner.stdout.readline().strip()}
        try:
            assert Path(env["XAUTHORITY"]).is_file()
            owner.send_signal(signal.SIGKILL)
            wait_until(lambda: not Path(env["XAUTHORITY"]).parent.exists())
        finally:
            # Under the real command, the fork server does this.
            for process in processes_on(env):
                with contextlib.suppress(psutil.Error):
                    process.terminate()


def test_doctor_names_the_packages_that_are_missing(project):
    output = project.assay("doctor", env={"PATH": str(Path(sys.executable).parent)}).output

    for package in ("xvfb", "openbox", "xserver-xephyr", "tesseract-ocr"):
        assert f"install {package}" in output
