"""How a phrase names a window, an element, a monitor, an area or a call, in the notation of templates.py."""

from typing import Any

THE = "(the |)"
WINDOW = "([the ]{app}[ window]|[the |a ](window|dialog) [titled ]{title}|[the ]{title} (window|dialog))"
MONITOR = f"(monitor {{monitor}}|{THE}{{screen}} monitor)"
POINT = r"(\({x},( |){y}\)|{x},( |){y})"
CALL = (
    "([every {every!}|the ]({tool}[ {action:bare}][ action| call]|{action}[ action| call])[ in step {step}]"
    "|step {step}|(every {every!}|the )call[ in step {step}])"
)
SCREENSHOT = f"{THE}screenshot ({{file}}|(of|in|from) step {{step}})"

IN_WINDOW = f"[ in {WINDOW}]"
_KIND = "(element|{control})"
_NEIGHBOUR = " [to the ]{side} {neighbour}"
_CONTAINER = " (inside {container}|(in|inside) the {container} (group|panel|section|form|toolbar|list|table))"
# An element without a name needs something else that tells it apart: "the button" is prose.
_NAMELESS = (
    f"({_KIND} label(l|)ed {{label}}[{_CONTAINER}]|{_KIND}{_NEIGHBOUR}[{_CONTAINER}]|{{control}}{_CONTAINER}"
    f"|(only {{only!}}|{{nth}} ){{control}}[{_CONTAINER}])"
)
_NARROWED = f"[{_NEIGHBOUR}][{_CONTAINER}]"
ELEMENT = f"{THE}([{{nth}} ]({{element}} {_KIND}|{_KIND} {{element}}){_NARROWED}|{_NAMELESS}){IN_WINDOW}"
TARGET = f"({ELEMENT}|{THE}{{element}}{_NARROWED}{IN_WINDOW})"
"""After a verb, a name alone is enough."""
PLACE = f"({WINDOW}|{ELEMENT})"
AREA = f"({THE}screen|{THE}region {{region}}|{MONITOR}|{THE}title bar of {{title_bar!}}{WINDOW}|{PLACE})"

_DESCRIBING = ("label", "neighbour", "container", "nth", "only")


def with_element(values: dict[str, Any]) -> dict[str, Any]:
    """Whatever is about an element has the key `element`, which is empty if its name is not given."""
    if any(key in values for key in _DESCRIBING):
        return {"element": "", **values}
    return values


def as_written(values: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `with_element`."""
    return {key: value for key, value in values.items() if (key, value) != ("element", "")}
