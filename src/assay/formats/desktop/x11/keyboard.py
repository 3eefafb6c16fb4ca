"""The keyboard_control tool."""

import contextlib
import json
import time
from collections.abc import Iterator

from assay.formats.desktop.x11.connection import XConnection
from assay.formats.desktop.x11.keymap import KEYS, Keymap, KeysNotRead, key_named, keysym_of, modifiers_in
from assay.formats.desktop.x11.tool import ErrorCodes, Reply, ToolArguments, ToolError, X11Tool
from assay.formats.desktop.x11.windows import read_client

INVALID_ACTION, MISSING, TIMEOUT, NOT_HELD, ALREADY_HELD, INVALID_KEY = 1, 2, 5, 8, 11, 13
INVALID_PARAMETER, UNEXPECTED = 100, 101

_MAX_CHARACTERS = 100_000
# GTK's file chooser checks a name only once the typing has stopped, and ignores Enter until then.
_VALIDATION_S = 0.4
_REPEATS = range(1, 10_001)
_DELAYS_MS = range(60_001)
# By XKB name: the language tag, the display name, and the Windows language id that clients know the layout by.
_LAYOUTS = {
    "us": ("en-US", "English (United States)", 0x0409),
    "gb": ("en-GB", "English (United Kingdom)", 0x0809),
    "de": ("de-DE", "German (Germany)", 0x0407),
    "fr": ("fr-FR", "French (France)", 0x040C),
    "es": ("es-ES", "Spanish (Spain)", 0x040A),
    "it": ("it-IT", "Italian (Italy)", 0x0410),
    "br": ("pt-BR", "Portuguese (Brazil)", 0x0416),
    "ru": ("ru-RU", "Russian (Russia)", 0x0419),
    "jp": ("ja-JP", "Japanese (Japan)", 0x0411),
}


class Keyboard(X11Tool):
    name = "keyboard_control"
    codes = ErrorCodes(INVALID_ACTION, MISSING, INVALID_PARAMETER, UNEXPECTED)

    def __init__(self, connection: XConnection, keymap: Keymap) -> None:
        super().__init__(connection)
        self._keymap = keymap
        self._last_sent = 0.0

    @contextlib.contextmanager
    def _sending(self) -> Iterator[None]:
        # A window that has just opened must have the focus, and know it.
        self._x.settle()
        try:
            with self._keymap.in_use():
                yield
        except KeysNotRead:
            raise ToolError(TIMEOUT, "Timeout: the active window's program did not read the keys") from None
        self._last_sent = time.monotonic()

    def _is_in_a_dialog(self) -> bool:
        window = read_client(self._x, self._x.active())
        return bool(window and window.owner)

    def _await_validation(self) -> None:
        self._x.pause(max(self._last_sent + _VALIDATION_S - time.monotonic(), 0))

    def _type(self, given: ToolArguments) -> Reply:
        text = given.text("text")
        if len(text) > _MAX_CHARACTERS:
            raise ToolError(
                INVALID_PARAMETER, f"The text is too long: type at most {_MAX_CHARACTERS:,} characters a call"
            )
        keysyms = []
        for character in text.replace("\r\n", "\n"):
            if (keysym := keysym_of(character)) is None:
                raise ToolError(INVALID_KEY, f"Invalid text: no key types U+{ord(character):04X}; nothing was typed")
            keysyms.append(keysym)
        if KEYS["enter"] in keysyms and self._is_in_a_dialog():
            first_enter = keysyms.index(KEYS["enter"])
            with self._sending():
                self._keymap.type(keysyms[:first_enter])
            self._await_validation()
            keysyms = keysyms[first_enter:]
        with self._sending():
            self._keymap.type(keysyms)
        return {"characters_typed": len(text)}

    def _press(self, given: ToolArguments) -> Reply:
        keysym = _key(given)
        modifiers = _modifiers(given)
        repeat = given.integer("repeat", 1, _REPEATS)
        if keysym == KEYS["enter"] and self._is_in_a_dialog():
            self._await_validation()
        with self._sending():
            for _ in range(repeat):
                self._x.pause(0)
                self._keymap.press(keysym, modifiers)
        return {"key_pressed": given.text("key")}

    def _combo(self, given: ToolArguments) -> Reply:
        given.value("modifiers")
        return self._press(given)

    def _key_down(self, given: ToolArguments) -> Reply:
        keysym, name = _key(given), given.text("key").strip().lower()
        if keysym in self._keymap.held:
            raise ToolError(ALREADY_HELD, f"Key {name!r} is already held (KeyAlreadyHeld)", **self._held())
        with self._sending():
            self._keymap.hold(keysym, name)
        return self._held()

    def _key_up(self, given: ToolArguments) -> Reply:
        if (keysym := _key(given)) not in self._keymap.held:
            raise ToolError(NOT_HELD, f"Key {given.text('key')!r} is not held (KeyNotHeld)", **self._held())
        with self._sending():
            self._keymap.release(keysym)
        return self._held()

    def _release_all(self, given: ToolArguments) -> Reply:
        self._keymap.release_all()
        return self._held()

    def _held(self) -> Reply:
        return {"held_keys": [name for name, _ in self._keymap.held.values()]}

    def _sequence(self, given: ToolArguments) -> Reply:
        items = given.value("sequence")
        if isinstance(items, str):
            with contextlib.suppress(ValueError, RecursionError):
                items = json.loads(items)
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise ToolError(INVALID_PARAMETER, 'Invalid sequence: it must be a JSON array such as [{"key": "a"}]')
        between_ms = given.integer("interKeyDelayMs", 0, _DELAYS_MS)
        # All are read first, so that a bad one leaves nothing half done.
        presses = [
            (_key(item), _modifiers(item), item.integer("delay_ms", between_ms, _DELAYS_MS))
            for item in (ToolArguments(item, self.codes) for item in items)
        ]
        with self._sending():
            for keysym, modifiers, delay_ms in presses:
                self._keymap.press(keysym, modifiers)
                self._x.pause(delay_ms / 1000)
        return {"sequence_length": len(presses)}

    def _get_keyboard_layout(self, given: ToolArguments) -> Reply:
        _, _, names, *_ = [*bytes(self._x.read(self._x.root, "_XKB_RULES_NAMES")).split(b"\0"), b"", b""]
        layouts = names.decode(errors="replace").split(",")
        # Bits 13 and 14 of the state say which layout is active.
        group = self._x.root.query_pointer().mask >> 13 & 3
        name = layouts[group % len(layouts)] or "unknown"
        tag, display_name, language = _LAYOUTS.get(name, ("und", name, 0))
        layout = {
            "language_tag": tag,
            "display_name": display_name,
            "layout_id": f"{language:08X}" if language else name,
            "primary_language_id": language & 0x3FF,
        }
        return {"keyboard_layout": layout}


def _key(given: ToolArguments) -> int:
    if not (name := given.text("key")):
        raise ToolError(MISSING, "Missing required parameter: key is required, and cannot be empty")
    if (keysym := key_named(name)) is None:
        raise ToolError(INVALID_KEY, f"Invalid key name {name!r:.100}: it is unrecognized; for characters use type")
    return keysym


def _modifiers(given: ToolArguments) -> list[int]:
    try:
        return modifiers_in(given.text("modifiers", ""))
    except ValueError as error:
        raise ToolError(INVALID_KEY, str(error)) from None
