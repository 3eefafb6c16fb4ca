"""Extended JSON's type wrappers, such as `{"$numberLong": "1"}`: from parsed JSON to values, and back."""

import base64
import re
from collections.abc import Callable
from typing import Any

from assay.files.json_text import Members, Number
from assay.formats.docdb import spellings
from assay.formats.docdb.json_source import Fault
from assay.protocols.mongo.bson import (
    MAX_DEPTH,
    Binary,
    Code,
    DateTime,
    DBPointer,
    Decimal128,
    Double,
    Int32,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Opaque,
    Regex,
    Symbol,
    Timestamp,
    Undefined,
)

_ESCAPE = "$document"
_UNSUPPORTED = "$unsupported"
_AS_A_NAME = f'for a field of this name, write {{"{_ESCAPE}": {{...}}}} around its document'
_INTEGER = re.compile(r"[+-]?[0-9]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TYPE_NAMES: dict[type, str] = {
    Double: "double",
    str: "string",
    dict: "document",
    list: "array",
    Binary: "binary",
    Undefined: "undefined",
    ObjectId: "ObjectId",
    bool: "boolean",
    DateTime: "date",
    type(None): "null",
    Regex: "regex",
    Int32: "int32",
    Timestamp: "timestamp",
    Int64: "int64",
    Decimal128: "decimal128",
    MinKey: "minKey",
    MaxKey: "maxKey",
    Code: "javascript",
    Symbol: "symbol",
    DBPointer: "dbPointer",
    Opaque: "old binary with a wrong length",
}


def type_name(value: Any) -> str:
    is_scoped = type(value) is Code and value.scope is not None
    return "javascriptWithScope" if is_scoped else _TYPE_NAMES[type(value)]


def from_json(node: Any, depth: int = 1) -> Any:
    """The value that a node of `JsonSource.root` stands for, or a Fault."""
    kind = type(node)
    if kind is Members:
        name = node[0][0] if node else ""
        return _unwrapped(name, node, depth) if name in _WRAPPERS else _document(node, depth)
    if kind is list:
        _check_depth(depth)
        items: list[Any] = []
        try:
            for item in node:
                items.append(from_json(item, depth + 1))
        except Fault as fault:
            raise fault.inside(len(items)) from None
        return items
    try:
        if kind is Number:
            return _bare_number(node.text)
        return _text(node) if kind is str else node
    except ValueError as error:
        raise Fault(f"this value cannot be stored: {error}", "correct it, or write it as another type") from None


def check_names(members: Members) -> None:
    seen = set()
    for index, (name, _) in enumerate(members):
        if not name:
            raise Fault("a name is empty", "give it a name", index)
        if name in seen:
            raise Fault(f"the name {name[:80]!r} is a duplicate", "remove or rename one of the two", index)
        if "\0" in name or (not name.isascii() and _SURROGATE.search(name)):
            raise Fault(f"the name {name[:80]!r} holds a NUL or half a surrogate pair", "remove that", index)
        seen.add(name)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Fault(f"this is nested deeper than the limit of {MAX_DEPTH} levels", "flatten it")


def _document(members: Members, depth: int) -> dict[str, Any]:
    _check_depth(depth)
    check_names(members)
    document: dict[str, Any] = {}
    try:
        for name, node in members:
            document[name] = from_json(node, depth + 1)
    except Fault as fault:
        raise fault.inside(len(document)) from None
    return document


def _unwrapped(name: str, members: Members, depth: int) -> Any:
    content = members[0][1]
    if name == _UNSUPPORTED:
        raise Fault(f"{name} shows a malformed value, which cannot be read", f"use another; {_AS_A_NAME}", 0)
    if name == "$code" and len(members) > 1 and members[1][0] == "$scope":
        code = _unwrapped(name, Members([members[0]]), depth)
        return Code(code.text, _scope(members, depth))
    if name == "$binary" and len(members) == 2 and members[1][0] == "$type":
        content = Members([("base64", content), ("subType", members[1][1])])
    elif len(members) > 1:
        raise Fault(f"{name} makes this a typed value, which has no further field", f"remove it; {_AS_A_NAME}", 1)
    if name == _ESCAPE:
        if type(content) is not Members:
            raise Fault(f"{_ESCAPE} must hold a document", _AS_A_NAME, 0)
        try:
            return _document(content, depth)
        except Fault as fault:
            raise fault.inside(0) from None
    read, example = _READERS[name]
    try:
        return read(content)
    except ValueError as error:
        raise Fault(f"this {name} is not valid: {error}", f'write it like {{"{name}": {example}}}', 0) from None


def _scope(members: Members, depth: int) -> dict[str, Any]:
    if len(members) > 2:
        raise Fault("$code and $scope make a typed value, which has no further field", f"remove it; {_AS_A_NAME}", 2)
    node = members[1][1]
    try:
        scope = from_json(node, depth) if type(node) is Members else None
    except Fault as fault:
        raise fault.inside(1) from None
    if type(scope) is not dict:
        raise Fault("$scope must hold a document", 'write it like {"$code": "x", "$scope": {"x": 1}}', 1)
    return scope


def _text(node: Any) -> str:
    if type(node) is not str:
        raise ValueError("a string is needed")
    if not node.isascii() and _SURROGATE.search(node):
        raise ValueError("it holds half a surrogate pair, which UTF-8 cannot")
    return node


def _digits(node: Any) -> str:
    return node.text if type(node) is Number else _text(node)


def _integer(node: Any, bits: int, signed: bool = True) -> int:
    text = _digits(node)
    if not _INTEGER.fullmatch(text):
        raise ValueError("it is not a whole number")
    least = -(1 << bits - 1) if signed else 0
    if len(text) > 40 or not least <= int(text) < least + (1 << bits):
        raise ValueError(f"it is outside the range {least} to {least + (1 << bits) - 1}")
    return int(text)


def _bare_number(text: str) -> Int32 | Int64 | Double:
    if text == "-0" or not _INTEGER.fullmatch(text):
        return spellings.parse_double(text)
    number = _integer(text, 64)
    return Int32(number) if -(2**31) <= number < 2**31 else Int64(number)


def _parts(node: Any, *names: str) -> list[Any]:
    if type(node) is not Members or sorted(name for name, _ in node) != sorted(names):
        raise ValueError(f"it must hold exactly {' and '.join(names)}")
    return [dict(node)[name] for name in names]


def _hex(node: Any, shape: str, described: str) -> str:
    if not re.fullmatch(shape.replace("x", "[0-9a-fA-F]"), _text(node)):
        raise ValueError(f"{described} are needed")
    return _text(node).replace("-", "")


def _binary(node: Any) -> Binary:
    data, subtype = _parts(node, "base64", "subType")
    return Binary(base64.b64decode(_text(data), validate=True), int(_hex(subtype, "x{1,2}", "2 hex digits"), 16))


def _uuid(node: Any) -> Binary:
    return Binary(bytes.fromhex(_hex(node, "x{8}(-x{4}){3}-x{12}|x{32}", "32 hex digits")), 4)


def _date(node: Any) -> DateTime:
    if type(node) is str:
        return spellings.parse_date(node)
    return DateTime(_integer(node if type(node) is Number else _parts(node, "$numberLong")[0], 64))


def _regex(node: Any) -> Regex:
    pattern, options = map(_text, _parts(node, "pattern", "options"))
    if "\0" in pattern + options:
        raise ValueError("BSON cannot hold a NUL here")
    return Regex(pattern, options)


def _timestamp(node: Any) -> Timestamp:
    return Timestamp(*(_integer(part, 32, signed=False) for part in _parts(node, "t", "i")))


def _undefined(node: Any) -> Undefined:
    if node is not True:
        raise ValueError("it must be true")
    return Undefined()


def _bound(node: Any, bound: MinKey | MaxKey) -> MinKey | MaxKey:
    if type(node) is not Number or node.text != "1":
        raise ValueError("it must be 1")
    return bound


def _object_id(node: Any) -> ObjectId:
    return ObjectId(bytes.fromhex(_hex(node, "x{24}", "24 hex digits")))


def _pointer(node: Any) -> DBPointer:
    namespace, wrapped = _parts(node, "$ref", "$id")
    return DBPointer(_text(namespace), _object_id(*_parts(wrapped, "$oid")))


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "$numberInt": (lambda node: Int32(_integer(node, 32)), '"42"'),
    "$numberLong": (lambda node: Int64(_integer(node, 64)), '"42"'),
    "$numberDouble": (lambda node: spellings.parse_double(_digits(node)), '"1.5"'),
    "$numberDecimal": (lambda node: spellings.parse_decimal(_digits(node)), '"0.10"'),
    "$oid": (_object_id, f'"{"0" * 24}"'),
    "$binary": (_binary, '{"base64": "YQ==", "subType": "00"}'),
    "$uuid": (_uuid, '"00000000-0000-0000-0000-000000000000"'),
    "$date": (_date, '"2021-11-01T10:18:42.123Z"'),
    "$regularExpression": (_regex, '{"pattern": "a", "options": "i"}'),
    "$timestamp": (_timestamp, '{"t": 2, "i": 1}'),
    "$undefined": (_undefined, "true"),
    "$minKey": (lambda node: _bound(node, MinKey()), "1"),
    "$maxKey": (lambda node: _bound(node, MaxKey()), "1"),
    "$code": (lambda node: Code(_text(node)), '"function () {}"'),
    "$symbol": (lambda node: Symbol(_text(node)), '"text"'),
    "$dbPointer": (_pointer, f'{{"$ref": "db.c", "$id": {{"$oid": "{"0" * 24}"}}}}'),
}
_WRAPPERS = frozenset({*_READERS, _UNSUPPORTED, _ESCAPE})


def to_json(value: Any) -> Any:
    """Canonical Extended JSON, as plain JSON data."""
    match value:
        case str() | bool() | None:
            return value
        case dict():
            fields = dict(zip(value, map(to_json, value.values()), strict=True))
            return {_ESCAPE: fields} if next(iter(value), "") in _WRAPPERS else fields
        case list():
            return list(map(to_json, value))
        case Int32():
            return {"$numberInt": str(value.value)}
        case Int64():
            return {"$numberLong": str(value.value)}
        case Double():
            return {"$numberDouble": spellings.double_text(value)}
        case Decimal128():
            return {"$numberDecimal": spellings.decimal_text(value)}
        case Binary():
            return {"$binary": {"base64": base64.b64encode(value.data).decode(), "subType": f"{value.subtype:02x}"}}
        case ObjectId():
            return {"$oid": value.data.hex()}
        case DateTime():
            return {"$date": {"$numberLong": str(value.milliseconds)}}
        case Regex():
            return {"$regularExpression": {"pattern": value.pattern, "options": "".join(sorted(value.options))}}
        case Timestamp():
            return {"$timestamp": {"t": value.seconds, "i": value.increment}}
        case Undefined():
            return {"$undefined": True}
        case MinKey():
            return {"$minKey": 1}
        case MaxKey():
            return {"$maxKey": 1}
        case Code(scope=None):
            return {"$code": value.text}
        case Code():
            return {"$code": value.text, "$scope": to_json(value.scope)}
        case Symbol():
            return {"$symbol": value.text}
        case DBPointer():
            return {"$dbPointer": {"$ref": value.namespace, "$id": to_json(value.id)}}
        case Opaque():
            return {_UNSUPPORTED: {"type": type_name(value), "hex": value.data.hex()}}
    raise TypeError(f"{type(value).__name__} is not a BSON value")
