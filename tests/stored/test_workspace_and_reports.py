"""A workspace and reports that a7ec265 wrote, and what that release printed of them.

`workspace/` is what these commands left in the project of `write_project`. `s/b` failed from the second run on.

    assay run s --target one --report json=first.json
    assay run s --target one --report json=second.json --report events=second.jsonl
    assay run opt.pyt -o long --tag nightly
    assay collect -o long
"""

import json
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("workspace")
PRINTED = json.loads((STORED / "printed.json").read_text())


def write_project(project):
    # Without the top of a repository, the ids of .pyt cases would hold the whole path.
    (project / ".git").mkdir()
    project.write("assay.toml", '[targets.one]\nenv = { COLOUR = "red" }\n')
    project.suite("s", scenarios={"a": (1, 1), "b": (2, 3)})
    project.write(
        "opt.pyt",
        """
        import canary
        canary.directives.parameterize("n", [1, 2], when={"options": "long"})
        if __name__ == "__main__":
            assert canary.get_instance().parameters.n
        """,
    )


@pytest.fixture
def stored(project):
    write_project(project)
    shutil.copytree(STORED / "dot-assay", project / ".assay")
    for name in ("first.json", "second.json", "second.jsonl"):
        shutil.copy(STORED / name, project / name)
    return project


def holds_all_of(ours, theirs):
    """Later releases may add keys, and nothing else."""
    if isinstance(theirs, dict):
        return all(key in ours and holds_all_of(ours[key], value) for key, value in theirs.items())
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds_all_of, ours, theirs))
    return ours == theirs


@pytest.mark.parametrize("command", PRINTED)
def test_a_command_prints_all_that_the_release_printed(stored, command):
    exit_code, lines = PRINTED[command]

    run = stored.assay(*command.split())

    assert run.exit_code == exit_code
    if "--json" in command:
        assert holds_all_of(run.json, json.loads("\n".join(lines)))
    else:
        # The glossary's term has replaced the release's.
        lines = [line.replace("exit code", "exit status") for line in lines]
        assert Counter(map(str.strip, lines)) <= Counter(map(str.strip, run.stdout.splitlines()))


def test_a_selection_and_a_collection_keep_their_options(stored):
    assert stored.assay("run", "nightly").statuses == {"opt.n=1": "pass", "opt.n=2": "pass"}
    assert "opt.n=2" in stored.assay("run").statuses


def test_the_stored_run_and_its_json_report_give_the_events_that_were_written(stored):
    def finished(lines):
        events = [json.loads(line) | {"time": None} for line in lines]
        return {event["name"]: event for event in events if event["event"] == "case_finished"}

    written = finished(stored.lines("second.jsonl"))

    assert {name: event["status"] for name, event in written.items()} == {"s/a": "pass", "s/b": "fail"}
    for source in ("1", "second.json"):
        again = finished(stored.assay("report", source, "--report", "events=-").stdout.splitlines())
        assert again.keys() == written.keys()
        assert holds_all_of(again, written)


def test_its_reports_are_known_as_ours_and_replaced(stored):
    run = stored.assay("report", "--report", "json=second.json", "--report", "events=second.jsonl")

    assert run.exit_code == 0
    assert "opt.n=1" in (stored / "second.json").read_text()
    assert "opt.n=1" in (stored / "second.jsonl").read_text()


def test_the_measurements_of_stored_runs_become_their_history(stored):
    connection = sqlite3.connect(stored / ".assay/workspace.sqlite3")
    for number, run, text in connection.execute("SELECT number, run, data FROM results").fetchall():
        data = json.loads(text) | {"measurements": {"score": run * 10, "residual": float("nan")}}
        connection.execute("UPDATE results SET data = ? WHERE number = ?", (json.dumps(data), number))
    connection.commit()
    connection.close()

    cases = stored.assay("report", "1", "--report", "json=-").json["cases"]

    (points,) = cases[0]["measurement_history"].values()
    assert [value for _, _, value in points] == [10, 20]
    assert points[0][0] == "20261231-023210-3682a3"
