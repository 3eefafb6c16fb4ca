"""Snapshots, and recording them with --update."""

import json
import sys
from pathlib import Path

import pytest

from formats.mcp.obliged import COMMAND, say, write_tests

SNAPSHOTS = "t.mcp.snap.json"


def giving(**structured):
    return {"call": "give", "args": {"content": [], "structuredContent": structured}, "expect": {"snapshot": True}}


def recorded(project):
    return json.loads((project / SNAPSHOTS).read_text())["tests"]


@pytest.mark.parametrize("reuse", [False, True])
def test_snapshots_are_recorded_compared_and_keep_their_patterns(project, reuse):
    def write(n):
        tests = {"a": [giving(id=f"id{n}", n=n), giving(at="${tmp}/x")], "b": giving(n=0)}
        write_tests(project, tests, reuse=reuse)

    write(1)
    assert set(project.assay("run").statuses.values()) == {"error"}
    assert project.assay("run", "--update").exit_code == 0
    assert recorded(project)["a"]["call give #2"]["structuredContent"] == {"at": "${tmp}/x"}
    project.write(SNAPSHOTS, (project / SNAPSHOTS).read_text().replace('"id1"', '"<string>"'))
    write(2)

    run = project.assay("run")

    assert run.statuses == {"t/a": "fail", "t/b": "pass"}
    assert [found["path"] for found in run.case("t/a")["differences"]] == ["snapshot.structuredContent.n"]
    assert project.assay("run", "--update").exit_code == 0
    assert recorded(project)["a"]["call give"]["structuredContent"] == {"id": "<string>", "n": 2}
    assert project.assay("run").exit_code == 0


def test_a_test_that_fails_records_nothing(project):
    tests = {
        "good": giving(n=1),
        "later step": [giving(n=1), say("x", text="y")],
        "leak": [giving(n=1), {"call": "leak"}],
        "error": {"call": "refuse", "args": {"code": 1, "message": "no"}, "expect": {"snapshot": True}},
    }
    write_tests(project, tests)

    run = project.assay("run", "--update")

    assert [name for name, status in run.statuses.items() if status == "pass"] == ["t/good"]
    assert list(recorded(project)) == ["good"]


@pytest.mark.parametrize(("text", "words"), [("{", "t.mcp.snap.json:1"), ('{"version": 2}', "upgrade assay")])
def test_an_unreadable_file_is_left_as_it_is(project, text, words):
    write_tests(project, {"a": giving(n=1)})
    project.write(SNAPSHOTS, text)

    run = project.assay("run", "--update")

    assert run.status_of("t/a") == "error"
    assert words in run.case("t/a")["reason"]
    assert (project / SNAPSHOTS).read_text() == text


@pytest.mark.parametrize("reuse", [False, True])
def test_a_snapshot_that_cannot_be_written_is_no_pass(project, reuse):
    write_tests(project, {"a": [giving(n=1), {"call": "write", "args": {"path": SNAPSHOTS}}]}, reuse=reuse)

    assert project.assay("run", "--update").statuses == {"t/a": "error"}


def test_an_entry_that_was_saved_meanwhile_stays(project):
    saved = {"a": {"call give": {"mine": 1}}, "other": {"call give": {"mine": 2}}}
    project.write("saved", json.dumps({"version": 1, "tests": saved}))
    saving_on_exit = ["sh", "-c", f'"$@"; cp saved {SNAPSHOTS}', "sh", *COMMAND]
    write_tests(project, {"a": giving(n=1)}, server={"command": saving_on_exit})

    assert "saved while the case ran" in project.assay("run", "--update").case("t/a")["reason"]
    assert recorded(project) == saved

    (project / SNAPSHOTS).unlink()
    write_tests(project, {"b": giving(n=1)}, server={"command": saving_on_exit})
    assert project.assay("run", "--update").exit_code == 0
    assert list(recorded(project)) == ["a", "b", "other"]
    text = (project / SNAPSHOTS).read_text()
    assert text == json.dumps(json.loads(text), indent=2) + "\n"


def test_a_snapshot_that_checks_nothing_is_an_error(project):
    step = giving(n=1) | {"expect": {"snapshot": True, "subset": True}}
    for name, entry in (("empty", "{}"), ("twice", '{"content": [1], "content": []}')):
        write_tests(project, {"a": step}, name)
        project.write(f"{name}.mcp.snap.json", f'{{"version": 1, "tests": {{"a": {{"call give": {entry}}}}}}}')

    assert project.assay("run").statuses == {"empty/a": "error", "twice/a": "error"}


def test_text_that_looks_like_a_pattern_is_recorded_as_a_literal(project):
    write_tests(project, {"a": giving(v=["<any>", "<array>", "<literal a>"])})
    assert project.assay("run", "--update").exit_code == 0
    assert project.assay("run").exit_code == 0

    write_tests(project, {"a": giving(v=["x", [], "a"])})
    assert len(project.assay("run").case("t/a")["differences"]) == 3


def test_listings_differ_by_name_and_not_by_position(project):
    def tools(*names, required=()):
        listed = [
            {"name": name, "inputSchema": {"type": "object", "required": [*required][: name == "d"]}} for name in names
        ]
        return {"NOTES_TOOLS": json.dumps(listed)}

    tests = {
        "exact": {"list": "tools", "expect": {"snapshot": True}},
        "loose": {"list": "tools", "expect": {"snapshot": True, "subset": True, "unordered": True}},
    }
    write_tests(project, tests, server={"command": [sys.executable, str(Path(__file__).parent / "notes_server.py")]})
    project.assay("run", "--update", env=tools("b", "c", "d"))
    before = recorded(project)

    assert project.assay("run", env=tools("d", "b", "c")).exit_code == 0
    run = project.assay("run", env=tools("a", "b", "d", required=["id"]))
    for name in tests:
        paths = [found["path"] for found in run.case(f"t/{name}")["differences"]]
        assert paths == ["snapshot.tools.c", "snapshot.tools.d.inputSchema.required[0]", "snapshot.tools.a"]
    assert project.assay("run", "--update", env=tools("d", "b", "c")).exit_code == 0
    assert recorded(project) == before
