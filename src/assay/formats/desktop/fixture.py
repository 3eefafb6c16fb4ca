"""The desktop fixture: a worker's desktop, its tool server, an independent observer, and opening applications."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from assay import AssayError, Fixture, FixtureContext
from assay.files.writing import try_lock
from assay.formats.desktop.applications import MARK_VARIABLE, Applications, Instance, Window, has_title, new_mark
from assay.formats.desktop.frames import Box, Frame
from assay.formats.desktop.options import OWN_SCREEN, SHOW
from assay.formats.desktop.settings import App, settings_of
from assay.formats.desktop.tool_server import START_S, RemoteScreen, ToolFault, ToolServer, launch_for
from assay.formats.desktop.x11.private_desktop import PrivateDesktop
from assay.process.launch import last_words
from assay.process.processes import Processes
from assay.process.programs import extra_command
from assay.process.servers import poll

if TYPE_CHECKING:
    from assay.formats.desktop.x11.toolbox import Toolbox


_TURN_EVERY_S = 0.05
_RELEASE_S = 10.0
_EXTRA_MODULES = ("numpy", "PIL", "imagecodecs", "mss", "Xlib", "jeepney", "mcp")

CallTool = Callable[[str, dict[str, Any]], dict[str, Any]]
_POLL_S = 0.02
_HANDOVER_S = 3.0


class DesktopFixture(Fixture):
    """A desktop and its tool server, kept by a worker from one scenario to the next."""

    def __init__(self, context: FixtureContext) -> None:
        given = context.target.settings if context.target else {}
        self.root = context.request.root
        self.settings = settings_of(context.request)
        self.is_local = not given.get("desktop_tools") or bool(given.get("desktop_private"))
        """Whether assay can see the desktop for itself, and start programs on it."""
        self.is_private = self.is_local and not (context.request.option(OWN_SCREEN) or self.settings.screen == "own")
        self.env: Mapping[str, str] = context.env
        self._context = context
        self._named_tools = given.get("desktop_tools")
        self._desktop: PrivateDesktop | None = None
        self._server: ToolServer | None = None
        self._toolbox: Toolbox | None = None
        self._remote: RemoteScreen | None = None

    def setup(self) -> Self:
        for name in _EXTRA_MODULES:
            if not find_spec(name):
                raise AssayError(f"desktop scenarios need the module {name}: {extra_command('desktop')}")
        context = self._context
        if self.is_private:
            show = bool(context.request.option(SHOW))
            chosen = list(context.target.env) if context.target else []
            self._desktop = PrivateDesktop(context.processes, context.env, self.settings, show=show, chosen=chosen)
            self._desktop.start()
            self.env = dict(self._desktop.env)
        elif self.is_local and not self.env.get("DISPLAY"):
            raise AssayError("there is no screen of your own to use: DISPLAY is not set", help="use a private desktop")
        return self

    def teardown(self) -> None:
        try:
            self._disconnect()
        finally:
            if self._desktop:
                self._desktop.stop()

    @property
    def schemas(self) -> dict[str, Any]:
        return self._server.schemas if self._server else {}

    @property
    def description(self) -> dict[str, Any]:
        if self.is_private:
            kind = "private"
        elif self.is_local:
            kind = "own screen"
        else:
            kind = "the tool server's"
        return {"desktop": kind, "toolServer": self._server.name if self._server else ""}

    @contextlib.contextmanager
    def turn(self, processes: Processes) -> Iterator[None]:
        """A desktop that other workers and runs may share has one mouse, so it takes one scenario at a time."""
        if self.is_private:
            yield
            return
        shared = self.env["DISPLAY"].removesuffix(".0") if self.is_local else self._named_tools
        name = f"assay-desktop-{os.getuid()}-{hashlib.sha256(repr(shared).encode()).hexdigest()[:16]}.lock"
        descriptor = os.open(os.path.join(tempfile.gettempdir(), name), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            while not try_lock(descriptor):
                processes.wait(lambda: False, _TURN_EVERY_S)
            yield
        finally:
            os.close(descriptor)

    def reset(self) -> None:
        """Make ready for a scenario. What the last one broke is started again. Raises ToolFault."""
        if self._desktop and (self._desktop.reset() or dict(self._desktop.env) != self.env):
            self._disconnect()
            self.env = dict(self._desktop.env)
        try:
            self._connect()
        except ToolFault:
            if not (self._toolbox or self._remote):
                raise
            self._disconnect()
            self._connect()

    def release_keys(self) -> None:
        """The server keeps its own list of held keys, which no reset of the desktop reaches."""
        if self._server and "keyboard_control" in self.schemas:
            self._server.call("keyboard_control", {"action": "release_all"}, _RELEASE_S)

    def call(self, tool: str, arguments: Mapping[str, Any], timeout_s: float) -> dict[str, Any]:
        assert self._server
        return self._server.call(tool, arguments, timeout_s)

    def observe(self, tool: str, arguments: Mapping[str, Any], timeout_s: float) -> dict[str, Any]:
        """A call through assay's own tools where they can see the desktop, so that the server's word is not taken."""
        if self._toolbox:
            return self._toolbox.call(tool, dict(arguments))
        return self.call(tool, arguments, timeout_s)

    def frame(self, timeout_s: float) -> Frame:
        if self._remote:
            return self._remote.frame(timeout_s)
        assert self._toolbox
        with _display_errors():
            return self._toolbox.frame()

    def pointer(self, timeout_s: float) -> tuple[int, int] | None:
        if self._remote:
            return self._remote.pointer(timeout_s)
        assert self._toolbox
        with _display_errors():
            return self._toolbox.pointer()

    def open_app(self, app: App, processes: Processes, monitor: Box, timeout_s: float, opened: Applications) -> Window:
        """Gives its window. For a local desktop only; raises AssayError."""

        assert self._toolbox
        return open_app(
            app, processes, self.env, self._toolbox.call, monitor, timeout_s=timeout_s, cwd=self.root, opened=opened
        )

    def _connect(self) -> None:
        context = self._context
        if self._server is None:
            self._server = ToolServer(launch_for(context.target, self.root, self.env), context.processes)
        self._server.connect()
        self.release_keys()
        if not self.is_local:
            self._remote = RemoteScreen(self._server, START_S)
        elif self._toolbox is None:
            from assay.formats.desktop.x11.toolbox import Toolbox

            with _display_errors():
                self._toolbox = Toolbox(self.env)
        else:
            self.pointer(START_S)

    def _disconnect(self) -> None:
        server, toolbox = self._server, self._toolbox
        self._server = self._toolbox = self._remote = None
        if toolbox:
            with contextlib.suppress(ToolFault), _display_errors():
                toolbox.close()
        if server:
            server.stop()


@contextlib.contextmanager
def _display_errors() -> Iterator[None]:
    """The libraries below have many ways of saying that the display has gone."""
    try:
        yield
    except Exception as error:
        raise ToolFault(f"the desktop cannot be seen: {error}") from error


def open_app(
    app: App,
    processes: Processes,
    env: Mapping[str, str],
    call: CallTool,
    monitor: Box | None,
    timeout_s: float,
    cwd: str | None = None,
    opened: Applications | None = None,
) -> Window:
    """Start an application, wait for its window, centre that on the monitor and activate it. `opened` is told of it."""
    opened = opened or Applications({})
    remedy = f"check `command` and `title` under [desktop.apps.{app.name}] in assay.toml"

    def manage(action: str, **arguments: Any) -> dict[str, Any]:
        reply = call("window_management", {"action": action, **arguments})
        if not reply.get("success"):
            raise AssayError(f"{app.name} could not be opened: {action} failed: {reply.get('error')}")
        return reply

    before = manage("list")["windows"]
    known = {window["handle"] for window in before}
    earlier = opened.windows_of(app, before)
    mark = new_mark()
    child = processes.start(app.command, env={**env, **app.env, MARK_VARIABLE: mark}, cwd=cwd)
    instance = Instance(app, child.pid, mark)
    others = [each for each in opened.instances if each.app.name != app.name]
    last_running = time.monotonic()
    new: list[Window] = []

    def its_window() -> Window | None:
        own = [window for window in new if instance.has_started(window)]
        if titled := [window for window in own if has_title(app, window)]:
            return titled[0]
        if own and app.title == app.name:
            return own[0]
        # A launcher may leave the window to a process that was there before, which may only show one that it has.
        has_handed_over = child.exit_code == 0 and time.monotonic() > last_running + _HANDOVER_S
        for window in new:
            if has_title(app, window) and (has_handed_over or not any(each.has_started(window) for each in others)):
                return window
        if has_handed_over and earlier and not processes.has_survivors(child):
            return earlier[0]
        return None

    def is_settled() -> object:
        nonlocal last_running
        if child.exit_code is None:
            last_running = time.monotonic()
        new[:] = [window for window in manage("list")["windows"] if window["handle"] not in known]
        return its_window() or child.exit_code

    poll(processes, is_settled, timeout_s, _POLL_S)
    window = its_window()
    if window is None and child.exit_code:
        message = f"{app.name} exited with code {child.exit_code} before it had a window"
        if said := last_words(child.stderr.text()):
            message += f": {said}"
        raise AssayError(message, help=remedy)
    if window is None:
        processes.end(child)
        message = f"{app.name} showed no window titled {app.title!r} in {timeout_s:g} s"
        if new:
            message += ", only " + ", ".join(repr(other["title"]) for other in new)
        raise AssayError(message, help=remedy)
    instance.first_window = window
    opened.instances.append(instance)
    if monitor:
        x = monitor.x + max(monitor.width - window["bounds"]["width"], 0) // 2
        y = monitor.y + max(monitor.height - window["bounds"]["height"], 0) // 2
        manage("move", handle=window["handle"], x=x, y=y)
    activated: dict[str, Any] = manage("activate", handle=window["handle"])["window"]
    return activated
