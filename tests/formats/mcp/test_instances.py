"""A test's server: how it is started, shared and stopped, and what a failure shows of it."""

import json
import sys
from pathlib import Path

from formats.mcp.obliged import COMMAND, say, write_tests
from formats.mcp.planted import ECHO, server
from harness import require, skip_without

FAULTY = [sys.executable, str(Path(__file__).with_name("faulty_server.py"))]
ABOUT = {"call": "about"}


def about(**facts):
    return {**ABOUT, "expect": {"json": facts, "subset": True}}


def test_a_server_starts_in_the_files_folder_with_its_files_and_variables(project):
    steps = [
        about(cwd=str(project / "sub"), x="${tmp}/a/b"),
        {"call": "cat", "args": {"path": "${tmp}/a/b"}, "expect": {"text": "in ${dir}"}},
    ]
    tests = {"runs": steps, "skipped": {"skip": "not today", "steps": [{"call": "crash"}]}}
    write_tests(
        project, tests, "sub/t", server={"command": COMMAND, "env": {"X": "${tmp}/a/b"}}, files={"a/b": "in ${dir}"}
    )
    (scratch := project.scratch / "tmp").mkdir()

    run = project.assay("run", env={"TMPDIR": str(scratch)})

    assert run.statuses == {"sub/t/runs": "pass", "sub/t/skipped": "skip"}
    assert list(scratch.iterdir()) == []


def test_a_crash_shows_the_line_exit_code_stderr_and_transcript(project):
    project.write(
        "t.mcp.yaml",
        f"server: {{command: {json.dumps(COMMAND)}}}\ntests:\n- name: a\n  steps:\n  - list: tools\n  - call: crash\n",
    )

    run = project.assay("run")

    assert (run.status_of("t/a"), run.case("t/a")["exit_code"]) == ("fail", 7)
    for words in ("t.mcp.yaml:6: call crash", "status 7", "out of cheese", "wire transcript", '"tools/call"'):
        assert words in run.stdout


def test_a_server_that_never_ran_or_hangs_has_not_refused_to_start(project):
    def refusing(*command):
        return {"server": {"command": command, "startup_timeout": 300}, "expect": {"startup_error": "nope"}}

    tests = [
        {"name": "exits", **refusing("sh", "-c", "echo nope >&2; exit 1")},
        {"name": "other words", **refusing("sh", "-c", "echo yes >&2; exit 1")},
        {"name": "hangs", **refusing("sh", "-c", "trap 'exit 1' TERM; echo nope >&2; sleep 60 & wait")},
        {"name": "absent", **refusing("nope")},
    ]
    project.write("t.mcp.json", json.dumps({"tests": tests}))

    run = project.assay("run")

    assert [name for name, status in run.statuses.items() if status == "pass"] == ["t/exits"]
    assert len(run.statuses) == 4


def test_a_shared_server_that_breaks_costs_one_case_and_is_started_again(project):
    first = {**ABOUT, "save": {"pid": "json.pid"}}
    for name in ("crash", "hang"):
        tests = {
            "first": first,
            "same": about(pid="${pid}"),
            "breaks": {"steps": [{"call": name, "timeout": "200s"}], "timeout": 300},
            "later": say("${pid}x", matches="^[0-9]+x$"),
        }
        write_tests(project, tests, name, reuse=True)
    write_tests(project, {"first": say("x"), "later": say("x")}, "dead", reuse=True, server={"command": ["false"]})

    run = project.assay("run")

    assert run.statuses == {
        **{f"{name}/{test}": "pass" for name in ("crash", "hang") for test in ("first", "same")},
        **{f"{name}/later": "pass" for name in ("crash", "hang")},
        "crash/breaks": "fail",
        "hang/breaks": "timeout",
        "dead/first": "error",
        "dead/later": "blocked",
    }
    assert "started again after 'breaks'" in run.case("crash/later")["warnings"][0]
    assert "call hang: the server did not answer" in run.case("hang/breaks")["reason"]
    assert project.surviving_processes() == []


def test_a_shared_servers_leak_or_ignored_end_of_input_fails_the_run(project):
    write_tests(project, {"a": {"call": "leak"}}, "leaks", reuse=True)
    deaf = ["sh", "-c", '"$@"; exec sleep 60', "sh", *COMMAND]
    write_tests(project, {"a": say("x")}, "deaf", reuse=True, server={"command": deaf})

    run = project.assay("run")

    assert run.exit_code == 1
    assert "sleep" in run.case("leaks (teardown)")["reason"]
    assert "input" in run.case("deaf (teardown)")["reason"]
    assert project.surviving_processes() == []


def test_all_revisions_skips_those_not_spoken_and_a_named_one_fails(project):
    write_tests(project, {"a": say("x"), "b": say("x")}, "all", protocol="all", reuse=True)
    write_tests(project, {"a": say("x")}, "named", protocol="2024-11-05")

    statuses = project.assay("run").statuses

    assert statuses.pop("named/a") == "fail"
    spoken = {f"all/{test}@{revision}" for test in "ab" for revision in ("2025-06-18", "2025-11-25")}
    assert statuses == {name: "pass" if name in spoken else "skip" for name in statuses}
    assert len(statuses) == 10


def test_a_targets_server_replaces_the_files(project):
    project.script("bin/serve", f'exec {" ".join(COMMAND)} "$@"')
    project.write("assay.toml", '[targets.next]\nserver = ["bin/serve", "bin/serve", "${tmp}"]\n')
    write_tests(
        project,
        {"a": about(args=[str(project / "bin/serve"), "${tmp}"])},
        "sub/t",
        server={"url": "http://127.0.0.1:1/"},
    )

    assert project.assay("run", "--target", "next").status_of("sub/t/a", "next") == "pass"


def test_a_container_is_read_only_and_without_one_the_test_is_blocked(project):
    def writing(folder, **expect):
        return {"call": "write", "args": {"path": f"{folder}/made"}} | ({"expect": expect} if expect else {})

    write_tests(project, {"a": [writing("${tmp}"), writing("${dir}", error="Read-only")]}, isolation="container")

    without = project.assay("run", env={"PATH": str(project.scratch)})

    assert (without.status_of("t/a"), without.exit_code) == ("blocked", 1)
    assert not (project / "made").exists()
    require("bwrap")
    run = project.assay("run")
    if run.status_of("t/a") == "blocked":
        skip_without(run.case("t/a")["reason"])
    assert run.status_of("t/a") == "pass"


def test_header_values_reach_no_result_or_snapshot(project):
    def echo(**expect):
        return {
            "call": "echo",
            "args": {"text": "${TOKEN} plain-key", "message": "${TOKEN} plain-key"},
            "expect": expect,
        }

    server = {
        "command": [*FAULTY, "none", "--http", "${port}"],
        "headers": {"Authorization": "Bearer ${TOKEN}", "X-Key": "plain-key"},
    }
    write_tests(project, {"fails": echo(text="other"), "records": echo(snapshot=True)}, server=server, reuse=True)

    run = project.assay("run", "--update", env={"TOKEN": "hunter2"})

    assert run.statuses == {"t/fails": "fail", "t/records": "error"}
    stored = b"".join(path.read_bytes() for path in (project / ".assay").rglob("*") if path.is_file())
    for secret in ("hunter2", "plain-key"):
        assert secret not in run.output + json.dumps(run.report)
        assert secret.encode() not in stored
    assert "*** ***" in run.stdout
    assert not (project / "t.mcp.snap.json").exists()


def test_a_targets_server_gets_a_port_for_each_test(project):
    write_tests(project, {name: [ECHO] for name in "abcd"}, "t")
    project.write("assay.toml", f"[targets.web]\nserver = {json.dumps(server('none', 'http')['command'])}")

    assert project.assay("run", "--target", "web", "-j4").exit_code == 0


def test_calls_on_a_shared_server_run_once_each_and_keep_their_own_verdicts(project):
    def touch(name):
        return {"call": "write", "args": {"path": name, "also": [1, {"a": 2.5}]}}

    tests = {"a": say("a"), "b": say("b", text="x"), "c": touch("c"), "d": touch("d"), "e": {"call": "crash"}}
    logged = ["sh", "-c", 'tee sent | exec "$@"', "sh", *COMMAND]
    write_tests(project, tests, reuse=True, server={"command": logged})

    assert project.assay("run", "t/c").statuses == {"t/a": "pass", "t/b": "fail", "t/c": "pass"}
    assert (project / "sent").read_text().count("tools/call") == 3
    write_tests(project, tests | {"f": touch("f")}, reuse=True)
    assert list(project.assay("run").statuses.values()) == ["pass", "fail", "pass", "pass", "fail", "pass"]
