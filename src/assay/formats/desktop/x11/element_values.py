"""What elements hold, which each toolkit tells in its own way: choices, table cells and a web page's text."""

from __future__ import annotations

from assay.formats.desktop.x11.atspi import AccessibilityBus, Element, ElementAddress, attribute, method

_EMBEDDED = "\ufffc"
_NOT_PROSE = ("Button", "CheckBox", "ComboBox", "Edit", "Menu", "MenuItem", "RadioButton", "Slider", "Spinner")
_ITEMS = ("ListItem", "TreeItem", "DataItem")


def read_values(bus: AccessibilityBus, root: Element) -> None:
    """Complete the elements of a tree that has been filled."""
    # Children first: a parent's text is made of theirs.
    for element in reversed(list(root.all())):
        if element.text and _EMBEDDED in element.text and element.toolkit == "Chromium":
            is_in_page = any(each.role == "document web" for each in (element, *element.ancestors()))
            element.text = _prose(element) if is_in_page else element.text.replace(_EMBEDDED, "")
        if element.role == "page tab" and element.toolkit == "GTK":
            element.name = " ".join(map(_content, element.children))
        if element.role == "table cell" and not (element.name or element.text):
            element.text = _content(element)
        if element.control_type == "ComboBox":
            element.value = element.text = _choice(bus, element)
        if element.control_type in ("List", "Table", "Tree"):
            element.selected_items = _selected_items(element)
        if "Table" in element.interfaces:
            _number_cells(bus, element)


def _prose(element: Element) -> str:
    """Chromium puts a mark in a text for each child, such as a link, so a sentence has to be put together."""
    parts: list[str] = []
    bottom = None
    for child in element.children:
        if child.control_type in _NOT_PROSE or not child.text:
            continue
        if parts and not parts[-1][-1].isspace() and not child.text[0].isspace():
            is_below = child.box and bottom is not None and child.box.y >= bottom
            if is_below or child.role == "paragraph":
                parts.append("\n")
            elif element.role == "table row":
                # Or the cells 1 and 0 would read 10.
                parts.append(" ")
        parts.append(child.text)
        bottom = child.box.y + child.box.height if child.box else None
    return "".join(parts)


def _content(element: Element) -> str:
    if own := element.text or element.name:
        return own
    return " ".join(filter(None, map(_content, element.children)))


def _choice(bus: AccessibilityBus, combo: Element) -> str | None:
    for part in combo.all():
        if "editable" in part.states and part.text is not None:
            return part.text
    if combo.toolkit == "Qt":
        return combo.name
    if combo.toolkit == "GTK":
        return next((_content(part) for part in combo.all() if part.role == "label"), None)
    holder = combo.address
    if "Selection" not in combo.interfaces:
        children = bus.ask(method(combo.address, "Accessible.GetChildren"))
        if not children:
            return combo.text
        holder = ElementAddress(*children[0])
    count = bus.ask(attribute(holder, "Selection.NSelectedChildren"))
    if not count:
        return None if count is None else ""
    chosen = bus.ask(method(holder, "Selection.GetSelectedChild", "i", 0))
    name: str | None = chosen and bus.ask(attribute(ElementAddress(*chosen), "Accessible.Name"))
    return name


def _selected_items(container: Element) -> list[str]:
    selected = []
    waiting = container.children[::-1]
    while waiting:
        element = waiting.pop()
        if "selected" in element.states and element.control_type in _ITEMS:
            selected.append(_content(element))
        else:
            waiting += element.children[::-1]
    return selected


def _number_cells(bus: AccessibilityBus, table: Element) -> None:
    rows = [part for child in table.children for part in (child, *child.children) if part.role == "table row"]
    cells = [cell for holder in (table, *rows) for cell in holder.children if cell.role == "table cell"]
    # A web page counts its headers as a row, and the other toolkits do not.
    header_rows = sum(all(cell.role == "column header" for cell in row.children) for row in rows if row.children)
    if rows:
        places = bus.ask_all([attribute(cell.address, "TableCell.Position") for cell in cells])
    else:
        row_numbers = bus.ask_all([method(table.address, "Table.GetRowAtIndex", "i", cell.index) for cell in cells])
        columns = bus.ask_all([method(table.address, "Table.GetColumnAtIndex", "i", cell.index) for cell in cells])
        places = list(zip(row_numbers, columns, strict=True))
    headers: dict[int, str | None] = {}
    for cell, place in zip(cells, places, strict=True):
        if place is None or None in place or min(place) < 0:
            continue
        row, column = place
        if column not in headers:
            headers[column] = _header(bus, table, column)
        cell.row, cell.column, cell.column_header = row - header_rows, column, headers[column]


def _header(bus: AccessibilityBus, table: Element, column: int) -> str | None:
    header = bus.ask(method(table.address, "Table.GetColumnHeader", "i", column))
    if not header or header[1].endswith("/null"):
        return None
    name: str | None = bus.ask(attribute(ElementAddress(*header), "Accessible.Name"))
    return name
