"""When two numbers are the same, or near enough."""

import math
from functools import cache
from typing import TYPE_CHECKING

from assay.files.json_text import Number

if TYPE_CHECKING:
    from decimal import Context, Decimal

# Tested with `type(value) in`, because a bool is an int to `isinstance`.
NUMBER_TYPES = frozenset({int, float, Number})
# Below this, every whole number has a double of its own.
EXACT_BELOW = 2.0**53


def as_double(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def same_number(expected: float, actual: float) -> bool:
    """Two whole numbers compare exactly, and any other pair as doubles."""
    if type(expected) is int and type(actual) is int:
        return expected == actual
    double = as_double(expected)
    if double != as_double(actual):
        return False
    if abs(double) < EXACT_BELOW:
        return True
    # Past the largest double all numbers would be equal, whole or not.
    if math.isinf(double) or (is_whole(expected) and is_whole(actual)):
        return exact_form(expected) == exact_form(actual)
    return True


def is_whole(number: float) -> bool:
    form = exact_form(number)
    return form is not None and form[1] >= 0


def exact_form(number: float) -> "tuple[str, int | Decimal] | None":
    """Signed digits and a power of ten, the same for each spelling of a value. None if it is not finite."""
    if type(number) is float and not math.isfinite(number):
        return None
    mantissa, _, exponent = _spelling(number).lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("-0")
    significant = digits.rstrip("0")
    if not significant:
        return "0", 0
    signed = "-" + significant if whole.startswith("-") else significant
    shift = len(digits) - len(significant) - len(fraction)
    if len(exponent) < 100:
        return signed, int(exponent or 0) + shift
    # Decimal reads a long run of digits in linear time; int does not.
    context = _context(len(exponent) + 20)
    return signed, context.add(context.create_decimal(exponent), shift)


def within(expected: float, actual: float, absolute: float, relative: float) -> bool:
    """Whether either tolerance covers the gap."""
    return spellings_within(_spelling(expected), _spelling(actual), absolute, relative)


def spellings_within(expected: str, actual: str, absolute: float, relative: float) -> bool:
    """`within`, for numbers as they are written. Decimal arithmetic, so that 1.1 is within 0.1 of 1."""
    from decimal import Decimal

    context = _context(60)
    try:
        wanted = Decimal(expected, context)
        gap = context.subtract(wanted, Decimal(actual, context)).copy_abs()
        return gap.is_finite() and (
            gap <= Decimal(repr(absolute)) or gap <= context.multiply(wanted.copy_abs(), Decimal(repr(relative)))
        )
    except ArithmeticError:
        return False  # An exponent too large even for Decimal.


def _spelling(number: float) -> str:
    try:
        return repr(number)
    except ValueError:  # An int with more digits than Python will print.
        from decimal import Decimal

        return str(Decimal(number))


@cache
def _context(precision: int) -> "Context":
    import decimal

    return decimal.Context(precision, decimal.ROUND_UP, decimal.MIN_EMIN, decimal.MAX_EMAX)
