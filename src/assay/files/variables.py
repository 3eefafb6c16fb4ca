"""`${NAME}` and `${NAME:-default}` in users' settings."""

import re
from collections.abc import Callable, Mapping
from typing import Any

_REFERENCE = r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}"


class UnsetVariable(LookupError):
    """A reference has neither a value nor a default."""


def expand(text: str, variables: Mapping[str, str], *, unset: str | None = None) -> str:
    """The text with each reference replaced, in one pass. `$${` is a literal `${`.

    As in a shell, the default also stands in for an empty value.
    """

    def value_of(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if default is not None:
            return variables.get(name) or default
        value = variables.get(name, unset)
        if value is None:
            raise UnsetVariable(name)
        return value

    return _substituted(value_of, text)


def escape(text: str) -> str:
    """What `expand` turns back into `text`."""
    return _substituted(lambda match: f"${match[0]}", text)


def _substituted(change: Callable[[re.Match[str]], str], text: str) -> str:
    # After the last brace, each `${a:-` would be followed to the end in vain.
    closed, brace, rest = text.rpartition("}")
    return re.sub(_REFERENCE, change, closed + brace) + rest


def mapped(value: Any, change: Callable[[str], Any], change_key: Callable[[str], str] = str) -> Any:
    """A copy in plain dicts and lists, with each string changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change_key(key): mapped(item, change, change_key) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [mapped(item, change, change_key) for item in value]
    return value
