"""Nothing that looks like a suite or a scenario is passed over, and ordinary folders raise no alarm."""

from harness import ABSENT


def test_a_suite_with_a_missing_or_misnamed_part_is_an_error(project):
    renamed = {"run": "Run", "data": "cases", ".tc-config": ".tc_config", "before_each.sh": "beforeEach.sh"}
    for number, (right, wrong) in enumerate(renamed.items()):
        project.suite(f"s{number}", config="timeout=5")
        project.script(f"s{number}/before_each.sh", "true")
        (project / f"s{number}/{right}").rename(project / f"s{number}/{wrong}")
    project.scenario("no-run", "one", 1, 1)
    project.suite("loose")
    project.scenario("loose", ".", 1, 2)
    project.suite("global/s")
    project.script("global/.tc/hooks/global-setup.sh", "exit 1")
    project.script("global/.tc/global_teardown.sh", "exit 1")
    project.suite("good")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (2, {"good/one": "pass"})
    assert {error["path"]: error["help"] for error in run.report["errors"]} == {
        "s0": "rename 'Run' to run",
        "s1/cases": "rename it to data",
        "s2/.tc_config": "rename it to .tc-config",
        "s3/beforeEach.sh": "rename it to before_each.sh",
        "no-run": "add an executable file named run, or choose a target that has a `runner`",
        "loose/data": "move them into a folder of their own, data/NAME/",
        "global/.tc/global_teardown.sh": "move it into .tc/hooks/",
        "global/.tc/hooks/global-setup.sh": "rename it to global_setup.sh",
    }


def test_an_ordinary_run_script_or_data_folder_is_no_suite(project):
    project.script("run", "exit 1")
    project.write("app/data/2024/prices.json", "[]")
    project.write("Data/raw/prices.json", "[]")
    project.suite("tests/s")

    for run in (project.assay("run"), project.assay("run", ".")):
        assert (run.exit_code, run.statuses, run.report["warnings"]) == (0, {"tests/s/one": "pass"}, [])


def test_nested_and_linked_scenarios_run(project):
    scenarios = {"top": (1, 1), "top/inner": (1, 2), "group/a": (1, 1), "group/deep/a": (1, 2)}
    project.suite("s", 'cat "$TC_SUITE_PATH/data/$TC_SCENARIO/input.json"', scenarios)
    project.scenario("s", "group/empty", ABSENT, ABSENT)
    project.write("s/data/top/pictures/a.png", "")
    project.write("elsewhere/input.json", "1")
    project.write("elsewhere/expected.json", "2")
    links = {"linked": "../../elsewhere", "gone": "nowhere", "group/up": "..", "top/neighbour": "../group/a"}
    for name, target in links.items():
        (project / "s/data" / name).symlink_to(target)

    statuses = project.assay("run").statuses

    assert statuses == {
        **dict.fromkeys(["s/top", "s/group/a"], "pass"),
        **dict.fromkeys(["s/top/inner", "s/group/deep/a", "s/linked"], "fail"),
        **dict.fromkeys(["s/group/empty", "s/gone"], "error"),
    }
    assert project.assay("run", "s/group/deep/a").statuses == {"s/group/deep/a": "fail"}
    stored = project.assay("status", "--json", "--workspace", project.scratch / "none").json["cases"]
    assert {case["name"]: case["status"] for case in stored if case["status"] != "error"} == {
        name: status for name, status in statuses.items() if status != "error"
    }


def test_a_suite_needs_no_run_when_the_target_gives_the_runner(project):
    project.write("assay.toml", '[targets.x]\nrunner = ["cat"]')
    project.scenario("t", "a", 1, 2)

    for path in ([], ["t"], ["t/a"]):
        assert project.assay("run", *path, "--target", "x").statuses == {"t/a": "fail"}


def test_scenarios_beside_run_are_an_error(project):
    project.suite("good")
    project.script("flat/run", "cat")
    project.write("flat/one/input.json", "1")
    project.write("flat/one/expected.json", "2")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (2, {"good/one": "pass"})
    assert "move them into a folder named data" in run.stderr


def test_a_named_folder_with_only_a_run_script_is_a_broken_suite(project):
    project.suite("good")
    project.script("bare/run", "cat")

    run = project.assay("run", "good", "bare")

    assert (run.exit_code, "this suite has no data/ folder" in run.stderr) == (2, True)
