"""Doubles, decimals and dates as text. Text that would have to be rounded or guessed at is a ValueError."""

import decimal
import math
import re
from datetime import UTC, datetime, timedelta

from assay.protocols.mongo.bson import DateTime, Decimal128, Double

DOUBLE_NAN = Double((0x7FF8 << 48).to_bytes(8, "little"))
DECIMAL_NAN = Decimal128((0x7C << 120).to_bytes(16, "little"))
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|(inf|infinity|nan))", re.ASCII | re.IGNORECASE)
_PAYLOAD = re.compile(r"NaN\(0x((?:[0-9a-fA-F]{16}){1,2})\)")
_BIAS = 6176
_DECIMAL128 = decimal.Context(
    prec=34, Emin=-6143, Emax=6144, clamp=1, capitals=1, traps=[decimal.Inexact, decimal.InvalidOperation]
)
_ISO_DATE = re.compile(
    r"(\d{4})(-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,3}0{0,6})?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?)", re.ASCII
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# Python has no year 0, but the calendar repeats every 400 years.
_CYCLE_MS = 146_097 * 86_400_000


def is_nan(value: Double | Decimal128) -> bool:
    return math.isnan(value.value) if isinstance(value, Double) else value.bits[15] & 0x7C == 0x7C


def _payload_text(bits: bytes) -> str:
    return f"NaN(0x{bits[::-1].hex()})"


def _payload(text: str, size: int) -> bytes | None:
    found = _PAYLOAD.fullmatch(text)
    return bytes.fromhex(found[1])[::-1] if found and len(found[1]) == 2 * size else None


def parse_double(text: str) -> Double:
    if found := _NUMBER.fullmatch(text):
        number = float(text)
        if math.isinf(number) and not found[1]:
            raise ValueError("it is too large for a double")
        return DOUBLE_NAN if math.isnan(number) else Double.of(number)
    if (bits := _payload(text, 8)) and is_nan(Double(bits)):
        return Double(bits)
    raise ValueError("it is not a number")


def double_text(value: Double) -> str:
    number = value.value
    if math.isnan(number):
        return "NaN" if value == DOUBLE_NAN else _payload_text(value.bits)
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-4 <= abs(number) < 1e6:
        return repr(number)
    digits, _, exponent = format(decimal.Decimal(repr(number)).normalize(_DECIMAL128), "E").partition("E")
    return f"{digits}E{int(exponent):+03d}"


def parse_decimal(text: str) -> Decimal128:
    if not _NUMBER.fullmatch(text):
        if (payload := _payload(text, 16)) and is_nan(Decimal128(payload)):
            return Decimal128(payload)
        raise ValueError("it is not a number")
    try:
        sign, digits, exponent = _DECIMAL128.create_decimal(text).as_tuple()
    except decimal.DecimalException:
        raise ValueError("a decimal128 holds 34 digits and exponents from -6176 to 6111") from None
    if isinstance(exponent, int):
        bits = (exponent + _BIAS) << 113 | int("".join(map(str, digits)))
    elif exponent == "F":
        bits = 0x78 << 120
    else:
        return DECIMAL_NAN
    return Decimal128((sign << 127 | bits).to_bytes(16, "little"))


def decimal_text(value: Decimal128) -> str:
    if is_nan(value):
        return "NaN" if value == DECIMAL_NAN else _payload_text(value.bits)
    bits = int.from_bytes(value.bits, "little")
    sign = "-" if bits >> 127 else ""
    if bits >> 123 & 0xF == 0xF:
        return f"{sign}Infinity"
    # IEEE 754 reads a coefficient of more than 34 digits as zero; the second layout holds only such.
    if bits >> 125 & 3 == 3:
        coefficient, exponent = 0, bits >> 111 & 0x3FFF
    else:
        coefficient, exponent = bits & (1 << 113) - 1, bits >> 113 & 0x3FFF
    number = decimal.Decimal(f"{sign}{coefficient if coefficient < 10**34 else 0}E{exponent - _BIAS}")
    return _DECIMAL128.to_sci_string(number)


def parse_date(text: str) -> DateTime:
    found = _ISO_DATE.fullmatch(text)
    if not found:
        raise ValueError("it is not an ISO date of at most millisecond precision")
    cycles, year = divmod(int(found[1]) - 2000, 400)
    moment = datetime.fromisoformat(f"{2000 + year}{found[2]}")
    return DateTime((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND + cycles * _CYCLE_MS)


def date_text(value: DateTime) -> str | None:
    """ISO text, for the years 0 to 9999."""
    cycles, rest = divmod(value.milliseconds, _CYCLE_MS)
    moment = _EPOCH + rest * _MILLISECOND
    year = moment.year + 400 * cycles
    fraction = f".{rest % 1000:03d}".rstrip("0").rstrip(".")
    return f"{year:04d}-{moment:%m-%dT%H:%M:%S}{fraction}Z" if 0 <= year <= 9999 else None
