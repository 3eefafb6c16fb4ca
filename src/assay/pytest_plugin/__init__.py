"""Shows assay's cases as pytest items. Every pytest run loads this file, so the rest is imported only on request."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay", action="store_true", help="Also collect and run assay's cases.")
    group.addoption(
        "--assay-target", action="append", default=[], metavar="NAME", help="A target from assay.toml, or all."
    )
    group.addoption("--assay-args", default="", metavar="OPTIONS", help="Options for `assay list` and `assay run`.")
    group.addoption("--assay-run-args", default="", metavar="OPTIONS", help="Options for `assay run` alone.")
    parser.addini("assay", "Also collect and run assay's cases.", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("assay") or config.getini("assay"):
        from assay.pytest_plugin.session import start

        start(config)
    elif any(config.getoption(name) for name in ("assay_target", "assay_args", "assay_run_args")):
        raise pytest.UsageError("the --assay-* options have no effect without --assay: add it")
