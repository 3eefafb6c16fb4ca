"""JSON-like data that knows where it was written. It is frozen, and pickles as plain frozen data."""

from typing import Any, NamedTuple

from assay import AssayError, FrozenDict

MAX_DEPTH = 100


class Origin(NamedTuple):
    file: str
    """Absolute."""
    shown: str


class Map(FrozenDict):
    __slots__ = ("line", "lines", "origin")
    origin: Origin
    line: int
    lines: dict[str, int]

    def error(self, key: str | None, message: str, help: str) -> AssayError:
        """At the key's line, or without one at the mapping's."""
        return AssayError(message, self.origin.shown, self.lines.get(key or "", self.line), help=help)


class Seq(tuple[Any, ...]):
    origin: Origin
    lines: list[int]

    def error(self, index: int, message: str, help: str) -> AssayError:
        return AssayError(message, self.origin.shown, self.lines[index], help=help)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def new_map(items: dict[str, Any], origin: Origin, line: int, lines: dict[str, int]) -> Map:
    made = Map(items)
    made.origin, made.line, made.lines = origin, line, lines
    return made


def new_seq(items: list[Any], origin: Origin, lines: list[int]) -> Seq:
    made = Seq(items)
    made.origin, made.lines = origin, lines
    return made


def repeated_key(key: str, origin: Origin, line: int, first: int) -> AssayError:
    message = f"the key {key!r} is given twice, first on line {first}"
    return AssayError(message, origin.shown, line, help="keep one of them, or join the two")


def too_deep(origin: Origin, line: int) -> AssayError:
    return AssayError(f"values are nested deeper than {MAX_DEPTH} levels", origin.shown, line, help="flatten them")
