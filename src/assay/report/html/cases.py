"""Results as compact rows, in which whatever repeats is a number. scripts/data.js reads them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Hashable, Iterator
from dataclasses import asdict, replace
from typing import Generic, TypeVar

from assay.files.terminal import one_line, sanitize
from assay.model.report import Matrix, Report, Score
from assay.model.results import Result
from assay.model.specs import Masked, Suite
from assay.report.json_report import data_uri, read_image
from assay.report.rerun import RerunCommands

_Value = TypeVar("_Value", bound=Hashable)

_BAD, _FLAKY, _FIXTURE = 1, 2, 4


class _Numbered(Generic[_Value]):
    """Gives each distinct value a number, in the order met."""

    def __init__(self, *values: _Value) -> None:
        self._numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}

    def __call__(self, value: _Value) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def __iter__(self) -> Iterator[_Value]:
        return iter(self._numbers)


class CaseTable:
    """Gives rows. `cases`, `suites`, `targets` and `texts` are what the numbers in the rows so far stand for."""

    def __init__(self, report: Report, images: Images) -> None:
        self.cases: list[list[object]] = []
        self._case_numbers: dict[tuple[str, str], int] = {}
        self._started = report.started
        self._images = images
        self._text = _Numbered("")
        self._suite = _Numbered[str]()
        self._target = _Numbered[str | None](*report.targets)
        # A stored or merged run may hold results of suites that it does not describe.
        paths = {result.suite: result.format for result in report.results if result.suite}
        self._suites = {path: Suite(path, path, format) for path, format in paths.items()}
        self._suites |= {suite.path: suite for suite in report.suites}
        self._commands = RerunCommands(report, here=report.root)

    @property
    def texts(self) -> Iterator[str]:
        return map(sanitize, self._text)

    @property
    def suites(self) -> list[str]:
        return [one_line(self._suites[path].name if path in self._suites else path) for path in self._suite]

    @property
    def targets(self) -> list[str | None]:
        return [target and one_line(target) for target in self._target]

    def row(self, result: Result) -> list[object]:
        flags = {_BAD: result.bad, _FLAKY: result.flaky, _FIXTURE: result.is_fixture}
        return [
            self._case(result),
            self._target(result.target),
            self._text(result.status.value),
            sum(flag for flag, is_set in flags.items() if is_set),
            self._text(result.reason),
            round((result.started - self._started) * 1000, 1) if result.started else None,
            round(result.duration_ms, 1),
            result.worker,
            result.attempt,
            round(result.cpu_ms),
            result.peak_memory_bytes >> 10,
            result.exit_code,
            self._text(result.stdout),
            self._text(result.stderr),
            self._particulars(result),
        ]

    def score_rows(self, matrix: Matrix) -> Iterator[list[object]]:
        """A target's total has no suite."""
        for target, score in matrix.totals.items():
            yield [None, self._target(target), _score(score)]
        for (suite, target), score in matrix.cells.items():
            yield [self._suite(suite), self._target(target), _score(score)]

    def masked_row(self, masked: Masked) -> list[object]:
        return [one_line(masked.spec.name), self._text(masked.reason)]

    def _case(self, result: Result) -> int:
        number = self._case_numbers.setdefault((result.id, result.name), len(self.cases))
        if number == len(self.cases):
            name = one_line(result.name)
            command, options = self._commands.command_and_options(replace(result, target=None))
            usual = command == f"assay run {name}"
            suite, form = self._suite(result.suite), self._text(result.format)
            self.cases.append([name, suite, form, 0 if usual else command, self._text(options)])
        return number

    def _particulars(self, result: Result) -> dict[str, object] | int:
        """What most results lack."""
        text = self._text
        particulars = {
            "differences": [
                [None if part is None else text(part) for part in (d.path, d.expected, d.actual, d.note)]
                for d in result.differences
            ],
            "warnings": [text(warning) for warning in result.warnings],
            "measurements": [[text(str(name)), text(_shown(value))] for name, value in result.measurements.items()],
            "evidence": [
                [item.kind, text(item.title), text(item.text), [self._images.number(image) for image in item.images]]
                for item in result.evidence
            ],
            "directory": result.directory and one_line(result.directory),
            "unlisted": result.unlisted_status,
        }
        return {name: value for name, value in particulars.items() if value} or 0


def _score(score: Score) -> dict[str, object]:
    counts = {name: count for name, count in asdict(score).items() if count}
    return counts | {"passed": score.passed, "total": score.total, "percent": score.percent, "grade": score.grade}


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class Images:
    """Evidence images. Numbers the sources as they are met, and reads them afterwards, one at a time."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._numbers: dict[str, int] = {}

    def number(self, source: str) -> int:
        return self._numbers.setdefault(source, len(self._numbers))

    def inlined(self) -> Iterator[dict[str, str | int]]:
        """For each number in turn: its `uri`, the earlier number that it is the `same` as, or its `problem`."""
        first_with: dict[bytes, int] = {}
        for source, number in self._numbers.items():
            if (content := read_image(source, self._root)) is None:
                yield {"problem": "This image is gone: it could not be read when the report was made."}
                continue
            uri = data_uri(content)
            first = first_with.setdefault(hashlib.sha256(content).digest(), number)
            if uri is None:
                yield {"problem": "This is not a PNG, JPEG, GIF or WebP image, so it is left out."}
            elif first != number:
                yield {"same": first}
            else:
                yield {"uri": uri}
