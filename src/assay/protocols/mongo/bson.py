"""BSON: its values, and their encoding and decoding.

Text, booleans, null, arrays and documents are `str`, `bool`, `None`, `list` and `dict`. Every other type has a class of
its own that holds exactly what is on the wire, so that `==` is true only for the same type and the same bits.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from assay.model.problems import AssayError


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
class MinKey:
    pass


@dataclass(frozen=True, slots=True)
class MaxKey:
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Code:
    """JavaScript. With a scope, even an empty one, it is another type on the wire."""

    text: str
    scope: dict[str, Any] | None = None

    def __eq__(self, other: object) -> bool:
        # Dicts would be equal whatever the order of their fields.
        return type(other) is Code and _encode_value(self, 0) == _encode_value(other, 0)

    def __hash__(self) -> int:
        return hash(self.text)


@dataclass(frozen=True, slots=True)
class Symbol:
    text: str


@dataclass(frozen=True, slots=True)
class DBPointer:
    namespace: str
    id: ObjectId


@dataclass(frozen=True, slots=True)
class Opaque:
    """An old binary whose inner length is wrong, as a server sent it."""

    tag: int
    data: bytes


def number_in(value: object) -> float | None:
    """For a reply's `ok`, `n` or `code`, whose type differs from server to server."""
    return value.value if isinstance(value, Int32 | Int64 | Double) else None


MAX_DEPTH = 200
_INT32, _INT64, _TIMESTAMP = struct.Struct("<i"), struct.Struct("<q"), struct.Struct("<II")
# This subtype repeats the length inside the data.
_OLD_BINARY = 2
_FIXED_SIZES = {0x01: 8, 0x06: 0, 0x07: 12, 0x08: 1, 0x09: 8, 0x0A: 0, 0x10: 4, 0x11: 8, 0x12: 8, 0x13: 16}
_FIXED_SIZES |= {0x7F: 0, 0xFF: 0}
# For values that begin with a length: the bytes that it does not count, and the least that it can be.
_COUNTED = {0x02: (4, 1), 0x03: (0, 5), 0x04: (0, 5), 0x05: (5, 0), 0x0C: (16, 1), 0x0D: (4, 1), 0x0E: (4, 1)}
_COUNTED |= {0x0F: (0, 14)}


def encode(document: dict[str, Any]) -> bytes:
    try:
        return _encode_document(document.items(), 1)
    except (struct.error, UnicodeEncodeError) as error:
        raise AssayError(f"a value does not fit in BSON: {error}") from None


def decode(data: bytes) -> dict[str, Any]:
    data = bytes(data)
    if len(data) < 5 or _INT32.unpack_from(data)[0] != len(data):
        raise _malformed("its stated length is not its length")
    try:
        return _decode_document(data, 0, len(data), 1)
    except UnicodeDecodeError:
        raise _malformed("a text is not UTF-8") from None


def _malformed(cause: str) -> AssayError:
    return AssayError(f"malformed BSON: {cause}")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise AssayError(f"the document is nested deeper than the limit of {MAX_DEPTH} levels")


def _c_string(text: str) -> bytes:
    if "\0" in text:
        raise AssayError(f"BSON cannot hold a NUL in a field name or a regular expression: {text[:80]!r}")
    return text.encode() + b"\0"


def _encode_string(text: str) -> bytes:
    data = text.encode()
    return _INT32.pack(len(data) + 1) + data + b"\0"


def _encode_document(fields: Iterable[tuple[str, Any]], depth: int) -> bytes:
    _check_depth(depth)
    body = bytearray()
    for name, value in fields:
        tag, data = _encode_value(value, depth)
        body.append(tag)
        body += _c_string(name)
        body += data
    return _INT32.pack(len(body) + 5) + body + b"\0"


def _encode_value(value: Any, depth: int) -> tuple[int, bytes]:
    match value:
        case str():
            return 0x02, _encode_string(value)
        case dict():
            return 0x03, _encode_document(value.items(), depth + 1)
        case list():
            return 0x04, _encode_document(zip(map(str, range(len(value))), value, strict=True), depth + 1)
        case Int32():
            return 0x10, _INT32.pack(value.value)
        case Double():
            return 0x01, value.bits
        case Int64():
            return 0x12, _INT64.pack(value.value)
        case bool():
            return 0x08, bytes([value])
        case None:
            return 0x0A, b""
        case Decimal128():
            return 0x13, value.bits
        case Binary():
            data = _INT32.pack(len(value.data)) + value.data if value.subtype == _OLD_BINARY else value.data
            return 0x05, struct.pack("<iB", len(data), value.subtype) + data
        case ObjectId():
            return 0x07, value.data
        case DateTime():
            return 0x09, _INT64.pack(value.milliseconds)
        case Regex():
            return 0x0B, _c_string(value.pattern) + _c_string(value.options)
        case Timestamp():
            return 0x11, _TIMESTAMP.pack(value.increment, value.seconds)
        case Undefined():
            return 0x06, b""
        case MinKey():
            return 0xFF, b""
        case MaxKey():
            return 0x7F, b""
        case Code(scope=dict(scope)):
            data = _encode_string(value.text) + _encode_document(scope.items(), depth + 1)
            return 0x0F, _INT32.pack(len(data) + 4) + data
        case Code():
            return 0x0D, _encode_string(value.text)
        case Symbol():
            return 0x0E, _encode_string(value.text)
        case DBPointer():
            return 0x0C, _encode_string(value.namespace) + value.id.data
        case Opaque():
            return value.tag, value.data
    raise TypeError(f"{type(value).__name__} is not a BSON value")


def _decode_document(data: bytes, start: int, end: int, depth: int) -> dict[str, Any]:
    _check_depth(depth)
    last = end - 1
    if data[last]:
        raise _malformed("a document does not end in a zero byte")
    document: dict[str, Any] = {}
    position = start + 4
    while position < last:
        tag = data[position]
        begin = _past_zero(data, position + 1, last)
        name = data[position + 1 : begin - 1].decode()
        if name in document:
            raise AssayError(f"the field name {name[:80]!r} occurs twice in one document")
        position = _value_end(data, tag, begin, last)
        if position > last:
            raise _malformed(f"the value of {name[:80]!r} runs past the end of its document")
        if tag == 0x03:
            document[name] = _decode_document(data, begin, position, depth + 1)
        elif tag == 0x04:
            document[name] = _array_items(_decode_document(data, begin, position, depth + 1))
        elif tag == 0x0F:
            document[name] = _decode_scoped_code(data, begin, position, depth + 1)
        else:
            document[name] = _decode_scalar(tag, data[begin:position])
    return document


def _decode_scoped_code(data: bytes, start: int, end: int, depth: int) -> Code:
    scope_start = _value_end(data, 0x02, start + 4, end)
    if _value_end(data, 0x03, scope_start, end) != end:
        raise _malformed("a code and its scope do not add up to their stated length")
    return Code(_decode_string(data[start + 4 : scope_start]), _decode_document(data, scope_start, end, depth))


def _decode_string(data: bytes) -> str:
    if data[-1]:
        raise _malformed("a string does not end in a zero byte")
    return data[4:-1].decode()


def _array_items(document: dict[str, Any]) -> list[Any]:
    if list(document) != list(map(str, range(len(document)))):
        raise _malformed("the items of an array are not numbered 0, 1, 2 and so on")
    return list(document.values())


def _past_zero(data: bytes, start: int, end: int) -> int:
    zero = data.find(0, start, end)
    if zero < 0:
        raise _malformed("a name or a regular expression has no end")
    return zero + 1


def _value_end(data: bytes, tag: int, begin: int, last: int) -> int:
    if tag in _FIXED_SIZES:
        return begin + _FIXED_SIZES[tag]
    if tag == 0x0B:
        return _past_zero(data, _past_zero(data, begin, last), last)
    if tag not in _COUNTED:
        raise _malformed(f"0x{tag:02x} is no type")
    uncounted, least = _COUNTED[tag]
    length = int.from_bytes(data[begin : begin + 4], "little", signed=True)
    if length < least:
        raise _malformed(f"a value has the length {length}")
    return begin + uncounted + length


def _decode_scalar(tag: int, data: bytes) -> Any:
    match tag:
        case 0x02:
            return _decode_string(data)
        case 0x10:
            return Int32(*_INT32.unpack(data))
        case 0x01:
            return Double(data)
        case 0x12:
            return Int64(*_INT64.unpack(data))
        case 0x0A:
            return None
        case 0x08:
            if data[0] > 1:
                raise _malformed(f"a boolean is {data[0]}")
            return data[0] == 1
        case 0x13:
            return Decimal128(data)
        case 0x05 if data[4] != _OLD_BINARY:
            return Binary(data[5:], data[4])
        case 0x05 if data[5:9] == _INT32.pack(len(data) - 9):
            return Binary(data[9:], _OLD_BINARY)
        case 0x07:
            return ObjectId(data)
        case 0x09:
            return DateTime(*_INT64.unpack(data))
        case 0x0B:
            pattern, options, _ = data.decode().split("\0")
            return Regex(pattern, options)
        case 0x11:
            increment, seconds = _TIMESTAMP.unpack(data)
            return Timestamp(seconds, increment)
        case 0x06:
            return Undefined()
        case 0xFF:
            return MinKey()
        case 0x7F:
            return MaxKey()
        case 0x0D:
            return Code(_decode_string(data))
        case 0x0E:
            return Symbol(_decode_string(data))
        case 0x0C:
            return DBPointer(_decode_string(data[:-12]), ObjectId(data[-12:]))
    return Opaque(tag, data)
