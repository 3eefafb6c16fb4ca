"""Where two values differ."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Difference:
    """One path at which the actual value is not the expected one.

    `path` reads like `items[2].id`, and is `$` for the root. `expected` and `actual` are compact JSON texts
    of bounded size, or None on the side where the path is absent. `note` says why, where that is not plain.
    """

    path: str
    expected: str | None
    actual: str | None
    note: str = ""
