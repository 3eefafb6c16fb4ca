"""A login form in GTK 3, for the system's Python. With WRONG set, it greets the wrong person."""

import os

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402


def sign_in(_):
    name = "stranger" if os.environ.get("WRONG") else user.get_text()
    status.set_text(f"Welcome, {name}" if password.get_text() == "Tr0ub4dor" else "Denied")


user, password = Gtk.Entry(), Gtk.Entry(visibility=False)
password.connect("activate", sign_in)
status = Gtk.Label(label="Signed out")
form = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
for child in (
    Gtk.CheckButton(label="Remember me"),
    Gtk.Label(label="User", mnemonic_widget=user),
    user,
    password,
    status,
):
    form.add(child)
window = Gtk.Window(title="Login", default_width=240)
window.add(form)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
