"""An order form in GTK 3 or 4, for the system's Python. With WRONG set, it orders one too many."""

import os
import sys

import gi

gi.require_version("Gtk", sys.argv[1])
from gi.repository import GLib, Gtk  # noqa: E402

IS_GTK4 = sys.argv[1] == "4.0"


def column(*children):
    box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
    for child in children:
        (box.append if IS_GTK4 else box.add)(child)
    return box


def holding(parent, child):
    (parent.set_child if IS_GTK4 else parent.add)(child)
    return parent


def button(label):
    made = Gtk.Button(label=label)
    made.connect("clicked", lambda _: status.set_text(f"Pressed {label}"))
    return made


def order(_):
    count = amount.get_value_as_int() + bool(os.environ.get("WRONG"))
    status.set_text(f"Ordered {count} for {customer.get_text()}")


status = Gtk.Label(label="Nothing yet")
customer = Gtk.Entry()
caption = Gtk.Label(label="Customer", mnemonic_widget=customer)
amount = Gtk.SpinButton(adjustment=Gtk.Adjustment(value=3, upper=9, step_increment=1))
if IS_GTK4:
    size = Gtk.DropDown.new_from_strings(["Small", "Large"])
    size.set_selected(1)
else:
    size = Gtk.ComboBoxText()
    size.append_text("Small")
    size.append_text("Large")
    size.set_active(1)
send = Gtk.Button(label="Order")
send.connect("clicked", order)
rows = column(*(button(f"Row {number}") for number in range(12)), Gtk.Label(label="Small print"), send)
overlay = holding(Gtk.Overlay(), button("Keep"))
overlay.add_overlay(button("Erase"))
tabs = Gtk.Notebook()
tabs.append_page(holding(Gtk.ScrolledWindow(min_content_height=100), rows), Gtk.Label(label="Front"))
tabs.append_page(column(button("Behind"), Gtk.Label(label="Other page")), Gtk.Label(label="Back"))
choices = column(button("First choice"), button("Second choice"))
more = Gtk.MenuButton(label="More", popover=holding(Gtk.Popover(), choices))
form = column(more, caption, customer, amount, size, tabs, overlay, status)
window = holding(Gtk.Window(title="Order form", default_width=300), form)
if not IS_GTK4:
    stock = Gtk.ListStore(str, str)
    stock.append(["Bolt", "7"])
    stock.append(["Nut", "12"])
    table = Gtk.TreeView(model=stock)
    for number, title in enumerate(["Part", "Stock"]):
        table.append_column(Gtk.TreeViewColumn(title, Gtk.CellRendererText(), text=number))
    table.get_selection().select_path(1)
    form.add(table)
    choices.show_all()
    window.show_all()
window.present()
GLib.MainLoop().run()
