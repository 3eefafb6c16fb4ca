"""Sending keysyms as key events, whether or not the keyboard has a key for them.

A keysym without a key is bound to an unused keycode for a while. A program looks a keycode up when it reads the
event, not when that was sent, so a binding stays until the program has answered a ping sent after the keys.
"""

import contextlib
import itertools
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence

from Xlib import XK, X

from assay.formats.desktop.x11.connection import RESPONSE_TIMEOUT_S, DisplayUnavailable, XConnection

# A program that answers no pings gives no sign of having read its keys.
_BLIND_WAIT_S = 0.3
_GROUP_BITS = 0x6000
_BURST = 200

_X_NAMES = {
    "enter return": "Return",
    "tab": "Tab",
    "escape esc": "Escape",
    "space": "space",
    "backspace": "BackSpace",
    "delete del": "Delete",
    "insert ins": "Insert",
    "home": "Home",
    "end": "End",
    "pageup": "Prior",
    "pagedown": "Next",
    **{f"{way} arrow{way}": way.title() for way in ("up", "down", "left", "right")},
    "ctrl control lctrl lcontrol": "Control_L",
    "rctrl rcontrol": "Control_R",
    "shift lshift": "Shift_L",
    "rshift": "Shift_R",
    "alt lalt": "Alt_L",
    "ralt": "Alt_R",
    "win windows meta lwin": "Super_L",
    "rwin": "Super_R",
    "capslock": "Caps_Lock",
    "numlock": "Num_Lock",
    "scrolllock": "Scroll_Lock",
    "printscreen": "Print",
    "pause": "Pause",
    "menu": "Menu",
    **{f"f{number}": f"F{number}" for number in range(1, 25)},
    **{f"numpad{digit}": f"KP_{digit}" for digit in range(10)},
    **{name: f"KP_{name.title()}" for name in ("add", "subtract", "multiply", "divide", "decimal")},
}
_XF86_BASE = 0x1008FF00
_XF86_KEYS = {
    "volumedown": 0x11,
    "volumemute": 0x12,
    "volumeup": 0x13,
    "mediaplaypause": 0x14,
    "mediastop": 0x15,
    "mediaprevtrack": 0x16,
    "medianexttrack": 0x17,
    "browserhome": 0x18,
    "launchmail": 0x19,
    "browsersearch": 0x1B,
    "browserback": 0x26,
    "browserforward": 0x27,
    "browserstop": 0x28,
    "browserrefresh": 0x29,
    "browserfavorites": 0x30,
}

KEYS: dict[str, int] = {
    **{character: ord(character) for character in string.ascii_lowercase + string.digits + "`-=[]\\;',./"},
    **{name: XK.string_to_keysym(x_name) for names, x_name in _X_NAMES.items() for name in names.split()},
    **{name: _XF86_BASE + offset for name, offset in _XF86_KEYS.items()},
}
MODIFIERS = ("ctrl", "control", "shift", "alt", "win", "windows", "meta")


class KeysNotRead(Exception):
    """The program has not read its keys, and may yet take them for others."""


class Keymap:
    def __init__(self, connection: XConnection) -> None:
        self._x = connection
        self.held: dict[int, tuple[str, int]] = {}
        """By keysym: the name that it was pressed under, and its keycode."""
        self._borrowed: dict[int, int] = {}
        self._bound: set[int] = set()
        self._plain: dict[int, int] = {}
        self._shifted: dict[int, int] = {}
        self._unused: list[int] = []

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keys are sent inside this, which reads the keymap afresh and puts it back afterwards."""
        self._read()
        try:
            yield
            self._await_reader()
        finally:
            self._give_back()
        self._x.settle()

    def _read(self) -> None:
        display = self._x.display
        first, last = display.display.info.min_keycode, display.display.info.max_keycode
        rows = list(enumerate(display.get_keyboard_mapping(first, last - first + 1), first))[::-1]
        modifiers = {code for codes in display.get_modifier_mapping() for code in codes}
        self._unused = [code for code, row in rows[::-1] if not any(row) and code not in modifiers]
        self._plain = {row[0]: code for code, row in rows}
        # Num Lock changes what Shift does on the keypad, so only characters count.
        self._shifted = {row[1]: code for code, row in rows if row[1] < 0x100}

    def _borrow(self, keysym: int, coming: Iterable[int] = ()) -> int:
        """Also binds as many of those `coming` as fit: programs reload the keymap at the first key after a change."""
        if keysym not in self._borrowed:
            if not self._unused:
                self._await_reader()
                self._unused = [self._borrowed.pop(each) for each in self._borrowed.keys() - self.held.keys()]
            if not self._unused:
                raise DisplayUnavailable("the keymap has no unused keycode for a key that it lacks")
            fresh = {}
            for each in itertools.chain([keysym], coming):
                if not self._unused:
                    break
                if each not in self._borrowed:
                    self._borrowed[each] = self._unused.pop()
                    fresh[self._borrowed[each]] = each
            self._bound.update(fresh)
            self._bind(fresh)
        return self._borrowed[keysym]

    def _bind(self, keysyms: Mapping[int, int]) -> None:
        # Every program hears of each request, so neighbouring keycodes share one.
        for _, run in itertools.groupby(enumerate(sorted(keysyms)), lambda pair: pair[1] - pair[0]):
            codes = [code for _, code in run]
            # On both levels, or X would make a capital letter small.
            self._x.display.change_keyboard_mapping(codes[0], [(keysyms[code], keysyms[code]) for code in codes])

    def _await_reader(self) -> None:
        if self._borrowed.keys() <= self.held.keys():
            return
        self._x.await_manager()
        active = self._x.active()
        if not self._x.answers_pings(active):
            self._x.pause(_BLIND_WAIT_S)
        elif self._x.unresponsive([active], 2 * RESPONSE_TIMEOUT_S):
            raise KeysNotRead

    def _give_back(self) -> None:
        self._borrowed = {keysym: code for keysym, code in self._borrowed.items() if keysym in self.held}
        self._bind(dict.fromkeys(self._bound.difference(self._borrowed.values()), X.NoSymbol))
        self._bound = set(self._borrowed.values())
        self._x.display.sync()

    def _code(self, keysym: int) -> int:
        return self._plain.get(keysym) or self._borrow(keysym)

    def _send(self, kind: int, *codes: int) -> None:
        for code in codes:
            self._x.display.xtest_fake_input(kind, code)

    def _strike(self, *codes: int) -> None:
        self._send(X.KeyPress, *codes)
        self._send(X.KeyRelease, *reversed(codes))

    @contextlib.contextmanager
    def holding(self, modifiers: Sequence[int]) -> Iterator[None]:
        codes = [self._code(keysym) for keysym in modifiers if keysym not in self.held]
        self._send(X.KeyPress, *codes)
        try:
            yield
        finally:
            self._send(X.KeyRelease, *reversed(codes))
            self._x.display.sync()

    def press(self, keysym: int, modifiers: Sequence[int] = ()) -> None:
        code = self._code(keysym)
        with self.holding(modifiers):
            self._strike(code)
            if keysym in self.held:
                self._send(X.KeyPress, code)

    def hold(self, keysym: int, name: str) -> None:
        self.held[keysym] = name, self._code(keysym)
        self._send(X.KeyPress, self.held[keysym][1])

    def release(self, keysym: int) -> None:
        self._send(X.KeyRelease, self.held.pop(keysym)[1])

    def release_all(self) -> None:
        if self.held:
            for keysym in reversed(list(self.held)):
                self.release(keysym)
            self._give_back()

    def type(self, keysyms: Sequence[int]) -> None:
        """Exactly these, whatever is held or locked."""
        state = self._x.root.query_pointer().mask
        # What we have read of the characters holds for the first layout only.
        is_other_layout = state & _GROUP_BITS
        lock = []
        if state & X.LockMask and KEYS["capslock"] in self._plain:
            lock.append(self._plain[KEYS["capslock"]])
        held = [code for _, code in self.held.values()]
        lacking = {
            keysym
            for keysym in keysyms
            if (is_other_layout and keysym < 0x100) or not (keysym in self._plain or keysym in self._shifted)
        }
        self._send(X.KeyRelease, *held)
        self._strike(*lock)
        try:
            for number, keysym in enumerate(keysyms, 1):
                if keysym in lacking:
                    coming = (keysyms[at] for at in range(number, len(keysyms)) if keysyms[at] in lacking)
                    self._strike(self._borrow(keysym, coming))
                elif keysym in self._shifted and keysym not in self._plain:
                    self._strike(self._code(KEYS["shift"]), self._shifted[keysym])
                else:
                    self._strike(self._code(keysym))
                if number % _BURST == 0:
                    self._x.pause(0)
                    self._x.settle()
        finally:
            self._strike(*lock)
            self._send(X.KeyPress, *held)


def key_named(name: str) -> int | None:
    """Ignores letter case, and the underscore in such names as `page_up`."""
    return KEYS.get(name.strip().lower().replace("_", ""))


def modifiers_in(text: str) -> list[int]:
    """Raises ValueError for an unknown one: without it, the key would do something else and still succeed."""
    parts = [part.strip() for part in text.lower().split(",")]
    names = [name for name in parts if name not in ("", "none")]
    for name in names:
        if name not in MODIFIERS:
            raise ValueError(
                f"Invalid modifier {name!r:.80}: it is unrecognized; use a comma list of ctrl, shift, alt, win"
            )
    return list(dict.fromkeys(KEYS[name] for name in names))


def keysym_of(character: str) -> int | None:
    """None for control characters and halves of surrogate pairs, which no key types."""
    point = ord(character)
    if character in "\n\r\t":
        return KEYS["tab" if character == "\t" else "enter"]
    if point < 0x20 or 0x7F <= point < 0xA0 or 0xD800 <= point < 0xE000:
        return None
    return point if point < 0x100 else 0x1000000 + point
