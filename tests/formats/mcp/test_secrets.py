"""A secret is hidden wherever a test file sets it."""

import json

from formats.mcp.obliged import COMMAND, say, write_tests

PLACES = ("env", "flag", "file", "argument", "saved", "inherited")
SECRETS = {place: f"{number}Zx81Qp7{place}Lm3Vb{number}" for number, place in enumerate(PLACES)}


def echoing(place, **expect):
    """The secret comes back from a file, so that only its own place can have made it known."""
    return {"call": "cat", "args": {"path": f"../{place}"}, "expect": expect}


def cases_with(project, **expect):
    for place, secret in SECRETS.items():
        project.write(place, json.dumps({"value": secret}))
    steps = {place: [echoing(place, **expect)] for place in PLACES}
    steps["argument"][0]["args"]["password"] = SECRETS["argument"]
    steps["saved"][0]["save"] = {"token": "json.value"}
    tests = {place: {"steps": steps[place]} for place in PLACES}
    tests["env"]["server"] = {"env": {"API_KEY": SECRETS["env"]}}
    tests["flag"]["server"] = {"command": [*COMMAND, "--token", SECRETS["flag"]]}
    tests["file"]["files"] = {"config.json": {"client_secret": SECRETS["file"]}}
    write_tests(project, tests, "sub/t")
    project.env["GITHUB_TOKEN"] = SECRETS["inherited"]


def test_no_secret_reaches_a_report_or_the_workspace(project):
    cases_with(project, text="other")

    run = project.assay("run")

    assert list(run.statuses.values()) == ["fail"] * len(PLACES)
    stored = b"".join(path.read_bytes() for path in (project / ".assay").rglob("*") if path.is_file())
    shown = run.output + json.dumps(run.report) + stored.decode("latin-1")
    assert [place for place, secret in SECRETS.items() if secret in shown] == []


def test_no_secret_is_recorded(project):
    cases_with(project, snapshot=True)

    run = project.assay("run", "--update")

    assert ["holds a secret" in case["reason"] for case in run.report["cases"]] == [True] * len(PLACES)
    assert not (project / "sub/t.mcp.snap.json").exists()


def test_a_token_that_a_server_issues_is_neither_shown_nor_recorded(project):
    token = "9f8e7d6c5b4a39281706"
    write_tests(project, {"page": say(f'{{"nextPageToken": "x{token[::-1]}"}}', snapshot=True)}, "paging")
    write_tests(project, {"login": say(f'{{"access_token": "{token}"}}', snapshot=True)})

    run = project.assay("run", "--update")

    assert run.statuses == {"t/login": "error", "paging/page": "pass"}
    assert token not in run.output
    assert not (project / "t.mcp.snap.json").exists()
