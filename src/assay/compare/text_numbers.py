"""Which digits in a line of text are a number that a tolerance applies to, and when two such numbers agree."""

import re

from assay.compare.numbers import spellings_within
from assay.compare.rules import Rules

# In doubt, digits are text: that can only make a comparison stricter.
NUMBER = re.compile(
    r"""
    (?=[-+.0-9nNiI])
    (?:
        (?<![\w.@\#/\\+-]) (?<![0-9]:) (?<![=<>~]=) (?<![Vv]ersion[ :=]) (?<![Vv]ersion:[ ])
        | (?<=[0-9][eEdD][-+][0-9][0-9]) (?=-)      # Fortran's columns touch where a sign fills the gap.
    )
    (
        [-+]?+
        (?:
            (?> (?: (?:0|[1-9][0-9]*+) (?:\.[0-9]*+)? | \.[0-9]++ ) [eEdD][-+][0-9]++ ) (?![\w]|\.\w)
            | (?> (?:0|[1-9][0-9]*+)? \.[0-9]++ (?:[eEdD][0-9]++)? )
              (?! [^\W\d_]*+ (?:[\d_]|[-.]\w) )     # A unit may follow, but not the rest of a version or a name.
            | (?> [1-9][eE][0-9]{1,3} | (?:0|[1-9][0-9]*+) \.? | (?i:nan|inf(?:inity)?) ) (?!\w|[-.:/]\w)
        )
    )
    """,
    re.VERBOSE,
)


def is_written_whole(number: str) -> bool:
    return number.strip("+-.").isdigit() and not number.lstrip("+-").startswith(".")


def numbers_agree(expected: str, actual: str, rules: Rules) -> bool:
    """Both are what NUMBER finds."""
    if expected == actual:
        return True
    if expected[-1].isalpha() or actual[-1].isalpha():
        return _not_finite(expected) == _not_finite(actual)
    if is_written_whole(expected) and is_written_whole(actual):
        # Nothing tells a count, a year or an id from a measurement.
        return expected.lstrip("+-") == actual.lstrip("+-") and spellings_within(expected, actual, 0, 0)
    # Fortran writes the exponent of a double with a D.
    expected, actual = expected.lower().replace("d", "e"), actual.lower().replace("d", "e")
    return spellings_within(expected, actual, rules.tolerance, rules.relative_tolerance)


def _not_finite(number: str) -> str:
    """One spelling for each. The sign of a NaN depends on the machine."""
    return number.lower().removeprefix("+").removesuffix("inity").replace("-nan", "nan")


def number_pairs(expected: str, actual: str) -> list[tuple[str, str]] | None:
    """The numbers of two lines side by side, or None if more differs than they and the spaces that pad them."""
    wanted, got = NUMBER.split(expected), NUMBER.split(actual)
    if len(wanted) != len(got) or len(wanted) == 1:
        return None
    if wanted[::2] != got[::2] and _unpadded(wanted[::2]) != _unpadded(got[::2]):
        return None
    return list(zip(wanted[1::2], got[1::2], strict=True))


def _unpadded(texts: list[str]) -> list[str]:
    return [texts[0].rstrip(" "), *(text.strip(" ") for text in texts[1:-1]), texts[-1].lstrip(" ")]
