"""A scenario that checks nothing, or could not be tried, is never good."""

import json

from harness import ABSENT


def test_an_expectation_that_every_output_meets_is_an_error(project):
    project.suite("subset", scenarios={"empty": ({"a": 1}, {}), "inner": ({"a": {}}, {"a": {}})}, config="subset=true")
    project.suite("any", scenarios={"one": (1, "<any>")})
    project.suite("fuzzy", config="comparison=fuzzy\nfuzzy_threshold=0")
    project.suite("blank", "# to do")

    run = project.assay("run")

    assert run.statuses == {"subset/empty": "error", "subset/inner": "pass", "any/one": "error"}
    assert {error["path"] for error in run.report["errors"]} == {"fuzzy", "blank/run"}
    assert "subset/data/empty/expected.json: checks nothing" in project.assay("lint").output
    assert project.assay("run", "subset", "--update").exit_code == 0
    assert json.loads((project / "subset/data/empty/expected.json").read_text()) == {"a": 1}


def test_a_blank_runner_of_a_target_does_not_stand_for_the_suites_own(project):
    project.suite("s")
    project.write("assay.toml", "[targets.t]\nrunner = []")

    run = project.assay("run", "--target", "t")

    assert (run.exit_code, "targets.t.runner is blank" in run.stderr) == (2, True)


def test_a_repeated_key_never_passes_by_its_last_value(project):
    twice = b'{"a": 2,\n"a": 1}'
    project.suite("json", scenarios={"expected": ({"a": 1}, twice), "output": (twice, {"a": 1})})
    project.suite("text", scenarios={"one": (twice, twice)}, config="comparison=whitespace_norm")
    project.suite("reply", scenarios={"one": (b'{"status":"fail","status":"pass","output":1}', 1)}, config="unwrap=1")
    project.suite("input", "echo 1", {"one": (twice, 1)})

    run = project.assay("run")

    assert [name for name, status in run.statuses.items() if status != "error"] == ["input/one", "text/one"]
    assert "expected.json:2:1: the key 'a' is given twice, first on line 1" in run.case("json/expected")["reason"]


def test_a_known_failure_line_excuses_only_what_was_tried(project):
    project.suite("crash", "exit 1")
    project.suite("program", "no-such-program")
    project.suite("persistent", "no-such-program", config="runner=persistent")
    project.suite("file", scenarios={"one": (1, ABSENT)})
    project.suite("hook")
    project.script("hook/before_each.sh", "exit 1")
    project.write("known.txt", "error: */one\n")
    targets = '[targets.t]\nknown_failures = "known.txt"\n[targets.gone]\nknown_failures = "known.txt"\n'
    project.write("assay.toml", targets + 'runner = ["no-such-program"]')

    tried, gone = project.assay("run", "--target", "t"), project.assay("run", "--target", "gone")

    assert [name for name, status in tried.statuses.items() if status != "error"] == ["crash/one"]
    assert set(gone.statuses.values()) == {"error"}
