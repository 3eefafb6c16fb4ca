"""Results as compact rows, in which whatever repeats is a number. scripts/data.js reads them."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Hashable, Iterator
from dataclasses import asdict, replace
from typing import Generic, TypeVar

from assay.files.terminal import one_line, sanitize
from assay.model.report import Matrix, Report, Score
from assay.model.results import Difference, Result
from assay.model.specs import Masked, Suite
from assay.report.causes import causes_of
from assay.report.html.differences import difference_row
from assay.report.json_report import data_uri, read_image
from assay.report.rerun import RerunCommands
from assay.report.summary import flaky_results

_Value = TypeVar("_Value", bound=Hashable)

_BAD, _FIXTURE, _STOPPED, _SMALLEST = 1, 2, 4, 8


class _Numbered(Generic[_Value]):
    """Gives each distinct value a number, in the order met."""

    def __init__(self, *values: _Value) -> None:
        self._numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}

    def __call__(self, value: _Value) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def __iter__(self) -> Iterator[_Value]:
        return iter(self._numbers)


class CaseTable:
    """Gives rows. `cases` and the properties are what the numbers in the rows so far stand for."""

    def __init__(self, report: Report, images: Images) -> None:
        self.cases: list[list[object]] = []
        self._case_numbers: dict[tuple[str, str], int] = {}
        self._report = report
        self._images = images
        self._text = _Numbered("")
        self._difference = _Numbered[Difference]()
        self._run = _Numbered[tuple[str, float]]()
        self._suite = _Numbered(*(suite.path for suite in report.suites if suite.error))
        self._target = _Numbered[str | None](*report.targets)
        # A stored or merged run may hold results of suites that it does not describe.
        paths = {result.suite: result.format for result in report.results if result.suite}
        self._suites = {path: Suite(path, path, format) for path, format in paths.items()}
        self._suites |= {suite.path: suite for suite in report.suites}
        self._commands = RerunCommands(report, here=report.root)
        self._causes = causes_of(report)
        # These go by identity, since an attempt that was retried has the key of its final result.
        self._cause_of = {id(result): cause.id for cause in self._causes for result in cause.results}
        self._stopped = {id(result) for cause in self._causes for result in cause.stopped}
        self._smallest = {id(cause.smallest) for cause in self._causes}
        self._why_flaky = {id(result): why for result, why in flaky_results(report.results, report.history)}

    @property
    def texts(self) -> Iterator[str]:
        return map(sanitize, self._text)

    @property
    def differences(self) -> Iterator[dict[str, object]]:
        return map(difference_row, self._difference)

    @property
    def runs(self) -> Iterator[list[object]]:
        return ([one_line(run_id), started] for run_id, started in self._run)

    @property
    def suites(self) -> Iterator[list[str]]:
        for path in self._suite:
            suite = self._suites.get(path) or Suite(path, path, "")
            yield [one_line(suite.name), one_line(path), sanitize(suite.error or "")]

    @property
    def targets(self) -> list[str | None]:
        return [target and one_line(target) for target in self._target]

    def row(self, result: Result) -> list[object]:
        flags = {
            _BAD: result.bad,
            _FIXTURE: result.is_fixture,
            _STOPPED: id(result) in self._stopped,
            _SMALLEST: id(result) in self._smallest,
        }
        return [
            self._case(result),
            self._target(result.target),
            self._text(result.status.value),
            sum(flag for flag, is_set in flags.items() if is_set),
            self._text(result.reason),
            round((result.started - self._report.started) * 1000, 1) if result.started and not result.reused else None,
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

    def cause_rows(self) -> Iterator[dict[str, object]]:
        for cause in self._causes:
            yield {
                "id": cause.id,
                "summary": one_line(cause.summary),
                "targets": [one_line(target) for target in cause.targets],
                "common": [one_line(trait) for trait in cause.common],
                "command": self._commands.rerun_all(cause),
            }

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
            "causeId": self._cause_of.get(id(result)),
            "differenceNumbers": [self._difference(difference) for difference in result.differences],
            "input": result.input and [text(result.input_title), text(result.input)],
            "place": result.bad and self._place(result),
            "flaky": self._why_flaky.get(id(result)),
            "history": id(result) in self._why_flaky and self._report.history.get(result.key),
            "reused": result.reused,
            "warnings": [text(warning) for warning in result.warnings],
            "measurements": [self._measurement(result, name) for name in result.measurements],
            "evidence": list(self._evidence(result)),
            "directory": result.directory and one_line(result.directory),
            "unlisted": result.unlisted_status,
        }
        return {name: value for name, value in particulars.items() if value} or 0

    def _place(self, result: Result) -> str:
        path, line = self._report.places.get(result.id, ("", None))
        return one_line(f"{path}:{line}" if line else path)

    def _measurement(self, result: Result, name: str) -> list[object]:
        """Its name, its value, its bounds, and its value in each stored run."""
        bounds = result.details.get("bounds", {}).get(name, (None, None))
        history = self._report.measurement_history.get(result.key, {}).get(name, [])
        return [
            self._text(str(name)),
            self._text(_shown(result.measurements[name])),
            [_finite(bound) for bound in bounds],
            [[self._run((run_id, started)), value] for run_id, started, value in history if math.isfinite(value)],
        ]

    def _evidence(self, result: Result) -> Iterator[list[object]]:
        """The format's own log, such as a transcript, comes last, and once even if it is attached too."""
        log = result.details.get("excerpt")
        for item in result.evidence:
            if log != {"title": item.title, "text": item.text}:
                images = [self._images.number(image) for image in item.images]
                yield [item.kind, self._text(item.title), self._text(item.text), images, item.failed]
        if log:
            yield ["log", self._text(log["title"]), self._text(log["text"]), [], False]


def _finite(bound: float | None) -> float | None:
    return bound if bound is not None and math.isfinite(bound) else None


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
