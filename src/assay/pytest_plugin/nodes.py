"""pytest's view of the cases: an item for each case and target, under one collector that runs them."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest

from assay.files.terminal import PLAIN, one_line, sanitize
from assay.model.problems import AssayError
from assay.model.results import Result
from assay.model.status import Status
from assay.pytest_plugin.batch import Batch, Case
from assay.report.result_text import explain_result


def node_id(case: Case, config: pytest.Config) -> str:
    return f"{os.path.relpath(case.suite, config.rootpath)}::{one_line(case.name_in_suite)}{_suffix(case.target)}"


class LoadErrors(pytest.Collector):
    def __init__(self, *, errors: Sequence[str], **node: Any) -> None:
        super().__init__(**node)
        self._errors = errors

    def collect(self) -> NoReturn:
        raise self.CollectError(sanitize("\n".join(self._errors)))


class AssayCases(pytest.Collector):
    """Runs a batch's selected cases together when the first is due, so that they share services and run in parallel."""

    def __init__(self, *, cases: Sequence[tuple[Batch, Case]], **node: Any) -> None:
        super().__init__(**node)
        self._cases = cases
        self._started: set[Batch] = set()
        self._results: dict[tuple[Batch, str, str | None], Result] = {}
        self._refusals: dict[Batch, str] = {}
        self._problems: list[str] = []
        """What makes a run fail, and is no item's result."""
        self._is_stopped = False

    def collect(self) -> Iterator["AssayItem"]:
        for batch, case in self._cases:
            name = one_line(case.name) + _suffix(case.target)
            place = {"nodeid": node_id(case, self.config), "path": Path(case.suite)}
            yield AssayItem.from_parent(self, name=name, batch=batch, case=case, **place)

    def result_of(self, item: "AssayItem") -> Result:
        if item.batch not in self._started:
            self._started.add(item.batch)
            self._run(item.batch)
        if item.case.masked is not None:
            pytest.skip(one_line(item.case.masked))
        result = self._results.get((item.batch, item.case.id, item.case.target))
        # assay's order is not pytest's. With -x, the item to stop at is the one that failed.
        if self._is_stopped and (result is None or _was_stopped(result)):
            pytest.skip("assay stopped at the first failure")
        if result is None:
            _fail(self._refusals.get(item.batch, "assay gave no result for this case"))
        return result

    def _selected(self) -> list["AssayItem"]:
        return [item for item in self.session.items if isinstance(item, AssayItem)]

    def _run(self, batch: Batch) -> None:
        cases = [item.case for item in self._selected() if item.batch is batch]
        keys = {(case.id, case.target) for case in cases}
        stops_early = self.config.getoption("maxfail") == 1
        for arguments in batch.commands(cases):
            try:
                report = batch.run([*arguments, "--fail-fast"] if stops_early else arguments)
            except AssayError as error:
                self._refusals[batch] = str(error.problem)
                return
            self._problems += map(str, report.errors)
            for result in report.results:
                if (result.id, result.target) in keys:
                    self._results[batch, result.id, result.target] = result
                    self._is_stopped |= stops_early and result.bad and not _was_stopped(result)
                elif result.bad:
                    self._problems.append(f"{result.name}{_suffix(result.target)}: {_explanation(result)}")
            for warning in report.warnings:
                _warn(str(warning))
            if self._is_stopped:
                return

    def teardown(self) -> None:
        problems, self._problems = self._problems, []
        if self._is_all_skipped():
            problems.append("none of assay's cases ran: all that were selected were skipped")
        # A marker may have excused the failure, which does not excuse the cases that never ran.
        if self._is_stopped and not self.session.testsfailed:
            problems.append("assay stopped at the first failure, so other cases may not have run: leave out -x")
        if problems:
            _fail("\n".join(problems))

    def _is_all_skipped(self) -> bool:
        if self._refusals or self._started != {item.batch for item in self._selected()}:
            return False
        return not any(result.good or result.bad for result in self._results.values())


class AssayItem(pytest.Item):
    def __init__(self, *, batch: Batch, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.batch = batch
        self.case = case
        self.duration_s = 0.0
        self.add_marker("assay")
        self.extra_keyword_matches.update(case.tags)

    def runtest(self) -> None:
        assert isinstance(self.parent, AssayCases)
        result = self.parent.result_of(self)
        self.duration_s = result.duration_ms / 1000
        for warning in result.warnings:
            _warn(warning)
        if result.bad:
            _fail(_explanation(result))
        if not result.good:
            pytest.skip(one_line(result.reason))
        if result.status is not Status.PASS:
            pytest.xfail(one_line(result.reason))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _suffix(target: str | None) -> str:
    return f"[{target}]" if target else ""


def _was_stopped(result: Result) -> bool:
    return result.status is Status.CANCELLED


def _explanation(result: Result) -> str:
    return f"{result.status}: " + "\n".join(explain_result(result, PLAIN))


def _warn(message: str) -> None:
    warnings.warn(pytest.PytestWarning(sanitize(message)), stacklevel=1)


def _fail(message: str) -> NoReturn:
    pytest.fail(sanitize(message), pytrace=False)
