"""What users see of reused results, and where records can be taken."""

import json
import os
import shutil
import signal
import sys
from xml.etree import ElementTree

import psutil
import pytest

from harness import wait_until
from observing import changed, settle, shell_case


@pytest.fixture
def pair(project):
    for name in "ab":
        shell_case(project, name, "grep good f")
        project.write(f"files/{name}/f", "good")
    return project


def test_a_reused_case_is_in_every_report(pair):
    assert "2 reused" in settle(pair).stdout
    pair.write("files/b/f", "still good")
    kinds = ("events", "junit", "markdown", "html")

    run = changed(pair, *(f"--report={kind}={pair.scratch / kind}" for kind in kinds))

    text = {kind: (pair.scratch / kind).read_text() for kind in kinds}
    stored = pair.scratch / "stored.json"
    pair.assay("report", f"--report=json={stored}")
    events = [event for event in map(json.loads, text["events"].splitlines()) if event["event"] == "case_finished"]
    for cases in (
        run.report["cases"],
        json.loads(stored.read_text())["cases"],
        [event.get("case", event) for event in events],
    ):
        found = {case["name"]: (case["status"], case.get("reused", False)) for case in cases}
        assert found == {"a/one": ("pass", True), "b/one": ("pass", False)}
    in_junit = ElementTree.fromstring(text["junit"]).iter("testcase")
    assert [case.findtext("system-out", "").startswith("reused") for case in in_junit] == [True, False]
    assert text["html"].count('"reused":true') == 1
    assert "1 reused" in text["markdown"]
    assert "1 reused" in run.stdout


def test_explain_list_and_a_verbose_run_say_what_runs_and_why(pair):
    changed(pair)
    pair.write("files/b/f", "still good")

    listed = pair.assay("list", "--only", "changed").stdout

    assert "b/one" in listed
    assert "a/one" not in listed
    assert "files/b/f has changed" in pair.assay("explain", "b/one").stdout
    assert "nothing that it read has changed" in pair.assay("explain", "a/one").stdout
    assert "RUNS b/one: files/b/f has changed" in changed(pair, "-v").stdout


def test_the_workspace_holds_no_secret_and_no_value(project):
    values = {"API_TOKEN": "hunter2-in-a-path", "PLAIN": "an-ordinary-value"}
    project.write("files/content/f", "the-content-of-a-file")
    (project / "files/content/link").symlink_to("the-target-of-a-link")
    shell_case(project, "content", "cat f > /dev/null; readlink link > /dev/null")
    shell_case(project, "path", 'test ! -e "$API_TOKEN"')
    shell_case(project, "log", 'echo a >> "$API_TOKEN.log"')
    changed(project, env=values)
    assert changed(project, env=values).ran.keys() == {"path/one", "log/one"}

    stored = b"".join(path.read_bytes() for path in (project / ".assay").rglob("*") if path.is_file())

    assert b"files/content/link" in stored
    for text in (*values.values(), "the-content-of-a-file", "the-target-of-a-link"):
        assert text.encode() not in stored


def move_to_a_fresh_checkout(project):
    """The old one is gone, and every file has a new time stamp."""
    old, project.root = project.root, project.scratch / "elsewhere/checkout"
    shutil.copytree(old, project.root, symlinks=True, copy_function=shutil.copy)
    shutil.rmtree(old)
    project.env["PROJECT"] = str(project.root)


def test_a_restored_workspace_serves_a_fresh_checkout_in_another_folder(pair):
    pair.env.pop("PYTHONDONTWRITEBYTECODE", None)
    pair.write("files/python/module.py", "good = 1")
    shell_case(pair, "python", f"{sys.executable} -c 'import module; assert module.good'")
    changed(pair)

    move_to_a_fresh_checkout(pair)
    shutil.rmtree(pair / "files/python/__pycache__")

    assert changed(pair, "-v").ran == {}
    pair.write("files/b/f", "bad")
    pair.write("files/python/module.py", "good = 0")
    assert changed(pair).ran == {"b/one": "fail", "python/one": "fail"}


def test_what_still_names_the_old_folder_runs_in_the_new_one(project):
    data = project.write("files/data", "good")
    shell_case(project, "script", f"cat {data}")
    shell_case(project, "link", "cat link")
    (project / "files/link/link").symlink_to(data)
    shell_case(project, "generated", 'cat "$(cat where)"')
    project.write("files/generated/where", str(data))
    settle(project)

    move_to_a_fresh_checkout(project)
    project.write("files/generated/where", str(project / "files/data"))

    assert changed(project).ran == {"script/one": "fail", "link/one": "fail"}


def test_shards_observe(pair):
    def over_both_shards():
        first, second = (changed(pair, "--shard", f"{index}/2") for index in (1, 2))
        return first.ran | second.ran

    assert over_both_shards() == {"a/one": "pass", "b/one": "pass"}
    pair.write("files/b/f", "bad")
    assert over_both_shards() == {"b/one": "fail"}


def test_cluster_workers_observe(pair):
    assert changed(pair, "--cluster", "local:2").ran == {"a/one": "pass", "b/one": "pass"}

    pair.write("files/b/f", "bad")

    assert changed(pair, "-v", "--cluster", "local:2").ran == {"b/one": "fail"}


HANGS = "setsid sleep 600 & echo $$ > ../../started; while :; do cat /dev/null; sleep 0.05; done"


def test_a_time_limit_leaves_no_process(project):
    shell_case(project, "a", HANGS)

    run = changed(project, "--timeout", "0.5s")

    assert run.statuses == {"a/one": "timeout"}
    assert project.surviving_processes() == []


@pytest.mark.parametrize("victim", ["run", "worker", "observer"])
def test_ctrl_c_or_a_killed_worker_leaves_no_process_and_no_pass(project, victim):
    shell_case(project, "a", HANGS)
    started = project.start("run", "--only", "changed")
    (pid,) = wait_until(lambda: project.lines("started"))
    worker, observer = psutil.Process(int(pid)).parents()[:2]

    if victim == "run":
        started.process.send_signal(signal.SIGINT)
    else:
        os.kill(worker.pid if victim == "worker" else observer.pid, signal.SIGKILL)

    run = started.finish()
    assert run.statuses == {"a/one": "cancelled" if victim == "run" else "error"}
    assert run.exit_code != 0
    assert project.surviving_processes() == []
