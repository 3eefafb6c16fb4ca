"""The reference's answers as a scenario's expected files, with a pattern in place of whatever varies."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from assay import AssayError
from assay.compare.files import Content, updated_file
from assay.compare.line_patterns import escaped
from assay.compare.matcher import matches
from assay.compare.rules import LITERAL, UUID, Rules
from assay.files.json_text import dump_json
from assay.formats.tc.replies import read_answer
from assay.formats.tc.scenario import Expectations, Expected
from assay.formats.tc.settings import Settings, rules_of
from assay.inputs.mutation import Place, place_of
from assay.inputs.trees import parts

_PATTERNS = ("<uuid>", "<timestamp>", "<number>", "<boolean>", "<string>", "<array>", "<object>", "<any>")
_WORD = re.compile(rf"({UUID}|\d{{4}}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?|\w+(?:\.\d+)?)")


def usual_patterns(expectations: Iterable[Expectations], rules: Rules) -> dict[Place, str]:
    """The places at which every scenario that has them expects the same pattern."""
    seen: defaultdict[Place, set[str | None]] = defaultdict(set)
    for expected in expectations:
        for value in (value for answer in expected.answers for value in answer.values or ()):
            for path, part in parts(value):
                is_a_pattern = rules.pattern(part) and not part.startswith(LITERAL)
                seen[place_of(path)].add(part if is_a_pattern else None)
    return {place: only for place, (only, *others) in seen.items() if only and not others and place}


class Unsteady(AssayError):
    """No expected file could say what the reference's outputs have in common."""


class Expecter:
    def __init__(self, settings: Settings, patterns: dict[Place, str]) -> None:
        self._settings = settings
        self._rules = rules_of(settings)
        self._patterns = patterns

    def expected(self, name: str, outputs: Sequence[bytes], *, as_json: bool) -> Expected:
        """What all these outputs fit."""
        outputs = list(dict.fromkeys(outputs))
        answers = [read_answer(output) for output in outputs] if as_json else []
        is_json = bool(answers) and all(0 < len(one.values) == len(answers[0].values) for one in answers)
        if self._settings.compares_text and not outputs[1:]:
            values = answers[0].values if is_json else None
            return Expected(name, outputs[0], outputs[0].decode(errors="surrogateescape"), values)
        if is_json:
            values = [self._value(runs, ()) for runs in zip(*(answer.values for answer in answers), strict=True)]
            text = "".join(dump_json(value, indent="  ") + "\n" for value in values)
            return Expected(name, text.encode(), text, values)
        if outputs[1:]:
            saved = self._text([output.decode(errors="surrogateescape") for output in outputs])
        else:
            saved = updated_file(Content(b"", name), Content(outputs[0], name), "text", self._rules)
        return Expected(name, saved, saved.decode(errors="surrogateescape"))

    def _value(self, runs: Sequence[Any], place: Place) -> Any:
        first = runs[0]
        usual = self._patterns.get(place)
        if usual and all(matches(usual, run, self._rules) for run in runs):
            return usual
        if type(first) is dict and all(type(run) is dict and run.keys() == first.keys() for run in runs):
            return {key: self._value([run[key] for run in runs], (*place, key)) for key in first}
        if type(first) is list and all(type(run) is list and len(run) == len(first) for run in runs):
            if runs[1:] and self._rules.unordered:
                return self._unordered(runs, place)
            return [self._value(items, (*place, None)) for items in zip(*runs, strict=True)]
        literal = self._rules.escaped(first) if type(first) is str else first
        return self._narrowest(literal, runs)

    def _unordered(self, runs: Sequence[list[Any]], place: Place) -> Any:
        literal = self._value(runs[:1], place)
        if all(matches(literal, run, self._rules) for run in runs[1:]):
            return literal
        return [self._value(items, (*place, None)) for items in zip(*runs, strict=True)]

    def _narrowest(self, literal: Any, runs: Sequence[Any]) -> Any:
        if not runs[1:]:
            return literal
        return next(one for one in (literal, *_PATTERNS) if all(matches(one, run, self._rules) for run in runs))

    def _text(self, texts: Sequence[str]) -> bytes:
        runs = [text.split("\n") for text in texts]
        if len(set(map(len, runs))) > 1 or any("\0" in text for text in texts):
            message = "the reference's output varies in its number of lines, or is binary and varies"
            raise Unsteady(message, help="make its output steady, or search without --against")
        return "\n".join(map(self._line, zip(*runs, strict=True))).encode(errors="surrogateescape")

    def _line(self, runs: Sequence[str]) -> str:
        if len(set(runs)) == 1:
            return escaped(runs[0], self._rules)
        words = [_WORD.split(run) for run in runs]
        if len(set(map(len, words))) > 1:
            return "<any>"
        pieces = [same if len(set(same)) > 1 else same[0] for same in zip(*words, strict=True)]
        line = steady = ""
        for piece in pieces:
            if isinstance(piece, str):
                steady += piece
            else:
                line += escaped(steady, self._rules) + self._word(piece)
                steady = ""
        return line + escaped(steady, self._rules)

    def _word(self, runs: Sequence[str]) -> str:
        if all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", run) for run in runs):
            return "<number>"
        return next(one for one in (*_PATTERNS[:2], "<any>") if all(matches(one, run, self._rules) for run in runs))
