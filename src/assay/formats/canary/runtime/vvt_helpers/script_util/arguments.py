"""A script's own `name=value` arguments."""

from collections.abc import Iterable
from types import SimpleNamespace


def parse_key_value_arguments(arglist: Iterable[str], *argspecs: str) -> SimpleNamespace:
    """A spec is `name=default`, or `name` for a switch. Arguments that no spec names are passed over."""
    values: dict[str, str | bool | None] = {}
    switches = set()
    for spec in argspecs:
        name, equals, default = spec.partition("=")
        if not equals:
            switches.add(name)
            values[name] = False
        else:
            values[name] = None if default == "None" else default
    words = list(arglist)
    while words:
        name, equals, value = words.pop(0).partition("=")
        if name in switches:
            values[name] = True
        elif name in values:
            values[name] = value if equals else words.pop(0)
    return SimpleNamespace(**values)
