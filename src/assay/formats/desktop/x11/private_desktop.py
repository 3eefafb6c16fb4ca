"""A desktop of our own: X server, window manager, session bus, accessibility bus and home."""

from __future__ import annotations

import contextlib
import os
import random
import re
import secrets
import socket
import struct
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from assay import AssayError
from assay.files.writing import remove_tree
from assay.formats.desktop import doctor
from assay.formats.desktop.frames import Box
from assay.formats.desktop.settings import DesktopSettings
from assay.formats.desktop.x11 import session_config
from assay.process.capture import Lines
from assay.process.launch import last_words
from assay.process.processes import Processes
from assay.process.servers import poll
from assay.process.supervisor import Child

if TYPE_CHECKING:
    from assay.formats.desktop.x11.display_reset import DisplayResetter


START_S = 30.0
RESET_S = 10.0
_POLL_S = 0.005
_NUMBERS_TRIED = 5
# A socket's path has room for about 100 bytes, and the accessibility bus puts it unescaped in an address and a command.
_PLAIN_FOLDER = re.compile(r"[A-Za-z0-9_./-]{1,50}")
# Its input ends when we do, so the folder goes even if we are killed.
_CLEANUP_SCRIPT = 'trap : TERM INT HUP; read _; trap "" TERM INT HUP; rm -rf -- "$1"'

_FAMILY_LOCAL, _FAMILY_ANY = 256, 65535


class PrivateDesktop:
    def __init__(
        self,
        processes: Processes,
        env: Mapping[str, str],
        settings: DesktopSettings,
        show: bool = False,
        chosen: Collection[str] = (),
    ) -> None:
        self.env: dict[str, str] = {}
        """The whole environment for a program on this desktop. A restart gives it another DISPLAY."""
        self._processes = processes
        self._outer = dict(env)
        self._show = show
        self._chosen = chosen
        self._monitors = _from_origin(settings.monitors)
        self._paths: dict[str, str] = {}
        self._number = 0
        self._services: dict[str, Child] = {}
        self._resetter: DisplayResetter | None = None
        self._cleanup = contextlib.ExitStack()

    def start(self) -> None:
        self._server = _server_program(self._show, self._outer)
        self._paths = doctor.require([self._server, "openbox", "dbus-daemon", doctor.BUS_LAUNCHER], self._outer)
        try:
            self._make_folder()
            self._start_on_a_free_display()
            self._start_session()
        except BaseException:
            self.stop()
            raise

    def reset(self) -> bool:
        """Leave nothing of the last scenario. True if that took a restart: connections to the desktop are then dead."""
        restarted = not self._reset_in_place()
        if restarted:
            self._start_on_a_free_display()
            self._start_session()
        return restarted

    def stop(self) -> None:
        with self._cleanup:
            self._stop_services()

    def _make_folder(self) -> None:
        parent = tempfile.gettempdir()
        if not _PLAIN_FOLDER.fullmatch(parent):
            parent = "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="assay-desktop-", dir=parent))
        self._cleanup.callback(remove_tree, str(self._folder))
        cleaner = self._processes.start(["/bin/sh", "-c", _CLEANUP_SCRIPT, "sh", str(self._folder)], env=self._outer)
        self._cleanup.callback(self._processes.end, cleaner)
        self._cleanup.callback(self._processes.close_stdin, cleaner)

    def _start_on_a_free_display(self) -> None:
        for _ in range(_NUMBERS_TRIED):
            self._stop_services()
            self._number = _pick_display_number(other_than=self._number)
            self.env = session_config.environment(self._outer, self._folder, self._number, self._chosen)
            _write_authority(self.env["XAUTHORITY"], self._number)
            if self._start_server():
                return
            if self._services[self._server].exit_code is None:
                break
        raise self._failure(self._server)

    def _start_server(self) -> bool:
        width = max(box.x + box.width for box in self._monitors)
        height = max(box.y + box.height for box in self._monitors)
        session_config.write_session_files(self._folder, self.env)
        arguments = _server_arguments(self._show, self._number, width, height, self.env["XAUTHORITY"])
        # Xephyr is a client of the user's display.
        server = self._launch(self._server, arguments, self._outer if self._show else self.env)
        return self._processes.read_line(server, START_S) is not None

    def _start_session(self) -> None:
        from assay.formats.desktop.x11.display_reset import DisplayResetter

        bus = self._launch("dbus-daemon", ["--nofork", "--print-address", f"--config-file={self._folder}/bus.conf"])
        self._resetter = DisplayResetter(self.env, self._monitors)
        self._launch("openbox", ["--sm-disable", "--config-file", str(self._folder / "openbox.xml")])
        if self._processes.read_line(bus, START_S) is None:
            raise self._failure("dbus-daemon")
        # Its own settings stay in memory, so that it has nothing in the home that a reset empties.
        self._launch(
            doctor.BUS_LAUNCHER, ["--launch-immediately", "--a11y=1"], self.env | {"GSETTINGS_BACKEND": "memory"}
        )
        if not self._wait(self._accessibility_answers, START_S):
            raise self._failure(doctor.BUS_LAUNCHER)
        if not self._resetter.manager_answers(lambda done: self._wait(done, START_S)):
            raise self._failure("openbox")
        self._resetter.reset()

    def _launch(self, name: str, arguments: list[str], env: Mapping[str, str] | None = None) -> Child:
        argv = [self._paths[name], *arguments]
        self._services[name] = self._processes.start(argv, env=env or self.env, cwd="/", stdout=Lines(1 << 20))
        return self._services[name]

    def _accessibility_answers(self) -> bool:
        from assay.formats.desktop.x11.atspi import AccessibilityBus, BusError

        try:
            with contextlib.closing(AccessibilityBus(self.env)) as bus:
                bus.applications()
        except BusError:
            return False
        return True

    def _dead_services(self) -> list[str]:
        self._processes.refresh()
        return [name for name, child in self._services.items() if child.exit_code is not None]

    def _wait(self, done: Callable[[], object], timeout_s: float) -> bool:
        """False if a service has died, or time ran out."""
        return (
            poll(self._processes, lambda: done() or self._dead_services(), timeout_s, _POLL_S)
            and not self._dead_services()
        )

    def _reset_in_place(self) -> bool:
        from assay.formats.desktop.x11.display_reset import X_FAULTS

        resetter = self._resetter
        if resetter is None or self._dead_services():
            return False
        try:
            if resetter.was_rebuilt() or not self._wait(resetter.kill_clients, RESET_S):
                return False
            resetter.reset()
            if not resetter.manager_answers(lambda done: self._wait(done, RESET_S)):
                return False
        except X_FAULTS:
            return False
        session_config.renew_home(self._folder)
        return self._accessibility_answers()

    def _stop_services(self) -> None:
        if self._resetter:
            self._resetter.close()
            self._resetter = None
        while self._services:
            self._processes.end(self._services.popitem()[1])

    def _failure(self, awaited: str) -> AssayError:
        name = next(iter(self._dead_services()), awaited)
        child = self._services[name]
        message = f"the private desktop did not start: {name} "
        if child.exit_code is None:
            message += f"was not ready in {START_S:g} s"
        else:
            message += f"exited with code {child.exit_code}"
        if said := last_words(child.stderr.text()):
            message += f": {said}"
        remedy = "check that DISPLAY can be opened" if name == "Xephyr" else "run `assay doctor`"
        return AssayError(message, help=remedy)


def _from_origin(monitors: Sequence[Box]) -> list[Box]:
    """X has no negative coordinates."""
    left, top = min(box.x for box in monitors), min(box.y for box in monitors)
    return [box._replace(x=box.x - min(left, 0), y=box.y - min(top, 0)) for box in monitors]


def _server_program(show: bool, env: Mapping[str, str]) -> str:
    if show and not env.get("DISPLAY"):
        raise AssayError("--show needs a display to show the desktop on", help="set DISPLAY, or leave out --show")
    return "Xephyr" if show else "Xvfb"


def _server_arguments(show: bool, number: int, width: int, height: int, authority: str) -> list[str]:
    """The server prints its number when it is ready. It has an abstract socket only, so it can leave no file."""
    size = f"{width}x{height}x24"
    screen = ["-screen", "0", size]
    if show:
        screen = ["-title", f"assay desktop :{number}", "-no-host-grab", "-screen", size]
    listening = ["-displayfd", "1", "-auth", authority, "-nolisten", "tcp", "-nolisten", "unix"]
    return [f":{number}", *screen, *listening, "-noreset", "-dpi", "96", "-s", "0", "-br"]


def _pick_display_number(other_than: int) -> int:
    """Far from the numbers of people's displays, whose sockets a container may see without their servers."""
    while True:
        number = random.SystemRandom().randrange(1000, 30000)
        if number != other_than and not os.path.lexists(f"/tmp/.X11-unix/X{number}"):
            return number


def _write_authority(path: str, number: int) -> None:
    fields = (socket.gethostname().encode(), str(number).encode(), b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    entry = b"".join(struct.pack(">H", len(field)) + field for field in fields)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.writelines(struct.pack(">H", family) + entry for family in (_FAMILY_LOCAL, _FAMILY_ANY))
