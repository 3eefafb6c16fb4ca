"""The mouse_control tool."""

import contextlib
from collections.abc import Iterator

from Xlib import X

from assay.formats.desktop.frames import Box, desktop_box, is_on_screen, overlap
from assay.formats.desktop.x11.connection import RESPONSE_TIMEOUT_S, XConnection
from assay.formats.desktop.x11.keymap import Keymap, modifiers_in
from assay.formats.desktop.x11.tool import ErrorCodes, Reply, ToolArguments, ToolError, X11Tool
from assay.formats.desktop.x11.windows import TopLevelWindow, read_client, read_clients

Point = tuple[int, int]

_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
_NOTCHES = range(10_001)
# Programs tell a drag from a click by the movements on the way.
_DRAG_STEPS = 8


class Mouse(X11Tool):
    name = "mouse_control"
    codes = ErrorCodes("invalid_action", "missing_required_parameter", "invalid_coordinates", "unexpected_error")

    def __init__(self, connection: XConnection, keymap: Keymap) -> None:
        super().__init__(connection)
        self._keymap = keymap

    def _move(self, given: ToolArguments) -> Reply:
        return self._clicks(given, self._point(given), 0, times=0)

    def _click(self, given: ToolArguments) -> Reply:
        return self._clicks(given, self._place(given), _button(given))

    def _double_click(self, given: ToolArguments) -> Reply:
        return self._clicks(given, self._place(given), _button(given), times=2)

    def _right_click(self, given: ToolArguments) -> Reply:
        return self._clicks(given, self._place(given), _BUTTONS["right"])

    def _middle_click(self, given: ToolArguments) -> Reply:
        return self._clicks(given, self._place(given), _BUTTONS["middle"])

    def _scroll(self, given: ToolArguments) -> Reply:
        direction = given.choice("direction", list(_WHEEL), "invalid_scroll_direction")
        return self._clicks(given, self._place(given), _WHEEL[direction], given.integer("amount", 1, _NOTCHES))

    def _clicks(self, given: ToolArguments, point: Point, button: int, times: int = 1) -> Reply:
        with self._modified(given):
            window = self._hover(point)
            for _ in range(times):
                self._x.display.xtest_fake_input(X.ButtonPress, button)
                self._x.display.xtest_fake_input(X.ButtonRelease, button)
        return self._outcome(window)

    def _drag(self, given: ToolArguments) -> Reply:
        start = self._point(given)
        end = self._point(given, "endX", "endY")
        button = _button(given)
        with self._modified(given):
            window = self._hover(start)
            self._x.display.xtest_fake_input(X.ButtonPress, button)
            try:
                for step in range(1, _DRAG_STEPS):
                    self._x.settle()
                    x, y = (near + (far - near) * step // _DRAG_STEPS for near, far in zip(start, end, strict=True))
                    self._x.display.xtest_fake_input(X.MotionNotify, x=x, y=y)
                self._go(end)
                self._x.settle()
                is_lost = window and not read_client(self._x, window.handle)
            finally:
                self._x.display.xtest_fake_input(X.ButtonRelease, button)
                self._x.display.sync()
        if is_lost:
            raise ToolError("window_lost_during_drag", "The window closed during the drag", **self._outcome(window))
        return self._outcome(self._window_at(end))

    @contextlib.contextmanager
    def _modified(self, given: ToolArguments) -> Iterator[None]:
        try:
            modifiers = modifiers_in(given.text("modifiers", ""))
        except ValueError as error:
            raise ToolError("invalid_action", str(error)) from None
        with self._keymap.in_use(), self._keymap.holding(modifiers):
            yield
            if modifiers:
                # The window manager may hold a click back for a moment, and the keys must be down when it lets go.
                self._x.await_manager()

    def _place(self, given: ToolArguments) -> Point:
        return self._point(given) if "x" in given or "y" in given else self._x.pointer()

    def _point(self, given: ToolArguments, x_name: str = "x", y_name: str = "y") -> Point:
        x, y = given.integer(x_name), given.integer(y_name)
        monitors = self._x.monitors()
        # X would stop at the edge, and so click something else.
        if not is_on_screen(Box(x, y, 1, 1), monitors):
            box = desktop_box(monitors)
            bounds = {"left": box.x, "top": box.y, "right": box.x + box.width, "bottom": box.y + box.height}
            raise ToolError(
                "coordinates_out_of_bounds",
                f"Coordinates ({x}, {y}) are out of bounds: no monitor shows that point",
                error_details={"valid_bounds": bounds, "provided_coordinates": {"x": x, "y": y}},
                **self._outcome(None),
            )
        return x, y

    def _hover(self, point: Point) -> TopLevelWindow | None:
        """Go to the point, ready to press. Gives the window there, which the press may close."""
        self._go(point)
        if window := self._window_at(point):
            # GTK 3 can drop a click that it reads together with the pointer's first movement.
            self._x.unresponsive([window.handle], RESPONSE_TIMEOUT_S)
        return window

    def _go(self, point: Point) -> None:
        self._x.display.xtest_fake_input(X.MotionNotify, x=point[0], y=point[1])
        if not self._x.until(lambda: self._x.pointer() == point, RESPONSE_TIMEOUT_S):
            message = f"The pointer did not reach {point}: another program holds it"
            raise ToolError("input_blocked", message, **self._outcome(None))

    def _window_at(self, point: Point) -> TopLevelWindow | None:
        spot = Box(*point, 1, 1)
        return next((each for each in read_clients(self._x) if each.is_showing and overlap(each.bounds, spot)), None)

    def _outcome(self, window: TopLevelWindow | None) -> Reply:
        x, y = self._x.pointer()
        return {"final_position": {"x": x, "y": y}, "window_title": window.title if window else None}


def _button(given: ToolArguments) -> int:
    return _BUTTONS[given.choice("button", list(_BUTTONS), "invalid_action", "left")]
