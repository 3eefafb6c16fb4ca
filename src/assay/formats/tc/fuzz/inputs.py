"""A suite's scenarios as examples, and the inputs that are made from them or from `input.schema.json`."""

import itertools
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from hypothesis import strategies

from assay import AssayError, TestSpec
from assay.files.json_text import dump_json, parse_json
from assay.files.text import decode, read_bytes
from assay.formats.tc.discovery import EXPECTATIONS, INPUT_ARGUMENTS, INPUT_FILES, INPUT_TEXT, TABLE_SUFFIX
from assay.formats.tc.scenario import ROW, Expectations, Scenario
from assay.formats.tc.settings import Settings
from assay.inputs import schemas
from assay.inputs.edges import INTEGERS, with_edges
from assay.inputs.mutation import Shape
from assay.inputs.smaller import smaller
from assay.inputs.trees import replaced

_FIRST_EXAMPLES = 30
_FIRST_EDGES = 300
_TRIES = 20
# Only a number that is a whole word or a flag's value: the digits of `report1.txt` are part of a name.
_NUMBER_WORD = re.compile(r"^(-[a-zA-Z]|--[\w-]+=)?-?[0-9]+(\.[0-9]+)?$")


class Kind(NamedTuple):
    """What some scenarios have in common, and all inputs that are made from them."""

    file: str
    """The input's name, if there is one."""
    encoding: str = "json"
    """`json`; `values` for several in a row; `lines` for text."""
    has_arguments: bool = False
    beside: tuple[str, ...] = ()
    """The files and folders that come with it, from the project root."""
    checks_stderr: bool = False
    checked_files: tuple[str, ...] = ()


class Input(NamedTuple):
    kind: Kind
    value: Any
    """The content. With arguments, an object of `arguments` and, if there is a file, `content`."""

    @property
    def arguments(self) -> list[str]:
        return self.value["arguments"] if self.kind.has_arguments else []

    def files(self) -> dict[str, bytes]:
        kind = self.kind
        texts = {INPUT_ARGUMENTS: shlex.join(self.arguments) + "\n"} if kind.has_arguments else {}
        if kind.file:
            content = self.value["content"] if kind.has_arguments else self.value
            if kind.encoding == "lines":
                texts[kind.file] = "\n".join(content)
            else:
                values = content if kind.encoding == "values" else [content]
                texts[kind.file] = "".join(dump_json(value) + "\n" for value in values)
        return {name: text.encode(errors="surrogateescape") for name, text in texts.items()}


def example_of(spec: TestSpec, scenario: Scenario, expected: Expectations, settings: Settings, root: str) -> Input:
    given = scenario.given(None)
    names = sorted(os.listdir(scenario.folder))
    if ROW in spec.settings:
        is_a_table = spec.path.endswith(TABLE_SUFFIX)
        names = [name for name in names if is_a_table and os.path.isfile(f"{scenario.folder}/{name}")]
        names = [name for name in names if not name.endswith(TABLE_SUFFIX)]
        file, encoding, content = settings.input_file, "json", json.loads(given.text)
    else:
        file = next((name for name in (settings.input_file, INPUT_TEXT) if name in names), "")
        encoding, content = _content(f"{scenario.folder}/{file}") if file else ("lines", None)
    has_arguments = INPUT_ARGUMENTS in names
    own = (file, INPUT_ARGUMENTS, settings.expected_file, *EXPECTATIONS)
    beside = tuple(os.path.relpath(f"{scenario.folder}/{name}", root) for name in names if name not in own)
    kind = Kind(file, encoding, has_arguments, beside, bool(expected.stderr), tuple(expected.files))
    if not has_arguments:
        return Input(kind, content)
    return Input(kind, {"arguments": list(given.arguments or ()), **({"content": content} if file else {})})


def _content(path: str) -> tuple[str, Any]:
    saved = read_bytes(path, path)
    if path.lower().endswith((".json", ".jsonl")):
        try:
            values = json.loads(dump_json(parse_json(decode(saved, path), path)))
        except AssayError:
            # Only a suite with check_input=false gets this far.
            pass
        else:
            return ("values", values) if values[1:] or path.lower().endswith(".jsonl") else ("json", values[0])
    return "lines", saved.decode(errors="surrogateescape").split("\n")


class Inputs:
    """All that may be tried on one suite."""

    def __init__(self, examples: Sequence[Input], schema: Any, settings: Settings) -> None:
        self._examples = examples
        self._schema = schema
        self._settings = settings

    @cached_property
    def _shapes(self) -> dict[tuple[str, bool, bool], Shape]:
        """Scenarios that differ only in what comes with them learn from each other."""
        values: dict[tuple[str, bool, bool], list[Any]] = {}
        for kind, value in self._examples:
            values.setdefault(_form(kind), []).append(value)
        return {form: Shape(examples) for form, examples in values.items()}

    @cached_property
    def _known_arguments(self) -> set[tuple[str, ...]]:
        return {_without_numbers(example.arguments) for example in self._examples}

    def strategy(self) -> strategies.SearchStrategy[Input]:
        # Hypothesis draws only a seed, which is many times quicker than drawing each edit.
        varied = strategies.binary(min_size=8, max_size=8).map(self._variation).filter(self._is_allowed)
        if self._schema is None:
            return varied
        plain = (example for example in self._examples if example.kind.encoding == "json")
        model = next(plain, Input(Kind(self._settings.input_file), None))
        drawn = schemas.valid_values(self._schema).map(lambda content: _with_content(model, content))
        return drawn | varied if any(map(self._is_allowed, self._examples)) else drawn

    def _variation(self, seed: bytes) -> Input:
        random = Random(seed)
        for _ in range(_TRIES):
            kind, value = random.choice(self._examples)
            varied = Input(kind, self._shapes[_form(kind)].variation(value, random))
            if self._is_allowed(varied):
                break
        return varied

    def is_an_example(self, input: Input) -> bool:
        return input in self._examples

    def first(self) -> list[Input]:
        """Some of the scenarios, and then those with each part at its edge values."""
        examples = self._examples[:: len(self._examples) // _FIRST_EXAMPLES + 1]
        numbers = (one for edge in INTEGERS for example in examples for one in _with_number(example, edge))
        others = (Input(kind, edge) for kind, value in examples[:3] for edge in with_edges(value))
        edges = filter(None, itertools.chain.from_iterable(itertools.zip_longest(numbers, others)))
        unique = {repr(one): one for one in [*examples, *itertools.islice(edges, _FIRST_EDGES)]}
        return list(filter(self._is_allowed, unique.values()))

    def smaller(self, input: Input) -> Iterator[Input]:
        shape = self._shapes.get(_form(input.kind))
        if shape and (self._schema is None or input.kind.has_arguments):
            values = smaller(input.value, shape.required_keys)
        else:
            values = smaller(input.value)
        return filter(self._is_allowed, (Input(input.kind, value) for value in values))

    def _is_allowed(self, input: Input) -> bool:
        kind, content = input
        if kind.has_arguments:
            if "arguments" not in content or (kind.file and "content" not in content):
                return False
            if not self._are_safe(input):
                return False
            content = content.get("content")
        if kind.file and kind.encoding == "lines" and not all(isinstance(line, str) for line in content):
            return False
        if kind.encoding == "values" and not content:
            return False
        if self._schema is None or kind.encoding == "lines":
            return True
        return all(schemas.fits(self._schema, one) for one in (content if kind.encoding == "values" else [content]))

    def _are_safe(self, input: Input) -> bool:
        """An argument may name a file to write or remove, and that must not be one of the user's."""
        words = input.arguments
        if not all(isinstance(word, str) and "\0" not in word and "\r" not in word for word in words):
            return False
        if _without_numbers(words) in self._known_arguments:
            return True
        has_files = any(os.path.basename(path) == INPUT_FILES for path in input.kind.beside)
        stays_inside = not any(re.search(r"[/~]|\.\.", word) for word in words)
        return stays_inside and (has_files or self._settings.temporary_folder)


def _form(kind: Kind) -> tuple[str, bool, bool]:
    return kind.encoding, kind.has_arguments, bool(kind.file)


def _with_content(model: Input, content: Any) -> Input:
    return Input(model.kind, {**model.value, "content": content} if model.kind.has_arguments else content)


def _with_number(example: Input, number: int) -> Iterator[Input]:
    """The example with this number in place of each one among its arguments, in turn."""
    for at, word in enumerate(example.arguments):
        if found := _NUMBER_WORD.match(word):
            yield Input(example.kind, replaced(example.value, ("arguments", at), f"{found[1] or ''}{number}"))


def _without_numbers(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(_NUMBER_WORD.sub(r"\g<1>0", word) for word in words)
