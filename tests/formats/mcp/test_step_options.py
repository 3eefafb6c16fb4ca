"""Tables, set-up, polling, parallel calls, cancelling, progress, tasks and times: on a right server and a wrong one."""

import json
import sys
from pathlib import Path

from formats.mcp.obliged import say, write_tests

BUSY = str(Path(__file__).with_name("busy_server.py"))
ERAS = ["2025-11-25", "2026-07-28"]


def call(tool, key="", text=None, **more):
    return {"call": tool, "args": {"key": key}} | ({"expect": {"text": text}} if text else {}) | more


def row(a, total):
    return {"args": {"a": a}, "expect": {"text": total}}


def stops(key, moment):
    return [call("slow", key, cancel=moment), call("stopped", key, "True", poll=20, timeout="${patience}")]


# Each test's keys or steps, then how it ends on the wrong server: the status, and words of the reason.
TESTS = {
    "table": (
        [{"call": "add", "args": {"b": 1}, "each": [row(1, 2), row(-1, 0), row(2, 3), row(-3, -2)]}],
        ("fail", "call add, row 2: text differs", "call add, row 4: text differs"),
    ),
    "setup": (
        {"setup": [call("put", "no put")], "steps": [call("stored", "no put", "True")]},
        ("error", "setup: call put: expected success"),
    ),
    "teardown": (
        {"steps": [call("put", "a")], "teardown": [call("drop", "no drop"), call("drop", "a")]},
        ("error", "teardown: call drop: expected success"),
    ),
    "teardown after a failure": (
        {"steps": [call("put", "b"), call("ticket", text="Opened ticket 42.")], "teardown": [call("drop", "b")]},
        ("fail", "call ticket: text differs"),
    ),
    "both were torn down": ([call("stored", "a", "False"), call("stored", "b", "False")], ("pass",)),
    "poll": ([call("ripen", text="ripe", poll=20, timeout="${patience}")], ("fail", "text differs", "never held")),
    "part of a text": (
        [
            call("ticket", save={"n": {"matches": r"ticket (\d+)"}}),
            {"call": "add", "args": {"a": 42}, "expect": {"text": "${n}"}},
        ],
        ("fail", "cannot save a part of text, which does not match"),
    ),
    "parallel": (
        [{"parallel": [call("meet", "a", "met a"), call("meet", "b", "met b")]}],
        ("fail", "call meet: text differs", "also: line"),
    ),
    "cancel at once": (stops("now", True), ("fail", "call stopped: text differs")),
    "cancel at progress": (stops("begun", "progress"), ("fail", "call stopped: text differs")),
    "cancel too late": ([call("slow", "early", cancel="progress")], ("fail", "answered before it could be cancelled")),
    "cancel one of two": (
        [{"parallel": [call("slow", "one", cancel=50), call("ticket", expect={"contains": "42"})]}],
        ("fail", "call ticket: text does not contain"),
    ),
    "order of progress": (
        [{"parallel": [call("count", expect={"progress": [{"message": "check"}, {"message": "save"}]})] * 2}],
        ("fail", "progress differs"),
    ),
    "amounts of progress": ([call("count", "silent", expect={"progress": [1, 2]})], ("fail", "expected 2 progress")),
    "any progress": ([call("count", "silent", expect={"progress": True})], ("fail", "sent no progress")),
    "task": (
        [call("job", task=True, expect={"text": "built", "task": {"status": "completed"}})],
        ("fail", "text differs"),
    ),
    "task that asks": ([call("job", "ask", "built", task={"ttl": 60000})], ("fail", "text differs")),
    "task that fails": ([call("job", "status", "built", task=True)], ("fail",)),
    "no task": ([call("job", "inline", "built", task=True)], ("fail",)),
    "cancel a task": ([call("job", "endless", task=True, cancel=20)], ("fail", "cancel", "completed")),
    "capabilities": ([call("modes", text="form url")], ("fail", "text differs")),
    "time": ([call("nap", expect={"within": "1s"})], ("fail", "is slower than 1 s")),
}


def test_each_holds_on_a_right_server_and_fails_on_a_wrong_one(project):
    client = {"elicitation": ["accept"], "capabilities": {"elicitation": {"form": {}, "url": {}}}}
    tests = [{"name": name, **(test if "steps" in test else {"steps": test})} for name, (test, _) in TESTS.items()]
    for way, patience in {"right": "10s", "wrong": "200ms"}.items():
        for transport, port in {"stdio": [], "http": ["${port}"]}.items():
            server = {"command": [sys.executable, "-S", BUSY, way, *port]}
            file = {"server": server, "reuse": True, "protocol": ERAS, "client": client, "tests": tests}
            project.write(f"{way}-{transport}.mcp.json", json.dumps(file, indent=1).replace("${patience}", patience))

    run = project.assay("run", "-j", "8")

    assert len(run.statuses) == 8 * len(TESTS)
    surprises = {}
    for case in run.report["cases"]:
        file, name = case["name"].partition("@")[0].split("/")
        status, *words = TESTS[name][1] if file.startswith("wrong") else ["pass"]
        if case["status"] != status or not all(part in case["reason"] for part in words):
            surprises[case["name"]] = case["status"], case["reason"]
    assert surprises == {}


def test_what_could_pass_by_accident_does_not(project):
    told = {"call": "tell", "args": {"method": "notifications/x"}}
    secret = say("key: hunter2-hunter2", contains="absent") | {"save": {"token": {"matches": "key: (.*)"}}}
    write_tests(
        project,
        {
            "a poll is not compared with its last try": [
                say("old") | {"save": {"seen": "text"}},
                say("new", text="${seen}") | {"save": {"seen": "text"}, "poll": 10, "timeout": 100},
            ],
            "a poll ends with the test's time": {"timeout": "1s", "steps": [say("a", text="b") | {"poll": True}]},
            "a poll does not outlast a crash": {"call": "crash", "poll": True},
            "setup tells nothing": {"setup": [told], "steps": [{"notification": "notifications/x", "timeout": 50}]},
            "an empty part": say("id: ") | {"save": {"id": {"matches": r"id: (\d*)"}}},
            "one after another": {
                "parallel": [{"call": "say", "args": {"text": "a", "after_s": 0.15}}] * 2,
                "expect": {"within": 250},
            },
            "a misspelt tool is cancelled": {"call": "sya", "cancel": True},
            "a server without tasks": say("a") | {"task": True},
            "a secret part": secret | {"poll": 10, "timeout": 50},
        },
    )

    run = project.assay("run", "-j", "4")

    assert set(run.statuses.values()) == {"fail"}, run.stdout
    assert "parallel calls: is slower than 0.25 s" in run.case("t/one after another")["reason"]
    assert "its capabilities lack tasks.requests.tools.call" in run.case("t/a server without tasks")["reason"]
    assert "hunter2" not in run.stdout + json.dumps(run.report)


def test_the_files_steps_stand_around_the_tests_even_when_time_runs_out(project):
    def log(text):
        return [{"call": "log", "args": {"text": text}}]

    own = {"setup": log("2"), "teardown": [say("a", text="b"), *log("3")]}
    write_tests(
        project, {"a": {"timeout": "1s", "steps": [{"call": "hang"}], **own}}, setup=log("1"), teardown=log("4")
    )

    case = project.assay("run").case("t/a")

    assert (case["status"], case["stderr"].split()) == ("timeout", ["1", "2", "3", "4"])
    assert "call hang: " in case["reason"]
    assert "teardown: call say: text differs" in case["reason"]


def test_steps_that_could_not_do_what_they_say_are_refused(project):
    refused = {
        "`expect` cannot go with `cancel`": say("a", text="a") | {"cancel": True},
        "`poll` cannot go with `snapshot`": say("a", snapshot=True) | {"poll": True},
        "a step under `parallel` cannot poll": {"parallel": [say("a") | {"poll": True}]},
        "`text` cannot go with `rpc_error`": say("a", text="a") | {"each": [{"expect": {"rpc_error": True}}]},
        "cannot be merged with the step's": {"call": "say", "args": "${a}", "each": [{"args": {"a": 1}}]},
        "`parallel` has 201 calls": {"parallel": [{"call": "say", "each": [{"name": "a"}] * 201}]},
    }
    for number, step in enumerate(refused.values()):
        write_tests(project, {"a": step}, name=f"t{number}")

    run = project.assay("lint")

    assert [words for words in refused if words not in run.stdout + run.stderr] == []
