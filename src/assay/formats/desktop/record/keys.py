"""What a key press means: a character, or a key with a name."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from Xlib import X

from assay.formats.desktop.x11.keymap import KEYS

UNKNOWN_CHARACTER = "\ufffd"

_MODIFIER_MASKS = {"ctrl": X.ControlMask, "alt": X.Mod1Mask, "shift": X.ShiftMask, "win": X.Mod4Mask}
_NUM_LOCK, _ALT_GR, _GROUP_BITS = X.Mod2Mask, X.Mod5Mask, 0x6000
# Shift to Hyper, Mode_switch and Num_Lock, and ISO's level and group keys.
_MODIFIER_KEYS = {*range(0xFFE1, 0xFFEF), 0xFF7E, 0xFF7F, *range(0xFE01, 0xFE14)}
_KEYPAD = range(0xFF80, 0xFFBE)
_FUNCTION_KEYS = range(0xFE00, 0x10000)
_UNICODE = range(0x1000100, 0x1110000)
_DEAD_KEYS = range(0xFE50, 0xFE94)
_ACCENTS = dict(
    zip(_DEAD_KEYS, "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", strict=False)
)
_ACCENTS_ALONE = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}
_KEYPAD_NAMES = dict(enumerate(("home", "left", "up", "right", "down", "pageup", "pagedown", "end"), 0xFF95))
_NAMES = {keysym: name for name, keysym in reversed(KEYS.items())}
_NAMES |= _KEYPAD_NAMES | {0xFF8D: "enter", 0xFF9E: "insert", 0xFF9F: "delete"}


class Key(NamedTuple):
    character: str = ""
    """What it types, if anything. A dead key gives its combining accent."""
    name: str = ""
    """As the keyboard tool calls it, if that knows it."""
    modifiers: tuple[str, ...] = ()


def modifiers_in(state: int) -> tuple[str, ...]:
    return tuple(name for name, mask in _MODIFIER_MASKS.items() if state & mask)


def read_key(keysyms: Sequence[int], state: int) -> Key | None:
    """From a keycode's row of the keymap, and the modifiers' state. None for a key that only modifies others."""
    row = [*keysyms, *[X.NoSymbol] * 6]
    if row[0] in _MODIFIER_KEYS:
        return None
    column = 2 if state & _GROUP_BITS else 0
    if state & _ALT_GR and row[4]:
        column = 4
    is_shifted = bool(state & X.ShiftMask)
    if row[1] in _KEYPAD and state & _NUM_LOCK:
        is_shifted = not is_shifted
    keysym = row[column + is_shifted] or row[column] or row[0]
    character, modifiers = _character(keysym), modifiers_in(state)
    if not character or set(modifiers) - {"shift"}:
        return Key(name=_NAMES.get(row[0], ""), modifiers=modifiers)
    if state & X.LockMask and len(character.swapcase()) == 1:
        character = character.swapcase()
    return Key(character)


def _character(keysym: int) -> str:
    if 0x20 <= keysym < 0x100:
        return chr(keysym)
    if keysym in _UNICODE:
        return chr(keysym - 0x1000000)
    if keysym in _DEAD_KEYS:
        return _ACCENTS.get(keysym, UNKNOWN_CHARACTER)
    if 0xFFAA <= keysym <= 0xFFB9:
        # The keypad's digits and signs lie at a fixed distance from ASCII's.
        return chr(keysym - 0xFF80)
    if keysym == X.NoSymbol or keysym >= _FUNCTION_KEYS.start:
        return ""
    # Cyrillic, Greek and the euro sign have numbers from before Unicode.
    library = _xkbcommon()
    point = library.xkb_keysym_to_utf32(keysym) if library else 0
    return chr(point) if point else UNKNOWN_CHARACTER


@functools.cache
def _xkbcommon() -> ctypes.CDLL | None:
    name = ctypes.util.find_library("xkbcommon")
    return ctypes.CDLL(name) if name else None


def typed_after(text: str, character: str) -> str:
    """The text with one more key's character, which a dead key before it changes."""
    accent = text[-1:]
    if accent not in _ACCENTS.values():
        return text + character
    if character in (" ", accent):
        return text[:-1] + _ACCENTS_ALONE.get(accent, UNKNOWN_CHARACTER)
    composed = unicodedata.normalize("NFC", character + accent)
    return text[:-1] + (composed if len(composed) == 1 else UNKNOWN_CHARACTER)
