"""The edge values of every type that is not deprecated, by name."""

import math
import sys
from typing import Any

from assay.formats.docdb.extjson import parse_value
from assay.protocols.mongo.bson import (
    Binary,
    Code,
    DateTime,
    Double,
    Int32,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Regex,
    Timestamp,
)

ONE, TWO, THREE = Int32(1), Int32(2), Int32(3)


def _decimal(text: str) -> Any:
    return parse_value(f'{{"$numberDecimal": "{text}"}}', "an edge value")


EDGES: dict[str, Any] = {
    "int-zero": Int32(0),
    "int-one": ONE,
    "int-minus-one": Int32(-1),
    "int-seven": Int32(7),
    "int-max": Int32(2**31 - 1),
    "int-min": Int32(-(2**31)),
    "long-zero": Int64(0),
    "long-seven": Int64(7),
    "long-past-int": Int64(2**31),
    "long-past-double": Int64(2**53 + 1),
    "long-max": Int64(2**63 - 1),
    "long-min": Int64(-(2**63)),
    "double-zero": Double.of(0.0),
    "double-minus-zero": Double.of(-0.0),
    "double-seven": Double.of(7.0),
    "double-half": Double.of(2.5),
    "double-negative": Double.of(-0.75),
    "double-past-long": Double.of(2.0**63),
    "double-tiny": Double.of(math.ulp(0.0)),
    "double-max": Double.of(sys.float_info.max),
    "double-infinity": Double.of(math.inf),
    "double-minus-infinity": Double.of(-math.inf),
    "double-nan": Double.of(math.nan),
    "decimal-minus-zero": _decimal("-0"),
    "decimal-seven": _decimal("7.00"),
    "decimal-tenth": _decimal("0.1"),
    "decimal-tiny": _decimal("1E-6176"),
    "decimal-max": _decimal("9." + "9" * 33 + "E+6144"),
    "decimal-infinity": _decimal("Infinity"),
    "decimal-nan": _decimal("NaN"),
    "string-empty": "",
    "string-word": "heron",
    "string-spaced": " Grey Heron ",
    "string-number": "7",
    "string-date": "2024-02-29T23:59:59.999Z",
    "string-unicode": "Straße é 鷺 🐦",
    "document-empty": {},
    "document-flat": {"a": ONE, "b": "heron"},
    "document-nested": {"a": {"b": [ONE, None]}},
    "array-empty": [],
    "array-null": [None],
    "array-numbers": [THREE, Double.of(1.0), Int64(7)],
    "array-strings": ["heron", "", "egret"],
    "array-nested": [[ONE, TWO], []],
    "array-documents": [{"a": ONE}, {"a": Int32(7), "b": "heron"}],
    "binary-empty": Binary(b""),
    "binary-bytes": Binary(b"\x07\x00\xff"),
    "binary-uuid": Binary(bytes.fromhex("0f1e2d3c4b5a49788796a5b4c3d2e1f0"), 4),
    "binary-custom": Binary(b"\x07", 0x80),
    "objectid-zero": ObjectId(bytes(12)),
    "objectid-max": ObjectId(b"\xff" * 12),
    "false": False,
    "true": True,
    "date-epoch": DateTime(0),
    "date-before-epoch": DateTime(-1),
    "date-leap-day": DateTime(1_709_251_199_999),
    "date-year-zero": DateTime(-62_167_219_200_000),
    "date-year-9999": DateTime(253_402_300_799_999),
    "null": None,
    "regex-empty": Regex(""),
    "regex-word": Regex("^her", "i"),
    # Not (0, 0), which a server replaces by the time.
    "timestamp-low": Timestamp(0, 1),
    "timestamp-max": Timestamp(2**32 - 1, 2**32 - 1),
    "min-key": MinKey(),
    "max-key": MaxKey(),
    "code": Code("return 7"),
}


def named(*prefixes: str) -> tuple[str, ...]:
    return tuple(name for name in EDGES if name.startswith(prefixes))


ANY = tuple(EDGES)
NUMBERS = named("int", "long", "double", "decimal")
INTEGERS = named("int", "long")
SMALL = ("int-zero", "int-one", "int-minus-one", "int-seven", "long-seven", "double-seven")
STRINGS = named("string")
ARRAYS = named("array")
DOCUMENTS = named("document")
DATES = named("date")
