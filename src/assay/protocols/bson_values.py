"""BSON's values. Text, booleans, null, arrays and documents are `str`, `bool`, `None`, `list` and `dict`.

Every other type has a class of its own that holds exactly what is on the wire, so that `==` is true only for the same
type and the same bits.
"""

import struct
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Int32:
    value: int


@dataclass(frozen=True, slots=True)
class Int64:
    value: int


@dataclass(frozen=True, slots=True)
class Double:
    bits: bytes
    """Eight, little-endian. A float would make -0 equal 0, and NaN differ from itself."""

    @classmethod
    def of(cls, value: float) -> "Double":
        return cls(struct.pack("<d", value))

    @property
    def value(self) -> float:
        number: float = struct.unpack("<d", self.bits)[0]
        return number


@dataclass(frozen=True, slots=True)
class Decimal128:
    bits: bytes
    """Sixteen, little-endian."""


@dataclass(frozen=True, slots=True)
class Binary:
    data: bytes
    subtype: int = 0


@dataclass(frozen=True, slots=True)
class ObjectId:
    data: bytes


@dataclass(frozen=True, slots=True)
class DateTime:
    milliseconds: int


@dataclass(frozen=True, slots=True)
class Regex:
    pattern: str
    options: str = ""


@dataclass(frozen=True, slots=True)
class Timestamp:
    seconds: int
    increment: int


@dataclass(frozen=True, slots=True)
class Undefined:
    pass


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value of any other type, such as minKey or JavaScript code, as a server sent it."""

    tag: int
    data: bytes


def number_in(value: object) -> float | None:
    """For a reply's `ok`, `n` or `code`, whose type differs from server to server."""
    return value.value if isinstance(value, Int32 | Int64 | Double) else None
