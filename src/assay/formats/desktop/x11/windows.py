"""Top-level windows, and the window_management tool. An action succeeds only once its effect is seen."""

import contextlib
import enum
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psutil
from Xlib import X, Xutil

from assay.formats.desktop.frames import Box, monitor_of, overlap
from assay.formats.desktop.x11.connection import GONE, RESPONSE_TIMEOUT_S, XConnection
from assay.formats.desktop.x11.tool import ErrorCodes, Reply, ToolArguments, ToolError, X11Tool, whole_number

MAXIMIZED_ATOMS = ("_NET_WM_STATE_MAXIMIZED_VERT", "_NET_WM_STATE_MAXIMIZED_HORZ")
_SHELL_WINDOW_TYPES = ("_NET_WM_WINDOW_TYPE_DESKTOP", "_NET_WM_WINDOW_TYPE_DOCK")
_EVERY_DESKTOP = 0xFFFFFFFF

# Requests from a pager are the user's own wishes, which focus-stealing prevention lets through.
_FROM_PAGER = 2
_REMOVE, _ADD = 0, 1
_ALL_FOUR_FIELDS = 0xF00
_PLACES, _SIZES, _TIMEOUTS_MS = range(-32768, 32768), range(1, 32768), range(3_600_001)
# Once the window manager has read a request, only an animation can be left to wait for.
_ANIMATION_S = 2.0


class WindowState(enum.IntEnum):
    NORMAL = 0
    MINIMIZED = 1
    MAXIMIZED = 2
    HIDDEN = 3


class TopLevelWindow(NamedTuple):
    handle: int
    title: str
    class_name: str
    process_id: int
    process_name: str
    is_elevated: bool
    bounds: Box
    """What one sees: with the frame, without a shadow."""
    inner: Box
    """The program's own window."""
    shadow: tuple[int, int]
    """How far that reaches beyond `bounds`, to the left and above, when the program draws its own frame."""
    state: WindowState
    is_showing: bool
    is_stretched: bool
    """Maximized in either direction or full screen, perhaps while minimized."""
    on_current_desktop: bool
    owner: int
    """The window that it is a dialog of, or 0."""


def read_clients(x: XConnection) -> list[TopLevelWindow]:
    """Topmost first."""
    return [client for handle in x.clients() if (client := _read_if_there(x, handle))]


def read_client(x: XConnection, handle: int) -> TopLevelWindow | None:
    return _read_if_there(x, handle) if handle in x.clients() else None


def _read_if_there(x: XConnection, handle: int) -> TopLevelWindow | None:
    with contextlib.suppress(*GONE):
        window = x.window(handle)
        if not {x.atom(name) for name in _SHELL_WINDOW_TYPES}.intersection(x.numbers(window, "_NET_WM_WINDOW_TYPE")):
            return _read(x, window)
    return None


def _read(x: XConnection, window: Any) -> TopLevelWindow:
    def first(name: str, of: Any = window, default: int = 0) -> int:
        return next(iter(x.numbers(of, name)), default)

    size, origin = window.get_geometry(), x.root.translate_coords(window, 0, 0)
    frame, shadow = (
        [*x.numbers(window, name), 0, 0, 0, 0][:4] for name in ("_NET_FRAME_EXTENTS", "_GTK_FRAME_EXTENTS")
    )
    left, right, top, bottom = (outer - inner for outer, inner in zip(frame, shadow, strict=True))
    states = x.numbers(window, "_NET_WM_STATE")
    maximized = [x.atom(name) in states for name in MAXIMIZED_ATOMS]
    is_full_screen = x.atom("_NET_WM_STATE_FULLSCREEN") in states
    is_showing = window.get_attributes().map_state == X.IsViewable
    if x.atom("_NET_WM_STATE_HIDDEN") in states or (not is_showing and first("_NET_SHOWING_DESKTOP", x.root)):
        state = WindowState.MINIMIZED
    elif not is_showing:
        state = WindowState.HIDDEN
    elif all(maximized) or is_full_screen:
        state = WindowState.MAXIMIZED
    else:
        state = WindowState.NORMAL
    desktop = first("_NET_WM_DESKTOP", default=_EVERY_DESKTOP)
    # Tk does not say which process it is.
    pid = first("_NET_WM_PID") or x.process_of(window.id)
    process_name, is_elevated = _process(pid)
    return TopLevelWindow(
        handle=window.id,
        title=x.title(window),
        class_name=bytes(x.read(window, "WM_CLASS")).rstrip(b"\0").rpartition(b"\0")[2].decode(errors="replace"),
        process_id=pid,
        process_name=process_name,
        is_elevated=is_elevated,
        bounds=Box(origin.x - left, origin.y - top, size.width + left + right, size.height + top + bottom),
        inner=Box(origin.x, origin.y, size.width, size.height),
        shadow=(shadow[0], shadow[2]),
        state=state,
        is_showing=is_showing,
        is_stretched=any(maximized) or is_full_screen,
        on_current_desktop=desktop in (_EVERY_DESKTOP, first("_NET_CURRENT_DESKTOP", x.root)),
        owner=first("WM_TRANSIENT_FOR"),
    )


def _process(pid: int) -> tuple[str, bool]:
    """Its name, and whether it runs as root while we do not."""
    if pid:
        with contextlib.suppress(psutil.Error, OverflowError):
            process = psutil.Process(pid)
            return process.name(), process.uids().effective == 0 != os.geteuid()
    return "", False


def describe_windows(x: XConnection, clients: Sequence[TopLevelWindow]) -> list[dict[str, Any]]:
    """As replies give them."""
    hung = x.unresponsive([client.handle for client in clients])
    monitors, active = x.monitors(), x.active()
    return [
        {
            "handle": str(client.handle),
            "title": client.title,
            "class_name": client.class_name,
            "process_name": client.process_name,
            "process_id": client.process_id,
            "bounds": client.bounds._asdict(),
            "client_bounds": (overlap(client.inner, client.bounds) or client.inner)._asdict(),
            "is_dialog": bool(client.owner),
            "state": int(client.state),
            "monitor_index": monitor_of(client.bounds, monitors).number,
            "is_foreground": client.handle == active,
            "is_responding": client.handle not in hung,
            "takes_pings": x.answers_pings(client.handle),
            "is_elevated": client.is_elevated,
            "is_uwp": False,
            "on_current_desktop": client.on_current_desktop,
        }
        for client in clients
    ]


class Windows(X11Tool):
    name = "window_management"
    codes = ErrorCodes("InvalidAction", "MissingRequiredParameter", "InvalidParameter", "SystemError")

    def _list(self, given: ToolArguments) -> Reply:
        return self._listing(self._search(given, given.text("filter", ""))())

    def _find(self, given: ToolArguments) -> Reply:
        return self._listing(self._search(given, _title(given))())

    def _wait_for(self, given: ToolArguments) -> Reply:
        title, timeout_ms = _title(given), given.integer("timeoutMs", 30_000, _TIMEOUTS_MS)
        if not (found := self._x.until(self._search(given, title), timeout_ms / 1000, every_s=0.03)):
            raise ToolError("Timeout", f"Timeout: no window matching {title!r} appeared within {timeout_ms} ms")
        return self._about(found[0])

    def _get_foreground(self, given: ToolArguments) -> Reply:
        if not (client := read_client(self._x, self._x.active())):
            raise ToolError("WindowNotFound", "No window is in the foreground")
        return self._about(client)

    def _search(self, given: ToolArguments, text: str) -> Callable[[], list[TopLevelWindow]]:
        try:
            pattern = re.compile(text if given.flag("regex") else re.escape(text), re.IGNORECASE)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise ToolError("InvalidRegexPattern", f"Invalid regex pattern {text!r:.80}: {error}") from None
        everywhere = given.flag("includeAllDesktops")
        return lambda: [
            client
            for client in read_clients(self._x)
            if (everywhere or client.on_current_desktop)
            and (pattern.search(client.title) or (client.process_name and pattern.search(client.process_name)))
        ]

    def _listing(self, clients: list[TopLevelWindow]) -> Reply:
        return {"windows": describe_windows(self._x, clients), "count": len(clients)}

    def _about(self, client: TopLevelWindow) -> Reply:
        return {"window": describe_windows(self._x, [client])[0]}

    def _target(self, given: ToolArguments) -> TopLevelWindow:
        value = given.value("handle")
        handle = whole_number(value)
        if handle is None or handle <= 0:
            raise ToolError("InvalidHandle", f"Invalid handle format {value!r:.80}: use a handle from list or find")
        return self._current(handle)

    def _current(self, handle: int) -> TopLevelWindow:
        if not (client := read_client(self._x, handle)):
            raise ToolError("WindowNotFound", f"Window not found: invalid handle {handle}, or it no longer exists")
        return client

    def _ask(self, client: TopLevelWindow, kind: str, *data: int) -> None:
        self._x.ask_manager(self._x.window(client.handle), kind, *data)

    def _await(
        self, client: TopLevelWindow, done: Callable[[TopLevelWindow], object], code: str, wish: str
    ) -> TopLevelWindow:
        has_answered = self._x.await_manager()
        self._x.until(lambda: done(self._current(client.handle)), _ANIMATION_S if has_answered else 0)
        # The program may answer a change with one of its own.
        self._x.unresponsive([client.handle])
        client = self._current(client.handle)
        if not done(client):
            x, y, width, height = client.bounds
            verb = "did not" if has_answered else "is not answering, and did not"
            now = f"{client.state.name.lower()}, {width}x{height} at ({x}, {y})"
            raise ToolError(code, f"The window manager {verb} {wish}: the window is {now}", **self._about(client))
        return client

    def _activate(self, given: ToolArguments) -> Reply:
        client = self._target(given)
        self._ask(client, "_NET_ACTIVE_WINDOW", _FROM_PAGER, X.CurrentTime)

        def is_active(now: TopLevelWindow) -> bool:
            return now.is_showing and self._x.active() == now.handle

        return self._about(self._await(client, is_active, "ActivationFailed", "activate it"))

    def _minimize(self, given: ToolArguments) -> Reply:
        client = self._target(given)
        self._ask(client, "WM_CHANGE_STATE", Xutil.IconicState)

        def is_minimized(now: TopLevelWindow) -> bool:
            return now.state == WindowState.MINIMIZED and not now.is_showing

        return self._about(self._await(client, is_minimized, "StateChangeFailed", "minimize it"))

    def _maximize(self, given: ToolArguments) -> Reply:
        return self._about(self._maximized(self._target(given)))

    def _restore(self, given: ToolArguments) -> Reply:
        return self._about(self._restored(self._target(given)))

    def _show(self, client: TopLevelWindow) -> None:
        if not client.is_showing:
            self._ask(client, "_NET_ACTIVE_WINDOW", _FROM_PAGER, X.CurrentTime)

    def _maximized(self, client: TopLevelWindow) -> TopLevelWindow:
        self._show(client)
        self._ask(client, "_NET_WM_STATE", _ADD, *map(self._x.atom, MAXIMIZED_ATOMS), _FROM_PAGER)
        return self._await(client, lambda now: now.state == WindowState.MAXIMIZED, "StateChangeFailed", "maximize it")

    def _restored(self, client: TopLevelWindow) -> TopLevelWindow:
        def is_normal(now: TopLevelWindow) -> bool:
            return now.state == WindowState.NORMAL and not now.is_stretched

        if is_normal(client):
            return client
        self._show(client)
        self._ask(client, "_NET_WM_STATE", _REMOVE, self._x.atom("_NET_WM_STATE_FULLSCREEN"), 0, _FROM_PAGER)
        self._ask(client, "_NET_WM_STATE", _REMOVE, *map(self._x.atom, MAXIMIZED_ATOMS), _FROM_PAGER)
        return self._await(client, is_normal, "StateChangeFailed", "restore it")

    def _close(self, given: ToolArguments) -> Reply:
        client = self._target(given)
        about, before = self._about(client), self._x.clients()

        def is_gone() -> bool:
            return client.handle not in self._x.clients()

        def question() -> TopLevelWindow | None:
            new = (read_client(self._x, handle) for handle in self._x.clients() if handle not in before)
            return next((each for each in new if each and each.owner == client.handle), None)

        self._ask(client, "_NET_CLOSE_WINDOW", X.CurrentTime, _FROM_PAGER)
        self._x.until(lambda: is_gone() or question(), RESPONSE_TIMEOUT_S)
        self._x.await_manager()
        if not is_gone():
            dialog = question()
            why = f"it opened the dialog {dialog.title!r}" if dialog else "it is still there"
            raise ToolError("CloseFailed", f"The window did not close: {why}", **about)
        return {**about, "message": "The window is closed"}

    def _move(self, given: ToolArguments) -> Reply:
        return self._arrange(given, "MoveFailed", x=_PLACES, y=_PLACES)

    def _resize(self, given: ToolArguments) -> Reply:
        return self._arrange(given, "ResizeFailed", width=_SIZES, height=_SIZES)

    def _set_bounds(self, given: ToolArguments) -> Reply:
        return self._arrange(given, "MoveFailed", x=_PLACES, y=_PLACES, width=_SIZES, height=_SIZES)

    def _arrange(self, given: ToolArguments, code: str, **limits: range) -> Reply:
        client = self._target(given)
        for name in limits:
            given.value(name)
        try:
            wanted = {name: given.integer(name, within=limit) for name, limit in limits.items()}
        except ToolError as refusal:
            raise ToolError("InvalidCoordinates", str(refusal)) from None
        client = self._restored(client)
        return self._about(self._placed(client, client.bounds._replace(**wanted), code))

    def _move_to_monitor(self, given: ToolArguments) -> Reply:
        client = self._target(given)
        number = given.integer("monitorIndex")
        monitors = self._x.monitors()
        if not 0 <= number < len(monitors):
            raise ToolError("InvalidCoordinates", f"Invalid monitor index {number}: use 0 to {len(monitors) - 1}")
        was_maximized = client.state == WindowState.MAXIMIZED
        client, screen = self._restored(client), monitors[number].box
        width, height = min(client.bounds.width, screen.width), min(client.bounds.height, screen.height)
        centred = Box(screen.x + (screen.width - width) // 2, screen.y + (screen.height - height) // 2, width, height)
        self._place(client, centred)

        def is_there(now: TopLevelWindow) -> bool:
            return monitor_of(now.bounds, monitors).number == number

        client = self._await(client, is_there, "MoveFailed", f"move it to monitor {number}")
        return self._about(self._maximized(client) if was_maximized else client)

    def _place(self, client: TopLevelWindow, box: Box) -> None:
        # The position is the frame's, but the size is that of what it holds.
        self._ask(
            client,
            "_NET_MOVERESIZE_WINDOW",
            X.NorthWestGravity | _ALL_FOUR_FIELDS | _FROM_PAGER << 12,
            box.x - client.shadow[0],
            box.y - client.shadow[1],
            max(box.width - client.bounds.width + client.inner.width, 1),
            max(box.height - client.bounds.height + client.inner.height, 1),
        )

    def _placed(self, client: TopLevelWindow, box: Box, code: str) -> TopLevelWindow:
        # A terminal can only be a whole number of characters wide and high.
        steps = [1, 1, 1, 1]
        with contextlib.suppress(*GONE):
            hints = self._x.window(client.handle).get_wm_normal_hints()
            if hints and hints.flags & Xutil.PResizeInc:
                steps[2:] = max(hints.width_inc, 1), max(hints.height_inc, 1)

        def fits(now: TopLevelWindow) -> bool:
            return all(abs(got - wanted) < step for got, wanted, step in zip(now.bounds, box, steps, strict=True))

        self._place(client, box)
        return self._await(client, fits, code, f"make it {box.width}x{box.height} at ({box.x}, {box.y})")


def _title(given: ToolArguments) -> str:
    if not (title := given.text("title")):
        raise ToolError(
            "MissingRequiredParameter", "Missing required parameter: title is required, and cannot be empty"
        )
    return title
