"""`assay fuzz` on tc suites."""

import json
import sys

import pytest

# BUGS names those that are switched on.
ORDERS = f"""\
#!{sys.executable} -S
import json, os, sys, time
BUGS = os.environ.get("BUGS", "").split()

def answer(order):
    if order["discount"] < 0:
        return {{"exit_code": 1, "output": {{"error": "the discount is negative"}}}}
    counts = [item["count"] for item in order["items"]]
    if "crash" in BUGS and len(counts) > 3 and 0 in counts:
        counts[9999]
    if "hang" in BUGS and order["discount"] == 100:
        time.sleep(60)
    size = len(order["note"].encode() if "bytes" in BUGS else order["note"])
    if "leak" in BUGS and order["discount"] == 1000:
        os.system("sleep 60 >/dev/null 2>&1 &")
    total = sum(counts)
    if "schema" in BUGS and total >= 2**31:
        total = str(total)
    return {{"output": {{"id": os.urandom(8).hex(), "total": total, "size": size}}}}

for line in sys.stdin:
    request = json.loads(line)
    if request["command"] == "shutdown":
        break
    with open(request["input_file"], encoding="utf-8") as file:
        print(json.dumps({{"status": "pass", **answer(json.load(file))}}), flush=True)
"""
TARGETS = """
[targets.good]
env = { BUGS = "" }
[targets.twin]
env = { BUGS = "" }
[targets.bad]
env = { BUGS = "crash hang bytes schema" }
[targets.crashing]
env = { BUGS = "crash schema leak" }
"""
PLANTED = {
    "crash": lambda order: len(order["items"]) == 4 and not any(item["count"] for item in order["items"]),
    "hang": lambda order: order == {"items": [], "discount": 100, "note": ""},
    "invalid": lambda order: sum(item["count"] for item in order["items"]) == 2**31 and not order["note"],
    "difference": lambda order: len(order["note"]) == 1 and not order["items"],
}


@pytest.fixture
def orders(project):
    project.write("assay.toml", TARGETS)
    project.script("orders/run", ORDERS)
    project.write("orders/.tc-config", "runner=persistent\n")
    project.write("orders/output.schema.json", json.dumps({"properties": {"total": {"type": "integer"}}}))
    rows = [
        {"name": "one", "input": {"items": [{"count": 2}], "discount": 0, "note": "gift"}},
        {"name": "two", "input": {"items": [{"count": 1}, {"count": 5}], "discount": 10, "note": "ring twice"}},
    ]
    rows[0]["expected"] = {"id": "<string>", "total": 2, "size": 4}
    rows[1]["expected"] = {"id": "<string>", "total": 6, "size": 10}
    project.write("orders/data/all.cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return project


def found(project, out="found", name="input.json"):
    """By the name of each finding, the text of its input."""
    return {path.parents[2].name: path.read_text() for path in sorted((project / out).glob(f"*/data/found/{name}"))}


def planted_among(inputs):
    return sorted(
        kind
        for name, text in inputs.items()
        for kind, is_least in PLANTED.items()
        if kind in name and is_least(json.loads(text))
    )


def search_for_planted(project, seed):
    flags = ["--budget", 1000, "--timeout", "0.5s", "--seed", seed, "--out", f"found{seed}"]
    run = project.assay("fuzz", "orders", "--target", "good", "--against", "bad", *flags)
    assert run.exit_code == 1
    assert "[good]" not in run.output
    return found(project, f"found{seed}")


def test_planted_bugs_are_found_shrunk_and_written_as_tests(orders):
    inputs = search_for_planted(orders, 1)
    assert len(inputs) == 4
    assert planted_among(inputs) == sorted(PLANTED)
    assert list(orders.assay("run", "found1", "--target", "good").statuses.values()) == ["pass"] * 4
    assert "pass" not in orders.assay("run", "found1", "--target", "bad").statuses.values()
    assert not list((orders / "orders").glob(".tc-result*"))


@pytest.mark.long
def test_planted_bugs_are_found_for_nine_seeds_of_ten(orders):
    kinds = [kind for seed in range(10) for kind in set(planted_among(search_for_planted(orders, seed)))]
    assert all(kinds.count(kind) >= 9 for kind in PLANTED), kinds


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.long)])
def test_equal_targets_give_no_finding(orders, count):
    # Without the suite's pattern, only a second run shows that the id varies.
    table = orders / "orders/data/all.cases.jsonl"
    table.write_text(table.read_text().replace("<string>", "0"))
    run = orders.assay("fuzz", "orders", "--target", "good", "--against", "twin", "--budget", count, "--out", "found")
    assert run.exit_code == 0
    assert f" {count} inputs" in run.output.replace(",", "")


def test_with_one_target_a_finding_fails_until_it_is_fixed(orders):
    run = orders.assay("fuzz", "orders", "--target", "crashing", "--budget", 500, "--seed", 1, "--out", "found")
    assert run.exit_code == 1
    assert planted_among(found(orders)) == ["crash", "invalid"]
    assert '{"items":[],"discount":1000,"note":""}\n' in found(orders).values()
    assert "pass" not in orders.assay("run", "found", "--target", "crashing").statuses.values()
    assert orders.assay("run", "found", "--target", "good").exit_code == 0


def test_a_schema_gives_inputs_that_no_scenario_hints_at_and_a_leak_is_found(project):
    project.suite(
        "modes", "case $(cat) in *daemon*) sleep 60 >/dev/null 2>&1 & ;; *other*) kill -SEGV $$ ;; esac; echo 1"
    )
    project.scenario("modes", "one", {"mode": "other"}, 1)
    schema = {"type": "object", "properties": {"mode": {"enum": ["plain", "daemon"]}}, "additionalProperties": False}
    project.write("modes/input.schema.json", json.dumps(schema))
    assert project.assay("fuzz", "modes", "--budget", 20, "--seed", 1, "--out", "found").exit_code == 1
    assert list(found(project).values()) == ['{"mode":"daemon"}\n']
    assert "leak" in project.assay("run", "found").output
    project.script("modes/run", "echo 1")
    assert project.assay("run", "found").exit_code == 0
    assert not project.surviving_processes()


def test_text_and_arguments_are_varied_but_no_file_is_named_anew(project):
    project.write("assay.toml", '[targets.a]\nenv = { MOST = "99" }\n[targets.b]\nenv = { MOST = "3" }\n')
    project.script("head/run", 'echo "$1 $3" >> "$PROJECT/log"; echo "job $$"; head -n "$MOST" | head -n "${2#-}"')
    project.write("head/data/two/input.args", "-n 2 out1.txt\n")
    project.write("head/data/two/input.txt", "a\nb\nc\nd\ne\n")
    project.write("head/data/two/expected.txt", "job <number>\na\nb\n")
    run = project.assay(
        "fuzz", "head", "--target", "a", "--against", "b", "--budget", 50, "--seed", 1, "--out", "found"
    )
    assert run.exit_code == 1
    assert set(project.lines("log")) == {"-n out1.txt"}
    assert "-n 4 out1.txt\n" in found(project, name="input.args").values()
    assert all(text.startswith("job <number>\n") for text in found(project, name="expected.txt").values())


def test_hooks_are_set_up_for_one_target_at_a_time(project):
    project.write("assay.toml", '[targets.a]\nenv = { ANSWER = "1" }\n[targets.b]\nenv = { ANSWER = "2" }\n')
    project.suite("built", 'cat "$TC_SUITE_PATH/answer"', {"one": (0, 1)})
    project.script("built/setup.sh", 'echo "$ANSWER" > answer')
    project.script("built/teardown.sh", "rm answer")
    run = project.assay("fuzz", "built", "--target", "a", "--against", "b", "--budget", 5, "--out", "found")
    assert run.exit_code == 1
    assert list(found(project, name="expected.json").values()) == ["1\n"]
    assert not (project / "built/answer").exists()


def test_a_reference_that_cannot_be_compared_with_is_an_error(project):
    project.write("assay.toml", '[targets.a]\nenv = { A = "1" }\n[targets.b]\nenv = { A = "2" }\n')
    project.script("noise/run", r"printf '\0%s' $$")
    project.write("noise/data/one/input.txt", "a")
    project.write("noise/data/one/expected.txt", "a")
    run = project.assay("fuzz", "noise", "--target", "a", "--against", "b", "--budget", 5, "--out", "found")
    assert run.exit_code == 2
    assert "binary and varies" in run.output


@pytest.mark.parametrize(
    ("runner", "schema", "message"),
    [
        ("echo 'no licence' >&2; exit 1", None, "no licence"),
        ("""echo '{"error": "no database"}'""", None, "no database"),
        ("exec absent-program", None, "absent-program"),
        ("echo 1", '{"type": "text"}', "input.schema.json"),
    ],
)
def test_a_search_that_reaches_nothing_is_an_error(project, runner, schema, message):
    project.suite("idle", runner, {"one": ({"n": 1}, 1)})
    if schema:
        project.write("idle/input.schema.json", schema)
    run = project.assay("fuzz", "idle", "--budget", 30, "--out", "found")
    assert run.exit_code == 2
    assert message in run.output


def test_a_finding_whose_original_is_gone_is_an_error(project):
    project.write("found/.tc-config", "runs_as=../moved\n")
    project.scenario("found", "one", {}, {})
    run = project.assay("run", "found")
    assert run.exit_code == 2
    assert "runs_as names moved, which is no folder" in run.output


TWO_TARGETS = '[targets.a]\nenv = { BUG = "no" }\n[targets.b]\nenv = { BUG = "yes" }\n'
A_AGAINST_B = ("--target", "a", "--against", "b", "--budget", 20, "--seed", 1, "--out", "found")


@pytest.mark.parametrize("bug", ["echo zero >&2", "exit 3", "echo more >> out/count"])
def test_a_number_argument_is_tried_at_its_edges_beside_input_files(project, bug):
    project.write("assay.toml", TWO_TARGETS)
    project.script("tool/run", f'echo "$2" > out/count; if [ "$BUG $2" = "yes 0" ]; then {bug}; fi')
    project.write("tool/data/one/input.args", "-n 2\n")
    project.write("tool/data/one/input.files/in.txt", "a\n")
    (project / "tool/data/one/input.files/out").mkdir()
    project.write("tool/data/one/expected.err", "")
    project.write("tool/data/one/expected.files/out/count", "2\n")
    assert project.assay("fuzz", "tool", *A_AGAINST_B).exit_code == 1
    assert [words.split()[1] for words in found(project, name="input.args").values()] == ["0"]
    assert not list((project / "tool/data/one/input.files/out").iterdir())


def test_the_path_of_the_input_is_no_difference_and_hides_none(project):
    project.write("assay.toml", TWO_TARGETS)
    project.script("same/run", 'echo "$1: read"')
    project.script("other/run", 'echo "$1: $BUG"')
    for suite in ("same", "other"):
        project.write(f"{suite}/data/one/input.txt", "a\n")
        project.write(f"{suite}/data/one/expected.txt", "<any>: <any>\n")
    assert project.assay("fuzz", "same", *A_AGAINST_B).exit_code == 0
    assert project.assay("fuzz", "other", *A_AGAINST_B).exit_code == 1
    assert list(found(project, name="expected.txt").values()) == ["<any>/input.txt: no\n"]


def test_a_crash_just_after_a_reply_is_laid_to_the_input_that_was_answered(orders):
    late = '    if order["discount"] == 100: time.sleep(0.02); os._exit(9)\n'
    orders.script("orders/run", ORDERS.replace("answer(json.load(file))", "answer(order := json.load(file))") + late)
    run = orders.assay("fuzz", "orders", "--target", "good", "--budget", 200, "--seed", 1, "--out", "found")
    assert run.exit_code == 1
    assert {json.loads(text)["discount"] for text in found(orders).values()} == {100}
    assert all(name.startswith("crash") for name in found(orders))


def test_a_search_that_could_compare_next_to_nothing_says_so(project):
    project.write("assay.toml", '[targets.a]\nenv = {SKIP = ""}\n[targets.b]\nenv = {SKIP = "1"}\n')
    runner = 'if [ -n "$SKIP" ] && [ "$(tr -d " \\n" < "$1")" != "[7,8,9]" ]; then exit 77; fi; echo 1'
    project.suite("s", runner, {"one": ([7, 8, 9], 1)}, config="skip_exit_code=77")

    run = project.assay("fuzz", "s", "--target", "a", "--against", "b", "--budget", 60, "--seed", 1, "--out", "found")

    assert run.exit_code == 2
    assert "inputs were not compared, so little was searched. For one: a target skipped it" in run.stderr
