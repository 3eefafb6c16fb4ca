"""Multiplying `parameterize` tables into variants, and the names and ids that follow from them."""

import hashlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from assay import AssayError, FrozenDict, TestSpec, UnresolvedSpec, freeze
from assay.formats.canary.declarations import Directive, ParameterTable

MAX_VARIANTS = 1_000_000
_ANCHORS = (".git", ".repo", ".canary-root")


class ParameterValue(NamedTuple):
    """One parameter's value, and its part of a name and of an id."""

    key: str
    value: Any
    in_name: str
    in_id: str

    @property
    def spelling(self) -> str:
        return self.in_name[len(self.key) + 2 :]


class Variant(NamedTuple):
    parameters: FrozenDict
    cells: Sequence[ParameterValue]
    """In the order of their keys."""
    stage: int | None
    """Counted from 0."""


def cell(key: str, value: Any, spelling: str | None = None) -> ParameterValue:
    if spelling is None:
        spelling = f"{value:g}" if isinstance(value, float | bool) else str(value)
    exact = value
    if isinstance(value, float):
        exact = f"{value:.16e}"
    elif isinstance(value, bool):
        exact = int(value)
    return ParameterValue(key, freeze(value), f".{key}={spelling}", f"{key}={exact}")


class ParameterSpace:
    """The product of one family's tables."""

    def __init__(self, tables: Sequence[Directive]) -> None:
        # Stages vary fastest, so that those of one directory follow each other.
        tables = sorted(tables, key=lambda directive: directive.value.staged)
        self.tables = [_distinct_rows(directive) for directive in tables]
        self._row_dependencies = [_row_dependencies(one.value) for one in tables if one.value.dependencies]
        self.stage_names: tuple[str, ...] = ()
        if tables and tables[-1].value.staged:
            self.stage_names = tables[-1].value.names
        self.names: dict[str, None] = {}
        size = 1
        for rows, directive in zip(self.tables, tables, strict=True):
            for name in directive.value.names:
                if name in self.names:
                    remedy = "give each name one parameterize, or conditions that exclude each other"
                    raise AssayError(f"the parameter {name!r} is defined twice", *directive.place, help=remedy)
                self.names[name] = None
            size *= len(rows)
            if size > MAX_VARIANTS:
                message = f"this makes {size:,} cases, and the limit is {MAX_VARIANTS:,}"
                raise AssayError(message, *directive.place, help="use fewer values")

    def __iter__(self) -> Iterator[Variant]:
        for number, rows in enumerate(itertools.product(*self.tables)):
            stage = number % len(self.tables[-1]) if self.stage_names else None
            cells = [one for row in rows for one in row]
            yield Variant(FrozenDict([(one.key, one.value) for one in cells]), sorted(cells), stage)

    def dependencies_of(self, variant: Variant) -> tuple[Directive, ...]:
        """Those that a generator gave to the variant's rows."""
        found: list[Directive] = []
        for names, by_row in self._row_dependencies:
            found += by_row[frozenset(one.in_id for one in variant.cells if one.key in names)]
        return tuple(found)

    def paramsets(self) -> list[Mapping[str, Any]]:
        return [
            {"keys": [one.key for one in rows[0]], "values": [[one.value for one in row] for row in rows]}
            for rows in self.tables
        ]


def _row_dependencies(table: ParameterTable) -> tuple[tuple[str, ...], dict[frozenset[str], list[Directive]]]:
    by_row: dict[frozenset[str], list[Directive]] = {}
    for row, dependencies in zip(table.rows, table.dependencies, strict=True):
        key = frozenset(one.in_id for one in map(cell, table.names, row))
        by_row.setdefault(key, []).extend(dependencies)
    return table.names, by_row


def spellings(spec: TestSpec | UnresolvedSpec) -> dict[str, str]:
    """Each parameter as the case's name has it."""
    rest, spelled = spec.name, {}
    for key in sorted(spec.parameters, reverse=True):
        rest, _, spelled[key] = rest.rpartition(f".{key}=")
    return {key: value if isinstance(value, str) else spelled[key] for key, value in spec.parameters.items()}


def _distinct_rows(directive: Directive) -> list[tuple[ParameterValue, ...]]:
    table = directive.value
    if not table.rows:
        raise AssayError("parameterize has no values, so there would be no cases", *directive.place)
    spellings = table.spellings or itertools.repeat([None] * len(table.names))
    rows = (tuple(map(cell, table.names, row, spelt)) for row, spelt in zip(table.rows, spellings, strict=False))
    by_spelling = {tuple([(one.in_name, one.in_id) for one in row]): row for row in rows}
    return list(by_spelling.values())


def anchored(file: str) -> str:
    """A file's path as ids hold it: below the nearest top of a repository."""
    folder = os.path.dirname(file)
    while folder != "/" and not any(os.path.exists(f"{folder}/{mark}") for mark in _ANCHORS):
        folder = os.path.dirname(folder)
    return os.path.relpath(file, folder)


def case_id(family: str, anchored_path: str, cells: Sequence[ParameterValue] = ()) -> str:
    text = "".join([family, anchored_path, *[one.in_id for one in cells]])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
