"""The arguments of ui_automation, and its refusals."""

from collections.abc import Mapping
from typing import Any

from assay import suggestion
from assay.formats.desktop.tools.elements import CONTROL_TYPES, Element, plain_name

Reply = dict[str, Any]


class Refusal(Exception):
    def __init__(self, error_type: str, message: str) -> None:
        super().__init__(message)
        self.error_type = error_type


class Request:
    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments
        self.name = self.text("name")
        self.automation_id = self.text("automationId")
        self.element_id = self.text("elementId")
        kind = self.text("controlType")
        self.control_type = None if kind is None else _control_type(kind)
        handle = arguments.get("windowHandle")
        self.handle = None if handle is None else str(handle)

    def text(self, key: str) -> str | None:
        value = self._arguments.get(key)
        if value is None or isinstance(value, str):
            return value
        raise Refusal("invalid_parameter", f"{key} must be text")

    def number(self, key: str, least: int, most: int) -> int | None:
        value = self._arguments.get(key)
        if value is None or (type(value) is int and least <= value <= most):
            return value
        raise Refusal("invalid_parameter", f"{key} must be a whole number from {least} to {most}")

    def flag(self, key: str) -> bool:
        value = self._arguments.get(key)
        if value is None or isinstance(value, bool):
            return bool(value)
        raise Refusal("invalid_parameter", f"{key} must be true or false")

    def control_types(self) -> list[str]:
        value = self._arguments.get("controlTypes") or []
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list):
            raise Refusal("invalid_parameter", "controlTypes must be a list of control types")
        return [_control_type(str(name)) for name in names]

    @property
    def criteria(self) -> str:
        """In words. Empty if the request picks no element out."""
        given = {"name": self.name, "controlType": self.control_type, "automationId": self.automation_id}
        return " and ".join(f"{key} {value!r}" for key, value in given.items() if value is not None)

    def matches(self, element: Element) -> bool:
        return (
            (self.name is None or plain_name(self.name) == plain_name(element.name))
            and (self.control_type is None or element.is_a(self.control_type))
            and self.automation_id in (None, element.automation_id)
        )


def _control_type(text: str) -> str:
    for kind in CONTROL_TYPES:
        if kind.casefold() == text.strip().casefold():
            return kind
    remedy = suggestion(text, CONTROL_TYPES, f"use one of {', '.join(CONTROL_TYPES)}")
    raise Refusal("invalid_parameter", f"{text!r} is no control type; {remedy}")
