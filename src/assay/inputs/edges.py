"""The values of each JSON type at which programs tend to break."""

from collections.abc import Iterator, Sequence
from typing import Any

from assay.inputs.trees import kind_of, parts, replaced

_LIMITS = (2**7, 2**8, 2**15, 2**16, 2**31, 2**32, 2**53, 2**63, 2**64)
INTEGERS = (0, 1, -1, 2, 10, 100, 1000, *(near for n in _LIMITS for near in (n - 1, n, n + 1, -n, -n - 1)))
FRACTIONS = (0.0, -0.0, 0.5, -0.5, 0.1, 1.0, 1.5, 2.5, 1e-7, 1e21, 5e-324, 1.7976931348623157e308, -1e308)
NUMBERS = INTEGERS + FRACTIONS
# None is a path or a command, since a program may act on what it is given.
STRINGS = (
    *(
        "",
        " ",
        "a",
        "A",
        " a ",
        "\n",
        "a\nb",
        "\r\n",
        "\t",
        "\x00",
        "\x7f",
        '"',
        "'",
        "\\",
        "%s",
        "{}",
        "<a>",
        "&",
        ",",
    ),
    *("0", "-1", "1.5", "007", "null", "true", "NaN", "__proto__", "constructor", "length"),
    *("\xe9", "e\u0301", "\xdf", "\u0130", "\xa0", "\u2028", "\ufeff", "\uffff", "\u0663", "\u4e2d", "\U0001f600"),
    "a" * 300,
)
ONE_OF_EACH_TYPE: tuple[Any, ...] = (None, False, True, 0, 1, 1.5, "", "a", [], [0], {}, {"a": 0})
_BY_KIND: dict[str, Sequence[Any]] = {
    "null": (None,),
    "boolean": (False, True),
    "integer": INTEGERS,
    "number": FRACTIONS + INTEGERS,
    "string": STRINGS,
}


def edges_like(value: Any) -> Sequence[Any]:
    """The edge values of its type. An object has none, since without its keys it would have another shape."""
    if isinstance(value, dict):
        return []
    if isinstance(value, list):
        return [[], value[:1], value[:1] * 2, value[::-1]]
    return _BY_KIND[kind_of(value)]


def with_edges(example: Any) -> Iterator[Any]:
    """The example with one part at an edge, for each part and each edge. An array's first item stands for all."""
    for path, part in parts(example):
        if not any(type(step) is int and step for step in path):
            for edge in edges_like(part):
                yield replaced(example, path, edge)
