"""A session with cancelling, overlapping calls, tasks, refusals and changing values is recorded so that it replays."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import yaml

SERVER = (sys.executable, str(Path(__file__).parent / "recorded_server.py"))
CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}}
SAMPLE = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "hi"}}
REFUSAL = {"code": -1, "message": "User rejected sampling request"}


def converse(process):
    numbers = itertools.count(1)

    def say(**members):
        print(json.dumps({"jsonrpc": "2.0", **members}), file=process.stdin, flush=True)

    def hear():
        return json.loads(process.stdout.readline())

    def send(method, **params):
        number = next(numbers)
        say(id=number, method=method, params=params)
        return number

    def ask(method, **params):
        send(method, **params)
        return hear()["result"]

    ask("initialize", protocolVersion="2025-11-25", capabilities=CAPABILITIES)
    ask("tools/list")
    ask("logging/setLevel", level="info")
    say(method="notifications/cancelled", params={"requestId": send("tools/call", name="slow")})
    hear()
    send("tools/call", name="wait")
    ask("tools/call", name="release")
    hear()
    for answer in ({"result": SAMPLE}, {"error": REFUSAL}):
        send("tools/call", name="ask")
        say(id=hear()["id"], **answer)
        hear()
    unanswered = send("tools/call", name="ask")
    hear()
    say(method="notifications/cancelled", params={"requestId": unanswered})
    for name in ("clock", "stamped", "commit", "digest"):
        ask("tools/call", name=name)
    for handle in ask("tools/call", name="open")["content"][0]["text"].rstrip(".").split()[:0:-2]:
        ask("tools/call", name="close", arguments={"which": handle})
    task = ask("tools/call", name="job", task={"ttl": 1000})["task"]
    ask("tasks/get", taskId=task["taskId"])
    ask("tasks/result", taskId=task["taskId"])


def test_a_hard_session_replays_and_still_fails_when_any_answer_changes(project):
    started = project.start("mcp", "record", "-o", "a.mcp.yaml", "--", *SERVER, stdin=subprocess.PIPE)
    converse(started.process)
    assert "cancelled after the server had asked something" in started.finish().stderr

    document = yaml.safe_load((project / "a.mcp.yaml").read_text())
    (test,) = document["tests"]
    assert "checks" not in test
    assert test["client"] == {
        "elicitation": [],
        "sampling": [SAMPLE, {"error": REFUSAL}],
        "capabilities": {"elicitation": CAPABILITIES["elicitation"]},
    }
    assert {"call": "slow", "cancel": True} in test["steps"]
    assert test["steps"][-1] == {"call": "job", "task": True, "expect": {"text": "done"}}
    assert "we open at 2020\\-01\\-02" in (project / "a.mcp.yaml").read_text().replace("\n           ", "")

    changes = ("wait", "ask", "clock", "stamped", "open", "close", "commit", "digest", "job")
    document["tests"] += [test | {"name": name, "server": {"env": {"CHANGE": name}}} for name in changes]
    project.write("a.mcp.yaml", json.dumps(document))
    assert project.assay("run").statuses == {"a/recorded session": "pass"} | {f"a/{name}": "fail" for name in changes}


def test_a_server_that_had_to_be_stopped_is_recorded_as_such(project):
    lingering = ("sh", "-c", '"$@"; exec sleep 60', "sh", *SERVER)
    started = project.start("mcp", "record", "-o", "a.mcp.yaml", "--", *lingering, stdin=subprocess.PIPE)
    converse(started.process)

    assert "so the test has `checks: {eof: false}`" in started.finish().stderr
    assert project.assay("run").statuses == {"a/recorded session": "pass"}
