"""Shapes of JSON values, cheap enough to apply to every message.

A shape looks at a value and adds notes. Each note has a rule's id, and a problem or None if the rule held.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

Notes = list[tuple[str, str | None]]
Shape = Callable[[Any, str, Notes], None]
Fields = Mapping[str, Shape]

# Stands for the rule of the message in which the shape is used.
OWN_RULE = ""
NO_NULL = "messages/no-null"
_NAME_CHARACTERS = 80


def anything(value: Any, place: str, notes: Notes) -> None:
    """Any value, null included."""


def plain(noun: str, fits: Callable[[Any], object]) -> Shape:
    def check(value: Any, place: str, notes: Notes) -> None:
        if not fits(value):
            notes.append((OWN_RULE, f"`{place}` must be {noun}"))

    return check


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, float) and value.is_integer())


TEXT = plain("a string", lambda value: type(value) is str)
FLAG = plain("true or false", lambda value: type(value) is bool)
OBJECT = plain("an object", lambda value: type(value) is dict)
NUMBER = plain("a number", is_number)
INTEGER = plain("an integer", is_integer)
FRACTION = plain("a number from 0 to 1", lambda value: is_number(value) and 0 <= value <= 1)
ID = plain("a string or an integer", lambda value: type(value) is str or is_integer(value))


def choice(*words: str) -> Shape:
    return plain(" or ".join(map(json.dumps, words)), lambda value: value in words)


def text_like(rule_id: str, noun: str, fits: Callable[[str], object]) -> Shape:
    """A string, whose form is a rule of its own."""

    def check(value: Any, place: str, notes: Notes) -> None:
        if type(value) is not str:
            TEXT(value, place, notes)
        elif fits(value):
            notes.append((rule_id, None))
        else:
            notes.append((rule_id, f"`{place}` is not {noun}"))

    return check


def record(required: Fields, optional: Fields | None = None) -> Shape:
    """An object. Keys that it does not name may hold anything."""
    fields = {**(optional or {}), **required}

    def check(value: Any, place: str, notes: Notes) -> None:
        if type(value) is not dict:
            OBJECT(value, place, notes)
            return
        prefix = f"{place}." if place else ""
        for key in required:
            if key not in value:
                notes.append((OWN_RULE, f"`{prefix}{key}` is missing"))
        for key, item in value.items():
            shape = fields.get(key, anything)
            if shape is anything:
                continue
            if item is None and key not in required:
                notes.append((NO_NULL, f"`{prefix}{key}` is null, and must be left out instead"))
            else:
                shape(item, prefix + key, notes)

    return check


def list_of(item_shape: Shape, *, at_most: int | None = None) -> Shape:
    def check(value: Any, place: str, notes: Notes) -> None:
        if type(value) is not list:
            notes.append((OWN_RULE, f"`{place}` must be an array"))
            return
        if at_most is not None and len(value) > at_most:
            notes.append((OWN_RULE, f"`{place}` must have at most {at_most} items"))
        for index, item in enumerate(value):
            start = len(notes)
            item_shape(item, f"{place}[{index}]", notes)
            if len(notes) > start and type(item) is dict and type(item.get("name")) is str:
                name = item["name"][:_NAME_CHARACTERS]
                notes[start:] = [(rule, problem and f"{problem}, in {name!r}") for rule, problem in notes[start:]]

    return check


def map_of(item_shape: Shape) -> Shape:
    def check(value: Any, place: str, notes: Notes) -> None:
        if type(value) is not dict:
            OBJECT(value, place, notes)
            return
        for key, item in value.items():
            item_shape(item, f"{place}.{key[:_NAME_CHARACTERS]}", notes)

    return check


def tagged(key: str, shapes: Fields) -> Shape:
    """An object whose `key` says which shape it has."""
    untagged = record({key: choice(*shapes)})

    def check(value: Any, place: str, notes: Notes) -> None:
        tag = value.get(key) if type(value) is dict else None
        shape = shapes.get(tag, untagged) if type(tag) is str else untagged
        shape(value, place, notes)

    return check


def any_of(*shapes: Shape) -> Shape:
    """One of several shapes. A value that fits none has the problems of the nearest."""

    def check(value: Any, place: str, notes: Notes) -> None:
        attempts: list[Notes] = []
        for shape in shapes:
            attempts.append([])
            shape(value, place, attempts[-1])
        notes += min(attempts, key=lambda attempt: sum(problem is not None for _, problem in attempt))

    return check


def one_or_list(shape: Shape) -> Shape:
    many = list_of(shape)
    return lambda value, place, notes: (many if type(value) is list else shape)(value, place, notes)


def all_of(*shapes: Shape) -> Shape:
    def check(value: Any, place: str, notes: Notes) -> None:
        for shape in shapes:
            shape(value, place, notes)

    return check
