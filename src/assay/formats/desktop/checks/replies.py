"""The values that a path such as `windows.0.title` leads to in a tool's reply."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from assay.formats.desktop.checks.observer import TargetMissing, abbreviate

_PART = re.compile(r"\[([^\]]*)\]|([^.\[\]]+)")
_INDEX = re.compile(r"-?[0-9]{1,9}")


def is_plural(path: str) -> bool:
    """Whether it may lead to any number of values."""
    return any(part in ("*", "**") or "=" in part for part in _parts(path))


def follow(reply: Any, path: str) -> list[Any]:
    """Raises TargetMissing if a field is absent, so that `every` cannot pass over an item that lacks it."""
    found, is_searching = [reply], False
    for part in _parts(path):
        if part == "**":
            found, is_searching = [each for value in found for each in _nested(value)], True
        elif part == "*" or "=" in part:
            found = [item for value in found for item in _items(value, path) if _passes(item, part)]
        else:
            members = [_member(value, part) for value in found]
            if not is_searching and not all(members):
                raise TargetMissing(f"there is no {path}")
            found = [value for member in members for value in member]
    return found


def _key(name: str) -> str:
    """Replies are in snake case, and scenarios often name their fields in camel case."""
    return name.replace("_", "").casefold()


def _parts(path: str) -> list[str]:
    return [bracketed or dotted for bracketed, dotted in _PART.findall(path)]


def _member(value: Any, name: str) -> list[Any]:
    """One value, or none."""
    if isinstance(value, list) and _INDEX.fullmatch(name):
        return [value[int(name)]] if -len(value) <= int(name) < len(value) else []
    if isinstance(value, dict):
        return [member for key, member in value.items() if _key(key) == _key(name)][:1]
    return []


def _items(value: Any, path: str) -> list[Any]:
    if not isinstance(value, list):
        raise TargetMissing(f"{path} leads through {abbreviate(value)}, which is no list")
    return value


def _passes(item: Any, condition: str) -> bool:
    if condition == "*":
        return True
    name, _, wanted = (side.strip() for side in condition.partition("="))
    return any(wanted in (value, json.dumps(value, ensure_ascii=False)) for value in _member(item, name))


def _nested(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _nested(member)
