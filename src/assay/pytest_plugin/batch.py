"""The cases under one of pytest's arguments, listed and run by the `assay` command.

It is a process of its own, since a run forks, takes over signals and changes the environment.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from assay.files.paths import CASE_SEPARATOR, absolute, name_in_suite
from assay.model.problems import AssayError, Problem
from assay.model.report import Report
from assay.model.specs import Suite
from assay.model.status import ExitStatus
from assay.project.config import find_root
from assay.report.json_reading import read_report


class Options(NamedTuple):
    folder: str
    targets: Sequence[str]
    shared: Sequence[str]
    of_run: Sequence[str]


class Case(NamedTuple):
    id: str
    target: str | None
    name: str
    suite: str
    """An absolute path."""
    name_in_suite: str
    tags: tuple[str, ...]
    masked: str | None
    """Why it is left out, if it is."""


class Batch:
    """Without a path, it holds what `assay run` finds by itself."""

    def __init__(self, path: str | None, options: Options) -> None:
        self._paths = [path] if path else []
        self._options = options
        self._root = options.folder
        self.cases: list[Case] = []
        self.errors: list[str] = []
        try:
            self._root = find_root(self._paths)
            self._list()
        except AssayError as error:
            self.errors.append(str(error.problem))

    def _list(self) -> None:
        done = self._assay("list", "--json", *self._paths, *_target_options(self._options.targets))
        try:
            listing = json.loads(done.stdout)
        except ValueError:
            raise _failure("list", done) from None
        self.errors += [str(Problem(**error)) for error in listing["errors"]]
        if done.returncode and not self.errors:
            raise _failure("list", done)
        # The ids of such cases depend on where the search began, so they could not be run one by one.
        if outside := [suite["path"] for suite in listing["suites"] if suite["base"]]:
            raise AssayError("is outside the project", outside[0], help="put an assay.toml in a folder above it")
        self.cases += [self._case(entry, None) for entry in listing["cases"]]
        self.cases += [self._case(entry, entry["reason"]) for entry in listing["masked"] if not entry["filtered"]]

    def _case(self, entry: dict[str, Any], masked: str | None) -> Case:
        suite = Suite(entry["suite"], entry["suite"], entry["format"])
        return Case(
            id=entry["id"],
            target=entry.get("target"),
            name=entry["name"],
            suite=absolute(suite.path, self._root),
            name_in_suite=name_in_suite(self._root, suite, entry["name"]),
            tags=tuple(entry.get("tags", ())),
            masked=masked,
        )

    def commands(self, chosen: Iterable[Case]) -> list[list[str]]:
        """The arguments of the runs that cover these cases. Targets that have the same cases share a run."""
        runnable = [case for case in chosen if case.masked is None]
        if not runnable:
            return []
        if set(runnable) == {case for case in self.cases if case.masked is None}:
            return [[*self._paths, *_target_options(self._options.targets)]]
        by_target: dict[str | None, list[str]] = {}
        for case in runnable:
            by_target.setdefault(case.target, []).append(case.suite + CASE_SEPARATOR + case.id)
        by_cases: dict[tuple[str, ...], list[str | None]] = {}
        for target, addresses in by_target.items():
            by_cases.setdefault(tuple(sorted(addresses)), []).append(target)
        return [[*addresses, *_target_options(targets)] for addresses, targets in by_cases.items()]

    def run(self, arguments: Sequence[str]) -> Report:
        with tempfile.TemporaryDirectory(prefix="assay-pytest-") as folder:
            path = os.path.join(folder, "report.json")
            done = self._assay("run", "--report", f"json={path}", *arguments, last=self._options.of_run)
            if not os.path.exists(path):
                raise _failure("run", done)
            report = read_report(path, self._root)
        if done.returncode not in (ExitStatus.GOOD, report.exit_code):
            report.errors.append(_failure("run", done).problem)
        return report

    def _assay(self, *arguments: str, last: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        # -P keeps a folder of the project that is named `assay` from being imported.
        command = [sys.executable, "-P", "-m", "assay", *arguments, *self._options.shared, *last]
        try:
            process = subprocess.Popen(
                command,
                cwd=self._options.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            remedy = "if very many cases are picked one by one, select them by a path or with --assay-args"
            raise AssayError(f"assay could not be started: {error.strerror}", help=remedy) from None
        try:
            stdout, stderr = process.communicate()
        except BaseException as error:
            # It must get to stop its services. Ctrl-C has reached it already, and a second signal would rush it.
            if not isinstance(error, KeyboardInterrupt):
                process.terminate()
            process.communicate()
            raise
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _target_options(targets: Iterable[str | None]) -> list[str]:
    return [f"--target={target}" for target in targets if target]


def _failure(command: str, done: subprocess.CompletedProcess[str]) -> AssayError:
    return AssayError(f"`assay {command}` ended with exit status {done.returncode}\n{done.stderr.strip()}")
