"""`[tc]` in assay.toml, and the settings with which suites that were written for another runner run unchanged."""


def test_the_table_gives_defaults_that_a_suite_may_override(project):
    project.write("assay.toml", '[tc]\nfloat_tolerance = 0.5\nenv.WHO = "${TC_CASE_NAME}-${USER_NAME:-none}"')
    runner = 'echo "[1.2, \\"$WHO\\"]"'
    project.suite("loose", runner, {"one": (0, [1, "one-none"])})
    project.suite("exact", runner, {"one": (0, [1, "one-none"])}, "float_tolerance=0")
    project.suite("own", runner, {"one": (0, [1, "me"])}, "env.WHO=me")

    assert project.assay("run").statuses == {"loose/one": "pass", "exact/one": "fail", "own/one": "pass"}

    project.write("assay.toml", '[tc]\nfloat_tolerance = 0.5\nenv.WHO = "other"')
    assert project.assay("run", "--only", "not_pass").statuses == {"loose/one": "fail", "exact/one": "fail"}


def test_a_mistake_in_the_table_has_its_line(project):
    project.suite("s")
    for line, complaint in {"timout = 3": "did you mean 'timeout'", 'exit_code = "x"': "nonzero or any"}.items():
        project.write("assay.toml", f"[tc]\n{line}")

        run = project.assay("run")

        assert run.exit_code == 2
        assert "assay.toml:2" in run.stderr
        assert complaint in run.stderr


def test_renamed_files_are_found_run_and_recorded(project):
    names = "input_file=params.json\nexpected_file=result.json"
    project.suite("s", scenarios=(), config=names)
    project.write("s/data/a/params.json", "1")
    project.write("no-run/.tc-config", names)
    project.write("no-run/data/b/params.json", "1")
    project.write("no-run/data/b/result.json", "2")

    run = project.assay("run", "--update")

    assert (project / "s/data/a/result.json").read_text() == "1\n"
    assert [(error["path"], error["message"]) for error in run.report["errors"]] == [
        ("no-run", "this suite has no `run`")
    ]


def test_hooks_are_inherited_and_each_scenario_has_a_folder(project):
    project.write(
        "assay.toml",
        """
        [tc]
        command = 'cat log "$SEEDS/seed"'
        arguments = ""
        check_input = false
        inherit_hooks = "tests"
        scenario_hooks = true
        temporary_folder = true
        skip_file = "skip"
        env.SEEDS = "${TC_SHARED_DIR}"
        """,
    )
    project.script("before_each.sh", "exit 1")
    project.script("tests/before_all.sh", 'echo seed > "$SEEDS/seed"; echo "$SEEDS" >> "$PROJECT/log"')
    project.script("tests/after_all.sh", 'echo after_all >> "$PROJECT/log"')
    for hook in ("tests/before_each", "tests/a/before_each", "tests/a/s/before_each", "tests/a/s/data/one/setup"):
        project.script(f"{hook}.sh", f"echo {hook} >> log")
    for hook in ("tests/after_each", "tests/a/s/after_each", "tests/a/s/data/one/teardown"):
        project.script(f"{hook}.sh", f'[ "$TC_CASE_NAME" != one ] || echo {hook} >> "$PROJECT/log"')
    chain = "tests/before_each\ntests/a/before_each\ntests/a/s/before_each\n"
    expected = {
        "a/s/data/one": f"{chain}tests/a/s/data/one/setup\nseed\n",
        "a/s/data/two": f"{chain}seed\n",
        "b/data/three": "tests/before_each\nseed\n",
        "b/data/broken": "tests/before_each\nseed\n",
        "c/data/skipped": "wrong",
    }
    for folder, text in expected.items():
        project.write(f"tests/{folder}/input.json", "{not JSON")
        project.write(f"tests/{folder}/expected.txt", text)
    project.script("tests/b/data/broken/setup.sh", "exit 1")
    project.write("tests/c/skip", "")

    run = project.assay("run")

    assert run.statuses == {
        **dict.fromkeys(["tests/a/s/one", "tests/a/s/two", "tests/b/three"], "pass"),
        "tests/b/broken": "error",
        "tests/c/skipped": "skip",
    }
    shared, *after = project.lines("log")
    assert after == ["tests/a/s/data/one/teardown", "tests/a/s/after_each", "tests/after_each", "after_all"]
    assert not (project / shared).exists()


def test_a_variable_may_use_an_earlier_one_and_gives_way_to_the_command_line(project):
    project.write("assay.toml", '[tc.env]\nA = "1"\nB = "${A}0"')
    project.suite("s", "echo $B", {"one": (0, 10)})

    assert project.assay("run").statuses == {"s/one": "pass"}
    assert project.assay("run", "--env", "A=2").statuses == {"s/one": "fail"}


def test_a_variable_is_never_left_unset_for_a_scenario(project):
    project.write("assay.toml", '[tc.env]\nWORK = "${TC_WORKSPACE}"\nOUT = "${WORK}/out"')
    for suite, config in {"with": "temporary_folder=true", "without": ""}.items():
        project.suite(suite, "echo 1", {"one": (0, 1)}, config)
        project.script(f"{suite}/setup.sh", "true")

    assert project.assay("run").statuses == {"with/one": "pass", "without/one": "error"}


def test_a_tc_env_in_a_temporary_folder_holds_for_its_scenario_alone(project):
    project.write("assay.toml", '[tc]\ntemporary_folder = true\nscenario_hooks = true\nenv.N = "1"')
    project.suite("s", "echo $N", {"a": (0, 12), "b": (0, 1)})
    project.script("s/data/a/setup.sh", "echo 'export N=${N}2' > tc-env")

    assert project.assay("run").statuses == {"s/a": "pass", "s/b": "pass"}


def test_a_hook_that_would_not_run_is_an_error(project):
    project.write("assay.toml", "[tc]\nscenario_hooks = true")
    for suite in ("misnamed", "grouped"):
        project.suite(suite, "echo 1", {"group/one": (0, 1)})
    assert project.assay("run").exit_code == 0
    project.script("misnamed/data/group/one/Setup.sh", "exit 1")
    project.script("grouped/data/group/setup.sh", "exit 1")
    project.suite("elsewhere", config="inherit_hooks=grouped")

    run = project.assay("run")

    assert sorted(error["path"] for error in run.report["errors"]) == [
        "elsewhere/.tc-config",
        "grouped/data/group/setup.sh",
        "misnamed/data/group/one/Setup.sh",
    ]
