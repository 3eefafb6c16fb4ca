"""`assay scoreboard`: shares that nothing but a pass raises, what changed, and pages that can be published."""

import json
import re

import pytest

from harness import wait_until
from mongod import mongod


def case(name, status, target="ours", command="find", **more):
    return {"name": name, "status": status, "target": target, "features": {"command": [command]}, **more}


def report(project, name, *cases, **run):
    project.write(name, json.dumps({"schema": 1, "run": run, "cases": cases}))
    return name


def row(run, name):
    (line,) = (line for line in run.stdout.splitlines() if line.startswith(f"{name}  "))
    return " ".join(line.removeprefix(name).split())


def test_only_a_pass_raises_a_share(project):
    statuses = ("pass", "fail", "timeout", "xfail", "blocked", "skip", "cancelled")
    ours = report(
        project,
        "ours.json",
        *(case(status, status) for status in statuses),
        case("fixed", "fail", unlisted_status="pass"),
        case("untried", "error", untried=True),
        {"name": "fixture", "status": "error", "target": "ours", "is_fixture": True},
    )
    theirs = report(project, "theirs.json", case("pass", "pass", "theirs"), case("extra", "pass", "theirs", "count"))
    run = project.assay("scoreboard", ours, theirs)
    assert run.exit_code == 1, run
    assert row(run, "find") == "22% 2/9 2f 1k 2b 1s 1n 11% 1/9 8n"
    assert row(run, "count") == "0% 0/1 1n 100% 1/1"
    assert "ours: 20%, 2/10 passed, 2 failed, 1 known failure, 2 blocked, 1 skipped, 2 not run, 1 set-up" in run.stdout


def test_one_failure_in_many_is_not_rounded_away(project):
    many = report(project, "r.json", case("bad", "fail"), *(case(f"good{n}", "pass") for n in range(999)))
    assert row(project.assay("scoreboard", many), "find") == "99% 999/1000 1f"


def test_changes_are_of_the_cases_that_both_ran(project):
    before = [case("a", "fail"), case("b", "pass"), case("gone", "pass"), case("cut", "cancelled")]
    after = [case("a", "pass"), case("b", "skip"), case("new", "pass"), case("cut", "pass")]
    since = report(project, "old.json", *before, case("a", "pass", "theirs"))
    run = project.assay("scoreboard", report(project, "new.json", *after), "--since", since)
    assert row(run, "find") == "75% 3/4 1s +1 -1"
    assert "of the 2 cases that both ran: 1 newly passing, 1 no longer passing" in run.stdout
    assert "  b: passed -> skipped\n  a: failed -> passed\n" in run.stdout


@pytest.mark.parametrize("named", ["../elsewhere", "linked"])
def test_a_suite_from_outside_the_project_is_scored_and_its_failures_can_be_accepted(project, named):
    project.write("assay.toml", '[targets.a]\nknown_failures = "known.txt"\n')
    project.suite("../elsewhere/far", scenarios={"good": (1, 1), "bad": (1, 2)})
    if named == "linked":
        (project / "linked").symlink_to("../elsewhere")
    assert project.assay("run", named, "--target", "a").exit_code == 1

    assert project.assay("known-failures").exit_code == 0
    assert project.assay("run", named, "--target", "a").exit_code == 0

    run = project.assay("scoreboard")
    assert run.exit_code == 0, run
    assert "a: 50%, 1/2 passed, 1 known failure" in run.stdout


def test_each_target_is_compared_with_its_own_last_run(project):
    project.write("assay.toml", "[targets.a]\n[targets.b]\n")
    project.suite("one", run=f'cat "{project.scratch}/answer"')
    project.suite("other")

    def run_with(answer, *arguments):
        (project.scratch / "answer").write_text(answer)
        project.assay("run", *arguments)

    run_with("{}", "one", "--target", "a")
    run_with("1", "one", "--target", "b")
    run_with("1", "one", "--target", "a")
    run_with("{}", "one", "--target", "b")
    run = project.assay("scoreboard")
    assert run.exit_code == 1, run
    assert row(run, "one") == "0% 0/1 1f -1 100% 1/1 +1"
    assert "Not counted: 1 case" in run.stdout
    assert row(project.assay("scoreboard", "1"), "one") == "0% 0/1 1f -1"
    assert "no earlier run" in project.assay("scoreboard", "2").stdout


def test_a_report_without_features_is_scored_by_tag(project):
    cases = [{"name": "s/a", "status": "pass", "tags": ["x", "y"]}, {"name": "s/b", "status": "fail", "tags": ["y"]}]
    run = project.assay("scoreboard", report(project, "r.json", *cases), "--by", "tag")
    assert (row(run, "x"), row(run, "y")) == ("100% 1/1", "50% 1/2 1f")


def test_a_missing_shard_is_said_on_the_page(project):
    part = report(project, "r.json", case("a", "pass"), shard=[1, 2])
    run = project.assay("scoreboard", part, "--report", "markdown=-")
    assert run.exit_code == 2, run
    assert "These results are incomplete" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "no result of a case"),
        (("r.json", "--by", "comand"), "command"),
        (("r.json", "--report", "junit=x"), "html=FILE or markdown=FILE"),
        (("r.json", "--report", "markdown=README.md"), "not replaced"),
        (("bad.json",), "must have lists of texts"),
    ],
)
def test_bad_requests_are_refused(project, arguments, message):
    report(project, "r.json", case("a", "pass"))
    report(project, "bad.json", {"name": "a", "status": "pass", "features": {"command": "find"}})
    project.write("README.md", "mine")
    run = project.assay("scoreboard", *arguments)
    assert run.exit_code == 2, run
    assert message in run.stderr
    assert project.lines("README.md") == ["mine"]


@pytest.mark.parametrize("browser_page", ["chromium"], indirect=True)
def test_the_pages_keep_text_as_text_and_details_to_themselves(project, visit):
    markup = "<img src=x>|*b*"
    private = {"reason": "db.internal refused", "stdout": "db.internal", "path": "/db.internal/a.json"}
    old = report(project, "old.json", case(markup, "pass", markup, markup))
    new = report(project, "new.json", case(markup, "fail", markup, markup, target_version=markup, **private))
    for _ in ("write", "replace"):
        run = project.assay("scoreboard", new, "--since", old, "--report", "html=s.html", "--report", "markdown=s.md")
        assert run.exit_code == 1, run
    markdown = (project / "s.md").read_text()
    assert "| `<img src=x>\\|*b*` | ❌ **0%** 0/1 (1 failed) **-1** |" in markdown
    assert "<img" not in re.sub("`.*?`", "", markdown)
    assert "db.internal" not in markdown + (project / "s.html").read_text()
    page = visit(project / "s.html")
    assert page.locator("img").count() == 0
    assert page.locator("tbody tr").inner_text().split() == ["<img", "src=x>|*b*", "0%", "0/1", "1", "failed", "-1"]
    assert f"reports version {markup}" in page.locator(".targets").inner_text()


def write_database_suite(project):
    def step(request, response):
        return {"request": {**request, "$db": "{{.Database}}"}, "response": {**response, "ok": 1.0}}

    def found(*documents):
        return {"cursor": {"firstBatch": documents, "id": {"$numberLong": "0"}, "ns": "{{.Database}}.c"}}

    documents = [{"_id": "a", "v": {"$numberLong": "1"}}, {"_id": "b", "v": True}]
    documents += [{"_id": "c", "v": None}, {"_id": "d", "v": "text"}]
    project.write("cts/c.fixture.json", json.dumps(documents))
    update = {"update": "c", "updates": [{"q": {"_id": "a"}, "u": {"$inc": {"v": 0.5}}}]}
    suite = {
        "0-sweep": step({"find": "c", "sort": {"_id": 1}, "limit": 9}, found(*documents)),
        "1-inc": step(update, {"n": 1, "nModified": 1}),
        "2-wrong": step({"find": "c", "filter": {"_id": "a"}}, found({"_id": "a", "v": 7.5})),
        "3-in": step({"find": "c", "filter": {"v": {"$in": [True, [1]]}}}, found(documents[1])),
    }
    project.write("cts/s.json", json.dumps(suite))


def test_a_database_suite_is_scored_by_command_operator_and_type(project):
    write_database_suite(project)
    with mongod() as server:
        project.write("assay.toml", f'[targets.up]\nuri = "{server.uri}"\n[targets.unset]\nuri = "${{NO_SUCH_URI}}"\n')
        run = project.assay("run", "--target", "all", "--report", "json=r.json")
    assert "`assay scoreboard` shows" in run.stdout
    assert run.case("cts/s/0-sweep", "up")["features"] == {"command": ["find"]}
    assert run.case("cts/s/3-in", "unset")["features"]["BSON type"] == ["array", "boolean"]
    for board in (project.assay("scoreboard", "latest"), project.assay("scoreboard", "r.json")):
        # The update's own reply is right. It is the read after it that fails.
        assert row(board, "$inc") == row(board, "update") == row(board, "int64") == "50% 1/2 1f 0% 0/2 2b"
        assert row(board, "$in") == "100% 1/1 0% 0/1 1b"
        assert re.search(r"up \(version 8\.\d+\.\d+\): 75%", board.stdout)


def test_an_accepted_refusal_alone_is_no_green_run(project):
    refusal = {"name": "f", "status": "xfail", "unlisted_status": "fail", "target": "ours", "is_fixture": True}
    run = project.assay("scoreboard", report(project, "r.json", refusal, case("a", "blocked", bad=False)))
    assert run.exit_code == 5, run
    assert "ours: 0%, 0/1 passed, 1 blocked, 1 set-up failure" in run.stdout


def test_what_a_killed_run_left_undone_stays_in_its_rows(project):
    project.suite("slow", run=f'sleep 0.5; touch "{project.scratch}/begun"; exec sleep 60')
    project.write("slow/README.md", "**tags**: auth")
    started = project.start("run")
    wait_until((project.scratch / "begun").exists)
    started.process.kill()
    started.finish()
    run = project.assay("scoreboard", "latest")
    assert run.exit_code == 2, run
    assert row(run, "auth") == "0% 0/1 1n"
