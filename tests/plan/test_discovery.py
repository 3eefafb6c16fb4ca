"""What a search passes over, and when it says so."""

import pytest

SPY = """
    import os, sys
    def note(event, arguments):
        if event in ("os.scandir", "os.listdir"):
            os.write(2, b"entered %s\\n" % os.fsencode(str(arguments[0])))
    sys.addaudithook(note)
"""


def warnings_of(run):
    return {warning["path"]: f"{warning['message']}; {warning['help']}" for warning in run.report["warnings"]}


def test_a_search_does_not_enter_what_it_skips(project):
    project.suite("real")
    for folder in (".git", "web/node_modules", "env", "conda"):
        project.suite(f"{folder}/deep")
    project.write("env/pyvenv.cfg", "")
    project.write("conda/conda-meta/history", "")
    (project / "linked-env").symlink_to("env")
    project.write("spy.py", SPY)

    run = project.assay("run", "--plugin", "spy.py")

    assert (run.statuses, warnings_of(run)) == ({"real/one": "pass"}, {})
    assert f"entered {project.root}/real\n" in run.stderr
    assert "/deep" not in run.stderr


def test_tests_behind_a_link_run_once(project):
    project.suite("tests/own")
    project.suite("shared/deep/more", scenarios={"one": (1, 2)})
    (project / "shared/deep/back").symlink_to("../../tests")
    project.suite("TestResults/copy")
    links = {"common": "../shared", "deeper": "../shared/deep", "again": "own", "up": "..", "last": "../TestResults"}
    for name, target in (links | {"circle": "circle", "broken": "gone"}).items():
        (project / "tests" / name).symlink_to(target)

    assert project.assay("run", "tests").statuses == {"tests/own/one": "pass", "tests/common/deep/more/one": "fail"}
    assert project.assay("run").statuses == {"tests/own/one": "pass", "shared/deep/more/one": "fail"}


def test_a_workspace_in_the_project_is_not_searched(project):
    project.write("a.pyt", "import canary\ncanary.directives.copy('a.pyt')\nprint()")
    project.suite("out/beside")
    assert project.assay("run", "--workspace", "out").exit_code == 0
    assert list((project / "out/runs").rglob("a.pyt"))
    (project / "latest").symlink_to(next((project / "out/runs").iterdir()))

    assert project.assay("run").statuses == {"a": "pass", "out/beside/one": "pass"}


def test_a_test_under_nearly_the_right_name_is_pointed_out(project):
    project.suite("a")
    (project / "a/data").rename(project / "a/Data")
    project.write("tc-mouse-001.md", "# A\n## Steps\n1. Wait 1 second\n## Pass Criteria\n- [ ] No dialog is open\n")
    project.write("tc-usage.md", "Prose.")
    project.suite("b")

    run = project.assay("run")

    assert run.exit_code == 2
    assert [error["help"] for error in run.report["errors"]] == ["rename it to data", "rename it to TC-MOUSE-001.md"]


def test_a_canaryconf_above_counts_in_any_letter_case(project):
    project.write("assay.toml", "")
    project.write("CanaryConf.py", "def canary_setup(case):\n    raise SystemExit(1)\n")
    project.write("below/x.pyt", "print()")

    assert project.assay("run", cwd="below").status_of("below/x") == "blocked"


@pytest.mark.parametrize(
    ("saved", "meant"), [("Assay.toml", "assay.toml"), ("assay.toml.txt", "assay.toml"), ("Known.txt", "known.txt")]
)
def test_settings_under_nearly_the_right_name_stop_the_run(project, saved, meant):
    project.suite("below/a")
    project.write("assay.toml", '[targets.t]\nknown_failures = "known.txt"\n')
    project.write("known.txt", "")
    (project / meant).rename(project / saved)

    run = project.assay("run", "--target", "t", cwd="below")

    assert run.exit_code == 2
    assert f"{saved}: is not read under this name" in run.stderr
    assert f"rename it to {meant}" in run.stderr


def test_tests_that_lie_in_a_scenarios_folder_are_found(project):
    project.suite("outer", scenarios=("plain", "nest"))
    project.write("outer/data/plain/given.pyt", "print()")
    project.suite("outer/data/nest/inner")

    names = {case["name"] for case in project.assay("list", "--json").json["cases"]}

    assert names == {"outer/plain", "outer/nest", "outer/data/plain/given", "outer/data/nest/inner/one"}


def test_a_broken_suite_in_another_suites_data_is_reported(project):
    project.suite("s")
    project.script("s/data/run", "true")
    project.scenario("s", "data", {}, {})

    run = project.assay("run")

    assert (run.exit_code, "s/data/data: this suite has no scenarios" in run.stderr) == (2, True)


def test_a_link_out_of_the_project_is_followed_only_if_it_is_named(project):
    project.suite("own")
    project.suite("theirs/s", scenarios={"one": (1, 2)})
    outside = (project / "theirs").rename(project.scratch / "theirs")
    (project / "linked").symlink_to(outside)
    (project.scratch / "plain").mkdir()
    (project / "plain").symlink_to(project.scratch / "plain")

    run = project.assay("run", "--update")

    assert (run.exit_code, run.statuses) == (2, {"own/one": "pass"})
    assert [error["path"] for error in run.report["errors"]] == ["linked"]
    assert (outside / "s/data/one/expected.json").read_text() == "2"
    named = project.assay("run", ".", "linked")
    assert (named.exit_code, sorted(named.statuses.values())) == (1, ["fail", "pass"])
