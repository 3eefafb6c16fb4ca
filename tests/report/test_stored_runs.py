"""`assay report` on the workspace's runs, and comparing them."""

import json

import pytest

import assay
from harness import wait_until

WAITS = 'until [ -e "$PROJECT/go" ]; do sleep 0.02; done; cat "$1"'


def test_a_stored_run_comes_back_whole(project, monkeypatch):
    project.suite("shaky", run='[ -e "$PROJECT/once" ] && exec cat "$1"; touch "$PROJECT/once"; exit 1')
    project.suite("plain", scenarios={"bad": (1, 2), "other": (1, 1)})
    project.suite("invalid", config="timeout=0")
    project.write("assay.toml", "[targets.a]\n")
    run = project.assay("run", "--target", "a", "--retries", "1", "-k", "not other")
    project.assay("run", "plain/other")
    identity = run.report["run"]["run_id"]

    assert all(run.report[key] for key in ("retried", "masked", "errors"))
    for word in ("1", identity[:-1], identity[-6:]):
        again = project.assay("report", word, "--report", "json=-")
        assert (again.exit_code, again.json) == (2, run.report)
    assert project.assay("report").exit_code == 0
    assert f"1  {identity}  error" in project.assay("report", "--list").stdout
    for word, message in (("2", "no run 2 back"), (identity[:4], "2 stored runs"), ("1999", "no stored runs")):
        refused = project.assay("report", word)
        assert (refused.exit_code, message in refused.stderr) == (2, True)
    monkeypatch.chdir(project.root)
    assert [result.name for result in assay.load_report().results] == ["plain/other"]


@pytest.mark.parametrize(("how", "code", "word"), [("kill", 2, "was killed"), ("terminate", 143, "interrupted")])
def test_a_run_that_is_going_or_was_cut_short_is_never_green(project, how, code, word):
    project.suite("quick")
    project.suite("slow", run=WAITS)
    started = project.start("run", "-j2")
    wait_until(lambda: "1 passed" in project.assay("report").stdout)

    going = project.assay("report")
    getattr(started.process, how)()
    started.finish()
    over = project.assay("report")

    assert (going.exit_code, "still going: 1 of 2 cases have no result" in going.stderr) == (2, True)
    assert (over.exit_code, word in over.output, "1 cancelled" in over.stdout) == (code, True, True)
    assert project.assay("report", "junit").exit_code == 1
    wait_until(lambda: not project.surviving_processes())


def test_a_run_whose_failure_was_pruned_is_not_green(project):
    project.suite("s", scenarios={"good": (1, 1), "bad": (1, 2)})
    project.assay("run")
    project.assay("run", "s/bad")
    project.assay("gc")

    old = project.assay("report", "1")

    assert (old.exit_code, "partly pruned: 1 of 2 results are left" in old.stderr) == (2, True)


def test_canarys_spellings_cover_the_latest_results_and_open_starts_the_browser(project):
    project.suite("s", scenarios={"good": (1, 1), "bad": (1, 2)})
    project.assay("run", "s/bad")
    project.assay("run", "s/good", "--report", "junit")
    assert "s/bad" not in (project / "junit.xml").read_text()

    files = {"junit": "junit.xml", "json": "canary.json", "html": "HTML/index.html", "markdown": "MARKDOWN/index.md"}
    for kind, file in files.items():
        done = project.assay("report", kind)
        assert (done.exit_code, f"{kind} report: {file}" in done.stdout) == (1, True)
        assert "s/bad" in (project / file).read_text()
    project.assay("report", "markdown", "create", "-o", "pages")
    assert (project / "pages/index.md").exists()

    browser = project.script("browser", 'echo "$1" > "$PROJECT/opened"')
    opened = project.assay("report", "--open", env={"BROWSER": str(browser)})
    assert project.lines("opened") == [(project / ".assay/report.html").as_uri()]
    assert "html report: .assay/report.html" in opened.stdout


def test_the_latest_results_include_tests_outside_the_project(project):
    project.suite("s")
    project.suite("../elsewhere/far", scenarios={"bad": (1, 2)})
    project.assay("run", "../elsewhere")
    project.assay("run", "s")

    run = project.assay("report", "json", "-o", "-", cwd="s")

    assert {case["name"]: case["status"] for case in run.json["cases"]} == {"s/one": "pass", "far/bad": "fail"}


def test_a_comparison_sorts_out_what_changed(project):
    cases = {
        "broke": (("pass", 1), ("fail", 1)),
        "born-bad": (None, ("error", 1)),
        "first-verdict": (("cancelled", 0), ("fail", 1)),
        "mended": (("xfail", 1), ("pass", 1)),
        "excused": (("fail", 1), ("xfail", 1)),
        "old-news": (("fail", 1), ("fail", 1)),
        "slow": (("pass", 400), ("pass", 900)),
        "jitter": (("pass", 5), ("pass", 200)),
        "drift": (("pass", 9000), ("pass", 9900)),
        "fresh": (None, ("pass", 1)),
        "dropped": (("pass", 1), None),
    }
    for side, file in enumerate(("a.json", "b.json")):
        entries = [{"name": n, "status": s[side][0], "duration_ms": s[side][1]} for n, s in cases.items() if s[side]]
        project.write(file, json.dumps({"schema": 1, "cases": entries}))
    project.write("empty.json", '{"schema": 1, "cases": []}')

    run = project.assay("report", "--compare", "a.json", "b.json")

    sections = [block.splitlines() for block in run.stdout.split("\n\n")[1:-1]]
    assert sections.pop(0)[0] == "causes"
    assert {title: [line.split()[-1] for line in lines] for title, *lines in sections} == {
        "newly failing": ["broke", "born-bad", "first-verdict"],
        "fixed": ["mended"],
        "otherwise changed": ["excused"],
        "slower": ["slow"],
        "added": ["fresh"],
        "gone": ["dropped"],
    }
    assert run.exit_code == 1
    assert project.assay("report", "--compare", "b.json", "b.json").exit_code == 1
    assert project.assay("report", "--compare", "a.json", "empty.json").exit_code == 5


def test_stored_runs_are_compared_with_the_latest(project):
    project.suite("s")
    project.assay("run")
    project.scenario("s", "one", 1, 2)
    project.assay("run")

    assert [project.assay("report", "--compare", *runs).exit_code for runs in ("", "1", "01", "0")] == [1, 1, 0, 2]


def test_a_comparison_is_not_green_when_a_whole_target_is_gone_or_skipped(project):
    def write(file, **targets):
        cases = [{"name": "a", "target": target, "status": status} for target, status in targets.items()]
        project.write(file, json.dumps({"schema": 1, "cases": cases}))

    write("both.json", go="pass", rust="pass")
    write("gone.json", go="pass")
    write("skipped.json", go="pass", rust="skip")

    for later in ("gone.json", "skipped.json"):
        run = project.assay("report", "--compare", "both.json", later)
        assert run.exit_code == 2
        assert "none of the cases that the earlier one ran on the target rust" in run.stderr
    assert project.assay("report", "--compare", "gone.json", "both.json").exit_code == 0


def test_a_stored_rerun_command_has_the_runs_options_but_no_secret(project):
    project.write("assay.toml", 'secrets = ["TOKEN"]')
    project.suite("s", scenarios={"one": (1, 2)})
    arguments = ("--timeout", "77", "--", "hush-hush", "http://me:letmein@127.0.0.1/")
    live = project.assay("run", *arguments, env={"TOKEN": "hush-hush"})

    for run in (live, project.assay("report")):
        assert "rerun: assay run s/one --timeout 77 -- '***' 'http://me:***@127.0.0.1/'" in run.stdout
