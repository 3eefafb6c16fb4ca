"""The patterns that a response may hold: those of every format, and one for each BSON type that may vary."""

from collections.abc import Sequence
from typing import Any

from assay.compare.rules import Check, Patterns, Rules
from assay.protocols.mongo.bson import Binary, DateTime, Decimal128, Double, Int32, Int64, ObjectId, Timestamp

CURSOR_ID = "<cursorId>"


def _of_type(*kinds: type) -> Check:
    return lambda value: type(value) in kinds


def is_uuid(value: Any) -> bool:
    return type(value) is Binary and value.subtype == 4 and len(value.data) == 16


BSON_PATTERNS: dict[str, Check] = {
    "<int32>": _of_type(Int32),
    "<int64>": _of_type(Int64),
    "<double>": _of_type(Double),
    "<decimal128>": _of_type(Decimal128),
    "<objectId>": _of_type(ObjectId),
    "<date>": _of_type(DateTime),
    "<bsonTimestamp>": _of_type(Timestamp),
    "<binaryUuid>": is_uuid,
    "<binary>": _of_type(Binary),
    CURSOR_ID: lambda value: type(value) is Int64 and value.value != 0,
}
_ALSO_FITS: dict[str, Check] = {
    "<number>": _of_type(Int32, Int64, Double, Decimal128),
    "<timestamp>": _of_type(DateTime, Timestamp),
    "<uuid>": is_uuid,
}
_OF_TYPES = [text for text in BSON_PATTERNS if text != CURSOR_ID]
_NARROWEST_FIRST = (*_OF_TYPES, "<number>", "<boolean>", "<string>", "<array>", "<object>", "<any>")


class _BsonPatterns(Patterns):
    def check_for(self, text: str) -> Check | None:
        check = BSON_PATTERNS.get(text) or super().check_for(text)
        also = _ALSO_FITS.get(text)
        if check and also:
            return lambda value: check(value) or also(value)
        return check


RULES = Rules(_BsonPatterns())


def narrowest_pattern(values: Sequence[Any]) -> str:
    return next(text for text in _NARROWEST_FIRST if (check := RULES.pattern(text)) and all(map(check, values)))


def as_literal(value: Any) -> Any:
    """What a response must say to expect just this value, which holds no others."""
    return RULES.escaped(value) if type(value) is str else value
