"""Opening an X display with python-xlib."""

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from typing import Any

import Xlib.threaded  # noqa: F401 - importing it gives Xlib real locks
from Xlib import display, error

_environment_lock = threading.Lock()


@contextlib.contextmanager
def authorised_by(authority: str) -> Iterator[None]:
    """Xlib and libxcb find the cookie only through the environment, and Xlib prints warnings on stdout."""
    with _environment_lock, contextlib.redirect_stdout(io.StringIO()):
        before = os.environ.get("XAUTHORITY")
        os.environ["XAUTHORITY"] = authority
        try:
            yield
        finally:
            if before is None:
                del os.environ["XAUTHORITY"]
            else:
                os.environ["XAUTHORITY"] = before


def open_display(name: str, authority: str) -> Any:
    with authorised_by(authority):
        opened = display.Display(name)
    # python-xlib 0.33 puts RandR's errors in the place of core ones, and then cannot read a BadValue.
    opened.display.error_classes = dict(error.xerror_class)
    # Requests without a reply fail when their window has gone, and outcomes are checked anyway.
    opened.set_error_handler(lambda *_: None)
    if opened.has_extension("XTEST"):
        # Toolkits grab the server for a moment. One that freezes just then would block this connection for good.
        opened.xtest_grab_control(True)
        opened.sync()
    return opened
