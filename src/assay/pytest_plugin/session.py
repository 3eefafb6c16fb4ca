"""The hooks that add assay's cases to a pytest session."""

import os
import shlex
from collections.abc import Generator

import pytest

from assay.pytest_plugin.batch import Batch, Case, Options
from assay.pytest_plugin.nodes import AssayCases, AssayItem, LoadErrors, node_id


def start(config: pytest.Config) -> None:
    # Each worker would start the same services, and count on the whole machine.
    if config.getoption("dist", "no") != "no" and config.getoption("tx", None):
        raise pytest.UsageError(
            "assay's cases cannot be spread by pytest-xdist, and run in parallel without it: "
            "add -n 0, or leave them out by dropping --assay and adding -o assay=false"
        )
    config.addinivalue_line("markers", "assay: a case that assay runs")
    config.pluginmanager.register(_Hooks(config), "assay-session")


class _Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = Options(
            folder=str(config.invocation_params.dir),
            targets=config.getoption("assay_target"),
            shared=_words(config, "--assay-args"),
            of_run=_words(config, "--assay-run-args"),
        )
        self._batches: dict[str | None, Batch] = {}
        self._cases: dict[tuple[str, str, str | None], tuple[Batch, Case]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        config = self._config
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            # pytest refuses an argument that none of its own collectors knows.
            config.args = [argument for argument in config.args if not self._claim(argument)]
        else:
            batch = self._batch(None)
            self._add(batch, batch.cases)

    def _claim(self, argument: str) -> bool:
        """Collect the argument's cases, and say whether it is assay's alone."""
        given, separator, name = argument.partition("::")
        path = os.path.abspath(os.path.join(self._options.folder, given))
        if not os.path.exists(path) or (os.path.isfile(path) and path.endswith(".py")):
            return False
        batch = self._batch(path)
        cases = batch.cases
        if separator:
            cases = [case for case in cases if case.suite == path and self._is_named(case, name)]
        self._add(batch, cases)
        return bool(cases or batch.errors) and bool(separator or os.path.isfile(path))

    def _is_named(self, case: Case, name: str) -> bool:
        return name in (case.name_in_suite, node_id(case, self._config).partition("::")[2])

    def _batch(self, path: str | None) -> Batch:
        if path not in self._batches:
            self._batches[path] = Batch(path, self._options)
        return self._batches[path]

    def _add(self, batch: Batch, cases: list[Case]) -> None:
        for case in cases:
            self._cases.setdefault((case.suite, case.id, case.target), (batch, case))

    def _errors(self) -> list[str]:
        errors = [error for batch in self._batches.values() for error in batch.errors]
        # With only the ini key, `pytest tests/unit` need not hold any.
        is_wanted = self._config.getoption("assay") or None in self._batches
        if is_wanted and not (errors or self._cases):
            return ["assay found no case to run\n  help: `assay list` shows the cases that it finds"]
        return list(dict.fromkeys(errors))

    # Before the hooks that deselect, such as that of -k.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        if errors := self._errors():
            failing = LoadErrors.from_parent(session, name="assay", nodeid="assay", errors=errors)
            items.extend(session.genitems(failing))
        if cases := list(self._cases.values()):
            items.extend(session.genitems(AssayCases.from_parent(session, name="assay", nodeid="assay", cases=cases)))
        return (yield)

    # Around the hook that applies xfail markers.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # The first item waits for the whole run, and the others for nothing.
        if isinstance(item, AssayItem) and report.when == "call":
            report.duration = item.duration_s
        # The run's errors are raised in the last item's teardown, and that item's xfail marker is not meant for them.
        if isinstance(item, AssayItem) and report.when == "teardown" and hasattr(report, "wasxfail"):
            del report.wasxfail
            report.outcome = "failed"
        return report


def _words(config: pytest.Config, option: str) -> list[str]:
    try:
        return shlex.split(config.getoption(option))
    except ValueError:
        raise pytest.UsageError(f"{option} has a quote that is not closed") from None
