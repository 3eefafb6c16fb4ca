"""A format for testing the engine, and helpers that use it.

A `.toy` file is a JSON object of cases. A case is a shell command, or an object with `sh` and any of the keys that
`_spec` reads. `python` is code that runs in the worker in place of `sh`; `start` and `finish` run in the hooks.
"""

import json
import os
import re
import signal
import sys
import time

import assay

# Commands synchronise through files in the project, and leave a trace of what happened in which order.
PRELUDE = """
note() { echo "$@" >> "$PROJECT/trace"; }
mark() { touch "$PROJECT/$1"; }
await() { until [ -e "$PROJECT/$1" ]; do sleep 0.02; done; }
first_time() { mkdir "$PROJECT/seen-$1" 2>/dev/null; }
"""


def shell(command):
    return ["sh", "-c", PRELUDE + command]


def _spec(name, case):
    case = {"sh": case} if isinstance(case, str) else case
    after = case.get("after", {})
    conditions = after if isinstance(after, dict) else {pattern: ["pass"] for pattern in after}
    return assay.UnresolvedSpec(
        name=name,
        command=shell(case.get("sh", "true")),
        env=case.get("env", {}),
        timeout_s=case.get("timeout", 30),
        needs=[assay.Need(kind, count) for kind, count in case.get("needs", {"cpus": 1}).items()],
        locks=case.get("locks", ()),
        exclusive=case.get("exclusive", False),
        group=assay.Group(case["group"], case.get("stateful", True)) if "group" in case else None,
        fixtures=[
            assay.FixtureSpec(f"toy-{f['name']}", f["name"], assay.Scope(f["scope"]), _Settings(f))
            for f in case.get("fixtures", ())
        ],
        depends_on=[assay.DependsOn(other, tuple(map(assay.Status, ends))) for other, ends in conditions.items()],
        directory=case.get("directory"),
        settings={key: case[key] for key in ("python", "start", "finish", "teardown") if key in case},
    )


class _Settings(dict):
    """Fixtures are told apart by value."""

    def __hash__(self):
        return hash(frozenset(self.items()))


def _execute(code, **names):
    names |= {"os": os, "re": re, "signal": signal, "sys": sys, "time": time, "shell": shell, "outcome": 0}
    exec(code, names)
    return names["outcome"]


class ToySource(assay.Source):
    format = "toy"
    file_patterns = ("*.toy",)

    def collect(self, context):
        with open(self.file) as file:
            return [_spec(name, case) for name, case in json.load(file).items()]


class ToyPolicy(assay.SubprocessExecutionPolicy):
    """Exit code 77 is a skip. Fixtures' values and the resources held are in the environment."""

    def setup(self, case):
        case.add_variables(**{kind.removeprefix("toy-"): value for kind, value in case.fixtures.items()})
        case.add_variables(GPUS=" ".join(share.id for share in case.resources if share.type == "gpus"))
        case.add_variables(UPSTREAM=" ".join(upstream.result.directory or "" for upstream in case.dependencies))

    def execute(self, case):
        code = case.spec.settings.get("python")
        return _execute(code, case=case) if code else super().execute(case)

    def judge(self, case, outcome):
        return assay.Verdict(assay.Status.SKIP) if outcome == 77 else super().judge(case, outcome)

    def teardown(self, case):
        if command := case.spec.settings.get("teardown"):
            case.processes.run(shell(command), env=case.env)


class ToyFixture(assay.Fixture):
    """Its value is what `setup` prints, or the `outcome` of its `python`."""

    def __init__(self, settings, context):
        self.settings, self.context = settings, context

    def setup(self):
        return _execute(self.settings["python"]) if "python" in self.settings else self._run("setup")

    def teardown(self):
        self._run("teardown")

    def _run(self, step):
        context = self.context
        child = context.processes.run(shell(self.settings.get(step, "")), env=context.env, may_leave_processes=True)
        context.stderr = child.stderr.text()
        if child.exit_code:
            raise assay.AssayError(f"its {step} exited with {child.exit_code}")
        return child.stdout.text().strip()


@assay.hookimpl
def assay_collectstart(collector):
    collector.add_format(ToySource)


@assay.hookimpl
def assay_runtest_execution_policy(case):
    return ToyPolicy(case.spec.command) if case.spec.format == "toy" else None


@assay.hookimpl
def assay_fixture(spec, context):
    return ToyFixture(spec.settings, context) if spec.kind.startswith("toy-") else None


@assay.hookimpl
def assay_runteststart(case):
    _execute(case.spec.settings.get("start", ""), case=case)


@assay.hookimpl
def assay_runtest_finish(case):
    _execute(case.spec.settings.get("finish", ""), case=case)


def write_cases(project, file="cases.toy", /, **cases):
    project.write(file, json.dumps(cases))


def fixture(scope, name="service", **steps):
    """Unless told otherwise, it notes its set-up and its teardown."""
    return {"name": name, "scope": scope, "setup": f"note up {name}", "teardown": f"note down {name}"} | steps


def start(project, *arguments, command="run", **options):
    return project.start(command, *arguments, "--plugin", __file__, **options)


def run(project, *arguments, **options):
    return start(project, *arguments, **options).finish()


def stored(project, *arguments, **options):
    """What `assay status` says of each case."""
    cases = run(project, "--json", *arguments, command="status", **options).json["cases"]
    return {case["name"] + (f" [{case['target']}]" if case["target"] else ""): case["status"] for case in cases}
