"""Recordings that a worker puts off: no pass is shown before its record is written."""

import json

import pytest

from assay import Secrets
from assay.files.writing import record
from harness import wait_until

TABLE = "t/data/x.cases.jsonl"
# The runner's parent is the worker.
RUNNER = """
    input=$(cat)
    case $input in
        *kill*) kill -9 $PPID;;
        *slow*) sleep 1.1;;
        *wait*) touch "$PROJECT/waiting"; until [ -e "$PROJECT/go" ]; do sleep 0.05; done;;
    esac
    echo "$input"
"""
# Its replies do not name their scenarios, so they are recorded only once they have been counted.
PERSISTENT = """
    while read -r request; do
        case $request in
            *shutdown*) exit 0;;
            *kill*) kill -9 $PPID;;
            *) echo '{"status": "pass", "output": "1"}';;
        esac
    done
"""


def write_table(project, **inputs):
    project.write(TABLE, "".join(json.dumps({"name": name, "input": text}) + "\n" for name, text in inputs.items()))


def recorded(project):
    return {f"t/x/{row['name']}" for row in map(json.loads, project.lines(TABLE)) if "expected" in row}


def ever_shown_as_passed(project):
    events = map(json.loads, project.lines("events"))
    return {event["name"] for event in events if event.get("status") == "pass"}


@pytest.mark.parametrize(("last", "exit_code"), [("calm", 0), ("kill", 1)])
def test_a_table_line_is_shown_as_passed_only_if_it_was_written(project, last, exit_code):
    project.script("t/run", RUNNER)
    write_table(project, a="slow", b="quick", c=last)

    run = project.assay("run", "--update", "-j", "1", "--report", "events=events")

    assert run.exit_code == exit_code
    assert "t/x/a" in recorded(project)
    assert ever_shown_as_passed(project) == recorded(project)
    assert {name for name, status in run.statuses.items() if status != "error"} == recorded(project)


def test_a_line_that_was_edited_before_it_was_written_is_never_shown_as_passed(project):
    project.script("t/run", RUNNER)
    write_table(project, a="wait", b="other")
    started = project.start("run", "--update", "-j", "1", "--report", "events=events")
    wait_until((project / "waiting").exists)
    write_table(project, a="edited", b="other")
    project.write("go", "")

    run = started.finish()

    assert "it was saved while the case ran" in run.case("t/x/a")["reason"]
    assert ever_shown_as_passed(project) == recorded(project) == {"t/x/b"}


@pytest.mark.parametrize(("last", "passed"), [("calm", {"t/x/a", "t/x/calm"}), ("kill", set())])
def test_an_unnamed_reply_is_shown_as_passed_only_if_it_was_written(project, last, passed):
    project.script("t/run", PERSISTENT)
    project.write("t/.tc-config", "runner=persistent")
    write_table(project, a=0, **{last: 0})

    project.assay("run", "--update", "-j", "1", "--report", "events=events")

    assert ever_shown_as_passed(project) == recorded(project) == passed


def test_what_is_saved_during_the_very_write_is_kept(project):
    table = project.write("table", "old\n")

    def edit(present):
        if b"saved" not in present:
            table.write_bytes(present + b"saved\n")
        return present.replace(b"old", b"new")

    record(str(table), edit, Secrets())

    assert project.lines("table") == ["new", "saved"]
