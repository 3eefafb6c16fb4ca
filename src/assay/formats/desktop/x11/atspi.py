"""The accessibility tree (AT-SPI): its bus, its elements, and reading it a level at a time."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from assay.formats.desktop.frames import Box

ANSWER_TIMEOUT_S = 5.0
"""How long an application may say nothing before it counts as frozen."""
# The bus refuses a caller that awaits too many replies.
_IN_FLIGHT = 100
_ATSPI = "org.a11y.atspi."
_BUS_ITSELF = "org.freedesktop.DBus"

# Bit numbers of AT-SPI's StateType.
_STATES = {
    1: "active",
    3: "busy",
    4: "checked",
    5: "collapsed",
    6: "defunct",
    7: "editable",
    8: "enabled",
    10: "expanded",
    11: "focusable",
    12: "focused",
    15: "minimized",
    16: "modal",
    17: "multi_line",
    20: "pressed",
    23: "selected",
    24: "enabled",
    25: "showing",
    30: "visible",
    32: "indeterminate",
    43: "read_only",
}
_ROLES = {
    "Button": ("push button", "button", "toggle button", "push button menu", "switch"),
    "Calendar": ("calendar",),
    "CheckBox": ("check box",),
    "ComboBox": ("combo box",),
    "DataItem": ("table cell", "table row"),
    "Document": ("document frame", "document web", "document text", "terminal"),
    "Edit": ("text", "entry", "password text", "text box"),
    "Group": ("grouping", "section", "form"),
    "HeaderItem": ("table column header", "table row header", "column header", "row header"),
    "Hyperlink": ("link",),
    "Image": ("image", "icon"),
    "List": ("list", "list box"),
    "ListItem": ("list item",),
    "Menu": ("menu", "popup menu"),
    "MenuBar": ("menu bar",),
    "MenuItem": ("menu item", "check menu item", "radio menu item"),
    "Pane": ("filler", "panel", "scroll pane", "split pane", "viewport", "layered pane", "root pane", "desktop frame"),
    "ProgressBar": ("progress bar", "level bar"),
    "RadioButton": ("radio button",),
    "ScrollBar": ("scroll bar",),
    "Separator": ("separator",),
    "Slider": ("slider",),
    "Spinner": ("spin button", "spin box"),
    "StatusBar": ("status bar", "statusbar"),
    "Tab": ("page tab list",),
    "TabItem": ("page tab",),
    "Table": ("table",),
    "Text": ("label", "static", "heading", "paragraph", "caption"),
    "TitleBar": ("title bar",),
    "ToolBar": ("tool bar",),
    "ToolTip": ("tool tip",),
    "Tree": ("tree", "tree table"),
    "TreeItem": ("tree item",),
    "Window": ("frame", "window", "dialog", "alert", "file chooser", "color chooser", "font chooser"),
    "Custom": (),
}
# GTK 4 has its own words for roles.
_GTK4_ROLES = {
    "window": "frame",
    "alert dialog": "alert",
    "group": "panel",
    "widget": "filler",
    "menu": "popup menu",
    "tab panel": "panel",
    "generic": "panel",
    "checkbox": "check box",
    "radio": "radio button",
    "tab": "page tab",
    "tab list": "page tab list",
    "img": "image",
    "cell": "table cell",
    "grid cell": "table cell",
    "row": "table row",
    "search box": "entry",
    "menu item checkbox": "check menu item",
    "menu item radio": "radio menu item",
}
_GTK4_CLASS = re.compile(r"(Gtk|Adw)[A-Z]\w+")
_SCROLLING_ROLES = ("scroll pane", "document web", "table", "tree", "tree table", "list", "list box")
_ITEM_ROLES = ("table cell", "list item", "tree item")
CONTROL_TYPES = tuple(_ROLES)
_TYPE_OF = {role: kind for kind, roles in _ROLES.items() for role in roles}
_ID = re.compile(r"(:\d{1,10}\.\d{1,10})((?:/\w{1,100}){1,20})", re.ASCII)

MOST_ELEMENTS = 10_000
MOST_LEVELS = 100
MOST_CHARACTERS = 1_000_000
LONGEST_WALK_S = 20.0
ON_SCREEN, IN_WINDOW = 0, 1
_LABELLED_BY = 2
# Where GTK 3 puts a row that is scrolled out of sight, which it still calls showing.
_NOWHERE = -(2**31)
_BATCH = 500
_DECORATION_PIXELS = 60


class BusError(Exception):
    """The bus cannot be reached."""


class NoAnswer(BusError):
    """An application is frozen, or too slow."""


class ElementAddress(NamedTuple):
    application: str
    path: str


class BusCall(NamedTuple):
    to: ElementAddress
    interface: str
    method: str
    signature: str | None = None
    body: tuple[Any, ...] = ()


def method(to: ElementAddress, name: str, signature: str | None = None, *body: Any) -> BusCall:
    """`name` is like `Text.GetText`."""
    interface, _, member = name.partition(".")
    return BusCall(to, _ATSPI + interface, member, signature, body)


def attribute(to: ElementAddress, name: str) -> BusCall:
    interface, _, member = name.partition(".")
    return BusCall(to, f"{_BUS_ITSELF}.Properties", "Get", "ss", (_ATSPI + interface, member))


def assignment(to: ElementAddress, name: str, number: float) -> BusCall:
    interface, _, member = name.partition(".")
    return BusCall(to, f"{_BUS_ITSELF}.Properties", "Set", "ssv", (_ATSPI + interface, member, ("d", number)))


class AccessibilityBus:
    """The accessibility bus. Calls go out in batches, and none is waited on for ever."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._toolkits: dict[str, str] = {}
        address = env.get("AT_SPI_BUS_ADDRESS")
        if not address:
            self._connect(env.get("DBUS_SESSION_BUS_ADDRESS"))
            with contextlib.closing(self):
                address = self.ask(
                    BusCall(ElementAddress("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus", "GetAddress")
                )
        self._connect(address)

    def _connect(self, address: str | None) -> None:
        if not address:
            raise BusError("this desktop has no accessibility bus; it needs D-Bus and at-spi2-core")
        try:
            self._connection = open_dbus_connection(address, auth_timeout=ANSWER_TIMEOUT_S)
        except (OSError, ValueError, RuntimeError) as error:
            raise BusError(f"the accessibility bus cannot be reached: {error}") from None

    def close(self) -> None:
        self._connection.close()

    def ask(self, question: BusCall) -> Any:
        return self.ask_all([question])[0]

    def ask_all(self, questions: Sequence[BusCall]) -> list[Any]:
        """The answers in order. None stands for a refusal, as from an element that has gone."""
        answers: list[Any] = [None] * len(questions)
        awaited: dict[int, int] = {}
        sent = 0
        try:
            heard = time.monotonic()
            while awaited or sent < len(questions):
                while sent < len(questions) and len(awaited) < _IN_FLIGHT:
                    awaited[self._send(questions[sent])] = sent
                    sent += 1
                reply = self._connection.receive(timeout=max(heard + ANSWER_TIMEOUT_S - time.monotonic(), 0))
                index = awaited.pop(reply.header.fields.get(HeaderFields.reply_serial), None)
                if index is None:
                    continue
                heard = time.monotonic()
                if reply.header.message_type == MessageType.method_return:
                    answer = reply.body[0] if len(reply.body) == 1 else reply.body
                    answers[index] = answer[1] if questions[index].method == "Get" else answer
        except TimeoutError:
            raise NoAnswer(f"the application did not answer in {ANSWER_TIMEOUT_S:g} s") from None
        except OSError as error:
            raise BusError(f"the accessibility bus was lost: {error}") from None
        return answers

    def _send(self, question: BusCall) -> int:
        to = DBusAddress(question.to.path, question.to.application, question.interface)
        serial: int = next(self._connection.outgoing_serial)
        self._connection.send(new_method_call(to, question.method, question.signature, question.body), serial=serial)
        return serial

    def toolkit(self, application: str) -> str:
        """`gtk` for GTK 3, `GTK` for GTK 4, `Qt`, `Chromium` and so on."""
        if application not in self._toolkits:
            root = ElementAddress(application, "/org/a11y/atspi/accessible/root")
            self._toolkits[application] = self.ask(attribute(root, "Application.ToolkitName")) or ""
        return self._toolkits[application]

    def applications(self) -> dict[ElementAddress, int | None]:
        """Each application's root, with its process id. The applications themselves are not asked."""
        registry = ElementAddress(f"{_ATSPI}Registry", "/org/a11y/atspi/accessible/root")
        children = self.ask(method(registry, "Accessible.GetChildren"))
        if children is None:
            raise BusError("the accessibility registry does not answer")
        roots = [ElementAddress(*child) for child in children]
        bus = ElementAddress(_BUS_ITSELF, "/org/freedesktop/DBus")
        owners = [BusCall(bus, _BUS_ITSELF, "GetConnectionUnixProcessID", "s", (root.application,)) for root in roots]
        return dict(zip(roots, self.ask_all(owners), strict=True))


def read_states(words: list[int]) -> frozenset[str]:
    bits = sum(word << 32 * index for index, word in enumerate(words))
    return frozenset(name for bit, name in _STATES.items() if bits >> bit & 1)


def read_id(element_id: str) -> ElementAddress | None:
    found = _ID.fullmatch(element_id)
    return ElementAddress(found[1], found[2]) if found else None


def plain_name(name: str) -> str:
    """As one would type it: `Save As…` is `save as`."""
    name = " ".join(name.replace("\u2019", "'").split()).casefold()
    return name.removesuffix("...").removesuffix("\u2026").rstrip() or name


@dataclass(eq=False)
class Element:
    address: ElementAddress
    role: str
    states: frozenset[str] = frozenset()
    name: str = ""
    automation_id: str = ""
    box: Box | None = None
    text: str | None = None
    selected_text: str | None = None
    caret: int | None = None
    child_count: int = 0
    children: list[Element] = field(default_factory=list)
    parent: Element | None = field(default=None, repr=False)
    index: int = 0
    """Its place among all its parent's children, hidden ones too."""
    toolkit: str = ""
    interfaces: frozenset[str] = frozenset()
    label: str = ""
    value: str | float | None = None
    selected_items: list[str] | None = None
    row: int | None = None
    column: int | None = None
    column_header: str | None = None

    @property
    def is_placed_in_window(self) -> bool:
        """Whether its toolkit gives places within the window only, as GTK 4 does."""
        return self.toolkit == "GTK"

    def ancestors(self) -> Iterator[Element]:
        """Innermost first."""
        above = self.parent
        while above:
            yield above
            above = above.parent

    @property
    def control_type(self) -> str:
        if self.role == "menu" and self.name:
            return "MenuItem"
        kind = _TYPE_OF.get(self.role, "Custom")
        return "Document" if kind == "Edit" and "multi_line" in self.states else kind

    def is_a(self, control_type: str) -> bool:
        """Windows draws some lines that AT-SPI does not, so an element may answer to two types."""
        also = {"text": ("Edit",), "table cell": ("ListItem", "TreeItem")}.get(self.role, ())
        return control_type == self.control_type or control_type in also

    def all(self) -> Iterator[Element]:
        """This and all below it, in reading order."""
        waiting = [self]
        while waiting:
            element = waiting.pop()
            yield element
            waiting.extend(reversed(element.children))

    def as_data(self) -> dict[str, Any]:
        data = {
            "element_id": "".join(self.address),
            "name": self.name,
            "control_type": self.control_type,
            "role": self.role,
            "automation_id": self.automation_id or None,
            "bounds": (self.box or Box(0, 0, 0, 0))._asdict(),
            "text": self.text,
            "selected_text": self.selected_text,
            "caret": self.caret,
            "label": self.label or None,
            "value": self.value,
            "selected_items": self.selected_items,
            "row": self.row,
            "column": self.column,
            "column_header": self.column_header,
            "states": sorted(self.states - {"visible"}),
        }
        return {key: value for key, value in data.items() if value is not None}


class TreeWalk:
    """One look at the tree. `gaps` says why, if at all, something that is there may have been missed."""

    def __init__(self, bus: AccessibilityBus, *, offscreen_too: bool = False) -> None:
        self.gaps: list[str] = []
        self._bus = bus
        self._offscreen_too = offscreen_too
        self._seen: set[ElementAddress] = set()
        self._deadline = time.monotonic() + LONGEST_WALK_S

    def element(self, address: ElementAddress) -> Element | None:
        """Showing or not, without its children. None if it has gone."""
        return next(iter(self._read([Element(address, "")], hidden_too=True)), None)

    def top_levels(self, applications: Sequence[ElementAddress]) -> list[Element]:
        lists = self._bus.ask_all([method(root, "Accessible.GetChildren") for root in applications])
        addresses = [ElementAddress(*child) for children in lists for child in children or ()]
        return self._read([Element(address, "") for address in addresses])

    def top_level_of(self, element: Element) -> Element | None:
        address = element.address
        for _ in range(MOST_LEVELS):
            parent = self._bus.ask(attribute(address, "Accessible.Parent"))
            if parent is None:
                return None
            if parent[1].endswith("/root"):
                return self.element(address)
            address = ElementAddress(*parent)
        return None

    def fill(self, roots: Sequence[Element]) -> None:
        """Give them their descendants."""
        self._seen.update(root.address for root in roots)
        level = list(roots)
        for _ in range(MOST_LEVELS):
            if not (level := self._next_level(level)):
                return
        self.gaps.append(f"the tree is more than {MOST_LEVELS} levels deep")

    def _next_level(self, level: list[Element]) -> list[Element]:
        parents, room = [], MOST_ELEMENTS - len(self._seen)
        for element in level:
            if element.child_count > room:
                self.gaps.append(f"the tree has more than {MOST_ELEMENTS:,} elements")
            elif element.child_count > 0:
                parents.append(element)
                room -= element.child_count
        candidates = []
        for parent, children in self._ask(parents, lambda to: method(to, "Accessible.GetChildren")):
            for index, address in enumerate(ElementAddress(*child) for child in children):
                if address not in self._seen:
                    self._seen.add(address)
                    candidates.append(Element(address, "", parent=parent, index=index))
        found = []
        for start in range(0, len(candidates), _BATCH):
            if time.monotonic() > self._deadline:
                self.gaps.append(f"the tree could not be read in {LONGEST_WALK_S:g} s")
                break
            found += self._read(candidates[start : start + _BATCH])
        for element in found:
            assert element.parent
            element.parent.children.append(element)
        return found

    def _ask(
        self, elements: Sequence[Element], question: Callable[[ElementAddress], BusCall]
    ) -> list[tuple[Element, Any]]:
        answers = self._bus.ask_all([question(element.address) for element in elements])
        return [(element, answer) for element, answer in zip(elements, answers, strict=True) if answer is not None]

    def _read(self, candidates: list[Element], *, hidden_too: bool = False) -> list[Element]:
        elements = []
        for element, words in self._ask(candidates, lambda to: method(to, "Accessible.GetState")):
            element.states = read_states(words)
            element.toolkit = self._bus.toolkit(element.address.application)
            if element.toolkit == "GTK" and "visible" in element.states:
                # GTK 4 calls only its windows showing.
                element.states |= {"showing"}
            may_be_wanted = hidden_too or "showing" in element.states or self._may_be_offscreen(element)
            if "defunct" not in element.states and may_be_wanted:
                elements.append(element)
        for element, role in self._ask(elements, lambda to: method(to, "Accessible.GetRoleName")):
            element.role = _GTK4_ROLES.get(role, role) if element.toolkit == "GTK" else role
        # Asked for an interface that it lacks, GTK fills its standard error with warnings.
        interfaces = self._ask(elements, lambda to: method(to, "Accessible.GetInterfaces"))
        if len(interfaces) < len(elements):
            self.gaps.append("the tree changed while it was read")
        for element, names in interfaces:
            element.interfaces = frozenset(name.removeprefix(_ATSPI) for name in names)
        elements = [element for element, _ in interfaces]
        self._read_boxes(_having("Component", elements))
        elements = [element for element in elements if not _is_dock_behind_a_tab(element)]
        for element in elements:
            if "showing" not in element.states and self._is_offscreen(element):
                element.states |= {"offscreen"}
        elements = [element for element in elements if hidden_too or element.states & {"showing", "offscreen"}]
        self._read_properties(elements)
        self._read_labels([element for element in elements if element.control_type not in ("Pane", "Text", "DataItem")])
        self._read_texts(_having("Text", elements))
        return elements

    def _may_be_offscreen(self, element: Element) -> bool:
        """Whether it lies in something that scrolls, and not in a closed menu or on another tab."""
        if not self._offscreen_too:
            return False
        for above in element.ancestors():
            is_other_tab = above.role == "page tab" and "selected" not in above.states
            if is_other_tab or above.control_type in ("Menu", "MenuItem", "ComboBox"):
                return False
            if above.role in _SCROLLING_ROLES and not (above.parent and above.parent.control_type == "ComboBox"):
                return True
        return False

    def _is_offscreen(self, element: Element) -> bool:
        if not self._may_be_offscreen(element) or element.role == "scroll bar":
            return False
        # Qt calls a row that is scrolled out of sight invisible, but gives it a size.
        is_qt_item = element.toolkit == "Qt" and element.role in _ITEM_ROLES
        return "visible" in element.states or bool(is_qt_item and element.box and element.box.height > 0)

    def _read_boxes(self, elements: list[Element]) -> None:
        origins = {each.address: IN_WINDOW if each.is_placed_in_window else ON_SCREEN for each in elements}
        for element, extents in self._ask(elements, lambda to: method(to, "Component.GetExtents", "u", origins[to])):
            if extents[0] == _NOWHERE:
                element.states -= {"showing"}
            else:
                element.box = Box(*extents)

    def _read_properties(self, elements: list[Element]) -> None:
        # One at a time, since Properties.GetAll crashes a Qt 5 application.
        for element, name in self._ask(elements, lambda to: attribute(to, "Accessible.Name")):
            is_class_name = element.toolkit == "GTK" and element.role != "label" and _GTK4_CLASS.fullmatch(name)
            if is_class_name and name == "GtkPopover":
                element.role = "popup menu"
            element.name = "" if is_class_name else name.strip()
        for element, given_id in self._ask(elements, lambda to: attribute(to, "Accessible.AccessibleId")):
            element.automation_id = given_id
        for element, count in self._ask(elements, lambda to: attribute(to, "Accessible.ChildCount")):
            element.child_count = count
        for element, value in self._ask(_having("Value", elements), lambda to: attribute(to, "Value.CurrentValue")):
            element.value = value

    def _read_labels(self, elements: list[Element]) -> None:
        labels = {}
        for element, relations in self._ask(elements, lambda to: method(to, "Accessible.GetRelationSet")):
            for kind, targets in relations:
                if kind == _LABELLED_BY and targets:
                    labels[element.address] = ElementAddress(*targets[0])
        labelled = [element for element in elements if element.address in labels]
        for element, name in self._ask(labelled, lambda to: attribute(labels[to], "Accessible.Name")):
            element.label = name.strip()

    def _read_texts(self, elements: list[Element]) -> None:
        ends = {}
        for element, count in self._ask(elements, lambda to: attribute(to, "Text.CharacterCount")):
            ends[element.address] = min(count, MOST_CHARACTERS)
            if count > MOST_CHARACTERS:
                self.gaps.append(f"a text has more than {MOST_CHARACTERS:,} characters")
        for element, text in self._ask(elements, lambda to: method(to, "Text.GetText", "ii", 0, ends.get(to, -1))):
            element.text = text
        editable = [element for element in elements if "editable" in element.states]
        for element, offset in self._ask(editable, lambda to: attribute(to, "Text.CaretOffset")):
            element.caret = offset if offset >= 0 else None
        selectable = [element for element in elements if element.text and "focusable" in element.states]
        counts = self._ask(selectable, lambda to: method(to, "Text.GetNSelections"))
        selecting = [element for element, count in counts if count > 0]
        for element, (start, end) in self._ask(selecting, lambda to: method(to, "Text.GetSelection", "i", 0)):
            element.selected_text = (element.text or "")[start:end] or None


def _is_dock_behind_a_tab(element: Element) -> bool:
    """Qt puts such a dock above and to the left of its window, and still calls it showing."""
    box, window = element.box, element.parent
    if element.toolkit != "Qt" or not (box and window and window.box) or window.role != "frame":
        return False
    return box.x + box.width <= window.box.x and box.y + box.height <= window.box.y


def _having(interface: str, elements: list[Element]) -> list[Element]:
    return [element for element in elements if interface in element.interfaces]


def distance(element: Element, window: Mapping[str, Any]) -> tuple[int, bool, bool]:
    """How unlike a top-level element is to a window of the same process. AT-SPI knows no window handles."""
    box = element.box or Box(0, 0, 0, 0)
    measures = ("width", "height") if element.is_placed_in_window else Box._fields
    apart = sum(abs(getattr(box, name) - window["bounds"][name]) for name in measures)
    named_otherwise = element.name != window["title"].strip()
    return apart // _DECORATION_PIXELS, named_otherwise, ("active" in element.states) != window["is_foreground"]
