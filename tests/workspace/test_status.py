"""`assay status` passes over suites that are as a run left them, and must still see every change."""

import json
import shutil
import sqlite3
import time
from contextlib import closing


def shown(project, *arguments):
    lines = [line.split() for line in project.assay("status", *arguments).stdout.partition("\n\n")[0].splitlines()]
    return [(next(word for word in words if "/" in word), words[0]) for words in lines if "/" in "".join(words)]


def test_every_change_to_a_stamped_suite_is_seen(project):
    for name in ("added", "deleted", "grouped", "newer", "same", "unloadable"):
        project.suite(name, scenarios=("a", "group/b"))
    project.scenario("same", "c", 1, 2)
    # Only what is older than the run is stamped.
    time.sleep(2.1)
    project.assay("run")
    with closing(sqlite3.connect(project / ".assay/workspace.sqlite3")) as database:
        assert database.execute("SELECT count(folder_stamp) FROM suites").fetchone() == (6,)

    project.scenario("added", "new", 1, 1)
    shutil.rmtree(project / "deleted/data/a")
    project.scenario("grouped", "group/new", 1, 1)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    project.write("newer/.tc-result", json.dumps({"scenario": "a", "status": "fail", "timestamp": now}))
    (project / "unloadable/run").chmod(0o644)

    assert shown(project) == [
        ("added/a", "PASS"),
        ("added/group/b", "PASS"),
        ("deleted/group/b", "PASS"),
        ("grouped/a", "PASS"),
        ("grouped/group/b", "PASS"),
        ("newer/a", "FAIL"),
        ("newer/group/b", "PASS"),
        ("same/a", "PASS"),
        ("same/c", "FAIL"),
        ("same/group/b", "PASS"),
        ("added/new", "NOT_RUN"),
        ("grouped/group/new", "NOT_RUN"),
    ]
    assert shown(project, "same", "-k", "group") == [("same/group/b", "PASS")]
    assert project.assay("status", "same", "--json").json["cases"][0]["exit_code"] == 0


def test_only_failed_sees_every_change_to_a_stamped_suite(project):
    for name in ("edited", "newer", "same"):
        project.suite(name, scenarios=("a", "b"))
    time.sleep(2.1)
    project.assay("run")
    # The second stamp builds on the first, and must not hide a folder that has come since.
    (project / "same/data/a/inner").mkdir()
    project.assay("run")
    project.scenario("same", "a/inner", 1, 1)
    assert ("same/a/inner", "NOT_RUN") in shown(project)

    project.write("edited/data/a/expected.json", '"other"')
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    project.write("newer/.tc-result", json.dumps({"scenario": "b", "status": "fail", "timestamp": now}))
    assert project.assay("run", "--only", "failed").ran == {"edited/a": "fail", "newer/b": "pass", "same/a": "pass"}
