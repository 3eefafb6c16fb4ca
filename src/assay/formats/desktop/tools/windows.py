"""window_management. An action succeeds only once the window is seen to be as asked."""

import contextlib
import re
from collections.abc import Callable

from Xlib import X, Xutil

from assay import REGEX_ERRORS
from assay.formats.desktop.frames import Box
from assay.formats.desktop.tools.clients import MAXIMIZED_ATOMS, Client, State, describe, read_client, read_clients
from assay.formats.desktop.tools.connection import GONE, PATIENCE_S
from assay.formats.desktop.tools.geometry import monitor_of
from assay.formats.desktop.tools.replies import Arguments, Codes, Refusal, Reply, Tool, whole_number

# Requests from a pager are the user's own wishes, which focus-stealing prevention lets through.
_FROM_PAGER = 2
_REMOVE, _ADD = 0, 1
_ALL_FOUR_FIELDS = 0xF00
_PLACES, _SIZES, _TIMEOUTS_MS = range(-32768, 32768), range(1, 32768), range(3_600_001)
# Once the window manager has read a request, only an animation can be left to wait for.
_ANIMATION_S = 2.0


class Windows(Tool):
    name = "window_management"
    codes = Codes("InvalidAction", "MissingRequiredParameter", "InvalidParameter", "SystemError")

    def _list(self, given: Arguments) -> Reply:
        return self._listing(self._search(given, given.text("filter", ""))())

    def _find(self, given: Arguments) -> Reply:
        return self._listing(self._search(given, _title(given))())

    def _wait_for(self, given: Arguments) -> Reply:
        title, timeout_ms = _title(given), given.integer("timeoutMs", 30_000, _TIMEOUTS_MS)
        if not (found := self._x.until(self._search(given, title), timeout_ms / 1000, every_s=0.03)):
            raise Refusal("Timeout", f"Timeout: no window matching {title!r} appeared within {timeout_ms} ms")
        return self._about(found[0])

    def _get_foreground(self, given: Arguments) -> Reply:
        if not (client := read_client(self._x, self._x.active())):
            raise Refusal("WindowNotFound", "No window is in the foreground")
        return self._about(client)

    def _search(self, given: Arguments, text: str) -> Callable[[], list[Client]]:
        try:
            pattern = re.compile(text if given.flag("regex") else re.escape(text), re.IGNORECASE)
        except REGEX_ERRORS as error:
            raise Refusal("InvalidRegexPattern", f"Invalid regex pattern {text!r:.80}: {error}") from None
        everywhere = given.flag("includeAllDesktops")
        return lambda: [
            client
            for client in read_clients(self._x)
            if (everywhere or client.on_current_desktop)
            and (pattern.search(client.title) or (client.process_name and pattern.search(client.process_name)))
        ]

    def _listing(self, clients: list[Client]) -> Reply:
        return {"windows": describe(self._x, clients), "count": len(clients)}

    def _about(self, client: Client) -> Reply:
        return {"window": describe(self._x, [client])[0]}

    def _target(self, given: Arguments) -> Client:
        handle = whole_number(value := given.value("handle"))
        if handle is None or handle <= 0:
            raise Refusal("InvalidHandle", f"Invalid handle format {value!r:.80}: use a handle from list or find")
        return self._current(handle)

    def _current(self, handle: int) -> Client:
        if not (client := read_client(self._x, handle)):
            raise Refusal("WindowNotFound", f"Window not found: invalid handle {handle}, or it no longer exists")
        return client

    def _ask(self, client: Client, kind: str, *data: int) -> None:
        self._x.ask_manager(self._x.window(client.handle), kind, *data)

    def _await(self, client: Client, done: Callable[[Client], object], code: str, wish: str) -> Client:
        has_answered = self._x.await_manager()
        self._x.until(lambda: done(self._current(client.handle)), _ANIMATION_S if has_answered else 0)
        # The program may answer a change with one of its own.
        self._x.unresponsive([client.handle])
        if not done(client := self._current(client.handle)):
            x, y, width, height = client.bounds
            verb = "did not" if has_answered else "is not answering, and did not"
            now = f"{client.state.name.lower()}, {width}x{height} at ({x}, {y})"
            raise Refusal(code, f"The window manager {verb} {wish}: the window is {now}", **self._about(client))
        return client

    def _activate(self, given: Arguments) -> Reply:
        client = self._target(given)
        self._ask(client, "_NET_ACTIVE_WINDOW", _FROM_PAGER, X.CurrentTime)

        def is_active(now: Client) -> bool:
            return now.is_showing and self._x.active() == now.handle

        return self._about(self._await(client, is_active, "ActivationFailed", "activate it"))

    def _minimize(self, given: Arguments) -> Reply:
        client = self._target(given)
        self._ask(client, "WM_CHANGE_STATE", Xutil.IconicState)

        def is_minimized(now: Client) -> bool:
            return now.state == State.MINIMIZED and not now.is_showing

        return self._about(self._await(client, is_minimized, "StateChangeFailed", "minimize it"))

    def _maximize(self, given: Arguments) -> Reply:
        return self._about(self._maximized(self._target(given)))

    def _restore(self, given: Arguments) -> Reply:
        return self._about(self._restored(self._target(given)))

    def _show(self, client: Client) -> None:
        if not client.is_showing:
            self._ask(client, "_NET_ACTIVE_WINDOW", _FROM_PAGER, X.CurrentTime)

    def _maximized(self, client: Client) -> Client:
        self._show(client)
        self._ask(client, "_NET_WM_STATE", _ADD, *map(self._x.atom, MAXIMIZED_ATOMS), _FROM_PAGER)
        return self._await(client, lambda now: now.state == State.MAXIMIZED, "StateChangeFailed", "maximize it")

    def _restored(self, client: Client) -> Client:
        def is_normal(now: Client) -> bool:
            return now.state == State.NORMAL and not now.is_stretched

        if is_normal(client):
            return client
        self._show(client)
        self._ask(client, "_NET_WM_STATE", _REMOVE, self._x.atom("_NET_WM_STATE_FULLSCREEN"), 0, _FROM_PAGER)
        self._ask(client, "_NET_WM_STATE", _REMOVE, *map(self._x.atom, MAXIMIZED_ATOMS), _FROM_PAGER)
        return self._await(client, is_normal, "StateChangeFailed", "restore it")

    def _close(self, given: Arguments) -> Reply:
        client = self._target(given)
        about, before = self._about(client), self._x.clients()

        def is_gone() -> bool:
            return client.handle not in self._x.clients()

        def question() -> Client | None:
            new = (read_client(self._x, handle) for handle in self._x.clients() if handle not in before)
            return next((each for each in new if each and each.owner == client.handle), None)

        self._ask(client, "_NET_CLOSE_WINDOW", X.CurrentTime, _FROM_PAGER)
        self._x.until(lambda: is_gone() or question(), PATIENCE_S)
        self._x.await_manager()
        if not is_gone():
            why = f"it opened the dialog {dialog.title!r}" if (dialog := question()) else "it is still there"
            raise Refusal("CloseFailed", f"The window did not close: {why}", **about)
        return {**about, "message": "The window is closed"}

    def _move(self, given: Arguments) -> Reply:
        return self._arrange(given, "MoveFailed", x=_PLACES, y=_PLACES)

    def _resize(self, given: Arguments) -> Reply:
        return self._arrange(given, "ResizeFailed", width=_SIZES, height=_SIZES)

    def _set_bounds(self, given: Arguments) -> Reply:
        return self._arrange(given, "MoveFailed", x=_PLACES, y=_PLACES, width=_SIZES, height=_SIZES)

    def _arrange(self, given: Arguments, code: str, **limits: range) -> Reply:
        client = self._target(given)
        for name in limits:
            given.value(name)
        try:
            wanted = {name: given.integer(name, within=limit) for name, limit in limits.items()}
        except Refusal as refusal:
            raise Refusal("InvalidCoordinates", str(refusal)) from None
        client = self._restored(client)
        return self._about(self._placed(client, client.bounds._replace(**wanted), code))

    def _move_to_monitor(self, given: Arguments) -> Reply:
        client, number, monitors = self._target(given), given.integer("monitorIndex"), self._x.monitors()
        if not 0 <= number < len(monitors):
            raise Refusal("InvalidCoordinates", f"Invalid monitor index {number}: use 0 to {len(monitors) - 1}")
        was_maximized = client.state == State.MAXIMIZED
        client, screen = self._restored(client), monitors[number].box
        width, height = min(client.bounds.width, screen.width), min(client.bounds.height, screen.height)
        centred = Box(screen.x + (screen.width - width) // 2, screen.y + (screen.height - height) // 2, width, height)
        self._place(client, centred)

        def is_there(now: Client) -> bool:
            return monitor_of(now.bounds, monitors).number == number

        client = self._await(client, is_there, "MoveFailed", f"move it to monitor {number}")
        return self._about(self._maximized(client) if was_maximized else client)

    def _place(self, client: Client, box: Box) -> None:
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

    def _placed(self, client: Client, box: Box, code: str) -> Client:
        # A terminal can only be a whole number of characters wide and high.
        steps = [1, 1, 1, 1]
        with contextlib.suppress(*GONE):
            if (hints := self._x.window(client.handle).get_wm_normal_hints()) and hints.flags & Xutil.PResizeInc:
                steps[2:] = max(hints.width_inc, 1), max(hints.height_inc, 1)

        def fits(now: Client) -> bool:
            return all(abs(got - wanted) < step for got, wanted, step in zip(now.bounds, box, steps, strict=True))

        self._place(client, box)
        return self._await(client, fits, code, f"make it {box.width}x{box.height} at ({box.x}, {box.y})")


def _title(given: Arguments) -> str:
    if not (title := given.text("title")):
        raise Refusal("MissingRequiredParameter", "Missing required parameter: title is required, and cannot be empty")
    return title
