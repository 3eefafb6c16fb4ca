"""Failures of a real server are grouped by their bug, and show their request."""

import json
import sys
from pathlib import Path

from formats.mcp.obliged import write_tests

COMMAND = [sys.executable, "-S", str(Path(__file__).with_name("shop_server.py"))]


def call(tool, amount, **expect):
    step = {"call": tool, "name": f"ask {tool} for {amount}", "args": {"amount": amount}}
    return step | ({"expect": expect} if expect else {})


def run_shop(project, bugs, *files, **settings):
    server = {"command": COMMAND, "env": {"BUGS": bugs}}
    for name, steps in zip("tuv", files, strict=False):
        write_tests(project, {step["name"]: step for step in steps}, name, server=server, **settings)
    return project.assay("run")


def summaries(run):
    return [(cause["summary"], cause["count"]) for cause in run.report["causes"]]


def test_three_bugs_are_three_causes(project):
    def steps(tool):
        amounts = [1, 50, -1, -20, 1000, 2345, 99999, 101, 102, 150, 333, 499]
        return [call(tool, amount, structured={"total": amount}) for amount in amounts]

    stock = [call("stock", amount, text=f"stock {amount}") for amount in (3, 200, 1234, -7)]
    files = steps("quote"), steps("order"), stock

    sound = run_shop(project, "", *files, reuse=True)
    run = run_shop(project, "total locked segv", *files, reuse=True)

    assert (sound.exit_code, len(sound.statuses)) == (0, 28)
    assert summaries(run) == [
        ("structured.total differs", 10),
        ("tool error: row # is locked", 7),
        ("the server was killed by SIGSEGV", 5),
    ]
    for name in ("t/ask quote for 101", "t/ask quote for 1000", "t/ask quote for -1"):
        shown = json.loads(run.case(name)["input"]["text"])
        assert shown == {"name": "quote", "arguments": {"amount": int(name.split()[-1])}}
    assert "request (tools/call):" in run.stdout


def test_the_texts_of_two_tools_are_never_one_cause(project):
    steps = [call(tool, amount, text=f"{tool} {amount}") for tool in ("greet1", "greet2") for amount in (1, 2)]
    steps += [call("stock", amount, contains=f"k {amount}") for amount in (3, 4, 5)]
    steps += [call("stock", 6, matches="6$")]

    run = run_shop(project, "shift", steps, reuse=True)

    assert summaries(run) == [
        ("call stock: text lacks what it must contain", 3),
        ("call greet1: text differs", 2),
        ("call greet2: text differs", 2),
        ("call stock: text does not match its pattern", 1),
    ]


def test_lines_and_json_in_a_text_are_shown_as_such(project):
    steps = [call("profile", amount, text=json.dumps({"odd": amount, "even": amount})) for amount in (1, 2, 3)]
    steps += [call("receipt", 1, text="Receipt\nitems 1\nThank you"), call("receipt", 7, contains="items 7")]

    run = run_shop(project, "shift", steps, reuse=True)

    assert summaries(run)[:2] == [
        ("call profile: text differs in its JSON at odd", 2),
        ("call profile: text differs in its JSON at even", 1),
    ]
    for line in ('| +{"odd": 2, "even": 1}', "|  Receipt", "| -items 1", "| +items 2", "| +items 8"):
        assert f"{line}\n" in run.stdout


def test_errors_and_crashes_are_told_apart_by_their_words(project):
    steps = [call(tool, amount) for tool in ("quote", "stock") for amount in (0, -1, 500 + len(tool), 600)]

    run = run_shop(project, "raise segv rpc", steps)

    assert summaries(run) == [
        ("JSON-RPC error with code -32603: no shelf #", 4),
        ("the server exited with status 1: ZeroDivisionError: no share of order #", 2),
        ("the server was killed by SIGSEGV", 2),
    ]


def test_cases_hang_under_the_shared_server_that_did_not_start(project):
    steps = [call("stock", amount) for amount in range(4)]

    run = run_shop(project, "start", steps, steps, reuse=True)

    ((summary, count),) = summaries(run)
    assert count == 8
    assert "the price list is missing" in summary
    assert run.case("u/ask stock for 3")["stopped_by"] == "u/ask stock for 0"
    assert "shop_server.py" in run.case("u/ask stock for 0")["input"]["text"]
