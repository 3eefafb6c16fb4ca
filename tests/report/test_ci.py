"""What CI servers read: JUnit, the event stream, and GitHub's summary and annotations."""

import json
import re
import sys
from xml.etree import ElementTree

from harness import wait_until
from junit_schema import junit_schema

SHAKY = '[ -e "$PROJECT/once" ] && exec cat "$1"; touch "$PROJECT/once"; echo 0'
COMMANDS = (
    r"printf '::stop-commands::x\n ::warning::y\r::notice::z\342\200\250::debug::w a ##[error]b 5%%0A\n' >&2; exit 1"
)


def on_github(project):
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(project.scratch),
        "GITHUB_STEP_SUMMARY": str(project / "summary.md"),
    }


def commands_in(text):
    return [line for line in re.split("[\r\n]", text) if line.lstrip().startswith("::") or "##[" in line]


def test_junit_is_valid_whatever_was_printed_and_marks_flaky_passes(project):
    project.write("bytes", bytes(range(256)) + "\ufffe\uffff]]>\n::x ##[y".encode() + b"\xed\xa0\x80")
    project.suite("noisy\x01\udcff", run='cat "$PROJECT/bytes" | tee /dev/stderr')
    project.suite("shaky", run=SHAKY)
    project.suite("invalid", config="timeout=0")

    project.assay("run", "--retries", "1", "--report", "junit=out.xml")

    text = (project / "out.xml").read_text()
    junit_schema().validate(text)
    assert not junit_schema().is_valid(text.replace("flakyFailure", "flaky"))
    root = ElementTree.fromstring(text)
    assert [child.tag for child in root.find(".//testcase[@name='shaky/one']")] == ["flakyFailure"]
    assert "\n::x ##[y" in root.find(".//system-err").text
    assert commands_in(text) == []


def test_events_arrive_while_the_run_goes(project):
    project.suite("slow", run='until [ -e "$PROJECT/go" ]; do sleep 0.02; done; cat "$1"')
    started = project.start("run", "--report", "events=out/e.jsonl")

    early = wait_until(lambda: len(lines := project.lines("out/e.jsonl")) == 2 and lines)
    (project / "go").touch()
    started.finish()

    assert [json.loads(line)["event"] for line in early] == ["run_started", "case_started"]
    assert [json.loads(line)["event"] for line in project.lines("out/e.jsonl")[2:]] == ["case_finished", "run_finished"]


def test_events_on_stdout_tell_of_attempts_and_errors_and_come_alone(project):
    project.suite("shaky", run=SHAKY)
    project.suite("invalid", config="timeout=0")

    run = project.assay("run", "--retries", "1", "--report", "events=-", env=on_github(project))

    events = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(event["schema"], event["event"], event.get("attempt"), event.get("final")) for event in events] == [
        (1, "run_started", None, None),
        (1, "error", None, None),
        (1, "case_started", 1, None),
        (1, "case_finished", 1, False),
        (1, "case_started", 2, None),
        (1, "case_finished", 2, True),
        (1, "run_finished", None, None),
    ]
    assert events[-1]["exit_code"] == run.exit_code == 2
    assert "::error file=project/invalid/.tc-config,line=1," in run.stderr
    assert len(project.assay("report", "--report", "events=-").stdout.splitlines()) == len(events)
    assert "both go to stdout" in project.assay("run", "--report", "events=-", "--output", "json").stderr


def test_a_stream_that_cannot_be_written_fails_the_run_and_its_stored_report(project):
    project.suite("s")

    assert project.assay("run", "--report", "events=/dev/full").exit_code == 2
    assert project.assay("report").exit_code == 2


def test_only_our_annotations_are_commands(project):
    project.suite("::a,b##[c]", run=COMMANDS)
    project.write("summary.md", "earlier")

    run = project.assay("run", env=on_github(project))

    (annotation,) = commands_in(run.output)
    _, head, message = annotation.split("::", 2)
    assert head.startswith("error file=project/%3A%3Aa%2Cb##\\[c]/data/one/expected.json,title=")
    assert ("5%250A" in message, "%0A" in message, "##[" in annotation) == (True, True, False)
    assert project.lines("summary.md")[:3] == ["earlier", "", "## ❌ assay: failure"]
    for words in ("list", "status", "report", "report --report json=-", "report --report markdown=-", "log ."):
        assert commands_in(project.assay(*words.split()).output) == []


def test_annotations_and_the_summary_stay_within_githubs_limits(project):
    project.suite("s", scenarios={f"c{n}": (1, 2) for n in range(14)})
    project.write("summary.md", "x" * ((1 << 20) - 1000))

    run = project.assay("run", env=on_github(project))

    annotations = commands_in(run.stdout)
    assert (len(annotations), annotations[-1]) == (10, "::error title=assay::and 5 more")
    assert (project / "summary.md").stat().st_size <= 1 << 20
    assert "lack of room" in project.lines("summary.md")[-1]


def test_a_plain_run_imports_no_other_report(project):
    project.suite("s")

    imported = project.assay("run", prefix=[sys.executable, "-X", "importtime"]).stderr

    assert "assay.report.terminal" in imported
    assert not re.search(r"assay\.report\.(html|markdown|junit|github|event_stream|merging)|xml", imported)
