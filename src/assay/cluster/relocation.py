"""Moving the paths in a message to a worker's copy, and back.

The copy of `/a/b` is `MIRROR/a/b`. So relative links and paths hold as they are, and the way back is to drop a prefix.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast

T = TypeVar("T")

MIRROR_PREFIX = "assay-copy-"


def mover(places: Iterable[str], mirror: str) -> Callable[[str], str]:
    """Moves every path in a text that lies in one of `places`, also as in `-I/a/b` or `file:///a/b`."""
    start = r"(?:(?<![\w./~-])|(?<=(?<![\w./-])-[A-Za-z])|(?<=file://))"
    pattern = re.compile(rf"{start}(?=(?:{'|'.join(map(re.escape, places))})(?![\w-]|\.\w))")
    return lambda text: pattern.sub(lambda match: mirror, text) if "/" in text else text


def with_texts(value: T, edit: Callable[[str], str]) -> T:
    """Records, tuples and mappings with every text in them edited. What has not changed is shared."""
    return cast(T, _edited(value, edit))


def _edited(value: Any, edit: Callable[[str], str]) -> Any:
    kind = type(value)
    if kind is str:
        text = edit(value)
        return value if text == value else text
    if isinstance(value, tuple | list):
        items = [_edited(item, edit) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return kind(*items) if hasattr(kind, "_fields") else kind(items)
    if isinstance(value, Mapping):
        pairs = [(_edited(key, edit), _edited(item, edit)) for key, item in value.items()]
        same = all(new[0] is old[0] and new[1] is old[1] for new, old in zip(pairs, value.items(), strict=True))
        return value if same else kind(dict(pairs))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        changes = {name: new for name, old in fields.items() if (new := _edited(old, edit)) is not old}
        return dataclasses.replace(value, **changes) if changes else value
    return value


def without_mirror(message: T, mark: str) -> T:
    """A mirror's name is the run's `mark` and the length of its own path, so no worker need be asked where it is."""

    def strip(text: str) -> str:
        while mark in text and (match := _mirror_name(mark).search(text)):
            start = match.end() - int(match[1])
            # Output that was shortened may hold only the end of a mirror's path.
            whole = start >= 0 and text[start] == "/"
            text = text[: start if whole else match.start()] + text[match.end() :]
        return text

    return with_texts(message, strip)


def mirror_in(folder: str, mark: str, origin: str) -> str:
    start = f"{folder.rstrip('/')}/{mark}-{origin}-"
    return f"{start}{len(start) + 4:04}"


@lru_cache(maxsize=4)
def _mirror_name(mark: str) -> re.Pattern[str]:
    return re.compile(rf"/{re.escape(mark)}-[0-9a-f]+-(\d{{4}})")
