"""The expression language of filters and conditions: words, or comparisons of parameters, joined by and, or and not."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NoReturn, Protocol

from assay.model.problems import AssayError

# Given a way to decide one word, decides the whole expression.
Expression = Callable[[Callable[[str], bool]], bool]

MAX_NESTING = 100
_CONNECTIVES = ("and", "or", "not")


def parse_expression(
    text: str, word: str = r"""[^\s()"']+""", check: Callable[[str], object] = lambda word: None
) -> Expression:
    """`not` binds tightest, then `and`, then `or`. Quotes make one word of anything.

    `word` is the pattern of a word, and `check` is shown each one and may refuse it.
    """
    return _Parser(text, re.compile(rf"""\s*(?:([()])|({word})|"([^"]*)"|'([^']*)')"""), check).parse()


class _Parser:
    def __init__(self, text: str, token: re.Pattern[str], check: Callable[[str], object]) -> None:
        self._text = text
        # Each token's kind, text and column.
        self._tokens: list[tuple[str, str, int]] = []
        self._next = 0
        position = 0
        while match := token.match(text, position):
            assert match.lastindex
            word = match[match.lastindex]
            plain = match.lastindex == 1 or (match.lastindex == 2 and word in _CONNECTIVES)
            kind = word if plain else "word"
            self._tokens.append((kind, word, match.start(match.lastindex) + 1))
            position = match.end()
            if not plain:
                check(word)
        rest = text[position:].strip()
        self._tokens.append(("other" if rest else "end", rest[:20], position + 1))

    def parse(self) -> Expression:
        expression = self._joined("or", 0)
        if not self._take("end"):
            self._fail("`and` or `or`")
        return expression

    def _take(self, kind: str) -> bool:
        if self._tokens[self._next][0] != kind:
            return False
        self._next += 1
        return True

    def _joined(self, operator: str, depth: int) -> Expression:
        parts: list[Expression] = []
        while not parts or self._take(operator):
            parts.append(self._joined("and", depth) if operator == "or" else self._operand(depth))
        if len(parts) == 1:
            return parts[0]
        combine = any if operator == "or" else all
        return lambda decide: combine(part(decide) for part in parts)

    def _operand(self, depth: int) -> Expression:
        if depth > MAX_NESTING:
            raise AssayError(f"an expression is nested more than {MAX_NESTING} deep")
        word = self._tokens[self._next][1]
        if self._take("word"):
            return lambda decide: decide(word)
        if self._take("not"):
            negated = self._operand(depth + 1)
            return lambda decide: not negated(decide)
        if not self._take("("):
            self._fail("a word")
        inner = self._joined("or", depth + 1)
        if not self._take(")"):
            self._fail("`)`")
        return inner

    def _fail(self, wanted: str) -> NoReturn:
        kind, word, column = self._tokens[self._next]
        found = "its end" if kind == "end" else repr(word)
        raise AssayError(
            f"in the expression {self._text[:200]!r}, column {column}: expected {wanted}, found {found}",
            help="join words with and, or, not and parentheses; quote a word that has blanks",
        )


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_OPERAND = r"""(?:"[^"]*"|'[^']*'|[^\s()"'=!<>]+)"""
_OPERATOR = "|".join(_OPERATORS)
_COMPARISON = rf"!\s*{_OPERAND}|{_OPERAND}(?:\s*(?:{_OPERATOR})\s*{_OPERAND})*"
_NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,100}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

_Test = Callable[[Mapping[str, Any], bool], bool]


class ParameterExpression(Protocol):
    def __call__(self, parameters: Mapping[str, Any], *, loose: bool = False) -> bool:
        """With `loose`, a parameter that is text spelling a number compares with a number as that number."""


class _Undecidable(Exception):
    pass


@lru_cache(maxsize=1024)
def parse_comparisons(text: str, *, each_alone: bool = False) -> ParameterExpression:
    """Comparison follows Python. A bare word after the name is text; `p=*` is defined and truthy; `!p` is undefined.

    Reaching an undefined name, or ordering text against a number, makes the whole expression false. With `each_alone`
    it makes only that comparison false, so `not p` holds; and a lone `p` asks only whether it is defined.
    """
    tests: dict[str, _Test] = {}
    expression = parse_expression(text, _COMPARISON, lambda word: tests.update({word: _test(word, text)}))

    def holds(parameters: Mapping[str, Any], *, loose: bool = False) -> bool:
        def decide(word: str) -> bool:
            if each_alone and _NAME.fullmatch(word):
                return word in parameters
            try:
                return tests[word](parameters, loose)
            except _Undecidable:
                if each_alone:
                    return False
                raise

        try:
            return expression(decide)
        except _Undecidable:
            return False

    return holds


def _test(word: str, text: str) -> _Test:
    parts = re.findall(rf"{_OPERATOR}|{_OPERAND}", word)
    operands, operators = parts[::2], parts[1::2]
    position = next((index for index, operand in enumerate(operands) if _NAME.fullmatch(operand)), None)
    if position is None:
        raise AssayError(f"in the expression {text[:200]!r}, {word!r} names no parameter", help="write it like n>2")
    name = operands[position]
    if word.startswith("!"):
        return lambda parameters, loose: name not in parameters
    if operands[1:] == ["*"] and operators[0] in ("=", "==", "!="):
        return lambda parameters, loose: bool(parameters.get(name)) == (operators[0] != "!=")
    literals = [_literal(operand) for operand in operands]
    has_number = any(type(literal) in (int, float) for literal in literals)

    def test(parameters: Mapping[str, Any], loose: bool) -> bool:
        if name not in parameters:
            raise _Undecidable
        value = parameters[name]
        if loose and has_number and isinstance(value, str) and _NUMBER.fullmatch(value):
            value = _literal(value)
        if not operators:
            return bool(value)
        values = [*literals[:position], value, *literals[position + 1 :]]
        try:
            pairs = zip(operators, pairwise(values), strict=True)
            return all(_OPERATORS[sign](*pair) for sign, pair in pairs)
        except TypeError:
            raise _Undecidable from None

    return test


def _literal(word: str) -> Any:
    if word[0] in "\"'":
        return word[1:-1]
    if _NUMBER.fullmatch(word):
        return int(word) if word.lstrip("+-").isdigit() and len(word) < 100 else float(word)
    return {"True": True, "False": False, "None": None}.get(word, word)
