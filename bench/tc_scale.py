"""tc at its extremes: a persistent runner, 100,000 cases, and one huge failing output."""

import json
import shutil
from pathlib import Path

from bench.measuring import ASSAY, Command, goal, measure, program
from bench.tc_cases import write_tree

_RUN = [ASSAY, "run", "-j", "2"]
# It does for each request what the other runner's `cat` does: it reads the input and prints it.
_PERSISTENT = r"""#!/usr/bin/perl
$| = 1;
while (<STDIN>) {
    my ($file) = /"input_file": "(.*)"/ or exit;
    open my $input, "<", $file or die;
    print '{"status": "pass", "output": ', <$input> =~ s/\n//r, "}\n";
}
"""


def _forget(tree: Path) -> None:
    shutil.rmtree(tree / ".assay", ignore_errors=True)


def persistent(scratch: Path) -> list[bool]:
    program("perl")
    tree = scratch / "tree"
    commands = write_tree(tree, 20, 1000)
    spawned = shutil.copy(commands[0][0], scratch / "run")
    for suite in tree.iterdir():
        (suite / "run").write_text(_PERSISTENT)
        (suite / ".tc-config").write_text("runner=persistent\n")
    (scratch / "inputs").write_text("".join(f"{given}\n" for _, given in commands))
    passed = f"{len(commands)} passed"
    times = measure(
        f"{len(commands):,} cases with a persistent runner, 2 workers",
        {
            "xargs -P2": Command([program("xargs"), "-P2", "-n1", str(spawned)], tree, "", scratch / "inputs"),
            "assay, first run": Command(_RUN, tree, passed, before=lambda: _forget(tree)),
            "assay, with history": Command(_RUN, tree, passed),
        },
        rounds=3,
    )
    least = min(times["xargs -P2"].over(times[name]) for name in ("assay, first run", "assay, with history"))
    return [goal("xargs / assay (the slower)", least, at_least=4)]


def many(scratch: Path) -> list[bool]:
    small, large = scratch / "small", scratch / "large"
    write_tree(small, 100, 100)
    write_tree(large, 1000, 100)
    for tree in (small, large):
        (tree / "suite007/data/case0007/expected.json").write_text("{}")
    times = measure(
        "tc cases, 100 to a suite, of which one fails; 2 workers",
        {
            "10,000": Command(_RUN, small, "9999 passed, 1 failed", status=1),
            "100,000": Command(_RUN, large, "99999 passed, 1 failed", status=1, rounds=1),
            "status of 100,000": Command([ASSAY, "status"], large, "99999 passed, 1 failed"),
            "--only failed of 100,000": Command([*_RUN, "--only", "failed"], large, "0 passed, 1 failed", status=1),
        },
        rounds=3,
    )
    whole = times["100,000"].seconds
    return [
        goal("time for a case, 100,000 / 10,000", whole / times["10,000"].seconds / 10, at_most=1.2),
        goal("100,000: peak MB", max(each.peak_megabytes for each in times.values()), at_most=400),
        goal("status, in % of the run", 100 * times["status of 100,000"].seconds / whole, at_most=2),
        goal("--only failed, in % of the run", 100 * times["--only failed of 100,000"].seconds / whole, at_most=5),
    ]


def _failing_suite(tree: Path, megabytes: int) -> Path:
    """Records, of which one in a thousand differs."""
    ((_, given),) = write_tree(tree, 1, 1)
    (tree / "suite000/run").write_text('#!/bin/sh\nexec cat "${1%/*}/output"\n')
    for name, shift in (("expected.json", 0), ("output", 1)):
        rows = (
            json.dumps({"id": n, "size": n + shift * (n % 1000 == 500), "tags": ["a", "b"], "note": "x" * 38})
            for n in range(megabytes * 10_000)
        )
        given.with_name(name).write_text(f"[{','.join(rows)}]")
    return tree


def huge_output(scratch: Path) -> list[bool]:
    times = measure(
        "One case whose output differs in one record of each thousand",
        {
            f"{size} MB": Command(_RUN, _failing_suite(scratch / str(size), size), "[500].size", status=1)
            for size in (5, 50)
        },
        rounds=3,
    )
    small, large = times["5 MB"], times["50 MB"]
    return [
        goal("time, 50 MB / 5 MB", large.seconds / small.seconds, at_most=12),
        goal("peak memory, 50 MB / 5 MB", large.peak_megabytes / small.peak_megabytes, at_most=12),
    ]
