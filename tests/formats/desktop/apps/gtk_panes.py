"""Two panes in a grid, which GTK 3 lists backwards, and a status bar with a button, for the system's Python."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

grid = Gtk.Grid()
for column, side in enumerate(("left", "right")):
    pane = Gtk.Grid()
    for row, level in enumerate(("top", "bottom")):
        pane.attach(Gtk.Entry(text=f"{level} {side}"), 0, row, 1, 1)
    grid.attach(Gtk.Frame(label=side, child=pane), column, 0, 1, 1)
bar = Gtk.Statusbar()
bar.push(0, "Ready")
bar.pack_end(Gtk.Button(label="Ln 1, Col 1", relief=Gtk.ReliefStyle.NONE), False, False, 0)
grid.attach(bar, 0, 1, 2, 1)
Gtk.Window(title="Form", child=grid).show_all()
Gtk.main()
