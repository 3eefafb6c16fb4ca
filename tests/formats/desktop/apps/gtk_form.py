"""A form in GTK 3 with a control of each kind, for the system's Python. With WRONG set, it saves the wrong name."""

import os
from pathlib import Path

import gi

gi.require_versions({"Gdk": "3.0", "Gtk": "3.0"})
from gi.repository import Gdk, GLib, Gtk  # noqa: E402


def box(orientation, *children):
    made = Gtk.Box(orientation=orientation, spacing=4)
    for child in children:
        made.pack_start(child, isinstance(child, Gtk.Scale), True, 0)
    return made


def row(text, control):
    return box(Gtk.Orientation.HORIZONTAL, Gtk.Label(label=text), control)


def button(text, then):
    made = Gtk.Button(label=text)
    made.connect("clicked", lambda _: then())
    return made


def group(title):
    made = Gtk.Frame(label=title)
    made.add(button("Edit", lambda: status.set_text(f"Editing {title}")))
    return made


def save(*_):
    text = name.get_text() + ("?" if os.environ.get("WRONG") else "")
    (Path.home() / "saved.txt").write_text(f"{text}\n{size.get_active_text()}\n")
    Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD).set_text(text, -1)


Gtk.Settings.get_default().props.gtk_cursor_blink = True
Gtk.Settings.get_default().props.gtk_cursor_blink_time = 400
Gtk.Settings.get_default().props.gtk_cursor_blink_timeout = 3600
status, name, city, size = Gtk.Label(label="Ready"), Gtk.Entry(), Gtk.Entry(text="Oslo"), Gtk.ComboBoxText()
for choice in ("Small", "Medium", "Large"):
    size.append_text(choice)
size.set_active(0)
people = Gtk.ListStore(str, str)
people.append(["Ada", "36"])
people.append(["Bob", "17"])
table = Gtk.TreeView(model=people)
table.get_accessible().set_name("People")
for number, title in enumerate(["Person", "Age"]):
    table.append_column(Gtk.TreeViewColumn(title, Gtk.CellRendererText(), text=number))
file, save_item, bar = Gtk.MenuItem(label="File", submenu=Gtk.Menu()), Gtk.MenuItem(label="Save"), Gtk.MenuBar()
save_item.connect("activate", save)
file.get_submenu().append(save_item)
bar.append(file)
window = Gtk.Window(title="Form", default_width=400)
window.add(
    box(
        Gtk.Orientation.VERTICAL,
        bar,
        row("Name:", name),
        row("City:", city),
        row("Size:", size),
        row("Volume:", Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 5)),
        row("Copies:", Gtk.SpinButton.new_with_range(0, 9, 1)),
        row("Cats", button("Delete", lambda: status.set_text("No cats"))),
        row("Dogs", button("Delete", lambda: status.set_text("No dogs"))),
        box(Gtk.Orientation.HORIZONTAL, group("Billing"), group("Shipping"), Gtk.CheckButton(label="Gift")),
        table,
        row("Status:", status),
    )
)
window.show_all()
GLib.MainLoop().run()
