"""The base of the X11 tools: reading arguments, and turning an error into a reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from assay.formats.desktop.tool_schemas import ACTIONS
from assay.formats.desktop.x11.connection import DisplayUnavailable, XConnection

Reply = dict[str, Any]
Code = str | int


class ErrorCodes(NamedTuple):
    """Each tool has its own words for the same failures."""

    action: Code
    missing: Code
    invalid: Code
    unexpected: Code


class ToolError(Exception):
    def __init__(self, code: Code, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.reply: Reply = {"success": False, "error": message, "error_code": code, **fields}


class ToolArguments:
    """A call's arguments. Null counts as absent, and a number or a flag may come as text."""

    def __init__(self, values: Mapping[str, Any], codes: ErrorCodes) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._codes = codes

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str, default: object = None) -> Any:
        if name not in self._values and default is None:
            raise ToolError(self._codes.missing, f"Missing required parameter: {name} is required")
        return self._values.get(name, default)

    def text(self, name: str, default: str | None = None) -> str:
        value = self.value(name, default)
        if type(value) not in (str, int):
            raise self._invalid(name, "text")
        return str(value)

    def integer(self, name: str, default: int | None = None, within: range | None = None) -> int:
        number = whole_number(self.value(name, default))
        if number is None:
            raise self._invalid(name, "a whole number")
        if within and number not in within:
            raise self._invalid(name, f"from {within[0]} to {within[-1]}")
        return number

    def flag(self, name: str) -> bool:
        word = str(self.value(name, False)).lower()
        if word not in ("true", "false"):
            raise self._invalid(name, "true or false")
        return word == "true"

    def choice(self, name: str, choices: Sequence[str], code: Code, default: str | None = None) -> str:
        value = self.value(name, default)
        if (word := str(value).strip().lower()) not in choices:
            raise ToolError(code, f"Invalid {name} {value!r:.80}: use one of {', '.join(choices)}")
        return word

    def _invalid(self, name: str, wanted: str) -> ToolError:
        return ToolError(self._codes.invalid, f"Invalid {name} {self._values[name]!r:.80}: it must be {wanted}")


def whole_number(value: object) -> int | None:
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"\s*[-+]?[0-9]{1,30}\s*", value) else None
    return value if type(value) is int else None


class X11Tool:
    """One of the desktop tools. Its method `_ACTION(arguments)` gives the fields of that action's reply."""

    name: ClassVar[str]
    codes: ClassVar[ErrorCodes]
    default_action: ClassVar[str | None] = None

    def __init__(self, connection: XConnection) -> None:
        self._x = connection

    def call(self, arguments: Mapping[str, Any]) -> Reply:
        given = ToolArguments(arguments, self.codes)
        try:
            action = given.choice("action", ACTIONS[self.name], self.codes.action, self.default_action)
            with self._x.in_use():
                reply = {"success": True, **getattr(self, f"_{action}")(given)}
        except ToolError as refusal:
            reply = refusal.reply
        except DisplayUnavailable as error:
            reply = ToolError(self.codes.unexpected, error.problem.message).reply
        return {name: value for name, value in reply.items() if value is not None}
