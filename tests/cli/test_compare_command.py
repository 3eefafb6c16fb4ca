"""`assay compare`."""

import sys

import pytest

UUID = "123e4567-e89b-12d3-a456-426614174000"


def compare(project, expected, actual, *flags, suffix="txt", **options):
    project.write(f"e.{suffix}", expected)
    project.write(f"a.{suffix}", actual)
    return project.assay("compare", f"e.{suffix}", f"a.{suffix}", *flags, **options)


def test_a_table_is_compared_with_patterns_and_a_tolerance(project):
    expected = "run <uuid> at <sha>\nx,1.000\ny,2.000\n".replace("\n", "\r\n").encode("utf-16")
    flags = "--relative-tolerance", "0.01", "--pattern", r"sha:\h+"

    same = compare(project, expected, f"run {UUID} at 0af\nx,1.001\ny,2\n", *flags, suffix="csv")
    other = compare(project, expected, f"run {UUID} at 0af\nx,1.001\ny,2.5\n", *flags, suffix="csv")

    assert (same.exit_code, same.output) == (0, "")
    assert other.exit_code == 1
    assert "line 3  2.5 is outside the tolerance of 2.000" in other.stdout
    assert "  |  x,1.001\n  | -y,2.000\n" in other.stdout


def test_json_comes_from_stdin(project):
    project.write("e.json", '{"a": [1, "<object>"], "b": "<array:1>"}')
    actual = project.write("out", '{"b": [0], "a": [{}, 1.05], "c": 1}')
    flags = "--subset", "--unordered-arrays", "--tolerance", "0.1"
    for given, code in ((flags, 0), (flags[1:], 1)):
        with actual.open() as stdin:
            assert project.assay("compare", "e.json", "-", *given, stdin=stdin).exit_code == code


def test_binary_files_are_compared_by_bytes(project):
    run = compare(project, b"\0<any>\r\n", b"\0<any>\n", suffix="bin")

    assert run.exit_code == 1
    assert "byte 7" in run.stdout
    assert '"0d 0a"' in run.stdout


def test_output_holds_no_controls_and_no_secrets(project):
    secret = "s3cr3t-0123456789abcdef"
    run = compare(project, b"a\n", b"\x1b[2J\xff " + secret.encode() + b"\n", env={"API_TOKEN": secret})

    assert run.exit_code == 1
    assert r"+\x1b[2J\xff " in run.stdout
    assert secret not in run.output


@pytest.mark.parametrize(
    ("suffix", "old", "actual", "new"),
    [
        ("txt", b"t <number>\r\na\r\n", b"t 5\n<any> \xff\n", b"t <number>\r\n<literal <any>> \xff\r\n"),
        ("json", b'{"t": "<number>"}', b'{"t":5,"a":"<array>"}', b'{"t": "<number>", "a": "<literal <array>>"}'),
        ("json", b'"<any>"', b"1", b"1\n"),
        ("bin", b"text", b"\0<any>", b"\0<any>"),
    ],
)
def test_update_records_what_then_matches(project, suffix, old, actual, new):
    assert compare(project, old, actual, "--update", suffix=suffix).stdout == f"updated e.{suffix}\n"
    assert (project / f"e.{suffix}").read_bytes() == new
    assert project.assay("compare", f"e.{suffix}", f"a.{suffix}").exit_code == 0


@pytest.mark.parametrize(
    ("expected", "actual", "flags", "words"),
    [
        ("<any>\n", "a\n", (), "checks nothing"),
        ("{mine", "1", ("--as", "json", "--update"), "e.txt:1"),
        ("1", "", ("--as", "json", "--update", "--diff-exit-code", "64"), "a.txt"),
        ("a", "b", ("--subset",), "for JSON"),
        ("1.0", "2.0", ("--tolerance", "inf"), "finite"),
        ("a", "b", ("--diff-exit-code", "0"), "0 means the same"),
    ],
)
def test_an_error_exits_with_2_and_changes_nothing(project, expected, actual, flags, words):
    run = compare(project, expected, actual, *flags)

    assert run.exit_code == 2
    assert words in run.stderr
    assert (project / "e.txt").read_text() == expected


def test_a_canary_script_gets_the_status_diff(project):
    gold = project.write("gold.txt", "energy 1.0000D+00\n")
    script = f"""
        import subprocess, sys
        import canary

        canary.directives.parameterize("energy", ["1.0001", "1.5"])

        if __name__ == "__main__":
            with open("out.txt", "w") as out:
                print("energy", canary.get_instance().parameters.energy, file=out)
            flags = ["--tolerance", "0.001", "--diff-exit-code", "64"]
            sys.exit(subprocess.call([{sys.executable!r}, "-m", "assay", "compare", {str(gold)!r}, "out.txt", *flags]))
    """
    project.write("sim.pyt", script)

    run = project.assay("run", "sim.pyt")

    assert run.statuses == {"sim.energy=1.0001": "pass", "sim.energy=1.5": "diff"}
    assert "1.5 is outside the tolerance" in run.stdout
