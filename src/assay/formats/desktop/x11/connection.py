"""The connection to an X display, and knowing when others on it have caught up with us."""

import contextlib
import io
import itertools
import os
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import mss
import Xlib.threaded  # noqa: F401 - importing it gives Xlib real locks
from Xlib import X, Xatom, display, error
from Xlib.ext import res
from Xlib.protocol import event

from assay import AssayError
from assay.formats.desktop.frames import Box, Monitor

T = TypeVar("T")

RESPONSE_TIMEOUT_S = 5.0
"""How long the window manager, or a program that must answer, may take."""
RESPONSIVE_S = 1.0
_POLL_S = 0.01

GONE = (error.BadWindow, error.BadDrawable, error.BadMatch)
"""What asking about a window raises once it has been destroyed."""

_environment_lock = threading.Lock()


class DisplayUnavailable(AssayError):
    """The display could not be reached, or the work on it was cut short."""


class XConnection:
    """A connection to an X display. It connects on first use, and again after a loss."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.name = env.get("DISPLAY", "")
        home = env.get("HOME")
        self._authority = env.get("XAUTHORITY") or (os.path.join(home, ".Xauthority") if home else os.devnull)
        self._display: Any = None
        self._grabbers: dict[bool, mss.MSS] = {}
        self._serials = itertools.count(1)
        self.interrupted = threading.Event()
        """Set from another thread to end the wait in progress."""

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[None]:
        if not self.name:
            raise DisplayUnavailable("there is no X display: DISPLAY is not set")
        try:
            yield
        except (error.DisplayError, error.ConnectionClosedError, mss.ScreenShotError, OSError) as problem:
            raise DisplayUnavailable(f"cannot connect to the X display {self.name}: {problem}") from None

    @property
    def display(self) -> Any:
        if self._display is None:
            with self._connecting():
                self._display = open_display(self.name, self._authority)
        return self._display

    @property
    def root(self) -> Any:
        return self.display.screen().root

    def screen_grabber(self, with_cursor: bool) -> mss.MSS:
        if with_cursor not in self._grabbers:
            with self._connecting(), authorised_by(self._authority):
                self._grabbers[with_cursor] = mss.MSS(display=self.name, with_cursor=with_cursor)
        return self._grabbers[with_cursor]

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            yield
        except (error.ConnectionClosedError, mss.ScreenShotError, OSError) as problem:
            self.close()
            raise DisplayUnavailable(f"lost the X display {self.name}: {problem}") from None
        except error.XError as problem:
            raise DisplayUnavailable(f"the X display {self.name} refused a request: {type(problem).__name__}") from None

    def close(self) -> None:
        for resource in (*self._grabbers.values(), self._display):
            if resource is not None:
                with contextlib.suppress(error.ConnectionClosedError, mss.ScreenShotError, OSError):
                    resource.close()
        self._grabbers, self._display = {}, None

    def monitors(self) -> tuple[Monitor, ...]:
        root = self.root
        found = root.xrandr_get_monitors().monitors if hasattr(root, "xrandr_get_monitors") else ()
        if not found:
            size = root.get_geometry()
            return (Monitor(0, Box(0, 0, size.width, size.height), is_primary=True, device_name="screen"),)
        primary = next((number for number, each in enumerate(found) if each.primary), 0)
        monitors = []
        for number, each in enumerate(found):
            box = Box(each.x, each.y, each.width_in_pixels, each.height_in_pixels)
            name = self.display.get_atom_name(each.name)
            monitors.append(Monitor(number, box, is_primary=number == primary, device_name=name))
        return tuple(monitors)

    def pointer(self) -> tuple[int, int]:
        place = self.root.query_pointer()
        return place.root_x, place.root_y

    def atom(self, name: str) -> int:
        return int(self.display.get_atom(name))

    def window(self, handle: int) -> Any:
        return self.display.create_resource_object("window", handle)

    def read(self, window: Any, name: str) -> Any:
        found = window.get_full_property(self.atom(name), X.AnyPropertyType, sizehint=1024)
        return found.value if found else b""

    def numbers(self, window: Any, name: str) -> list[int]:
        return list(self.read(window, name))

    def clients(self) -> list[int]:
        """The handles of the windows that the window manager manages, topmost first."""
        return self.numbers(self.root, "_NET_CLIENT_LIST_STACKING")[::-1] or self.numbers(self.root, "_NET_CLIENT_LIST")

    def process_of(self, handle: int) -> int:
        """The id of the process that made a window, as the X server knows it, or 0."""
        if not self.display.has_extension(res.extname):
            return 0
        found = self.display.res_query_client_ids([{"client": handle, "mask": res.LocalClientPIDMask}]).ids
        return next((int(each.value[0]) for each in found if each.value), 0)

    def window_at(self, x: int, y: int) -> int | None:
        """The handle of the window that a click at this point goes to. None for a menu or another pop-up."""
        handles = self.clients()
        with contextlib.suppress(*GONE):
            top = self.root.translate_coords(self.root, x, y).child
            if top:
                return self._frames_one_of(top, handles) or None
        return 0

    def open_menus(self) -> list[Box]:
        """Where menus and lists of choices are open. Each is a window that no window manager frames."""
        kinds = {self.atom(f"_NET_WM_WINDOW_TYPE_{kind}") for kind in ("MENU", "POPUP_MENU", "DROPDOWN_MENU", "COMBO")}
        boxes = []
        for window in self.root.query_tree().children:
            with contextlib.suppress(*GONE):
                about = window.get_attributes()
                is_pop_up = about.override_redirect and about.map_state == X.IsViewable
                if is_pop_up and kinds.intersection(self.numbers(window, "_NET_WM_WINDOW_TYPE")):
                    place = window.get_geometry()
                    boxes.append(Box(place.x, place.y, place.width, place.height))
        return boxes

    def _frames_one_of(self, frame: Any, handles: Sequence[int]) -> int:
        level = [frame]
        while level:
            if found := [window.id for window in level if window.id in handles]:
                return int(found[0])
            level = [child for window in level for child in window.query_tree().children]
        return 0

    def active(self) -> int:
        return next(iter(self.numbers(self.root, "_NET_ACTIVE_WINDOW")), 0)

    def _message(self, window: Any, kind: str, data: Sequence[int]) -> Any:
        words = [word & 0xFFFFFFFF for word in (*data, 0, 0, 0, 0, 0)[:5]]
        return event.ClientMessage(window=window, client_type=self.atom(kind), data=(32, words))

    def ask_manager(self, window: Any, kind: str, *data: int) -> None:
        mask = X.SubstructureRedirectMask | X.SubstructureNotifyMask
        self.root.send_event(self._message(window, kind, data), event_mask=mask)
        self.display.flush()

    def pause(self, seconds: float) -> None:
        if self.interrupted.wait(seconds):
            raise DisplayUnavailable("the call was cancelled")

    def until(self, probe: Callable[[], T], seconds: float, every_s: float = _POLL_S) -> T:
        """The first true value of `probe`, or its last."""
        deadline = time.monotonic() + seconds
        while not (value := probe()) and time.monotonic() < deadline:
            self.pause(every_s)
        return value

    def until_told(self, probe: Callable[[list[Any]], object], seconds: float) -> bool:
        """Like `until`, but woken by events, which `probe` is given."""
        deadline = time.monotonic() + seconds
        while not probe([self.display.next_event() for _ in range(self.display.pending_events())]):
            if time.monotonic() >= deadline:
                return False
            self.pause(0)
            if not self.display.pending_events():
                select.select([self.display], [], [], _POLL_S)
        return True

    def await_manager(self) -> bool:
        """Wait until the window manager has handled all that we have sent. False if it does not answer."""
        request = "_NET_REQUEST_FRAME_EXTENTS"
        if self.atom(request) not in self.numbers(self.root, "_NET_SUPPORTED"):
            return True
        # It takes events in order, and this is the one question that it answers without showing anything.
        probe = self.root.create_window(0, 0, 1, 1, 0, X.CopyFromParent, event_mask=X.PropertyChangeMask)
        try:
            self.ask_manager(probe, request)
            return self.until_told(
                lambda events: any(each.type == X.PropertyNotify and each.window == probe for each in events),
                RESPONSE_TIMEOUT_S,
            )
        finally:
            probe.destroy()
            self.display.flush()

    def answers_pings(self, handle: int) -> bool:
        with contextlib.suppress(*GONE):
            return bool(handle) and self.atom("_NET_WM_PING") in self.numbers(self.window(handle), "WM_PROTOCOLS")
        return False

    def unresponsive(self, handles: Sequence[int], seconds: float = RESPONSIVE_S) -> set[int]:
        """Those windows whose programs have not read, in time, all the events sent to them so far."""
        waiting = {handle for handle in handles if self.answers_pings(handle)}
        if not waiting:
            return waiting
        ping = self.atom("_NET_WM_PING")
        serial = ((os.getpid() << 10) + next(self._serials)) & 0xFFFFFFFF

        def all_answered(events: list[Any]) -> bool:
            for each in events:
                if each.type == X.ClientMessage and list(each.data[1][:2]) == [ping, serial]:
                    waiting.discard(each.data[1][2])
            waiting.intersection_update(self.clients())
            return not waiting

        # GTK answers under the one mask, and Qt under the other.
        self.root.change_attributes(event_mask=X.SubstructureNotifyMask | X.StructureNotifyMask)
        try:
            for handle in waiting:
                window = self.window(handle)
                window.send_event(self._message(window, "WM_PROTOCOLS", (ping, serial, handle)))
            self.until_told(all_answered, seconds)
        finally:
            self.root.change_attributes(event_mask=X.NoEventMask)
            self.display.flush()
        return waiting

    def settle(self) -> None:
        """Give the window manager, and then the active program, the chance to take in our input."""
        self.await_manager()
        self.unresponsive([self.active()])

    def title(self, window: Any) -> str:
        if name := self.read(window, "_NET_WM_NAME"):
            return bytes(name).decode(errors="replace")
        old = window.get_full_property(Xatom.WM_NAME, X.AnyPropertyType)
        if not old:
            return ""
        encoding = "latin-1" if old.property_type == Xatom.STRING else "utf-8"
        return bytes(old.value).decode(encoding, "replace")


@contextlib.contextmanager
def authorised_by(authority: str) -> Iterator[None]:
    """Xlib and libxcb find the cookie only through the environment, and Xlib prints warnings on stdout."""
    with _environment_lock, contextlib.redirect_stdout(io.StringIO()):
        before = os.environ.get("XAUTHORITY")
        os.environ["XAUTHORITY"] = authority
        try:
            yield
        finally:
            if before is None:
                del os.environ["XAUTHORITY"]
            else:
                os.environ["XAUTHORITY"] = before


def open_display(name: str, authority: str) -> Any:
    with authorised_by(authority):
        opened = display.Display(name)
    # python-xlib 0.33 puts RandR's errors in the place of core ones, and then cannot read a BadValue.
    opened.display.error_classes = dict(error.xerror_class)
    # Requests without a reply fail when their window has gone, and outcomes are checked anyway.
    opened.set_error_handler(lambda *_: None)
    if opened.has_extension("XTEST"):
        # Toolkits grab the server for a moment. One that freezes just then would block this connection for good.
        opened.xtest_grab_control(True)
        opened.sync()
    return opened
