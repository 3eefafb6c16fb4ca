"""A thousand rows in GTK 4, as a `List` or a `Grid`, for the system's Python."""

import sys

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk  # noqa: E402

Gtk.init()
rows = Gtk.NoSelection(model=Gtk.StringList.new([f"Row {number}" for number in range(1000)]))
factory = Gtk.SignalListItemFactory()
factory.connect("setup", lambda _, item: item.set_child(Gtk.Label()))
factory.connect("bind", lambda _, item: item.get_child().set_text(item.get_item().get_string()))
if sys.argv[1] == "Grid":
    view = Gtk.GridView(model=rows, factory=factory, max_columns=1)
else:
    view = Gtk.ListView(model=rows, factory=factory)
Gtk.Window(title="Rows", default_width=300, default_height=300, child=Gtk.ScrolledWindow(child=view)).present()
GLib.MainLoop().run()
