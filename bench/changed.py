"""`--only changed`: a rerun in which nothing has changed, and what observing costs."""

import shutil
import sys
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure, program
from bench.tc_cases import SCENARIOS, SUITES, write_tree

PYTHON_CASES = 200

_PYTHON_RUNNER = f"""\
#!{sys.executable}
import json, sys
json.dump(json.load(sys.stdin), sys.stdout)
"""


def run(scratch: Path) -> list[bool]:
    return [*_trivial_cases(scratch / "sh"), _python_cases(scratch / "python")]


def _first_runs(tree: Path, total: int) -> dict[str, Command]:
    """Each has a workspace of its own, which is empty at its start."""
    commands = {}
    for name, more in (("plain", []), ("observed", ["--only", "changed"])):
        workspace = tree.with_name(f"{tree.name}-{name}")
        commands[name] = Command(
            [ASSAY, "run", "-j", "2", "--workspace", str(workspace), *more],
            tree,
            f"{total} passed, 0 failed, 0 errors, 0 timeouts\n",
            before=lambda workspace=workspace: shutil.rmtree(workspace, ignore_errors=True),
        )
    return commands


def _trivial_cases(tree: Path) -> list[bool]:
    cases = write_tree(tree, SUITES, SCENARIOS)
    inputs = tree.with_name("inputs")
    inputs.write_text("".join(f"{given}\n" for _, given in cases))
    commands = {"xargs -P2": Command([program("xargs"), "-P2", "-n1", str(cases[0][0])], tree, "", inputs)}
    commands |= _first_runs(tree, len(cases))
    commands["nothing changed"] = Command(commands["observed"].argv, tree, f"{len(cases)} reused")
    times = measure(f"{len(cases):,} trivial cases under --only changed, 2 workers", commands, rounds=5)
    # Once more, since the rerun has stored a second run.
    measure("The same, for the size of the workspace", {"observed": commands["observed"]}, rounds=1)
    plain, observed = (_megabytes(tree.with_name(f"{tree.name}-{name}")) for name in ("plain", "observed"))
    print(f"  the workspace: {plain:.2f} MB after a plain run, and {observed:.2f} MB after an observed one")
    return [
        goal("nothing changed / xargs", times["nothing changed"].over(times["xargs -P2"]), at_most=0.25),
        goal("observed / plain", times["observed"].over(times["plain"]), at_most=2),
        goal("observed workspace / plain", observed / plain, at_most=2),
    ]


def _python_cases(tree: Path) -> bool:
    for runner, _ in write_tree(tree, 2, PYTHON_CASES // 2):
        runner.write_text(_PYTHON_RUNNER)
    times = measure(f"{PYTHON_CASES} cases in Python, 2 workers", _first_runs(tree, PYTHON_CASES), rounds=5)
    return goal("observed / plain", times["observed"].over(times["plain"]), at_most=1.4)


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
