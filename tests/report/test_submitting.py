"""`assay submit`, against listeners on loopback."""

import hashlib
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml

from harness import REPOSITORY, require
from report.dashboards import cases_in, listening, measured, schema, statuses_in

TOKEN = "s3cr3t-t0ken-0123456789"
SITE = '<Site Name="s" BuildName="b" BuildStamp="20260131-0100-Nightly"/>'
CTEST_FILE = """
    add_test(good echo [[<CTestMeasurement type="numeric/double" name="gflops">1.5</CTestMeasurement>]])
    set_tests_properties(good PROPERTIES LABELS "fast;mpi" ATTACHED_FILES "@/mesh.txt")
    add_test(bad false)
    add_test(skipped false)
    set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 1)
    add_test(off false)
    set_tests_properties(off PROPERTIES DISABLED 1)
"""


@pytest.fixture
def server(project):
    ours = ("CDASH_", "GITLAB_", "ACCESS_TOKEN")
    project.env = {name: value for name, value in project.env.items() if not name.startswith(ours)}
    project.env["no_proxy"] = "*"
    with listening() as listener:
        yield listener


def in_a_pipeline(server):
    return {
        "CI_API_V4_URL": f"{server.url}/api/v4",
        "CI_PROJECT_ID": "7",
        "CI_MERGE_REQUEST_IID": "12",
        "CI_JOB_NAME": "linux",
        "GITLAB_ACCESS_TOKEN": TOKEN,
    }


def test_the_upload_is_that_of_ctest(project, server):
    url = f"{server.url}/cdash/submit.php?project=My%20Project"
    project.write("CTestTestfile.cmake", CTEST_FILE.replace("@", str(project.root)))
    project.write("mesh.txt", "cells")
    settings = f"Site: my site\nBuildName: g++ [13]\nSubmitURL: {url}\nBuildDirectory: {project.root}\n"
    project.write("DartConfiguration.tcl", settings)
    ctest = [require("ctest"), "-T", "Test", "-T", "Submit", "-Q"]
    subprocess.run(ctest, cwd=project.root, env=project.env, timeout=60, check=False)
    theirs, server.heard = server.heard, []
    (their_file,) = project.root.glob("Testing/*/Test.xml")

    project.assay("run", "--report", "cdash=out", env={"CDASH_BUILD_FILE": str(their_file)})
    submitted = project.assay("submit", "cdash", "out", "--url", url)

    assert (submitted.exit_code, submitted.stdout) == (0, f"{server.url}/cdash/buildSummary.php?buildid=42\n")
    assert len(theirs) == 2
    for our, their in zip(server.heard, theirs, strict=True):
        assert (our.method, our.path) == (their.method, their.path)
        assert our.headers["Content-Type"] == their.headers["Content-Type"]
        assert our.query == {**their.query, "MD5": hashlib.md5(our.body).hexdigest()}
        assert their.query["MD5"] == hashlib.md5(their.body).hexdigest()
    test, done = (heard.body for heard in server.heard)
    assert statuses_in(test) == statuses_in(theirs[0].body)
    assert ElementTree.fromstring(done).findtext("buildId") == "42"

    def shown(document):
        cases = cases_in(document)
        good, bad, off = (measured(cases[name]) for name in ("good", "bad", "off"))
        labels = {label.text for label in cases["good"].iter("Label")} - {"ctest"}
        file = cases["good"].find("NamedMeasurement").attrib
        return labels, file, good["gflops"], bad["Exit Code"], bad["Exit Value"], off["Completion Status"]

    assert shown(test) == shown(theirs[0].body)
    schema("Test").validate(test.decode())
    schema("Done").validate(done.decode())


def test_the_token_is_sent_as_ctest_sends_it(project, server):
    project.write("Build.xml", SITE)
    url = f"{server.url}/submit.php?project=p"
    script = f"""
        set(CTEST_SOURCE_DIRECTORY "{project.root}")
        set(CTEST_BINARY_DIRECTORY "{project.root}")
        ctest_start(Experimental)
        ctest_submit(FILES "{project.root}/Build.xml" SUBMIT_URL "{url}" HTTPHEADER "Authorization: Bearer {TOKEN}")
    """
    subprocess.run([require("ctest"), "-S", project.write("s.cmake", script)], env=project.env, timeout=60, check=False)
    their = server.heard[0]
    server.heard.clear()

    project.assay("submit", "cdash", "Build.xml", "--no-done", env={"CDASH_URL": url, "CDASH_TOKEN": TOKEN + "\n"})

    (our,) = server.heard
    assert (our.headers["Authorization"], our.body) == (their.headers["Authorization"], their.body)


def test_a_refusal_or_a_redirect_fails_and_the_token_goes_nowhere_else(project, server):
    project.write("Build.xml", SITE)
    project.write("run.json", '{"schema": 1, "cases": [{"name": "a", "status": "pass"}]}')
    variables = {**in_a_pipeline(server), "CDASH_URL": server.url, "CDASH_PROJECT": "p", "CDASH_TOKEN": TOKEN}
    with listening() as elsewhere:
        answers = {
            "nothing was sent on": (307, "", {"Location": f"{elsewhere.url}/{TOKEN}"}),
            "status 403: bad ***": (403, f"bad {TOKEN}", {}),
            "Sign in": (200, "<html>Sign in</html>", {}),
        }
        for said, server.answer in answers.items():
            for command in (("cdash", "Build.xml"), ("gitlab-mr", "run.json")):
                run = project.assay("submit", *command, env=variables)
                assert (run.exit_code, run.stdout) == (2, "")
                assert said in run.stderr
                assert TOKEN not in run.stderr
    assert (len(server.heard), elsewhere.heard) == (6, [])


def test_nothing_is_sent_of_a_report_that_is_missing_or_cut_short(project, server):
    project.write("CDASH/Build.xml", SITE)
    project.write("cut.xml", SITE.replace("/>", "><Testing>"))
    command = ("submit", "cdash", "--url", server.url, "--project", "p")

    assert "holds no cdash report" in project.assay(*command).stderr
    assert "cut.xml:1: this is no whole XML file" in project.assay(*command, "CDASH/Build.xml", "cut.xml").stderr
    assert server.heard == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_a_token_goes_unencrypted_to_another_address_only_on_request(project):
    project.write("Build.xml", SITE)
    with listening("127.0.0.2") as other:
        command = ("submit", "cdash", "Build.xml", "--url", other.url, "--project", "p")

        assert "unencrypted" in project.assay(*command, env={"CDASH_TOKEN": TOKEN}).stderr
        assert other.heard == []
        assert project.assay(*command, "--allow-http", env={"CDASH_TOKEN": TOKEN}).exit_code == 0


def test_canarys_commands(project, server):
    project.write("a.pyt", "import canary\nprint(1)\n")
    project.assay("run")

    create = ("--site", "s", "--build=b", "--track", "Nightly", "-d", "xml")
    assert project.assay("report", "cdash", "create", *create).exit_code == 0
    page = project.assay("report", "cdash", "post", "--url", server.url, "--project", "p", "xml/Test.xml").stdout
    project.assay("report", "gitlab-mr", "create", "--cdash-url", page, env=in_a_pipeline(server))

    upload, note = server.heard
    assert (upload.query["site"], upload.query["build"], upload.query["stamp"][13:]) == ("s", "b", "-Nightly")
    assert statuses_in(upload.body) == {"a": "passed"}
    assert json.loads(note.body)["body"].startswith(f"Job `linux` passed. [CDash]({page.strip()})")


def test_a_reason_cannot_give_gitlab_a_command(project, server):
    case = {"name": "a", "status": "fail", "reason": f"no\n```\n/merge\n{TOKEN}"}
    project.write("run.json", json.dumps({"schema": 1, "cases": [case]}))

    project.assay("submit", "gitlab-mr", "run.json", env=in_a_pipeline(server))

    text = json.loads(server.heard[0].body)["body"]
    assert "/merge" in text
    assert "\n/" not in text
    assert TOKEN not in text


@pytest.mark.parametrize(("expected", "status", "word"), [({}, 0, "passed"), ({"a": 1}, 1, "failed")])
def test_the_gitlab_job_reports_a_run_and_ends_as_it_did(project, server, expected, status, word):
    job = yaml.safe_load((REPOSITORY / "examples/gitlab/.gitlab-ci.yml").read_text())["test"]
    project.suite("s", '[ -z "$CDASH_TOKEN$GITLAB_ACCESS_TOKEN" ] && cat "$1"', {"one": ({}, expected)})
    variables = {**in_a_pipeline(server), "CDASH_URL": server.url, "CDASH_PROJECT": "p", "CDASH_TOKEN": TOKEN}

    shell = ["sh", "-ec", "\n".join(job["script"])]
    done = subprocess.run(shell, cwd=project.root, env=project.env | variables, timeout=60, check=False)

    assert done.returncode == status
    upload, _, note = server.heard
    assert statuses_in(upload.body) == {"s/one": word}
    assert (note.path, note.headers["Authorization"]) == (
        "/api/v4/projects/7/merge_requests/12/notes",
        f"Bearer {TOKEN}",
    )
    assert json.loads(note.body)["body"].startswith(f"Job `linux` {word}. [CDash]({server.url}/buildSummary.php")
    assert (project / job["artifacts"]["reports"]["junit"]).exists()
