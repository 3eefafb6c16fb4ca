"""Laying out a private display, and putting it back as it was."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from Xlib import XK, X, Xatom, error
from Xlib.ext import xtest
from Xlib.protocol import rq
from Xlib.protocol.event import ClientMessage

from assay.formats.desktop.frames import Box
from assay.formats.desktop.x11.connection import open_display

X_FAULTS = (error.XError, error.ConnectionClosedError, error.DisplayError, OSError)
_FIRST_KEYCODE, _KEYCODES = 8, 248
_BUTTONS = range(1, 10)
_LOCKS = {X.LockMask: XK.XK_Caps_Lock, X.Mod2Mask: XK.XK_Num_Lock}


class _SetMonitor(rq.Request):
    """RandR 1.5's RRSetMonitor. python-xlib 0.33 cannot encode its own."""

    _request = rq.Struct(
        *(rq.Card8("opcode"), rq.Opcode(43), rq.RequestLength(), rq.Window("window")),
        *(rq.Card32("name"), rq.Bool("primary"), rq.Bool("automatic"), rq.LengthOf("outputs", 2)),
        *(rq.Int16("x"), rq.Int16("y"), rq.Card16("width"), rq.Card16("height")),
        *(rq.Card32("width_mm"), rq.Card32("height_mm"), rq.List("outputs", rq.Card32Obj)),
    )


class DisplayResetter:
    """Lays out a private display's monitors, and restores its windows, keys and clipboard between scenarios."""

    def __init__(self, env: Mapping[str, str], monitors: Sequence[Box]) -> None:
        self._display = open_display(env["DISPLAY"], env["XAUTHORITY"])
        self._root = self._display.screen().root
        self._monitors = monitors
        self._lay_out_monitors()
        # On a busy machine a key would otherwise repeat between its press and its release.
        self._display.change_keyboard_control(auto_repeat_mode=X.AutoRepeatModeOff)
        self._keymap = self._read_keymap()
        self._layout = self._read_layout()

    def close(self) -> None:
        with contextlib.suppress(*X_FAULTS):
            self._display.close()

    def _lay_out_monitors(self) -> None:
        outputs = self._root.xrandr_get_screen_resources().outputs
        for index, box in enumerate(self._monitors):
            _SetMonitor(
                display=self._display.display,
                opcode=self._display.display.get_extension_major("RANDR"),
                window=self._root,
                name=self._display.get_atom(f"DISPLAY{index + 1}"),
                primary=index == 0,
                automatic=False,
                # An output that no monitor claims would count as one more, covering the whole screen.
                outputs=outputs if index == 0 else [],
                width_mm=round(box.width * 25.4 / 96),
                height_mm=round(box.height * 25.4 / 96),
                **box._asdict(),
            )
        self._display.sync()

    def _read_keymap(self) -> list[tuple[int, ...]]:
        return [tuple(row) for row in self._display.get_keyboard_mapping(_FIRST_KEYCODE, _KEYCODES)]

    def _read_layout(self) -> object:
        monitors = self._root.xrandr_get_monitors().monitors
        return (
            [(each.x, each.y, each.width_in_pixels, each.height_in_pixels, each.primary) for each in monitors],
            self._property(self._root, "_XKB_RULES_NAMES"),
            [list(keys) for keys in self._display.get_modifier_mapping()],
        )

    def was_rebuilt(self) -> bool:
        """Whether the monitors or the keyboard layout have changed, which only a new server undoes for sure."""
        return self._read_layout() != self._layout

    def _property(self, window: Any, name: str) -> list[int]:
        found = window.get_full_property(self._display.get_atom(name), X.AnyPropertyType)
        return list(found.value) if found else []

    def _tell_manager(self, window: Any, message: str) -> None:
        event = ClientMessage(window=window, client_type=self._display.get_atom(message), data=(32, [0] * 5))
        self._root.send_event(event, event_mask=X.SubstructureRedirectMask | X.SubstructureNotifyMask)

    def manager_answers(self, wait: Callable[[Callable[[], object]], bool]) -> bool:
        """Whether the window manager deals with a request, and so has dealt with all before it."""
        probe = self._root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)

        def answered() -> object:
            self._tell_manager(probe, "_NET_REQUEST_FRAME_EXTENTS")
            return self._property(probe, "_NET_FRAME_EXTENTS")

        in_time = wait(answered)
        probe.destroy()
        self._display.sync()
        return in_time

    def kill_clients(self) -> bool:
        """Cut off every program that has a window. True once there was none."""
        owner_bits = ~self._display.display.info.resource_id_mask
        manager = [window & owner_bits for window in self._property(self._root, "_NET_SUPPORTING_WM_CHECK")]
        windows = self._property(self._root, "_NET_CLIENT_LIST")
        for window in self._root.query_tree().children:
            with contextlib.suppress(error.XError):
                if window.id & owner_bits not in manager and window.get_attributes().map_state == X.IsViewable:
                    windows.append(window.id)
        for window in windows:
            self._display.create_resource_object("window", window).kill_client()
        self._display.sync()
        return not windows

    def reset(self) -> None:
        self._release_input()
        self._restore_keymap()
        holder = self._root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
        for selection in (Xatom.PRIMARY, Xatom.SECONDARY, self._display.get_atom("CLIPBOARD")):
            holder.set_selection_owner(selection, X.CurrentTime)
        holder.destroy()
        self._root.delete_property(Xatom.CUT_BUFFER0)
        self._tell_manager(self._root, "_NET_SHOWING_DESKTOP")
        primary = self._monitors[0]
        self._root.warp_pointer(primary.x + primary.width // 2, primary.y + primary.height // 2)
        self._display.sync()
        while self._display.pending_events():
            self._display.next_event()

    def _release_input(self) -> None:
        held = self._display.query_keymap()
        for keycode in range(_FIRST_KEYCODE, _FIRST_KEYCODE + _KEYCODES):
            if held[keycode // 8] >> (keycode % 8) & 1:
                xtest.fake_input(self._display, X.KeyRelease, keycode)
        for button in _BUTTONS:
            xtest.fake_input(self._display, X.ButtonRelease, button)
        state = self._root.query_pointer().mask
        for mask, keysym in _LOCKS.items():
            if state & mask:
                for event in (X.KeyPress, X.KeyRelease):
                    xtest.fake_input(self._display, event, self._display.keysym_to_keycode(keysym))

    def _restore_keymap(self) -> None:
        for keycode, (now, first) in enumerate(zip(self._read_keymap(), self._keymap, strict=True), _FIRST_KEYCODE):
            if now[:2] != first[:2]:
                self._display.change_keyboard_mapping(keycode, [first])
