"""How strictly values are compared: patterns such as `<uuid>`, tolerances, and the other opt-ins."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from assay.compare.numbers import NUMBER_TYPES
from assay.model.problems import AssayError

Check = Callable[[Any], bool]

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
TIMESTAMP = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}"
LITERAL = "<literal "
_CHECKS: dict[str, Check] = {
    "uuid": lambda value: type(value) is str and re.fullmatch(UUID, value) is not None,
    "timestamp": lambda value: type(value) is str and re.match(TIMESTAMP, value) is not None,
    "number": lambda value: type(value) in NUMBER_TYPES,
    "string": lambda value: type(value) is str,
    "boolean": lambda value: type(value) is bool,
    "null": lambda value: value is None,
    "any": lambda value: True,
}
# The names that a custom pattern cannot have. One that is named like a container takes its place.
BUILT_IN = tuple(_CHECKS)
_CONTAINERS: dict[str, Check] = {
    "array": lambda value: type(value) is list,
    "object": lambda value: type(value) is dict,
}
_SIZED_ARRAY = r"<array:([0-9]{1,18})>"

# An escape, or a brace that opens no repeat count: `regex` would read `a{e}` as "a, with any errors".
_DIALECT = r"(?s)\\[pPx]\{[^}]*\}|\\k<\w+>|\\Q.*?(?:\\E|\Z)|\\.|\{(?!\d+(?:,\d*)?\}|,\d+\})"
_SPELLINGS = {
    r"\h": r"\p{ASCII_Hex_Digit}",
    r"\H": r"\P{ASCII_Hex_Digit}",
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\e": r"\x1b",
    "{": r"\{",
}


class Patterns:
    """The built-in patterns, and custom ones given as name and regular expression."""

    def __init__(self, custom: Mapping[str, str] = {}) -> None:
        self._expressions = {name: _compile(name, source) for name, source in custom.items() if name not in _CHECKS}
        searches = {name: _found_by(expression) for name, expression in self._expressions.items()}
        self._checks = {f"<{name}>": check for name, check in (_CONTAINERS | searches | _CHECKS).items()}

    def check_for(self, text: str) -> Check | None:
        """What `text` asks of a value, or None if it stands for itself."""
        if not (text.startswith("<") and text.endswith(">")):
            return None
        if text in self._checks:
            return self._checks[text]
        if text.startswith(LITERAL):
            literal = text[len(LITERAL) : -1]
            return lambda value: type(value) is str and value == literal
        if sized := re.fullmatch(_SIZED_ARRAY, text):
            size = int(sized[1])
            return lambda value: type(value) is list and len(value) == size
        return None

    def expression(self, name: str) -> "re.Pattern[str] | None":
        """The regular expression of a custom pattern."""
        return self._expressions.get(name)


def _found_by(expression: "re.Pattern[str]") -> Check:
    return lambda value: type(value) is str and expression.search(value) is not None


def _compile(name: str, source: str) -> "re.Pattern[str]":
    import regex  # type: ignore[import-untyped, unused-ignore]

    try:
        expression = regex.compile(re.sub(_DIALECT, _from_oniguruma, source))
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise AssayError(
            f"the pattern <{name}> is not a valid regular expression: {getattr(error, 'msg', error)}",
            help=f"correct {source!r}; a backslash makes a special character literal",
        ) from None
    return cast("re.Pattern[str]", expression)


def _from_oniguruma(found: re.Match[str]) -> str:
    token = found[0]
    if token.startswith(r"\x{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\k<"):
        return rf"\g{token[2:]}"
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    return _SPELLINGS.get(token, token)


_BUILT_IN_PATTERNS = Patterns()


class Notation(NamedTuple):
    """How differences show values that have more types than JSON has."""

    as_json: Callable[[Any], Any]
    type_name: Callable[[Any], str]


@dataclass(frozen=True, slots=True)
class Rules:
    """The default is exact but for the built-in patterns. With `patterns=None` every string is a literal."""

    patterns: Patterns | None = _BUILT_IN_PATTERNS
    tolerance: float = 0.0
    relative_tolerance: float = 0.0
    unordered: bool = False
    subset: bool = False
    ordered_keys: bool = False
    notation: Notation | None = None

    @property
    def is_tolerant(self) -> bool:
        return self.tolerance > 0 or self.relative_tolerance > 0

    def pattern(self, expected: object) -> Check | None:
        """What `expected` asks of a value, if it is a pattern."""
        if self.patterns and type(expected) is str:
            return self.patterns.check_for(expected)
        return None

    def escaped(self, text: str) -> str:
        """The expected string that matches `text` alone."""
        return f"{LITERAL}{text}>" if self.pattern(text) else text


def why_vacuous(expected: Any, rules: Rules) -> str | None:
    """Why a whole expected value checks nothing, or None if an answer of its kind could differ from it."""
    if rules.subset and type(expected) is dict and not expected:
        return "{} under subset matches every object"
    if expected == "<any>" and rules.pattern(expected):
        return '"<any>" matches every value'
    return None
