"""Each tree is run by assay and by ctest, and both must give the verdicts written here."""

import random

from ctest_trees import add, agreed, ctest_verdicts, write_tree
from harness import require

PASS, FAIL, SKIP = "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"


def check(project, table):
    write_tree(project, *(add(name, shell, **properties) for name, (_, shell, properties) in table.items()))
    run, verdicts = agreed(project)
    assert verdicts == {name: row[0] for name, row in table.items()}
    return run


def test_exit_codes_and_properties_take_ctests_precedence(project):
    crash = "echo ok; kill -SEGV $$"
    run = check(
        project,
        {
            "zero": ("good", "true", {}),
            "exit64": ("bad", "exit 64", {}),
            "exit80": ("bad", "exit 80", {}),
            "will_fail": ("good", "exit 3", {"WILL_FAIL": "ON"}),
            "will_fail_but_passes": ("bad", "true", {"WILL_FAIL": "ON"}),
            "will_fail_crash": ("bad", crash, {"WILL_FAIL": "ON"}),
            "will_fail_timeout": ("bad", "exec sleep 60", {"WILL_FAIL": "ON", "TIMEOUT": 0.2}),
            "will_fail_unmatched": ("good", "true", {"WILL_FAIL": "ON", PASS: "ok"}),
            "will_fail_forbidden": ("good", "echo no", {"WILL_FAIL": "ON", FAIL: "no"}),
            "will_fail_skip": ("skip", "exit 7", {"WILL_FAIL": "ON", "SKIP_RETURN_CODE": 7}),
            "pass_beats_code": ("good", "echo ok >&2; exit 1", {PASS: "other;ok"}),
            "pass_crash": ("bad", crash, {PASS: "ok"}),
            "fail_beats_pass": ("bad", "echo ok no", {PASS: "ok", FAIL: "other;no"}),
            "fail_unmatched_code": ("bad", "exit 1", {FAIL: "no"}),
            "skip_beats_fail": ("skip", "echo no; exit 1", {SKIP: "no", FAIL: "no"}),
            "skip_code_beats_fail": ("skip", "echo no", {"SKIP_RETURN_CODE": 0, FAIL: "no"}),
            "skip_other_code": ("bad", "exit 8", {"SKIP_RETURN_CODE": 7}),
            "skip_crash": ("bad", crash, {SKIP: "ok"}),
            "own_name": ("bad", "true", {PASS: "own_name"}),
            "disabled": ("masked", "false", {"DISABLED": "ON"}),
            "required_missing": ("bad", "true", {"REQUIRED_FILES": "absent", "WILL_FAIL": "ON"}),
            "required_elsewhere": ("good", "true", {"REQUIRED_FILES": "sh", "WORKING_DIRECTORY": "/bin"}),
            "folder": ("good", '[ "$(pwd -P)" = / ]', {"WORKING_DIRECTORY": "/"}),
            "folder_missing": ("bad", "true", {"WORKING_DIRECTORY": "absent"}),
            "no_limit": ("good", "sleep 0.1", {"TIMEOUT": 0}),
            "shortened": ("bad", "echo go; exec sleep 20", {"TIMEOUT_AFTER_MATCH": "0.2;go"}),
            "lengthened": ("good", "echo go; sleep 1.3", {"TIMEOUT": 1, "TIMEOUT_AFTER_MATCH": "60;go"}),
            "never_matched": ("good", "echo a; sleep 0.2", {"TIMEOUT_AFTER_MATCH": "0.01;go"}),
        },
    )
    assert [run.status_of(name) for name in ("exit64", "shortened")] == ["fail", "timeout"]
    assert "SIGSEGV" in run.case("will_fail_crash")["reason"]


def test_patterns_are_cmakes_and_see_the_whole_output(project):
    long = "seq 100000; echo needle; seq 100000"
    rows = [
        ("bad", r"printf 'a\nb\n'", "^b"),
        ("bad", "echo a", "a$"),
        ("good", "printf a", "^a\n$"),
        ("good", r"printf 'a\nb\n'", "a.b"),
        ("good", r"printf 'a\r\nb\0c'", "a\nb\nc"),
        ("bad", "echo 1", r"\d"),
        ("good", "echo d", r"\d"),
        ("bad", "echo aa", "a{2}"),
        ("good", "echo 'a{2}'", "a{2}"),
        ("good", r"printf '\\'", r"[\n]"),
        ("bad", "echo é", "^.\n"),
        ("good", r"printf '\377ok'", "^.ok"),
        ("good", "true", "^$"),
        ("bad", "echo 'ok <CTestLabel>x</CTestLabel>'", "ok"),
        ("good", long, "needle"),
        ("good", long, "^1\n.*needle.*100000\n$"),
        ("bad", long, "thimble"),
    ]
    table = {f"t{n}": (verdict, shell, {PASS: pattern}) for n, (verdict, shell, pattern) in enumerate(rows)}
    run = check(project, table | {"forbidden": ("bad", long, {FAIL: "needle"})})
    assert "needle" not in run.case("forbidden").get("stdout", "")
    assert "needle" in project.lines("TestResults/forbidden/canary-out.txt")


def test_random_patterns_agree_with_ctest(project):
    draw = random.Random(1)
    atoms = ["a", "b", "-", ".", "[ab]", "[^a]", "[a-c-]", r"[\-a]", r"\.", r"\b", "{", "(a|b-)", "(^a|b.$)", "\n"]

    def branch():
        pieces = [draw.choice(atoms) + draw.choice(["", "", "*", "+", "?"]) for _ in range(draw.randint(1, 4))]
        return draw.choice(["", "", "^", ".*"]) + "".join(pieces) + draw.choice(["", "", "$"])

    patterns = ["|".join(branch() for _ in range(draw.randint(1, 2))) for _ in range(150)]
    texts = ["".join(draw.choices("aab-.{\n", k=draw.randint(0, 5))) for _ in patterns]
    pairs = enumerate(zip(texts, patterns, strict=True))
    write_tree(project, *(add(f"t{n}", ["printf", "%s", text], **{PASS: pattern}) for n, (text, pattern) in pairs))
    verdicts = list(agreed(project)[1].values())
    assert min(verdicts.count("good"), verdicts.count("bad")) > 30


def test_an_invalid_pattern_is_an_error_though_ctest_ignores_it(project):
    write_tree(project, add("lazy", "echo no", **{FAIL: "n.*?o"}), add("open", "echo no", **{FAIL: "(no"}))
    run = project.assay("run")
    assert run.statuses == {"lazy": "error", "open": "error"}
    assert "not a CMake regular expression" in run.case("lazy")["reason"]
    assert ctest_verdicts(project) == {"lazy": "good", "open": "good"}


def test_the_environment_is_literal_then_modified_and_never_stored(project):
    project.env |= {"X": "x", "GONE": "1", "BACK": "outer", "CTEST_RESOURCE_GROUP_COUNT": "9"}
    steps = (
        "A=string_append:z;A=string_prepend:y;P=path_list_append:b;P=path_list_prepend:a;L=cmake_list_append:b;"
        "L=cmake_list_prepend:a;GONE=unset:;BACK=set:1;BACK=reset:;R=set:2;R=reset:;S=set:hunter2=:"
    )
    show = 'echo "$A|$P|$L|${GONE-unset}|$BACK|$R|$S|$T|${E-unset}|${CTEST_RESOURCE_GROUP_COUNT-unset}" >> seen'
    check(
        project,
        {
            "env": ("good", show, {"ENVIRONMENT": "A=$X;R=1;T=hunter2;E=", "ENVIRONMENT_MODIFICATION": steps}),
            "unknown": ("bad", "true", {"ENVIRONMENT_MODIFICATION": "A=frob:hunter2"}),
        },
    )
    assert project.lines("seen") == ["y$Xz|a:b|a;b|unset|outer|1|hunter2=:|hunter2||unset"] * 2
    stored = [*(project / ".assay").rglob("*"), *project.scratch.glob("report-*")]
    assert [path for path in stored if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_a_missing_executable_is_bad_unless_an_earlier_test_builds_it(project):
    write_tree(
        project,
        add("missing", ["absent"], WILL_FAIL="ON"),
        add("build", "cp /bin/sh built; mkdir made", FIXTURES_SETUP="B"),
        add("built", ["built", "-c", "echo ok"], FIXTURES_REQUIRED="B", **{PASS: "ok"}),
        add("made", "true", FIXTURES_REQUIRED="B", WORKING_DIRECTORY=project / "made"),
        add("clean", "rm -r built made", FIXTURES_CLEANUP="B"),
        add("head", ["head", "-n", "500", "/dev/null"]),
    )
    assert agreed(project)[1] == {"missing": "bad"} | dict.fromkeys(["build", "built", "made", "clean", "head"], "good")


def test_the_timeout_signal_is_sent_and_the_case_still_times_out(project):
    # Before 3.27 ctest does not list this property, so a script adds it.
    signal = '{"name": "TIMEOUT_SIGNAL_NAME", "value": "SIGUSR1"}, {"name": "TIMEOUT_SIGNAL_GRACE_PERIOD", "value": 30}'
    edit = f'/"properties"/{{n;s/$/{signal},/}}'
    project.script("bin/ctest", f"{require('ctest')} \"$@\" | sed '{edit}'")
    body = "trap 'sleep 0.1; touch told; exit 0' USR1; echo ready; while :; do sleep 0.02; done"
    write_tree(project, add("t", body, TIMEOUT_AFTER_MATCH="0.1;ready"))
    run = project.assay("run", env={"PATH": f"{project / 'bin'}:{project.env['PATH']}"})
    assert (run.statuses, (project / "told").exists()) == ({"t": "timeout"}, True)


def test_output_that_comes_long_after_the_tests_end_is_judged(project):
    check(project, {"late": ("bad", "echo ok; (sleep 4.5; echo FAILED) &", {FAIL: "FAILED"})})
