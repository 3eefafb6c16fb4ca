"""2,000 tc cases that do nothing, beside the same commands under xargs, ctest and lit."""

import json
import shutil
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure, program
from tests.peers import peer

SUITES, SCENARIOS = 20, 100

_LIT_CONFIG = """\
import lit.formats
config.name = "cases"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest()
"""


def write_tree(root: Path, suites: int, scenarios: int) -> list[tuple[Path, Path]]:
    """Gives each case's runner and input."""
    commands = []
    for suite in (root / f"suite{number:03}" for number in range(suites)):
        for number in range(scenarios):
            folder = suite / "data" / f"case{number:04}"
            folder.mkdir(parents=True)
            for name in ("input.json", "expected.json"):
                (folder / name).write_text(json.dumps({"id": number, "tags": ["a", "b"]}) + "\n")
            commands.append((suite / "run", folder / "input.json"))
        (suite / "run").write_text('#!/bin/sh\nexec cat "$1"\n')
        (suite / "run").chmod(0o755)
    return commands


def run(scratch: Path) -> list[bool]:
    tree, ctest, lit = scratch / "tc", scratch / "ctest", scratch / "lit"
    commands = write_tree(tree, SUITES, SCENARIOS)
    total = len(commands)
    ctest.mkdir()
    lit.mkdir()
    tests = (f'add_test(t{index} "{runner}" "{given}")\n' for index, (runner, given) in enumerate(commands))
    (ctest / "CTestTestfile.cmake").write_text("".join(tests))
    (lit / "lit.cfg").write_text(_LIT_CONFIG)
    for index, (runner, given) in enumerate(commands):
        (lit / f"t{index}.test").write_text(f"RUN: {runner} {given}\n")
    # Every suite's `run` is the same script, so xargs can start it directly, with no shell or env in between.
    (scratch / "inputs").write_text("".join(f"{given}\n" for _, given in commands))
    assay = [ASSAY, "run", "-j", "2"]
    times = measure(
        f"{total:,} cases in {SUITES} suites, 2 workers",
        {
            "xargs -P2": Command([program("xargs"), "-P2", "-n1", str(commands[0][0])], tree, "", scratch / "inputs"),
            "assay, first run": Command(
                assay, tree, f"{total} passed", before=lambda: shutil.rmtree(tree / ".assay", ignore_errors=True)
            ),
            "assay, with history": Command(assay, tree, f"{total} passed"),
            "ctest -j2": Command([program("ctest"), "-j2"], ctest, f"0 tests failed out of {total}", rounds=3),
            "lit -j2": Command([str(peer("lit") / "lit"), "-j2", "-s", "."], lit, f"Passed: {total}", rounds=3),
        },
        rounds=11,
    )

    def beside(peer_name: str) -> float:
        return max(times[name].over(times[peer_name]) for name in ("assay, first run", "assay, with history"))

    return [
        goal("assay (the slower) / xargs", beside("xargs -P2"), at_most=1.3),
        goal("assay / ctest", beside("ctest -j2"), at_most=1),
        goal("assay / lit", beside("lit -j2"), at_most=1),
    ]
