"""Measurements have a history, `--compare` shows those that moved, and bounds fail a case."""

import json
import sqlite3

import pytest

from ctest_trees import add, write_tree

MEASURES = """
    import json, os, canary
    if __name__ == "__main__":
        for name, value in json.loads(os.environ["VALUES"]).items():
            canary.get_job().add_measurement(name, value)
"""


def measure(project, *arguments, **values):
    return project.assay("run", *arguments, env={"VALUES": json.dumps(values)})


def script(project, name, *lines, directives=""):
    body = "".join(f"    {line}\n" for line in ("job = canary.get_job()", *lines))
    project.write(f"{name}.pyt", f"import os, canary\n{directives}\nif __name__ == '__main__':\n{body}")


def values_in(case):
    return {name: [value for _, _, value in points] for name, points in case["measurement_history"].items()}


def reported(project, *arguments):
    project.assay("report", *arguments, "--report", "json=out.json")
    return json.loads((project / "out.json").read_text())["cases"]


def test_the_history_outlives_pruning_and_ends_with_the_run_that_is_reported(project):
    project.write("solve.pyt", MEASURES)
    project.write("assay.toml", "keep_runs = 2")
    runs = [measure(project, gflops=value, solver="cg") for value in (10, 20, float("nan"), 30)]
    last = measure(project, gflops=40, once=1, solver="cg")

    assert values_in(runs[0].case("solve")) == values_in(runs[2].case("solve")) == {}
    assert values_in(last.case("solve")) == {"gflops": [10, 20, 30, 40]}
    first = runs[0].report["run"]
    assert last.case("solve")["measurement_history"]["gflops"][0] == [
        first["run_id"],
        pytest.approx(first["started"]),
        10,
    ]
    assert values_in(reported(project, runs[3].report["run"]["run_id"])[0]) == {"gflops": [10, 20, 30]}
    assert values_in(reported(project, "--across-runs")[0]) == {"gflops": [10, 20, 30, 40]}


def test_the_history_holds_the_last_fifty_runs(project):
    project.write("solve.pyt", MEASURES)
    measure(project, gflops=1)
    (path,) = (project / ".assay").glob("*.sqlite*")
    connection = sqlite3.connect(path)
    for age in range(1, 60):
        insert = "INSERT INTO measurements SELECT id, target, ?, run_id, started, ? FROM measurements WHERE run = 1"
        connection.execute(insert, (-age, json.dumps({"gflops": -age})))
    connection.commit()
    connection.close()

    assert values_in(measure(project, gflops=2).case("solve")) == {"gflops": [*range(-48, 0), 1, 2]}


def test_history_and_bounds_survive_merging_and_a_damaged_history_is_refused(project):
    project.write("a.pyt", MEASURES)
    project.write("b.pyt", MEASURES)
    project.write("assay.toml", '[bounds."*"]\ngflops.min = 1')
    measure(project, gflops=1)
    for name, value in (("a", 2), ("b", 3)):
        part = measure(project, f"{name}.pyt", gflops=value).report
        project.write(f"{name}.json", json.dumps(part))

    cases = reported(project, "a.json", "b.json")
    assert [values_in(case) for case in cases] == [{"gflops": [1, 2]}, {"gflops": [1, 3]}]
    assert cases[0]["bounds"] == {"gflops": [1, None]}

    part["cases"][0]["measurement_history"]["gflops"][0][2] = "<b>"
    project.write("b.json", json.dumps(part))
    refused = project.assay("report", "b.json")
    assert refused.exit_code == 2
    assert "measurement_history" in refused.stderr


def test_compare_shows_what_moved_with_the_largest_change_first(project):
    project.write("solve.pyt", MEASURES)
    measure(project, steady=100, seconds=2, gflops=100, lost=1, zero=0, solver="cg")
    measure(project, steady=104, seconds=2.5, gflops=3, zero=0, solver="gmres")

    compared = project.assay("report", "--compare")

    section = compared.stdout.partition("\nmoved\n")[2].partition("\n\n")[0]
    assert [" ".join(line.split()) for line in section.splitlines()] == [
        "1 -> missing solve: lost",
        "100 -> 3 solve: gflops -97%",
        "2 -> 2.5 solve: seconds +25%",
    ]
    assert compared.exit_code == 0


def test_a_script_fails_by_its_own_bounds(project):
    script(project, "edge", "job.add_measurement('x', 5, min=5, max=5)")
    script(project, "low1", "job.add_measurement('x', 1, min=5)")
    script(project, "low2", "job.add_measurement('x', 9, min=3)", "job.add_measurement('x', 2, max=10)")
    script(project, "tidy", "job.add_measurement('x', 1, min=5)", "os.remove('testcase.lock')")
    script(project, "high", "job.add_measurement('x', 0.5, max=0)")
    for name, value in {"nan": "float('nan')", "inf": "float('inf')", "text": "'7'", "flag": "True"}.items():
        script(project, name, f"job.add_measurement('x', {value}, min=0)")
    script(project, "unbounded", "job.add_measurement('x', 1, min=float('nan'))")
    script(project, "after", "assert job", directives="canary.directives.depends_on('high')")

    run = project.assay("run")

    assert [name for name, status in run.statuses.items() if status == "pass"] == ["edge"]
    assert [(cause["summary"], cause["count"]) for cause in run.report["causes"]] == [
        ("measurement x is not a finite number", 4),
        ("measurement x is below its minimum", 3),
        ("measurement x is above its maximum", 2),
        ("the bounds of the measurement x are wrong: min must be a finite number, not nan", 1),
    ]
    assert run.case("low2")["bounds"] == {"x": [3, 10]}
    assert "expected: at most 0\n" in run.stdout
    lock = json.loads((project / run.case("high")["directory"] / "testcase.lock").read_text())
    assert lock["status"]["outcome"] == "FAILED"


def test_bounds_from_many_threads_are_all_kept(project):
    script(
        project,
        "threads",
        "from concurrent.futures import ThreadPoolExecutor",
        "list(ThreadPoolExecutor(8).map(lambda n: job.add_measurement(f'x{n}', n, max=-1), range(40)))",
    )

    assert len(project.assay("run").case("threads")["differences"]) == 40


def test_a_teardown_function_may_set_bounds_and_cannot_lose_the_scripts(project):
    teardown = "import canary_pyt\n@canary_pyt.directives.teardown\ndef end(job):\n    "
    script(project, "late", "assert job", directives=teardown + "job.add_measurement('x', 1, min=2)")
    script(project, "tidy", "job.add_measurement('x', 1, min=2)", directives=teardown + "os.remove('testcase.lock')")

    reasons = {case["name"]: case["reason"] for case in project.assay("run").report["cases"]}

    assert reasons == dict.fromkeys(("late", "tidy"), "measurement x is below its minimum")


def test_a_plugin_sets_bounds_for_any_format(project):
    project.suite("s", scenarios=("short", "much-longer"))
    plugin = """
        import assay
        @assay.hookimpl
        def assay_runtest_finish(case):
            case.add_measurement("length", len(case.spec.name), max=8)
    """
    project.write("lengths.py", plugin)

    assert project.assay("-p", "lengths.py", "run", "--report", "json=r.json").exit_code == 1
    cases = json.loads((project / "r.json").read_text())["cases"]
    assert {case["name"]: case["status"] for case in cases} == {"s/short": "pass", "s/much-longer": "fail"}


def test_bounds_in_the_settings_hold_for_every_format_and_count_in_the_fingerprint(project):
    project.suite("s")
    project.write("solve.pyt", MEASURES)
    project.write("other.pyt", MEASURES)
    project.write("assay.toml", '[bounds."solv*"]\ngflops = { min = 5 }')
    assert measure(project, gflops=7).exit_code == 0

    settings = """
        [bounds]
        "solv*".gflops = { min = 5 }
        solve.gflops = { max = 6 }
        "s/*".seconds = { max = 1 }
        "solver/*".gflops = { min = 1 }
    """
    project.write("assay.toml", settings)
    run = measure(project, "--only", "not_pass", gflops=7)

    assert {case["name"]: case["reason"] for case in run.report["cases"]} == {
        "solve": "measurement gflops is above its maximum",
        "s/one": "measurement seconds is missing",
    }
    (error,) = run.report["errors"]
    assert (error["message"], error["line"]) == ("the bounds for 'solver/*' apply to no case", 5)


def test_a_failure_keeps_its_own_reason_and_an_expected_one_need_not_measure(project):
    project.write("assay.toml", '[bounds."*"]\nx.min = 5')
    script(project, "broken", "raise SystemExit(3)")
    xfail = "canary.directives.xfail()"
    script(project, "known", "raise SystemExit(3)", directives=xfail)
    script(project, "worse", "job.add_measurement('x', 1)", "raise SystemExit(3)", directives=xfail)

    run = project.assay("run")

    assert run.statuses == {"broken": "fail", "known": "xfail", "worse": "fail"}
    assert run.case("broken")["differences"] == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("x = { min = 2, max = 1 }", "allows no value"),
        ("x = { min = nan }", "a finite number"),
        ("x = { min = true }", "a finite number"),
        ("x = { minimum = 1 }", "not a known key"),
        ("x = {}", "bounds nothing"),
        ("min = 3", "a table"),
    ],
)
def test_bounds_that_make_no_sense_are_refused_with_their_line(project, line, complaint):
    project.suite("s")
    project.write("assay.toml", f'[bounds."s/*"]\n{line}')

    run = project.assay("run")

    assert run.exit_code == 2
    assert "assay.toml:2" in run.stderr
    assert complaint in run.stderr


def test_a_ctest_tests_numeric_tags_are_measurements(project):
    tags = (
        '<CTestMeasurement type="numeric/double" name="a &amp; b">1.5e2</CTestMeasurement>\n'
        '<DartMeasurement name="steps"\n type="numeric/integer"> 7 </DartMeasurement>\n'
        '<CTestMeasurement type="text/string" name="host">12</CTestMeasurement>'
    )
    garbled = '<CTestMeasurement type="numeric/double" name="steps">7 or so</CTestMeasurement>'
    write_tree(project, add("long", f"seq 200000; echo '{tags}'; seq 200000"), add("garbled", ["echo", garbled]))
    project.write("assay.toml", '[bounds."*"]\nsteps.max = 10')

    run = project.assay("run")

    assert run.case("long")["measurements"] == {"a & b": 150, "steps": 7, "host": "12"}
    assert run.statuses == {"long": "pass", "garbled": "fail"}
