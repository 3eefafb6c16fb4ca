"""What passes and what does not, what a failure says, and what `--update` writes."""

import re
import subprocess

import pytest

from harness import require
from peers import peer


def session(*lines):
    return "".join(f"  {line}\n" for line in lines).encode(errors="surrogateescape")


AS_IN_PRYSK = {
    "state": ("pass", session("$ f() {", "> echo $x", "> }", "$ x=1; alias g=f", "$ g", "1")),
    "wrong": ("fail", session("$ echo a", "b")),
    "extra": ("fail", session("$ echo a")),
    "missing": ("fail", session("$ true", "a")),
    "stderr": ("pass", session("$ echo a; echo b >&2; echo c", "a", "b", "c")),
    "status": ("pass", session("$ (exit 3)", "[3]", "$ false", r"\[\d\] (re)", "$ (exit 80)", "[80]")),
    "other-status": ("fail", session("$ (exit 3)", "[2]")),
    "unexpected-status": ("fail", session("$ false", "$ true")),
    "re": ("pass", session("$ echo abc12", r"[a-c]+\d+ (re)", "$ echo '+ (re)'", "+ (re)")),
    "re-of-a-part": ("fail", session("$ echo abc", "ab (re)")),
    "bad-re": ("fail", session("$ echo a", "( (re)")),
    "glob": ("pass", session("$ echo 'a*b[c]de'", r"a\*?[c]* (glob)")),
    "escaped-glob": ("fail", session("$ echo ab", r"a\* (glob)")),
    "esc": ("pass", session(r"$ printf 'a\tb\377\\\n\303\251\n'", r"a\tb\xff\\ (esc)", r"\xc3\xa9 (esc)")),
    "wrong-esc": ("fail", session(r"$ printf '\001\n'", r"\x02 (esc)")),
    "returns": ("pass", session(r"$ printf 'a\rb\r\n'", r"a\r (no-eol) (esc)", r"b\r (esc)")),
    "raw-bytes": ("pass", session("$ echo é\udcff", "é\udcff")),
    "no-eol": ("pass", session("$ printf a", "a (no-eol)")),
    "lacks-eol": ("fail", session("$ printf a", "a")),
    "crlf": ("pass", b"  $ echo a\r\n  a\r\n"),
    "last-line-open": ("pass", b"  $ echo a\n  a"),
    "skip": ("skip", session("$ exit 80", "$ false")),
    "empty": ("skip", b""),
    "last-exit": ("pass", session("$ true", "$ exit")),
    "set-e": ("fail", session("$ set -e", "$ false", "[1]", "$ true")),
    "trap": ("fail", session("$ trap 'echo bye' EXIT")),
    "variables": (
        "pass",
        session(
            '$ echo "$LANG $LC_ALL $LANGUAGE $TZ $COLUMNS <$CDPATH> $TESTFILE $TESTSHELL $TMP/a"; ls; pwd',
            "C C C GMT 80 <> variables.t /bin/sh $TMPDIR/a",
            "*/prysk-tests-*/variables.t (glob)",
            '$ test -f "$TESTDIR/$TESTFILE" && test "$PRYSK_TEMP/tmp" = "$TMPDIR"',
        ),
    ),
}
# prysk passes each of these.
STRICTER = {
    "early-exit": ("fail", session("$ exit 0", "$ false")),
    "exit-status": ("fail", session("$ exit 3")),
    "redirected": ("fail", session("$ exec >/dev/null", "$ true")),
    "killed": ("fail", session("$ kill -9 $$")),
    "open-here-document": ("fail", session("$ cat > file <<EOF", "> text")),
    "glob-for-a-status": ("fail", session("$ false", "* (glob)")),
    "alternative": ("fail", session("$ echo abc", "a|x (re)")),
    "prose": ("skip", b"Nothing yet.\n"),
}


def write_all(project, files):
    for name, (_, content) in files.items():
        project.write(f"{name}.t", content)
    return {name: status for name, (status, _) in files.items()}


def test_each_file_gets_its_verdict(project):
    expected = write_all(project, AS_IN_PRYSK | STRICTER)

    run = project.assay("run", env={"TZ": "Asia/Tokyo", "CDPATH": "/"})

    assert run.statuses == expected
    assert "the shell exited with status 0 before the end of the file, at line 1" in run.case("early-exit")["reason"]
    assert "SIGKILL" in run.case("killed")["reason"]


@pytest.mark.long
def test_prysk_agrees_except_where_assay_is_stricter(project):
    expected = write_all(project, AS_IN_PRYSK) | dict.fromkeys(write_all(project, STRICTER), "pass")

    said = subprocess.run([peer("prysk") / "prysk", "-qv", "."], cwd=project.root, capture_output=True, text=True)

    assert dict(re.findall(r"(?m)^(\S+)\.t: (pass|fail|skip)", said.stdout.replace(": empty", ": skip"))) == expected


def test_a_command_that_swallows_the_script_fails_and_a_daemon_is_ended(project):
    project.write("reads.t", session("$ cat > /dev/null", "$ false"))
    project.write("daemon.t", session("$ sleep 600 &", "$ echo a", "a"))
    project.write("long.t", session(*["$ seq 2", "1", "2", "$ : " + "x" * 2000] * 100))

    run = project.assay("run", "--cram-shell", require("bash"))

    assert run.statuses == {"reads": "fail", "daemon": "pass", "long": "pass"}
    assert "reads stdin" in run.case("reads")["reason"]
    assert "leaked" in run.output
    assert project.surviving_processes() == []


def test_a_failure_is_a_diff_at_its_line_and_one_fault_is_one_cause(project):
    project.script("greet", 'echo "Hi, $1"; echo 12')
    for name in ("Ada", "Bob"):
        project.write(f"{name}.t", b"Prose.\n\n" + session(f"$ $TESTDIR/greet {name}", f"Hello, {name}", r"\d+ (re)"))
    project.write("other.t", session("$ $TESTDIR/greet Cy; false", "Hi, Cy", "12"))

    run = project.assay("run")

    (difference,) = run.case("Ada")["differences"]
    assert difference["path"] == "Ada.t:3"
    assert difference["diff"] == "@@ -3 +3 @@\n $ $TESTDIR/greet Ada\n-Hello, Ada\n+Hi, Ada\n \\d+ (re)"
    assert "2 cases: greet: printed 'Hi,' in place of 'Hello,'" in run.stdout
    assert "1 case: greet: exited with status 1" in run.stdout


def test_update_keeps_what_holds_and_writes_what_then_passes(project):
    command = r"$ printf 'new\nid 7\nab\nend\n'; false"
    awkward = r"$ printf '> a\n$ b\n.* (re)\n\n\377\tz'"
    changes = {
        "patterns": (
            b"Top \xff\n" + session(command, r"id \d+ (re)", "x* (glob)", "e?d (glob)") + b"\nEnd",
            b"Top \xff\n" + session(command, "new", r"id \d+ (re)", "ab", "e?d (glob)", "[1]") + b"\nEnd",
        ),
        "awkward": (
            session(awkward),
            session(awkward, r"\x3e a (esc)", r"\x24 b (esc)", ".* (re) (esc)", "", r"\xff\tz (no-eol) (esc)"),
        ),
        "windows": (b"\xef\xbb\xbf  $ true\r\n  a\r\n  $ echo b", b"\xef\xbb\xbf  $ true\r\n  $ echo b\r\n  b\r\n"),
        "wide": ("  $ echo é\n".encode("utf-16"), "  $ echo é\n  é\n".encode("utf-16")),
    }
    for name, (before, _) in changes.items():
        project.write(f"{name}.t", before)

    assert project.assay("run", "--update").exit_code == 0

    assert {name: (project / f"{name}.t").read_bytes() for name in changes} == {n: c[1] for n, c in changes.items()}
    assert project.assay("run").statuses == dict.fromkeys(changes, "pass")


def test_update_records_no_crash_timeout_or_secret(project):
    files = {
        "crash": ("fail", session("$ echo a", "$ sh -c 'kill -SEGV $$'")),
        "absent": ("fail", session("$ no-such-program")),
        "early": ("fail", session("$ echo a", "$ exit", "$ echo b", "b")),
        "slow": ("timeout", session("$ echo a", "$ sleep 600")),
        "secret": ("error", session("$ echo $API_TOKEN")),
        "flood": ("error", session("$ yes")),
    }
    expected = write_all(project, files)
    project.write("saved.t", session('$ echo a; echo Edited. >> "$TESTDIR/saved.t"'))

    run = project.assay("run", "--update", "--timeout", "5", env={"API_TOKEN": "k3Jx9QzL7mWp2Rt8"})

    assert run.statuses == expected | {"saved": "error", "absent": "error"}
    assert all((project / f"{name}.t").read_bytes() == content for name, (_, content) in files.items())
    assert project.lines("saved.t")[1:] == ["Edited."]
    assert "| $ sleep 600" in run.stdout
    assert "k3Jx9QzL7mWp2Rt8" not in run.output


def test_a_glob_of_many_stars_gives_its_verdict(project):
    project.write("stars.t", session("$ printf '%0200d\\n' 0", "*0" * 20 + "1 (glob)"))

    assert project.assay("run").statuses == {"stars": "fail"}


def test_update_records_no_new_report_of_a_crash(project):
    files = {
        "traceback": ("fail", session("$ python3 -c 1/0", "1")),
        "pipeline": ("fail", session("$ sh -c 'kill -SEGV $$' | cat", "a")),
        "meant": ("pass", session("$ echo Segmentation fault; echo b", "Segmentation fault", "a")),
    }
    expected = write_all(project, files)

    assert project.assay("run", "--update").statuses == expected
    for name in ("traceback", "pipeline"):
        assert (project / f"{name}.t").read_bytes() == files[name][1]


def test_recorded_output_that_looks_like_a_status_does_not_excuse_a_failure(project):
    project.script("tool", "echo '[1]'")
    project.write("it.t", session('$ "$TESTDIR/tool"'))
    project.assay("run", "--update")
    assert project.assay("run").statuses == {"it": "pass"}

    project.script("tool", "exit 1")

    assert project.assay("run").statuses == {"it": "fail"}


def test_update_says_when_it_records_a_failure(project):
    project.write("bad.t", session("$ echo 'a|b' | sh -c 'echo no font; exit 1'", "$ false"))
    project.write("known.t", session("$ echo new; false", "old", "[1]"))

    run = project.assay("run", "--update")

    said = run.stdout + run.stderr
    assert "recorded a command that fails (and 1 more): sh exited with status 1: no font" in said
    assert "fails: echo" not in said


def test_three_wrong_numbers_are_three_causes(project):
    lines = {"sum": "sum: {}", "count": "the file has {} lines", "price": "price = {} EUR"}
    branches = "".join(f'{name}) echo "{line.format("$(($2 + 1))")}";; ' for name, line in lines.items())
    project.script("tool", f"case $1 in {branches}esac")
    for name, line in lines.items():
        for number in (1, 2, 3):
            project.write(f"{name}{number}.t", session(f"$ $TESTDIR/tool {name} {number}", line.format(number)))

    run = project.assay("run")

    assert "3 causes of 9 bad cases" in run.stdout
    assert run.stdout.count(" 3 cases: tool: ") == 3


def test_no_known_failure_excuses_a_missing_program(project):
    project.write("assay.toml", '[targets.t]\nknown_failures = "known"\nenv = {A = "1"}\n')
    project.write("known", "error: *\n")
    project.write("missing.t", session("$ no-such-tool --version", "1.0"))
    project.write("wrong.t", session("$ echo 2.0", "1.0"))

    assert project.assay("run", "--target", "t").statuses == {"missing": "error", "wrong": "xfail"}


def test_a_command_that_is_indented_too_little_is_an_error(project):
    project.write("a.t", session("$ true") + b"\n $ false\n")

    run = project.assay("run")

    assert (run.exit_code, "error: a.t:3: this command is not run" in run.stderr) == (2, True)


def test_recording_the_projects_own_path_earns_a_warning(project):
    project.write("a.t", session('$ echo "$TESTDIR/x"'))

    assert "recorded the project's own path below line 1" in project.assay("run", "--update").output
