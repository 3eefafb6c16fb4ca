"""Editing a string with pieces of others of its kind, so that a language in it, such as a query, stays mostly valid."""

import re
from collections import defaultdict
from collections.abc import Iterable
from random import Random

from assay.inputs.edges import INTEGERS, STRINGS

_TOKEN = re.compile(r"""(?s)'(?:\\.|[^'\\\n]){0,40}'|"(?:\\.|[^"\\\n]){0,40}"|\d+|[^\W\d]\w*|[=!<>]=|&&|\|\||\.\.|.""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NUMERALS = (*(str(number) for number in INTEGERS if number >= 0), "-1", "-0", "01", "0.5", "1.0", "1e2")


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def _class_of(token: str) -> str:
    if token.isdigit():
        return "number"
    if token.isidentifier():
        return "word"
    return "quoted" if len(token) > 1 and token[0] in "'\"" else token


def _bracketed(tokens: list[str]) -> list[tuple[int, int]]:
    """Where each pair of brackets begins and ends."""
    spans, opened = [], []
    for index, token in enumerate(tokens):
        if token in _CLOSERS:
            opened.append(index)
        elif opened and token == _CLOSERS[tokens[opened[-1]]]:
            spans.append((opened.pop(), index + 1))
    return spans


class StringEditor:
    """Knows which tokens follow which in the examples."""

    def __init__(self, examples: Iterable[str]) -> None:
        self._by_class: defaultdict[str, list[str]] = defaultdict(list)
        self._between: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._places: defaultdict[str, list[tuple[list[str], int]]] = defaultdict(list)
        self._groups: defaultdict[str, list[list[str]]] = defaultdict(list)
        self._tokens: list[str] = ["a"]
        for example in dict.fromkeys(examples):
            self._learn(tokens_of(example))

    def _learn(self, tokens: list[str]) -> None:
        self._tokens += tokens
        classes = ["", *map(_class_of, tokens), ""]
        for index, token in enumerate(tokens):
            self._by_class[classes[index + 1]].append(token)
            self._between[classes[index], classes[index + 2]].append(token)
            self._places[classes[index + 1]].append((tokens, index))
        for start, end in _bracketed(tokens):
            if end - start <= 100:
                self._groups[tokens[start]].append(tokens[start:end])

    def edited(self, text: str, random: Random) -> str:
        tokens = tokens_of(text)
        if not tokens:
            return random.choice(self._tokens)
        edits = (self._swap_token, self._change_literal, self._splice, self._swap_group, self._disturb)
        (edit,) = random.choices(edits, (3, 3, 3, 2, 2))
        return "".join(edit(tokens, random.randrange(len(tokens)), random))

    def _swap_token(self, tokens: list[str], at: int, random: Random) -> list[str]:
        """For one that an example has between like neighbours."""
        before = _class_of(tokens[at - 1]) if at else ""
        after = _class_of(tokens[at + 1]) if at + 1 < len(tokens) else ""
        tokens[at] = random.choice(self._between.get((before, after)) or self._tokens)
        return tokens

    def _change_literal(self, tokens: list[str], at: int, random: Random) -> list[str]:
        literals = [index for index, token in enumerate(tokens) if _class_of(token) != token]
        at = random.choice(literals or [at])
        token = tokens[at]
        kind = _class_of(token)
        if random.random() < 0.5:
            tokens[at] = random.choice(self._by_class.get(kind) or self._tokens)
        elif kind == "number":
            tokens[at] = random.choice(_NUMERALS if random.random() < 0.5 else "0123456789")
        elif kind == "quoted":
            inside = self.edited(token[1:-1], random) if random.random() < 0.6 else random.choice(STRINGS)
            tokens[at] = token[0] + inside + token[-1]
        else:
            tokens[at] = random.choice((token.upper(), token.title(), token * 2, token + random.choice(STRINGS)))
        return tokens

    def _splice(self, tokens: list[str], at: int, random: Random) -> list[str]:
        """Go on as another example does after a token of the same class."""
        other, index = random.choice(self._places.get(_class_of(tokens[at])) or [(tokens, at)])
        return tokens[: at + 1] + other[index + 1 :]

    def _swap_group(self, tokens: list[str], at: int, random: Random) -> list[str]:
        """Put what another example has in brackets in place of, or after, what this one has."""
        spans = _bracketed(tokens)
        if not spans:
            return self._splice(tokens, at, random)
        start, end = random.choice(spans)
        group = random.choice(self._groups.get(tokens[start]) or [tokens[start:end]])
        return tokens[: random.choice((start, start, end))] + group + tokens[end:]

    def _disturb(self, tokens: list[str], at: int, random: Random) -> list[str]:
        run = tokens[at : at + random.randint(1, 4)]
        added = random.choice((" ", random.choice(STRINGS), random.choice(self._tokens)))
        tokens[at : at + len(run)] = random.choice((run[1:], [], run * 2, [added, *run], [*run, added]))
        return tokens
