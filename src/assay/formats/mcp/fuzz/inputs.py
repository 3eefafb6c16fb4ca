"""Sequences of calls, from the tools' input schemas and the arguments in the suite's own tests."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

from hypothesis import strategies
from hypothesis.strategies import DrawFn, SearchStrategy

from assay import AssayError
from assay.files.json_text import dump_json
from assay.files.variables import expand, mapped
from assay.formats.mcp.fuzz.references import ReturnedId, WithVariables
from assay.formats.mcp.fuzz.subject import ToolCall
from assay.formats.mcp.record.generalising import ID_KEY
from assay.inputs.schemas import invalid_values, valid_values
from assay.inputs.smaller import smaller as smaller_values
from assay.inputs.trees import Path, parts, replaced

_MOST_TOOLS = 6
# A call costs far less than the start of its server.
_LENGTHS = (3, 10, 20, 30)
_OWN_VARIABLE = re.compile(r"(?<!\$)\$\{(?:tmp|dir|port)\}")
_RECENCIES = (0, 0, 0, 1, 1, 2, 3)
_SEEDS = strategies.binary(min_size=8, max_size=8)


def example_from(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A test's arguments as an input has them. Any variable but the server's own is taken for a saved id."""

    def placeholder(text: str) -> Any:
        try:
            plain = expand(_OWN_VARIABLE.sub("", text), {})
        except LookupError:
            return ReturnedId(0, "")
        return WithVariables(text) if _OWN_VARIABLE.search(text) else plain

    example: dict[str, Any] = mapped(json.loads(dump_json(arguments)), placeholder)
    return example


def sequences(schemas: Mapping[str, Any], examples: Sequence[ToolCall], file: str) -> SearchStrategy[list[ToolCall]]:
    """Hypothesis draws the arguments. A seed arranges them, since Hypothesis's own lists are mostly too short."""
    tools = [_tool(name, schema, examples, file) for name, schema in schemas.items()]
    known = _values_by_key(examples)

    @strategies.composite
    def sequence(draw: DrawFn) -> list[ToolCall]:
        random = Random(draw(_SEEDS))
        # With only some of the tools, those meet often, and one that always breaks is often absent.
        chosen = random.sample(tools, random.randint(1, min(len(tools), _MOST_TOOLS)))
        mixer = _Mixer(random, known)
        calls = []
        for tool in random.choices(chosen, k=random.choice(_LENGTHS)):
            chance = random.random()
            if chance < 0.15:
                args = draw(tool.invalid)
            elif chance < 0.3 and tool.examples:
                args = random.choice(tool.examples)
            else:
                args = mixer.mixed(draw(tool.valid))
            calls.append(ToolCall(tool.name, args))
        return calls

    return sequence()


def smaller(calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    for tool in dict.fromkeys(call.tool for call in calls):
        if fewer := [call for call in calls if call.tool != tool]:
            yield fewer
    size = len(calls) // 2
    while size:
        yield from (calls[:start] + calls[start + size :] for start in reversed(range(0, len(calls), size)))
        size //= 2
    for at, (tool, args) in enumerate(calls):
        for simpler in (*_with_latest_ids(args), *smaller_values(args)):
            if isinstance(simpler, dict):
                yield [*calls[:at], ToolCall(tool, simpler), *calls[at + 1 :]]


def _with_latest_ids(args: Any) -> Iterator[Any]:
    """Each id as a plain value, or as a later one, after which the calls between may go."""
    for path, _, value in _scalars(args):
        if isinstance(value, ReturnedId):
            yield replaced(args, path, value.otherwise)
            yield from (replaced(args, path, replace(value, recency=recency)) for recency in range(value.recency))


class _Tool(NamedTuple):
    name: str
    valid: SearchStrategy[Any]
    invalid: SearchStrategy[Any]
    examples: Sequence[Any]


def _tool(name: str, schema: Any, examples: Sequence[ToolCall], file: str) -> _Tool:
    try:
        valid, invalid = valid_values(schema), invalid_values(schema)
    except AssayError as error:
        message = f"the inputSchema of {name!r}: {error.problem.message}"
        raise AssayError(message, file, help="correct it, or name the other tools with --tool") from None
    return _Tool(name, valid, invalid, [args for tool, args in examples if tool == name])


class _Mixer:
    """Puts values that a server may know into the arguments of one sequence."""

    def __init__(self, random: Random, known: Mapping[str, Sequence[Any]]) -> None:
        self._random = random
        self._known = known
        self._texts: list[str] = []
        # With few different texts, a sequence often gets past a bug that many texts set off.
        self._share_of_repeats = random.choice((0.1, 0.3, 0.95))

    def mixed(self, args: Any) -> Any:
        for path, key, value in _scalars(args):
            args = replaced(args, path, self._value_for(key, value))
        return args

    def _value_for(self, key: str, value: Any) -> Any:
        random = self._random
        if type(value) in (str, int) and random.random() < (0.8 if ID_KEY.search(key) else 0.05):
            return ReturnedId(random.choice(_RECENCIES), value)
        if key in self._known and random.random() < 0.5:
            return random.choice(self._known[key])
        if type(value) is not str:
            return value
        # A name is often what finds a thing again.
        if self._texts and random.random() < self._share_of_repeats:
            return random.choice(self._texts)
        self._texts.append(value)
        return value


def _values_by_key(examples: Sequence[ToolCall]) -> dict[str, list[Any]]:
    """A `path` that one tool takes is likely to suit the others."""
    known = defaultdict(list)
    for _, args in examples:
        for _, key, value in _scalars(args):
            known[key].append(value)
    return dict(known)


def _scalars(args: Any) -> list[tuple[Path, str, Any]]:
    """Each with its path and its nearest key."""
    return [
        (path, next(step for step in reversed(path) if isinstance(step, str)), value)
        for path, value in parts(args)
        if path and not isinstance(value, dict | list)
    ]
