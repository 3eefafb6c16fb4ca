"""Bad cases are grouped by what went wrong, and every report leads with those causes."""

import json
import re
import shlex

import pytest

from harness import ECHO

# Three unrelated bugs: a wrong total for large orders, a crash without items, and a price that is text in euros.
SHOP = """
    #!/usr/bin/env python3
    import json, os, sys
    order = json.load(sys.stdin)
    fixed = os.environ.get("FIXED", "")
    if not order["prices"] and "crash" not in fixed:
        sys.exit(f"fatal: order {order['id']} has no items (log in /tmp/shop-{os.getpid()}/log)")
    lines = [{"price": price} for price in order["prices"]]
    if order["currency"] == "EUR" and "text" not in fixed:
        lines[-1]["price"] = str(lines[-1]["price"])
    total = sum(order["prices"])
    print(json.dumps({"lines": lines, "total": total - (total > 100 and "total" not in fixed)}))
"""


def order(project, suite, name, prices, currency="USD"):
    given = {"id": f"{len(name) * 7919 + sum(map(ord, name)):x}9", "prices": prices, "currency": currency}
    project.scenario(suite, name, given, {"lines": [{"price": price} for price in prices], "total": sum(prices)})


@pytest.fixture
def shop(project):
    for suite in ("orders", "euro"):
        project.suite(suite, SHOP, scenarios=())
    for number in range(12):
        order(project, "orders", f"large-order-number-{number}", [101 + number] * (1 + number % 3))
    for number in range(5):
        order(project, "euro", f"e{number}", [1] * (number + 1), "EUR")
    for number in range(3):
        order(project, "orders", f"empty{number}", [])
    order(project, "orders", "fine", [1, 2])
    return project


def summaries(run):
    return [(cause["summary"], cause["count"]) for cause in run.report["causes"]]


def follow(project, command, **options):
    return project.assay(*shlex.split(command)[1:], **options)


def test_three_bugs_give_three_causes(shop):
    run = shop.assay("run")

    total, text, crash = run.report["causes"]
    assert (total["summary"], total["count"]) == ("total differs", 12)
    assert (text["summary"], text["count"]) == ("lines[].price is a string, which is the wrong type", 5)
    assert crash["count"] == 3
    assert "fatal: order # has no items (log in TMP)" in crash["summary"]
    assert text["cases"] == [f"euro/e{number}" for number in range(5)]
    assert text["common"] == ["folder euro (all 5 of its cases)"]
    assert run.report["cases"][text["smallest"]]["name"] == "euro/e0"
    assert [run.report["cases"][index]["name"] for index in text["indexes"]] == text["cases"]


def test_the_terminal_ends_with_the_causes_and_shows_one_case_of_each(shop):
    run = shop.assay("run")

    ending = run.stdout[run.stdout.index("3 causes of 20 bad cases") :]
    assert re.findall(r"(?m)^\d\. (\d+) cases: ", ending) == ["12", "5", "3"]
    assert run.stdout.count("expected: ") == 2
    assert ending.count("(the smallest of ") == 3
    assert '| {"id": ' in ending, "the input stands beside the difference"
    assert run.stdout.count("large-order-number-11") == 1
    assert shop.assay("report", "-v").stdout.count("expected: ") == 17


def test_one_command_reruns_just_the_cases_of_a_cause(shop):
    run = shop.assay("run")
    commands = re.findall(r"rerun all: (.*)", run.stdout)

    assert commands[0] == f"assay run --cause {run.report['causes'][0]['id']}", "12 names are too long to list"
    for command, cause in zip(commands, run.report["causes"], strict=True):
        assert sorted(follow(shop, command).statuses) == sorted(cause["cases"])
    for _ in range(2):
        mended = follow(shop, commands[0], env={"FIXED": "total"})
        assert list(mended.statuses.values()) == ["pass"] * 12


def test_a_cause_is_found_in_a_report_from_another_machine(shop):
    run = shop.assay("run", "--workspace", shop.scratch / "elsewhere", "--report", "json=ci.json")
    identity = run.report["causes"][0]["id"]

    unknown = shop.assay("run", "--cause", identity)
    assert unknown.exit_code == 2
    assert f"--cause {identity}@FILE.json" in unknown.stderr
    command = re.findall(r"rerun all: (.*)", shop.assay("report", "ci.json").stdout)[0]
    assert sorted(follow(shop, command).statuses) == sorted(run.report["causes"][0]["cases"])


def test_causes_are_the_same_when_stored_merged_or_run_in_another_order(shop):
    whole = shop.assay("run", "-j1")
    for shard in (1, 2):
        shop.assay("run", "--shard", f"{shard}/2", "--report", f"json={shard}.json")

    def essence(report):
        return [(c["id"], c["summary"], sorted(c["cases"]), c["common"]) for c in report["causes"]]

    assert essence(shop.assay("report", "2.json", "1.json", "--report", "json=-").json) == essence(whole.report)
    assert essence(shop.assay("report", "2", "--report", "json=-").json) == essence(whole.report)


def test_markdown_and_github_lead_with_the_causes(shop):
    summary = shop.scratch / "summary.md"
    run = shop.assay("run", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})

    text = summary.read_text()
    assert re.findall(r"(?m)^### .*", text)[0] == "### 3 causes of 20 bad cases"
    assert text.index("| 1. `total differs` | 12 |") < text.index("| Suite |")
    annotations = re.findall(r"(?m)^::error .*?::(\d+) cases: ", run.stdout)
    assert annotations[:4] == ["12", "5", "3", "12"]


def test_a_comparison_leads_with_new_grown_and_fixed_causes(shop):
    shop.assay("run", env={"FIXED": "crash"})
    order(shop, "euro", "another", [3], "EUR")
    shop.assay("run", env={"FIXED": "total"})

    shown = shop.assay("report", "--compare").stdout

    causes = shown[shown.index("\ncauses\n") : shown.index("\nnewly failing\n")]
    assert re.search(r"new, 3 cases +.*has no items", causes)
    assert re.search(r"grown, 5 -> 6 +lines\[\]\.price", causes)
    assert re.search(r"fixed, 12 cases +total differs", causes)


def test_a_cause_whose_cases_were_not_run_is_not_called_fixed(shop):
    shop.assay("run")
    shop.assay("run", "euro")

    shown = shop.assay("report", "--compare").stdout

    assert re.search(r"not seen +total differs +0 of its 12 cases passed", shown)
    assert "fixed" not in shown


def test_a_cause_names_the_targets_that_it_touches(shop):
    shop.write("assay.toml", "[targets.old]\n[targets.new]\nenv = { FIXED = 'total crash' }\n")

    run = shop.assay("run", "euro", "orders/empty0", "--target", "all")

    assert [(cause["count"], cause["targets"]) for cause in run.report["causes"]] == [
        (10, ["new", "old"]),
        (1, ["old"]),
    ]
    assert len(follow(shop, run.report["causes"][0]["rerun"]).report["cases"]) == 10


def test_unlike_failures_are_never_merged(project):
    answers = {
        "missing": ({}, {"a": 1}),
        "extra": ({"a": 1}, {}),
        "other": ({"a": 2}, {"a": 1}),
        "typed": ({"a": "1"}, {"a": 1}),
        "elsewhere": ({"b": 2}, {"b": 1}),
        "both": ({"a": 2, "b": 2}, {"a": 1, "b": 1}),
        "full": ({"error": "the disk is full"}, {}),
        "denied": ({"error": "permission denied"}, {}),
    }
    project.suite("echo", ECHO, answers)
    endings = {"one": "exit 1", "three": "exit 3", "segv": "kill -SEGV $$", "abort": "kill -ABRT $$"}
    endings |= {"full": "echo 'disk full' >&2; exit 1", "gone": "echo 'host gone' >&2; exit 1"}
    endings |= {word: f"printf 'too few {word}\\n-----\\n' >&2; exit 1" for word in ("slots", "hosts")}
    for name, ending in endings.items():
        project.suite(name, ending)

    run = project.assay("run")

    assert [count for _, count in summaries(run)] == [1] * 16
    assert len({summary for summary, _ in summaries(run)}) == 16


def test_documents_that_only_changed_places_are_one_cause(project):
    rows = [{"id": 1, "v": "a"}, {"id": 2, "v": None}, {"id": 3, "v": "a"}]
    project.suite("t", ECHO, {"two": (rows[1::-1], rows[:2]), "three": (rows[::-1], rows), "no": (rows[1:], rows[:2])})

    run = project.assay("run")

    assert summaries(run)[0] == ("the output is in another order", 2)
    assert run.report["causes"][1]["cases"] == ["t/no"]


def test_blocked_cases_hang_under_the_fixture_that_stopped_them(project):
    project.suite("db", scenarios=["a", "b", "c"])
    project.script("db/setup.sh", "echo 'error: no database' >&2; exit 1")

    run = project.assay("run")

    ((summary, count),) = summaries(run)
    assert "db/setup.sh" in summary
    assert count == 4
    assert "3 blocked by it: db/a, db/b, db/c" in run.stdout


def test_blocked_cases_hang_under_the_first_failure_of_their_chain(project):
    project.write("a.pyt", "import canary\nif __name__ == '__main__':\n    raise ValueError('no mesh')\n")
    for name, needs in (("b", "a"), ("c", "b")):
        project.write(f"{name}.pyt", f"import canary\ncanary.directives.depends_on({needs!r})\nprint(1)\n")

    run = project.assay("run")

    assert run.statuses == {"a": "fail", "b": "blocked", "c": "blocked"}
    (cause,) = run.report["causes"]
    assert cause["cases"] == ["a", "b", "c"]
    assert "ValueError: no mesh" in cause["summary"]


def test_cancelled_cases_hang_under_the_failure_that_stopped_the_run(project):
    project.suite("t", ECHO, {"a": (1, 2)} | {f"z{number}": (1, 1) for number in range(20)})

    run = project.assay("run", "-j1", "--fail-fast")

    assert summaries(run) == [("the output differs", 21)]
    assert "20 cancelled by it" in run.stdout


def test_a_cause_says_which_parameter_and_tag_its_cases_share(project):
    script = """
        import canary
        canary.directives.parameterize("n", [1, 2, 3])
        canary.directives.parameterize("mode", ["fast", "safe"])
        canary.directives.keywords("simd", when={"parameters": "mode=fast"})
        canary.directives.keywords("solver")
        if __name__ == "__main__":
            given = canary.get_instance().parameters
            assert given.mode == "safe", f"the residual is {given.n * 0.0137}"
    """
    project.write("solve.pyt", script)

    (cause,) = project.assay("run").report["causes"]

    assert cause["common"] == ["parameter mode=fast (all 3 of its cases)", "tag simd (all 3 of its cases)"]
    assert cause["summary"].endswith("AssertionError: the residual is #")


def test_a_run_that_passes_ends_in_a_few_lines(project):
    for number in range(12):
        project.suite(f"s{number}")

    run = project.assay("run")

    ending = run.stdout[run.stdout.rindex("PASS") :].splitlines()[1:]
    assert run.report["causes"] == []
    assert len([line for line in ending if line]) <= 4


def test_a_case_that_broke_and_was_fixed_is_not_flaky(project):
    project.suite("t", 'cat "$PROJECT/../answer"', {"a": ({}, 1)})

    def history_after(*answers):
        for answer in answers:
            (project.scratch / "answer").write_text(json.dumps(answer))
            run = project.assay("run")
        return run.case("t/a")["history"]

    assert history_after(1, 2, 2, 1) == ""
    assert history_after(2) == "pffpf"
