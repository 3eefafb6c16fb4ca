"""What a case requires of the server: a range of versions, and a topology."""

import operator
import re
from dataclasses import dataclass

TOPOLOGIES = ("standalone", "replica-set", "sharded")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}
_VERSION = r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,3}"
_BOUND = rf" *({'|'.join(_COMPARISONS)}) *({_VERSION}) *"
VERSION_RANGE = re.compile(rf"{_BOUND}(?:,{_BOUND})*")


@dataclass(frozen=True, slots=True)
class Requires:
    version: str = ""
    """Such as `>=7.0,<9`."""
    topology: tuple[str, ...] = ()


def version_in(text: str) -> tuple[int, ...]:
    """The numbers with which `text` begins, if any."""
    found = re.match(_VERSION, text)
    return tuple(map(int, found[0].split("."))) if found else ()


def is_in_range(version: tuple[int, ...], bounds: str) -> bool:
    """Only as many numbers count as a bound has, so that `==8.0` and `<=8.0` hold for 8.0.4."""
    for sign, text in re.findall(_BOUND, bounds):
        bound = version_in(text)
        if not _COMPARISONS[sign]((*version, 0, 0, 0)[: len(bound)], bound):
            return False
    return True
