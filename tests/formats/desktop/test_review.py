"""Proposals, and `assay desktop review`."""

import os
import pty
import re

from formats.desktop.scripted_models import scripted_model
from formats.desktop.test_plans import GREET, PART, action, criterion, far, lessons_of, plan, typing, typist, with_model
from formats.desktop.test_running import FALSE, FAR, OK, TRUE, result_of, write

WORKED = "It worked"


def proposed(project, number, check=TRUE):
    name = write(project, number, GREET, criteria=[WORKED])
    return plan(project, name, action(GREET, typing("hi")), criterion(WORKED, check), version=2)


def review(project, *words):
    return project.assay("desktop", "review", *words)


def ids_in(listing):
    return re.findall(r"(?m)^ *([0-9a-f]{8})  ", listing.stdout)


def accepted(project, name):
    return [lesson["text"] for lesson in lessons_of(project, name) if "accepted" in lesson]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_proposal_blocks_until_it_is_accepted_and_an_edit_withdraws_that(project):
    far(project, more='known_failures = "known.txt"')
    name, listed, false = proposed(project, 1), proposed(project, 2), proposed(project, 3, FALSE)
    excused = proposed(project, 4, FALSE)
    project.write("known.txt", f"{listed}\n{excused}\n")

    run = project.assay(*FAR, "--report", "html=report.html")
    assert run.statuses == {name: "blocked", listed: "blocked", false: "fail", excused: "blocked"}
    assert "it would pass" in run.case(name, "far")["reason"]
    assert f"assay desktop review {name}.md" in run.case(name, "far")["reason"]
    assert result_of(project, name)["status"] == "BLOCKED"
    assert project.assay(*FAR, f"{name}.md", "--only", "not_pass").statuses == {name: "blocked"}

    listing = review(project, f"{name}.md")
    _, first, second = ids_in(listing)
    assert "text: hi" in listing.stdout
    assert all((project / path).is_file() for path in re.findall(r"picture +(.*)", listing.stdout) or ["none"])
    titles = [item["title"] for item in run.case(name, "far")["evidence"]]
    assert f"Proposal {second}  criterion: {WORKED}" in titles
    assert f"Proposal {second}" in (project / "report.html").read_text()

    # What was shown is no longer there.
    path = project / f"{name}.plan.yaml"
    edit(path, "text: hi", "text: ho")
    refused = review(project, "--accept", first, "--accept", second)
    assert (refused.exit_code, accepted(project, name)) == (2, [])

    assert review(project, "--accept", "all").exit_code == 0
    assert project.assay(*FAR).statuses == {name: "pass", listed: "fail", false: "fail", excused: "xfail"}

    edit(path, "text: ho", "text: hum")
    for suffix in (".md", ".plan.yaml"):
        edit(project / f"{listed}{suffix}", WORKED, "It broke")
    assert project.assay(*FAR, f"{name}.md", f"{listed}.md").statuses == {name: "blocked", listed: "blocked"}
    assert project.assay(*FAR, f"{name}.md", "--update").statuses == {name: "pass"}
    assert "nothing to review" in review(project, f"{name}.md").stdout


def test_a_terminal_is_asked_and_an_invalid_lesson_is_not_accepted(project):
    one_by_one, skipped, *rest = (proposed(project, number) for number in range(1, 5))
    ours, theirs = pty.openpty()
    started = project.start("desktop", "review", stdin=theirs, stdout=theirs)
    os.close(theirs)
    os.write(ours, b"o\na\nr\ns\ne\na\n")
    shown = b""
    while f"{rest[-1]}.md: 2 accepted".encode() not in shown:
        shown += os.read(ours, 4096)
    assert started.process.wait(60) == 0
    started.process.stderr.close()
    os.close(ours)

    assert [lesson["text"] for lesson in lessons_of(project, one_by_one)] == accepted(project, one_by_one) == [GREET]
    assert [accepted(project, name) for name in (skipped, *rest)] == [[], [GREET, WORKED], [GREET, WORKED]]

    empty = proposed(project, 5, "At least 0 windows are open")
    scenario_id = ids_in(review(project, f"{skipped}.md"))[0]
    run = review(project, "--accept", "all", "--reject", scenario_id)
    assert (run.exit_code, "it cannot fail" in run.stdout) == (2, True)
    assert (lessons_of(project, skipped), accepted(project, empty)) == ([], [GREET])


def test_a_trusted_model_needs_no_review_while_it_is_trusted_and_the_reports_say_so(project):
    far(project, 'trusted_models = ["scripted"]')
    name = write(project, 1, OK, GREET)
    # A plan of the last release stays accepted when it grows.
    old = plan(project, write(project, 2, GREET, PART), action(GREET, typing("hi")))
    with scripted_model(typist({GREET: "hello", PART: "bye"})) as served:
        run = project.assay(*FAR, *with_model(served))
    assert run.statuses == {name: "pass", old: "pass"}
    assert "trusts the model scripted" in run.output
    assert result_of(project, name)["trustedModels"] == ["scripted"]
    assert "the trusted model `scripted`" in (project / "results/latest/report.md").read_text()

    far(project, 'trusted_models = ["another"]')
    assert project.assay(*FAR).statuses == {name: "blocked", old: "blocked"}
    assert [each["text"] for each in result_of(project, old)["proposals"]] == [PART]
