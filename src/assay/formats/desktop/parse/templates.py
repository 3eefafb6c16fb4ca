"""A template both reads a sentence and writes it.

`(a|b)` is a choice, of which the first that fits is written; `[a]` may be left out; `{name}` is one of SLOTS;
`{name!}` sets `name` to true without any text; a backslash takes the next character as it is.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from assay.formats.desktop.scenario import TOOLS

_TOKEN = re.compile(r"\{[\w:]+!?\}|\\.|[()\[\]|]|[^{\\()\[\]|]+")
_Choice = list[list["str | _Choice"]]


class PhraseTemplate:
    def __init__(self, text: str) -> None:
        self._text = text
        self._slots: list[str] = []

    def read(self, sentence: str) -> dict[str, Any] | None:
        match = self._pattern.fullmatch(sentence)
        if not match:
            return None
        found = [(slot, text) for slot, text in zip(self._slots, match.groups(), strict=True) if text is not None]
        return {_name(slot): slot.endswith("!") or SLOTS[slot].read(text) for slot, text in found}

    def write(self, values: Mapping[str, Any]) -> str | None:
        """The wording that holds all the values and needs no other."""
        return _wordings(self._tree, values).get(frozenset(values))

    @cached_property
    def _tree(self) -> _Choice:
        return _parse(iter(_TOKEN.findall(self._text)))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._compile(self._tree), re.IGNORECASE)

    def _compile(self, node: str | _Choice) -> str:
        if not isinstance(node, str):
            return "(?:" + "|".join("".join(map(self._compile, option)) for option in node) + ")"
        if not node.startswith("{"):
            return r"\s+".join(map(re.escape, node.removeprefix("\\").split(" ")))
        self._slots.append(node[1:-1])
        return "()" if node.endswith("!}") else f"({SLOTS[node[1:-1]].pattern})"


def _name(slot: str) -> str:
    return slot.rstrip("!").partition(":")[0]


def _parse(tokens: Iterator[str]) -> _Choice:
    options: _Choice = [[]]
    for token in tokens:
        if token in (")", "]"):
            break
        if token == "|":
            options.append([])
        elif token == "(":
            options[-1].append(_parse(tokens))
        elif token == "[":
            options[-1].append([[], *_parse(tokens)])
        else:
            options[-1].append(token)
    return options


def _wordings(node: str | _Choice, values: Mapping[str, Any]) -> dict[frozenset[str], str]:
    """The first wording for each set of values that the node can hold."""
    if isinstance(node, str):
        if not node.startswith("{"):
            return {frozenset(): node.removeprefix("\\")}
        slot = node[1:-1]
        if (name := _name(slot)) not in values:
            return {}
        return {frozenset([name]): "" if slot.endswith("!") else SLOTS[slot].write(values[name])}
    found: dict[frozenset[str], str] = {}
    for option in node:
        heads: dict[frozenset[str], str] = {frozenset(): ""}
        for part in option:
            tails = _wordings(part, values)
            heads = {used | more: head + tail for used, head in heads.items() for more, tail in tails.items()}
        found = heads | found
    return found


CONTROL_TYPES = {
    "button": "Button",
    "menu item": "MenuItem",
    "menu": "MenuItem",
    "check box": "CheckBox",
    "radio button": "RadioButton",
    "tab": "TabItem",
    "list item": "ListItem",
    "field": "Edit",
    "text area": "Edit",
    "combo box": "ComboBox",
    "slider": "Slider",
    "spin button": "Spinner",
    "progress bar": "ProgressBar",
    "scroll bar": "ScrollBar",
    "status bar": "StatusBar",
    "list": "List",
    "table": "Table",
    "tree": "Tree",
    "tree item": "TreeItem",
    "cell": "DataItem",
    "link": "Hyperlink",
    "label": "Text",
    "image": "Image",
}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_PLURALS = {control + ("es" if control.endswith("x") else "s"): control for control in CONTROL_TYPES}


class Slot(NamedTuple):
    pattern: str
    read: Callable[[str], Any] = str
    write: Callable[[Any], str] = str


_STRING = r'"(?:[^"\\]|\\.)*"'
_QUOTED = rf"{_STRING}|“[^“”]*”|`[^`]+`"
_INTEGER = r"-?[0-9]{1,9}"
_SCALAR = rf"(?-i:true|false)|{_INTEGER}(?:\.[0-9]{{1,9}})?"
_BOX = rf"\(\s*{_INTEGER}(?:\s*,\s*{_INTEGER}){{3}}\s*\)"
_AMOUNT = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_POINT = rf"\(\s*{_INTEGER}\s*,\s*{_INTEGER}\s*\)"
_SIZE = "[0-9]{1,9}(?:x| x | by |\u00d7)[0-9]{1,9}"
_PATH_PART = r"(?:\w+|-[0-9]+|\*\*?)(?:\[[^\]`]+\])*"
NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NOT_AN_APP = r"(?!(?:The|An?|No|Not|Never|If|When|All|Any|Another|Both|Each|It|Window|Text|Screen|Dialog|Cursor)\b)"
_APP_WORD = r"[A-Z][\w+-]*"
_MODIFIER = "(?:ctrl|control|shift|alt|win|meta)"
_KEY = (
    r"(?:enter|return|tab|escape|esc|space|backspace|delete|del|insert|home|end|pageup|pagedown|up|down|left|right"
    r"|add|subtract|multiply|divide|decimal|menu|numpad[0-9]|f[0-9]{1,2}|[a-z0-9=/;'\[\]\\,.-])"
)
_CHORD = rf"(?:{_MODIFIER}\s*\+\s*)*{_KEY}"


def without_quotes(sentence: str) -> str:
    """The sentence at its own length, with what is quoted blotted out."""
    # Were an escaped quote to open a text, each would be searched to the end for its closing one.
    return re.sub(rf'(?!(?<=\\)")(?:{_QUOTED})', lambda quote: "_" * len(quote[0]), sentence)


def _unquote(text: str) -> str:
    if text[0] == "`" and re.fullmatch(_STRING, text[1:-1]):
        text = text[1:-1]
    if text[0] == '"':
        try:
            return str(json.loads(text, strict=False))
        except ValueError:
            pass  # Such as "C:\dir": its backslash is no escape.
    return text[1:-1]


def _quote(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _value(text: str) -> Any:
    bare = text.strip("`")
    has_leading_zero = re.match(r"-?0[0-9]", bare)
    if re.fullmatch(_SCALAR, bare) and not has_leading_zero:
        return json.loads(bare)
    return _word(text)


def _word(text: str) -> str:
    return _unquote(text) if text[0] in '"“`' else text


def _count(text: str) -> int:
    return int(text) if text.isdigit() else NUMBER_WORDS.index(text.casefold())


def _box(text: str) -> list[int]:
    return [int(number) for number in re.findall(_INTEGER, text)]


def _write_box(box: Any) -> str:
    return f"({', '.join(map(str, box))})"


def _literal(text: str) -> Any:
    """A point, a size and a box are as replies give them."""
    if text == "null":
        return None
    if re.fullmatch(_SIZE, text, re.IGNORECASE):
        return dict(zip(("width", "height"), _box(text), strict=True))
    if text.startswith("("):
        return dict(zip(("x", "y", "width", "height"), _box(text), strict=False))
    return _value(text)


def _write_literal(value: Any) -> str:
    if not isinstance(value, dict):
        return _quote(value)
    return _write_box(value.values()) if "x" in value else f"{value['width']}x{value['height']}"


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _identifier(text: str) -> str:
    return text.strip("`").lower()


def _one_of(*words: str) -> Slot:
    return Slot(f"(?a:{'|'.join(words)})", str.lower)


_TEXT = Slot(_QUOTED, _unquote, _quote)
# An empty name or fragment is part of every text, so a check about it could not fail.
_FILLED = Slot(rf'(?!""|“”|`""`)(?:{_QUOTED})', _unquote, _quote)
_COORDINATE = Slot(_INTEGER, int)
_NATURAL = Slot("[0-9]{1,9}", int)
_STEP = Slot("[1-9][0-9]{0,5}", int)
_TOOL = "|".join(TOOLS)
_ACTION = rf"(?!{_TOOL}|(?:not|never|no|the|call|action)\b)[a-z_]+"

SLOTS: dict[str, Slot] = {
    **dict.fromkeys(("text", "title", "element", "fragment", "file"), _FILLED),
    **dict.fromkeys(("label", "neighbour", "container", "heading", "choice", "other_file"), _FILLED),
    **dict.fromkeys(("x", "y", "right", "down"), _COORDINATE),
    **dict.fromkeys(("after", "before", "other_step", "call", "row", "column", "line"), _STEP),
    **dict.fromkeys(("plus", "minus", "percent", "pause"), Slot(_AMOUNT, _number)),
    **dict.fromkeys(("width", "height", "monitor", "seconds", "pixels"), _NATURAL),
    **dict.fromkeys(("step", "since", "until"), _STEP),
    "whole": _TEXT,
    "app": Slot(rf"(?-i:{_NOT_AN_APP}{_APP_WORD}(?: (?!Window\b){_APP_WORD}){{0,3}})"),
    "count": Slot("(?a:[0-9]{1,9}|" + "|".join(NUMBER_WORDS) + ")", _count),
    "bound": _one_of("at least", "at most"),
    "screen": _one_of("primary", "secondary"),
    "state": _one_of("checked", "selected", "focused", "enabled", "editable", "expanded"),
    "control": _one_of(*CONTROL_TYPES),
    "kinds": Slot(
        _one_of(*_PLURALS).pattern,
        lambda plural: _PLURALS[plural.lower()],
        {control: plural for plural, control in _PLURALS.items()}.__getitem__,
    ),
    "nth": Slot(_one_of(*ORDINALS).pattern, lambda word: ORDINALS.index(word.lower()) + 1, lambda n: ORDINALS[n - 1]),
    "side": _one_of("right of", "left of", "below", "above", "next to"),
    "direction": _one_of("up", "down", "left", "right"),
    "quantifier": _one_of("every", "some"),
    "items": _one_of("selected items", "items", "rows"),
    "property": _one_of(
        *("x", "y", "left", "top", "right", "bottom", "width", "height", "position", "size", "bounds", "center"),
        *("title", "state", "monitor", "handle", "index", "name", "value", "text", "selected text", "caret"),
    ),
    "path": Slot(rf"`{_PATH_PART}(?:\.{_PATH_PART})*`", lambda text: text[1:-1], "`{}`".format),
    "variable": Slot(r"\{\w+\}|`\{\w+\}`", lambda text: text.strip("`{}"), "{{{}}}".format),
    "literal": Slot(rf"(?!`\{{)(?:{_QUOTED}|{_SCALAR}|(?-i:null)|{_BOX}|{_POINT}|{_SIZE})", _literal, _write_literal),
    "menus": Slot(
        rf"(?:{_QUOTED})(?: ?> ?(?:{_QUOTED}))*",
        lambda text: [_unquote(name) for name in re.findall(_QUOTED, text)],
        lambda names: " > ".join(map(_quote, names)),
    ),
    "region": Slot(_BOX, _box, _write_box),
    "tool": Slot(rf"`(?:{_TOOL})`|{_TOOL}", _identifier, "`{}`".format),
    "action": Slot(rf"`{_ACTION}`", _identifier, "`{}`".format),
    "action:bare": Slot(rf"`{_ACTION}`|{_ACTION}", _identifier),
    "field": Slot(r"`\w+(?:\.\w+)*`", lambda text: text[1:-1], "`{}`".format),
    "field:noun": Slot("(?:monitor|window|element)s?", lambda noun: noun.lower().removesuffix("s") + "s"),
    "value": Slot(rf"{_QUOTED}|{_SCALAR}", _value, _quote),
    # A bare code has a digit, an underscore or a second capital, which "error gracefully" has not.
    "code": Slot(
        rf"{_QUOTED}|[0-9]{{1,9}}|[a-z]+(?:_[a-z]+)+|(?-i:(?:[A-Z][a-z]+){{2,}})", _word, lambda code: f"`{code}`"
    ),
    "keys": Slot(rf"`{_CHORD}`|\"{_CHORD}\"|{_CHORD}", lambda text: re.sub(r'[\s`"]', "", text).lower()),
}
