"""The built-in tool server with three unrelated bugs at once."""

import os
from types import SimpleNamespace

from faulty_tools import keys_dropped, window_not_moved

from assay.formats.desktop.x11.toolbox import Toolbox, serve_stdio


def right_button_broken(call, arguments):
    if arguments.get("action") != "right_click":
        return call(arguments)
    place = f"({arguments['x']}, {arguments['y']})"
    return {"success": False, "error_code": "send_input_failed", "error": f"no button could be pressed at {place}"}


if __name__ == "__main__":
    toolbox = Toolbox(os.environ)
    for name, bug in {"keyboard": keys_dropped, "windows": window_not_moved, "mouse": right_button_broken}.items():
        honest = getattr(toolbox, name).call
        setattr(toolbox, name, SimpleNamespace(call=lambda arguments, bug=bug, honest=honest: bug(honest, arguments)))
    serve_stdio(toolbox)
