"""Scenarios for an ordinary command-line tool: exit codes, text, stderr, arguments and files."""

import json

# Its first argument is a script, so each scenario decides what the program does.
SHELL = "command = sh -c\n"


def scenarios(project, suite, **files_by_scenario):
    for scenario, files in files_by_scenario.items():
        for name, content in files.items():
            project.write(f"{suite}/data/{scenario}/{name}", content.encode() if isinstance(content, str) else content)


def does(script, **files):
    """A scenario of a SHELL suite. In a file's name, the first `_` stands for a dot and `__` for a slash."""
    named = {name.replace("__", "/").replace("_", ".", 1): content for name, content in files.items()}
    return {"input.args": "'" + script.replace("'", "'\\''") + "'", **named}


def files_of(folder):
    found = (path for path in folder.rglob("expected*") for path in (path, *path.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def test_each_part_of_an_answer_is_checked(project):
    project.write("s/.tc-config", SHELL)
    right = {
        "text": does("echo id 42; echo done", expected_txt="id <number>\ndone\n"),
        "silent": does("true", expected_txt=""),
        "stdin": does("tr a-z A-Z", input_txt="not json\r\n", expected_txt="NOT JSON\r\n"),
        "exit": does("exit 3", expected_exit="3\n"),
        "nonzero": does("echo '{}'; exit 9", expected_exit="nonzero", expected_json="{}"),
        "stderr": does("echo no such file >&2; exit 1", expected_exit="1", expected_err="no <string>\n"),
        "comments": {
            "input.args": "# It's a note.\n'printf %s, \"$@\"' sh \\\n a#b '#c\\\n' # and another\n",
            "expected.txt": "a#b,#c\\\n,",
        },
        "meant-traceback": does("echo Segmentation fault >&2; false", expected_exit="1"),
        "timeout-code": does("exit 124", expected_exit="124"),
        "files": does("cp a b; mkdir d; echo [1] >d/c.json", input_files__a="x\n", expected_files__b="x\n")
        | {"expected.files/d/c.json": '[ "<number>" ]'},
        "choice": does("echo b", expected_one_of__1="a\n", expected_one_of__2="b\n"),
        "windows": does(
            "echo é; exit 2", expected_txt="é\r\n".encode("utf-16"), expected_exit="2\r\n".encode("utf-16")
        ),
    }
    wrong = {
        "x-text": does("echo id x", expected_txt="id <number>\n"),
        "x-unsaid-stdout": does("echo usage; exit 3", expected_exit="3"),
        "x-exit": does("exit 4", expected_exit="3"),
        "x-nonzero": does("echo '{}'", expected_exit="nonzero", expected_json="{}"),
        "x-stderr": does("echo warning >&2", expected_txt="", expected_err=""),
        "x-file": does("echo y >b", expected_files__b="x\n"),
        "x-crlf": does(r"printf 'a,\r\n'", expected_txt="a,<string>\n"),
        "x-mark": does(r"printf '\357\273\277a'", expected_txt="a"),
        "x-utf-16": does(r"printf '\377\376a\0' >b", expected_files__b="a"),
        "x-no-file": does("true", expected_files__b="x\n"),
        "x-binary": does(r"printf 'a\0\n'", expected_txt=b"a\0\r\n"),
        "x-choice": does("echo c", expected_one_of__1="a\n", expected_one_of__2="b\n"),
    }
    broken = {
        "e-unsaid-exit": does("echo a; exit 1", expected_txt="a\n"),
        "e-signal": does("kill -SEGV $$", expected_exit="nonzero"),
        "e-signal-in-shell": does("sh -c 'kill -ABRT $$'; exit $?", expected_exit="any", expected_txt=""),
        "e-interrupted": does("exit 130", expected_exit="nonzero"),
        "e-traceback": does("python3 -c 1/0", expected_exit="nonzero"),
        "e-two-answers": does("echo 1", expected_json="1", expected_txt="2\n"),
        "e-misnamed-beside-json": does("echo 1", expected_json="1", expected_stderr="x"),
        "e-folder": does("touch a", expected_files__a="") | {"expected.files/d/.gitkeep": ""},
        "e-no-program": does("no-such-program", expected_exit="nonzero"),
        "e-no-module": does('python3 -c "import $(echo no)such"', expected_exit="1"),
        "e-bad-code": does("true", expected_exit="256"),
        "e-misnamed": does("true", expected_txt="", expected_stderr="x"),
        "e-notepad": does("echo 1", expected_json="1") | {"expected.exit.txt": "1"},
        "e-vacuous": does("echo a", expected_txt="<any>\n"),
        "e-no-expectation": does("true"),
        "e-no-files": does("true", expected_txt="") | {"expected.files/.gitkeep": ""},
        "e-quote": {"input.args": "'open", "expected.txt": ""},
    }
    scenarios(project, "s", **right, **wrong, **broken)

    run = project.assay("run")

    statuses = dict.fromkeys(right, "pass") | dict.fromkeys(wrong, "fail") | dict.fromkeys(broken, "error")
    assert run.statuses == {f"s/{name}": status for name, status in statuses.items()}
    assert run.case("s/x-exit")["reason"] == "the runner exited with status 4, where 3 was expected"
    assert run.case("s/x-no-file")["reason"] == "the runner wrote no b"
    assert "did you mean 'expected.err'" in run.case("s/e-misnamed")["reason"]
    assert not (project / "s/data/files/input.files/b").exists()
    assert all(json.loads(line)["status"] for line in project.lines("s/.tc-result"))


def test_update_records_every_part_and_keeps_what_holds(project):
    project.write("s/.tc-config", SHELL)
    scenarios(
        project,
        "s",
        new=does("echo '<uuid>'; echo why >&2; exit 2"),
        written=does("cp a b; echo x >>c; ln -s gone link", input_files__a="1\n", input_files__c=""),
        bytes=does(r"printf '\377\r\n'"),
        mark=does(r"printf '\357\273\277a\377'", expected_txt="a"),
        changed=does("echo took 12; echo new; exit 1", expected_txt="took <number>\nold\n"),
        blank=does("echo said >&2", expected_txt="", expected_exit="", expected_err=""),
        json=does("echo '[1]'; exit 1", expected_json="[ 1 ]"),
    )

    assert project.assay("run", "--update").exit_code == 0

    assert files_of(project / "s/data") == {
        "new/expected.txt": b"<literal <uuid>>\n",
        "new/expected.exit": b"2\n",
        "new/expected.err": b"why\n",
        "written/expected.txt": b"",
        "written/expected.files/b": b"1\n",
        "written/expected.files/c": b"x\n",
        "bytes/expected.txt": b"\xff\r\n",
        "mark/expected.txt": b"\xef\xbb\xbfa\xff",
        "changed/expected.txt": b"took <number>\nnew\n",
        "changed/expected.exit": b"1\n",
        "blank/expected.txt": b"",
        "blank/expected.exit": b"0\n",
        "blank/expected.err": b"said\n",
        "json/expected.json": b"[ 1 ]",
        "json/expected.exit": b"1\n",
    }
    assert project.assay("run").exit_code == 0


def test_json_from_a_command_line_tool_is_recorded_as_it_was_printed(project):
    project.write("s/.tc-config", SHELL)
    script = does('echo "$OUT"; echo "$ERR" >&2')
    scenarios(project, "s", printed=script, by_value=script | {"expected.json": ""})
    pretty = {"OUT": '{ "a": 1, "b": 2 }', "ERR": "note"}

    def statuses(**changed):
        run = project.assay("run", env=pretty | changed)
        return run.statuses["s/printed"], run.statuses["s/by_value"]

    assert project.assay("run", "--update", env=pretty).exit_code == 0

    assert statuses() == ("pass", "pass")
    assert statuses(OUT='{"a":1,"b":2}') == ("fail", "pass")
    assert statuses(OUT='{ "b": 2, "a": 1 }') == ("fail", "pass")
    assert statuses(ERR="another note") == ("fail", "pass")


def test_update_records_no_crash_and_loses_no_answer(project):
    project.write("s/.tc-config", SHELL + "timeout=1")
    scenarios(
        project,
        "s",
        signal=does("echo a; kill -SEGV $$"),
        expected_signal=does("echo b; exit 139", expected_txt="a\n", expected_exit="139"),
        traceback=does("echo b; python3 -c 1/0", expected_txt="a\n", expected_exit="1"),
        json_pipeline=does("echo [1]; sh -c 'kill -SEGV $$' | cat"),
        pipeline=does("sh -c 'kill -SEGV $$' | cat", expected_txt="a\n"),
        binary_secret=does(r'printf "\0%s" "$API_TOKEN"'),
        missing=does("no-such-program"),
        slow=does("echo a; sleep 30"),
        failing=does("""echo '{"error": 1}'; exit 1""", expected_json="[1]"),
        choice=does("echo c", expected_one_of__1="a\n"),
        gone=does("echo b", expected_txt="a\n", expected_files__f="x"),
        secret=does('echo b; echo "$API_TOKEN" >&2', expected_txt="a\n", expected_err=""),
    )
    before = files_of(project / "s/data")

    run = project.assay("run", "--update", env={"API_TOKEN": "sk-7Hq2Zr81LmPx0aV4"})

    assert "pass" not in run.statuses.values()
    assert files_of(project / "s/data") == before


def test_files_beside_a_json_scenario_keep_their_meaning(project):
    project.suite("s")
    for name in ("input.txt", "expected.txt", "expected.old.json", "more/input.txt", "more/expected.txt"):
        project.write(f"s/data/one/{name}", "the runner's own")

    assert project.assay("run").statuses == {"s/one": "pass"}
    assert "s/data/one/expected.txt" in project.assay("lint").output


def test_tests_among_a_scenarios_files_are_not_collected(project):
    project.write("s/.tc-config", SHELL)
    scenarios(project, "s", one=does("true", expected_txt="") | {"input.files/a.pyt": "raise SystemExit(1)"})
    project.write("s/data/one/notes.md", "")
    project.scenario("s/data/one/input.files", "inner", 1, 2)

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (0, {"s/one": "pass"})


def test_a_suite_sets_its_exit_code_and_a_runner_may_skip(project):
    runner = 'read code; echo 1; echo "no regex support" >&2; exit $code'
    cases = {"zero": (0, 1), "one": (1, 1), "wrong": (1, 2), "unsupported": (77, 2)}
    project.suite("any", runner, cases, "exit_code=any\nskip_exit_code=77")
    project.suite("one", runner, cases, "exit_code=1")

    run = project.assay("run")

    assert run.statuses == {
        **dict.fromkeys(["any/zero", "any/one", "one/one"], "pass"),
        **dict.fromkeys(["any/wrong", "one/zero", "one/wrong", "one/unsupported"], "fail"),
        "any/unsupported": "skip",
    }
    assert run.case("any/unsupported")["reason"].endswith("no regex support")
