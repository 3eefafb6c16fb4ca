"""A throwaway project, and the real `assay` command run in it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import psutil
import pytest

REPOSITORY = Path(__file__).parent.parent
ASSAY = str(Path(sys.executable).with_name("assay"))
ECHO = 'exec cat "$1"'
ABSENT = object()

# Every process of a project's runs inherits this, which is how survivors are found.
_MARK = "TEST_PROJECT_MARK"
_NOT_INHERITED = ("TC_", "ASSAY_", "CI", "NO_COLOR", "FORCE_COLOR", "GITHUB_", "CANARY_", "SLURM_", "CUDA_", "CTEST_")
_NOT_INHERITED += ("CRAM", "PRYSK", "PYTEST_ADDOPTS")


def skip_without(what):
    """Under CI everything must be there, so that a skip cannot hide a test."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def require(program):
    return shutil.which(program) or skip_without(program)


def first_in_ci(values, count):
    """Parameters, of which those after the first few are left to `make test-long`."""
    return [pytest.param(value, marks=[pytest.mark.long] * (index >= count)) for index, value in enumerate(values)]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Run:
    """A finished command. `report` is its JSON report, which `run` is always asked for."""

    def __init__(self, exit_code, stdout, stderr, report):
        self.exit_code, self.stdout, self.stderr, self.report = exit_code, stdout, stderr, report
        self.output = stdout + stderr

    def __repr__(self):
        return f"exit code {self.exit_code}\n{self.output}"

    def case(self, name, target=None):
        (case,) = (case for case in self.report["cases"] if (case["name"], case["target"]) == (name, target))
        return case

    def status_of(self, name, target=None):
        return self.case(name, target)["status"]

    @property
    def statuses(self):
        statuses = {case["name"]: case["status"] for case in self.report["cases"]}
        assert len(statuses) == len(self.report["cases"]), "a name has two results"
        return statuses

    @property
    def ran(self):
        """The statuses of the cases that were not reused."""
        reused = {case["name"] for case in self.report["cases"] if case.get("reused")}
        return {name: status for name, status in self.statuses.items() if name not in reused}

    @property
    def json(self):
        return json.loads(self.stdout)


class Started:
    """A command that is still going."""

    def __init__(self, process, report_path):
        self.process = process
        self._report_path = report_path

    def finish(self, seconds=120):
        stdout, stderr = self.process.communicate(timeout=seconds)
        path = self._report_path
        report = json.loads(path.read_text()) if path and path.exists() else None
        run = Run(self.process.returncode, stdout or "", stderr or "", report)
        # pytest shows this if the test fails.
        print("$", *self.process.args, "\n", run)
        assert "Traceback (most recent call last)" not in run.stderr
        return run


class Project:
    def __init__(self, scratch):
        self.root = scratch / "project"
        self.root.mkdir()
        self.scratch = scratch
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env |= {_MARK: uuid.uuid4().hex, "PATH": f"{Path(ASSAY).parent}:{os.environ['PATH']}"}
        self.env["PROJECT"] = str(self.root)

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content, executable=False):
        """Text is dedented; bytes are written as they are."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        if executable:
            path.chmod(0o755)
        return path

    def script(self, name, body):
        """A shell script, unless `body` has a #! line of its own."""
        body = textwrap.dedent(body).lstrip("\n")
        return self.write(name, body if body.startswith("#!") else f"#!/bin/sh\n{body}\n", executable=True)

    def suite(self, name, run=ECHO, scenarios=("one",), config=None):
        """A tc suite. Scenarios given by name alone have `{}` as input and as expected output."""
        self.script(f"{name}/run", run)
        for scenario in scenarios:
            self.scenario(name, scenario, *(scenarios[scenario] if isinstance(scenarios, dict) else ({}, {})))
        if config:
            self.write(f"{name}/.tc-config", config)

    def scenario(self, suite, name, given, expected):
        """Each side is a value, the bytes of its file, or ABSENT."""
        (self.root / suite / "data" / name).mkdir(parents=True, exist_ok=True)
        for file, value in (("input.json", given), ("expected.json", expected)):
            if value is not ABSENT:
                self.write(f"{suite}/data/{name}/{file}", value if isinstance(value, bytes) else json.dumps(value))

    def lines(self, name):
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *arguments, cwd=".", env=None, prefix=(), **popen):
        report = self.scratch / f"report-{uuid.uuid4().hex}.json" if arguments[:1] == ("run",) else None
        words = [*arguments[:1], *(["--report", f"json={report}"] if report else []), *arguments[1:]]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*prefix, ASSAY, *map(str, words)],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            encoding="utf-8",
            errors="replace",
            **streams | popen,
        )
        return Started(process, report)

    def assay(self, *arguments, **options):
        return self.start(*arguments, **options).finish()

    def surviving_processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARK) == self.env[_MARK] and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found
