"""Finding suites, README metadata, and tc's commands."""

import os

import pytest

from harness import require

README = """\
# Login

**Tags**: \\`auth\\`, `end-to-end` smoke
**what**: checks this: the login
**depends**: no/such
**related**: logout
**priority**: high

## Description

The long story.

## Other

```
**tags**: quoted
```
"""


def test_what_a_search_takes_for_a_suite(project):
    for name in ("a", "a/inner", ".hidden/b", "linked-run"):
        project.suite(name)
    project.script("tools/run", "exit 1")
    project.write("a/data/notes.txt", "")
    (project / "a/data/link").symlink_to("one")
    (project / "loop").symlink_to(".")
    (project / "linked-run/run").unlink()
    (project / "linked-run/run").symlink_to("../a/run")

    tree, unrelated = project.assay("run"), project.assay("run", "tools")

    assert (tree.exit_code, set(tree.statuses)) == (
        0,
        {"a/one", "a/link", "a/inner/one", ".hidden/b/one", "linked-run/one"},
    )
    assert project.assay("run", "linked-run").statuses == {"linked-run/one": "pass"}
    assert unrelated.exit_code == 2
    assert "no data/" in unrelated.stderr
    assert set(project.assay("run", "a").statuses) == {"a/one", "a/link"}
    assert set(project.assay("run", "a", "--all").statuses) == {"a/one", "a/link", "a/inner/one"}


def test_a_runner_that_cannot_start_is_named_as_such(project):
    runners = {"execute bit": b"#!/bin/sh\ncat", "CRLF": b"#!/bin/sh\r\ncat\r\n", "BOM": b"\xef\xbb\xbf#!/bin/sh\ncat"}
    runners |= {"UTF-16": "#!/bin/sh\ncat".encode("utf-16"), "interpreter": b"#!/no/such\n"}
    for cause, content in runners.items():
        project.suite(cause)
        project.write(f"{cause}/run", content)
    (project / "execute bit/run").chmod(0o644)
    project.suite("good")

    run = project.assay("run")

    messages = {error["path"]: error["message"] for error in run.report["errors"]}
    assert [cause for cause in runners if cause not in messages[f"{cause}/run"]] == []
    assert (run.exit_code, run.statuses) == (2, {"good/one": "pass"})


def test_tcs_ways_to_select(project):
    for name in ("tests/login", "tests/plain", "elsewhere"):
        project.suite(name)
    project.write("tests/login/README.md", README)
    project.write("elsewhere/README.md", "**tags**: auth")
    login, plain, elsewhere = "tests/login/one", "tests/plain/one", "elsewhere/one"
    selections = [
        ((), {login, plain, elsewhere}, "all"),
        (("@all", "--parallel"), {login, plain}, "all"),
        (("@auth",), {login}, "selective"),
        (("--tags", "auth"), {login, elsewhere}, "selective"),
        (("--parallel", "login"), {login}, "single"),
        (("login", "elsewhere", "--parallel", "2"), {login, elsewhere}, "batch"),
    ]
    for arguments, names, mode in selections:
        run = project.assay("run", *arguments)
        assert (set(run.statuses), run.report["run"]["mode"], run.report["run"]["status"]) == (names, mode, "success")

    assert project.assay("run", "--tags", "end,Auth,quoted").exit_code == 5
    assert project.assay("run", "missing").exit_code == 2
    assert "1 pass" in project.assay("login").stdout
    project.write("assay.toml", 'paths = ["tests"]')
    assert set(project.assay("run").statuses) == {login, plain}


def test_readme_metadata_in_list_tags_and_explain(project):
    for name in ("login", "bare", "old"):
        project.suite(name)
    project.write("login/README.md", README.replace("\n", "\r\n").encode("utf-16"))
    project.write("old/README.md", "café\n**tags**: legacy, auth".encode("cp1252"))

    listed, explained = project.assay("list").stdout, project.assay("explain", "login").stdout

    assert project.assay("tags").stdout.split() == ["auth", "end-to-end", "legacy", "smoke"]
    assert all(text in listed for text in ("login", "end-to-end", "checks this: the login"))
    assert all(text in explained for text in ("no/such", "logout", "high", "The long story."))
    assert "quoted" not in explained
    assert project.assay("explain", "bare").exit_code == 0


@pytest.mark.parametrize(("template", "program"), [("shell", "sed"), ("python", "python3"), ("node", "node")])
def test_a_template_passes_until_its_input_changes(project, template, program):
    require(program)
    project.assay("new", "tests/hello", "--from", template)
    project.scenario("tests/hello", "other", {"name": "you"}, {"greeting": "Hello, world!"})

    assert project.assay("run").statuses == {"tests/hello/example-scenario": "pass", "tests/hello/other": "fail"}


def test_new_writes_a_stub_that_fails_and_overwrites_only_if_forced(project):
    project.assay("new", "t/my-1", "--tags", "a,b", "--priority", "low", "--description", "Sums", "--depends", "p q")

    run, explained = project.assay("run"), project.assay("explain", "t/my-1").stdout

    assert (run.exit_code, list(run.statuses.values())) == (1, ["error"])
    assert "NOT_IMPLEMENTED" in run.output
    assert all(text in explained for text in ("pending, new, a, b", "low", "Sums", "p q"))
    refused = (["t/my-1"], ["t/Bad_Name"], ["t/x", "--from", "cobol"])
    assert [project.assay("new", *arguments).exit_code for arguments in refused] == [2, 2, 2]
    assert os.listdir(project / "t") == ["my-1"]
    assert project.assay("new", "t/my-1", "--force").exit_code == 0
    assert "python" in project.assay("new", "--list-examples").stdout


def test_new_copies_a_suite_with_its_hooks(project):
    project.suite("old", 'cat "$TC_SUITE_PATH/made"')
    project.script("old/setup.sh", "echo {} > made")
    project.write("old/data/one/image.png", b"\x89PNG\r\n\xff")

    project.assay("new", "copy", "--from", "old")

    assert project.assay("run", "copy").statuses == {"copy/one": "pass"}
    assert (project / "copy/data/one/image.png").read_bytes() == b"\x89PNG\r\n\xff"


def test_init_never_overwrites_and_tcs_spellings_of_help_and_version_work(project):
    project.assay("init")
    assert "input.json" in (project / "tests/README.md").read_text()
    project.write("mine/README.md", "mine")
    project.assay("init", "mine")

    assert project.lines("mine/README.md") == ["mine"]
    assert project.assay("-v").stdout == project.assay("--version").stdout
    assert project.assay("help").stdout == project.assay("-h").stdout
