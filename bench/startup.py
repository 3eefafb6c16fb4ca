"""How long the command takes to start."""

import sys
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure
from bench.tc_cases import write_tree


def run(scratch: Path) -> list[bool]:
    write_tree(scratch, 1, 1)
    times = measure(
        "Start-up",
        {
            "python -c pass": Command([sys.executable, "-c", "pass"], scratch),
            "assay --version": Command([ASSAY, "--version"], scratch, "assay"),
            "assay run, one tc case": Command([ASSAY, "run"], scratch, "1 passed"),
        },
        rounds=30,
    )
    bare, version, one_case = times.values()
    return [
        goal("assay --version / bare Python", version.over(bare), at_most=5),
        goal("a one-case run / bare Python", one_case.over(bare), at_most=12),
    ]
