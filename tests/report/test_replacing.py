"""What a report or an archive may replace, and when."""

import subprocess
import tarfile

import pytest

KINDS = ("html", "markdown", "junit", "json", "events")
EVERY_OUTPUT = [word for kind in KINDS for word in ("--report", f"{kind}=out.{kind}")] + ["--archive", "out.tgz"]


def outputs(project):
    return {path.name: path.read_bytes() for path in project.root.glob("out.*")}


@pytest.mark.parametrize(
    "words",
    [
        *(("run", "--report", f"{kind}=mine") for kind in KINDS),
        ("run", "--report", "json=link"),
        ("run", "--archive", "mine"),
        ("run", "--archive", "link"),
        ("report", "--report", "junit=mine"),
        ("report", "json", "-o", "mine"),
    ],
    ids=" ".join,
)
def test_a_file_of_the_users_is_refused_and_kept(project, words):
    project.suite("s")
    project.write("mine", '{"mine": 1}')
    (project / "link").symlink_to("mine")
    if words[0] == "report":
        project.assay("run")

    run = project.assay(*words)

    assert (run.exit_code, "so it is not replaced" in run.stderr) == (2, True)
    assert (project / "mine").read_text() == '{"mine": 1}'


def test_an_archive_that_tar_made_is_kept(project):
    project.suite("s")
    subprocess.run(["tar", "czf", "sources.tgz", "s/run"], cwd=project.root, check=True)

    assert project.assay("run", "--archive", "sources.tgz").exit_code == 2
    with tarfile.open(project / "sources.tgz") as archive:
        assert archive.getnames() == ["s/run"]


def test_each_output_replaces_an_empty_file_and_then_its_own_kind_but_no_other(project):
    project.write("a.pyt", "print(1)")
    for name in (*KINDS, "tgz"):
        project.write(f"out.{name}", "")
    assert project.assay("run", *EVERY_OUTPUT).exit_code == 0
    first = outputs(project)
    project.write("a.pyt", "if __name__ == '__main__': raise SystemExit('broken')")

    assert project.assay("run", *EVERY_OUTPUT).exit_code == 1

    assert all(first[name] and content != first[name] for name, content in outputs(project).items())
    assert (project / "out.events").read_text().count("run_started") == 1
    assert project.assay("run", "--report", "junit=out.json").exit_code == 2


def test_a_refused_command_touches_no_earlier_output(project):
    project.suite("s")
    project.assay("run", *EVERY_OUTPUT)
    before = outputs(project)

    for words in (["run", "mistyped"], ["run", "--target", "typo"]):
        assert project.assay(*words, *EVERY_OUTPUT).exit_code == 2
    assert project.assay("report", "7", "--report", "junit=out.junit").exit_code == 2

    assert (len(before), outputs(project)) == (6, before)


def test_no_earlier_output_is_there_while_cases_run(project):
    project.suite("s")
    project.assay("run", *EVERY_OUTPUT)
    project.suite("s", 'ls "$PROJECT" > "$PROJECT/seen"; cat')

    project.assay("run", *EVERY_OUTPUT)

    assert [name for name in project.lines("seen") if name.startswith("out.")] == ["out.events"]


def test_a_file_that_is_saved_during_the_run_is_kept(project):
    project.suite("s", 'echo mine | tee "$PROJECT/notes.md" > "$PROJECT/a.tgz"; cat')

    run = project.assay("run", "--report", "markdown=notes.md", "--archive", "a.tgz")

    assert (run.exit_code, project.lines("notes.md"), project.lines("a.tgz")) == (2, ["mine"], ["mine"])


def test_events_on_stdout_add_to_the_log_that_it_leads_to(project):
    project.suite("s")
    with project.write("log", "earlier\n").open("a") as log:
        assert project.assay("run", "--report", "events=/dev/stdout", stdout=log).exit_code == 0

    assert (project.lines("log")[0], "run_finished" in project.lines("log")[-1]) == ("earlier", True)


def test_new_with_force_replaces_only_the_files_of_a_test(project):
    project.write("library/README.md", "mine")
    project.write("shared-runner", "mine")
    project.suite("linked")
    (project / "linked/run").unlink()
    (project / "linked/run").symlink_to("../shared-runner")

    assert [project.assay("new", name, "--force").exit_code for name in ("library", "linked")] == [2, 2]
    assert project.lines("library/README.md") == project.lines("shared-runner") == ["mine"]
    assert not (project / "library/run").exists()
