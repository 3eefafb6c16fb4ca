"""`.tc-config`, `config.sh` and the TC_ variables."""

import json

from harness import require

PRINT_A = """printf '"%s"' "$A" """


def timeouts(run):
    return {case["suite"]: case["timeout_s"] for case in run.json["cases"]}


def test_precedence_of_settings(project):
    require("bash")
    for name in ("environment", "script", "file", "capped"):
        project.suite(name)
    project.write("script/config.sh", "TC_DEFAULT_TIMEOUT=$((10 * 2))")
    project.write("file/config.sh", "TC_DEFAULT_TIMEOUT=20")
    project.write("file/.tc-config", "# note\n\n timeout = 30  # seconds\n")
    project.write("capped/config.sh", "TC_MAX_TIMEOUT=5")

    listed = project.assay("list", "--json", env={"TC_DEFAULT_TIMEOUT": "10"})

    assert timeouts(listed) == {"environment": 10, "script": 20, "file": 30, "capped": 5}
    assert timeouts(project.assay("list", "--json"))["environment"] == 300
    project.suite("slow", "sleep 60", config="timeout=100")
    assert "200 ms" in project.assay("run", "slow", "--timeout", "0.2s").case("slow/one")["reason"]


def test_only_a_suites_own_exported_variables_reach_its_runner(project):
    require("bash")
    for name, value in {"a": "x y", "b": "", "c": "", "d": "k=v # kept"}.items():
        project.suite(name, PRINT_A, {"one": ({}, value), "two": ({}, value)})
    project.write("a/config.sh", 'echo noise; echo once >> "$PROJECT/log"; export A="x y"')
    project.write("b/config.sh", "A=private")
    project.write("d/config.sh", "export A=loses")
    project.write("d/.tc-config", "env.A = k=v # kept")
    project.suite("e", scenarios={"one": ("ab", "<mine>"), "two": ("a" * 20 + "b", "a" * 20)})
    project.write("e/config.sh", "TC_CUSTOM_PATTERNS='mine:^ab$'\nTC_DEFAULT_COMPARISON=fuzzy")
    project.suite("f", scenarios={"one": ("ab", "<mine>")})

    run = project.assay("run", "-j", "1")

    assert [name for name, status in run.statuses.items() if status != "pass"] == ["f/one"]
    assert project.lines("log") == ["once"]


def test_settings_saved_on_windows_read_like_clean_ones(project):
    require("bash")
    script = '# note\n. "$(dirname "${BASH_SOURCE[0]}")/more"\nexport A=é$B\nreturn\nexport A=late\n'
    script += "# more than fits in one argument\n" * 5000
    forms = [("utf-8", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")]
    for number, (encoding, line_end) in enumerate(forms):
        for name, text in ((".tc-config", "env.A=é1\ntimeout=30\n"), ("config.sh", script)):
            project.suite(f"{number}{name}", PRINT_A, {"one": ({}, "é1")})
            project.write(f"{number}{name}/{name}", text.replace("\n", line_end).encode(encoding))
        project.write(f"{number}config.sh/more", "B=1")

    assert list(project.assay("run").statuses.values()) == ["pass"] * 10
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert list(project.assay("run", env=ascii_locale).statuses.values()) == ["pass"] * 10


def test_invalid_settings_cost_their_suite(project):
    require("bash")
    lines = ["timeout=0", "timeout=1.5", "timeout=", "comparison=exact", "fuzzy_threshold=1.1", "fuzzy_threshold=nan"]
    lines += ["parallel=maybe", "runner=x", "float_tolerance=-1", "[section]", "env.=1", "timout=5"]
    for number, line in enumerate(lines):
        project.suite(f"c{number}", config=f"# first\n{line}\n")
    scripts = ["true\nif then", "exit 0", "TC_HOOK_TIMEOUT=x", "TC_CUSTOM_PATTERNS='a:('", "TC_CUSTOM_PATTERNS=a:"]
    scripts += [
        "TC_CUSTOM_PATTERNS=uuid:x",
        "TC_RESULT_FILE=run",
        "true\nTC_DEFAULT_TIMEOUT = 5",
        "true\r\nexport A = 5",
    ]
    for number, script in enumerate(scripts):
        project.suite(f"s{number}")
        project.write(f"s{number}/config.sh", script)
    project.suite("twice", config="subset=false\nsubset=true")
    project.suite("good", config="timeout=5\nenv.A='x'\ntimeout=5")

    run = project.assay("run")

    errors = {error["path"]: error["line"] for error in run.report["errors"]}
    assert errors == {
        "twice/.tc-config": 2,
        **{f"c{number}/.tc-config": 2 for number in range(len(lines))},
        **{f"s{number}/config.sh": 2 if "\n" in script else None for number, script in enumerate(scripts)},
    }
    assert (run.exit_code, run.report["run"]["status"], run.statuses) == (2, "error", {"good/one": "pass"})
    assert "did you mean 'timeout'" in run.stderr
    assert "good/.tc-config:2: the quotes are part" in run.stderr


def test_scenarios_overlap_unless_parallel_is_false(project):
    meet = 'touch "$TC_SCENARIO.here"; until [ -e a.here ] && [ -e b.here ]; do sleep 0.02; done; echo {}'
    project.suite("together", meet, "ab", config="timeout=30")
    alone = 'mkdir busy || exit 1; echo "$TC_SCENARIO" >> order; sleep 0.05; rmdir busy; echo {}'
    project.suite("alone", alone, ["b", "a", "Z", "10", "9"], config="parallel=false")

    assert project.assay("run", "-j", "3").exit_code == 0
    assert project.lines("order") == ["10", "9", "Z", "a", "b"]


def test_variables_that_steer_a_run(project):
    project.suite("s", scenarios={"a": (1, 2), "b": (1, 1), "c": (1, 1)}, config="parallel=false")

    stopped = project.assay("run", env={"TC_FAIL_FAST": "1", "TC_OUTPUT_FORMAT": "json"})
    lines = project.assay("run", env={"TC_OUTPUT_FORMAT": "jsonl"}).stdout.splitlines()
    fancy = project.assay("run", env={"TC_FANCY_OUTPUT": "true", "TC_NO_ANIMATION": "1"})
    refused = project.assay("run", env={"TC_FAIL_FAST": "perhaps"})

    assert (stopped.status_of("s/c"), stopped.json["run"]["failed"]) == ("cancelled", 1)
    assert [json.loads(line)["status"] for line in lines] == ["fail", "pass", "pass"]
    assert list(fancy.statuses.values()) == ["fail", "pass", "pass"]
    assert refused.exit_code == 2
    assert "TC_FAIL_FAST" in refused.stderr
    assert "s/b" in project.assay("run", env={"TC_VERBOSE": "1"}).output
    assert "s/b" not in project.assay("run", env={"TC_LOG_LEVEL": "3"}).output
