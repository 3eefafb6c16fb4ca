"""Recordings that a worker puts off until its end, which it does not reach."""

import json

import pytest

# The runner's parent is the worker.
RUNNER = """
    input=$(cat)
    case $input in *kill*) kill -9 $PPID;; esac
    echo "$input"
"""


@pytest.mark.parametrize(("last", "status", "lines_recorded"), [("calm", "pass", 2), ("kill", "error", 0)])
def test_a_table_line_passes_only_if_it_was_written(project, last, status, lines_recorded):
    project.script("t/run", RUNNER)
    rows = [{"name": "a", "input": "first"}, {"name": "b", "input": last}]
    project.write("t/data/x.cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    run = project.assay("run", "--update", "-j", "1")

    assert run.status_of("t/x/a") == status
    assert sum("expected" in line for line in project.lines("t/data/x.cases.jsonl")) == lines_recorded
