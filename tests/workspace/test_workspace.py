"""The workspace keeps what it promises, and its troubles never cost a verdict."""

import contextlib
import os
import sqlite3
import subprocess

import pytest

from execute.toy_format import run, start, stored, write_cases
from harness import require, skip_without, wait_until

DATABASE = ".assay/workspace.sqlite3"
READ_ONLY = 'mount --bind "$PROJECT" "$PROJECT"; mount -o remount,bind,ro "$PROJECT"'
VERDICTS = {"good": "pass", "bad": "fail"}


@pytest.fixture
def two_cases(project):
    write_cases(project, good={"sh": "echo made > file", "directory": "good"}, bad="exit 1")


def query(project, statement):
    with contextlib.closing(sqlite3.connect(project / DATABASE, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def after_mounting(project, script):
    """A prefix that runs a command in a mount namespace of its own, once `script` has run there."""
    unshare = [require("unshare"), "-m" if os.geteuid() == 0 else "-rm"]
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", project.root], capture_output=True).returncode:
        skip_without("mount namespaces")
    return [*unshare, "sh", "-ec", f'{script}; cd "$PROJECT"; exec "$@"', "sh"]


def assert_verdicts_with_warning(result, words):
    assert (result.exit_code, result.statuses) == (1, VERDICTS)
    assert "1 pass" in result.stdout
    assert words in result.stderr
    assert "not stored" in result.stderr


@pytest.mark.usefixtures("two_cases")
def test_a_newer_format_is_refused_and_left_untouched(project):
    run(project)
    assert query(project, "PRAGMA user_version") == [(2,)]
    assert project.lines(".assay/.gitignore") == ["*"]
    query(project, "PRAGMA user_version = 99")
    before = contents(project / ".assay")

    assert_verdicts_with_warning(run(project), "format version 99")
    for command in ("status", "gc"):
        refused = run(project, command=command)
        assert (refused.exit_code, "upgrade assay" in refused.stderr) == (2, True)
    assert contents(project / ".assay") == before


@pytest.mark.usefixtures("two_cases")
@pytest.mark.parametrize("damage", ["overwritten", "cut short", "bad rows"])
def test_a_damaged_workspace_is_named_with_its_remedy(project, damage):
    run(project)
    if damage == "bad rows":
        query(project, "UPDATE suites SET suite = '{', specs = '[{'")
    else:
        project.write(DATABASE, b"junk" * 999 if damage == "overwritten" else (project / DATABASE).read_bytes()[:5000])

    assert_verdicts_with_warning(run(project), "delete the folder")
    refused = run(project, command="status")
    assert (refused.exit_code, "damaged" in refused.stderr) == (2, True)


@pytest.mark.usefixtures("two_cases")
def test_damaged_specs_are_named_by_the_commands_that_read_them(project):
    run(project)
    query(project, "UPDATE suites SET specs = '[{'")

    assert_verdicts_with_warning(run(project), "delete the folder")
    for refused in (run(project, "--cached"), run(project, command="info")):
        assert (refused.exit_code, "damaged" in refused.stderr) == (2, True)


def test_simultaneous_runs_share_a_workspace_from_its_creation_on(project):
    project.write("assay.toml", "keep_runs = 0")
    for side in "abc":
        meet = {"sh": f"touch mine; mark {side}; await a; await b; await c; [ -e mine ]", "directory": f"d/{side}"}
        write_cases(project, f"{side}.toy", **{side: meet}, **{f"{side}{n}": "true" for n in range(20)})

    results = [started.finish() for started in [start(project, f"{side}.toy") for side in "abc"]]

    assert [(result.exit_code, result.stderr) for result in results] == [(0, "")] * 3
    assert list(stored(project).values()) == ["pass"] * 63
    assert all((project / f"TestResults/d/{side}/mine").exists() for side in "abc")


def test_gc_spares_a_run_that_is_still_going(project):
    write_cases(project, a={"sh": "touch mine; mark running; await go; [ -e mine ]", "directory": "a"})
    started = start(project)
    wait_until((project / "running").exists)

    assert project.assay("gc", "--keep", 0).exit_code == 0
    project.write("go", "")

    assert started.finish().statuses == stored(project) == {"a": "pass"}


@pytest.mark.parametrize("read_only", [False, True])
def test_a_killed_run_leaves_its_unfinished_cases_not_run_even_if_they_once_passed(project, read_only):
    prefix = after_mounting(project, READ_ONLY) if read_only else ()
    write_cases(project, a="true", b={"sh": "[ ! -e hang ] || { mark running; sleep 300; }", "after": ["a"]})
    assert run(project).exit_code == 0
    project.write("hang", "")
    started = start(project)
    wait_until(lambda: (project / "running").exists() and stored(project)["a"] == "pass")

    started.process.kill()
    started.finish()

    assert stored(project, prefix=prefix) == {"a": "pass", "b": "not_run"}
    (project / "hang").unlink()
    assert run(project, "--only", "not_run").statuses == {"b": "pass"}


@pytest.mark.usefixtures("two_cases")
def test_a_read_only_checkout_still_gives_verdicts_and_its_history(project):
    read_only = after_mounting(project, READ_ONLY)

    assert_verdicts_with_warning(run(project, prefix=read_only), "ead-only")
    run(project)
    assert_verdicts_with_warning(run(project, prefix=read_only), "ead-only")
    assert stored(project, prefix=read_only) == VERDICTS
    assert run(project, "--only", "failed", prefix=read_only).statuses == {"bad": "fail"}


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_full_disk_still_gives_verdicts(project, when):
    fill = "cat /dev/zero > .assay/filler 2>/dev/null || true"
    write_cases(project, good=fill, bad={"sh": "exit 1", "after": ["good"]})
    mount = "mkdir .assay; mount -t tmpfs -o size=512k none .assay"

    result = run(project, prefix=after_mounting(project, f"{mount}; {fill}" if when == "before" else mount))

    assert_verdicts_with_warning(result, "the disk is full")


def test_old_runs_are_pruned_but_for_what_latest_results_point_to(project):
    project.write("assay.toml", "keep_runs = 2")
    write_cases(project, **{name: {"sh": "echo $ROUND > round", "directory": name} for name in ("once", "often")})
    write_cases(project, "doomed.toy", doomed={"directory": "doomed"})

    def rounds():
        return sorted(
            (path.parent.name, path.read_text().strip()) for path in project.root.glob(".assay/runs/*/*/round")
        )

    run(project, env={"ROUND": "0"})
    for number in "123":
        run(project, "-k", "often", env={"ROUND": number})
    assert rounds() == [("often", "2"), ("often", "3"), ("once", "0")]

    (project / "doomed.toy").unlink()
    assert project.assay("gc").exit_code == 0

    assert rounds() == [("often", "3"), ("once", "0")]
    assert query(project, "SELECT count(*) FROM results") == [(2,)]
    assert stored(project) == {"once": "pass", "often": "pass"}
    assert sorted(os.listdir(project / "TestResults")) == [".gitignore", "often", "once"]
    assert project.lines("TestResults/often/round") == ["3"]


@pytest.mark.usefixtures("two_cases")
def test_the_workspace_can_be_moved(project):
    elsewhere = ("--workspace", project.scratch / "else where")

    run(project, *elsewhere)

    assert not (project / ".assay").exists()
    assert project.lines("TestResults/good/file") == ["made"]
    assert stored(project, *elsewhere) == VERDICTS
    assert set(stored(project).values()) == {"not_run"}


@pytest.mark.usefixtures("two_cases")
def test_cached_runs_the_stored_specs_without_searching(project):
    assert run(project, "--cached").exit_code == 2
    run(project)
    write_cases(project, "new.toy", new="true")

    assert run(project, "--cached").statuses == VERDICTS


def test_the_view_spares_the_users_files_and_no_case_works_outside_the_run(project):
    write_cases(project, first={"directory": "first"})
    run(project)
    project.write("TestResults/mine/notes", "keep")
    (project / "TestResults/linked").symlink_to("mine")
    climbs = {"sh": "touch file", "directory": "../../../out"}
    write_cases(project, mine={"directory": "mine"}, linked={"directory": "linked"}, climbs=climbs)

    assert run(project).exit_code == 0

    assert os.readlink(project / "TestResults/linked") == "mine"
    assert project.lines("TestResults/mine/notes") == ["keep"]
    assert (project / "TestResults/out/file").resolve().is_relative_to(project / ".assay/runs")


@pytest.mark.parametrize("theirs", ["TestResults/results.trx", "TestResults"])
def test_the_view_is_not_put_in_somebody_elses_folder(project, theirs):
    project.write(theirs, "keep")
    write_cases(project, one={"directory": "one"})

    result = run(project)

    assert result.exit_code == 0
    assert "assay did not make it" in result.output
    assert not os.path.lexists(project / "TestResults/one")
    assert project.assay("rm").exit_code == 0
    assert project.lines(theirs) == ["keep"]


def test_environment_values_are_never_stored(project):
    project.write("assay.toml", '[targets.x]\nenv = { B = "hunter2-target" }')
    write_cases(project, a={"sh": '[ "${#A} ${#B} ${#C}" = "12 14 13" ]', "env": {"A": "hunter2-spec"}})

    for flags in ((), ("--cached",)):
        result = run(project, "--target", "x", *flags, env={"C": "hunter2-shell"})
        assert result.exit_code == 0
        assert "hunter2" not in result.output + str(result.report)
    assert not any(b"hunter2" in data for data in contents(project / ".assay").values())
