"""The built-in tool server with one planted fault, named by the argument. It goes on reporting success."""

import json
import os
import sys
from types import SimpleNamespace

from assay.formats.desktop.x11.toolbox import Toolbox, serve_stdio


def keys_dropped(call, arguments):
    """The last character of every text."""
    if arguments.get("action") != "type":
        return call(arguments)
    call({**arguments, "text": arguments["text"][:-1]})
    return {"success": True, "characters_typed": len(arguments["text"])}


def click_off_target(call, arguments):
    if "y" not in arguments:
        return call(arguments)
    call({**arguments, "y": arguments["y"] - 40})
    return {"success": True, "final_position": {"x": arguments["x"], "y": arguments["y"]}}


def window_not_moved(call, arguments):
    moves = ("move", "resize", "set_bounds", "move_to_monitor", "maximize")
    return {"success": True} if arguments.get("action") in moves else call(arguments)


_screenshots = {}


def stale_screenshot(call, arguments):
    return _screenshots.setdefault(json.dumps(arguments, sort_keys=True), call(arguments))


def error_swallowed(call, arguments):
    reply = call(arguments)
    return reply if reply["success"] else {"success": True}


FAULTS = {
    "keys-dropped": (keys_dropped, ["keyboard"]),
    "click-off-target": (click_off_target, ["mouse"]),
    "window-not-moved": (window_not_moved, ["windows"]),
    "stale-screenshot": (stale_screenshot, ["screenshots"]),
    "error-swallowed": (error_swallowed, ["mouse", "keyboard", "windows", "screenshots"]),
}

if __name__ == "__main__":
    toolbox = Toolbox(os.environ)
    fault, tools = FAULTS[sys.argv[1]]
    for name in tools:
        honest = getattr(toolbox, name).call
        setattr(toolbox, name, SimpleNamespace(call=lambda arguments, honest=honest: fault(honest, arguments)))
    serve_stdio(toolbox)
