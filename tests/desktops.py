"""Live private desktops for tests."""

import contextlib
import dataclasses
import os
import signal
import time
import uuid
from types import SimpleNamespace

from assay.formats.desktop import doctor
from assay.formats.desktop.fixture import open_app
from assay.formats.desktop.frames import Box
from assay.formats.desktop.x11.private_desktop import PrivateDesktop
from assay.process.interrupts import OVERRUN_SIGNAL, STOP_SIGNALS, Interrupts
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor
from harness import skip_without

APPS_TOML = """
[desktop.apps.Notepad]
command = ["mousepad", "--disable-server"]
title = "Mousepad"

[desktop.apps.Calculator]
command = ["galculator"]
title = "galculator"
"""
NOTEPAD = SimpleNamespace(name="Notepad", command=("mousepad", "--disable-server"), title="Mousepad", env={})
CALCULATOR = SimpleNamespace(name="Calculator", command=("galculator",), title="galculator", env={})
MONITORS = (Box(0, 0, 1280, 800), Box(1280, 0, 1280, 800))
# Its input ends only if pytest is killed, and nothing else looks after these desktops. It ends what has their mark.
_WATCHER = 'read _; kill $(grep -lsxz "$1" /proc/[0-9]*/environ | cut -d/ -f3)'


def require_desktop(*more):
    for program in ("Xvfb", "openbox", "dbus-daemon", doctor.BUS_LAUNCHER, "mousepad", "galculator", *more):
        if not doctor.find_program(program, os.environ):
            skip_without(program)


@dataclasses.dataclass
class Live:
    desktop: PrivateDesktop
    processes: Processes
    """For applications. Closing it leaves the desktop running."""

    @property
    def env(self):
        return self.desktop.env

    def open(self, app, toolbox, monitor=None):
        return open_app(app, self.processes, self.env, toolbox.call, monitor, 60)

    def reset(self):
        self.processes.close()
        return self.desktop.reset()


def freeze(pid):
    """Stop a program of a desktop."""
    os.kill(pid, signal.SIGSTOP)
    # Its last request may be a grab, and Xvfb holds back whatever else is waiting when it serves one.
    time.sleep(0.5)


_supervisor = []


def new_processes():
    """A process has one supervisor. pytest keeps its own signal handlers."""
    if not _supervisor:
        handlers = {number: signal.getsignal(number) for number in (*STOP_SIGNALS, OVERRUN_SIGNAL)}
        _supervisor.append(Supervisor(Interrupts()))
        signal.set_wakeup_fd(-1)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return Processes(_supervisor[0])


@contextlib.contextmanager
def live_desktop(monitors=MONITORS, env=None, show=False):
    """Gives a `Live`: `.env`, `.open(NOTEPAD, toolbox)`, `.reset()`, `.processes`."""
    require_desktop()
    mark = uuid.uuid4().hex
    with contextlib.closing(new_processes()) as watching:
        watching.start(["/bin/sh", "-c", _WATCHER, "sh", f"TEST_DESKTOP_MARK={mark}"], env=os.environ)
        marked = {**(env or os.environ), "TEST_DESKTOP_MARK": mark}
        desktop = PrivateDesktop(new_processes(), marked, SimpleNamespace(monitors=monitors), show)
        desktop.start()
        live = Live(desktop, new_processes())
        try:
            yield live
        finally:
            live.processes.close()
            desktop.stop()
