"""The mixed tree, and what is true of it in each mood.

green    every case is good
broken   the program under test has changed: cases named `bad` or `recorded` fail, though they passed before
update   only those named `recorded` differ, and the run has --update
"""

import json
import shlex
import sys
from pathlib import Path

from ctest_trees import add, write_tree
from pyt_files import pyt

MOODS = ("green", "broken", "update")
TARGET = "main"
PROGRAMS = [sys.executable, "-S", str(Path(__file__).with_name("programs.py"))]

EXPECTED_FILES = {
    "plain/recorded": "plain/data/recorded/expected.json",
    "hooked/recorded": "hooked/data/recorded/expected.json",
    "persistent/recorded": "persistent/data/recorded/expected.json",
    "fresh/recorded": "fresh.mcp.snap.json",
    "shared/recorded": "shared.mcp.snap.json",
    "pyt/recorded": "pyt/gold",
    "vvt/recorded": "vvt/gold",
    "db/changing/recorded": "db/changing.json",
}
_TC = {
    "plain": ("bad", "good", "recorded"),
    "hooked": ("bad", "good", "recorded"),
    "persistent": ("bad", "good", "recorded"),
    "served": ("bad", "good"),
}
_MCP = {"fresh": ("good", "bad", "recorded"), "shared": ("good", "recorded", "bad")}
# These run no program of ours, so the journal knows nothing of them.
UNWITNESSED = ("db/", "desktop/")
_CASES = {f"{suite}/{name}" for suite, names in (_TC | _MCP).items() for name in names}
_CASES |= {f"pyt/{name}" for name in ("first", "second", "early-bad", "after-bad", "expected-failure", "recorded")}
_CASES |= {"vvt/good", "vvt/bad", "vvt/recorded", "ctest/good", "ctest/bad", "ctest/will-fail"}
_CASES |= {"db/steady/good", "db/steady/more", "db/changing/recorded"}
_SCENARIOS = {"desktop/TC-MOUSE-001": "good", "desktop/TC-MOUSE-002": "bad"}

_SHELL_WORK = 'echo "begin {0} $$" >>"$JOURNAL"; sleep 0.02; echo "end {0} $$" >>"$JOURNAL"'
_PYTHON_WORK = """
import time
for event in ("begin", "end"):
    time.sleep(0.02 * (event == "end"))
    with open(os.environ["JOURNAL"], "a") as journal:
        journal.write(f"{{event}} {0} {{os.getpid()}}\\n")
"""
# Several pages long, so that a disk can fill up half-way through it.
_BASELINE_LINES = 3000
_SCENARIO = """
# Test Case: {id}

## Metadata

| Field | Value |
|---|---|
| **ID** | {id} |
| **Category** | MOUSE |
| **Priority** | P1 |
| **Target App** | None |
| **Timeout** | 90 seconds |

## Objective

The pointer goes where it is sent.

## Steps

### Step 1: Move

**MCP Tool**: `mouse_control`
**Action**: `move`
**Parameters**:
- `x`: `400`
- `y`: `300`

## Expected Result

It is there.

## Pass Criteria

- [ ] The pointer is at ({x}, 300)
"""


def cases(desktop):
    return _CASES | set(_SCENARIOS if desktop else ())


def bad_cases(mood, desktop, recorded=()):
    """`recorded` are the cases whose expected files --update has replaced."""
    endings = {"green": (), "broken": ("bad", "recorded"), "update": ("recorded",)}[mood]
    return {name for name in cases(desktop) if _SCENARIOS.get(name, name).endswith(endings)} - set(recorded)


def variables(mood):
    return {"ANSWER": "old" if mood == "green" else "new", "HEALTH": "ill" if mood == "broken" else "ok"}


def moody_files(mood, desktop):
    """The files that stand for the program under test where no variable can."""
    files = {"db/items.fixture.json": json.dumps([{"_id": "a"}, {"_id": "b", "is": variables(mood)["ANSWER"]}])}
    for name, kind in _SCENARIOS.items() if desktop else ():
        x = 500 if (kind, mood) == ("bad", "broken") else 400
        files[f"{name}.md"] = _SCENARIO.lstrip().format(id=name.partition("/")[2], x=x)
    return files


def write(project, with_service):
    """Without MCP snapshots and docdb responses, which a first run with --update records."""
    settings = f'[targets.{TARGET}]\nenv = {{ PORT = "${{port}}" }}\n'
    if with_service:
        settings += f"service = {{ command = {json.dumps([*PROGRAMS, 'service'])}, timeout = 90 }}\n"
    project.write("assay.toml", settings)
    _write_tc(project, with_service)
    for part in (_write_mcp, _write_pyt, _write_vvt, _write_ctest, _write_docdb):
        part(project)


def _write_tc(project, with_service):
    answer = (
        """case $TC_SCENARIO in bad) is=$HEALTH;; recorded) is=$ANSWER;; *) is=ok;; esac; printf '{"is": "%s"}' $is"""
    )
    runs = {
        # The right answer comes first, so that only its exit tells a killed runner from a good one.
        **{suite: f"{answer}; {_SHELL_WORK.format(f'{suite}/$TC_SCENARIO')}" for suite in ("plain", "hooked")},
        "persistent": f"exec {shlex.join(PROGRAMS)} runner",
        "served": f'exec {shlex.join(PROGRAMS)} client "$1"',
    }
    if not with_service:
        runs["served"] = f"{answer}; {_SHELL_WORK.format('served/$TC_SCENARIO')}"
    for suite, names in _TC.items():
        scenarios = {name: ({}, {"is": "old" if name == "recorded" else "ok"}) for name in names}
        project.suite(suite, runs[suite], scenarios, "runner=persistent" * (suite == "persistent"))
    project.script("hooked/setup.sh", "(setsid sleep 600 &); echo export READY=1 >tc-env")
    project.script("hooked/before_each.sh", '[ "$READY" ] && echo used >state')
    project.script("hooked/after_each.sh", "rm -f state")
    project.script("hooked/teardown.sh", "rm -f tc-env")


def _write_mcp(project):
    for kind, names in _MCP.items():
        steps = {name: {"call": "work", "args": {"as": f"{kind}/{name}"}, "expect": {"text": "ok"}} for name in names}
        steps["recorded"]["expect"] = {"snapshot": True}
        server = {"command": [*PROGRAMS, "mcp", kind], "startup_timeout": "90s"}
        tests = [{"name": name, "steps": [step]} for name, step in steps.items()]
        project.write(f"{kind}.mcp.json", json.dumps({"server": server, "reuse": kind == "shared", "tests": tests}))


def _write_pyt(project):
    compares = f"Path('out').write_text((os.environ['ANSWER'] + '\\n') * {_BASELINE_LINES})\n"
    compares += "sys.exit(64 * (Path('out').read_text() != Path('gold').read_text()))"
    for name, (directives, ending) in {
        "first": ("", "Path('made').write_text('by first')"),
        "second": ("d.depends_on('first')", "assert Path(me.dependencies[0].working_directory, 'made').read_text()"),
        "early-bad": ("", "sys.exit(os.environ['HEALTH'] != 'ok')"),
        "after-bad": ("d.depends_on('early-bad')", ""),
        "expected-failure": ("d.xfail()", "sys.exit(3)"),
        "recorded": ("d.copy('gold'); d.baseline(src='out', dst='gold')", compares),
    }.items():
        pyt(project, f"pyt/{name}", directives, _PYTHON_WORK.format(f"pyt/{name}") + ending)
    project.write("pyt/gold", "old\n" * _BASELINE_LINES)


def _write_vvt(project):
    compares = f"yes $ANSWER | head -n {_BASELINE_LINES} >out; cmp -s out gold || exit 64"
    for name, (header, ending) in {
        "good": ("", ""),
        "bad": ("", '[ "$HEALTH" = ok ]'),
        "recorded": ("#VVT: copy : gold\n#VVT: baseline : out,gold\n", compares),
    }.items():
        project.script(f"vvt/{name}.vvt", f"#!/bin/sh\n{header}set -e\n{_SHELL_WORK.format(f'vvt/{name}')}\n{ending}\n")
    project.write("vvt/gold", "old\n" * _BASELINE_LINES)


def _write_ctest(project):
    write_tree(
        project,
        add("good", _SHELL_WORK.format("ctest/good")),
        add("bad", _SHELL_WORK.format("ctest/bad") + '; [ "$HEALTH" = ok ]'),
        add("will-fail", _SHELL_WORK.format("ctest/will-fail") + "; exit 1", WILL_FAIL="TRUE"),
        folder="ctest",
    )


def _write_docdb(project):
    def finding(identity):
        return {"request": {"find": "items", "filter": {"_id": identity}, "$db": "{{.Database}}"}, "response": {}}

    project.write("db/steady.json", json.dumps({"good": finding("a"), "more": finding("none")}))
    project.write("db/changing.json", json.dumps({"recorded": finding("b")}))
